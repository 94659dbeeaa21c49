"""Whether there are fewer gains than losses, or as many, where each object is a gain, a loss or neither.

A row holds the log probability of each balance after some objects: from all losses up to all gains. Lanes run along it.
"""

import math

import numpy as np

from blicket.engine.cpu import lanes, logs
from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.lane_logs import ABSENT, doubles, log, log_sum, one_minus, share
from blicket.engine.cpu.lanes import WIDTH, address, larger, load, smaller, store
from blicket.engine.cpu.rows import Pointer
from blicket.engine.world import ALMOST_SURE, NEVER

Array = np.ndarray
MARGIN = 2  # of ABSENT, before each row
LEAST_NEITHER = math.log(-ALMOST_SURE) + 1e-9  # below this it is held, and has no gradient


@inlined
def room(size: int, backward: bool) -> int:
    """The doubles that a pass needs. Going back, it keeps every row."""
    return (2 * size + 2 * WIDTH) * (size + 3 if backward else 2)


@called
def _last_row(gains: Array, losses: Array, neither: Pointer, row: Pointer, stride: int) -> Pointer:
    """Each row lies `stride` after the one before it, which may be 0."""
    size = len(gains)
    for at in range(0, size, WIDTH):
        gain, loss = doubles(gains, at, size - at), doubles(losses, at, size - at)
        rest = one_minus(larger(gain, loss)) - share(smaller(gain, loss))
        store(neither, at, WIDTH, log(larger(rest, -ALMOST_SURE)))
    row[-2], row[-1], row[0] = ABSENT, ABSENT, 0.0
    for i in range(size):
        new, length = address(row, stride), 2 * i + 1
        for at in range((length + 1) & -WIDTH, -1, -WIDTH):
            lost = doubles(row, at, length - at) + losses[i]
            kept = doubles(row, at - 1, length + 1 - at) + neither[i]
            gained = doubles(row, at - 2, length + 2 - at) + gains[i]
            top = larger(larger(lost, gained), kept)
            store(new, at, WIDTH, top + log(share(lost - top) + share(kept - top) + share(gained - top)))
        new[-2], new[-1], row = ABSENT, ABSENT, new
    return row


@called
def _no_and_yes(row: Pointer, size: int, same: bool) -> tuple[float, float]:
    fewer, even, more = log_sum(row, size), row[size], log_sum(address(row, size + 1), size)
    return (logs.log_add(fewer, more), even) if same else (logs.log_add(even, more), fewer)


@called
def balance(gains: Array, losses: Array, same: bool, truth: Array, memory: Pointer) -> None:
    size = len(gains)
    no, yes = _no_and_yes(_last_row(gains, losses, memory, address(memory, size + WIDTH + MARGIN), 0), size, same)
    truth[0], truth[1] = min(max(no, NEVER), 0.0), min(max(yes, NEVER), 0.0)


@called
def balance_backward(
    gains: Array, losses: Array, same: bool, adjoint: Array, to_gains: Array, to_losses: Array, memory: Pointer
) -> None:
    size = len(gains)
    stride = 2 * size + 2 * WIDTH
    neither, to_row = memory, address(memory, stride)
    row = _last_row(gains, losses, neither, address(memory, 2 * stride + MARGIN), stride)
    no, yes = _no_and_yes(row, size, same)
    for k in range(2 * size + 1):
        holds = k == size if same else k < size
        weight = adjoint[int(holds)]
        to_row[k] = weight * logs.share(row[k] - (yes if holds else no)) if weight else 0.0
    for i in range(size - 1, -1, -1):
        new, row, length = row, address(row, -stride), 2 * i + 1
        to_loss = to_neither = to_gain = 0.0
        for at in range(0, length, WIDTH):
            old, count = doubles(row, at, length - at), length - at
            lost = load(to_row, at, count, 0.0) * share(old + losses[i] - load(new, at, count, 0.0))
            kept = load(to_row, at + 1, count, 0.0) * share(old + neither[i] - load(new, at + 1, count, 0.0))
            gained = load(to_row, at + 2, count, 0.0) * share(old + gains[i] - load(new, at + 2, count, 0.0))
            store(to_row, at, WIDTH, lost + kept + gained)
            to_loss, to_gain = to_loss + lanes.total(lost), to_gain + lanes.total(gained)
            to_neither += lanes.total(kept)
        to_rest = to_neither * math.exp(-neither[i]) if neither[i] > LEAST_NEITHER else 0.0
        to_gains[i] += to_gain - to_rest * logs.share(gains[i])
        to_losses[i] += to_loss - to_rest * logs.share(losses[i])
