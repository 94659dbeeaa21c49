"""`blicket train tabletop`, on two pictures."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from blicket import BlicketError, Reasoner
from blicket.models.folder import ModelFolder
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.perception.encoders.backbones import CHECKPOINTS, load_backbone
from blicket.research import checkpoints
from blicket.research.checkpoints import Stages
from blicket.research.datasets.tabletop.shots import read_shots
from blicket.research.tabletop import concepts, detecting
from blicket.research.tabletop.augmentation import reshaped
from blicket.research.tabletop.recipe import Plan
from blicket.research.train import Options, train

QUICK = Options(encoder="resnet18", render=0, detector_from="tabletop")


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setattr("blicket.research.features.user_cache_path", lambda *_, **__: tmp_path_factory.getbasetemp())


def test_a_folder_from_labels_is_a_model(rendered, tmp_path, kb):
    assert train("tabletop", rendered, tmp_path, 20, 0, QUICK)["pictures"] == 2
    shot = read_shots(rendered, "train")[0]
    with Reasoner.open(kb, tmp_path) as reasoner:
        for color in {thing["color"] for thing in shot.objects}:
            count = sum(thing["color"] == color for thing in shot.objects)
            assert reasoner.ask(f"How many {color} things are there?", shot.picture).value == count


def test_without_options_the_whole_model_is_trained_from_labels(rendered, tmp_path, monkeypatch):
    monkeypatch.setattr("blicket.research.train.train_tabletop", lambda data, out, plan: {"plan": plan})
    assert train("tabletop", rendered, tmp_path, None, 0) == {"plan": Plan(supervision="labels")}


def test_an_interrupted_run_from_answers_ends_as_an_unbroken_one(rendered, tmp_path, monkeypatch):
    options, loss, calls = replace(QUICK, supervision="answers"), concepts.ByAnswers.loss, []
    monkeypatch.delattr("blicket.research.tabletop.detections.Seen.labels")
    train("tabletop", rendered, tmp_path / "unbroken", 4, 0, options)

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 7:
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(checkpoints, "SAVE_EVERY", 0)
    monkeypatch.setattr(concepts.ByAnswers, "loss", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train("tabletop", rendered, tmp_path / "resumed", 4, 0, options)
    train("tabletop", rendered, tmp_path / "resumed", 4, 0, options)
    assert len(calls) == 2 * 4 + 1
    unbroken, resumed = (
        {file.name: file.read_bytes() for file in (tmp_path / run).iterdir()} for run in ("unbroken", "resumed")
    )
    assert unbroken == resumed


def test_a_tuned_backbone_travels_with_its_model(rendered, tmp_path, kb):
    train("tabletop", rendered, tmp_path, 2, 0, replace(QUICK, fine_tune=True))
    heads = safetensors.numpy.load(ModelFolder.read(str(tmp_path)).heads)
    pretrained = load_backbone(CHECKPOINTS["resnet18"]).state_dict()["network.conv1.weight"].numpy()
    assert 0 < abs(heads["backbone.network.conv1.weight"] - pretrained).max() < 1e-3
    shot = read_shots(rendered, "train")[0]
    with Reasoner.open(kb, tmp_path) as reasoner:
        assert "tuned" in (scene := reasoner.see(shot.picture)).encoder
        cubes = sum(thing["shape"] == "cube" for thing in shot.objects)
        assert reasoner.ask("How many cubes are there?", scene).value == cubes


def test_the_detector_learns(rendered, tmp_path, monkeypatch):
    groups, detector = [read_shots(rendered, "train")], TabletopDetector()
    windows = detecting.Windows(groups)

    def loss_on_the_same_windows():
        return sum(detecting._loss(detector.train(), windows, np.random.default_rng(n)) for n in range(8))

    monkeypatch.setattr(detecting, "WINDOWS", 2)
    before = loss_on_the_same_windows()
    with Stages(tmp_path, {}, 0) as stages:
        detecting.train_detector(detector, groups, stages, 40)
    assert loss_on_the_same_windows() < 0.7 * before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (Options(supervision="hints"), '"labels" or "answers"'),
        (Options(encoder="vgg"), "There is no encoder"),
        (Options(detector_from="birds"), "has no tabletop detector"),
        (Options(render=0), "no pictures"),
        (Options(pictures="images"), "does not take --pictures"),
    ],
)
def test_what_cannot_be_trained_is_refused(tmp_path, options, message):
    with pytest.raises(BlicketError, match=message):
        train("tabletop", None, tmp_path, 1, 0, options)


@pytest.mark.parametrize(
    ("old", "new"), [("image_index", "index"), ("3d_coords", "place"), ('"shape": "', '"shape": "x')]
)
def test_an_unusable_scene_is_named(rendered, tmp_path, old, new):
    scenes = shutil.copytree(rendered, tmp_path / "data") / "scenes/CLEVR_clevr_scenes.json"
    scenes.write_text(scenes.read_text().replace(old, new))
    with pytest.raises(BlicketError, match=r"scene of CLEVR_clevr_000000\.png is not usable"):
        train("tabletop", tmp_path / "data", tmp_path / "model", 1, 0, QUICK)


@settings(max_examples=20)
@given(st.integers(0, 1000))
def test_a_reshaped_object_keeps_its_mask_and_box(seed):
    mask = Image.new("L", (120, 80))
    mask.paste(1, (20, 10, 60, 70))
    mask.paste(2, (90, 30, 110, 50))
    image, random = mask.point(lambda number: 100 * number).convert("RGB"), np.random.default_rng(seed)
    image, changed, (x0, y0, x1, y1) = reshaped(image, mask, 1, random)
    shown = np.array(changed) == 1
    assert 19 <= x0 < x1 <= 61 and 10 <= y0 < y1 <= 70 and shown[y0:y1, x0:x1].sum() == shown.sum()
    assert (np.array(image)[shown] >= 50).all() and (np.array(image)[np.array(changed) == 0] <= 50).all()
    assert np.array_equal(np.array(changed) == 2, np.array(mask) == 2)
    mask.paste(2, (58, 30, 110, 50))
    assert reshaped(image, mask, 1, random) is None
