"""The contract that every detector keeps, and the choice among them."""

import importlib
import inspect
import pkgutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from blicket import BlicketError, Reasoner
from blicket.cli.demo import PICTURES
from blicket.perception import Detection, Detector, detectors
from blicket.perception.detectors import detr, mask_rcnn
from blicket.perception.detectors.choice import SETTINGS, choose_detector, load_detector
from blicket.perception.detectors.proposals import Proposals
from blicket.research.tabletop.recipe import detector_of
from tests.drawings import draw_things

CPU = torch.device("cpu")
PICTURE, BOXES = draw_things(["wug", "toma"], 0)


def chosen(choice):
    return load_detector(choose_detector(choice), CPU)


MAKERS = {
    "Detr": lambda request: chosen("detr"),
    "Proposals": lambda request: chosen("proposals"),
    "Combined": lambda request: chosen("detr+proposals"),
    "MaskRcnn": lambda request: chosen(request.getfixturevalue("trained")["detector"]),
    "CheckedDetector": lambda request: chosen(Proposals()),
    "TabletopDetector": lambda request: detector_of("tabletop"),
}


def test_no_detector_is_left_out_of_the_contract():
    modules = map(
        importlib.import_module, (f"{detectors.__name__}.{m.name}" for m in pkgutil.iter_modules(detectors.__path__))
    )
    classes = {
        name
        for module in modules
        for name, kind in inspect.getmembers(module, inspect.isclass)
        if kind.__module__ == module.__name__ and kind is not Detector
        for method in map(vars(kind).get, ("__call__", "forward"))
        if method and "Detection" in str(inspect.signature(method).return_annotation)
    }
    assert classes == set(MAKERS)


@pytest.mark.parametrize("name", MAKERS)
def test_the_contract(name, request, monkeypatch):
    monkeypatch.setattr(detr, "SIDE_LIMITS", (128, 128))  # for speed, as is the next
    monkeypatch.setattr(mask_rcnn, "LONGER_SIDE", 128)
    monkeypatch.setattr(mask_rcnn, "MIN_CONFIDENCE", 0.0)  # or one step's training would leave nothing to check
    detector = MAKERS[name](request)
    assert type(detector).__name__ == name
    picture = Image.open(PICTURES / "shape.png").convert("RGB") if name == "TabletopDetector" else PICTURE.reduce(2)
    random_state = torch.get_rng_state()
    results = []
    for image in (picture, picture, Image.new("RGB", (1, 1)), Image.new("RGB", (2, 900), "white")):
        before = image.tobytes()
        results.append(detector(image))
        assert image.tobytes() == before
        assert isinstance(results[-1], list)
        for thing in results[-1]:
            assert isinstance(thing, Detection)
            assert [*map(type, (*thing.box, thing.confidence, thing.label))] == [float] * 5 + [str]
            x0, y0, x1, y1 = thing.box
            assert 0 <= x0 <= x1 <= image.width and 0 <= y0 <= y1 <= image.height
            assert 0 <= thing.confidence <= 1
    assert results[0] == results[1]
    assert torch.equal(torch.get_rng_state(), random_state)


def test_a_released_setting_names_the_same_detector():
    assert load_detector("facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", CPU) is chosen("detr")
    assert choose_detector(" DETR + proposals") == SETTINGS["detr+proposals"]
    with pytest.raises(BlicketError, match="Upgrade Blicket"):
        load_detector("sonar", CPU)


@pytest.mark.parametrize("choice", ["yolo", "", Path("absent.pth"), "~nobody-at-all/a.pth", 7, Proposals])
def test_an_unknown_detector_is_refused_before_a_file_is_made(kb, choice):
    with pytest.raises(BlicketError, match=r"There is no detector.*proposals"):
        Reasoner.open(kb, detector=choice)
    assert not kb.exists()


def test_a_detector_of_ones_own(kb):
    def careless(image):
        image.thumbnail((8, 8))
        return [(torch.tensor([-5, 0, 100, 900]), np.float32(0.5), 3)]

    with Reasoner.open(kb, detector=careless) as reasoner:
        assert reasoner.see(PICTURE).boxes == ((0, 0, 100, 224),)


@pytest.mark.parametrize(("exhaustive", "count"), [(False, 1), (True, 0)])
def test_finding_nothing(kb, exhaustive, count):
    def blind(image):
        return []

    blind.exhaustive = exhaustive
    with Reasoner.open(kb, detector=blind) as reasoner:
        assert len(reasoner.see(PICTURE)) == count


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (None, "must return a list of Detection"),
        (BOXES, "must return a list of Detection"),
        ([Detection((0, 0, 9))], "must return a list of Detection"),
        ([Detection(BOXES[0], 95)], "from 0 to 1, and one is 95"),
        ([Detection((0.1, 0.1, 0.9, 0.9))], "in pixels"),
        ([Detection((0, 0, 9, float("nan")))], "finite"),
        ([Detection(BOXES[0])] * 1001, "1,000 objects"),
    ],
)
def test_a_detectors_mistakes_are_named(output, message):
    with pytest.raises(BlicketError, match=message):
        chosen(lambda image: output)(PICTURE)
