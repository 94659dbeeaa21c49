"""Evaluating an arithmetic circuit, with a lane for each of sixteen scenes."""

from typing import Any

import numpy as np

from blicket.engine.circuits import CONSTANTS, MINUS_ONE, ONE, ZERO, Circuit
from blicket.engine.cpu.compiling import entry, inlined
from blicket.engine.cpu.lanes import (
    WIDTH,
    all_below,
    highest,
    lane,
    larger,
    larger_magnitude,
    load,
    signed,
    store,
    total,
    zeros,
)
from blicket.engine.cpu.rows import add

Array = np.ndarray
LEAST = 1e-305  # an adjoint below this passes nothing on


def run(circuit: Circuit, weights: Array, outputs: Array, gradients: Array | None = None) -> None:
    """Fills `outputs` [scenes, outputs]. Or, given `gradients` like `weights`, takes `outputs` for their adjoints."""
    memory, back = np.empty(2 * WIDTH * circuit.slots + WIDTH), gradients is not None
    _run(*circuit.wiring, weights, outputs, back, gradients if back else weights, memory)


@entry
def _run(
    inputs: Array,
    starts: Array,
    left: Array,
    right: Array,
    count: Array,
    layers: Array,
    slots_out: Array,
    weights: Array,
    outputs: Array,
    back: bool,
    gradients: Array,
    memory: Array,
) -> None:
    first_node, largest = CONSTANTS + len(inputs), np.finfo(gradients.dtype).max  # 1 / p overflows for a denormal p
    length, aligned = WIDTH * (first_node + len(starts) - 1), (-np.int64(memory.ctypes.data) & 63) // 8
    slots, adjoints = memory[aligned : aligned + length], memory[aligned + length : aligned + 2 * length]
    for constant, value in ((ZERO, 0.0), (ONE, 1.0), (MINUS_ONE, -1.0)):
        store(slots, constant * WIDTH, WIDTH, zeros(slots) + value)
    for first in range(0, len(weights), WIDTH):
        scenes = min(len(weights) - first, WIDTH)
        for k in range(len(inputs)):
            for row in range(WIDTH):
                slots[(CONSTANTS + k) * WIDTH + row] = weights[first + min(row, scenes - 1), inputs[k]]
        _forward(starts, left, right, count, first_node, slots)
        if not back:
            for row in range(scenes):
                for k in range(len(slots_out)):
                    outputs[first + row, k] = min(max(slots[slots_out[k] * WIDTH + row], 0.0), 1.0)
            continue
        for at in range(0, length, WIDTH):
            store(adjoints, at, WIDTH, zeros(slots))
        for row in range(scenes):
            for k in range(len(slots_out)):
                adjoints[slots_out[k] * WIDTH + row] += outputs[first + row, k]
        _backward(starts, left, right, count, first_node, slots, adjoints)
        for row in range(scenes):
            for k in range(len(inputs)):
                gradients[first + row, inputs[k]] = max(min(adjoints[(CONSTANTS + k) * WIDTH + row], largest), -largest)


@inlined
def _at(slots: Array, slot: int) -> Any:
    return load(slots, slot * WIDTH, WIDTH, 0.0)


@inlined
def _forward(starts: Array, left: Array, right: Array, count: Array, first_node: int, slots: Array) -> None:
    for node in range(len(starts) - 1):
        even = odd = zeros(slots)  # two sums, so that one product need not wait for the last
        for run in range(np.uint32(starts[node]), np.uint32(starts[node + 1])):
            a, b, length = np.int64(left[run]), np.int64(right[run]), np.int64(count[run])
            for t in range(0, length - 1, 2):
                even += _at(slots, a + t) * _at(slots, b - t)
                odd += _at(slots, a + t + 1) * _at(slots, b - t - 1)
            if length & 1:
                even += _at(slots, a + length - 1) * _at(slots, b - length + 1)
        store(slots, (first_node + node) * WIDTH, WIDTH, even + odd)


@inlined
def _backward(
    starts: Array, left: Array, right: Array, count: Array, first_node: int, slots: Array, adjoints: Array
) -> None:
    for node in range(len(starts) - 2, -1, -1):
        adjoint = _at(adjoints, first_node + node)
        if all_below(signed(adjoint, 1.0), LEAST):
            continue
        for run in range(np.uint32(starts[node]), np.uint32(starts[node + 1])):
            a, b = np.int64(left[run]), np.int64(right[run])
            for t in range(count[run]):
                add(adjoints, (a + t) * WIDTH, WIDTH, adjoint * _at(slots, b - t))
                add(adjoints, (b - t) * WIDTH, WIDTH, adjoint * _at(slots, a + t))


@entry
def survey(weights: Array, slack: float, pattern: Array) -> bool:
    """As in exact/evaluating.py. `weights` is [scenes, variables * listed]."""
    listed, is_uncertain = pattern.shape[1] - 1, False
    for first in range(0, weights.shape[1], WIDTH):
        count, highs, doubts = weights.shape[1] - first, zeros(weights), zeros(weights)
        lacks = zeros(weights)
        for scene in range(len(weights)):
            own = load(weights, scene * weights.shape[1] + first, count, 0.0)
            highs, lacks, doubts = larger(highs, own), larger(lacks, 1.0 - own), larger(doubts, own * (1.0 - own))
        is_uncertain |= highest(doubts) > 0
        for k in range(min(count, WIDTH)):
            pattern[(first + k) // listed, (first + k) % listed] = lane(highs, k) > 0
            if listed == 1:
                pattern[first + k, 1] = lane(lacks, k) > slack
    for variable in range(len(pattern) if listed != 1 else 0):
        least = 1.0
        for scene in range(len(weights)):
            least = min(least, _row_sum(weights, scene * weights.shape[1] + variable * listed, listed))
        pattern[variable, listed] = 1 - least > slack
    return is_uncertain


@entry
def first_unfit(weights: Array, slack: float) -> int:
    """The first row of [rows, listed] that is no distribution, or -1. With one listed, it need only be from 0 to 1."""
    listed, extreme = weights.shape[1], zeros(weights)
    for at in range(0, weights.size, WIDTH):
        extreme = larger_magnitude(extreme, load(weights, at, weights.size - at, 0.5) - 0.5)
    is_within = all_below(extreme, 0.5 + 1e-6)
    for row in range(len(weights) if slack or not is_within else 0):
        for k in range(0 if is_within else listed):
            if not abs(weights[row, k] - 0.5) < 0.5 + 1e-6:
                return row
        whole = _row_sum(weights, row * listed, listed)
        if slack and whole != 0 and abs(whole - 1) > slack:
            return row
    return -1


@inlined
def _row_sum(weights: Array, start: int, length: int) -> float:
    sums = zeros(weights)
    for at in range(0, length, WIDTH):
        sums += load(weights, start + at, length - at, 0.0)
    return np.float64(total(sums))
