"""Reading the result of each step of a program out of the executor's registers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from blicket.answers.records import Step, Value
from blicket.grammar.operations import Type
from blicket.grammar.programs import Program, steps

if TYPE_CHECKING:
    from torch import Tensor

    from blicket.engine.tape import Tape


class Trace:
    """One program's steps and its answer. `trace[part]` is the step of one of its `parts`."""

    def __init__(self, parts: Sequence[Program], steps: Sequence[Step], value: Value, probability: float) -> None:
        """`parts` and `steps` correspond, and are in the order of execution."""
        self.parts, self.steps, self.value, self.probability = parts, steps, value, probability
        self._by_id = dict(zip(map(id, parts), steps, strict=True))

    def __getitem__(self, part: Program) -> Step:
        return self._by_id[id(part)]


def traces(tape: Tape, registers: Tensor) -> list[Trace]:
    from blicket.engine.result import Result  # explaining an answer about words needs no torch

    result, results = Result(tape, registers), tape.step_results()
    probabilities = np.exp(registers.numpy()).clip(max=1)
    places = zip(tape.code.offset[results].tolist(), tape.code.width[results].tolist(), strict=True)
    outcomes = (probabilities[start : start + width].tolist() for start, width in places)
    answers = zip(tape.programs, result.values(), result.probabilities().tolist(), strict=True)
    return [_trace(program, outcomes, value, probability) for program, value, probability in answers]


def _trace(program: Program, outcomes: Iterator[list[float]], value: Value, probability: float) -> Trace:
    """`outcomes` gives each part's probabilities, in the order of `steps`."""

    def step(part: Program, probabilities: list[float]) -> Step:
        if part.type is Type.OBJECTS:
            return Step(part.operation, part.word, tuple(probabilities))
        if part is program:
            return Step(part.operation, part.word, None, value, probability)
        if part.type is Type.TIMES:
            return Step(part.operation, part.word, None, int(part.word or 0), 1.0)
        if part.type is Type.NUMBER:
            count = likeliest_count(probabilities)
            return Step(part.operation, part.word, None, count, probabilities[count])
        is_yes = probabilities[1] > probabilities[0]
        return Step(part.operation, part.word, None, is_yes, probabilities[1 if is_yes else 0])

    parts = [*steps(program)]
    return Trace(parts, [step(part, next(outcomes)) for part in parts], value, probability)


def likeliest_count(probabilities: Sequence[float]) -> int:
    """The count that the engine answers with. It is 0 exactly when "Is there one?" would be answered no."""
    return 0 if probabilities[0] >= 0.5 else max(range(1, len(probabilities)), key=probabilities.__getitem__)
