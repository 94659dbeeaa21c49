"""The rare instructions, with the meanings of dense.py. Each is written once, for both passes.

A formula that takes `j` gives that entry of the register, so that its trace need not outlive the entry. In relations,
row i holds what is related to the anchor i.
"""

from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import ABSENT
from blicket.engine.cpu.steps import Step, constant, first, give, keep, kept, score, second
from blicket.engine.cpu.tracing import (
    Number,
    capped,
    chance,
    complement,
    log_add,
    log_sigmoid,
    maximum,
    negation,
    sqrt,
    value_of,
)
from blicket.engine.instructions import AT_LEAST, MIDDLE, MOST_COMMON
from blicket.engine.world import CERTAIN, DETOUR, IMPOSSIBLE, LEAST_VARIANCE, LOGISTIC_SCALE, NEVER, TIE

# ---- Sets


@called
def relate_any(step: Step, j: int) -> Number:
    none, total = step.zero, constant(step, ABSENT)
    for i in range(step.size):
        none += complement(first(step, i) + score(step, i, j))
    if value_of(none) < CERTAIN:
        return complement(none)
    for i in range(step.size):  # links so unlikely that `none` is lost to rounding add up
        total = log_add(total, first(step, i) + score(step, i, j))
    return maximum(total, NEVER)


@called
def relate_at_least(step: Step, j: int) -> Number:
    """Keeps the chance of at least 0 links, of at least 1, and so on up to the number b."""
    wanted = 0
    while wanted <= step.size and value_of(second(step, wanted)) < IMPOSSIBLE:
        wanted += 1
    if wanted > step.size:
        return constant(step, NEVER)
    for k in range(wanted + 1):
        keep(step, k, constant(step, ABSENT if k else 0.0))
    for i in range(step.size):
        link = first(step, i) + score(step, i, j)
        unlinked = negation(link)
        for k in range(min(i + 1, wanted), 0, -1):
            keep(step, k, log_add(link + kept(step, k - 1), unlinked + kept(step, k)))
    return capped(maximum(kept(step, wanted), NEVER))


@called
def extreme(step: Step, j: int) -> Number:
    unbeaten = first(step, j)
    for i in range(step.size):
        unbeaten += negation(first(step, i) + score(step, j, i))
    return unbeaten


@inlined
def _vote(tally: tuple[Number, Number], gain: Number, loss: Number) -> tuple[Number, Number]:
    """The tally's mean and variance, after one more object's chances to add 1 and to take 1 off."""
    balance = gain - loss
    return tally[0] + balance, tally[1] + (gain + loss - balance * balance)


@inlined
def _lead(tally: tuple[Number, Number]) -> Number:
    """The log odds that it is positive, by its normal approximation."""
    return (tally[0] - 0.5) * LOGISTIC_SCALE / sqrt(tally[1] + LEAST_VARIANCE)


@called
def side(step: Step, j: int) -> Number:
    tally = step.zero, step.zero
    for i in range(step.size):
        member, ahead, behind = chance(first(step, i)), chance(score(step, i, j)), chance(score(step, j, i))
        tally = _vote(tally, member * ahead * (1.0 - behind), member * behind * (1.0 - ahead))
    return first(step, j) + negation(log_sigmoid(0.0 - _lead(tally)))


@inlined
def _exceeds(step: Step, left: Number, right: Number) -> Number:
    if step.soft:
        return log_sigmoid(left - right)
    x, y = value_of(left), value_of(right)
    return constant(step, 0.0 if x - y > TIE * (abs(x) + abs(y)) else NEVER)


@called
def cheapest(step: Step, j: int) -> Number:
    """The members that no other undercuts. The costs are kept."""
    unbeaten = first(step, j)
    for i in range(step.size):
        if i != j:
            unbeaten += negation(first(step, i) + _exceeds(step, kept(step, j), kept(step, i)))
    return unbeaten


@called
def total_distance(step: Step, j: int) -> Number:
    """From all the members, and squared for the middle."""
    total = step.zero
    for i in range(step.size):
        if i != j:
            nearness = score(step, i, j)
            total += chance(first(step, i)) * (nearness * nearness if step.op == MIDDLE else 0.0 - nearness)
    return total


@called
def between(step: Step) -> None:
    """The total distances are kept."""
    count = paths = step.zero
    for i in range(step.size):
        member = chance(first(step, i))
        count, paths = count + member, paths + member * kept(step, i)
    count = maximum(count, 2.0)
    longest = paths / count * (DETOUR / (count - 1.0) + 1.0)
    for j in range(step.size):
        give(step, j, _exceeds(step, longest, kept(step, j)) + negation(first(step, j)))


# ---- Counts, truths and options


@called
def difference(step: Step, j: int) -> Number:
    total = left = constant(step, ABSENT)
    for k in range(step.width - j):
        left = first(step, k + j) if j else log_add(left, first(step, k))
        total = log_add(total, left + second(step, k))
    return capped(total)


@called
def compare_with_number(step: Step, j: int) -> Number:
    total = constant(step, ABSENT)
    for k in range(step.a_width):
        if j == (k >= step.word if step.op == AT_LEAST else k == step.word):
            total = log_add(total, first(step, k))
    return capped(maximum(total, NEVER))


@called
def _give_or_none(step: Step, start: int) -> None:
    """The outcomes kept from `start` on, and then that none of them holds."""
    total = constant(step, ABSENT)
    for k in range(step.width - 1):
        give(step, k, capped(kept(step, start + k)))
        total = log_add(total, kept(step, start + k))
    give(step, step.width - 1, negation(total))


@called
def choose(step: Step) -> None:
    """Register a holds each option's no and yes."""
    none_before = none_after = step.zero
    for k in range(step.width - 1):
        keep(step, k, none_before + first(step, 2 * k + 1))
        none_before += first(step, 2 * k)
    for k in range(step.width - 2, -1, -1):
        keep(step, k, kept(step, k) + none_after)
        none_after += first(step, 2 * k)
    _give_or_none(step, 0)


# ---- An attribute's values. There is a row of scores for each, and a row is kept for each.


@called
def keep_having(step: Step) -> None:
    """That each object is a member and has each value. It has one value, or none where facts state none."""
    for i in range(step.size):
        whole = constant(step, ABSENT)
        for value in range(step.row_count):
            odds = score(step, value, i) - complement(score(step, value, i))
            keep(step, value * step.size + i, odds)
            whole = log_add(whole, odds)
        for value in range(step.row_count):
            place, ruled_out = value * step.size + i, value_of(score(step, value, i)) < IMPOSSIBLE
            keep(step, place, first(step, i) + (constant(step, NEVER) if ruled_out else kept(step, place) - whole))


@called
def firsts(step: Step) -> None:
    none_before = step.row_count * step.size
    for value in range(step.row_count):
        keep(step, none_before + value, step.zero)
    for i in range(step.size):
        total = constant(step, ABSENT)
        for value in range(step.row_count):
            having = kept(step, value * step.size + i)
            total = log_add(total, having + kept(step, none_before + value))
            keep(step, none_before + value, kept(step, none_before + value) + negation(having))
        give(step, i, capped(total))


@called
def shared(step: Step) -> None:
    """Every object is outside the set or has the value, and not all of them are outside."""
    outcomes, empty = step.row_count * step.size, step.zero
    for value in range(step.row_count):
        keep(step, outcomes + value, step.zero)
    for i in range(step.size):
        outside = negation(first(step, i))
        empty += outside
        for value in range(step.row_count):
            agrees = log_add(outside, kept(step, value * step.size + i))
            keep(step, outcomes + value, kept(step, outcomes + value) + agrees)
    for place in range(outcomes, outcomes + step.row_count):
        keep(step, place, kept(step, place) + negation(empty - kept(step, place)))
    _give_or_none(step, outcomes)


@called
def _outnumbers(step: Step, value: int, rival: int) -> Number:
    """As log odds. Against itself, that the value occurs."""
    tally = step.zero, step.zero
    for i in range(step.size):
        loss = step.zero if rival == value else kept(step, rival * step.size + i)
        tally = _vote(tally, kept(step, value * step.size + i), loss)
    return _lead(tally)


@called
def _wins(step: Step, value: int, rival: int) -> Number:
    if step.op == MOST_COMMON or rival == value:
        return _outnumbers(step, value, rival)
    return maximum(_outnumbers(step, rival, value), 0.0 - _outnumbers(step, rival, rival))


@called
def most_or_least_common(step: Step) -> None:
    """A value must occur, and win against its hardest rival. No answer stands at even odds."""
    odds, whole = step.row_count * step.size, step.zero
    for place in range(odds):
        keep(step, place, chance(kept(step, place)))
    for value in range(step.row_count):
        hardest, least, mark = 0, -ABSENT, step.trace[0]
        for rival in range(step.row_count):
            margin = value_of(_wins(step, value, rival))
            hardest, least = (rival, margin) if margin < least else (hardest, least)
            step.trace[0] = mark  # only the hardest has a gradient
        keep(step, odds + value, _wins(step, value, hardest))
        whole = log_add(whole, kept(step, odds + value))
    for value in range(step.row_count):
        give(step, value, kept(step, odds + value) - whole)
    give(step, step.row_count, 0.0 - whole)
