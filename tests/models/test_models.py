"""The bundled models, and the commands that build and measure them."""

import json
import shutil
from pathlib import Path

import pytest

import blicket
from blicket import BlicketError
from blicket.models.folder import BUNDLED, ModelFolder
from blicket.research.evaluate import evaluate
from blicket.research.train import train
from tests.drawings import THINGS, draw_things


def test_bundled_models_are_small_and_have_cards():
    folders = [Path(blicket.__file__).parent / "models" / name for name in BUNDLED]
    assert sum(file.stat().st_size for folder in folders for file in folder.iterdir()) < 30e6
    assert all("blicket train" in (folder / "README.md").read_text() for folder in folders)


def test_bundled_models_know_falcons_words(data):
    cub, gqa = (json.loads((data / name / "knowledge/concept_split.json").read_text()) for name in ("cub", "gqa"))
    assert set(ModelFolder.read("birds").embeddings) == {name.replace("_", " ") for name in cub["base"]}
    assert set(ModelFolder.read("photos").words) >= {*gqa["base"], *gqa["val"], *gqa["test"]}


@pytest.fixture
def drawn_data(tmp_path, monkeypatch):
    """Drawings in GQA's layout: wug and dax are base concepts, and toma is for validation."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    graphs = {}
    for folder in ("images", "knowledge", "sceneGraphs"):
        (tmp_path / "gqa" / folder).mkdir(parents=True)
    for number in range(4):
        picture, boxes = draw_things(list(THINGS), number)
        picture.save(tmp_path / f"gqa/images/{number}.jpg")
        things = {
            name: {"name": name, "attributes": [], "x": x0, "y": y0, "w": x1 - x0, "h": y1 - y0}
            for name, (x0, y0, x1, y1) in zip(THINGS, boxes, strict=True)
        }
        graphs[number] = {"width": picture.width, "height": picture.height, "objects": things}
    for file, content in {
        "sceneGraphs/val_sceneGraphs.json": graphs,
        "knowledge/gqa_hypernym.json": {},
        "knowledge/concept_split.json": {"base": ["wug", "dax"], "val": ["toma"], "test": [], "kinds": {}},
    }.items():
        (tmp_path / "gqa" / file).write_text(json.dumps(content))
    return tmp_path


def test_a_trained_folder_is_a_model(drawn_data, kb, drawn):
    assert train("photos", drawn_data, drawn_data / "model", steps=100, seed=0)["embeddings"] == 3
    with blicket.Reasoner.open(kb, drawn_data / "model") as reasoner:
        assert reasoner.ask("How many wugs are there?", drawn("wug", "dax", "toma", "wug", seed=5)).value == 2


def test_missing_data_is_named(drawn_data):
    with pytest.raises(BlicketError, match=r"cub_hierarchy\.json"):
        evaluate("cub", drawn_data, None, "test", 0)
    shutil.rmtree(drawn_data / "gqa/images")
    with pytest.raises(BlicketError, match=r"0\.jpg"):
        train("photos", drawn_data, drawn_data / "model", steps=1, seed=0)


def test_photos_learns_gqas_validation_names(data):
    assert evaluate("gqa", data, None, "val", 0)["example_alone"]["any_other"]["accuracy"] > 0.7
