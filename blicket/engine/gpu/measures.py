"""The four measures, on a tile of points [tile, span] under one word [1, span]. Lanes past `dim` hold 0."""

import triton
import triton.language as tl

from blicket.engine import box_fits, measures
from blicket.engine.gpu import half_space, logs

NEAR_LOSS, NEAR_SLOPE = tl.constexpr(box_fits.NEAR_LOSS), tl.constexpr(box_fits.NEAR_SLOPE)
LOSS_NUMERATOR, LOSS_DENOMINATOR = map(tl.constexpr, box_fits.FAR_LOSS)
SLOPE_NUMERATOR, SLOPE_DENOMINATOR = map(tl.constexpr, box_fits.FAR_SLOPE)


@triton.jit
def _polynomial(x: tl.tensor, coefficients: tl.constexpr) -> tl.tensor:
    value = tl.full(x.shape, coefficients[len(coefficients.value) - 1], x.dtype)
    for power in tl.static_range(len(coefficients.value) - 2, -1, -1):
        value = value * x + coefficients[power]
    return value


@triton.jit
def _outside(offsets: tl.tensor, half_widths: tl.tensor) -> tl.tensor:
    return tl.maximum(tl.abs(offsets) - (half_widths - box_fits.POINT), 0.0)


@triton.jit
def _softplus_share(outside: tl.tensor) -> tl.tuple:
    """For the side's argument x: exp(x), and softplus(x) / exp(x)."""
    power = tl.exp(tl.maximum(box_fits.POINT / box_fits.TEMPERATURE - outside * box_fits.SLOPE, -700.0))
    return power, logs.log1p(power) / power


@triton.jit
def _box_losses(outside: tl.tensor) -> tl.tensor:
    if outside.dtype == tl.float64:
        rest = box_fits.WHOLE - box_fits.POINT / box_fits.TEMPERATURE - tl.log(_softplus_share(outside)[1])
        losses = tl.where(outside > 0, outside * box_fits.SLOPE + rest, 0.0)
    elif tl.max(outside) < box_fits.NEAR:
        losses = outside * _polynomial(outside, NEAR_LOSS)
    else:
        t = tl.minimum(outside, box_fits.FAR)
        ratio = _polynomial(t, LOSS_NUMERATOR) / _polynomial(t, LOSS_DENOMINATOR)
        losses = outside * box_fits.SLOPE - t * ratio
    return losses


@triton.jit
def _box_slopes(outside: tl.tensor) -> tl.tensor:
    if outside.dtype == tl.float64:
        power, share = _softplus_share(outside)
        slopes = box_fits.SLOPE / ((1 + power) * share)
    elif tl.max(outside) < box_fits.NEAR:
        slopes = _polynomial(outside, NEAR_SLOPE)
    else:
        t = tl.minimum(outside, box_fits.FAR)
        slopes = _polynomial(t, SLOPE_NUMERATOR) / _polynomial(t, SLOPE_DENOMINATOR)
    return tl.where(outside > 0, slopes, 0.0)


@triton.jit
def _geometry(points: tl.tensor, vector: tl.tensor, measure: tl.constexpr) -> tl.tuple:
    """The dot products, and the norms of the points and of the vector."""
    if measure == "halfspace":  # near a cosine of 1, the square root of its rounding error reaches the probability
        points, vector = points.to(tl.float64), vector.to(tl.float64)
    a = tl.sqrt(tl.sum(points * points, 1, keep_dims=True) + measures.LEAST_SQUARE)
    b = tl.sqrt(tl.sum(vector * vector, 1, keep_dims=True) + measures.LEAST_SQUARE)
    return tl.sum(points * vector, 1, keep_dims=True), a, b


@triton.jit
def score(
    points: tl.tensor,
    centre: tl.tensor,
    half_widths: tl.tensor,
    quadrature: tl.tensor,
    measure: tl.constexpr,
    dim: tl.constexpr,
) -> tl.tensor:
    """[tile, 1]. A word that is a vector has it as its centre."""
    if measure == "box":
        scores = -tl.sum(_box_losses(_outside(points - centre, half_widths)), 1, keep_dims=True)
    else:
        dots, a, b = _geometry(points, centre, measure)
        if measure == "halfspace":
            scores = half_space.score(a, b, dots / (a * b), quadrature)
        elif measure == "hyperplane":
            excess = logs.clamp(dots / dim - measures.Hyperplane.MARGIN, -1.0, 1.0)
            scores = logs.log_sigmoid(measures.Hyperplane.SCALE * excess.to(tl.float64))
        else:
            excess = dots / (a * b) - measures.Hypercone.MARGIN
            scores = logs.log_sigmoid(measures.Hypercone.SCALE * excess.to(tl.float64))
    return scores.to(points.dtype)


@triton.jit
def gradients(
    points: tl.tensor,
    centre: tl.tensor,
    half_widths: tl.tensor,
    adjoints: tl.tensor,
    quadrature: tl.tensor,
    measure: tl.constexpr,
    dim: tl.constexpr,
) -> tl.tuple:
    """Each point's part in the gradients of the points, the centre and the half-widths."""
    if measure == "box":
        to_half_widths = adjoints * _box_slopes(_outside(points - centre, half_widths))
        to_centre = tl.where(points < centre, -to_half_widths, to_half_widths)
        to_points = -to_centre
    else:
        dots, a, b = _geometry(points, centre, measure)
        cosine, by_a, by_b = dots / (a * b), 0 * a, 0 * a
        if measure == "hyperplane":
            excess = dots / dim - measures.Hyperplane.MARGIN
            by_dot = measures.Hyperplane.SCALE / dim * logs.sigmoid(-measures.Hyperplane.SCALE * excess)
            by_dot = tl.where(tl.abs(excess) <= 1, by_dot, 0.0)
        else:
            if measure == "halfspace":
                by_a, by_b, by_cosine = half_space.slopes(a, b, cosine, quadrature)
            else:
                excess = cosine - measures.Hypercone.MARGIN
                by_cosine = measures.Hypercone.SCALE * logs.sigmoid(-measures.Hypercone.SCALE * excess)
            by_dot, by_a, by_b = by_cosine / (a * b), by_a - by_cosine * cosine / a, by_b - by_cosine * cosine / b
        to_points = (adjoints * by_dot * centre + adjoints * by_a / a * points).to(points.dtype)
        to_centre = (adjoints * by_dot * points + adjoints * by_b / b * centre).to(points.dtype)
        to_half_widths = tl.full(points.shape, 0, points.dtype)
    return to_points, to_centre, to_half_widths
