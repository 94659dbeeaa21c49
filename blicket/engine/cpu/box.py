"""The box measure on one point and one box, each given as an array and the place where it starts."""

import math
from typing import Any

import numpy as np

from blicket.engine.cpu import lanes
from blicket.engine.cpu.compiling import inlined
from blicket.engine.cpu.lanes import WIDTH, all_below, is_double, larger, load, signed, smaller, store, where_positive
from blicket.engine.measures import Box

Array = np.ndarray
POINT, TEMPERATURE = Box.OBJECT_HALF_WIDTH, Box.TEMPERATURE
SLOPE = 0.5 / TEMPERATURE
WHOLE = math.log(math.log1p(math.exp(POINT / TEMPERATURE)))

# A point that lies t outside a side loses a logarithm of a softplus, which does not vectorise. In single precision
# fits take its place, within 2e-6 of the loss and 1e-5 of the slope: polynomials up to NEAR, which FALCON's limits on
# objects and boxes never pass, and ratios of them beyond. Coefficients start with the constant.
NEAR, FAR = 0.75, 1e4
NEAR_LOSS = (1.8031677, 0.499065622, -0.0774335085, -0.0979317567, 0.0468747872)
NEAR_SLOPE = (1.8031773, 0.997205214, -0.219407577, -0.45109512, 0.341941836, -0.0664843083)
FAR_LOSS = (
    (0.696838111, 0.30389738, 0.234516488, 0.0679632598, 0.0257029603),
    (1.0, 1.15291253, 1.04383137, 0.610994862, 0.187030863, 0.0700705334),
)
FAR_SLOPE = (
    (1.8031595, 2.45151303, 2.26641538, 1.56368503, 0.322775448, 0.336755661),
    (1.0, 0.805614, 0.946353261, 0.621665675, 0.129244552, 0.134701258),
)


@inlined
def polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    result = x * coefficients[-1] + coefficients[-2]
    for power in range(len(coefficients) - 3, -1, -1):
        result = result * x + coefficients[power]
    return result


@inlined
def _softplus_parts(outside: Any) -> tuple[Any, Any, Any]:
    """The softplus's argument x, held where it would underflow, with exp(x) and softplus(x)."""
    x = larger(POINT / TEMPERATURE - outside * SLOPE, -700.0)
    power = lanes.exact_exp(x)
    return x, power, lanes.exact_log1p(power)


@inlined
def _loss(outside: Any) -> Any:
    if is_double(outside):
        x, _, softplus = _softplus_parts(outside)
        return where_positive(
            outside, outside * SLOPE + (x - lanes.exact_log(softplus)) + (WHOLE - POINT / TEMPERATURE)
        )
    if all_below(outside, NEAR):
        return outside * polynomial(outside, NEAR_LOSS)
    t = smaller(outside, FAR)
    return outside * SLOPE - t * polynomial(t, FAR_LOSS[0]) / polynomial(t, FAR_LOSS[1])


@inlined
def _slope(outside: Any) -> Any:
    if is_double(outside):
        _, power, softplus = _softplus_parts(outside)
        return SLOPE * power / ((1.0 + power) * softplus)
    if all_below(outside, NEAR):
        return polynomial(outside, NEAR_SLOPE)
    t = smaller(outside, FAR)
    return polynomial(t, FAR_SLOPE[0]) / polynomial(t, FAR_SLOPE[1])


@inlined
def _offset(points: Array, point: int, boxes: Array, box: int, dim: int, count: int) -> tuple[Any, Any]:
    """From the centre, and how far outside that is. Lanes past `count` lie inside."""
    offset = load(points, point, count, 0.0) - load(boxes, box, count, 0.0)
    return offset, larger(signed(offset, 1.0) - load(boxes, box + dim, count, 1.0) + POINT, 0.0)


@inlined
def score(points: Array, point: int, boxes: Array, box: int, dim: int) -> float:
    losses = lanes.zeros(points)
    for at in range(0, dim, WIDTH):
        losses += _loss(_offset(points, point + at, boxes, box + at, dim, dim - at)[1])
    return -lanes.total(losses)


@inlined
def backward(
    points: Array, point: int, boxes: Array, box: int, dim: int, adjoint: float, to_points: Array, to_boxes: Array
) -> None:
    """Add `adjoint` times the score's gradient to arrays that are laid out as `points` and `boxes` are."""
    for at in range(0, dim, WIDTH):
        count, centre, half = dim - at, box + at, box + dim + at
        offset, outside = _offset(points, point + at, boxes, centre, dim, count)
        slope = where_positive(outside, _slope(outside))
        pull = signed(slope, offset) * adjoint
        store(to_points, point + at, count, load(to_points, point + at, count, 0.0) - pull)
        store(to_boxes, centre, count, load(to_boxes, centre, count, 0.0) + pull)
        store(to_boxes, half, count, load(to_boxes, half, count, 0.0) + slope * adjoint)
