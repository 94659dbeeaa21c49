"""The four measures on a row."""

import math
from typing import Any

from blicket.engine.cpu import box, half_space, lanes
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import log1p, share
from blicket.engine.cpu.lanes import WIDTH, lane, larger, load, signed, smaller, store, where_positive, with_lane
from blicket.engine.cpu.rows import Pointer, Row, add, point
from blicket.engine.measures import LEAST_SQUARE, Box, HalfSpace, Hypercone, Hyperplane
from blicket.engine.world import NEVER

UNSCORED = 1.0  # no log probability is positive
NUMBERS = {measure: number for number, measure in enumerate((Box, Hyperplane, Hypercone, HalfSpace))}
BOX, HYPERPLANE, HYPERCONE, HALF_SPACE = NUMBERS.values()
PLANE_SCALE, PLANE_MARGIN = Hyperplane.SCALE, Hyperplane.MARGIN
CONE_SCALE, CONE_MARGIN = Hypercone.SCALE, Hypercone.MARGIN


@inlined
def _products(row: Row, i: int) -> tuple[float, float, float]:
    """The dot product, and the squared norms of the point and the concept."""
    dots = point_squares = concept_squares = lanes.zeros(row.points)
    for at in range(0, row.dim, WIDTH):
        x, c = point(row, i, at, row.dim - at), load(row.concept, at, row.dim - at, 0.0)
        dots, point_squares, concept_squares = dots + x * c, point_squares + x * x, concept_squares + c * c
    return lanes.total(dots), lanes.total(point_squares) + LEAST_SQUARE, lanes.total(concept_squares) + LEAST_SQUARE


@inlined
def _geometry(measure: int, row: Row, at: int, wanted: Any, count: int) -> tuple[Any, Any, Any, Any]:
    """For the points from `at` that are `wanted`, lanes of the dot products, the two norms, and half-spaces' joints."""
    dots = lanes.widened(lanes.zeros(row.points))
    a = b = dots + 1.0
    for i in range(count):
        if lane(wanted, i) > 0:
            dot, point_square, concept_square = _products(row, at + i)
            dots, a, b = with_lane(dots, i, dot), with_lane(a, i, point_square), with_lane(b, i, concept_square)
    a, b = lanes.sqrt(a), lanes.sqrt(b)
    return dots, a, b, half_space.log_joints(a, b, dots / (a * b), wanted, count) if measure == HALF_SPACE else dots


@inlined
def _log_sigmoid(logits: Any) -> Any:
    return smaller(logits, 0.0) - log1p(share(signed(logits, -1.0)))


@called
def _slopes(measure: int, dim: int, dot: float, a: float, b: float, joint: float) -> tuple[float, ...]:
    """The score's gradient is slopes[0] * concept + slopes[1] * point, and slopes[0] * point + slopes[2] * concept."""
    if measure == HYPERPLANE:
        excess = dot / dim - PLANE_MARGIN
        return (PLANE_SCALE / dim / (1 + math.exp(PLANE_SCALE * excess)) if abs(excess) <= 1 else 0.0), 0.0, 0.0
    cosine = dot / (a * b)
    if measure == HYPERCONE:
        by_a, by_b, by_cosine = 0.0, 0.0, CONE_SCALE / (1 + math.exp(CONE_SCALE * (cosine - CONE_MARGIN)))
    else:
        by_a, by_b, by_cosine = half_space.slopes(a, b, cosine, joint)
    return by_cosine / (a * b), (by_a - by_cosine * cosine / a) / a, (by_b - by_cosine * cosine / b) / b


@called
def _score_boxes(row: Row, scores: Pointer, first: int, last: int) -> None:
    lanes.keep_out_of_line()
    for i in range(first, last):
        if scores[i] == UNSCORED:
            scores[i] = max(box.score(row, i), NEVER)


@called
def _score_vectors(measure: int, row: Row, scores: Pointer, first: int, last: int) -> None:
    lanes.keep_out_of_line()
    for at in range(first, last, WIDTH):
        count = min(last - at, WIDTH)
        old = load(scores, at, count, 0.0)  # above 0 where UNSCORED
        if lanes.all_below(old, UNSCORED):
            continue
        dots, a, b, new = _geometry(measure, row, at, old, count)
        if measure == HYPERPLANE:
            new = _log_sigmoid(PLANE_SCALE * smaller(larger(dots / row.dim - PLANE_MARGIN, -1.0), 1.0))
        elif measure == HYPERCONE:
            new = _log_sigmoid(CONE_SCALE * (dots / (a * b) - CONE_MARGIN))
        else:
            for i in range(count):
                new = with_lane(new, i, min(lane(new, i) - half_space.log_tail(lane(a, i)), 0.0))
        store(scores, at, count, smaller(old, where_positive(old, larger(new, NEVER))))


@inlined
def score(measure: int, row: Row, scores: Pointer, first: int, last: int) -> None:
    """Fill in what is UNSCORED from `first` up to `last`."""
    if measure == BOX:
        _score_boxes(row, scores, first, last)
    else:
        _score_vectors(measure, row, scores, first, last)


@called
def _vectors_backward(measure: int, row: Row, adjoints: Pointer, size: int, to: Row, scratch: Pointer) -> None:
    own_concept = 0.0
    for at in range(0, size, WIDTH):
        count = min(size - at, WIDTH)
        dots, a, b, joints = _geometry(measure, row, at, signed(load(adjoints, at, count, 0.0), 1.0), count)
        for i in range(count):
            adjoint, inputs = adjoints[at + i], (lane(dots, i), lane(a, i), lane(b, i), lane(joints, i))
            slopes = _slopes(measure, row.dim, *inputs) if adjoint else (0.0, 0.0, 0.0)
            scratch[2 * (at + i)], scratch[2 * (at + i) + 1] = adjoint * slopes[0], adjoint * slopes[1]
            own_concept += adjoint * slopes[2]
    for at in range(0, row.dim, WIDTH):
        count = row.dim - at
        concept = load(row.concept, at, count, 0.0)
        to_points, to_concept = lanes.zeros(row.points), own_concept * concept
        for i in range(size):
            x, across, own_point = point(row, i, at, count), scratch[2 * i], scratch[2 * i + 1]
            pull = across * concept + own_point * x
            add(to.points, i * row.stride + at, count, pull)
            to_points, to_concept = to_points + pull, to_concept + across * x
        add(to.concept, at, count, to_concept)
        if row.anchored:
            add(to.anchor, at, count, to_points)


@inlined
def backward(measure: int, row: Row, adjoints: Pointer, size: int, to: Row, scratch: Pointer) -> None:
    """Add each adjoint times its score's gradient. `scratch` has room for two doubles for each point."""
    if measure == BOX:
        box.backward(row, adjoints, size, to)
    else:
        _vectors_backward(measure, row, adjoints, size, to, scratch)
