import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw
from torchvision.ops import box_iou

from blicket.perception import Detection
from blicket.perception.detectors.proposals import Proposals, merge
from tests.drawings import draw_things


def ground(grain):
    """Unevenly lit."""
    light = np.linspace(0.85, 1.1, 400)[:, None] * (170, 150, 120)
    return Image.fromarray((light + np.random.default_rng(0).normal(0, grain, (300, 400, 1))).clip(0, 255).astype("u1"))


def assert_found(picture, boxes):
    found = torch.tensor([thing.box for thing in Proposals()(picture)])
    assert len(found) == len(boxes)
    assert box_iou(torch.tensor(boxes), found).amax(1).min() > 0.7


@pytest.mark.parametrize("things", [["dax"], ["wug", "dax", "toma", "wug"]])
def test_drawings(things):
    assert_found(*draw_things(things, 1))


@pytest.mark.parametrize("grain", [0, 10])
def test_many_rings_on_a_table(grain):
    picture = ground(grain)
    boxes = [(x, y, x + 40, y + 40) for x in range(10, 360, 65) for y in range(15, 260, 70)]
    for number, box in enumerate(boxes):
        ImageDraw.Draw(picture).ellipse(box, None, ("black", "silver", "blue")[number % 3], 9)
    assert_found(picture, boxes)


def test_blank_and_cluttered_pictures_have_none():
    clutter = Image.fromarray(np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8)).resize((400, 300))
    for picture in (Image.new("RGB", (400, 300)), Image.new("RGB", (99, 99), "white"), ground(0), ground(10), clutter):
        assert Proposals()(picture) == []


def test_what_a_trained_detector_and_proposals_each_contribute():
    left, right = Detection((0, 0, 50, 40), 0.9, "cup"), Detection((50, 0, 99, 40), 0.9, "cup")
    both, bolt = Detection((0, 0, 100, 40)), Detection((0, 60, 20, 90))
    assert merge([left, right], [both, bolt]) == [left, right, bolt]
    assert merge([Detection((0, 0, 200, 200), 0.9, "tray")], [both, bolt]) == [both, bolt]
    part, spoon = Detection((5, 5, 20, 20), 0.9, "cup"), Detection((5, 5, 20, 20), 0.9, "spoon")
    assert merge([left, part, spoon], [Detection(left.box)]) == [left, spoon]
    assert merge([left, part], []) == [left, part]
    assert merge([], [bolt]) == [bolt]
