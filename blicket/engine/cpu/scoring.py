"""The four measures on a row."""

import math

import numpy as np

from blicket.engine.cpu import box, half_space, lanes
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lanes import WIDTH, load
from blicket.engine.cpu.logs import log1p_exp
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
    return (
        np.float64(lanes.total(dots)),
        lanes.total(point_squares) + LEAST_SQUARE,
        lanes.total(concept_squares) + LEAST_SQUARE,
    )


@inlined
def _log_sigmoid(logit: float) -> float:
    return min(logit, 0.0) - log1p_exp(-abs(logit))


@called
def _link(measure: int, dim: int, dot: float, point_square: float, concept_square: float) -> float:
    if measure == HYPERPLANE:
        return _log_sigmoid(PLANE_SCALE * min(max(dot / dim - PLANE_MARGIN, -1.0), 1.0))
    if measure == HYPERCONE:
        return _log_sigmoid(CONE_SCALE * (dot / math.sqrt(point_square * concept_square) - CONE_MARGIN))
    a, b = math.sqrt(point_square), math.sqrt(concept_square)
    return min(half_space.score(a, b, dot / (a * b)), 0.0)


@called
def _link_slopes(measure: int, dim: int, dot: float, point_square: float, concept_square: float) -> tuple[float, ...]:
    """The score's gradient is slopes[0] * concept + slopes[1] * point, and slopes[0] * point + slopes[2] * concept."""
    if measure == HYPERPLANE:
        excess = dot / dim - PLANE_MARGIN
        return (PLANE_SCALE / dim / (1 + math.exp(PLANE_SCALE * excess)) if abs(excess) <= 1 else 0.0), 0.0, 0.0
    a, b = math.sqrt(point_square), math.sqrt(concept_square)
    cosine = dot / (a * b)
    if measure == HYPERCONE:
        by_a, by_b, by_cosine = 0.0, 0.0, CONE_SCALE / (1 + math.exp(CONE_SCALE * (cosine - CONE_MARGIN)))
    else:
        by_a, by_b, by_cosine = half_space.slopes(a, b, cosine)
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
    for i in range(first, last):
        if scores[i] == UNSCORED:
            scores[i] = max(_link(measure, row.dim, *_products(row, i)), NEVER)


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
    for i in range(size):
        slopes = _link_slopes(measure, row.dim, *_products(row, i)) if adjoints[i] else (0.0, 0.0, 0.0)
        scratch[2 * i], scratch[2 * i + 1] = adjoints[i] * slopes[0], adjoints[i] * slopes[1]
        own_concept += adjoints[i] * slopes[2]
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
