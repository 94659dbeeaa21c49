"""One scene's scores: each is computed when it is first needed, and its adjoint is passed on once, at the end.

A row holds a score for each object: under one concept, or in one relation to one anchor.
"""

from typing import NamedTuple

import numpy as np

from blicket.engine.cpu import scoring
from blicket.engine.cpu.compiling import inlined, pasted
from blicket.engine.cpu.lanes import WIDTH, load, store, zeros
from blicket.engine.tape import Code
from blicket.engine.world import NEVER

Array = np.ndarray
UNSCORED = 1.0  # no log probability is positive
NO_ANCHOR = -1
LEAST_ADJOINT = 1e-30  # less would bring denormal numbers, which some CPUs are slow at


class Arrays(NamedTuple):
    """A World's tensors, or their gradients. `pairs` is [rows, dim] in either of its forms."""

    objects: Array
    pairs: Array
    concepts: Array
    relations: Array
    given_concepts: Array
    given_relations: Array


class Memo(NamedTuple):
    """One thread's working memory. None of it needs a first value."""

    measure: int
    factored: bool
    slots: Array
    """The place among the rows of each possible row. It is stale unless `rows` agrees, so it is never cleared."""
    rows: Array
    """[rows, 2]: the word and the anchor of each row in use."""
    row_count: Array
    scores: Array
    adjoints: Array
    pair: Array
    """[2, dim]: a factored pair's sum, and its gradient."""
    scratch: Array
    """[3, widest register] doubles"""


class Place(NamedTuple):
    """Where a scene lies in the arrays."""

    size: int
    first_object: int
    first_pair: int


@inlined
def enter(code: Code, memo: Memo, scene: int) -> Place:
    memo.row_count[0] = 0
    first = code.object_starts[scene]
    return Place(code.object_starts[scene + 1] - first, first, code.pair_starts[scene])


@inlined
def pair_rows(memo: Memo, place: Place) -> tuple[int, int]:
    """The scene's first row of `pairs`, and how many it has."""
    return (2 * place.first_object, 2 * place.size) if memo.factored else (place.first_pair, place.size**2)


@inlined
def row(world: Arrays, memo: Memo, place: Place, word: int, anchor: int) -> int:
    """Where a row starts in `scores` and `adjoints`."""
    key = word if anchor == NO_ANCHOR else len(world.concepts) + len(world.given_concepts) + word * place.size + anchor
    slot = memo.slots[key]
    if not (0 <= slot < memo.row_count[0] and memo.rows[slot, 0] == word and memo.rows[slot, 1] == anchor):
        slot = memo.slots[key] = memo.row_count[0]
        memo.row_count[0] += 1
        memo.rows[slot, 0], memo.rows[slot, 1] = word, anchor
        for at in range(slot * place.size, (slot + 1) * place.size, WIDTH):  # what spills over is not in use yet
            store(memo.scores, at, WIDTH, zeros(memo.scores) + UNSCORED)
            store(memo.adjoints, at, WIDTH, zeros(memo.scores))
    return slot * place.size


@pasted
def _pair(world: Arrays, memo: Memo, place: Place, anchor: int, other: int) -> tuple[Array, int]:
    dim = world.pairs.shape[1]
    if not memo.factored:
        return world.pairs, (place.first_pair + anchor * place.size + other) * dim
    first, second = 2 * (place.first_object + anchor) * dim, (2 * (place.first_object + other) + 1) * dim
    for at in range(0, dim, WIDTH):
        both = load(world.pairs, first + at, dim - at, 0.0) + load(world.pairs, second + at, dim - at, 0.0)
        store(memo.pair, at, WIDTH, both)
    return memo.pair, 0


@inlined
def holds(world: Arrays, memo: Memo, place: Place, concept: int, lowest: int, highest: int) -> int:
    """The concept's row, with at least the objects from `lowest` up to `highest` scored."""
    at, dim, given = row(world, memo, place, concept, NO_ANCHOR), world.objects.shape[1], concept - len(world.concepts)
    for i in range(lowest, highest):
        if memo.scores[at + i] == UNSCORED:
            number, start = place.first_object + i, concept * world.concepts.shape[1]
            if given >= 0:
                memo.scores[at + i] = world.given_concepts[given, number]
            else:
                memo.scores[at + i] = scoring.score(
                    memo.measure, world.objects, number * dim, world.concepts, start, dim
                )
    return at


@inlined
def related(world: Arrays, memo: Memo, place: Place, relation: int, anchor: int) -> int:
    """The relation's row for this anchor, scored."""
    at, dim, given = row(world, memo, place, relation, anchor), world.pairs.shape[1], relation - len(world.relations)
    if memo.scores[at + anchor] == UNSCORED:
        for i in range(place.size):
            if i == anchor:
                memo.scores[at + i] = NEVER
            elif given >= 0:
                memo.scores[at + i] = world.given_relations[given, place.first_pair + anchor * place.size + i]
            else:
                points, point = _pair(world, memo, place, anchor, i)
                start = relation * world.relations.shape[1]
                memo.scores[at + i] = scoring.score(memo.measure, points, point, world.relations, start, dim)
    return at


@inlined
def pass_on(world: Arrays, memo: Memo, place: Place, to: Arrays) -> None:
    """Add the scene's adjoints, through the measure, to the gradients."""
    dim, width = world.objects.shape[1], world.concepts.shape[1]
    for slot in range(memo.row_count[0]):
        word, anchor = memo.rows[slot, 0], memo.rows[slot, 1]
        for i in range(place.size):
            adjoint, number = memo.adjoints[slot * place.size + i], place.first_object + i
            if abs(adjoint) < LEAST_ADJOINT or i == anchor:
                continue
            if anchor != NO_ANCHOR:
                _pass_on_pair(world, memo, place, to, word, anchor, i, adjoint)
            elif word >= len(world.concepts):
                to.given_concepts[word - len(world.concepts), number] += adjoint
            else:
                scoring.backward(
                    memo.measure,
                    world.objects,
                    number * dim,
                    world.concepts,
                    word * width,
                    dim,
                    adjoint,
                    to.objects,
                    to.concepts,
                )


@inlined
def _pass_on_pair(
    world: Arrays, memo: Memo, place: Place, to: Arrays, relation: int, anchor: int, other: int, adjoint: float
) -> None:
    if relation >= len(world.relations):
        to.given_relations[relation - len(world.relations), place.first_pair + anchor * place.size + other] += adjoint
        return
    dim, start = world.pairs.shape[1], relation * world.relations.shape[1]
    points, point = _pair(world, memo, place, anchor, other)
    gradient = memo.pair[1:] if memo.factored else to.pairs
    for at in range(0, dim if memo.factored else 0, WIDTH):
        store(gradient, at, WIDTH, zeros(gradient))
    scoring.backward(memo.measure, points, point, world.relations, start, dim, adjoint, gradient, to.relations)
    first, second = 2 * (place.first_object + anchor) * dim, (2 * (place.first_object + other) + 1) * dim
    for at in range(0, dim if memo.factored else 0, WIDTH):
        for part in (first + at, second + at):
            store(to.pairs, part, dim - at, load(to.pairs, part, dim - at, 0.0) + load(gradient, at, WIDTH, 0.0))
