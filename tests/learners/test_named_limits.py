"""On real photographs: neither a name nor a few examples overrule the detector, and a mark has a short reach."""

import numpy as np
import pytest
import torch

from blicket import Reasoner
from blicket.engine.world import NEVER
from blicket.reasoning.relation_scores import Seen
from blicket.reasoning.spare_regions import without_repeats


@pytest.fixture(scope="module")
def photos():
    with Reasoner.open(":memory:") as reasoner:
        yield reasoner


def chance(reasoner, question, scene):
    answer = reasoner.ask(question, scene)
    return answer.probability if answer.value else 1 - answer.probability


def test_a_couch_is_no_animal(photos, data):
    scene = photos.see(data / "gqa/images/2409793.jpg")  # a teddy bear sits on it
    assert chance(photos, "Is there a couch?", scene) > 0.5
    assert chance(photos, "Is there a couch that is an animal?", scene) < 0.2


def test_a_taught_kind_of_cat_does_not_make_a_dog_a_cat(photos, data):
    cat, dog = (photos.see(data / f"coco/images/{number:012}.jpg") for number in (416256, 404484))
    before = chance(photos, "Is there a cat?", dog)
    photos.teach("The cat is a wug. A wug is a kind of cat.", cat)
    assert chance(photos, "Is there a wug?", cat) > 0.9
    assert chance(photos, "Is there a cat?", dog) < max(0.2, 2 * before)
    photos.undo()


def test_a_right_mark_on_a_satsuma_leaves_limes_alone(photos, data):
    satsuma, lime = (
        photos.see(sorted((data / "domains/produce" / name).iterdir())[1]) for name in ("satsumas", "lime")
    )
    before = chance(photos, "Is there a satsuma?", lime)
    photos.mark("a satsuma", satsuma, True)
    assert chance(photos, "Is there a satsuma?", satsuma) > 0.95
    assert chance(photos, "Is there a satsuma?", lime) <= before
    photos.undo()


def test_of_two_regions_as_large_as_the_picture_the_better_stays():
    boxes, frames = np.array([[0, 0, 9, 9]] * 2, np.float32), np.full((2, 2), 9, np.float32)
    seen = Seen(np.array([2]), torch.zeros(2, 1), boxes, frames, np.array([0]))
    assert without_repeats(torch.tensor([2.0, 3.0]), seen, np.ones(2, bool)).tolist() == [NEVER, 3.0]
