"""Evaluating an arithmetic circuit, with a lane for each of sixteen scenes."""

import threading
from typing import Any

import numpy as np

from blicket.engine.circuits import CONSTANTS, MINUS_ONE, ONE, ZERO, Circuit, Wiring
from blicket.engine.cpu.compiling import entry, inlined
from blicket.engine.cpu.lanes import (
    WIDTH,
    address,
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
from blicket.engine.cpu.rows import Pointer, add
from blicket.engine.world import LEAST_CHANCE

Array = np.ndarray
LEAST = 1e-305  # an adjoint below this passes nothing on
MOST_KEPT = 2**18  # numbers. A larger circuit is evaluated again on the way back.

_rooms = threading.local()


def forward(circuit: Circuit, weights: Array) -> tuple[Array, Array | None]:
    """The outputs [scenes, outputs]. Then all the scenes' slots, if they are few enough to keep for `backward`."""
    blocks, length = -(-len(weights) // WIDTH), WIDTH * circuit.slots
    is_kept, outputs = blocks * length <= MOST_KEPT, np.empty((len(weights), len(circuit.wiring.outputs)))
    memory = np.empty(length * blocks + WIDTH) if is_kept else _room("slots", length)
    _forward(*circuit.wiring, weights, outputs, memory, length * is_kept)
    return outputs, memory if is_kept else None


def backward(circuit: Circuit, weights: Array, adjoints: Array, kept: Array | None) -> Array:
    """The weights' gradients, from the outputs' adjoints."""
    gradients, length = np.zeros(weights.shape, weights.dtype), WIDTH * circuit.slots
    memory, stride = (_room("slots", length), 0) if kept is None else (kept, length)
    _backward(*circuit.wiring, weights, adjoints, memory, stride, _room("adjoints", length), gradients)
    return gradients


def _room(name: str, length: int) -> Array:
    """This thread's, from call to call, since fresh pages would cost more than the arithmetic on them."""
    if len(room := getattr(_rooms, name, ())) < length + WIDTH:
        setattr(_rooms, name, room := np.empty(length + WIDTH))
    return np.asarray(room[: length + WIDTH])


@entry
def _forward(
    inputs: Array, starts: Array, left: Array, right: Array, count: Array, layers: Array, ends: Array,
    weights: Array, outputs: Array, memory: Array, stride: int,
) -> None:  # fmt: skip
    """Each sixteen scenes have their slots `stride` further on in `memory`."""
    wiring = Wiring(inputs, starts, left, right, count, layers, ends)
    for first in range(0, len(weights), WIDTH):
        slots = _aligned(memory, first // WIDTH * stride)
        fill(wiring, weights, first, slots)
        for row in range(min(len(weights) - first, WIDTH)):
            for k in range(len(ends)):
                outputs[first + row, k] = min(max(slots[ends[k] * WIDTH + row], 0.0), 1.0)


@entry
def _backward(
    inputs: Array, starts: Array, left: Array, right: Array, count: Array, layers: Array, ends: Array,
    weights: Array, to_outputs: Array, memory: Array, stride: int, room: Array, gradients: Array,
) -> None:  # fmt: skip
    """With no `stride`, the slots were not kept, and are filled again."""
    wiring, adjoints = Wiring(inputs, starts, left, right, count, layers, ends), _aligned(room, 0)
    largest = np.finfo(gradients.dtype).max  # 1 / p overflows for a denormal p
    for first in range(0, len(weights), WIDTH):
        slots, rows = _aligned(memory, first // WIDTH * stride), min(len(weights) - first, WIDTH)
        if not stride:
            fill(wiring, weights, first, slots)
        for place in range(0, len(room) - WIDTH, WIDTH):
            store(adjoints, place, WIDTH, zeros(room))
        for row in range(rows):
            for k in range(len(ends)):
                adjoints[ends[k] * WIDTH + row] += to_outputs[first + row, k]
        _pass_back(wiring, slots, adjoints)
        for row in range(rows):
            for k in range(len(inputs)):
                gradient = adjoints[(CONSTANTS + k) * WIDTH + row]
                gradients[first + row, inputs[k]] = max(min(gradient, largest), -largest)


@inlined
def _aligned(memory: Array, start: int) -> Pointer:
    """So that no slot straddles a cache line."""
    return address(memory, start + (-np.int64(memory.ctypes.data) & 63) // 8)


@inlined
def at(slots: Pointer, slot: int) -> Any:
    return load(slots, slot * WIDTH, WIDTH, 0.0)


@inlined
def fill(wiring: Wiring, weights: Array, first: int, slots: Pointer) -> None:
    inputs, starts, left, right, count = wiring[:5]
    for constant, value in ((ZERO, 0.0), (ONE, 1.0), (MINUS_ONE, -1.0)):
        store(slots, constant * WIDTH, WIDTH, zeros(slots) + value)
    for row in range(WIDTH):
        own = address(weights, min(first + row, len(weights) - 1) * weights.shape[1])
        for k in range(len(inputs)):
            slots[(CONSTANTS + k) * WIDTH + row] = own[inputs[k]]
    run = np.uint32(0)
    for node in range(len(starts) - 1):
        even, odd, end = zeros(slots), zeros(slots), np.uint32(starts[np.uint64(node + 1)])
        while run < end:
            a, b, length = np.int64(left[run]), np.int64(right[run]), count[run]
            even += at(slots, a) * at(slots, b)
            if length > 1:  # two sums, so that one product need not wait for the last
                for t in range(1, length - 1, 2):
                    odd += at(slots, a + t) * at(slots, b - t)
                    even += at(slots, a + t + 1) * at(slots, b - t - 1)
                if length % 2 == 0:
                    odd += at(slots, a + length - 1) * at(slots, b - length + 1)
            run = np.uint32(run + 1)
        store(slots, (CONSTANTS + len(inputs) + node) * WIDTH, WIDTH, even + odd)


@inlined
def _pass_back(wiring: Wiring, slots: Pointer, adjoints: Pointer) -> None:
    inputs, starts, left, right, count = wiring[:5]
    for node in range(len(starts) - 2, -1, -1):
        adjoint, run = at(adjoints, CONSTANTS + len(inputs) + node), np.uint32(starts[np.uint64(node)])
        end = np.uint32(starts[np.uint64(node + 1)])
        if all_below(signed(adjoint, 1.0), LEAST):  # a loss needs few of the outcomes
            continue
        while run < end:
            a, b, last = np.int64(left[run]), np.int64(right[run]), np.int64(left[run]) + count[run] - 1
            while True:
                add(adjoints, a * WIDTH, WIDTH, adjoint * at(slots, b))
                add(adjoints, b * WIDTH, WIDTH, adjoint * at(slots, a))
                if a == last:
                    break
                a, b = a + 1, b - 1
            run = np.uint32(run + 1)


@entry
def loss(outputs: Array, places: Array, count: int, slopes: Array) -> float:
    """Minus the logarithms at the places, summed, over `count`. NaN if one is missing or too small.

    `slopes` starts at 0, and gets the derivatives by the outputs.
    """
    whole = 0.0
    for scene in range(len(places)):
        if places[scene] < 0 or outputs[scene, places[scene]] < LEAST_CHANCE:
            return np.nan
        whole += np.log(outputs[scene, places[scene]])
        slopes[scene, places[scene]] = -1 / (outputs[scene, places[scene]] * count)
    return -whole / count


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
    for place in range(0, weights.size, WIDTH):
        extreme = larger_magnitude(extreme, load(weights, place, weights.size - place, 0.5) - 0.5)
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
    for place in range(0, length, WIDTH):
        sums += load(weights, start + place, length - place, 0.0)
    return np.float64(total(sums))
