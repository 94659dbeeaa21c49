"""Arithmetic on single log probabilities, in double precision."""

import math

import numpy as np

from blicket.engine.cpu.compiling import inlined
from blicket.engine.world import ALMOST_SURE, CERTAIN, NEVER

NEGLIGIBLE = -37.0  # exp of this is lost beside 1
SMALL = -9.0  # from here down, three terms of a series are exact


@inlined
def log1p_exp(x: float) -> float:
    """For x <= 0."""
    if x < NEGLIGIBLE:
        return 0.0
    small = math.exp(x)
    return small * (1 - small * (1 / 2 - small / 3)) if x < SMALL else math.log(1 + small)


@inlined
def log_add(x: float, y: float) -> float:
    return max(x, y) + log1p_exp(-abs(np.float64(x) - y))


@inlined
def one_minus(log_p: float) -> float:
    """1 - p, and never 0."""
    log_p = min(np.float64(log_p), ALMOST_SURE)
    return 1 - math.exp(log_p) if log_p < -1e-3 else -math.expm1(log_p)


@inlined
def complement(log_p: float) -> float:
    """log(1 - p)"""
    if log_p > SMALL:
        return math.log(one_minus(log_p))
    small = math.exp(np.float64(log_p)) if log_p > -700 else 0.0
    return -small * (1 + small * (1 / 2 + small / 3))


@inlined
def negation(log_p: float) -> float:
    """As `complement`, but what is surely in a set is never outside it."""
    return NEVER if log_p > CERTAIN else complement(log_p)


@inlined
def log_odds(log_p: float) -> float:
    return np.float64(log_p) if log_p < NEGLIGIBLE else log_p - complement(log_p)


@inlined
def share(x: float) -> float:
    """exp of the log of a part of a whole, which rounding must not take past 1."""
    return math.exp(min(np.float64(x), 0.0)) if x > -700 else 0.0
