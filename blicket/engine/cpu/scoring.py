"""The four measures on one point and one concept, each given as an array and the place where it starts."""

import math

import numpy as np

from blicket.engine.cpu import box, half_space, lanes
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lanes import WIDTH, load, store
from blicket.engine.cpu.logs import log1p_exp
from blicket.engine.measures import LEAST_SQUARE, Box, HalfSpace, Hypercone, Hyperplane
from blicket.engine.world import NEVER

Array = np.ndarray
NUMBERS = {measure: number for number, measure in enumerate((Box, Hyperplane, Hypercone, HalfSpace))}
BOX, HYPERPLANE, HYPERCONE, HALF_SPACE = NUMBERS.values()
PLANE_SCALE, PLANE_MARGIN = Hyperplane.SCALE, Hyperplane.MARGIN
CONE_SCALE, CONE_MARGIN = Hypercone.SCALE, Hypercone.MARGIN


@inlined
def _products(points: Array, point: int, concepts: Array, concept: int, dim: int) -> tuple[float, float, float]:
    """The dot product, and the squared norms of the point and the concept."""
    dots = point_squares = concept_squares = lanes.zeros(points)
    for at in range(0, dim, WIDTH):
        x, c = load(points, point + at, dim - at, 0.0), load(concepts, concept + at, dim - at, 0.0)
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


@inlined
def score(measure: int, points: Array, point: int, concepts: Array, concept: int, dim: int) -> float:
    if measure == BOX:
        return max(box.score(points, point, concepts, concept, dim), NEVER)
    return max(_link(measure, dim, *_products(points, point, concepts, concept, dim)), NEVER)


@inlined
def backward(
    measure: int,
    points: Array,
    point: int,
    concepts: Array,
    concept: int,
    dim: int,
    adjoint: float,
    to_points: Array,
    to_concepts: Array,
) -> None:
    """Add `adjoint` times the score's gradient to arrays that are laid out as `points` and `concepts` are."""
    if measure == BOX:
        box.backward(points, point, concepts, concept, dim, adjoint, to_points, to_concepts)
        return
    across, own_point, own_concept = _link_slopes(measure, dim, *_products(points, point, concepts, concept, dim))
    across, own_point, own_concept = adjoint * across, adjoint * own_point, adjoint * own_concept
    for at in range(0, dim, WIDTH):
        count, here, there = dim - at, point + at, concept + at
        x, c = load(points, here, count, 0.0), load(concepts, there, count, 0.0)
        store(to_points, here, count, load(to_points, here, count, 0.0) + across * c + own_point * x)
        store(to_concepts, there, count, load(to_concepts, there, count, 0.0) + across * x + own_concept * c)
