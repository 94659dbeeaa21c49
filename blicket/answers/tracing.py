"""A tape's registers as the steps of its programs."""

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
        """Both are in the order of execution."""
        self.parts, self.steps, self.value, self.probability = parts, steps, value, probability
        self._by_id = dict(zip(map(id, parts), steps, strict=True))

    def __getitem__(self, part: Program) -> Step:
        return self._by_id[id(part)]


def traces(tape: Tape, registers: Tensor) -> list[Trace]:
    from blicket.engine.result import Result  # explaining an answer about words needs no torch

    result, chances, results = Result(tape, registers), np.exp(registers.numpy()).clip(max=1), tape.step_results()
    places = zip(tape.code.offset[results].tolist(), tape.code.width[results].tolist(), strict=True)
    outcomes = (chances[start : start + width].tolist() for start, width in places)
    answers = zip(tape.programs, result.values(), result.probabilities().tolist(), strict=True)
    return [_trace(program, outcomes, value, probability) for program, value, probability in answers]


def _trace(program: Program, outcomes: Iterator[list[float]], value: Value, probability: float) -> Trace:
    """`outcomes` gives each part's probabilities, in the order of `steps`."""

    def step(part: Program, chances: list[float]) -> Step:
        if part.type is Type.OBJECTS:
            return Step(part.operation, part.word, tuple(chances))
        if part is program:
            return Step(part.operation, part.word, None, value, probability)
        choice = likeliest_count(chances) if part.type is Type.NUMBER else chances[1] > chances[0]
        return Step(part.operation, part.word, None, choice, chances[choice])

    parts = [*steps(program)]
    return Trace(parts, [step(part, next(outcomes)) for part in parts], value, probability)


def likeliest_count(chances: Sequence[float]) -> int:
    """As the engine answers: 0 just where "is there one" is answered no."""
    return 0 if chances[0] >= 0.5 else max(range(1, len(chances)), key=chances.__getitem__)
