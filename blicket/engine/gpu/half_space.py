"""VCML's half-space measure, in double precision. engine/orthant.py explains the quadrature."""

import math

import triton
import triton.language as tl

from blicket.engine import orthant
from blicket.engine.gpu import logs

NODE_COUNT = tl.constexpr(orthant.NODES.shape[1])
NODE_LANES = tl.constexpr(triton.next_power_of_2(orthant.NODES.shape[1]))
FRACTION_FROM = tl.constexpr(4.0)  # past this, 1 - erf has lost more digits than the continued fraction lacks
FRACTION_TERMS = tl.constexpr(20)


@triton.jit
def _log_tail(x: tl.tensor) -> tl.tensor:
    """That a standard normal exceeds x."""
    far = tl.maximum(x, FRACTION_FROM)
    fraction = far
    for term in range(FRACTION_TERMS):
        fraction = far + (FRACTION_TERMS - term) / fraction
    near = (1 - tl.erf(tl.minimum(x, FRACTION_FROM) / math.sqrt(2))) / 2
    density = tl.where(x < FRACTION_FROM, 0.0, -x * x / 2 - orthant.LOG_ROOT_TWO_PI)
    return tl.log(tl.where(x < FRACTION_FROM, near, 1 / fraction)) + density


@triton.jit
def _panels(table: tl.tensor, first: tl.tensor, second: tl.tensor) -> tl.tensor:
    """The nodes or the weights for two panels of these lengths."""
    node = tl.arange(0, NODE_LANES)[None, :]
    live = node < NODE_COUNT
    return first * tl.load(table + node, live, 0.0) + second * tl.load(table + NODE_COUNT + node, live, 0.0)


@triton.jit
def _log_joint(a: tl.tensor, b: tl.tensor, rho: tl.tensor, quadrature: tl.tensor) -> tl.tensor:
    p, m = (a + b) / 2 + orthant.TINY, tl.abs(a - b) / 2 + orthant.TINY * orthant.TINY
    reach = (orthant.REACH + tl.sqrt(2 * orthant.DROP + 4 * p * m)) / (2 * m)
    top = tl.minimum(tl.sqrt((1 + rho) / (1 - rho)), reach)
    falling, rising, log_top = p / top, m * top, tl.log(top)
    peak, lead = tl.maximum(falling - rising, 0.0), tl.maximum(rising - falling, 0.0)
    gap = 2 * orthant.DROP / (tl.sqrt(peak * peak + 2 * orthant.DROP) + peak) + lead
    linear = falling + rising - gap
    root = 2 * gap / tl.maximum(linear + tl.sqrt(linear * linear + 4 * falling * gap), orthant.TINY * orthant.TINY)
    length = tl.minimum(logs.log1p(root), tl.maximum(log_top, 0.0) + orthant.DROP)
    first = tl.minimum(tl.maximum(log_top, length / 4), 3 * length / 4)

    stretch = logs.expm1(_panels(quadrature, first, length - first))
    shrink = 1 / (1 + stretch)
    excess, s = stretch * (falling + rising * shrink) - lead, top * shrink
    weights = _panels(quadrature + 2 * NODE_COUNT, first, length - first)
    terms = weights * tl.exp(-excess * (excess / 2 + peak)) * s / (1 + s * s)
    larger = tl.maximum(a, b)
    return tl.log(tl.sum(terms, 1, keep_dims=True) / math.pi) - (larger * larger + peak * peak) / 2


@triton.jit
def score(a: tl.tensor, b: tl.tensor, cosine: tl.tensor, quadrature: tl.tensor) -> tl.tensor:
    """From the norms of the objects and the concept. `quadrature` holds orthant's NODES and then its WEIGHTS."""
    rho = logs.clamp(cosine, -orthant.MAX_CORRELATION, orthant.MAX_CORRELATION)
    return tl.minimum(_log_joint(a, b, rho, quadrature) - _log_tail(a), 0.0)


@triton.jit
def _density_ratio(log_rest: tl.tensor, x: tl.tensor, log_whole: tl.tensor) -> tl.tensor:
    return tl.exp(tl.minimum(log_rest - x * x / 2 - orthant.LOG_ROOT_TWO_PI - log_whole, orthant.MAX_LOG_SLOPE))


@triton.jit
def slopes(a: tl.tensor, b: tl.tensor, cosine: tl.tensor, quadrature: tl.tensor) -> tl.tuple:
    """The derivatives of the score in its first three arguments."""
    rho = logs.clamp(cosine, -orthant.MAX_CORRELATION, orthant.MAX_CORRELATION)
    joint, spread = _log_joint(a, b, rho, quadrature), tl.sqrt((1 - rho) * (1 + rho))
    b_given_a, a_given_b = (b - rho * a) / spread, (a - rho * b) / spread
    by_a = _density_ratio(0 * a, a, _log_tail(a)) - _density_ratio(_log_tail(b_given_a), a, joint)
    by_b = -_density_ratio(_log_tail(a_given_b), b, joint)
    by_rho = _density_ratio(-b_given_a * b_given_a / 2 - orthant.LOG_ROOT_TWO_PI, a, joint) / spread
    return by_a, by_b, tl.where(rho == cosine, by_rho, 0.0)
