"""What a rare instruction's formula reads and writes. Going forward its numbers are floats, and going back traced."""

from typing import NamedTuple

from blicket.engine.cpu.compiling import called, inlined
from blicket.engine.cpu.rows import Pointer
from blicket.engine.cpu.tracing import NODE, SINK, Number, is_traced, node_of, number_like, value_of
from blicket.engine.world import NEVER


class Step(NamedTuple):
    op: int
    word: int
    soft: int
    size: int
    """Of the scene."""
    row_count: int
    """Of scores that it reads: a row for each anchor, or for each value."""
    a: int
    """Where the register starts. Likewise `b` and `out`."""
    b: int
    out: int
    a_width: int
    width: int
    registers: Pointer
    adjoints: Pointer
    scores: Pointer
    score_adjoints: Pointer
    rows: Pointer
    """Doubles: where each row starts among the scores."""
    kept: Pointer
    trace: Pointer
    zero: Number


@inlined
def constant(step: Step, value: float) -> Number:
    return number_like(step.zero, value, SINK)


@inlined
def _register(step: Step, place: int) -> Number:
    return number_like(step.zero, value_of(step.registers[place]), -1 - 2 * place)


@inlined
def first(step: Step, i: int) -> Number:
    return _register(step, step.a + i)


@inlined
def second(step: Step, i: int) -> Number:
    return _register(step, step.b + i)


@inlined
def score(step: Step, row: int, i: int) -> Number:
    """One that is held at NEVER has no gradient."""
    place = int(step.rows[row]) + i
    value = value_of(step.scores[place])
    return number_like(step.zero, value, -2 - 2 * place if value > NEVER else SINK)


@inlined
def keep(step: Step, place: int, number: Number) -> None:
    step.kept[2 * place], step.kept[2 * place + 1] = value_of(number), node_of(number)


@inlined
def kept(step: Step, place: int) -> Number:
    return number_like(step.zero, step.kept[2 * place], int(step.kept[2 * place + 1]))


@inlined
def send(step: Step, node: int, adjoint: float) -> None:
    if node >= 0:
        step.trace[node] += adjoint
    else:
        (step.score_adjoints if ~node & 1 else step.adjoints)[~node >> 1] += adjoint


@inlined
def give(step: Step, place: int, number: Number) -> None:
    """Write an entry of the register or, going back, take its adjoint."""
    if is_traced(step.zero):
        send(step, node_of(number), step.adjoints[step.out + place])
    else:
        step.registers[step.out + place] = value_of(number)


@called
def unwind(step: Step, mark: int) -> None:
    """Pass on the adjoints of the nodes from the mark on, and free their room."""
    trace = step.trace
    for node in range(int(trace[0]) - NODE, mark - 1, -NODE):
        if trace[node]:
            send(step, int(trace[node + 1]), trace[node] * trace[node + 2])
            send(step, int(trace[node + 3]), trace[node] * trace[node + 4])
    trace[0] = mark
