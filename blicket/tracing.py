"""A tape's registers as the steps of its programs."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor

from blicket.answer import Step
from blicket.engine.result import Result, Value
from blicket.engine.tape import Tape
from blicket.grammar.programs import Program, Type, steps


class Trace:
    """One program's steps and its answer. `trace[part]` is the step of one of its parts."""

    def __init__(self, program: Program, outcomes: Iterator[list[float]], value: Value, probability: float) -> None:
        """`outcomes` gives each part's probabilities, in the order of `steps`."""
        self.value, self.probability = value, probability
        parts = list(steps(program))
        self.steps = [self._step(part, next(outcomes), last=part is program) for part in parts]
        self._by_id = dict(zip(map(id, parts), self.steps, strict=True))

    def __getitem__(self, part: Program) -> Step:
        return self._by_id[id(part)]

    def _step(self, part: Program, chances: list[float], last: bool) -> Step:
        if part.type is Type.OBJECTS:
            return Step(part.operation, part.word, tuple(chances))
        if last:
            return Step(part.operation, part.word, None, self.value, self.probability)
        value = likeliest_count(chances) if part.type is Type.NUMBER else chances[1] > chances[0]
        return Step(part.operation, part.word, None, value, chances[value])


def traces(tape: Tape, registers: Tensor) -> list[Trace]:
    result, chances, results = Result(tape, registers), np.exp(registers.numpy()).clip(max=1), tape.step_results()
    places = zip(tape.code.offset[results].tolist(), tape.code.width[results].tolist(), strict=True)
    outcomes = (chances[start : start + width].tolist() for start, width in places)
    answers = zip(tape.programs, result.values(), result.probabilities().tolist(), strict=True)
    return [Trace(program, outcomes, value, probability) for program, value, probability in answers]


def likeliest_count(chances: Sequence[float]) -> int:
    """As the engine answers: 0 just where "is there one" is answered no."""
    return 0 if chances[0] >= 0.5 else max(range(1, len(chances)), key=chances.__getitem__)
