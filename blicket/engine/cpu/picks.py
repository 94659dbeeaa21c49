"""Picking one object of a set, and the relations and values of the object picked; each with its backward pass.

Lanes run over the objects. Only `pick` and `query` are called for an empty scene.
"""

import math
from typing import Any

import numpy as np

from blicket.engine.cpu import lanes
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import ABSENT, doubles, log, log_odds, log_sum, log_total, odds_slope, share
from blicket.engine.cpu.lanes import WIDTH, address, larger, load, smaller, store, where_positive
from blicket.engine.cpu.logs import log_add
from blicket.engine.cpu.memo import NO_ANCHOR, Arrays, Memo, Place, adjoints_of, scored
from blicket.engine.cpu.rows import Pointer, add
from blicket.engine.instructions import SURE
from blicket.engine.world import NEVER, PICK_BOUNDS

Array = np.ndarray
SUREST = -0.5  # no two weights of a pick can both lie above this


@inlined
def argmax(members: Array) -> int:
    best, top = 0, PICK_BOUNDS[0]
    for at in range(0, len(members), WIDTH):
        some = smaller(PICK_BOUNDS[1], larger(load(members, at, len(members) - at, NEVER), NEVER))
        highest = lanes.highest(some)
        best, top = at + lanes.first_equal(some, highest) if highest > top else best, max(highest, top)
    return best


@inlined
def _normalise(logits: Pointer, out: Array) -> None:
    whole = log_sum(logits, len(out))
    for at in range(0, len(out), WIDTH):
        store(out, at, len(out) - at, load(logits, at, WIDTH, 0.0) - whole)


@inlined
def one_hot(place: int, out: Array) -> None:
    for at in range(0, len(out), WIDTH):
        store(out, at, len(out) - at, lanes.with_lane(lanes.zeros(out) + NEVER, place - at, 0.0))


@inlined
def coincide(first: Array, second: Array, out: Array) -> None:
    chosen = argmax(first)
    for at in range(0, len(out), WIDTH):
        store(out, at, len(out) - at, lanes.zeros(out) + (0.0 if min(first[chosen], second[chosen]) > SURE else NEVER))


@inlined
def pick(members: Array, soft: bool, out: Array, scratch: Pointer) -> None:
    if soft:
        for at in range(0, len(out), WIDTH):
            bounded = smaller(larger(doubles(members, at, len(out) - at), PICK_BOUNDS[0]), PICK_BOUNDS[1])
            store(scratch, at, WIDTH, log_odds(bounded))
        _normalise(scratch, out)
    else:
        one_hot(argmax(members), out)


@called
def pick_backward(members: Array, out: Array, adjoint: Array, to_members: Array, scratch: Pointer) -> None:
    """One object may be so sure that its weight is 1 to rounding, while the slope of its odds is huge. So it gets
    what the others lose.
    """
    size, total, lost = len(out), 0.0, 0.0
    for at in range(0, size, WIDTH):
        total += lanes.total(lanes.widened(load(adjoint, at, size - at, 0.0)))
    for at in range(0, size, WIDTH):
        weights = doubles(out, at, size - at)
        gains = load(adjoint, at, size - at, 0.0) - total * share(weights)
        gains = gains - where_positive(weights - SUREST, gains)
        store(scratch, at, WIDTH, gains)
        lost += lanes.total(gains)
    for at in range(0, size, WIDTH):
        gains = load(scratch, at, WIDTH, 0.0) - where_positive(doubles(out, at, size - at) - SUREST, lost)
        own = doubles(members, at, size - at)
        within = smaller(own - PICK_BOUNDS[0], PICK_BOUNDS[1] - own)
        add(to_members, at, size - at, where_positive(within, gains * odds_slope(own)))


@inlined
def _matrix(world: Arrays, memo: Memo, place: Place, relation: int) -> Pointer:
    """The rows of all anchors. Soft picks ask for them in this order alone, so they lie end to end."""
    first = scored(world, memo, place, relation, 0, 0, place.size)
    for anchor in range(1, place.size):
        scored(world, memo, place, relation, anchor, 0, place.size)
    return first


@inlined
def relate(world: Arrays, memo: Memo, place: Place, soft: bool, relation: int, anchors: Array, out: Array) -> None:
    size = place.size
    if not soft:
        row = scored(world, memo, place, relation, argmax(anchors), 0, size)
        for at in range(0, size, WIDTH):
            store(out, at, size - at, load(row, at, WIDTH, 0.0))
        return
    rows = _matrix(world, memo, place, relation)
    for at in range(0, size, WIDTH):
        tops, totals = lanes.zeros(memo.scratch) + ABSENT, lanes.zeros(memo.scratch)
        for i in range(size):
            tops = larger(tops, doubles(rows, i * place.stride + at, WIDTH) + anchors[i])
        for i in range(size):
            totals += share(doubles(rows, i * place.stride + at, WIDTH) + anchors[i] - tops)
        store(out, at, size - at, smaller(tops + log(totals), 0.0))


@inlined
def relate_backward(
    world: Arrays,
    memo: Memo,
    place: Place,
    soft: bool,
    relation: int,
    anchors: Array,
    out: Array,
    adjoint: Array,
    to_anchors: Array,
) -> None:
    size = place.size
    if not soft:
        to_row = adjoints_of(world, memo, place, relation, argmax(anchors))
        for at in range(0, size, WIDTH):
            add(to_row, at, WIDTH, load(adjoint, at, size - at, 0.0))
        return
    rows, to_rows = _matrix(world, memo, place, relation), adjoints_of(world, memo, place, relation, 0)
    for at in range(0, size, WIDTH):
        wholes, weights = doubles(out, at, size - at), load(adjoint, at, size - at, 0.0)
        for i in range(size):
            shares = weights * share(doubles(rows, i * place.stride + at, WIDTH) + anchors[i] - wholes)
            add(to_rows, i * place.stride + at, WIDTH, shares)
            to_anchors[i] += lanes.total(shares)


@inlined
def _value_odds(world: Arrays, memo: Memo, place: Place, values: Array, at: int, count: int) -> Any:
    """Put each value's log odds for these objects in scratch[0], and give the log of their sum."""
    tops, totals = lanes.zeros(memo.scratch) + ABSENT, lanes.zeros(memo.scratch)
    for k in range(len(values)):
        odds = log_odds(doubles(scored(world, memo, place, values[k], NO_ANCHOR, at, at + count), at, count))
        store(memo.scratch, k * WIDTH, WIDTH, odds)
        tops = larger(tops, odds)
    for k in range(len(values)):
        totals += share(load(memo.scratch, k * WIDTH, WIDTH, 0.0) - tops)
    return tops + log(totals)


@inlined
def query(world: Arrays, memo: Memo, place: Place, soft: bool, values: Array, weights: Array, out: Array) -> None:
    sums = address(memo.scratch, memo.scratch.shape[1])
    if place.size == 0:
        out[:] = -math.log(len(out))
    elif soft:
        for at in range(0, place.size, WIDTH):
            count = min(place.size - at, WIDTH)
            wholes = _value_odds(world, memo, place, values, at, count)
            for k in range(len(out)):
                part = log_total(load(memo.scratch, k * WIDTH, WIDTH, 0.0) - wholes + doubles(weights, at, count))
                sums[k] = log_add(sums[k], part) if at else part
                out[k] = min(sums[k], 0.0)
    else:
        chosen = argmax(weights)
        for k in range(len(out)):
            sums[k] = scored(world, memo, place, values[k], NO_ANCHOR, chosen, chosen + 1)[chosen]
        for at in range(0, len(out), WIDTH):
            store(sums, at, WIDTH, log_odds(doubles(sums, at, len(out) - at)))
        _normalise(sums, out)


@inlined
def query_backward(
    world: Arrays,
    memo: Memo,
    place: Place,
    soft: bool,
    values: Array,
    weights: Array,
    out: Array,
    adjoint: Array,
    to_weights: Array,
) -> None:
    first = 0 if soft else argmax(weights)
    last, parts = place.size if soft else first + 1, address(memo.scratch, memo.scratch.shape[1])
    for at in range(first, last, WIDTH):
        count, totals = min(last - at, WIDTH), lanes.zeros(memo.scratch)
        wholes = _value_odds(world, memo, place, values, at, count)
        for k in range(len(out)):
            own = load(memo.scratch, k * WIDTH, WIDTH, 0.0) - wholes
            shares = adjoint[k] * share(doubles(weights, at, count) + own - out[k])
            store(parts, k * WIDTH, WIDTH, shares)
            totals += shares
        add(to_weights, at, count, totals)
        for k in range(len(out)):
            own = load(memo.scratch, k * WIDTH, WIDTH, 0.0) - wholes
            gains = load(parts, k * WIDTH, WIDTH, 0.0) - totals * share(own)
            scores = doubles(scored(world, memo, place, values[k], NO_ANCHOR, at, at), at, count)
            slopes = where_positive(scores - NEVER, odds_slope(scores))  # a score that is held at NEVER has none
            add(adjoints_of(world, memo, place, values[k], NO_ANCHOR), at, count, gains * slopes)
