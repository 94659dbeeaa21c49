"""The forward pass."""

import math

import numpy as np

from blicket.engine.cpu import counting, scoring
from blicket.engine.cpu.compiling import entry, inlined, pasted
from blicket.engine.cpu.lanes import WIDTH, all_below, load, prefetch, signed
from blicket.engine.cpu.logs import NEGLIGIBLE, complement, exactly_one, log_add
from blicket.engine.cpu.memo import Arrays, Memo, Place, enter, holds, pair_rows, related
from blicket.engine.tape import ALL, AND, COUNT, EXIST, FILTER, OR, PICK, QUERY, RELATE, SAME, Code
from blicket.engine.world import LARGEST, NEVER, PICK_BOUNDS

Array = np.ndarray


@entry
def forward(code: Code, world: Arrays, memo: Memo, soft: bool, registers: Array, first: int, last: int) -> bool:
    """Fill the registers of the scenes from `first` up to `last`. False at the first number that is not tame."""
    if not (_tame(world.concepts, 0, len(world.concepts)) and _tame(world.relations, 0, len(world.relations))):
        return False
    for scene in range(first, last):
        place = enter(code, memo, scene)
        first_pair, pair_count = pair_rows(memo, place)
        if not (_tame(world.objects, place.first_object, place.size) and _tame(world.pairs, first_pair, pair_count)):
            return False
        for program in code.order[code.order_starts[scene] : code.order_starts[scene + 1]]:
            start, end = code.start[program], code.start[program + 1]
            ahead = fetcher(code, memo, scene, end - start)
            for step in range(start, end):
                fetch(world, ahead, step - start)
                _execute(code, world, memo, place, soft, registers, step)
    return True


@entry
def score_all(measure: int, objects: Array, concepts: Array, scores: Array) -> None:
    dim, width = objects.shape[1], concepts.shape[1]
    for i in range(len(objects)):
        for k in range(len(concepts)):
            scores[i, k] = scoring.score(measure, objects, i * dim, concepts, k * width, dim)


@inlined
def _tame(rows: Array, first: int, count: int) -> bool:
    end = min(first + count, len(rows)) * rows.shape[1]  # a world without embeddings has no rows
    for at in range(first * rows.shape[1], end, WIDTH):
        if not all_below(signed(load(rows, at, end - at, 0.0), 1.0), LARGEST):
            return False
    return True


@inlined
def fetcher(code: Code, memo: Memo, scene: int, steps: int) -> tuple[int, int, int, int]:
    """The next scene's first object and first row of pairs, and how many of each a step should fetch."""
    first, first_pair = code.object_starts[scene + 1], code.pair_starts[scene + 1]
    size = min(code.object_starts[min(scene + 2, len(code.object_starts) - 1)] - first, WIDTH)
    pair_row, pair_count = pair_rows(memo, Place(size, first, first_pair))
    return first, pair_row, -(-size // steps), -(-pair_count // steps)


@inlined
def fetch(world: Arrays, ahead: tuple[int, int, int, int], step: int) -> None:
    """Bring in a slice of the next scene, so that memory works while the arithmetic does."""
    for rows, first, count in ((world.objects, ahead[0], ahead[2]), (world.pairs, ahead[1], ahead[3])):
        start = (first + step * count) * rows.shape[1]
        for at in range(start, start + count * rows.shape[1], WIDTH):
            prefetch(rows, at)


@pasted
def register(code: Code, registers: Array, step: int) -> Array:
    start = np.uint64(code.offset[step])
    return registers[start : start + np.uint64(code.width[step])]


@inlined
def argmax(members: Array) -> int:
    best, top = 0, PICK_BOUNDS[0]
    for i in range(len(members)):
        member = min(members[i], PICK_BOUNDS[1])
        best, top = i if member > top else best, max(member, top)
    return best


@inlined
def candidates(pick: Array, soft: bool) -> tuple[int, int]:
    """The range of the objects that a pick may stand for."""
    lowest = 0 if soft else argmax(pick)
    return lowest, len(pick) if soft else min(lowest + 1, len(pick))


@inlined
def outcomes(code: Code, world: Arrays, memo: Memo, place: Place, step: int, candidate: int, row: Array) -> None:
    """What a RELATE or a QUERY gives if its pick is this object."""
    word = code.word[step]
    if code.op[step] == RELATE:
        at = related(world, memo, place, word, candidate)
        for k in range(len(row)):
            row[k] = memo.scores[at + k]
    else:
        for k in range(len(row)):
            value = code.values[code.value_starts[word] + k]
            row[k] = memo.scores[holds(world, memo, place, value, candidate, candidate + 1) + candidate]
        exactly_one(row)


@inlined
def _mix(code: Code, world: Arrays, memo: Memo, place: Place, soft: bool, step: int, pick: Array, out: Array) -> None:
    row, tops, totals = memo.scratch[0, : len(out)], memo.scratch[1], memo.scratch[2]
    lowest, highest = candidates(pick, soft)
    for i in range(lowest, highest):
        outcomes(code, world, memo, place, step, i, row)
        for k in range(len(out)):
            term = pick[i] + row[k]
            if i == lowest:
                tops[k], totals[k] = term, 1.0
            else:
                gap = abs(term - tops[k])
                ratio = math.exp(-gap) if -gap > NEGLIGIBLE else 0.0
                totals[k] = totals[k] * ratio + 1 if term > tops[k] else totals[k] + ratio
                tops[k] = max(tops[k], term)
    for k in range(len(out)):
        if place.size == 0:
            out[k] = -math.log(len(out))
        else:
            out[k] = min(tops[k] + math.log(totals[k]), 0.0) if soft else tops[k]


@inlined
def _execute(code: Code, world: Arrays, memo: Memo, place: Place, soft: bool, registers: Array, step: int) -> None:
    op, out = code.op[step], register(code, registers, step)
    if op == ALL:
        for i in range(len(out)):
            out[i] = 0
        return
    a = register(code, registers, code.a[step])
    if op == FILTER:
        at = holds(world, memo, place, code.word[step], 0, place.size)
        for i in range(len(out)):
            out[i] = a[i] + memo.scores[at + i]
    elif op == PICK and soft:
        row = memo.scratch[0, : len(out)]
        for i in range(len(out)):
            row[i] = min(max(a[i], PICK_BOUNDS[0]), PICK_BOUNDS[1])
        exactly_one(row)
        for i in range(len(out)):
            out[i] = row[i]
    elif op == PICK:
        chosen = argmax(a)
        for i in range(len(out)):
            out[i] = 0 if i == chosen else NEVER
    elif op == RELATE or op == QUERY:  # noqa: SIM109 (numba makes a loop of `in`)
        _mix(code, world, memo, place, soft, step, a, out)
    elif op == COUNT:
        counting.count(a, out, memo.scratch)
    elif op == EXIST:
        counting.exist(a, out)
    else:
        b = register(code, registers, code.b[step])
        if op == AND:
            for i in range(len(out)):
                out[i] = a[i] + b[i]
        elif op == OR:
            for i in range(len(out)):
                out[i] = min(log_add(a[i], complement(a[i]) + b[i]), 0.0)
        else:
            counting.compare(a, b, op == SAME, out, memo.scratch)
