"""Probabilities to a tolerance, against those of circuits."""

from random import Random

import numpy as np
import pytest
import torch

from blicket import Program
from blicket.engine.compiler import repeat_tape
from blicket.engine.exact import solving
from blicket.engine.exact.stated import Stated
from blicket.engine.running import answer
from blicket.engine.words import Words
from blicket.engine.world import World

TOLERANCE = 1e-3
WORDS = Words(["dog", "car", "red"], {}, ["left", "near"])
DOGS, CARS = (f"Filter(Scene(), {word})" for word in ("dog", "car"))
LEFT_DOGS = f"Filter(RelateAny({CARS}, left), dog)"


def random_set(draw, depth):
    if depth == 0:
        return draw.choice([DOGS, CARS, f"Filter({CARS}, red)", f"Filter({DOGS}, red)", "Scene()"])
    a, b, relation = random_set(draw, depth - 1), random_set(draw, draw.randrange(depth)), draw.choice(["left", "near"])
    related = f"RelateAny({a}, {relation})"
    forms = [f"Filter({related}, {word})" for word in WORDS.concepts]
    forms += [f"{name}({related}, {b})" for name in ("Intersection", "Union", "Exclude")]
    forms += [f"Exclude({b}, {related})", f"Extreme({a}, {relation})", f"Filter(Extreme({a}, {relation}), red)"]
    forms += [f"Intersection({related}, Relate({b}, near))", f"RelateAtLeast({a}, Times(2), {relation})"]
    return draw.choice([*forms, f"Intersection({related}, Any(Object({b}, 1)))", f"Side({a}, {relation})"])


def random_question(draw):
    a, b = random_set(draw, draw.choice([1, 1, 2])), random_set(draw, draw.choice([0, 1]))
    forms = [f"Exist({a})", f"Count({a})", f"And(Exist({a}), Not(Exist({b})))", f"CountEqual({a}, {b})", a]
    return Program.parse(draw.choice([*forms, f"Choose(Option(Exist({a}), a), Option(Exist({b}), b))"]))


def seen_world(scenes, size):
    """As in pictures: most facts are unlikely, some are likely, and none is certain."""
    concepts, relations = torch.randn(3, scenes * size) * 4 - 4, torch.randn(2, scenes * size * size) * 5
    return World.given(*map(torch.nn.functional.logsigmoid, (concepts, relations)))


def run(program, world, size, tolerance):
    tape = repeat_tape(program, WORDS, np.full(world.given_concepts.shape[1] // size, size), keep_sets=True)
    result = answer(tape, world, Stated(tolerance=tolerance), keep_sets=True)
    return torch.stack([result.distribution(k) for k in range(len(tape))]), result.approximations()


@pytest.mark.parametrize("seed", range(4))
def test_probabilities_are_within_the_tolerance(seed):
    draw, world = Random(seed), seen_world(20, 4)
    for program in (random_question(draw) for _ in range(12)):
        (truth, none), (found, reasons) = run(program, world, 4, 0), run(program, world, 4, TOLERANCE)
        assert not none and not reasons and (truth - found).abs().max() <= TOLERANCE, program


def test_a_crowded_picture_needs_no_circuit(monkeypatch):
    monkeypatch.setattr(solving, "compiled", None)
    concepts = torch.full((3, 30), 1e-30)
    concepts[0, :3], concepts[1, 3], concepts[1, 4:] = 1, 0.5, 1e-3
    world = World.given(concepts.log(), torch.zeros(2, 900))
    found, reasons = run(Program.parse(f"Exist({LEFT_DOGS})"), world, 30, TOLERANCE)
    assert found[0, 1] == pytest.approx(1 - 0.5 * 0.999**26, abs=TOLERANCE) and not reasons


def test_a_large_circuit_is_given_up_early():
    world = World.given(torch.full((3, 14), 0.5).log(), torch.full((2, 196), 0.5).log())
    _, reasons = run(Program.parse(f"Exist(Side({DOGS}, left))"), world, 14, TOLERANCE)
    assert "more than 32,768 nodes" in reasons[0]


def test_too_many_doubts_are_owned_up_to():
    world = World.given(torch.full((3, 30), 0.1).log(), torch.full((2, 900), 0.2).log())
    _, reasons = run(Program.parse(f"Exist({LEFT_DOGS})"), world, 30, TOLERANCE)
    assert "too many doubtful facts" in reasons[0]
