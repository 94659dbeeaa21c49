"""VCML's half-space measure for one object and one concept. engine/orthant.py explains the quadrature."""

import math

from blicket.engine.cpu import lanes
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import exp_parts
from blicket.engine.cpu.lanes import WIDTH, load
from blicket.engine.orthant import DROP, LOG_ROOT_TWO_PI, MAX_CORRELATION, MAX_LOG_SLOPE, NODES, REACH, TINY, WEIGHTS

NODE_COUNT = NODES.shape[1]


@inlined
def _log_tail(x: float) -> float:
    """That a standard normal exceeds x. Past 25, where erfc nears underflow, by its asymptotic series."""
    if x < 25:
        return math.log(math.erfc(x / math.sqrt(2)) / 2)
    y = 1 / (x * x)
    return math.log((1 - y * (1 - 3 * y * (1 - 5 * y * (1 - 7 * y)))) / x) - x * x / 2 - LOG_ROOT_TWO_PI


@called
def _log_orthant(a: float, b: float, rho: float) -> float:
    p, m = (a + b) / 2 + TINY, abs(a - b) / 2 + TINY**2
    top = min(math.sqrt((1 + rho) / (1 - rho)), (REACH + math.sqrt(REACH**2 + 4 * p * m)) / (2 * m))
    falling, rising, log_top = p / top, m * top, math.log(top)
    peak, lead = max(falling - rising, 0.0), max(rising - falling, 0.0)
    gap = 2 * DROP / (math.sqrt(peak**2 + 2 * DROP) + peak) + lead
    linear = falling + rising - gap
    root = 2 * gap / max(linear + math.sqrt(linear**2 + 4 * falling * gap), TINY**2)
    length = min(math.log1p(root), max(log_top, 0.0) + DROP)
    first = min(max(log_top, length / 4), 3 * length / 4)

    terms = lanes.zeros(NODES)
    for at in range(0, NODE_COUNT, WIDTH):
        nodes = first * load(NODES, at, WIDTH, 0.0) + (length - first) * load(NODES, NODE_COUNT + at, WIDTH, 0.0)
        weights = first * load(WEIGHTS, at, WIDTH, 0.0) + (length - first) * load(WEIGHTS, NODE_COUNT + at, WIDTH, 0.0)
        scale, rest = exp_parts(nodes)
        stretch = scale * rest + (scale - 1.0)
        shrink = 1.0 / (1.0 + stretch)
        excess, s = stretch * (falling + rising * shrink) - lead, top * shrink
        scale, rest = exp_parts(excess * (-0.5 * excess - peak))
        terms += weights * (scale * rest + scale) * s / (1.0 + s * s)
    return math.log(lanes.total(terms) / math.pi) - (max(a, b) ** 2 + peak**2) / 2


@inlined
def _correlation(cosine: float) -> float:
    return min(max(cosine, -MAX_CORRELATION), MAX_CORRELATION)


@inlined
def score(a: float, b: float, cosine: float) -> float:
    """From the norms of the object and of the concept."""
    return _log_orthant(a, b, _correlation(cosine)) - _log_tail(a)


@inlined
def _density_ratio(log_rest: float, x: float, log_whole: float) -> float:
    return math.exp(min(log_rest - x * x / 2 - LOG_ROOT_TWO_PI - log_whole, MAX_LOG_SLOPE))


@called
def slopes(a: float, b: float, cosine: float) -> tuple[float, float, float]:
    """The derivatives of `score` in its three arguments."""
    rho = _correlation(cosine)
    joint, spread = _log_orthant(a, b, rho), math.sqrt((1 - rho) * (1 + rho))
    b_given_a, a_given_b = (b - rho * a) / spread, (a - rho * b) / spread
    by_a = _density_ratio(0.0, a, _log_tail(a)) - _density_ratio(_log_tail(b_given_a), a, joint)
    by_b = -_density_ratio(_log_tail(a_given_b), b, joint)
    by_rho = _density_ratio(-(b_given_a**2) / 2 - LOG_ROOT_TWO_PI, a, joint) / spread
    return by_a, by_b, by_rho if rho == cosine else 0.0
