"""One scene's scores: each is computed when it is first needed, and its adjoint is passed on once, at the end.

A row holds a score for each object: under one concept, or in one relation to one anchor.
"""

from typing import Any, NamedTuple

import numpy as np

from blicket.engine.cpu import balance, scoring
from blicket.engine.cpu.compiling import allocating, inlined, pasted
from blicket.engine.cpu.lanes import (
    WIDTH,
    address,
    all_below,
    larger_magnitude,
    load,
    signed,
    store,
    where_positive,
    zeros,
)
from blicket.engine.cpu.rows import Pointer, Row, add
from blicket.engine.cpu.scoring import UNSCORED
from blicket.engine.instructions import AS_MANY, FEWER
from blicket.engine.tape import Code
from blicket.engine.world import NEVER

Array = np.ndarray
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


class Settings(NamedTuple):
    """Of a pass. They come to it as a plain tuple, which numba reads fastest."""

    measure: int
    factored: bool
    soft: bool
    largest_scene: int
    relation_count: int
    """Of those that the tape uses."""
    rare_kernel: int
    """Its address, or 0 if the tape has no rare instruction."""
    rare_room: int


class Memo(NamedTuple):
    """One thread's working memory. None of it needs a first value."""

    measure: int
    factored: bool
    rare_kernel: int
    slots: Array
    """The place among the rows of each possible row. It is stale unless `rows` agrees, so it is never cleared."""
    rows: Array
    """[rows, 2]: the word and the anchor of each row in use."""
    row_count: Array
    scores: Array
    adjoints: Array
    """Empty in the forward pass."""
    scratch: Array
    """Doubles: two rows, each with room for a register, or for lanes of each value of a kind."""
    work: Array
    """Doubles, for balances and for rare instructions."""


class Place(NamedTuple):
    """Where a scene lies in the arrays."""

    size: int
    stride: int
    """Of its rows in the memo: whole lanes."""
    first_object: int
    first_pair: int


@allocating
def new_memo(code: Code, world: Arrays, settings: Settings, back: bool) -> Memo:
    """Room for the worst case of the tape's instructions. Pages that are never touched cost nothing."""
    size, steps, dtype = settings.largest_scene, len(code.op), world.objects.dtype
    concepts = len(world.concepts) + len(world.given_concepts)
    relations, anchors = len(world.relations) + len(world.given_relations), settings.relation_count * size
    if not (settings.soft or settings.rare_kernel):
        anchors = min(anchors, steps)  # each hard pick has one
    rows = min(concepts, steps + len(code.values)) + anchors
    return Memo(
        settings.measure,
        settings.factored,
        settings.rare_kernel,
        np.empty(concepts + relations * size, np.int64),
        np.empty((rows, 2), np.int64),
        np.empty(2 * WIDTH, np.int64)[WIDTH:],  # padded, or two threads' counts would share a cache line
        np.empty(rows * (size + WIDTH), dtype),
        np.empty(rows * (size + WIDTH) * back, dtype),
        np.empty((2, size + WIDTH * (len(code.values) + 1)), np.float64),
        np.empty(max(balance.room(size, back and _has_balance(code)), settings.rare_room), np.float64),
    )


@inlined
def _has_balance(code: Code) -> bool:
    for op in code.op:  # noqa: SIM110
        if op == FEWER or op == AS_MANY:  # noqa: SIM109
            return True
    return False


@inlined
def enter(code: Code, memo: Memo, scene: int) -> Place:
    memo.row_count[0] = 0
    first = code.object_starts[scene]
    size = code.object_starts[scene + 1] - first
    return Place(size, (size + WIDTH - 1) & -WIDTH, first, code.pair_starts[scene])


@inlined
def pair_rows(memo: Memo, place: Place) -> tuple[int, int]:
    """The scene's first row of `pairs`, and how many it has."""
    return (2 * place.first_object, 2 * place.size) if memo.factored else (place.first_pair, place.size**2)


@inlined
def find_row(world: Arrays, memo: Memo, place: Place, word: int, anchor: int) -> int:
    """Where a row starts in `scores` and `adjoints`."""
    key = word if anchor == NO_ANCHOR else len(world.concepts) + len(world.given_concepts) + word * place.size + anchor
    slot = memo.slots[key]
    if not (0 <= slot < memo.row_count[0] and memo.rows[slot, 0] == word and memo.rows[slot, 1] == anchor):
        slot = memo.slots[key] = memo.row_count[0]
        memo.row_count[0] += 1
        memo.rows[slot, 0], memo.rows[slot, 1] = word, anchor
        for at in range(slot * place.stride, (slot + 1) * place.stride, WIDTH):
            store(memo.scores, at, WIDTH, zeros(memo.scores) + UNSCORED)
            if len(memo.adjoints):
                store(memo.adjoints, at, WIDTH, zeros(memo.scores))
    return slot * place.stride


@inlined
def _embedded(arrays: Arrays, memo: Memo, place: Place, word: int, anchor: int) -> Row:
    dim, width = arrays.objects.shape[1], arrays.concepts.shape[1]
    if anchor == NO_ANCHOR:
        points = address(arrays.objects, place.first_object * dim)
        return Row(points, dim, dim, address(arrays.concepts, word * width), points, False)
    relation = address(arrays.relations, word * width)
    if memo.factored:
        parts = address(arrays.pairs, 2 * place.first_object * dim)
        return Row(address(parts, dim), 2 * dim, dim, relation, address(parts, 2 * anchor * dim), True)
    points = address(arrays.pairs, (place.first_pair + anchor * place.size) * dim)
    return Row(points, dim, dim, relation, points, False)


@inlined
def _is_given(world: Arrays, word: int, anchor: int) -> bool:
    return word >= (len(world.concepts) if anchor == NO_ANCHOR else len(world.relations))


@inlined
def _given(arrays: Arrays, place: Place, word: int, anchor: int) -> Pointer:
    if anchor == NO_ANCHOR:
        start = (word - len(arrays.concepts)) * arrays.given_concepts.shape[1]
        return address(arrays.given_concepts, start + place.first_object)
    start = (word - len(arrays.relations)) * arrays.given_relations.shape[1]
    return address(arrays.given_relations, start + place.first_pair + anchor * place.size)


@pasted
def scored(world: Arrays, memo: Memo, place: Place, word: int, anchor: int, first: int, last: int) -> Pointer:
    """A row's scores, with at least those from `first` up to `last` filled in."""
    return _scored(world, memo, place, np.int64(word), np.int64(anchor), np.int64(first), last)  # compiled once


@inlined
def _scored(world: Arrays, memo: Memo, place: Place, word: Any, anchor: Any, first: Any, last: int) -> Pointer:
    scores = address(memo.scores, find_row(world, memo, place, word, anchor))
    given = _is_given(world, word, anchor)
    for at in range(first, last if given else first, WIDTH):
        store(scores, at, last - at, load(_given(world, place, word, anchor), at, last - at, 0.0))
    if anchor != NO_ANCHOR:
        scores[anchor] = NEVER
    if not given:
        scoring.score(memo.measure, _embedded(world, memo, place, word, anchor), scores, first, last)
    return scores


@inlined
def adjoints_of(world: Arrays, memo: Memo, place: Place, word: int, anchor: int) -> Pointer:
    return address(memo.adjoints, find_row(world, memo, place, word, anchor))


@inlined
def pass_on(world: Arrays, memo: Memo, place: Place, to: Arrays) -> None:
    """Add the scene's adjoints, through the measure, to the gradients."""
    for slot in range(memo.row_count[0]):
        word, anchor, adjoints = memo.rows[slot, 0], memo.rows[slot, 1], address(memo.adjoints, slot * place.stride)
        if anchor != NO_ANCHOR:
            adjoints[anchor] = 0
        if _is_given(world, word, anchor):
            for at in range(0, place.size, WIDTH):
                add(_given(to, place, word, anchor), at, place.size - at, load(adjoints, at, place.size - at, 0.0))
        elif _any_left(adjoints, place.size):
            row, to_row = _embedded(world, memo, place, word, anchor), _embedded(to, memo, place, word, anchor)
            scoring.backward(memo.measure, row, adjoints, place.size, to_row, address(memo.scratch, 0))


@inlined
def _any_left(adjoints: Pointer, size: int) -> bool:
    """After those too small to matter are made 0. NaN stays."""
    largest = zeros(adjoints)
    for at in range(0, size, WIDTH):
        some = load(adjoints, at, WIDTH, 0.0)
        store(adjoints, at, WIDTH, some - where_positive(LEAST_ADJOINT - signed(some, 1.0), some))
        largest = larger_magnitude(largest, some)
    return not all_below(largest, LEAST_ADJOINT)
