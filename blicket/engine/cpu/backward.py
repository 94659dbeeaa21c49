"""The backward pass. It keeps nothing from the forward pass but the registers, and scores again what it needs."""

from typing import Any

import numpy as np

from blicket.engine.cpu import balance, combining, counting, picks, rare
from blicket.engine.cpu.compiling import allocating_entry, called, inlined, pasted
from blicket.engine.cpu.forward import fetch, fetcher, register, values_of
from blicket.engine.cpu.lanes import WIDTH, address, load, store, zeros
from blicket.engine.cpu.memo import (
    NO_ANCHOR,
    Arrays,
    Memo,
    Place,
    Settings,
    adjoints_of,
    enter,
    new_memo,
    pair_rows,
    pass_on,
)
from blicket.engine.cpu.rows import add
from blicket.engine.instructions import (
    AS_MANY,
    BOTH,
    COINCIDE,
    COUNT,
    EITHER,
    EXIST,
    FEWER,
    FILTER,
    FIRST_RARE,
    LESS,
    PICK,
    QUERY,
    RELATE,
    SAME,
)
from blicket.engine.tape import Code

Array = np.ndarray


@allocating_entry
def backward(
    code: Any, world: Any, settings: Any, registers: Array, adjoints: Array, to: Any, first: int, last: int
) -> None:
    """`adjoints` is laid out as the registers, and is 0 past the answers. These scenes' objects and pairs in `to` are
    overwritten, and its other arrays are added to.
    """
    named = Code(*code), Arrays(*world), Settings(*settings)
    _backward(named[0], named[1], new_memo(*named, True), named[2].soft, registers, adjoints, Arrays(*to), first, last)


@called
def _backward(
    code: Code,
    world: Arrays,
    memo: Memo,
    soft: bool,
    registers: Array,
    adjoints: Array,
    to: Arrays,
    first: int,
    last: int,
) -> None:
    for scene in range(first, last):
        place = enter(code, memo, scene)
        for program in code.order[code.order_starts[scene] : code.order_starts[scene + 1]]:
            start, end = code.start[program], code.start[program + 1]
            if _is_idle(register(code, adjoints, end - 1)):  # as where a circuit gave the answer
                continue
            ahead = fetcher(code, memo, scene, end - start, world.objects.shape[1])
            for step in range(end - 1, start - 1, -1):
                fetch(world, ahead, step - start)
                fetch(to, ahead, step - start)
                _execute(code, world, memo, place, soft, registers, adjoints, step)
        _clear(to.objects, place.first_object, place.size)
        _clear(to.pairs, *pair_rows(memo, place))
        pass_on(world, memo, place, to)


@inlined
def _is_idle(adjoint: Array) -> bool:
    for k in range(len(adjoint)):  # noqa: SIM110 (numba has no generators)
        if adjoint[k] != 0:
            return False
    return True


@inlined
def _clear(rows: Array, first: int, count: int) -> None:
    """Here, and not beforehand, so that the gradients go through the cache once."""
    end = min(first + count, len(rows)) * rows.shape[1]
    for at in range(first * rows.shape[1], end, WIDTH):
        store(rows, at, end - at, zeros(rows))


@pasted
def _execute(
    code: Code, world: Arrays, memo: Memo, place: Place, soft: bool, registers: Array, adjoints: Array, step: int
) -> None:
    op = code.op[step]
    if op >= FIRST_RARE:
        rare.execute(code, world, memo, place, soft, registers, adjoints, step)
        return
    if code.a[step] < 0 or op == COINCIDE or (op == PICK and not soft) or (place.size == 0 and op in (RELATE, QUERY)):
        return
    out, adjoint = register(code, registers, step), register(code, adjoints, step)
    a, to_a = register(code, registers, code.a[step]), register(code, adjoints, code.a[step])
    if op == FILTER:
        to_scores = adjoints_of(world, memo, place, code.word[step], NO_ANCHOR)
        for at in range(0, len(out), WIDTH):
            part = load(adjoint, at, len(out) - at, 0.0)
            add(to_a, at, len(out) - at, part)
            add(to_scores, at, WIDTH, part)
    elif op == PICK:
        picks.pick_backward(a, out, adjoint, to_a, address(memo.scratch, 0))
    elif op == RELATE:
        picks.relate_backward(world, memo, place, soft, code.word[step], a, out, adjoint, to_a)
    elif op == QUERY:
        picks.query_backward(world, memo, place, soft, values_of(code, step), a, out, adjoint, to_a)
    elif op == COUNT:
        counting.count_backward(a, adjoint, to_a, memo.scratch)
    elif op == EXIST:
        counting.exist_backward(a, adjoint, to_a)
    else:
        b, to_b = register(code, registers, code.b[step]), register(code, adjoints, code.b[step])
        if op == SAME or op == LESS:  # noqa: SIM109
            for own, other, to_own, mirrored in ((a, b, to_a, False), (b, a, to_b, True)):
                counting.compare_backward(own, other, op == SAME, mirrored, out, adjoint, to_own, memo.scratch)
        elif op == FEWER or op == AS_MANY:  # noqa: SIM109
            balance.balance_backward(a, b, op == AS_MANY, adjoint, to_a, to_b, address(memo.work, 0))
        elif op == BOTH or op == EITHER:  # noqa: SIM109
            counting.connect_backward(a, b, int(op == BOTH), out, adjoint, to_a, to_b)
        else:
            combining.combine_backward(op, a, b, out, adjoint, to_a, to_b)
