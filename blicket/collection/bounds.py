"""Upper bounds on a question's probability in each picture, from upper bounds on its words' scores.

They bound a formula that has no negation, so its parts can only go together. Taking them as independent then overstates
a disjunction, as a bound may. It would understate a conjunction, so parts that share a fact give just their minimum.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine.segments import complement, row_logsumexp, row_sum, some, spread
from blicket.engine.world import NEVER
from blicket.grammar.operations import Logic, Type
from blicket.grammar.programs import SCENE, Program, steps
from blicket.grammar.vocabulary import Role

ROUNDING_MARGIN = 0.01  # log odds, for the executor's rounding
IMPOSSIBLE = NEVER / 2  # log odds. Below it they only count what is impossible, which the executor may do otherwise.
NEGLIGIBLE = math.log(0.001)  # the relation is not scored for a pair that is less likely than this
POSITIVE = {Logic.EVERYTHING, Logic.FILTER, Logic.AND, Logic.OR, Logic.RELATED_TO_ANY, Logic.EXISTS}

Relate = Callable[[str, np.ndarray, np.ndarray], Tensor]
"""A relation, anchors and others to log probabilities [pairs]."""
Fact = tuple[str, bool]
"""A word, and whether it is said of the object in question or of another."""


class Bounds(NamedTuple):
    """Without `relate`, every relation is taken to hold."""

    sizes: np.ndarray
    concepts: Mapping[str, Tensor]
    """Upper bounds on the log probabilities [objects]."""
    relate: Relate | None = None

    def truth(self, program: Program) -> Tensor:
        """Log odds [pictures]. They are infinite where no bound follows, as under a negation."""
        return self._truth(program).clamp(min=IMPOSSIBLE) + ROUNDING_MARGIN

    def _truth(self, program: Program) -> Tensor:
        traits = program.traits
        if traits.logic is Logic.AND:
            first, second = ({*part.words} - {None} for part in program.inputs)
            return (torch.minimum if first & second else _both)(*map(self._truth, program.inputs))
        if traits.logic is Logic.OR:
            return -_both(*(-self._truth(part) for part in program.inputs))
        if traits.implies_some and not (traits.word is Role.NUMBER and int(program.word or 0) == 0):
            counted = program.inputs[0]
            if counted.traits.logic is Logic.COUNT:
                return self._exist(counted.inputs[0])
            if counted.type is Type.OBJECTS:
                return self._exist(counted)
        return torch.full((len(self.sizes),), math.inf, dtype=torch.float32)

    def _exist(self, objects: Program) -> Tensor:
        none, any_ = self._none_and_some(self._set(objects))
        return any_ - none

    def _set(self, objects: Program) -> Tensor:
        """Log probabilities [objects]."""
        members, read = torch.zeros(int(self.sizes.sum()), dtype=torch.float32), set[Fact]()
        for condition in sorted(dict.fromkeys(_conditions(objects)), key=lambda own: not own.concept):
            own, facts = self._condition(condition, members), _facts(condition)
            members, read = members.minimum(own) if read & facts else members + own, read | facts
        return members

    def _condition(self, condition: Program, scope: Tensor) -> Tensor:
        """It may be loose for the objects that `scope` makes unlikely."""
        if condition.concept:
            return self.concepts[condition.concept]
        if condition.traits.logic is Logic.OR:
            first, second = map(self._set, condition.inputs)
            return some(complement(first) + complement(second), first.logaddexp(second))
        relation, anchors = condition.traits.relation(condition.word or ""), self._set(condition.inputs[0])
        if self.relate and (relation, False) not in _facts(condition.inputs[0]):
            return self._related(self.relate, relation, anchors, scope)
        return self._none_and_some(anchors)[1][self._owners]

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


def tape_overstates(question: Program) -> bool:
    """Whether its tape's figure is a bound too: with no negation and no word twice, only disjunctions share facts."""
    words = [word for word in question.words if word]
    return len({*words}) == len(words) and all(step.traits.logic in POSITIVE for step in steps(question))


def _conditions(objects: Program) -> Iterator[Program]:
    """Sets that each hold all of its members: filters of the whole scene, unions, and what is related to any."""
    logic = objects.traits.logic
    if logic is Logic.FILTER:
        yield Program("Filter", (SCENE,), objects.word)
    elif logic in (Logic.OR, Logic.RELATED_TO_ANY):
        yield objects
    if objects.traits.subset:
        for part in objects.inputs[: 2 if logic is Logic.AND else 1]:
            yield from _conditions(part)


def _facts(objects: Program) -> set[Fact]:
    """Those that its bound reads for one object."""
    facts: set[Fact] = set()
    for condition in _conditions(objects):
        if condition.concept:
            facts.add((condition.concept, True))
        elif condition.traits.logic is Logic.OR:
            facts.update(*map(_facts, condition.inputs))
        else:  # an anchor is another object, but the anchor's anchor may be this one again
            facts.add((condition.traits.relation(condition.word or ""), True))
            for word, is_anchors in _facts(condition.inputs[0]):
                facts.update([(word, False), (word, not is_anchors)])
    return facts


def _none_and_some(members: Tensor, rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    none = row_sum(complement(members), rows, count)
    return none, some(none, row_logsumexp(members, rows, count))


def _both(first: Tensor, second: Tensor) -> Tensor:
    """The log odds that two independent things hold."""
    return -(-first).logaddexp(-second).logaddexp(-first - second)
