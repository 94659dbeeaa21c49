"""The kernel that walks a tape, an instance for each program, and the one that reads off the answers.

A hard pick's relations are scored during the walk, since only then is their anchor known.
"""

import math

import triton
import triton.language as tl

from blicket.engine import instructions as ops
from blicket.engine import world
from blicket.engine.gpu import balance, counting, sets, values
from blicket.engine.gpu.plan import Tables
from blicket.engine.gpu.registers import Register, Step, write, zeros
from blicket.engine.gpu.scoring import Arrays, Form, Memory, score_request, tile_at

PROGRAMS_AT_ONCE = tl.constexpr(128)


@triton.jit
def _register(tables: Tables, memory: Memory, instruction: tl.tensor, lane: tl.tensor) -> Register:
    at = tl.maximum(instruction, 0)  # an absent input is never read
    offset, width = tl.load(tables.offset + at), tl.load(tables.width + at).to(tl.int32)
    return Register(memory.registers + offset, memory.adjoints + offset, lane, lane < width)


@triton.jit
def _step(tables: Tables, memory: Memory, instruction: tl.tensor, size: tl.tensor, lanes: tl.constexpr) -> Step:
    lane, source, a = tl.arange(0, lanes), tl.load(tables.source + instruction), tl.load(tables.a + instruction)
    work = tl.load(tables.work + instruction)
    return Step(
        tl.load(tables.op + instruction).to(tl.int32),
        tl.load(tables.operand + instruction).to(tl.int32),
        size,
        lane,
        _register(tables, memory, instruction, lane),
        _register(tables, memory, a, lane),
        _register(tables, memory, tl.load(tables.b + instruction), lane),
        tl.load(tables.width + tl.maximum(a, 0)).to(tl.int32),
        Register(memory.scores + source, memory.score_adjoints + source, lane, lane < size),
        Register(memory.registers + work, memory.adjoints + work, lane, lane < size),
    )


@triton.jit
def _execute(step: Step, soft: tl.constexpr, further: tl.constexpr, back: tl.constexpr) -> None:
    op = step.op
    if op == ops.FILTER:
        sets.intersect(step, step.scores, back)
    elif op == ops.ALL:
        if not back:
            write(step.out, zeros(step))
    elif op == ops.PICK:
        if soft:
            sets.pick_softly(step, back)
    elif op == ops.RELATE:
        if soft:
            sets.relate_softly(step, back)
        else:
            sets.copy(step.scores, step.out, back)
    elif op == ops.QUERY:
        values.query(step, back)
    elif op == ops.COUNT:
        counting.count(step, step.a, step.out, back)
    elif op == ops.EXIST:
        counting.exist(step, back)
    elif op == ops.AND:
        sets.intersect(step, step.b, back)
    elif op == ops.OR:
        sets.unite(step, back)
    elif (op == ops.SAME) | (op == ops.LESS) | (op == ops.BOTH) | (op == ops.EITHER):
        if back:
            counting.compare_backward(step)
        else:
            counting.compare(step)
    elif op == ops.VERIFY:
        sets.copy(Register(step.scores.logs, step.scores.adjoints, step.lane, step.out.live), step.out, back)
    elif (op == ops.NTH) | (op == ops.NUMBER):
        if not back:
            write(step.out, tl.where(step.lane == step.operand, zeros(step), world.NEVER))
    elif op == ops.EXCLUDE:
        sets.exclude(step, back)
    elif op == ops.PLUS:
        sets.plus(step, back)
    elif op == ops.SCALED:
        sets.scaled(step, back)
    elif op == ops.COINCIDE:
        if not back:
            sets.coincide(step)
    elif (op == ops.FEWER) | (op == ops.AS_MANY):
        balance.balance(step, back)
    elif further:
        _execute_further(step, soft, back)


@triton.jit
def _execute_further(step: Step, soft: tl.constexpr, back: tl.constexpr) -> None:
    """Compiled only for the tapes that have a rare instruction."""
    op = step.op
    if op == ops.RELATE_ANY:
        sets.relate_any(step, back)
    elif op == ops.RELATE_AT_LEAST:
        counting.relate_at_least(step, back)
    elif op == ops.EXTREME:
        sets.extreme(step, back)
    elif op == ops.SIDE:
        sets.side(step, back)
    elif (op == ops.HIGHEST) | (op == ops.LOWEST):
        sets.highest_or_lowest(step, soft, back)
    elif op == ops.MIDDLE:
        sets.middle(step, soft, back)
    elif op == ops.BETWEEN:
        sets.between(step, soft, back)
    elif op == ops.FIRSTS:
        values.firsts(step, back)
    elif op == ops.SHARED:
        values.shared(step, back)
    elif (op == ops.MOST_COMMON) | (op == ops.LEAST_COMMON):
        values.most_or_least_common(step, back)
    elif op == ops.DIFFERENCE:
        if back:
            counting.compare_backward(step)
        else:
            counting.difference(step)
    elif (op == ops.AT_LEAST) | (op == ops.EQUALS):
        counting.compare_with_number(step, back)
    elif op == ops.JOIN:
        counting.join(step, back)
    elif op == ops.CHOOSE:
        counting.choose(step, back)


@triton.jit
def walk(
    tables: Tables,
    arrays: Arrays,
    memory: Memory,
    programs: tl.tensor,
    form: Form,
    lanes: tl.constexpr,
    soft: tl.constexpr,
    further: tl.constexpr,
    back: tl.constexpr,
    version: tl.constexpr,
) -> None:
    """A hard pick's object is known only here, so its relations are scored on the way."""
    program = tl.load(programs + tl.program_id(0))
    first, end = tl.load(tables.start + program), tl.load(tables.start + program + 1)
    scene = tl.load(tables.scene + program)
    size = tile_at(tables, scene, 0, form).size
    for taken in range(end - first):
        instruction = end - 1 - taken if back else first + taken
        step = _step(tables, memory, instruction, size, lanes)
        if not soft and not back:
            if step.op == ops.PICK:
                tl.store(memory.picks + instruction, sets.pick_likeliest(step))
            elif step.op == ops.RELATE:
                for start in range(0, size, form.tile):
                    score_request(tables, arrays, memory, tile_at(tables, scene, start, form), step.operand, True, form)
                tl.debug_barrier()
        _execute(step, soft, further, back)
        tl.debug_barrier()  # the next instruction's lanes may read what other threads wrote


@triton.jit(do_not_specialize=["count"])
def choose(
    ends: tl.tensor, starts: tl.tensor, answers: tl.tensor, choices: tl.tensor, count: tl.int32, version: tl.constexpr
) -> None:
    """The first of the likeliest answers, except that a count is 0 just where "is there one" would be answered no.

    `ends` holds each program's last op.
    """
    program = tl.program_id(0).to(tl.int64) * PROGRAMS_AT_ONCE + tl.arange(0, PROGRAMS_AT_ONCE)
    live = program < count
    op, start = tl.load(ends + program, live, 0), tl.load(starts + program, live, 0)
    width = (tl.load(starts + program + 1, live, 0) - start).to(tl.int32)
    top, best = tl.load(answers + start, width > 0, 0.0).to(tl.float64), width * 0
    counts = (op == ops.COUNT) | (op == ops.DIFFERENCE)
    top = tl.where(counts, tl.where(top >= math.log(0.5), math.inf, -math.inf), top)
    for place in range(1, tl.max(width, 0)):
        answer = tl.load(answers + start + place, place < width, -math.inf).to(tl.float64)
        best, top = tl.where(answer > top, place, best), tl.maximum(answer, top)
    tl.store(choices + program, best, live)
