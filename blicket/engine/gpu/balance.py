"""Whether there are fewer gains than losses, or as many, where each object is a gain, a loss or neither.

Row i of the step's table holds the log probability of each balance after i objects: from all losses up to all gains.
"""

import triton
import triton.language as tl

from blicket.engine import instructions as ops
from blicket.engine import world
from blicket.engine.gpu import logs
from blicket.engine.gpu.counting import write_truth_of
from blicket.engine.gpu.logs import ABSENT
from blicket.engine.gpu.registers import (
    Register,
    Step,
    add,
    add_at,
    adjoint,
    adjoint_at,
    item,
    part_of,
    read,
    write,
    zeros,
)


@triton.jit
def _cells(step: Step, i: tl.tensor, at: tl.tensor) -> Register:
    """Those of row i from `at`, which may lie before its start."""
    place = at + step.lane
    return part_of(step, step.work, i * (2 * step.size + 1) + at, (place >= 0) & (place <= 2 * i))


@triton.jit
def _move(step: Step, i: tl.tensor, back: tl.constexpr) -> None:
    """From row i to the next."""
    gain, loss = item(step.a, i), item(step.b, i)
    rest = logs.one_minus(tl.maximum(gain, loss)) - logs.share(tl.minimum(gain, loss))
    neither = tl.log(logs.clamp(rest, -world.ALMOST_SURE, 1.0))
    for at in range(0, 2 * i + 3, step.lane.shape[0]):
        new, old = _cells(step, i + 1, at), (_cells(step, i, at), _cells(step, i, at - 1), _cells(step, i, at - 2))
        terms = read(old[0]) + loss, read(old[1]) + neither, read(old[2]) + gain
        if back:
            to_loss = adjoint(new) * logs.share(terms[0] - read(new))
            to_neither = adjoint(new) * logs.share(terms[1] - read(new))
            to_gain = adjoint(new) * logs.share(terms[2] - read(new))
            add(old[0], to_loss)
            add(old[1], to_neither)
            add(old[2], to_gain)
            to_rest = tl.where(rest > -1.000001 * world.ALMOST_SURE, tl.sum(to_neither, 0) * tl.exp(-neither), 0.0)
            add_at(step.a, i, tl.sum(to_gain, 0) - to_rest * logs.share(gain))
            add_at(step.b, i, tl.sum(to_loss, 0) - to_rest * logs.share(loss))
        else:
            write(new, logs.log_add(logs.log_add(terms[0], terms[1]), terms[2]))


@triton.jit
def _settle(step: Step, back: tl.constexpr) -> None:
    """From the last row to the truth."""
    noes, ayes = zeros(step) + ABSENT, zeros(step) + ABSENT
    for at in range(0, 2 * step.size + 1, step.lane.shape[0]):
        last, place = _cells(step, step.size, at), at + step.lane
        holds = tl.where(step.op == ops.AS_MANY, place == step.size, place < step.size)
        if back:
            weights = tl.where(holds, adjoint_at(step.out, 1), adjoint_at(step.out, 0))
            add(last, weights * logs.share(read(last) - tl.where(holds, item(step.out, 1), item(step.out, 0))))
        else:
            noes = logs.log_add(noes, tl.where(holds, ABSENT, read(last)))
            ayes = logs.log_add(ayes, tl.where(holds, read(last), ABSENT))
    if not back:
        write_truth_of(step, noes, ayes)


@triton.jit
def balance(step: Step, back: tl.constexpr) -> None:
    if back:
        _settle(step, True)
    else:
        write(_cells(step, 0, 0), zeros(step))
    tl.debug_barrier()
    for taken in range(step.size):
        _move(step, step.size - 1 - taken if back else taken, back)
        tl.debug_barrier()
    if not back:
        _settle(step, False)
