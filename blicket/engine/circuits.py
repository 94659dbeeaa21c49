"""Arithmetic circuits: sums of products, in layers. Each node has a slot, and reads slots of earlier layers."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from blicket.engine.segments import spread, starts_of

ZERO, ONE, MINUS_ONE = range(CONSTANTS := 3)  # the first slots. The inputs follow, and then the nodes.


class Wiring(NamedTuple):
    """A node is the sum of its runs, and a run is the sum of slots[left + t] * slots[right - t] for t below `count`.

    Most runs are one product. The long ones are those of convolutions.
    """

    inputs: Any
    """The weight that each input's slot holds."""
    starts: Any
    """Each node's first run, and then their number."""
    left: Any
    right: Any
    count: Any
    layers: Any
    """Each layer's first node, and then their number."""
    outputs: Any
    """Slots."""


@dataclass(frozen=True, eq=False)
class Circuit:
    wiring: Wiring
    on_devices: dict[Any, Any] = field(default_factory=dict)
    """What back ends derive from it."""

    @property
    def first_node(self) -> int:
        return CONSTANTS + len(self.wiring.inputs)

    @property
    def slots(self) -> int:
        return self.first_node + len(self.wiring.starts) - 1


class Builder:
    """Its slots are in the order of creation, until `finish` sorts them by layer."""

    def __init__(self) -> None:
        self._layers, self._inputs = [-1] * CONSTANTS, dict[int, int]()
        self._lengths, self._runs = array("q", [0] * CONSTANTS), array("q")

    def input(self, weight: int) -> int:
        if weight not in self._inputs:
            self._inputs[weight] = self._node([], 0)
        return self._inputs[weight]

    def sum_of_products(self, products: Sequence[tuple[int, int]]) -> int:
        if not products:
            return ZERO
        if len(products) == 1 and ONE in products[0]:
            return sum(products[0]) - ONE
        layer = 1 + max(0, *(self._layers[slot] for product in products for slot in product))
        return self._node([number for left, right in products for number in (left, right, 1)], layer)

    def complement(self, slot: int) -> int:
        return self.sum_of_products([(ONE, ONE), (slot, MINUS_ONE)])

    def convolution(self, first: Sequence[int], second: Sequence[int]) -> range:
        """The distribution of the sum of two independent whole numbers, from theirs."""
        a, b = self._adjacent(first), self._adjacent(second)
        start, layer = len(self._layers), 1 + max(self._layers[a[0]], self._layers[b[0]])
        for total in range(len(a) + len(b) - 1):
            low, high = max(0, total - len(b) + 1), min(total, len(a) - 1)
            self._node([a[low], b[total - low], high - low + 1], layer)
        return range(start, len(self._layers))

    def _adjacent(self, slots: Sequence[int]) -> range:
        """Copies in one layer, unless they are that already. They stay adjacent when they are sorted."""
        start, layers = len(self._layers), {self._layers[slot] for slot in slots}
        if len(layers) == 1 and [*slots] == [*range(slots[0], slots[0] + len(slots))]:
            return range(slots[0], slots[0] + len(slots))
        for slot in slots:
            self._node([slot, ONE, 1], 1 + max(0, *layers))
        return range(start, len(self._layers))

    def _node(self, runs: list[int], layer: int) -> int:
        self._runs.fromlist(runs)
        self._lengths.append(len(runs) // 3)
        self._layers.append(layer)
        return len(self._layers) - 1

    def finish(self, outputs: Iterable[int]) -> Circuit:
        layers, lengths = np.array(self._layers), np.array(self._lengths)
        order = layers.argsort(kind="stable")
        slots, nodes = order.argsort(), order[CONSTANTS + len(self._inputs) :]
        rows, places = spread(lengths[nodes])
        left, right, count = np.array(self._runs).reshape(-1, 3)[starts_of(lengths)[nodes][rows] + places].T
        arrays = [*self._inputs], starts_of(lengths[nodes]), slots[left], slots[right], count
        layer_starts = starts_of(np.unique(layers[nodes], return_counts=True)[1])
        return Circuit(Wiring(*(np.array(each, np.int32) for each in (*arrays, layer_starts, slots[[*outputs]]))))
