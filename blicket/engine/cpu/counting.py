"""Counts of independent members, whether there are any, and comparisons; each with its backward pass.

A backward pass takes the forward pass's input and output, then the output's adjoint, and adds to the input's.
"""

import math

import numpy as np

from blicket.engine.cpu import lanes, logs
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import complement, doubles, exp_parts, log, log_sum
from blicket.engine.cpu.lanes import WIDTH, larger, load, store, where_positive
from blicket.engine.cpu.logs import log_add, log_odds, one_minus, share
from blicket.engine.world import ALMOST_SURE, IMPOSSIBLE, NEVER

Array = np.ndarray
PLAINLY_UNSURE = -0.5  # the opposite of what lies below this loses nothing when it is taken from 1
SPAN = 650.0  # of log odds, within which doubles hold any two members' ratio


@inlined
def _ratios(members: Array, odds: Array, ratios: Array) -> tuple[int, float, float]:
    """P(k + 1) / P(k) for each count, in units of the highest odds, which keeps them from underflowing.

    Gives how many members are possible, log P(0), and the log of that unit.
    """
    size, none, unit, possible = len(members), 0.0, 2 * NEVER, 0
    for at in range(0, size, WIDTH):
        inside = doubles(members, at, size - at)
        outside = complement(inside)
        store(odds, at, WIDTH, inside - outside)
        none, unit = none + lanes.total(outside), max(unit, lanes.highest(inside - outside))
    for at in range(0, size, WIDTH):
        scale, rest = exp_parts(larger(load(odds, at, WIDTH, 0.0) - unit, -SPAN))
        store(odds, at, WIDTH, where_positive(doubles(members, at, size - at) - IMPOSSIBLE, scale * rest + scale))
    for new in odds[:size]:
        if new:
            ratios[possible] = 0.0
            for k in range(possible, 0, -1):
                ratios[k] = ratios[k - 1] * ((ratios[k] + new) / (ratios[k - 1] + new))
            ratios[0] += new
            possible += 1
    return possible, none, unit


@called
def count(members: Array, counts: Array, scratch: Array) -> None:
    possible, log_p, unit = _ratios(members, scratch[0], scratch[1])
    counts[0] = log_p
    for at in range(0, possible, WIDTH):
        store(scratch[1], at, WIDTH, log(load(scratch[1], at, possible - at, 1.0)))
    for k in range(len(members)):
        log_p = log_p + unit + scratch[1, k] if k < possible else NEVER
        counts[k + 1] = min(log_p, 0.0)


@called
def count_backward(members: Array, adjoint: Array, to_members: Array, scratch: Array) -> None:
    """Goes by each member's chance of being in, given the count. That has a recurrence over the counts, which is
    stable upwards from 0 while the member's odds are below the ratio, and downwards from the last after that.
    """
    odds, ratios = scratch[0], scratch[1]
    possible = _ratios(members, odds, ratios)[0]
    for i in range(len(members)):
        if not odds[i]:
            continue
        chance, inside, outside, k = 0.0, 0.0, np.float64(adjoint[0]), 0
        while k < possible - 1 and odds[i] < ratios[k]:
            chance = odds[i] / ratios[k] * (1 - chance)
            k += 1
            inside, outside = inside + adjoint[k] * chance, outside + adjoint[k] * (1 - chance)
        against = 0.0
        for above in range(possible, k, -1):
            inside, outside = inside + adjoint[above] * (1 - against), outside + adjoint[above] * against
            against = (1 - against) * ratios[above - 1] / odds[i]
        own_odds = share(members[i]) / one_minus(members[i]) if members[i] <= ALMOST_SURE else 0.0
        to_members[i] += inside - outside * own_odds


@inlined
def none_and_some(members: Array) -> tuple[float, float]:
    none = 0.0
    for at in range(0, len(members), WIDTH):
        none += lanes.total(complement(doubles(members, at, len(members) - at)))
    if none < -1e-9:
        return none, logs.complement(none)
    return none, max(log_sum(members, len(members)), NEVER)  # rare ones add up


@called
def exist(members: Array, truth: Array) -> None:
    truth[0], truth[1] = none_and_some(members)


@called
def exist_backward(members: Array, adjoint: Array, to_members: Array) -> None:
    none, some = none_and_some(members)
    for i in range(len(members)):
        if members[i] <= ALMOST_SURE:
            odds = log_odds(members[i])
            to_members[i] += adjoint[1] * share(odds + none - some) - adjoint[0] * math.exp(odds)


@called
def connect(a: Array, b: Array, joint: int, truth: Array) -> None:
    """`joint` is the answer that takes both inputs to give it: yes for "and", and no for "or"."""
    other = 1 - joint
    truth[joint], truth[other] = a[joint] + b[joint], min(log_add(a[other], np.float64(a[joint]) + b[other]), 0.0)


@called
def connect_backward(a: Array, b: Array, joint: int, truth: Array, adjoint: Array, to_a: Array, to_b: Array) -> None:
    other = 1 - joint
    by_b_alone = adjoint[other] * share(np.float64(a[joint]) + b[other] - truth[other])
    to_a[joint] += adjoint[joint] + by_b_alone
    to_a[other] += adjoint[other] * share(a[other] - truth[other])
    to_b[joint] += adjoint[joint]
    to_b[other] += by_b_alone


@inlined
def _masses(right: Array, same: bool, mirrored: bool, scratch: Array) -> None:
    """For each outcome on the other side, this side's log mass that makes the answer no, and yes."""
    no, yes, width = scratch[0], scratch[1], len(right)
    behind = ahead = 2 * NEVER
    for step in range(width):
        k = width - 1 - step if mirrored else step
        through = log_add(behind, right[k])
        no[k], behind = behind if same else through, through
    for step in range(width):
        k = step if mirrored else width - 1 - step
        no[k], yes[k] = (log_add(no[k], ahead), np.float64(right[k])) if same else (no[k], ahead)
        ahead = log_add(ahead, right[k])


@called
def compare(left: Array, right: Array, same: bool, truth: Array, scratch: Array) -> None:
    """Whether two choices fall alike or, if not `same`, whether the left one is less."""
    if same:
        for at in range(0, len(left), WIDTH):
            store(scratch[0], at, WIDTH, doubles(left, at, len(left) - at) + doubles(right, at, len(left) - at))
        yes = log_sum(scratch[0], len(left))
        if yes < PLAINLY_UNSURE:
            truth[0], truth[1] = logs.complement(yes), yes
            return
    _masses(right, same, False, scratch)
    for answer in range(2):
        for k in range(len(left)):
            scratch[answer, k] += left[k]
        truth[answer] = min(log_sum(scratch[answer], len(left)), 0.0)


@called
def compare_backward(
    own: Array, other: Array, same: bool, mirrored: bool, truth: Array, adjoint: Array, to_own: Array, scratch: Array
) -> None:
    """For one side: the left or, if `mirrored`, the right."""
    _masses(other, same, mirrored, scratch)
    for answer in range(2):
        for k in range(len(own) if adjoint[answer] else 0):
            to_own[k] += adjoint[answer] * share(own[k] + scratch[answer, k] - truth[answer])
