"""The forward pass."""

from typing import Any

import numpy as np

from blicket.engine.cpu import balance, combining, counting, picks, rare, scoring
from blicket.engine.cpu.compiling import allocating_entry, called, entry, inlined, pasted
from blicket.engine.cpu.lanes import WIDTH, address, all_below, claim, larger_magnitude, load, prefetch, store, zeros
from blicket.engine.cpu.memo import NO_ANCHOR, Arrays, Memo, Place, Settings, enter, new_memo, pair_rows, scored
from blicket.engine.cpu.rows import Row
from blicket.engine.instructions import (
    ALL,
    AS_MANY,
    BOTH,
    COINCIDE,
    COUNT,
    EITHER,
    EXIST,
    FEWER,
    FILTER,
    FIRST_RARE,
    LESS,
    NTH,
    NUMBER,
    PICK,
    QUERY,
    RELATE,
    SAME,
    VERIFY,
)
from blicket.engine.tape import Code
from blicket.engine.world import LARGEST

Array = np.ndarray


@allocating_entry
def forward(code: Any, world: Any, settings: Any, registers: Array, cursor: Array, portion: int) -> bool:
    """Fill the registers of a `portion` of scenes at a time, from the `cursor` that all threads share.

    False at the first number that is not tame. The first three are plain tuples, which numba reads fastest.
    """
    named = Code(*code), Arrays(*world), Settings(*settings)
    return _forward(named[0], named[1], new_memo(*named, False), named[2].soft, registers, cursor, portion)


@called
def _forward(code: Code, world: Arrays, memo: Memo, soft: bool, registers: Array, cursor: Array, portion: int) -> bool:
    if not (_tame(world.concepts, 0, len(world.concepts)) and _tame(world.relations, 0, len(world.relations))):
        return False
    scenes, first = len(code.object_starts) - 1, claim(cursor, portion)
    while first < scenes:
        for scene in range(first, min(first + portion, scenes)):
            if not _run_scene(code, world, memo, soft, registers, scene):
                return False
        first = claim(cursor, portion)
    return True


@pasted
def _run_scene(code: Code, world: Arrays, memo: Memo, soft: bool, registers: Array, scene: int) -> bool:
    place = enter(code, memo, scene)
    first_pair, pair_count = pair_rows(memo, place)
    if not (_tame(world.objects, place.first_object, place.size) and _tame(world.pairs, first_pair, pair_count)):
        return False
    for program in code.order[code.order_starts[scene] : code.order_starts[scene + 1]]:
        start, end = code.start[program], code.start[program + 1]
        ahead = fetcher(code, memo, scene, end - start, world.objects.shape[1])
        for step in range(start, end):
            fetch(world, ahead, step - start)
            _execute(code, world, memo, place, soft, registers, step)
    return True


@entry
def score_all(measure: int, objects: Array, concepts: Array, scores: Array) -> None:
    """`scores` [concepts, objects] starts as UNSCORED."""
    points, dim, size = address(objects, 0), objects.shape[1], len(objects)
    for k in range(len(concepts)):
        row = Row(points, dim, dim, address(concepts, k * concepts.shape[1]), points, False)
        scoring.score(measure, row, address(scores, k * size), 0, size)


@inlined
def _tame(rows: Array, first: int, count: int) -> bool:
    end = min(first + count, len(rows)) * rows.shape[1]  # a world without embeddings has no rows
    largest, at = zeros(rows), first * rows.shape[1]
    while at + WIDTH < end:
        largest, at = larger_magnitude(largest, load(rows, at, WIDTH, 0.0)), at + WIDTH
    return all_below(larger_magnitude(largest, load(rows, at, max(end - at, 0), 0.0)), LARGEST)


@inlined
def fetcher(code: Code, memo: Memo, scene: int, steps: int, dim: int) -> tuple[int, int, int, int]:
    """Where the next scene's objects and pairs start, and how many numbers of each a step should fetch."""
    first, first_pair = code.object_starts[scene + 1], code.pair_starts[scene + 1]
    size = min(code.object_starts[min(scene + 2, len(code.object_starts) - 1)] - first, WIDTH)
    pair_row, pair_count = pair_rows(memo, Place(size, WIDTH, first, first_pair))
    per_row = dim / (steps * WIDTH)
    return first * dim, pair_row * dim, int(size * per_row + 1) * WIDTH, int(pair_count * per_row + 1) * WIDTH


@inlined
def fetch(world: Arrays, ahead: tuple[int, int, int, int], step: int) -> None:
    """Bring in a slice of the next scene, so that memory works while the arithmetic does."""
    for rows, first, count in ((world.objects, ahead[0], ahead[2]), (world.pairs, ahead[1], ahead[3])):
        for at in range(first + step * count, first + (step + 1) * count, WIDTH):
            prefetch(rows, at)


@pasted
def register(code: Code, registers: Array, step: int) -> Array:
    start = np.uint64(code.offset[step])
    return registers[start : start + np.uint64(code.width[step])]


@pasted
def values_of(code: Code, query: int) -> Array:
    return code.values[code.value_starts[code.word[query]] : code.value_starts[code.word[query] + 1]]


@pasted
def _execute(code: Code, world: Arrays, memo: Memo, place: Place, soft: bool, registers: Array, step: int) -> None:
    op, out = code.op[step], register(code, registers, step)
    if op == ALL:
        for at in range(0, len(out), WIDTH):
            store(out, at, len(out) - at, zeros(out))
        return
    if op == NTH or op == NUMBER:  # noqa: SIM109
        picks.one_hot(np.int64(code.word[step]), out)
        return
    a = register(code, registers, code.a[step])
    if op == FILTER:
        scores = scored(world, memo, place, code.word[step], NO_ANCHOR, 0, place.size)
        for at in range(0, len(out), WIDTH):
            store(out, at, len(out) - at, load(a, at, len(out) - at, 0.0) + load(scores, at, WIDTH, 0.0))
    elif op == PICK:
        picks.pick(a, soft, out, address(memo.scratch, 0))
    elif op == RELATE:
        if place.size:
            picks.relate(world, memo, place, soft, code.word[step], a, out)
    elif op == QUERY:
        picks.query(world, memo, place, soft, values_of(code, step), a, out)
    elif op == COUNT:
        counting.count(a, out, memo.scratch)
    elif op == EXIST:
        counting.exist(a, out)
    elif op == VERIFY:
        pass  # its verdict is there already
    elif op >= FIRST_RARE:
        rare.execute(code, world, memo, place, soft, registers, registers, step)
    else:
        b = register(code, registers, code.b[step])
        if op == SAME or op == LESS:  # noqa: SIM109
            counting.compare(a, b, op == SAME, out, memo.scratch)
        elif op == FEWER or op == AS_MANY:  # noqa: SIM109
            balance.balance(a, b, op == AS_MANY, out, address(memo.work, 0))
        elif op == COINCIDE:
            picks.coincide(a, b, out)
        elif op == BOTH or op == EITHER:  # noqa: SIM109
            counting.connect(a, b, int(op == BOTH), out)
        else:
            combining.combine(op, a, b, out)
