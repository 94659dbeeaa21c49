"""The rules by which `eval coco`, `domains` and `colours` choose their questions and score the answers."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from blicket.errors import BlicketError
from blicket.models.folder import ModelFolder
from blicket.research import coco_search, workspace
from blicket.research.coco_search import Scores, Task, detr_probability
from blicket.research.colour_naming import coloured_boxes
from blicket.research.datasets.coco import Photograph, Search, read_coco
from blicket.research.domain_sorting import halves
from blicket.research.evaluate import evaluate
from blicket.research.plain_parts import Detections

LEFT, THREE = Search("left of", "cup", "person"), Search("at least", "cup", number=3)
WITHOUT = Search("and no", "cup", "person")
SCENES = {0: "cup person", 4: "cup cup person", 8: "person cup", 12: "cup cup", 16: "cup", 20: "person", 1: "dog"}


@pytest.fixture
def sample(tmp_path):
    """Each picture's objects stand from left to right."""
    records = [
        {
            "image": f"{number}.jpg",
            "crowds": [],
            "objects": [{"name": name, "box": [10 * place, 0, 8, 8]} for place, name in enumerate(names.split())],
        }
        for number, names in SCENES.items()
    ]
    captions = [
        {"image": f"{number}.jpg", "caption": f"Number {number}.", "negative": "None."} for number in (0, 0, 1, 8)
    ]
    (tmp_path / "coco").mkdir()
    (tmp_path / "coco/instances.json").write_text(json.dumps(records))
    (tmp_path / "coco/sugarcrepe.json").write_text(json.dumps(captions))
    for name in "hat", "shoe":
        (folder := tmp_path / "domains/clothes" / name).mkdir(parents=True)
        for number in range(12):
            Image.new("RGB", (32, 32), (20 * number, len(name), 0)).save(folder / f"{number:02}.png")
    return tmp_path


@pytest.mark.parametrize(
    ("centres", "crowds", "truths"),
    [
        ({"cup": [1, 9], "person": [5]}, [], [True, False, False]),
        ({"cup": [9], "person": [5]}, [], [False, False, False]),
        ({"cup": [9], "person": [5]}, ["person"], [None, False, False]),
        ({"cup": [9], "person": [5]}, None, [None, None, False]),
        ({"cup": [9]}, ["cup"], [False, None, True]),
        ({"cup": [1, 2, 3]}, None, [False, True, True]),
        ({"person": [5]}, None, [False, False, False]),
    ],
)
def test_a_search_is_unknown_only_where_a_crowd_could_change_it(centres, crowds, truths):
    assert [search.truth(Photograph(Path(), centres, crowds)) for search in (LEFT, THREE, WITHOUT)] == truths


def test_the_questions_come_from_the_split_alone(sample):
    task = Task(sample / "coco", "val")
    assert task.nouns == ["cup", "person"]
    assert [*map(str, task.searches)] == ["a cup left of a person", "at least two cups", "a cup and no person"]
    assert task.captions == [("Number 0.", 0), ("Number 8.", 2)]
    assert [photograph.file.name for photograph in read_coco(sample / "coco", "test")] == ["1.jpg"]


def test_the_truth_scores_100_and_a_refusal_scores_chance(sample):
    task = Task(sample / "coco", "val")
    nouns = np.array([[one.has(name) for one in task.photographs] for name in task.nouns], float)
    composed = np.array([[*map(search.truth, task.photographs)] for search in task.searches], float)
    captions, counts = np.eye(6)[[0, 2]], [count for _, _, count in task.counted]
    assert {*task.figures(Scores(nouns, composed, captions, counts)).values()} == {100}
    refused = task.figures(Scores(0 * nouns, 0 * composed, 0 * captions, [None] * len(counts)))
    assert (refused["nouns, mAP"], refused["composed searches, mAP"]) == (75, 33.3)
    assert refused["counts of up to six"] == refused["a caption's picture comes first"] == 0


def test_a_caption_must_beat_its_twin_on_its_own_picture(sample):
    task = Task(sample / "coco", "val")
    assert task.twins == [("None.", 0), ("None.", 0), ("None.", 1)]
    captions, twins = np.eye(6)[[0, 2]], np.full((3, 6), 2.0)
    twins[0, 0], twins[1, 0], twins[2, 2] = 0.5, 1, 0.5
    figures = task.figures(Scores(np.zeros((2, 6)), captions=captions, twins=twins, are_probabilities=False))
    assert figures["a caption beats its false twin"] == 66.7  # a tie is wrong


def test_detr_is_asked_by_the_same_logic():
    probabilities = {"cup": np.array([1.0, 0, 1, 0.5]), "person": np.array([0, 0.75, 0, 0])}
    seen = Detections(probabilities, np.array([0.1, 0.5, 0.7, 0.9]))
    assert [detr_probability(search, seen) for search in (LEFT, THREE, WITHOUT)] == pytest.approx([0.75, 0.5, 0.25])
    assert detr_probability(LEFT, seen._replace(centres=np.array([0.6, 0.5, 0.7, 0.9]))) == 0


def test_a_second_run_keeps_the_index_and_not_the_words(sample, monkeypatch):
    monkeypatch.setattr(workspace, "user_cache_path", lambda *_, **__: sample / "cache")
    model, hats = ModelFolder.read("tabletop"), sample / "domains/clothes/hat"
    for names, encoded in (["00.png", "01.png"], 2), (["01.png"], 0):
        space = workspace.Workspace("coco", "val", sample, model)
        with space.reasoner(model) as reasoner:
            report = reasoner.index(space.folder("hats", {name: hats / name for name in names}))
            assert (report.pictures, report.encoded) == (len(names), encoded)
            photographs = [Photograph(hats / name, {}, []) for name in names]
            table, refused = coco_search.found(reasoner, ["no cube", "a wug"], photographs)
            assert (table[0].min() > 0.5, table[1].max(), refused) == (True, 0, ["a wug"])
            assert reasoner.teach("A wug is a red cube.").new_words == ("wug",)


def test_a_class_is_halved_in_order_and_must_be_large_enough(sample):
    first, second = halves(sample / "domains/clothes")
    assert [int(file.stem) for file in (*first["hat"], *second["hat"])] == [*range(12)]
    assert len(first["hat"]) == 6
    first["hat"][0].unlink()
    with pytest.raises(BlicketError, match="at least 12 pictures"):
        halves(sample / "domains/clothes")


def test_only_boxes_of_one_basic_colour_are_asked_about(tmp_path):
    things = [("car", ["red", "old"]), ("car", ["red", "white"]), ("car", ["beige"]), ("orange", [])]
    objects = {
        str(x): {"name": name, "attributes": attributes, "x": x, "y": 0, "w": 20, "h": 20}
        for x, (name, attributes) in enumerate(things)
    }
    graphs = {str(number): {"width": 50, "height": 50, "objects": objects} for number in range(8)}
    (tmp_path / "val_sceneGraphs.json").write_text(json.dumps(graphs))
    (tmp_path / "images").mkdir()
    for number in graphs:
        (tmp_path / f"images/{number}.jpg").touch()
    val, test = (coloured_boxes(tmp_path, split, 0) for split in ("val", "test"))
    assert sorted(region.picture.stem for region in [*val, *test]) == [*graphs]
    assert {*val.values(), *test.values()} == {"red"}


@pytest.mark.parametrize("experiment", ["coco", "domains", "colours"])
def test_missing_data_is_named(tmp_path, experiment):
    with pytest.raises(BlicketError, match=tmp_path.name):
        evaluate(experiment, tmp_path, None, "val", 0)


def test_the_benchmark_times_other_pictures_than_it_warms_up_on(sample):
    lay_out = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/photographs.py"))["lay_out"]
    timed, warm_up = (
        {link.readlink() for link in folder.rglob("*.*")} for folder in lay_out(sample, sample / "home", 4)
    )
    assert (len(timed), len(warm_up), timed & warm_up) == (4 + 4, 1 + 4, set())
