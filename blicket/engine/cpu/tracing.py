"""Reverse-mode differentiation inside a kernel, so that one formula gives both passes.

Arithmetic here takes floats and `Traced` numbers alike. On floats it compiles to the plain sums. On traced numbers,
each result also becomes a node of a trace: doubles, the first of which tells where the next node goes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from blicket.engine.cpu import logs
from blicket.engine.cpu.compiling import OPTIONS, called, inlined
from blicket.engine.cpu.rows import Pointer
from blicket.engine.world import ALMOST_SURE, CERTAIN

Number = Any
NODE = 5  # doubles: its adjoint, then the node and the slope of each of two inputs
SINK, FIRST_NODE = 1, 2  # what is constant sends its adjoint to the first


class Traced(NamedTuple):
    value: float
    node: int
    """Its place in the trace. An input of the whole formula has a negative one, of the caller's choice."""
    trace: Pointer


def _is_traced(*kinds: Any) -> bool:
    return any(getattr(kind, "instance_class", None) is Traced for kind in kinds)


def _either(plain: Callable[..., Any], traced: Callable[..., Any]) -> Any:
    """A function for kernels alone, which is `traced` where its first argument is."""

    def function(*_: Any) -> None: ...

    overload(function, OPTIONS, strict=False)(lambda *kinds: traced if _is_traced(kinds[0]) else plain)
    return function


value_of = _either(lambda x: np.float64(x), lambda x: x.value)
node_of = _either(lambda x: SINK, lambda x: x.node)
is_traced = _either(lambda x: False, lambda x: True)
number_like = _either(lambda x, value, node: np.float64(value), lambda x, value, node: Traced(value, node, x.trace))


@called
def record(trace: Pointer, value: float, x: int, by_x: float, y: int, by_y: float) -> Traced:
    node = int(trace[0])
    trace[0], trace[node] = node + NODE, 0.0
    trace[node + 1], trace[node + 2], trace[node + 3], trace[node + 4] = x, by_x, y, by_y
    return Traced(value, node, trace)


def _unary(function: Any, slope: Callable[[float, float], float]) -> Any:
    """`slope` takes the argument and the result."""
    slope = inlined(slope)

    def traced(x: Traced) -> Traced:
        result = function(x.value)
        return record(x.trace, result, x.node, slope(x.value, result), SINK, 0.0)

    return _either(lambda x: function(x), traced)


def _binary(function: Any, slopes: Callable[..., tuple[float, float]], *names: Any) -> None:
    """Teaches a function of two floats, and any other `names` for it, to take traced numbers."""
    slopes = inlined(slopes)

    def choose(x: Any, y: Any) -> Any:
        if not _is_traced(x, y):
            return None
        which = 0 if _is_traced(x) else 1

        def traced(x: Any, y: Any) -> Any:
            result = function(value_of(x), value_of(y))
            by_x, by_y = slopes(value_of(x), value_of(y), result)
            return record((x, y)[which].trace, result, node_of(x), by_x, node_of(y), by_y)

        return traced

    for name in names:
        overload(name, OPTIONS, strict=False)(choose)


def log_add(x: Number, y: Number) -> Number: ...


def maximum(x: Number, y: Number) -> Number: ...


overload(log_add, OPTIONS)(lambda x, y: None if _is_traced(x, y) else lambda x, y: logs.log_add(x, y))
overload(maximum, OPTIONS)(lambda x, y: None if _is_traced(x, y) else lambda x, y: max(x, y))
_binary(operator.add, lambda x, y, z: (1.0, 1.0), operator.add, operator.iadd)
_binary(operator.sub, lambda x, y, z: (1.0, -1.0), operator.sub)
_binary(operator.mul, lambda x, y, z: (y, x), operator.mul)
_binary(operator.truediv, lambda x, y, z: (1 / y, -z / y), operator.truediv)
_binary(log_add, lambda x, y, z: (logs.share(x - z), logs.share(y - z)), log_add)
_binary(maximum, lambda x, y, z: (1.0, 0.0) if x >= y else (0.0, 1.0), maximum)

sqrt = _unary(math.sqrt, lambda x, y: 0.5 / y)
chance = _unary(logs.share, lambda x, y: y)
complement = _unary(logs.complement, lambda x, y: 0.0 if x > ALMOST_SURE else -math.exp(x - y))
negation = _unary(logs.negation, lambda x, y: 0.0 if x > CERTAIN else -math.exp(x - y))
log_sigmoid = _unary(inlined(lambda x: min(x, 0.0) - logs.log1p_exp(-abs(x))), lambda x, y: logs.share(y - x))
capped = _unary(inlined(lambda x: min(x, 0.0)), lambda x, y: 1.0)  # what only rounding takes past 1
