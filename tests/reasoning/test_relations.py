"""Learned relations, from scene graphs to answers. Features are made up here, so no network is loaded."""

import json
from dataclasses import replace
from random import Random

import numpy as np
import pytest
import safetensors.torch
import torch

import blicket
from blicket import BlicketError
from blicket.engine.scene import PictureScene
from blicket.learners import relation_head
from blicket.models.folder import ModelFolder
from blicket.models.model import load_model
from blicket.research import relations as experiment
from blicket.research.datasets.gqa import is_tested, labelled, read_scene_graphs
from blicket.research.evaluate import evaluate
from blicket.research.photographs import Photographs

PHOTOS = ModelFolder.read("photos")
FEATURES = len(safetensors.torch.load(PHOTOS.heads)["projection.mean"])


def record(draw):
    """A cup on a table, and another that is not."""
    x, y = draw.randint(0, 150), draw.randint(100, 200)
    things = {
        "1": ("table", x, y, 200, 100, []),
        "2": ("cup", x + draw.randint(10, 150), y - 20, 30, 40, [{"name": "sitting on", "object": "1"}]),
        "3": ("cup", draw.randint(0, 360), draw.choice([0, 350]), 30, 40, [{"name": "near", "object": "4"}]),
        "4": ("crumb", x, y, 3, 3, [{"name": "on", "object": "1"}]),
    }
    keys = ("name", "x", "y", "w", "h", "relations")
    objects = {number: {"attributes": [], **dict(zip(keys, thing, strict=True))} for number, thing in things.items()}
    return {"width": 400, "height": 400, "objects": objects}


@pytest.fixture
def download(tmp_path):
    """GQA as it is unpacked: no folder for the scene graphs, and no split of the concepts."""
    (tmp_path / "gqa").mkdir()
    for part, numbers in (("train", range(30)), ("val", range(30, 40))):
        graphs = {number: record(Random(number)) for number in numbers}
        (tmp_path / f"gqa/{part}_sceneGraphs.json").write_text(json.dumps(graphs))
    return tmp_path


def scene(*boxes):
    features = np.zeros((len(boxes), FEATURES), np.float32)
    return PictureScene(boxes, 0, features, PHOTOS.settings["features"], (b"",) * len(boxes), "", (400, 400))


def test_the_official_files_are_read(download):
    graphs = [*read_scene_graphs(download / "gqa")]
    assert (len(graphs), graphs[0].size, graphs[0].links) == (40, (400, 400), [(1, "sitting on", 0)])
    assert labelled(graphs[0], ["on", "in"]).nonzero() == ([0], [0], [1])
    behind = graphs[0]._replace(links=[(1, "behind", 0)])
    assert labelled(behind, ["front"]).nonzero() == ([0], [1], [0])


@pytest.mark.parametrize(
    ("text", "problem"),
    [('{"7": {"width": 1}}', "picture 7"), ('{"7": 3}', "picture 7"), ('{"7": {"wid', "cut short"), ("[]", "object")],
)
def test_a_bad_file_is_named(download, text, problem):
    (download / "gqa/val_sceneGraphs.json").write_text(text)
    with pytest.raises(BlicketError, match=problem):
        [*read_scene_graphs(download / "gqa")]
    with pytest.raises(BlicketError, match=r"no train_sceneGraphs\.json"):
        [*read_scene_graphs(download)]


def test_a_relation_is_learned_measured_and_asked(download, kb, monkeypatch):
    def see(graphs, settings):
        return [scene(*(region.box for region in graph.regions)) for graph in graphs]

    monkeypatch.setattr(experiment, "cached_scenes", see)
    weights = {name: weight for name, weight in safetensors.torch.load(PHOTOS.heads).items() if "relations" not in name}
    graphs = Photographs(download, PHOTOS.settings, None).graphs  # those that `photos` is trained on
    features = np.concatenate([one.features for one in see(graphs, PHOTOS.settings)])
    points = load_model(PHOTOS.settings, PHOTOS.heads, "cpu").embed(features)
    head, settings = experiment.learn_relations(graphs, points, 100, 0)
    assert settings == {"learned_relations": ["on"], "converses": {"on": "supporting"}}
    assert not any(map(is_tested, graphs))

    heads = safetensors.torch.save(weights | head.state_dict(prefix="relations."))
    replace(PHOTOS, settings=PHOTOS.settings | settings, heads=heads).write(download)
    assert evaluate("relations", download, str(download), "test", 0)["on"]["same_names"] > 0.9
    assert evaluate("new-relations", download, None, "val", 0)["on_from_5"]["same_names"] > 0.85
    table, on, off = (100, 150, 300, 250), (150, 130, 180, 170), (10, 0, 40, 40)
    with blicket.Reasoner.open(kb, download) as reasoner:
        question = "How many things are on the largest thing?"
        answers = reasoner.ask_many([(question, scene(table, on, off)), (question, scene(off, table))])
        assert [answer.value for answer in answers] == [1, 0]
        lesson = reasoner.teach("The thing that is on something is a wug.", scene(table, off, on))
        assert lesson.learned[0].box == on
        reasoner.teach("A dax is a thing supporting a thing.")
        assert reasoner.ask("How many daxes are there?", scene(table, on, off)).value == 1
        assert reasoner.ask("Is there a dax?", scene()).value is False


def test_pairs_are_scored_in_parts(monkeypatch):
    head, points, boxes = relation_head.RelationHead(3, 5), torch.randn(6, 5), torch.rand(6, 2, 2).sort(1)[0].flatten(1)
    boxes[0] = 0.5  # of no area
    pairs = torch.cartesian_prod(torch.arange(6), torch.arange(6)).T
    whole = head(points, boxes, *pairs)
    monkeypatch.setattr(relation_head, "PAIRS_AT_ONCE", 7)
    assert whole.isfinite().all()
    torch.testing.assert_close(head(points, boxes, *pairs), whole)


def test_weights_must_fit_the_settings():
    with pytest.raises(BlicketError, match="do not fit"):
        load_model(PHOTOS.settings | {"learned_relations": ["on", "in"]}, PHOTOS.heads, "cpu")


def test_photos_has_the_common_relations(reasoner):
    assert {*PHOTOS.settings["learned_relations"]} >= {"on", "in", "wearing", "holding", "has", "front"}
    assert "holding" in str(reasoner.parse("How many people are holding an umbrella?").program)
