"""The logarithm of one output of a circuit, where the output itself is too small for a double. It is the slower way."""

from typing import Any

import numpy as np

from blicket.engine.circuits import CONSTANTS, MINUS_ONE, Circuit, Wiring
from blicket.engine.cpu.circuits import at, fill
from blicket.engine.cpu.compiling import entry, inlined
from blicket.engine.cpu.lane_logs import ABSENT, log, share
from blicket.engine.cpu.lanes import WIDTH, address, all_below, larger, signed, store, where_positive, zeros
from blicket.engine.cpu.rows import Pointer, add
from blicket.engine.world import LEAST_CHANCE

Array = np.ndarray
TINY = np.finfo(np.float64).tiny
LOST = -40.0  # the logarithm of a share that rounding would lose
LEAST_FLOW = 1e-30


def logarithms(circuit: Circuit, weights: Array, places: Array) -> tuple[Array, Array]:
    """[scenes]: that of the output at each one's place, or about ABSENT. Then their gradients, like `weights`."""
    logs, gradients, memory = np.empty(len(weights)), np.zeros(weights.shape), np.empty((3, WIDTH * circuit.slots))
    _logarithms(*circuit.wiring, weights, places, logs, gradients, memory)
    return logs, gradients


@entry
def _logarithms(
    inputs: Array, starts: Array, left: Array, right: Array, count: Array, layers: Array, ends: Array,
    weights: Array, places: Array, results: Array, gradients: Array, memory: Array,
) -> None:  # fmt: skip
    """A slot's flow is the share of the output that passes through it."""
    wiring, length = Wiring(inputs, starts, left, right, count, layers, ends), memory.shape[1]
    slots, logs, flows = address(memory, 0), address(memory, length), address(memory, 2 * length)
    for first in range(0, len(weights), WIDTH):
        fill(wiring, weights, first, slots)
        for slot in range(length // WIDTH):
            store(logs, slot * WIDTH, WIDTH, _log_of(wiring, slots, logs, slot))
            store(flows, slot * WIDTH, WIDTH, zeros(memory))
        rows = min(len(weights) - first, WIDTH)
        for row in range(rows):
            results[first + row] = logs[ends[places[first + row]] * WIDTH + row]
            flows[ends[places[first + row]] * WIDTH + row] = results[first + row] > ABSENT / 2
        for slot in range(length // WIDTH - 1, CONSTANTS + len(inputs) - 1, -1):
            if not all_below(signed(at(flows, slot), 1.0), LEAST_FLOW):
                _pass_back(wiring, slots, logs, flows, slot)
        for row in range(rows):
            for k in range(len(inputs)):
                place = (CONSTANTS + k) * WIDTH + row
                gradients[first + row, inputs[k]] = flows[place] / max(slots[place], TINY)


@inlined
def _runs(wiring: Wiring, slot: int) -> tuple[Any, Any]:
    node = slot - CONSTANTS - len(wiring.inputs)
    return (np.int64(wiring.starts[node]), np.int64(wiring.starts[node + 1])) if node >= 0 else (0, 0)


@inlined
def _log_of(wiring: Wiring, slots: Pointer, logs: Pointer, slot: int) -> Any:
    first, end = _runs(wiring, slot)
    own = at(slots, slot)
    if first == end or wiring.right[end - 1] == MINUS_ONE or all_below(0.0 - own, -LEAST_CHANCE):
        return ABSENT - where_positive(own, zeros(slots) + ABSENT) + log(larger(own, TINY))
    top, whole = zeros(slots) + ABSENT, zeros(slots)
    for run in range(first, end):
        for t in range(wiring.count[run]):
            top = larger(top, at(logs, wiring.left[run] + t) + at(logs, wiring.right[run] - t))
    for run in range(first, end):
        for t in range(wiring.count[run]):
            part = at(logs, wiring.left[run] + t) + at(logs, wiring.right[run] - t) - top
            if not all_below(part, LOST):
                whole += share(part)
    return top + log(larger(whole, TINY))


@inlined
def _pass_back(wiring: Wiring, slots: Pointer, logs: Pointer, flows: Pointer, slot: int) -> None:
    first, end = _runs(wiring, slot)
    flow = at(flows, slot)
    if wiring.right[end - 1] == MINUS_ONE:  # 1 less another slot
        other = np.int64(wiring.left[end - 1])
        add(flows, other * WIDTH, WIDTH, 0.0 - flow * at(slots, other) / larger(at(slots, slot), TINY))
        return
    for run in range(first, end):
        for t in range(wiring.count[run]):
            a, b = wiring.left[run] + t, wiring.right[run] - t
            part = at(logs, a) + at(logs, b) - at(logs, slot)
            if not all_below(part, LOST):
                add(flows, a * WIDTH, WIDTH, flow * share(part))
                add(flows, b * WIDTH, WIDTH, flow * share(part))
