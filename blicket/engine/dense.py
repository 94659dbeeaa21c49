"""The torch back end's instructions that are written as formulas on whole registers.

Each takes a stack of like instructions, in log probabilities: a set is [stack, objects], a relation is
[stack, anchors, others], and an attribute's `values` are [stack, objects, values].
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid, pad

from blicket.engine import instructions as ops
from blicket.engine.segments import complement, log_odds, negation, some
from blicket.engine.world import ALMOST_SURE, DETOUR, IMPOSSIBLE, LEAST_VARIANCE, LOGISTIC_SCALE, NEVER, TIE


def formulas(soft: bool) -> dict[int, Callable[..., Tensor]]:
    """By instruction. A formula takes its inputs, then the relation or the values that it reads."""
    return {
        ops.PLUS: torch.logaddexp,
        ops.SCALED: scaled,
        ops.COINCIDE: coincide,
        ops.FEWER: partial(balance, holds=torch.lt),
        ops.AS_MANY: partial(balance, holds=torch.eq),
        ops.EXCLUDE: exclude,
        ops.RELATE_ANY: relate_any,
        ops.RELATE_AT_LEAST: relate_at_least,
        ops.EXTREME: extreme,
        ops.SIDE: side,
        ops.HIGHEST: partial(highest, soft=soft),
        ops.LOWEST: partial(lowest, soft=soft),
        ops.MIDDLE: partial(middle, soft=soft),
        ops.BETWEEN: partial(between, soft=soft),
        ops.FIRSTS: firsts,
        ops.JOIN: join,
        ops.SHARED: shared,
        ops.MOST_COMMON: most_common,
        ops.LEAST_COMMON: least_common,
        ops.CHOOSE: choose,
    }


def scaled(members: Tensor, total: Tensor) -> Tensor:
    return members - total.relu()


def coincide(first: Tensor, second: Tensor) -> Tensor:
    return torch.zeros_like(first).masked_fill(~(first.minimum(second) > ops.SURE).any(1, keepdim=True), NEVER)


def balance(gains: Tensor, losses: Tensor, holds: Callable[[Tensor, int], Tensor]) -> Tensor:
    """Whether the gains less the losses compare so with 0."""
    larger, smaller = torch.stack([gains, losses]).sort(0, descending=True).values
    neither = (-larger.expm1() - smaller.exp()).clamp(min=-ALMOST_SURE).log()
    size, balances = gains.shape[1], gains.new_zeros(len(gains), 1)
    for moves in torch.stack([losses, neither, gains]).unbind(2):
        moved = [pad(balances + move[:, None], (k, 2 - k), value=-1e30) for k, move in enumerate(moves)]
        balances = torch.stack(moved).logsumexp(0)
    yes = holds(torch.arange(-size, size + 1, device=gains.device), 0)
    return balances[:, None].masked_fill(torch.stack([yes, ~yes]), -1e30).logsumexp(2).clamp(NEVER, 0)


def exclude(members: Tensor, others: Tensor) -> Tensor:
    return members + negation(others)


def relate_any(members: Tensor, related: Tensor) -> Tensor:
    links = members[:, :, None] + related
    return some(complement(links).sum(1), links.logsumexp(1))


def relate_at_least(members: Tensor, wanted: Tensor, related: Tensor) -> Tensor:
    """`wanted` is a count's distribution, [stack, objects + 1]. Each object's links are counted as a set's members."""
    links = (members[:, :, None] + related).unbind(1)
    reached = pad(members.new_full((*members.shape, len(links)), NEVER), (1, 0))  # at least 0 links, 1, and so on
    for link in links:
        gained = link[..., None] + pad(reached[..., :-1], (1, 0))
        reached = gained.logaddexp(negation(link)[..., None] + reached).clamp(NEVER, 0)
    return (reached + wanted[:, None]).logsumexp(2).clamp(NEVER, 0)


def extreme(members: Tensor, related: Tensor) -> Tensor:
    return members + negation(members[:, None] + related).sum(2)


def side(members: Tensor, related: Tensor) -> Tensor:
    chances, ahead, behind = members.exp()[:, :, None], related.exp(), related.exp().mT
    return members + negation(logsigmoid(-_lead(chances * ahead * (1 - behind), chances * behind * (1 - ahead))))


def highest(members: Tensor, scores: Tensor, soft: bool) -> Tensor:
    """The members that no other outscores."""
    return extreme(members, outscored(scores, soft))


def outscored(scores: Tensor, soft: bool) -> Tensor:
    """[stack, anchors, others]: that the other's score is the higher."""
    higher = exceeds(scores[:, None], scores[:, :, None], soft)
    return higher.masked_fill(_diagonal(higher), NEVER)


def lowest(members: Tensor, scores: Tensor, soft: bool) -> Tensor:
    return highest(members, -scores, soft)


def middle(members: Tensor, nearness: Tensor, soft: bool) -> Tensor:
    """The least sum of squared distances marks the member nearest the centroid, with no need for coordinates."""
    return lowest(members, spreads(members.exp()[:, None], nearness)[:, 0], soft)


def spreads(chances: Tensor, nearness: Tensor) -> Tensor:
    """[stack, sets, objects]: the sum of the squared distances to each set's members, from their probabilities."""
    return chances @ _distances(nearness).square()


def between(members: Tensor, nearness: Tensor, soft: bool) -> Tensor:
    return exclude(inside(members.exp()[:, None], nearness, soft)[:, 0], members)


def inside(chances: Tensor, nearness: Tensor, soft: bool) -> Tensor:
    """[stack, sets, objects]: inside an ellipse that has the set's members as its foci, however many they are."""
    totals, count = chances @ _distances(nearness), chances.sum(-1, keepdim=True).clamp(min=2)
    direct = (chances * totals).sum(-1, keepdim=True) / count
    return exceeds(direct * (1 + DETOUR / (count - 1)), totals, soft)


def firsts(members: Tensor, values: Tensor) -> Tensor:
    """The first member of each value."""
    having = members[:, :, None] + compete(values)
    none_before = pad(negation(having), (0, 0, 1, 0)).cumsum(1)[:, :-1]
    return (having + none_before).logsumexp(2).clamp(max=0)


def shared(members: Tensor, values: Tensor) -> Tensor:
    outside = negation(members)[:, :, None]
    none_differs = outside.logaddexp(members[:, :, None] + compete(values)).sum(1)
    return _or_none(none_differs + negation(outside.sum(1) - none_differs))


def most_common(members: Tensor, values: Tensor) -> Tensor:
    return _elect(*_contest(members, values))


def least_common(members: Tensor, values: Tensor) -> Tensor:
    present, leads = _contest(members, values)
    return _elect(present, leads.mT.maximum(-present[:, None]))


def join(first: Tensor, second: Tensor) -> Tensor:
    return torch.cat([first, second], 1)


def choose(truths: Tensor) -> Tensor:
    """[stack, options * 2], each option's no and yes, to the chance that it alone holds."""
    no, yes = truths.unflatten(1, (-1, 2)).unbind(2)
    others_fail = no[:, None].expand(-1, no.shape[1], -1)
    return _or_none(yes + others_fail.masked_fill(_diagonal(others_fail), 0).sum(2))


def _diagonal(squares: Tensor) -> Tensor:
    return torch.eye(squares.shape[-1], dtype=torch.bool, device=squares.device)


def _distances(nearness: Tensor) -> Tensor:
    return -nearness.masked_fill(_diagonal(nearness), 0)


def exceeds(first: Tensor, second: Tensor, soft: bool) -> Tensor:
    lead = first - second
    if soft:
        return logsigmoid(lead)
    return torch.zeros_like(lead).masked_fill(lead <= TIE * (first.abs() + second.abs()), NEVER)


def compete(values: Tensor) -> Tensor:
    """An object has one value of an attribute, or none where facts state none."""
    return log_odds(values).log_softmax(2).masked_fill(values < IMPOSSIBLE, NEVER)


def _lead(gains: Tensor, losses: Tensor) -> Tensor:
    """The log odds of more gains than losses, given each object's chances [stack, objects, ...] of either.

    The exact distribution would take time in the cube of the scene's size, so this is its normal approximation.
    """
    balance = gains - losses
    variance = (gains + losses - balance.square()).sum(1)
    return LOGISTIC_SCALE * (balance.sum(1) - 0.5) / (variance + LEAST_VARIANCE).sqrt()


def _contest(members: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """The log odds [stack, values] that a value occurs, and [stack, values, rivals] that it outnumbers a rival."""
    having = (members[:, :, None] + compete(values)).exp()
    return _lead(having, torch.zeros_like(having)), _lead(having[..., None], having[:, :, None])


def _elect(present: Tensor, wins: Tensor) -> Tensor:
    """A value must occur, and win against its hardest rival. No answer stands at even odds."""
    return pad(torch.where(_diagonal(wins), present[:, None], wins).amin(2), (0, 1)).log_softmax(1)


def _or_none(outcomes: Tensor) -> Tensor:
    return torch.cat([outcomes.clamp(max=0), negation(outcomes.logsumexp(1, keepdim=True))], 1)
