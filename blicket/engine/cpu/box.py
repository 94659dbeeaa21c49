"""The box measure on a row."""

from typing import Any

from blicket.engine.box_fits import (
    FAR,
    FAR_LOSS,
    FAR_SLOPE,
    NEAR,
    NEAR_LOSS,
    NEAR_SLOPE,
    POINT,
    SLOPE,
    TEMPERATURE,
    WHOLE,
)
from blicket.engine.cpu import lanes
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import polynomial
from blicket.engine.cpu.lanes import WIDTH, all_below, is_double, larger, load, signed, smaller, where_positive
from blicket.engine.cpu.rows import Pointer, Row, add, point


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
def _outside(offset: Any, half_width: Any) -> Any:
    return larger(signed(offset, 1.0) - (half_width - POINT), 0.0)


@inlined
def _sides(row: Row, at: int, count: int) -> tuple[Any, Any]:
    """The centre and the half-width. Lanes past `count` hold every point."""
    return load(row.concept, at, count, 0.0), load(row.concept, row.dim + at, count, 1.0)


@inlined
def _losses(row: Row, i: int, at: int, count: int) -> Any:
    centre, half_width = _sides(row, at, count)
    return _loss(_outside(point(row, i, at, count) - centre, half_width))


@inlined
def score(row: Row, i: int) -> float:
    rest = row.dim % WIDTH
    losses = _losses(row, i, row.dim - rest, rest) if rest else lanes.zeros(row.points)
    for at in range(0, row.dim - rest, WIDTH):
        losses += _losses(row, i, at, WIDTH)
    return -lanes.total(losses)


@called
def backward(row: Row, adjoints: Pointer, size: int, to: Row) -> None:
    """Dimensions are the outer loop, so that the box's gradient gathers in registers."""
    lanes.keep_out_of_line()
    for at in range(0, row.dim, WIDTH):
        count = row.dim - at
        centre, half_width = _sides(row, at, count)
        to_points = to_half_width = lanes.zeros(row.points)
        for i in range(size):
            offset = point(row, i, at, count) - centre
            outside = _outside(offset, half_width)
            slope = where_positive(outside, _slope(outside))
            pull = signed(slope, offset) * -adjoints[i]
            add(to.points, i * row.stride + at, count, pull)
            to_points, to_half_width = to_points + pull, to_half_width + slope * adjoints[i]
        add(to.concept, at, count, 0.0 - to_points)
        add(to.concept, row.dim + at, count, to_half_width)
        if row.anchored:
            add(to.anchor, at, count, to_points)
