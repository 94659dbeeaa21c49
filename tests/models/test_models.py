"""The bundled models, and the commands that build and measure them."""

import json
import shutil
from pathlib import Path

import pytest

import blicket
from blicket import BlicketError
from blicket.models.folder import BUNDLED, ModelFolder
from blicket.ontology.facts import Relation
from blicket.research import photos_recipe
from blicket.research.evaluate import evaluate
from blicket.research.everyday import Everyday
from blicket.research.one_shot import MIN_SIDE
from blicket.research.train import train
from tests.drawings import draw_things


def test_bundled_models_are_small_and_have_cards():
    folders = [Path(blicket.__file__).parent / "models" / name for name in BUNDLED]
    assert sum(file.stat().st_size for folder in folders for file in folder.iterdir()) < 30e6
    assert all("blicket train" in (folder / "README.md").read_text() for folder in folders)


def test_bundled_models_know_falcons_words(data):
    cub, gqa = (json.loads((data / name / "knowledge/concept_split.json").read_text()) for name in ("cub", "gqa"))
    assert set(ModelFolder.read("birds").embeddings) == {name.replace("_", " ") for name in cub["base"]}
    with blicket.Reasoner.open(":memory:") as photos:
        knowledge = photos._state.knowledge
        with knowledge.transaction():
            assert [name for name in (*gqa["base"], *gqa["val"], *gqa["test"]) if not knowledge.matches(name)] == []


NOUNS, COLOURS = {"wug": "fish", "dax": "flower", "toma": "house"}, ["red", "blue"]


def write(folder, files):
    for file, content in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(json.dumps(content))


@pytest.fixture
def drawn_data(tmp_path, monkeypatch):
    """Drawings in GQA's and COCO's layouts, and a vocabulary of six words in place of the everyday one."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    words = {word: [] for word in (*NOUNS.values(), "kite", *COLOURS, "color")}
    words["house"] = ["home"]
    facts = [(colour, Relation.VALUE_OF, "color") for colour in COLOURS]
    everyday = Everyday(words, facts, {"kite": "kite"}, {}, {"nouns": {}}, {*COLOURS}, set(), {})
    monkeypatch.setattr(photos_recipe, "everyday_words", lambda wordnet: everyday)
    monkeypatch.setattr(photos_recipe, "LEAST_PICTURES", 2)
    monkeypatch.setattr(photos_recipe, "RARE", 1)

    (tmp_path / "gqa/images").mkdir(parents=True)
    graphs = {}
    for number in range(3):  # none of these is held out
        picture, boxes = draw_things(list(NOUNS), number)
        picture.save(tmp_path / f"gqa/images/{number}.jpg")
        things = {
            name: {"name": name, "attributes": COLOURS[place : place + 1], "x": x0, "y": y0, "w": x1 - x0, "h": y1 - y0}
            for place, (name, (x0, y0, x1, y1)) in enumerate(zip(NOUNS.values(), boxes, strict=True))
        }
        graphs[number] = {"width": picture.width, "height": picture.height, "objects": things}
    split = {"base": ["fish", "flower"], "val": ["house"], "test": [], "kinds": {}}
    write(
        tmp_path,
        {
            "gqa/sceneGraphs/val_sceneGraphs.json": graphs,
            "gqa/knowledge/gqa_hypernym.json": {},
            "gqa/knowledge/gqa_isinstanceof.json": {"shape": ["round", "square"]},
            "gqa/knowledge/concept_split.json": split,
            "coco/instances.json": [{"image": "0.jpg", "objects": [], "crowds": []}],
        },
    )
    shutil.copytree(tmp_path / "gqa/images", tmp_path / "coco/images")
    return tmp_path


def test_a_trained_folder_is_a_model(drawn_data, kb, drawn):
    assert train("photos", drawn_data, drawn_data / "model", steps=12, seed=0)["embeddings"] == 6
    with blicket.Reasoner.open(kb, drawn_data / "model") as reasoner:
        assert reasoner.ask("How many fish are there?", drawn("wug", "dax", "toma", "wug", seed=5)).value == 2
        assert reasoner.ask("Do round and square describe the same property?").value is True


def test_missing_data_is_named(drawn_data):
    with pytest.raises(BlicketError, match=r"cub_hierarchy\.json"):
        evaluate("cub", drawn_data, None, "test", 0)
    shutil.rmtree(drawn_data / "gqa/images")
    with pytest.raises(BlicketError, match=r"0\.jpg"):
        train("photos", drawn_data, drawn_data / "model", steps=1, seed=0)


def test_photos_learns_gqas_validation_names(data, tmp_path):
    """On seven objects of each name and two others of their pictures, since four take a pass of the encoder."""
    names = json.loads((data / "gqa/knowledge/concept_split.json").read_text())["val"]
    graphs = json.loads((data / "gqa/sceneGraphs/val_sceneGraphs.json").read_text())
    wanted = dict.fromkeys(names, 7)
    for graph in graphs.values():
        large = {one["name"]: one for one in graph["objects"].values() if min(one["w"], one["h"]) >= MIN_SIDE}
        own = [name for name in large if wanted.get(name)]
        for name in own:
            wanted[name] -= 1
        others = [name for name in large if name not in names][:2] if own else []
        graph["objects"] = {name: large[name] for name in own + others}
    write(tmp_path, {"gqa/sceneGraphs/val_sceneGraphs.json": graphs})
    for folder in ("images", "knowledge"):
        (tmp_path / "gqa" / folder).symlink_to(data.resolve() / "gqa" / folder)
    report = evaluate("gqa", tmp_path, None, "val", 0)
    assert report["names"] >= 3
    assert report["example_alone"]["any_other"]["accuracy"] > 0.7
