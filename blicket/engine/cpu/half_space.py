"""VCML's half-space measure. engine/orthant.py explains the quadrature."""

import math
from typing import Any

from blicket.engine.cpu import lanes
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import exp_parts, log, log1p
from blicket.engine.cpu.lanes import WIDTH, lane, larger, load, signed, smaller, sqrt, with_lane
from blicket.engine.orthant import DROP, LOG_ROOT_TWO_PI, MAX_CORRELATION, MAX_LOG_SLOPE, NODES, REACH, TINY, WEIGHTS

NODE_COUNT = NODES.shape[1]


@inlined
def log_tail(x: float) -> float:
    """That a standard normal exceeds x. Past 25, where erfc nears underflow, by its asymptotic series."""
    if x < 25:
        return math.log(math.erfc(x / math.sqrt(2)) / 2)
    y = 1 / (x * x)
    return math.log((1 - y * (1 - 3 * y * (1 - 5 * y * (1 - 7 * y)))) / x) - x * x / 2 - LOG_ROOT_TWO_PI


@inlined
def _integral(top: float, falling: float, rising: float, first: float, second: float) -> float:
    """Lanes run over the nodes of two panels of these lengths."""
    peak, lead, terms = max(falling - rising, 0.0), max(rising - falling, 0.0), lanes.zeros(NODES)
    for at in range(0, NODE_COUNT, WIDTH):
        nodes = first * load(NODES, at, WIDTH, 0.0) + second * load(NODES, NODE_COUNT + at, WIDTH, 0.0)
        weights = first * load(WEIGHTS, at, WIDTH, 0.0) + second * load(WEIGHTS, NODE_COUNT + at, WIDTH, 0.0)
        scale, rest = exp_parts(nodes)
        stretch = scale * rest + (scale - 1.0)
        shrink = 1.0 / (1.0 + stretch)
        excess, s = stretch * (falling + rising * shrink) - lead, top * shrink
        scale, rest = exp_parts(excess * (-0.5 * excess - peak))
        terms += weights * (scale * rest + scale) * s / (1.0 + s * s)
    return lanes.total(terms)


@called
def log_joints(a: Any, b: Any, cosine: Any, wanted: Any, count: int) -> Any:
    """From lanes of the objects' and the concepts' norms, for the first `count` lanes where `wanted` is above 0."""
    rho = smaller(larger(cosine, -MAX_CORRELATION), MAX_CORRELATION)
    p, m = (a + b) * 0.5 + TINY, signed(a - b, 1.0) * 0.5 + TINY**2
    top = smaller(sqrt((1.0 + rho) / (1.0 - rho)), (REACH + sqrt(REACH**2 + 4.0 * p * m)) / (2.0 * m))
    falling, rising, log_top = p / top, m * top, log(top)
    peak, lead = larger(falling - rising, 0.0), larger(rising - falling, 0.0)
    gap = 2 * DROP / (sqrt(peak * peak + 2 * DROP) + peak) + lead
    linear = falling + rising - gap
    root = 2.0 * gap / larger(linear + sqrt(linear * linear + 4.0 * falling * gap), TINY**2)
    length = smaller(log1p(root), larger(log_top, 0.0) + DROP)
    first = smaller(larger(log_top, length * 0.25), length * 0.75)
    integrals, second = top, length - first
    for i in range(count):
        if lane(wanted, i) > 0:
            integral = _integral(lane(top, i), lane(falling, i), lane(rising, i), lane(first, i), lane(second, i))
            integrals = with_lane(integrals, i, integral)
    return log(integrals * (1 / math.pi)) - (larger(a, b) * larger(a, b) + peak * peak) * 0.5


@inlined
def _density_ratio(log_rest: float, x: float, log_whole: float) -> float:
    return math.exp(min(log_rest - x * x / 2 - LOG_ROOT_TWO_PI - log_whole, MAX_LOG_SLOPE))


@called
def slopes(a: float, b: float, cosine: float, joint: float) -> tuple[float, float, float]:
    """The derivatives of the score, joint - log_tail(a), in the first three arguments."""
    rho = min(max(cosine, -MAX_CORRELATION), MAX_CORRELATION)
    spread = math.sqrt((1 - rho) * (1 + rho))
    b_given_a, a_given_b = (b - rho * a) / spread, (a - rho * b) / spread
    by_a = _density_ratio(0.0, a, log_tail(a)) - _density_ratio(log_tail(b_given_a), a, joint)
    by_b = -_density_ratio(log_tail(a_given_b), b, joint)
    by_rho = _density_ratio(-(b_given_a**2) / 2 - LOG_ROOT_TWO_PI, a, joint) / spread
    return by_a, by_b, by_rho if rho == cosine else 0.0
