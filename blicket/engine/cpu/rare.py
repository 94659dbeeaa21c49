"""The kernel of the rare instructions. The passes call it by its address, so it is compiled only if a tape needs it."""

from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types

from blicket.engine import instructions as ops
from blicket.engine.cpu import formulas
from blicket.engine.cpu.compiling import callback, called, inlined
from blicket.engine.cpu.lanes import address, call, keep_out_of_line
from blicket.engine.cpu.memo import NO_ANCHOR, Arrays, Memo, Place, find_row, scored
from blicket.engine.cpu.rows import Pointer
from blicket.engine.cpu.steps import Step, constant, first, give, keep, kept, second, send, unwind
from blicket.engine.cpu.tracing import FIRST_NODE, NODE, SINK, Number, Traced, is_traced, node_of, value_of
from blicket.engine.tape import Code, Tape

Array = np.ndarray
READS_PAIRS, READS_VALUES = (
    sum(1 << int(op) for op in mask.nonzero()[0]) for mask in (ops.READS_ALL_PAIRS, ops.READS_ALL_VALUES)
)
NUMBER_COUNT = Step._fields.index("registers")
MOST_NODES = 32  # that a formula traces for each number that it keeps


def room(tape: Tape, back: bool) -> int:
    """The doubles that the tape's rare instructions need."""
    code, size = tape.code, tape.largest_scene
    values = np.diff(code.value_starts)[code.word[ops.READS_ALL_VALUES[code.op]]].max(initial=0)
    links = min(code.word[code.op == ops.NUMBER].max(initial=0), size)
    numbers = (size + 2) * (values + 2) + tape.widest_register
    return int(3 * numbers + (NODE * (MOST_NODES * numbers + 3 * size * links) if back else 0))


@called
def execute(
    code: Code, world: Arrays, memo: Memo, place: Place, soft: bool, registers: Array, adjoints: Array, step: int
) -> None:
    """Scores the rows that the instruction reads, and calls the kernel of this pass."""
    keep_out_of_line()
    op, word, a, b = np.int64(code.op[step]), np.int64(code.word[step]), code.a[step], code.b[step]
    values = READS_VALUES >> op & 1
    first_value = code.value_starts[word] if values else 0
    count = code.value_starts[word + 1] - first_value if values else place.size * (READS_PAIRS >> op & 1)
    for k in range(count):
        own, anchor = (np.int64(code.values[first_value + k]), NO_ANCHOR) if values else (word, k)
        scored(world, memo, place, own, anchor, 0, place.size)
        memo.work[k] = find_row(world, memo, place, own, anchor)
    starts = np.int64(code.offset[a]), np.int64(code.offset[b]), np.int64(code.offset[step])
    widths = np.int64(code.width[a]), np.int64(code.width[step])
    numbers = (op, word, np.int64(soft), place.size, np.int64(count)) + starts + widths  # noqa: RUF005
    arrays = address(registers, 0), address(adjoints, 0), address(memo.scores, 0), address(memo.adjoints, 0)
    call(memo.rare_kernel, (numbers, arrays, address(memo.work, 0)))


@cache
def kernel(dtype: np.dtype, back: bool) -> Any:
    arguments = types.UniTuple(types.int64, NUMBER_COUNT), types.UniTuple(types.CPointer(from_dtype(dtype)), 4)
    return callback(_backward if back else _forward, types.void(*arguments, types.CPointer(types.float64)))


def _forward(numbers: tuple[int, ...], arrays: tuple[Pointer, ...], work: Pointer) -> None:
    _run(Step(*numbers, *arrays, *_divided(numbers, work), 0.0))  # type: ignore[call-arg]


def _backward(numbers: tuple[int, ...], arrays: tuple[Pointer, ...], work: Pointer) -> None:
    parts = _divided(numbers, work)
    step = Step(*numbers, *arrays, *parts, Traced(0.0, SINK, parts[2]))  # type: ignore[call-arg]
    _run(step)
    unwind(step, FIRST_NODE)


@inlined
def _divided(numbers: tuple[int, ...], work: Pointer) -> tuple[Pointer, Pointer, Pointer]:
    """The step's rows, what it keeps, and its trace."""
    op, _, _, size, rows, _, _, _, _, width = numbers
    trace = address(work, rows + 2 * ((size + 1) * (rows * (READS_VALUES >> op & 1) + 1) + width))
    trace[0], trace[SINK] = FIRST_NODE, 0.0
    return work, address(work, rows), trace


@called
def _run(step: Step) -> None:
    op = step.op
    if READS_VALUES >> op & 1:
        formulas.keep_having(step)
    if op == ops.FIRSTS:
        formulas.firsts(step)
    elif op == ops.SHARED:
        formulas.shared(step)
    elif op in (ops.MOST_COMMON, ops.LEAST_COMMON):
        formulas.most_or_least_common(step)
    elif op == ops.CHOOSE:
        formulas.choose(step)
    elif op in (ops.MIDDLE, ops.BETWEEN):
        _by_total_distances(step)
    else:
        for i in range(step.size if op in (ops.HIGHEST, ops.LOWEST) else 0):
            keep(step, i, second(step, i) * (1.0 if op == ops.LOWEST else -1.0))
        _give_each(step)


@called
def _by_total_distances(step: Step) -> None:
    """All pairs would make a long trace. So the totals come in as inputs, and are traced again once they have
    their adjoints.
    """
    for j in range(step.size):
        mark = step.trace[0]
        total = value_of(formulas.total_distance(step, j))
        step.trace[0] = mark
        keep(step, j, constant(step, total) + 0.0)  # the sum has a node of its own
    mark = int(step.trace[0])
    if step.op == ops.MIDDLE:
        _give_each(step)
    else:
        formulas.between(step)
    if is_traced(step.zero):
        unwind(step, mark)
        for j in range(step.size):
            send(step, node_of(formulas.total_distance(step, j)), step.trace[node_of(kept(step, j))])
            unwind(step, mark)


@called
def _give_each(step: Step) -> None:
    mark = int(step.trace[0])
    for j in range(step.width):
        if not is_traced(step.zero):
            give(step, j, _entry(step, j))
        elif step.adjoints[step.out + j]:
            give(step, j, _entry(step, j))
            unwind(step, mark)


@called
def _entry(step: Step, j: int) -> Number:
    op = step.op
    if op == ops.RELATE_ANY:
        return formulas.relate_any(step, j)
    if op == ops.RELATE_AT_LEAST:
        return formulas.relate_at_least(step, j)
    if op == ops.EXTREME:
        return formulas.extreme(step, j)
    if op == ops.SIDE:
        return formulas.side(step, j)
    if op == ops.DIFFERENCE:
        return formulas.difference(step, j)
    if op in (ops.AT_LEAST, ops.EQUALS):
        return formulas.compare_with_number(step, j)
    if op == ops.JOIN:
        return first(step, j) if j < step.a_width else second(step, j - step.a_width)
    return formulas.cheapest(step, j)
