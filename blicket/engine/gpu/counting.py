"""The instructions that count, compare and choose. See registers.py for their form."""

import triton
import triton.language as tl

from blicket.engine import instructions as ops
from blicket.engine import world
from blicket.engine.gpu import logs
from blicket.engine.gpu.logs import ABSENT
from blicket.engine.gpu.registers import (
    Register,
    Step,
    add,
    add_at,
    adjoint,
    adjoint_at,
    column,
    item,
    lane_of,
    part_of,
    read,
    shifted,
    write,
    zeros,
)
from blicket.engine.gpu.sets import copy


@triton.jit
def _count(step: Step, inputs: Register, out: Register) -> None:
    counts, outsides = tl.where(step.lane == 0, zeros(step), ABSENT), logs.complement(read(inputs))
    for member in range(step.size):
        one_more = shifted(step, counts, ABSENT) + item(inputs, member)
        counts = logs.log_add(counts + lane_of(step, outsides, member), one_more)
    write(out, counts)


@triton.jit
def _count_backward(step: Step, inputs: Register, out: Register) -> None:
    """Goes by each member's chance of being in, given the count. That has a recurrence over the counts, which is
    stable upwards from 0 while the chance is below a half, and downwards from the last count after that.
    """
    members = read(inputs)
    odds, chance, against = logs.log_odds(members), zeros(step), zeros(step)
    inside, outside, reached = zeros(step), zeros(step) + adjoint_at(out, 0), step.lane * 0
    for k in range(1, step.size):
        log_ratio = item(out, k) - item(out, k - 1)
        chance = tl.minimum(logs.share(odds - log_ratio) * (1 - chance), 1.0)
        rising = (reached == k - 1) & (chance < 0.5) & (odds < log_ratio)
        reached = tl.where(rising, k, reached)
        inside += tl.where(rising, adjoint_at(out, k) * chance, 0.0)
        outside += tl.where(rising, adjoint_at(out, k) * (1 - chance), 0.0)
    for below in range(step.size):
        k = step.size - below
        inside += tl.where(k > reached, adjoint_at(out, k) * (1 - against), 0.0)
        outside += tl.where(k > reached, adjoint_at(out, k) * against, 0.0)
        against = logs.share(item(out, k) - item(out, k - 1) - odds) * (1 - against)
    add(inputs, inside + outside * logs.complement_slope(members))


@triton.jit
def count(step: Step, members: Register, out: Register, back: tl.constexpr) -> None:
    if back:
        _count_backward(step, members, out)
    else:
        _count(step, members, out)


@triton.jit
def relate_at_least(step: Step, back: tl.constexpr) -> None:
    """Each object's links are counted as a set's members."""
    enough = step.b.live & (tl.cumsum(logs.share(read(step.b)), 0) > 0.5)
    for other in range(step.size):
        start, related = other * (2 * step.size + 1), column(step, other, step.size)
        links = part_of(step, step.work, start, step.a.live)
        counts = part_of(step, step.work, start + step.size, step.b.live)
        if back:
            shares = logs.share(read(counts) - item(step.out, other))
            add(counts, tl.where(enough, adjoint_at(step.out, other) * shares, 0.0))
        else:
            write(links, read(step.a) + read(related))
        tl.debug_barrier()
        count(step, links, counts, back)
        tl.debug_barrier()
        if back:
            add(step.a, adjoint(links))
            add(related, adjoint(links))
        else:
            reached = logs.log_sum(tl.where(enough, read(counts), ABSENT))
            tl.store(step.out.logs + other, logs.clamp(reached, world.NEVER, 0.0))


@triton.jit
def _write_truth(step: Step, no: tl.tensor, yes: tl.tensor) -> None:
    write(step.out, logs.clamp(tl.where(step.lane == 0, no, yes), ABSENT, 0.0))


@triton.jit
def exist(step: Step, back: tl.constexpr) -> None:
    members = read(step.a)
    if back:
        by_some = logs.some_slope(members, item(step.out, 0), item(step.out, 1))
        add(step.a, adjoint_at(step.out, 0) * logs.complement_slope(members) + adjoint_at(step.out, 1) * by_some)
    else:
        none = tl.sum(logs.complement(members), 0)
        _write_truth(step, none, logs.some(none, logs.log_sum(members)))


@triton.jit
def _outcomes(op: tl.tensor, left: tl.tensor, right: tl.tensor) -> tl.tensor:
    """What an instruction makes of two outcomes."""
    truths = ((op == ops.SAME) | (op == ops.EQUALS)) & (left == right)
    truths |= (op == ops.LESS) & (left < right)
    truths |= (op == ops.AT_LEAST) & (left >= right)
    truths |= (op == ops.BOTH) & (left + right == 2)
    truths |= (op == ops.EITHER) & (left + right > 0)
    return tl.where(op == ops.DIFFERENCE, tl.maximum(left - right, 0), truths.to(tl.int32))


@triton.jit
def _to_terms(step: Step, terms: tl.tensor, outcomes: tl.tensor) -> tl.tensor:
    """The adjoints of terms that each add to one outcome."""
    targets = Register(step.out.logs, step.out.adjoints, outcomes, step.a.live)
    return adjoint(targets) * logs.share(terms - read(targets))


@triton.jit
def write_truth_of(step: Step, noes: tl.tensor, ayes: tl.tensor) -> None:
    no, yes = logs.log_sum(noes), logs.log_sum(ayes)
    _write_truth(step, tl.where(no > ABSENT / 2, no, world.NEVER), tl.where(yes > ABSENT / 2, yes, world.NEVER))


@triton.jit
def compare(step: Step) -> None:
    noes, ayes = zeros(step) + ABSENT, zeros(step) + ABSENT
    for right in range(step.a_width):
        holds = _outcomes(step.op, step.lane, right) == 1
        grown = logs.log_add(tl.where(holds, ayes, noes), item(step.b, right))
        noes, ayes = tl.where(holds, noes, grown), tl.where(holds, grown, ayes)
    write_truth_of(step, read(step.a) + noes, read(step.a) + ayes)


@triton.jit
def difference(step: Step) -> None:
    out, at_most = zeros(step) + ABSENT, tl.full((), ABSENT, tl.float64)
    for right in range(step.a_width):
        at_most = logs.log_add(at_most, item(step.a, right))
        lefts = read(Register(step.a.logs, step.a.adjoints, step.lane + right, step.lane + right < step.a_width))
        out = logs.log_add(out, tl.where(step.lane == 0, at_most, lefts) + item(step.b, right))
    write(step.out, tl.minimum(out, 0.0))


@triton.jit
def compare_backward(step: Step) -> None:
    """Also that of `difference`."""
    to_left = zeros(step)
    for right in range(step.a_width):
        part = _to_terms(step, read(step.a) + item(step.b, right), _outcomes(step.op, step.lane, right))
        to_left += part
        add_at(step.b, right, tl.sum(part, 0))
    add(step.a, to_left)


@triton.jit
def compare_with_number(step: Step, back: tl.constexpr) -> None:
    terms, outcomes = read(step.a), _outcomes(step.op, step.lane, step.operand)
    if back:
        add(step.a, _to_terms(step, terms, outcomes))
    else:
        write_truth_of(step, tl.where(outcomes == 0, terms, ABSENT), tl.where(outcomes == 1, terms, ABSENT))


@triton.jit
def join(step: Step, back: tl.constexpr) -> None:
    out = step.out
    copy(step.a, Register(out.logs, out.adjoints, step.lane, step.a.live), back)
    copy(step.b, Register(out.logs, out.adjoints, step.lane + step.a_width, step.b.live), back)


@triton.jit
def or_none(step: Step, outcomes: tl.tensor, options: tl.tensor, back: tl.constexpr) -> tl.tensor:
    """Writes some options' outcomes, and then that none of them holds. Or gives their adjoints."""
    outcomes = tl.where(step.lane < options, outcomes, ABSENT)
    total, to_outcomes = logs.log_sum(outcomes), zeros(step)
    if back:
        to_total = adjoint_at(step.out, options) * logs.negation_slope(total)
        to_outcomes = tl.where(step.lane < options, adjoint(step.out) + to_total * logs.share(outcomes - total), 0.0)
    else:
        write(step.out, tl.where(step.lane < options, tl.minimum(outcomes, 0.0), logs.negation(total)))
    return to_outcomes


@triton.jit
def choose(step: Step, back: tl.constexpr) -> None:
    options = step.a_width // 2
    noes = Register(step.a.logs, step.a.adjoints, 2 * step.lane, step.lane < options)
    ayes = Register(step.a.logs, step.a.adjoints, 2 * step.lane + 1, step.lane < options)
    fails = tl.where(noes.live, read(noes), 0.0)
    to_outcomes = or_none(step, read(ayes) + (tl.sum(fails, 0) - fails), options, back)
    if back:
        add(ayes, to_outcomes)
        add(noes, tl.sum(to_outcomes, 0) - to_outcomes)
