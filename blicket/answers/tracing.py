"""Reading the result of each step of a program out of a run."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from blicket.answers.records import Step
from blicket.grammar.operations import Type
from blicket.grammar.programs import Program, steps

if TYPE_CHECKING:
    from blicket.engine.result import Result
    from blicket.engine.tape import Tape


class Trace:
    """One program's steps and its answer. `trace[part]` is the step of one of its `parts`."""

    def __init__(self, parts: Sequence[Program], steps: Sequence[Step], approximation: str | None = None) -> None:
        """`parts` and `steps` correspond, and are in the order of execution."""
        self.parts, self.steps, self.approximation = parts, steps, approximation
        self._by_id = dict(zip(map(id, parts), steps, strict=True))
        self.value, self.probability = steps[-1].value, steps[-1].probability or 0.0
        if members := steps[-1].objects:  # a description's answer is its object
            self.value, self.probability = members.index(max(members)), 1.0

    def __getitem__(self, part: Program) -> Step:
        return self._by_id[id(part)]


def asked_steps(program: Program) -> Iterator[Program]:
    """The steps that can be run as programs of their own."""
    return (part for part in steps(program) if part.type not in (Type.OPTION, Type.TIMES))


def traces(tape: Tape, result: Result, count: int, apart: Collection[int] = ()) -> list[Trace]:
    """Of the first `count` programs of a tape that keeps its sets.

    The registers of the programs `apart` are not exact, so their `asked_steps` must be programs of the tape too.
    """
    answers = [*zip(result.values(), result.probabilities().tolist(), strict=True)]
    registers, results = np.exp(result.registers.numpy(force=True)).clip(max=1), tape.step_results()
    places = zip(tape.code.offset[results].tolist(), tape.code.width[results].tolist(), strict=True)
    scenes, approximations = tape.scenes.tolist(), result.approximations()
    numbers = {asked: number for number, asked in enumerate(zip(tape.programs, scenes, strict=True))} if apart else {}

    def from_registers(number: int, parts: list[Program], own: list[tuple[int, int]]) -> Trace:
        found = [_step(part, registers[at : at + width].tolist()) for part, (at, width) in zip(parts, own, strict=True)]
        if found[-1].objects is None:
            found[-1] = Step(parts[-1].operation, parts[-1].word, None, *answers[number])
        return Trace(parts, found)

    def from_programs(number: int, parts: list[Program]) -> Trace:
        found, approximation = [], None
        for part in parts:
            own = numbers.get((part.inputs[0] if part.type is Type.OPTION else part, scenes[number]), -1)
            if part.type in (Type.OBJECTS, Type.TIMES):
                found.append(_step(part, result.distribution(own).clamp(max=1).tolist() if own >= 0 else []))
            else:
                found.append(Step(part.operation, part.word, None, *answers[own]))
            if reason := approximations.get(own):
                approximation = reason if part is parts[-1] else f"At the step {part.operation}: {reason}"
        return Trace(parts, found, approximation)

    found = []
    for number, program in enumerate(tape.programs[:count]):
        own = [*islice(places, len(parts := [*steps(program)]))]
        found.append(from_programs(number, parts) if number in apart else from_registers(number, parts, own))
    return found


def _step(part: Program, probabilities: list[float]) -> Step:
    """From its register. Only a whole program gives a value there, and its answer takes this step's place."""
    if part.type is Type.OBJECTS:
        return Step(part.operation, part.word, tuple(probabilities))
    if part.type is Type.TIMES:
        return Step(part.operation, part.word, None, int(part.word or 0), 1.0)
    if part.type is Type.VALUE:
        return Step(part.operation, part.word, None)
    value = likeliest_count(probabilities) if part.type is Type.NUMBER else probabilities[1] > probabilities[0]
    return Step(part.operation, part.word, None, value, probabilities[value])


def likeliest_count(probabilities: Sequence[float]) -> int:
    """The count that the engine answers with. It is 0 exactly when "Is there one?" would be answered no."""
    return 0 if probabilities[0] >= 0.5 else max(range(1, len(probabilities)), key=probabilities.__getitem__)
