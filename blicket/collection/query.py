"""A search's program: what ranks a picture, and which of its objects are shown."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from blicket.engine.compiler import compile_tape
from blicket.engine.tape import Tape
from blicket.grammar.operations import OPERATIONS, Logic, Size, Type
from blicket.grammar.programs import Program, steps

OF_ANY = {name: operation.in_search for name, operation in OPERATIONS.items() if operation.in_search}


class Query(NamedTuple):
    truths: list[Program]
    """The question, then what it presumes. A picture is ranked by the least likely of them."""
    shown: list[Program]
    """The sets whose members were asked for."""

    @staticmethod
    def of(question: Program) -> "Query":
        question = _of_any(question)
        return Query([*dict.fromkeys([question, *_presumed(question)])], [*_shown(question)])

    @property
    def program(self) -> Program:
        """All the others are parts of it."""
        return reduce(lambda first, second: Program("And", (first, second)), self.truths)


def registers_of(tape: Tape, parts: Sequence[Program]) -> list[np.ndarray]:
    """On a tape from `repeat_tape`: where each part of its program has its result, in each scene."""
    program, code = tape.programs[0], tape.code
    results = dict(zip(steps(program), compile_tape([program], tape.words, [1]).step_results(), strict=True))
    return [code.offset[code.start[:-1] + results[part]] for part in parts]


def _of_any(program: Program) -> Program:
    """Among many pictures, "left of the sphere" means left of some sphere: most have none, or several."""
    return Program(OF_ANY.get(program.operation, program.operation), tuple(map(_of_any, program.inputs)), program.word)


def _presumed(question: Program) -> Iterator[Program]:
    """Where `ask` would say that there is no such thing, a picture must not rank high."""
    for part in steps(question):
        for place, size in part.traits.presumes.items():
            objects = part.inputs[place]
            if size is Size.AS_STATED:
                yield Program("Equals", (Program("Count", (objects,)),), part.word)
            elif size is Size.AT_LEAST_TWO:
                yield Program("AtLeast", (Program("Count", (objects,)),), "2")
            else:
                yield Program("Exist", (objects,))


def _shown(program: Program) -> Iterator[Program]:
    if program.type is Type.OBJECTS:
        yield program
    elif program.traits.logic is not Logic.NOT:
        for part in program.inputs:
            yield from _shown(part)
