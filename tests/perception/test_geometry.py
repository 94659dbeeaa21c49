"""The relations that follow from a CLEVR record's coordinates, and from a picture's boxes."""

import numpy as np
import pytest

from blicket import BlicketError, Program, Scene
from blicket.grammar.vocabulary import Lexicon, Role, Word
from blicket.perception.geometry import DIRECTIONS, FURTHER, Boxes, with_geometry
from tests.strategies import clevr_record, placed_record

# The sphere stands just behind the cube, and the cylinder is far off to the right.
TABLE = [
    ("large red metal cube", (0, 0)),
    ("small blue rubber sphere", (0.3, 1.5)),
    ("small cyan metal cylinder", (4.5, -2)),
]
BOXES = [(100, 100, 200, 200), (170, 70, 220, 120), (500, 200, 550, 250)]
# As (j, i), where j is in the relation to i.
PAIRS = {
    "above": {(1, 0), (0, 2), (1, 2)},
    "below": {(0, 1), (2, 0), (2, 1)},
    "near": {(0, 1), (1, 0)},
    "larger": {(0, 1), (0, 2)},
    "smaller": {(1, 0), (2, 0)},
    "hidden": {(1, 0)},
    "hiding": {(0, 1)},
    "touching": {(0, 1), (1, 0)},
    "prominent": {(0, 1), (0, 2), (1, 2)},
}


def pairs(holds):
    return {(j, i) for i, j in np.argwhere(holds).tolist() if i != j}


@pytest.mark.parametrize("relation", PAIRS)
def test_coordinates_and_boxes_give_the_same_relations(relation):
    assert pairs(Scene.from_clevr(placed_record(TABLE)).related(relation)) == PAIRS[relation]
    assert pairs(Boxes(BOXES).logits(relation) > 0) == PAIRS[relation]


@pytest.mark.parametrize("relation", PAIRS)
@pytest.mark.parametrize("size", [0, 1])
def test_an_object_alone_is_related_to_nothing(reasoner, relation, size):
    scene = Scene.from_clevr(placed_record(TABLE[:size]))
    assert reasoner.ask(Program.parse(f"Count(RelateAny(Scene(), {relation}))"), scene).value == 0


def test_prominence_is_a_strict_order_that_starts_with_the_scenes_choice():
    assert (Boxes([BOXES[0]] * 3, prominent=2).logits("prominent") > 0).sum(1).tolist() == [1, 2, 0]
    twins = Scene.from_clevr(placed_record([("small red metal cube", (x, 0)) for x in (-1, 1)]))
    assert pairs(twins.related("prominent")) == {(0, 1)}


def test_a_box_inside_another_stands_before_it():
    assert pairs(Boxes([(0, 0, 100, 100), (40, 40, 60, 60)]).logits("hiding") > 0) == {(1, 0)}


def test_a_stated_relation_wins():
    record = placed_record(TABLE)
    record["relationships"]["Near"] = [[2], [], []]
    scene = Scene.from_clevr(record)
    assert pairs(scene.related(scene.vocabulary.require("near"))) == {(2, 0)}


def test_only_the_questions_that_need_coordinates_fail_without_them(reasoner):
    scene = Scene.from_clevr(clevr_record(*(description for description, _ in TABLE)))
    sets = ["Extreme(Scene(), larger)", "Extreme(Scene(), above)", "Middle(Scene())", "Extreme(Scene(), right)"]
    texts = [f"Identify({objects})" for objects in sets]
    largest, highest, middle, rightmost = reasoner.ask_many([(Program.parse(text), scene) for text in texts])
    assert (largest.value, rightmost.value) == ("cube", "cylinder")
    assert "pixel_coords" in highest.reason
    assert "3d_coords" in middle.reason
    with pytest.raises(BlicketError, match="does not say where"):
        reasoner.ask(Program.parse("Count(Middle(Scene()))"), Scene.from_facts([["red"]]))


def test_a_users_word_goes_before_a_relations_name():
    words = Lexicon()
    vocabulary = with_geometry(words)
    assert all(vocabulary.find(name) == Word(name, Role.RELATION) for name in [*DIRECTIONS, *FURTHER])
    words.add("hidden", Role.CONCEPT, attributes=["state"])
    assert vocabulary.find("hidden") == Word("hidden", Role.CONCEPT)
    assert (vocabulary.attributes("hidden"), vocabulary.attributes("near")) == (["state"], [])
