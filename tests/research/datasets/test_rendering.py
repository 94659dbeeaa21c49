"""The renderer, and the data sets that it writes."""

import json
from pathlib import Path
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from blicket import BlicketError, Reasoner, Scene
from blicket.reasoning.question_files import scene_records
from blicket.research import rendering
from blicket.research.datasets.clevr import read_questions
from blicket.research.datasets.tabletop.camera import Camera
from blicket.research.datasets.tabletop.catalogue import COLORS, NOVEL, SOLIDS, SPLITS, find_split, mesh
from blicket.research.datasets.tabletop.placement import MIN_PIXELS, described, random_scene
from blicket.research.datasets.tabletop.raytracing import render
from blicket.research.datasets.tabletop.shots import read_shots
from blicket.research.rendering import render_data_set


def pairs(split, scenes=40):
    things = (thing for seed in range(scenes) for thing in random_scene(find_split(split), Random(seed))["objects"])
    return {(thing["color"], thing["shape"]) for thing in things}


@settings(max_examples=15)
@given(st.sampled_from(sorted(SPLITS)), st.integers(0, 10**6))
def test_a_scene_keeps_clevrs_rules(split, seed):
    record = random_scene(SPLITS[split], Random(seed))
    things, related = record["objects"], record["relationships"]
    assert 3 <= len(Scene.from_clevr(record)) <= 10
    mask = Camera.of(things).mask(things)
    for number, thing in enumerate(things):
        rows, columns = np.nonzero(mask == number + 1)
        x0, y0, x1, y1 = thing["box"]
        assert len(rows) > 0.9 * MIN_PIXELS
        assert x0 - 2 <= columns.min() <= columns.max() <= x1 + 2
        assert y0 - 2 <= rows.min() <= rows.max() <= y1 + 2
        for one, other in (("left", "right"), ("front", "behind")):
            assert sorted([number, *related[one][number], *related[other][number]]) == [*range(len(things))]


def test_the_splits_hold_what_they_promise():
    a, b = pairs("cogent-a"), pairs("CoGenT-B")
    assert {color for color, shape in a if shape == "cube"} == {"gray", "blue", "brown", "yellow"}
    assert {shape for _, shape in a & b} == {"sphere"}
    assert {pair for pair in pairs("biased") if {"purple", "cylinder"} & {*pair}} == {("purple", "cylinder")}
    assert {pair for pair in pairs("biased-pink-cone", 10) if {"pink", "cone"} & {*pair}} == {("pink", "cone")}
    for kind, words in NOVEL.items():
        assert not {*words} & {*SPLITS["practice"].kinds[kind], *SPLITS["clevr"].kinds[kind]}
    assert {*COLORS, *SOLIDS} == {w for split in SPLITS.values() for k in NOVEL for w in split.kinds[k]}
    with pytest.raises(BlicketError, match="cogent-a"):
        find_split("biased-red-wug")


@pytest.mark.parametrize("shape", SOLIDS)
def test_a_solid_stands_on_the_table_and_faces_outwards(shape):
    vertices, faces = mesh(shape)
    a, b, c = vertices[faces].transpose(1, 0, 2)
    assert vertices[:, 2].min() == pytest.approx(-1)
    assert np.linalg.norm(np.cross(b - a, c - a), axis=-1).min() > 0  # or it would be drawn black
    assert (a * np.cross(b, c)).sum() > 0


def test_official_scenes_come_out_as_they_are_in_clevr(data):
    shot = read_shots(data / "clevr", "train")[1]
    ours = described(shot.objects, Camera.of(shot.objects))
    assert ours["relationships"] == shot.record["relationships"]
    for mine, official in zip(ours["objects"], shot.objects, strict=True):
        assert mine["pixel_coords"] == pytest.approx(official["pixel_coords"], abs=1.01)
    pictures = render(shot.objects, Random(0)), Image.open(shot.picture).convert("RGB")
    difference = np.abs(np.subtract(*(np.asarray(picture, float) for picture in pictures)))
    assert difference.mean() < 10
    assert difference[shot.mask() > 0].mean() < 20


def test_test_pictures_are_never_trained_on(data):
    parts = {part: read_shots(data / "clevr", part) for part in ("train", "val", "test")}
    assert {shot.record["image_index"] % 4 for shot in parts["test"]} == {2}
    assert 2 not in {shot.record["image_index"] % 4 for shot in parts["train"] + parts["val"]}
    assert sum(map(len, parts.values())) == len([*(data / "clevr/images/train").iterdir()])


def test_a_data_set_is_in_clevrs_layout(rendered, kb):
    scenes = rendered / "scenes/CLEVR_clevr_scenes.json"
    records = [*scene_records(scenes)]
    questions = read_questions(rendered / "questions/CLEVR_clevr_questions.json", scenes)
    expressions = json.loads((rendered / "refexps/CLEVR_clevr_refexps.json").read_text())["refexps"]
    named = {record["image_filename"]: Scene.from_clevr(record) for record in records}
    assert len(questions) == len(expressions) == 20
    with Reasoner.open(kb, "tabletop") as reasoner:
        assert [reasoner.ask(q.text, q.scene).value for q in questions] == [q.answer for q in questions]
        for row in expressions:
            members = reasoner.ask(f"Count({row['program']})", named[row["image_filename"]]).trace[-2].objects
            assert np.flatnonzero(members).tolist() == [row["object"]]

    first = json.loads((rendered / "coco_clevr.json").read_text())["annotations"][0]
    runs = first["segmentation"]["counts"]
    mask = np.asarray(Image.open(rendered / "masks/clevr/CLEVR_clevr_000000.png"))
    assert np.array_equal(np.repeat(np.arange(len(runs)) % 2, runs).reshape(480, 320).T, mask == 1)
    assert first["bbox"][:2] == records[0]["objects"][0]["box"][:2]


def test_rendering_resumes_and_mixes_no_runs(rendered):
    picture = rendered / "images/clevr/CLEVR_clevr_000001.png"
    before = picture.stat().st_mtime_ns
    assert render_data_set(rendered, "CLEVR", 2, 10, seed=3)["scenes"] == 2
    with pytest.raises(BlicketError, match="not rendered with --seed"):
        render_data_set(rendered, "clevr", 2, 10, seed=4)
    assert picture.stat().st_mtime_ns == before
    with pytest.raises(BlicketError, match="Cannot write"):
        render_data_set(picture, "clevr", 1, 0, seed=0)


def test_two_runs_may_write_one_picture_at_once(tmp_path, monkeypatch):
    image, path, replace = Image.new("RGB", (2, 2)), tmp_path / "picture.png", Path.replace

    def overtaken(partial, target):
        monkeypatch.undo()
        monkeypatch.setattr("os.getpid", lambda: 0)
        rendering._save(image, path, "scene")
        replace(partial, target)

    monkeypatch.setattr(Path, "replace", overtaken)
    rendering._save(image, path, "scene")
    assert [*tmp_path.iterdir()] == [path]
