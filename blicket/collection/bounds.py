"""Upper bounds on a question's probability in each picture, from upper bounds on its words' scores."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine.segments import complement, row_logsumexp, row_sum, some, spread
from blicket.engine.world import NEVER
from blicket.grammar.operations import Logic, Type
from blicket.grammar.programs import Program
from blicket.grammar.vocabulary import Role

ROUNDING_MARGIN = 0.01  # log odds, for the executor's rounding
NEGLIGIBLE = math.log(0.001)  # the relation is not scored for a pair that is less likely than this

Relate = Callable[[str, np.ndarray, np.ndarray], Tensor]
"""A relation, anchors and others to log probabilities [pairs]."""


class Bounds(NamedTuple):
    """Without `relate`, every relation is taken to hold."""

    sizes: np.ndarray
    concepts: Mapping[str, Tensor]
    """Upper bounds on the log probabilities [objects]."""
    relate: Relate | None = None

    def truth(self, program: Program) -> Tensor:
        """Log odds [pictures]. They are infinite where no bound follows, as under a negation."""
        return self._truth(program) + ROUNDING_MARGIN

    def _truth(self, program: Program) -> Tensor:
        traits = program.traits
        if traits.logic is Logic.AND:
            return _both(*map(self._truth, program.inputs))
        if traits.logic is Logic.OR:
            return -_both(*(-self._truth(part) for part in program.inputs))
        if traits.implies_some and not (traits.word is Role.NUMBER and int(program.word or 0) == 0):
            first = program.inputs[0]
            if first.traits.logic is Logic.COUNT:
                return self._exist(first.inputs[0])
            if first.type is Type.OBJECTS:
                return self._exist(first)
        return torch.full((len(self.sizes),), math.inf, dtype=torch.float32)

    def _exist(self, objects: Program) -> Tensor:
        everything = torch.zeros(int(self.sizes.sum()), dtype=torch.float32)
        none, any_ = self._none_and_some(self._set(objects, everything))
        return any_ - none

    def _set(self, program: Program, scope: Tensor) -> Tensor:
        """Log probabilities [objects] of being in the set, and in `scope` too."""
        match program.traits.logic:
            case Logic.FILTER:
                return self._set(program.inputs[0], scope + self.concepts[program.word or ""])
            case Logic.AND:
                return self._set(program.inputs[0], self._set(program.inputs[1], scope))
            case Logic.OR:
                first, second = (self._set(part, torch.zeros_like(scope)) for part in program.inputs)
                return scope + some(complement(first) + complement(second), first.logaddexp(second))
            case Logic.RELATED_TO_ANY:
                anchors = self._set(program.inputs[0], torch.zeros_like(scope))
                if self.relate:
                    relation = program.traits.relation(program.word or "")
                    return scope + self._related(self.relate, relation, anchors, scope)
                return scope + self._none_and_some(anchors)[1][self._owners]
            case _ if program.traits.subset:
                return self._set(program.inputs[0], scope)
        return scope

    def _related(self, relate: Relate, relation: str, anchors: Tensor, scope: Tensor) -> Tensor:
        """Only the pairs whose two objects may well fit are scored. The others are taken to be related."""
        owners, likely = self._owners.numpy(), anchors > NEGLIGIBLE
        listed, wanted = likely.nonzero()[:, 0].numpy(), np.flatnonzero(scope.numpy() > NEGLIGIBLE)
        counts = np.bincount(owners[listed], minlength=len(self.sizes))
        rows, places = spread(counts[owners[wanted]])
        ones, others = listed[(counts.cumsum() - counts)[owners[wanted]][rows] + places], wanted[rows]
        ones, others, rows = (column[ones != others] for column in (ones, others, rows))
        links = anchors[ones]
        scored = np.flatnonzero(links + scope[others] > NEGLIGIBLE)
        links[scored] += relate(relation, ones[scored], others[scored])

        unlikely = self._none_and_some(anchors.masked_fill(likely, NEVER))[1][owners[wanted]]
        groups = torch.from_numpy(np.append(rows, np.arange(len(wanted))))
        bounds = self._none_and_some(anchors)[1][self._owners]
        bounds[wanted] = _none_and_some(torch.cat([links, unlikely]), groups, len(wanted))[1]
        return bounds

    def _none_and_some(self, members: Tensor) -> tuple[Tensor, Tensor]:
        return _none_and_some(members, self._owners, len(self.sizes))

    @property
    def _owners(self) -> Tensor:
        return torch.from_numpy(np.arange(len(self.sizes)).repeat(self.sizes))


def _none_and_some(members: Tensor, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    none = row_sum(complement(members), rows, count)
    return none, some(none, row_logsumexp(members, rows, count))


def _both(first: Tensor, second: Tensor) -> Tensor:
    """The log odds that two independent things hold."""
    return -(-first).logaddexp(-second).logaddexp(-first - second)
