"""A search's program: what ranks a picture, and which of its objects are shown."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from blicket.collection.bounds import ROUNDING_MARGIN, tape_overstates
from blicket.engine import backends
from blicket.engine.compiler import compile_tape, repeat_tape
from blicket.engine.result import Result
from blicket.engine.running import answer
from blicket.engine.sharing import ENTANGLED
from blicket.engine.tape import Tape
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

    def log_odds(self, truth: Program, least: float = -np.inf) -> np.ndarray:
        """[pictures]. One that is below `least` may be overstated."""
        tape, world = repeat_tape(truth, self._words, self._sizes, keep_sets=True), self._facts[0]
        if least == -np.inf or tape.sharing[0] != ENTANGLED or not tape_overstates(truth):
            return _log_odds(self._result(tape))
        odds = _log_odds(Result(tape, backends.run(tape, world)))
        if contenders := np.flatnonzero(odds >= least - ROUNDING_MARGIN).tolist():
            tape = compile_tape([truth] * len(contenders), self._words, self._sizes.tolist(), contenders, True)
            odds[contenders] = _log_odds(self._result(tape))
        return odds

    def members(self, objects: Program) -> np.ndarray:
        """[objects]: the probabilities."""
        result = self._result(repeat_tape(objects, self._words, self._sizes, keep_sets=True))
        return np.exp(result.log_distributions().clip(max=0))

    def _result(self, tape: Tape) -> Result:
        result = answer(tape, *self._facts, keep_sets=True)
        for place, reason in result.approximations().items():
            self.approximations.setdefault(int(tape.scenes[place]), reason)
        return result


def _log_odds(result: Result) -> np.ndarray:
    no, yes = result.log_distributions().reshape(-1, 2).T
    return np.asarray(yes - no)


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
