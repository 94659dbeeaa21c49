"""A search's program: what ranks a picture, and which of its objects are shown."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from blicket.engine.compiler import repeat_tape
from blicket.engine.running import answer
from blicket.grammar.operations import OPERATIONS, Logic, Size, Type
from blicket.grammar.programs import Program, steps
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.relation_scores import Seen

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


class Run:
    """Some pictures, scored once for a program. Each of its parts runs on them as `ask` would run it."""

    def __init__(self, program: Program, grounding: Grounding, seen: Seen) -> None:
        self._words, self._sizes = grounding.words(), seen.sizes
        self._facts = grounding.facts(repeat_tape(program, self._words, seen.sizes), seen)
        self.approximations: dict[int, str] = {}
        """For each picture that has a figure which is not exact, why."""

    def log_odds(self, truth: Program) -> np.ndarray:
        """[pictures]"""
        no, yes = self._logs(truth).reshape(-1, 2).T
        return np.asarray(yes - no)

    def members(self, objects: Program) -> np.ndarray:
        """[objects]: the probabilities."""
        return np.exp(self._logs(objects).clip(max=0))

    def _logs(self, part: Program) -> np.ndarray:
        result = answer(repeat_tape(part, self._words, self._sizes, keep_sets=True), *self._facts, keep_sets=True)
        self.approximations = result.approximations() | self.approximations
        return result.log_distributions()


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
