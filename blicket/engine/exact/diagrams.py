"""Variables as binary decision diagrams, and the circuit nodes that give a diagram's probability.

The diagrams are OxiDD's, which stops cleanly at a set number of nodes. That is what bounds the memory.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from oxidd.bdd import BDDFunction, BDDManager

from blicket.engine.circuits import ONE, ZERO, Builder
from blicket.engine.exact.facts import Outcomes
from blicket.engine.exact.limits import MAX_DECISIONS, MAX_VARIABLES, Budget, TooLarge
from blicket.engine.exact.scopes import Block

# Each manager starts a thread, for whose stack OxiDD would reserve 1 GB. Under a cap on memory that fails.
os.environ.setdefault("OXIDD_STACK_SIZE", str(2**23))


class Variable(NamedTuple):
    """An uncertain one. Its outcomes are halved again and again, with a bit of the diagram for each halving."""

    outcomes: list[int]
    """The possible ones."""
    listed: int
    """How many its block lists. That is also the number of the outcome "none of those"."""
    first_weight: int
    first_bit: int


def check_variables(patterns: Iterable[np.ndarray]) -> None:
    bits = sum(int(np.ceil(np.log2(pattern.sum(1).clip(min=1))).sum()) for pattern in patterns)
    if bits > MAX_VARIABLES:
        raise TooLarge(f"has more than {MAX_VARIABLES:,} uncertain facts")


class Diagrams:
    """`patterns` say which outcomes are possible, as [variables, listed + 1]. `order` starts at the root."""

    def __init__(
        self, patterns: Mapping[Block, np.ndarray], order: Iterable[tuple[Block, int]], nodes: int, budget: Budget
    ) -> None:
        self._patterns, self._spend, self.builder = patterns, budget.spend, Builder()
        self._manager = BDDManager(nodes, nodes // 2, 1)
        self.true = self._manager.true()
        self._variables: dict[tuple[Block, int], Variable] = {}
        self._owners: list[Variable] = []
        sizes = [pattern[:, 1:].size for pattern in patterns.values()]
        starts = dict(zip(patterns, np.cumsum([0, *sizes]).tolist(), strict=False))
        for block, number in order:
            outcomes, listed = np.flatnonzero(patterns[block][number]).tolist(), patterns[block].shape[1] - 1
            variable = Variable(outcomes, listed, starts[block] + number * listed, len(self._owners))
            self._variables[block, number] = variable
            self._owners += [variable] * (len(outcomes) - 1).bit_length()
        self._manager.add_vars(len(self._owners))
        self._slots = {self.true: ONE, ~self.true: ZERO}
        self._weights: dict[tuple[int, ...], int] = {}

    def outcomes(self, block: Block) -> Outcomes:
        events, numbers = {}, np.argwhere(self._patterns[block][:, :-1]).tolist()
        self._spend(len(numbers))
        for number, outcome in numbers:
            variable = self._variables.get((block, number))
            events[number, outcome] = self._event(variable, outcome) if variable else self.true
        return events

    def _event(self, variable: Variable, outcome: int) -> BDDFunction:
        event, outcomes, bit = self.true, variable.outcomes, variable.first_bit
        while middle := len(outcomes) // 2:
            is_first = outcome < outcomes[middle]
            event &= self._manager.var(bit) if is_first else self._manager.not_var(bit)
            outcomes, bit = outcomes[:middle] if is_first else outcomes[middle:], bit + 1
        return event

    def support(self, events: Iterable[BDDFunction]) -> set[int]:
        """The variables on which they depend, each by its first bit."""
        seen, waiting, bits = set(), [*events], set()
        while waiting:
            if (node := waiting.pop()) not in seen and (bit := node.node_var()) is not None:
                seen.add(node)
                bits.add(bit)
                waiting += node.cofactors() or ()
                self._check_decisions(len(seen))
        self._spend(len(seen))
        return {self._owners[bit].first_bit for bit in bits}

    def probability(self, event: BDDFunction) -> int:
        """The circuit's slot for it: the sum, over its first variable's outcomes, of weight times probability."""
        self._check_decisions(event.node_count() // 4)  # a quick refusal. A variable may take several nodes.
        slots, waiting = self._slots, [event]
        opened: dict[BDDFunction, tuple[Variable, dict[BDDFunction, list[int]]]] = {}
        while waiting:
            node = waiting[-1]
            if node in slots:
                waiting.pop()
            elif node in opened:
                variable, branches = opened.pop(node)
                products = [(self._weight(variable, own), slots[child]) for child, own in branches.items()]
                slots[node] = self.builder.sum_of_products(products)
                self._check_decisions(len(slots))
            else:
                variable, branches = self._owners[node.node_var() or 0], defaultdict(list)
                self._branch(node, variable.outcomes, variable.first_bit, branches)
                branches.pop(~self.true, None)
                opened[node] = variable, branches
                waiting += branches
        return slots[event]

    def _branch(self, node: BDDFunction, outcomes: list[int], bit: int, branches: dict[BDDFunction, list[int]]) -> None:
        """Notes what is left of the node under each of these outcomes."""
        if middle := len(outcomes) // 2:
            first, second = (node.node_var() == bit and node.cofactors()) or (node, node)
            self._branch(first, outcomes[:middle], bit + 1, branches)
            self._branch(second, outcomes[middle:], bit + 1, branches)
        else:
            branches[node] += outcomes

    def _weight(self, variable: Variable, outcomes: list[int]) -> int:
        """The slot for the probability that the variable has one of these outcomes."""
        key = variable.first_bit, *outcomes
        if key not in self._weights:
            has_rest = outcomes[-1] == variable.listed
            listed = [k for k in variable.outcomes if k not in outcomes] if has_rest else outcomes
            slot = self.builder.sum_of_products([(self.builder.input(variable.first_weight + k), ONE) for k in listed])
            self._weights[key] = self.builder.complement(slot) if has_rest else slot
        return self._weights[key]

    @staticmethod
    def _check_decisions(count: int) -> None:
        if count > MAX_DECISIONS:
            raise TooLarge(f"needs a circuit of more than {MAX_DECISIONS:,} nodes")
