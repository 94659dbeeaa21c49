"""Arithmetic on log probabilities, in double precision. A slope is the derivative in the log probability."""

import triton
import triton.language as tl

from blicket.engine import world

ABSENT = tl.constexpr(-1e30)  # in lanes past a register's end: nothing in a sum of probabilities, and never NaN
SMALL = tl.constexpr(1e-4)  # below this, three terms of a series are more exact than a difference from 1
THIRD, SIXTH = tl.constexpr(1 / 3), tl.constexpr(1 / 6)  # to divide doubles takes dozens of instructions


@triton.jit
def clamp(x: tl.tensor, low: tl.constexpr, high: tl.constexpr) -> tl.tensor:
    """tl.minimum and tl.maximum would round the bounds to single precision."""
    return tl.minimum(tl.maximum(x, tl.full((), low, x.dtype)), tl.full((), high, x.dtype))


@triton.jit
def expm1(x: tl.tensor) -> tl.tensor:
    return tl.where(tl.abs(x) < SMALL, x * (1 + x * (0.5 + x * SIXTH)), tl.exp(x) - 1)


@triton.jit
def log1p(x: tl.tensor) -> tl.tensor:
    return tl.where(tl.abs(x) < SMALL, x * (1 - x * (0.5 - x * THIRD)), tl.log(1 + x))


@triton.jit
def share(log_p: tl.tensor) -> tl.tensor:
    """The probability, which rounding must not take past 1."""
    return tl.exp(tl.minimum(log_p, 0.0))


@triton.jit
def one_minus(log_p: tl.tensor) -> tl.tensor:
    """1 - p, and never 0."""
    return -expm1(clamp(log_p, ABSENT, world.ALMOST_SURE))


@triton.jit
def complement(log_p: tl.tensor) -> tl.tensor:
    """log(1 - p)"""
    p = tl.exp(clamp(log_p, ABSENT, world.ALMOST_SURE))
    return tl.where(p < SMALL, -p * (1 + p * (0.5 + p * THIRD)), tl.log(one_minus(log_p)))


@triton.jit
def complement_slope(log_p: tl.tensor) -> tl.tensor:
    return tl.where(log_p > world.ALMOST_SURE, 0.0, -share(log_p) / one_minus(log_p))


@triton.jit
def negation(log_p: tl.tensor) -> tl.tensor:
    """As `complement`, but what is surely in a set is never outside it."""
    return tl.where(log_p > world.CERTAIN, world.NEVER, complement(log_p))


@triton.jit
def negation_slope(log_p: tl.tensor) -> tl.tensor:
    return tl.where(log_p > world.CERTAIN, 0.0, complement_slope(log_p))


@triton.jit
def log_odds(log_p: tl.tensor) -> tl.tensor:
    return log_p - complement(log_p)


@triton.jit
def log_odds_slope(log_p: tl.tensor) -> tl.tensor:
    return 1 - complement_slope(log_p)


@triton.jit
def log_add(x: tl.tensor, y: tl.tensor) -> tl.tensor:
    return tl.maximum(x, y) + log1p(tl.exp(-tl.abs(x - y)))


@triton.jit
def log_sum(terms: tl.tensor) -> tl.tensor:
    """Over the lanes."""
    top = tl.max(terms, 0)
    return top + tl.log(tl.sum(tl.exp(terms - top), 0))


@triton.jit
def log_sigmoid(x: tl.tensor) -> tl.tensor:
    return tl.minimum(x, 0.0) - log1p(tl.exp(-tl.abs(x)))


@triton.jit
def sigmoid(x: tl.tensor) -> tl.tensor:
    return share(x) / (1 + tl.exp(-tl.abs(x)))


@triton.jit
def some(none: tl.tensor, total: tl.tensor) -> tl.tensor:
    """That any of some events happens. Where all are so unlikely that `none` is lost to rounding, they add up."""
    return tl.where(none < world.CERTAIN, complement(none), tl.maximum(total, world.NEVER))


@triton.jit
def some_slope(event: tl.tensor, none: tl.tensor, any_event: tl.tensor) -> tl.tensor:
    return tl.where(event > world.ALMOST_SURE, 0.0, share(log_odds(event) + none - any_event))


@triton.jit
def variance(gains: tl.tensor, losses: tl.tensor) -> tl.tensor:
    """Of one object's vote, from its chances to add 1 to a tally and to take 1 off."""
    return gains + losses - (gains - losses) * (gains - losses)


@triton.jit
def lead(mean: tl.tensor, spread: tl.tensor) -> tl.tensor:
    """The log odds that a tally of this mean and variance is positive, by its normal approximation."""
    return world.LOGISTIC_SCALE * (mean - 0.5) / tl.sqrt(spread + world.LEAST_VARIANCE)


@triton.jit
def lead_slopes(mean: tl.tensor, spread: tl.tensor, gains: tl.tensor, losses: tl.tensor) -> tl.tuple:
    """The derivatives of `lead` in one object's chances of a gain and of a loss."""
    by_mean = world.LOGISTIC_SCALE / tl.sqrt(spread + world.LEAST_VARIANCE)
    by_spread = -0.5 * lead(mean, spread) / (spread + world.LEAST_VARIANCE)
    by_balance = by_mean - 2 * by_spread * (gains - losses)
    return by_spread + by_balance, by_spread - by_balance
