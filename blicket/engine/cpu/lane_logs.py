"""Arithmetic on lanes of log probabilities, in double precision and without a branch."""

import math
from typing import Any

from blicket.engine.cpu import lanes, logs
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lanes import WIDTH, larger, signed, smaller, where_positive
from blicket.engine.world import ALMOST_SURE

ABSENT = -1e30  # fills the lanes past the end, which then add nothing to a sum
ROUNDER = 1.5 * 2**52  # adding it rounds a double to a whole number
LOG_TWO = math.log(2)
EXPM1 = tuple(1 / math.factorial(power + 1) for power in range(11))
ARTANH = tuple(1 / (2 * power + 1) for power in range(9))
VANISHING = -300.0  # far enough above the denormal numbers, which some CPUs are slow at, for products too


@inlined
def polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    """The coefficients start with the constant."""
    result = x * coefficients[-1] + coefficients[-2]
    for power in range(len(coefficients) - 3, -1, -1):
        result = result * x + coefficients[power]
    return result


@inlined
def doubles(memory: Any, at: int, count: int) -> Any:
    return lanes.widened(lanes.load(memory, at, count, ABSENT))


@inlined
def exp_parts(x: Any) -> tuple[Any, Any]:
    """exp(x) is scale * (1 + rest), to 1e-14. For x up to 700."""
    x = larger(x, -700.0)
    rounded = x * (1 / LOG_TWO) + ROUNDER
    small = x - (rounded - ROUNDER) * LOG_TWO
    return lanes.power_of_two(rounded), small * polynomial(small, EXPM1)


@inlined
def share(x: Any) -> Any:
    """exp of the log of a part of a whole, which rounding must not take past 1."""
    scale, rest = exp_parts(larger(smaller(x, 0.0), VANISHING))
    return where_positive(x - VANISHING, scale * rest + scale)


@inlined
def log(x: Any) -> Any:
    """To 1e-15, for normal numbers above 0."""
    exponent = lanes.exponent(x * math.sqrt(2))
    near_one = x * lanes.power_of_two(ROUNDER - exponent)
    ratio = (near_one - 1.0) / (near_one + 1.0)
    return exponent * LOG_TWO + 2.0 * ratio * polynomial(ratio * ratio, ARTANH)


@inlined
def log1p(x: Any) -> Any:
    """What the sum rounds away is put back."""
    rounded = 1.0 + x
    return log(rounded) + (x - (rounded - 1.0)) / rounded


@inlined
def one_minus(log_p: Any) -> Any:
    scale, rest = exp_parts(larger(smaller(log_p, ALMOST_SURE), VANISHING))
    return (1.0 - scale) - scale * rest


@called
def complement(log_p: Any) -> Any:
    """log(1 - p). What 1 - p rounds away of a small p is put back."""
    rest = one_minus(log_p)
    return log(rest) + where_positive(rest - 0.5, (1.0 - rest) - share(log_p))


@called
def log_add(x: Any, y: Any) -> Any:
    return larger(x, y) + log1p(share(signed(x - y, -1.0)))


@inlined
def log_odds(log_p: Any) -> Any:
    return log_p - log(one_minus(log_p))


@inlined
def odds_slope(log_p: Any) -> Any:
    """The derivative of `log_odds`."""
    return 1.0 + where_positive(ALMOST_SURE - log_p, 1.0 / one_minus(log_p) - 1.0)


@inlined
def log_total(values: Any) -> float:
    top = lanes.highest(values)
    return top + math.log(lanes.total(share(values - top)))


@inlined
def log_sum(values: Any, length: int) -> float:
    """Of an array's or a pointer's values. It is about ABSENT for none."""
    whole = log_total(doubles(values, 0, length))
    for at in range(WIDTH, length, WIDTH):
        whole = logs.log_add(whole, log_total(doubles(values, at, length - at)))
    return whole
