"""The probabilities of a scope's variables, in scenes of one size."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.common.devices import in_double
from blicket.engine import dense
from blicket.engine.exact.scopes import MOST_WEIGHED, Block, Scope
from blicket.engine.instructions import SURE
from blicket.engine.segments import log_odds, logarithm
from blicket.engine.words import ADDS_UP
from blicket.engine.world import NEVER, PICK_BOUNDS
from blicket.grammar.programs import Program

ROUNDING = 1e-12


class Table(NamedTuple):
    """What some scenes say of the words that a program reads. In each tensor, the scenes lie end to end."""

    scenes: int
    size: int
    soft: bool
    like: Tensor
    chances: Mapping[Block, Tensor]
    """Those that were given as probabilities: of concepts, relations, and all of an attribute's values."""
    scores: Mapping[Block, Tensor]
    """The log probabilities of the other concepts and relations."""
    quantities: Mapping[str, np.ndarray]
    tolerance: float = 0


class Weight(NamedTuple):
    tensor: Tensor
    """It has scenes * variables * listed numbers, in that order."""
    listed: int = 1
    slack: float = 0
    """Up to this, what the listed outcomes lack of 1 is rounding."""


class Weigher:
    """`members` gives the probabilities [scenes, objects] of an inner scope's set."""

    def __init__(self, scope: Scope, table: Table, members: Callable[[Scope], Tensor]) -> None:
        self.scope, self.table, self._members, self._sets = scope, table, members, dict[Program, Tensor]()

    def weight(self, block: Block) -> Weight:
        count, size, soft = self.table[:3]
        match block.kind:
            case "concept" | "relation" | "verdict":
                return Weight(self.chances(block))
            case "values":
                return self.values(block.word, [*self.scope.values[block.word]], block.word in self.scope.whole)
            case "closer" if step := block.step:
                nearness = (self.pick(step.inputs[1]).log().clamp(min=NEVER)[..., None] + self.pairs(block)).logsumexp(
                    1
                )
                return Weight(dense.outscored(nearness if step.operation == "Nearest" else -nearness, soft).exp())
            case "central" if step := block.step:
                return Weight(self.central(step, self.pairs(block)))
        assert block.step
        pick = self.pick(block.step)
        match block.kind:
            case "pick":
                if self.scope.is_mixed(block.step):
                    pick = (pick.log() > SURE).to(pick)
                return Weight(pick, size, ADDS_UP)
            case "row":
                return Weight((pick[:, None] @ self.pairs(block).exp()).clamp(max=1))
            case "value":
                listed = len(self.scope.words.kinds[block.word])
                values = in_double(self.values(block.word, [*range(listed)], whole=True).tensor)
                return Weight((pick[:, None] @ values.reshape(count, size, listed)).clamp(max=1), listed, ADDS_UP)
        return Weight(pick)

    def chances(self, block: Block) -> Tensor:
        given = self.table.chances.get(block)
        return self.scores(block).exp() if given is None else given

    def scores(self, block: Block) -> Tensor:
        """[scenes, objects or pairs]"""
        given = self.table.chances.get(block)
        scores = in_double(self.table.scores[block]) if given is None else logarithm(in_double(given))
        return scores.reshape(self.table.scenes, -1)

    def pairs(self, block: Block) -> Tensor:
        """[scenes, anchors, others]"""
        count, size = self.table[:2]
        scores = self.scores(Block("relation", block.word)).view(count, size, size)
        return scores.masked_fill(torch.eye(size, dtype=torch.bool, device=scores.device), NEVER)

    def values(self, attribute: str, places: list[int], whole: bool) -> Weight:
        """Scored values compete if all are read. Else each keeps its score, unless together they exceed 1."""
        given = self.table.chances.get(Block("values", attribute))
        if given is not None and whole:
            return Weight(given, len(places), ADDS_UP)
        if given is not None:
            chances = given.reshape(-1, len(self.scope.words.kinds[attribute]))[:, places]
            return Weight(chances, len(places), ADDS_UP * 1e-3 * (len(places) > 1))
        names = self.scope.words.kinds[attribute]
        scores = torch.stack([self.scores(Block("concept", names[place])) for place in places], 2)
        if whole:
            return Weight(dense.compete(scores).exp(), len(places), ADDS_UP)
        chances = scores.exp()
        return Weight(chances / chances.sum(2, keepdim=True).clamp(min=1), len(places), ROUNDING * (len(places) > 1))

    def set(self, objects: Program) -> Tensor:
        if objects not in self._sets:
            self._sets[objects] = logarithm(self._members(self.scope.inner[objects]))
        return self._sets[objects]

    def pick(self, objects: Program) -> Tensor:
        return picked(self.set(objects), self.table.soft)

    def central(self, step: Program, nearness: Tensor) -> Tensor:
        """[scenes, subsets, objects]. In a larger scene there is one subset, of uncertain members."""
        size, soft = self.table.size, self.table.soft
        if size > MOST_WEIGHED:
            formula = dense.middle if step.operation == "Middle" else dense.between
            return formula(self.set(step.inputs[0]), nearness, soft).exp()
        subsets = torch.from_numpy((np.arange(2**size)[:, None] >> np.arange(size)) % 2).to(nearness)
        if step.operation == "Between":
            return (1 - subsets) * _chances(dense.inside(subsets, nearness, soft), soft)
        costs = dense.spreads(subsets, nearness)
        if soft:
            rivals = subsets[:, None] * (1 - torch.eye(size).to(subsets))
            return subsets * (rivals * logsigmoid(costs[..., None, :] - costs[..., None])).sum(3).exp()
        least = costs.where(subsets > 0, costs.detach().amax()).amin(2, keepdim=True)
        return subsets * (1 - _chances(dense.exceeds(costs, least, soft), soft))


def _chances(log_p: Tensor, soft: bool) -> Tensor:
    """A sharp comparison needs no exponential, which is slow where it underflows."""
    return log_p.exp() if soft else (log_p == 0).to(log_p)


def picked(members: Tensor, soft: bool) -> Tensor:
    """[scenes, objects]: the weight of each in a pick, from the log probabilities of their being in its set."""
    members = members.clamp(*PICK_BOUNDS)
    if soft or not members.shape[1]:
        return log_odds(members).softmax(1)
    return (0 * members).scatter(1, members.argmax(1, keepdim=True), 1)
