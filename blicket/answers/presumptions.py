"""Why a question has no answer: what it takes for granted, and is not so."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from blicket.answers.descriptions import Describer
from blicket.answers.tracing import Trace, likeliest_count
from blicket.grammar.operations import Logic, Size, Type
from blicket.grammar.programs import Program


class Failure(NamedTuple):
    reason: str
    probability: float


class Presumptions(NamedTuple):
    trace: Trace
    describe: Describer

    def failed(self, program: Program) -> Failure | None:
        """The first in the order of execution."""
        return next((failure for _, failure in self._checks(program) if failure), None)

    def unmet(self, program: Program) -> Program | None:
        """The part of the program that `failed` is about."""
        return next((part for part, failure in self._checks(program) if failure), None)

    def _checks(self, program: Program) -> Iterator[tuple[Program, Failure | None]]:
        checks = {Size.ONE: self._one, Size.AT_LEAST_ONE: self._some, Size.AT_LEAST_TWO: self._several}
        for part in self.trace.parts:
            traits = part.traits
            for place, size in traits.presumes.items():
                objects = part.inputs[place]
                if size is Size.AS_STATED:
                    failure = self._exactly(objects, int(part.word or 0))
                else:
                    failure = checks[size](objects)
                # An operation that does nothing but presume is itself the step that fails.
                yield part if traits.logic is Logic.IDENTITY else objects, failure
            if self.trace.value is None and traits.no_value:
                yield part.inputs[0], self._some(part.inputs[0])
                yield part, Failure(self.describe.filled(traits.no_value, part), self.trace.probability)
            if self.trace.value is None and traits.logic is Logic.CHOICE:
                yield part, self._no_option(part)
        if program.type is Type.OBJECTS:
            yield program, self._one(program)

    def _members(self, objects: Program) -> np.ndarray:
        return np.array(self.trace[objects].objects, float)

    def _counts(self, objects: Program) -> np.ndarray:
        """The probability of each size of the set, from 0 up."""
        return reduce(np.convolve, ([1 - member, member] for member in self._members(objects)), np.ones(1))

    def _some(self, objects: Program) -> Failure | None:
        none = float(np.prod(1 - self._members(objects)))
        return Failure(f"there is no {self.describe(objects)}", none) if none >= 0.5 else None

    def _one(self, objects: Program) -> Failure | None:
        if failure := self._some(objects):
            return failure
        members = self._members(objects)
        likely = (members > 0.5).sum()
        if likely == 0:
            return Failure(f"no one object is clearly the {self.describe(objects)}", 1 - float(members.max()))
        if likely > 1:
            return Failure(f"there is more than one {self.describe(objects)}", float(self._counts(objects)[2:].sum()))
        return None

    def _several(self, objects: Program) -> Failure | None:
        if (fewer := float(self._counts(objects)[:2].sum())) < 0.5:
            return None
        return self._some(objects) or Failure(f"there is only one {self.describe(objects)}", fewer)

    def _exactly(self, objects: Program, wanted: int) -> Failure | None:
        """Goes by the answer that "how many" would get."""
        counts = self._counts(objects)
        found = likeliest_count(counts.tolist())
        if found == wanted:
            return None
        there = (
            f"is one {self.describe(objects)}" if found == 1 else f"are {found} {self.describe(objects, plural=True)}"
        )
        reason = f"there {there}, not {wanted}" if found else f"there is no {self.describe(objects)}"
        return Failure(reason, 1 - float(counts[wanted : wanted + 1].sum()))

    def _no_option(self, question: Program) -> Failure:
        options = [self.trace[option] for option in question.inputs]
        holding = [f'"{option.word}"' for option in options if option.value]
        if not holding:
            reason = "neither " + " nor ".join(f'"{option.word}"' for option in options) + " fits"
        elif len(holding) > 1:
            reason = f"more than one option fits: {' and '.join(holding)}"
        else:
            reason = "no one option clearly fits"
        return Failure(reason, self.trace.probability)
