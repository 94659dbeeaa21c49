"""The instructions that combine two sets, object by object; and their backward pass."""

import numpy as np

from blicket.engine.cpu.compiling import called
from blicket.engine.cpu.lane_logs import complement, doubles, log_add, one_minus, share
from blicket.engine.cpu.lanes import WIDTH, larger, load, smaller, store, where_positive, widened
from blicket.engine.cpu.rows import add
from blicket.engine.instructions import AND, EXCLUDE, OR, PLUS
from blicket.engine.world import CERTAIN, NEVER

Array = np.ndarray


@called
def combine(op: int, first: Array, second: Array, out: Array) -> None:
    for at in range(0, len(out), WIDTH):
        count = len(out) - at
        a, b = doubles(first, at, count), doubles(second, at, count)
        if op == AND:
            both = a + b
        elif op == OR:
            both = smaller(log_add(a, complement(a) + b), 0.0)
        elif op == EXCLUDE:
            both = a + (smaller(complement(b), where_positive(b - CERTAIN, NEVER)))
        elif op == PLUS:
            both = log_add(a, b)
        else:
            both = a - larger(b, 0.0)
        store(out, at, count, both)


@called
def combine_backward(
    op: int, first: Array, second: Array, out: Array, adjoint: Array, to_first: Array, to_second: Array
) -> None:
    for at in range(0, len(out), WIDTH):
        count = len(out) - at
        a, b, both = doubles(first, at, count), doubles(second, at, count), doubles(out, at, count)
        to_a = to_b = widened(load(adjoint, at, count, 0.0))
        if op == OR or op == PLUS:  # noqa: SIM109
            to_a, to_b = to_a * share(a - both), to_b * share(b - both)
            if op == OR:
                to_a, to_b = to_a * one_minus(b), to_b * one_minus(a)
        elif op == EXCLUDE:
            to_b = where_positive(CERTAIN - b, 0.0 - to_b * share(b) / one_minus(b))
        elif op != AND:
            to_b = where_positive(b, 0.0 - to_b)
        add(to_first, at, count, to_a)
        add(to_second, at, count, to_b)
