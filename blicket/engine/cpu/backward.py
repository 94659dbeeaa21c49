"""The backward pass. It keeps nothing from the forward pass but the registers, and scores again what it needs."""

import numpy as np

from blicket.engine.cpu import counting
from blicket.engine.cpu.compiling import entry, inlined
from blicket.engine.cpu.forward import candidates, fetch, fetcher, outcomes, register
from blicket.engine.cpu.logs import odds_slope, one_minus, share
from blicket.engine.cpu.memo import NO_ANCHOR, Arrays, Memo, Place, enter, pair_rows, pass_on, row
from blicket.engine.tape import ALL, AND, COUNT, EXIST, FILTER, OR, PICK, QUERY, RELATE, SAME, Code
from blicket.engine.world import PICK_BOUNDS

Array = np.ndarray


@entry
def backward(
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
    """`adjoints` is laid out as the registers, and is 0 past the answers. These scenes' objects and pairs in `to` are
    overwritten, and its other arrays are added to.
    """
    for scene in range(first, last):
        place = enter(code, memo, scene)
        for program in code.order[code.order_starts[scene] : code.order_starts[scene + 1]]:
            start, end = code.start[program], code.start[program + 1]
            ahead = fetcher(code, memo, scene, end - start)
            for step in range(end - 1, start - 1, -1):
                fetch(world, ahead, step - start)
                fetch(to, ahead, step - start)
                _execute(code, world, memo, place, soft, registers, adjoints, step)
        _clear(to.objects, place.first_object, place.size)
        _clear(to.pairs, *pair_rows(memo, place))
        pass_on(world, memo, place, to)


@inlined
def _clear(rows: Array, first: int, count: int) -> None:
    """Here, and not beforehand, so that the gradients go through the cache once."""
    part = rows[first : first + count]
    for i in range(len(part)):
        for d in range(part.shape[1]):
            part[i, d] = 0


@inlined
def _unmix(
    code: Code, world: Arrays, memo: Memo, place: Place, soft: bool, registers: Array, adjoints: Array, step: int
) -> None:
    out, adjoint = register(code, registers, step), register(code, adjoints, step)
    pick, to_pick = register(code, registers, code.a[step]), register(code, adjoints, code.a[step])
    word, terms, shares = code.word[step], memo.scratch[0, : len(out)], memo.scratch[1]
    lowest, highest = candidates(pick, soft)
    for i in range(lowest, highest):
        outcomes(code, world, memo, place, step, i, terms)
        total = 0.0
        for k in range(len(out)):
            shares[k] = adjoint[k] * share(pick[i] + terms[k] - out[k]) if soft and adjoint[k] else adjoint[k]
            total += shares[k]
        to_pick[i] += total
        if code.op[step] == RELATE:
            at = row(world, memo, place, word, i)
            for k in range(len(out)):
                memo.adjoints[at + k] += shares[k]
        else:
            for k in range(len(out)):
                at = row(world, memo, place, code.values[code.value_starts[word] + k], NO_ANCHOR) + i
                memo.adjoints[at] += (shares[k] - total * share(terms[k])) * odds_slope(memo.scores[at])


@inlined
def _unpick(members: Array, pick: Array, adjoint: Array, to_members: Array) -> None:
    """One object may be so sure that its weight is 1 to rounding, while the slope of its odds is huge. So the
    sum leaves it out, and it gets what the others lose.
    """
    total, surest, lost = 0.0, 0, 0.0
    for i in range(len(pick)):
        total, surest = total + adjoint[i], i if pick[i] > pick[surest] else surest
    for step in range(len(pick)):
        i = (surest + 1 + step) % len(pick)
        gain = -lost if i == surest else adjoint[i] - total * share(pick[i])
        lost += gain
        if PICK_BOUNDS[0] <= members[i] <= PICK_BOUNDS[1]:
            to_members[i] += gain * odds_slope(members[i])


@inlined
def _execute(
    code: Code, world: Arrays, memo: Memo, place: Place, soft: bool, registers: Array, adjoints: Array, step: int
) -> None:
    op = code.op[step]
    if op == ALL or (op == PICK and not soft):
        return
    out, adjoint = register(code, registers, step), register(code, adjoints, step)
    a, to_a = register(code, registers, code.a[step]), register(code, adjoints, code.a[step])
    if op == FILTER:
        at = row(world, memo, place, code.word[step], NO_ANCHOR)
        for i in range(len(out)):
            to_a[i] += adjoint[i]
            memo.adjoints[at + i] += adjoint[i]
    elif op == PICK:
        _unpick(a, out, adjoint, to_a)
    elif op == RELATE or op == QUERY:  # noqa: SIM109
        _unmix(code, world, memo, place, soft, registers, adjoints, step)
    elif op == COUNT:
        counting.count_backward(a, adjoint, to_a, memo.scratch)
    elif op == EXIST:
        counting.exist_backward(a, adjoint, to_a)
    else:
        b, to_b = register(code, registers, code.b[step]), register(code, adjoints, code.b[step])
        for own, other, to_own, mirrored in ((a, b, to_a, False), (b, a, to_b, True)):
            if op == AND or op == OR:  # noqa: SIM109
                for i in range(len(out)):
                    to_own[i] += adjoint[i] * (1.0 if op == AND else share(own[i] - out[i]) * one_minus(other[i]))
            else:
                counting.compare_backward(own, other, op == SAME, mirrored, out, adjoint, to_own, memo.scratch)
