"""The instructions that combine two sets, object by object; and their backward pass."""

import numpy as np

from blicket.engine.cpu.compiling import inlined
from blicket.engine.cpu.logs import complement, log_add, negation, one_minus, share
from blicket.engine.instructions import AND, EXCLUDE, OR, PLUS
from blicket.engine.world import CERTAIN

Array = np.ndarray


@inlined
def combine(op: int, a: Array, b: Array, out: Array) -> None:
    for i in range(len(out)):
        if op == AND:
            out[i] = a[i] + b[i]
        elif op == OR:
            out[i] = min(log_add(a[i], complement(a[i]) + b[i]), 0.0)
        elif op == EXCLUDE:
            out[i] = a[i] + negation(b[i])
        elif op == PLUS:
            out[i] = log_add(a[i], b[i])
        else:
            out[i] = a[i] - max(b[i], 0.0)


@inlined
def combine_backward(op: int, a: Array, b: Array, out: Array, adjoint: Array, to_a: Array, to_b: Array) -> None:
    for i in range(len(out)):
        if op == AND:
            by_a, by_b = 1.0, 1.0
        elif op == OR:
            by_a, by_b = share(a[i] - out[i]) * one_minus(b[i]), share(b[i] - out[i]) * one_minus(a[i])
        elif op == EXCLUDE:
            by_a, by_b = 1.0, 0.0 if b[i] > CERTAIN else -share(b[i]) / one_minus(b[i])
        elif op == PLUS:
            by_a, by_b = share(a[i] - out[i]), share(b[i] - out[i])
        else:
            by_a, by_b = 1.0, -1.0 if b[i] > 0 else 0.0
        to_a[i] += adjoint[i] * by_a
        to_b[i] += adjoint[i] * by_b
