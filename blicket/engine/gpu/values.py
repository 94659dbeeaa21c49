"""The instructions about an attribute, whose `step.operand` values compete for each object.

`whole` is the log of the sum of each object's odds. See registers.py for the instructions' form.
"""

import triton
import triton.language as tl

from blicket.engine import instructions as ops
from blicket.engine import world
from blicket.engine.gpu import logs
from blicket.engine.gpu.counting import or_none
from blicket.engine.gpu.logs import ABSENT
from blicket.engine.gpu.registers import (
    Step,
    add,
    add_at,
    adjoint,
    adjoint_at,
    column,
    item,
    lane_of,
    read,
    row,
    shifted,
    write,
    zeros,
)


@triton.jit
def _whole(step: Step) -> tl.tensor:
    whole = zeros(step) + ABSENT
    for value in range(step.operand):
        whole = logs.log_add(whole, logs.log_odds(read(row(step, value))))
    return whole


@triton.jit
def _held(scores: tl.tensor, whole: tl.tensor) -> tl.tensor:
    """What facts rule out stays so, though they leave an object no value at all."""
    return tl.where(scores < world.IMPOSSIBLE, world.NEVER, logs.log_odds(scores) - whole)


@triton.jit
def _having(step: Step, value: tl.tensor, whole: tl.tensor) -> tl.tensor:
    """That each object is a member and has the value."""
    return read(step.a) + _held(read(row(step, value)), whole)


@triton.jit
def _add_to_odds(step: Step, value: tl.tensor, gradient: tl.tensor) -> None:
    add(row(step, value), gradient * logs.log_odds_slope(read(row(step, value))))


@triton.jit
def _finish_backward(step: Step, whole: tl.tensor, total: tl.tensor) -> None:
    """`total` is all that was added to the values' odds. The members get it too, and `whole` loses it."""
    add(step.a, total)
    for value in range(step.operand):
        _add_to_odds(step, value, -total * logs.share(logs.log_odds(read(row(step, value))) - whole))


@triton.jit
def query(step: Step, back: tl.constexpr) -> None:
    """With a lane for each value. An empty scene's object has every value alike."""
    out = zeros(step) + ABSENT
    for member in range(step.size):
        weight, scores = item(step.a, member), column(step, member, step.operand)
        if weight > world.NEVER:  # after a hard pick, for one member alone
            odds = logs.log_odds(read(scores))
            held = odds - logs.log_sum(odds)
            if back:
                part = adjoint(step.out) * logs.share(weight + held - read(step.out))
                total = tl.sum(part, 0)
                add_at(step.a, member, total)
                add(scores, (part - total * logs.share(held)) * logs.log_odds_slope(read(scores)))
            else:
                out = logs.log_add(out, weight + held)
    if not back:
        if step.size == 0:
            out = zeros(step) - tl.log(step.operand.to(tl.float64))
        write(step.out, tl.minimum(out, 0.0))


@triton.jit
def firsts(step: Step, back: tl.constexpr) -> None:
    whole, out, total = _whole(step), zeros(step) + ABSENT, zeros(step)
    for value in range(step.operand):
        having = _having(step, value, whole)
        first = having + tl.cumsum(shifted(step, logs.negation(having), 0.0), 0)
        if back:
            part = adjoint(step.out) * logs.share(first - read(step.out))
            part += logs.negation_slope(having) * (tl.cumsum(part, 0, reverse=True) - part)
            _add_to_odds(step, value, part)
            total += part
        else:
            out = logs.log_add(out, first)
    if back:
        _finish_backward(step, whole, total)
    else:
        write(step.out, tl.minimum(out, 0.0))


@triton.jit
def shared(step: Step, back: tl.constexpr) -> None:
    whole, outside, agree = _whole(step), logs.negation(read(step.a)), zeros(step)
    for value in range(step.operand):
        agree = tl.where(step.lane == value, tl.sum(logs.log_add(outside, _having(step, value, whole)), 0), agree)
    empty = tl.sum(outside, 0) - agree  # given that no member differs
    to_outcomes = or_none(step, agree + logs.negation(empty), step.operand, back)
    if back:
        to_empty, total = to_outcomes * logs.negation_slope(empty), zeros(step)
        to_outside = zeros(step) + tl.sum(to_empty, 0)
        for value in range(step.operand):
            having, to_agree = _having(step, value, whole), lane_of(step, to_outcomes - to_empty, value)
            part = to_agree * logs.sigmoid(having - outside)
            _add_to_odds(step, value, part)
            total += part
            to_outside += to_agree * logs.sigmoid(outside - having)
        add(step.a, to_outside * logs.negation_slope(read(step.a)))
        _finish_backward(step, whole, total)


@triton.jit
def _contest(step: Step, value: tl.tensor, whole: tl.tensor) -> tl.tuple:
    """With a lane for each rival: the log odds that the rival occurs, and that it loses to the value."""
    tally, tally_spread, spread = zeros(step), zeros(step), zeros(step)
    for member in range(step.size):
        held = _held(read(column(step, member, step.operand)), lane_of(step, whole, member))
        chances = logs.share(item(step.a, member) + held)
        tally += chances
        tally_spread += chances * (1 - chances)
        spread += logs.variance(lane_of(step, chances, value), chances)
    ahead = lane_of(step, tally, value) - tally
    return logs.lead(tally, tally_spread), logs.lead(tl.where(step.op == ops.MOST_COMMON, ahead, -ahead), spread)


@triton.jit
def _lead_backward(step: Step, whole: tl.tensor, gainer: tl.tensor, loser: tl.tensor, to_lead: tl.tensor) -> tl.tensor:
    """Of one value over another or, if they are the same, over nothing. Gives what it added to their odds."""
    gains = logs.share(_having(step, gainer, whole))
    losses = tl.where(gainer == loser, 0.0, logs.share(_having(step, loser, whole)))
    mean, spread = tl.sum(gains - losses, 0), tl.sum(logs.variance(gains, losses), 0)
    by_gains, by_losses = logs.lead_slopes(mean, spread, gains, losses)
    _add_to_odds(step, gainer, to_lead * by_gains * gains)
    _add_to_odds(step, loser, to_lead * by_losses * losses)
    return to_lead * (by_gains * gains + by_losses * losses)


@triton.jit
def most_or_least_common(step: Step, back: tl.constexpr) -> None:
    """A value must occur, and win against its hardest rival. No answer stands at even odds."""
    whole, total, least = _whole(step), zeros(step), step.op == ops.LEAST_COMMON
    odds = tl.where(step.out.live, zeros(step), ABSENT)
    for value in range(step.operand):
        present, wins = _contest(step, value, whole)
        by_absence = least & (-present > wins) & (step.lane != value)
        wins = tl.where(step.lane == value, present, tl.where(by_absence, -present, wins))
        wins = tl.where(step.lane < step.operand, wins, -ABSENT)
        if back:
            to_odds = adjoint_at(step.out, value) - tl.sum(adjoint(step.out), 0) * logs.share(item(step.out, value))
            rival = tl.argmin(wins, 0)
            absent = lane_of(step, by_absence.to(tl.int32), rival) == 1
            gainer, loser = tl.where(least, rival, value), tl.where(least & ~absent, value, rival)
            total += _lead_backward(step, whole, gainer, loser, tl.where(absent, -to_odds, to_odds))
        else:
            odds = tl.where(step.lane == value, tl.min(wins, 0), odds)
    if back:
        _finish_backward(step, whole, total)
    else:
        write(step.out, odds - logs.log_sum(odds))
