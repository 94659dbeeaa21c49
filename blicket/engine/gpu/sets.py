"""The instructions that give sets of objects, and those that only move numbers. See registers.py for their form."""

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
    column,
    item,
    lane_of,
    read,
    row,
    write,
    zeros,
)


@triton.jit
def copy(source: Register, target: Register, back: tl.constexpr) -> None:
    if back:
        add(source, adjoint(target))
    else:
        write(target, read(source))


@triton.jit
def intersect(step: Step, other: Register, back: tl.constexpr) -> None:
    if back:
        gradient = adjoint(step.out)
        add(step.a, gradient)
        add(other, gradient)
    else:
        write(step.out, read(step.a) + read(other))


@triton.jit
def unite(step: Step, back: tl.constexpr) -> None:
    first, second = read(step.a), read(step.b)
    if back:
        gradient, out = adjoint(step.out), read(step.out)
        add(step.a, gradient * logs.share(first - out) * logs.one_minus(second))
        add(step.b, gradient * logs.share(second - out) * logs.one_minus(first))
    else:
        write(step.out, tl.minimum(logs.log_add(first, logs.complement(first) + second), 0.0))


@triton.jit
def plus(step: Step, back: tl.constexpr) -> None:
    if back:
        add(step.a, adjoint(step.out) * logs.share(read(step.a) - read(step.out)))
        add(step.b, adjoint(step.out) * logs.share(read(step.b) - read(step.out)))
    else:
        write(step.out, logs.log_add(read(step.a), read(step.b)))


@triton.jit
def scaled(step: Step, back: tl.constexpr) -> None:
    if back:
        add(step.a, adjoint(step.out))
        add(step.b, tl.where(read(step.b) > 0, -adjoint(step.out), 0.0))
    else:
        write(step.out, read(step.a) - tl.maximum(read(step.b), 0.0))


@triton.jit
def coincide(step: Step) -> None:
    both = tl.max(tl.minimum(read(step.a), read(step.b)), 0)
    write(step.out, tl.where(both > ops.SURE, zeros(step), world.NEVER))


@triton.jit
def exclude(step: Step, back: tl.constexpr) -> None:
    if back:
        add(step.a, adjoint(step.out))
        add(step.b, adjoint(step.out) * logs.negation_slope(read(step.b)))
    else:
        write(step.out, read(step.a) + logs.negation(read(step.b)))


@triton.jit
def pick_softly(step: Step, back: tl.constexpr) -> None:
    members = read(step.a)
    bounded = logs.clamp(members, world.IMPOSSIBLE, world.CERTAIN)
    if back:
        gradient = adjoint(step.out)
        gradient -= tl.sum(gradient, 0) * logs.share(read(step.out))
        add(step.a, tl.where(members == bounded, gradient * logs.log_odds_slope(members), 0.0))
    else:
        odds = tl.where(step.a.live, logs.log_odds(bounded), ABSENT)
        write(step.out, odds - logs.log_sum(odds))


@triton.jit
def pick_likeliest(step: Step) -> tl.tensor:
    """Gives the object's number too. There is no gradient."""
    members = logs.clamp(read(step.a), world.IMPOSSIBLE, world.CERTAIN)
    chosen = tl.min(tl.where(members < tl.max(members, 0), step.size, step.lane), 0)
    write(step.out, tl.where(step.lane == chosen, 0.0, world.NEVER))
    return chosen


@triton.jit
def relate_softly(step: Step, back: tl.constexpr) -> None:
    if back:
        gradient, out = adjoint(step.out), read(step.out)
        for anchor in range(step.size):
            part = gradient * logs.share(item(step.a, anchor) + read(row(step, anchor)) - out)
            add(row(step, anchor), part)
            add_at(step.a, anchor, tl.sum(part, 0))
    else:
        top, total = zeros(step) + ABSENT, zeros(step)
        for anchor in range(step.size):
            top = tl.maximum(top, item(step.a, anchor) + read(row(step, anchor)))
        for anchor in range(step.size):
            total += logs.share(item(step.a, anchor) + read(row(step, anchor)) - top)
        write(step.out, tl.minimum(top + tl.log(tl.maximum(total, 1.0)), 0.0))


@triton.jit
def relate_any(step: Step, back: tl.constexpr) -> None:
    none, total = zeros(step), zeros(step) + ABSENT
    for anchor in range(step.size):
        links = item(step.a, anchor) + read(row(step, anchor))
        none += logs.complement(links)
        total = logs.log_add(total, links)
    out = logs.some(none, total)
    if back:
        for anchor in range(step.size):
            part = adjoint(step.out) * logs.some_slope(item(step.a, anchor) + read(row(step, anchor)), none, out)
            add(row(step, anchor), part)
            add_at(step.a, anchor, tl.sum(part, 0))
    else:
        write(step.out, out)


@triton.jit
def extreme(step: Step, back: tl.constexpr) -> None:
    out = read(step.a)
    for rival in range(step.size):
        beats = column(step, rival, step.size)
        beaten = item(step.a, rival) + read(beats)
        if back:
            part = adjoint(step.out) * logs.negation_slope(beaten)
            add(beats, part)
            add_at(step.a, rival, tl.sum(part, 0))
        else:
            out += logs.negation(beaten)
    if back:
        add(step.a, adjoint(step.out))
    else:
        write(step.out, out)


@triton.jit
def _votes(step: Step, voter: tl.tensor) -> tl.tuple:
    """The chances that the voter is a member, that each object is ahead of it, and that it is ahead of each."""
    return (
        logs.share(item(step.a, voter)),
        logs.share(read(row(step, voter))),
        logs.share(read(column(step, voter, step.size))),
    )


@triton.jit
def side(step: Step, back: tl.constexpr) -> None:
    mean, spread = zeros(step), zeros(step)
    for voter in range(step.size):
        chance, ahead, behind = _votes(step, voter)
        gains, losses = chance * ahead * (1 - behind), chance * behind * (1 - ahead)
        mean += gains - losses
        spread += logs.variance(gains, losses)
    lead = logs.lead(mean, spread)
    if back:
        to_lead = -adjoint(step.out) * logs.negation_slope(logs.log_sigmoid(-lead)) * logs.sigmoid(lead)
        for voter in range(step.size):
            chance, ahead, behind = _votes(step, voter)
            gains, losses = chance * ahead * (1 - behind), chance * behind * (1 - ahead)
            by_gains, by_losses = logs.lead_slopes(mean, spread, gains, losses)
            both = chance * ahead * behind
            add(row(step, voter), to_lead * (by_gains * gains - by_losses * both))
            add(column(step, voter, step.size), to_lead * (by_losses * losses - by_gains * both))
            add_at(step.a, voter, tl.sum(to_lead * (by_gains * gains + by_losses * losses), 0))
        add(step.a, adjoint(step.out))
    else:
        write(step.out, read(step.a) + logs.negation(logs.log_sigmoid(-lead)))


@triton.jit
def _exceeds(first: tl.tensor, second: tl.tensor, soft: tl.constexpr) -> tl.tensor:
    if soft:
        exceeds = logs.log_sigmoid(first - second)
    else:
        tied = first - second <= world.TIE * (tl.abs(first) + tl.abs(second))
        exceeds = tl.where(tied, world.NEVER, 0.0).to(tl.float64)
    return exceeds


@triton.jit
def _highest(step: Step, heights: tl.tensor, soft: tl.constexpr, back: tl.constexpr) -> tl.tensor:
    """The members that no other rises above. Gives the adjoint of the heights."""
    out, to_heights = read(step.a), zeros(step)
    for rival in range(step.size):
        height = lane_of(step, heights, rival)
        beaten = item(step.a, rival) + tl.where(step.lane == rival, world.NEVER, _exceeds(height, heights, soft))
        if back:
            part = adjoint(step.out) * logs.negation_slope(beaten)
            add_at(step.a, rival, tl.sum(part, 0))
            if soft:
                part *= logs.sigmoid(heights - height)
                to_heights += tl.where(step.lane == rival, tl.sum(part, 0), 0.0) - part
        else:
            out += logs.negation(beaten)
    if back:
        add(step.a, adjoint(step.out))
    else:
        write(step.out, out)
    return to_heights


@triton.jit
def highest_or_lowest(step: Step, soft: tl.constexpr, back: tl.constexpr) -> None:
    sign = tl.where(step.op == ops.HIGHEST, 1.0, -1.0)
    to_heights = _highest(step, sign * read(step.b), soft, back)
    if back:
        add(step.b, sign * to_heights)


@triton.jit
def _distances(step: Step, anchor: tl.tensor) -> tl.tensor:
    return tl.where(step.a.live & (step.lane != anchor), -read(row(step, anchor)), 0.0)


@triton.jit
def _total_distances(step: Step, squared: tl.constexpr) -> tl.tensor:
    """From all the members to each object."""
    totals = zeros(step)
    for anchor in range(step.size):
        distances = _distances(step, anchor)
        totals += logs.share(item(step.a, anchor)) * (distances * distances if squared else distances)
    return totals


@triton.jit
def _total_distances_backward(step: Step, to_totals: tl.tensor, squared: tl.constexpr) -> None:
    for anchor in range(step.size):
        distances, part = _distances(step, anchor), logs.share(item(step.a, anchor)) * to_totals
        if squared:
            part *= distances
        add(row(step, anchor), -2 * part if squared else -part)
        add_at(step.a, anchor, tl.sum(part * distances, 0))


@triton.jit
def middle(step: Step, soft: tl.constexpr, back: tl.constexpr) -> None:
    to_heights = _highest(step, -_total_distances(step, True), soft, back)
    if back and soft:
        _total_distances_backward(step, -to_heights, True)


@triton.jit
def between(step: Step, soft: tl.constexpr, back: tl.constexpr) -> None:
    members, totals = read(step.a), _total_distances(step, False)
    chances = logs.share(members)
    paths, count = tl.sum(chances * totals, 0), tl.maximum(tl.sum(chances, 0), 2.0)
    factor = (1 + world.DETOUR / (count - 1)) / count
    if back:
        add(step.a, adjoint(step.out) * logs.negation_slope(members))
        if soft:
            to_lead = adjoint(step.out) * logs.sigmoid(totals - paths * factor)
            to_longest = tl.sum(to_lead, 0)
            by_count = -(factor + world.DETOUR / ((count - 1) * (count - 1))) / count
            by_count = tl.where(tl.sum(chances, 0) < 2, 0.0, by_count)
            add(step.a, to_longest * chances * (factor * totals + paths * by_count))
            _total_distances_backward(step, to_longest * factor * chances - to_lead, False)
    else:
        write(step.out, _exceeds(paths * factor, totals, soft) + logs.negation(members))
