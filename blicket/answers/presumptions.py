"""Checking what a question presumes, such as that "the cube" is exactly one object, and wording what fails.

`Describer` turns a program back into a noun phrase, and `Presumptions` uses it to say why there is no answer.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from blicket.answers.tracing import Trace, likeliest_count
from blicket.grammar.names import IRREGULAR_PLURALS, plurals
from blicket.grammar.open_phrases import REVERSED, converse
from blicket.grammar.operations import Logic, Size, Type
from blicket.grammar.programs import SCENE, Program

PREPOSITIONS = {
    "left": "left of",
    "right": "right of",
    "front": "in front of",
    "near": "next to",
    "larger": "larger than",
    "smaller": "smaller than",
    "hidden": "partly hidden by",
    "hiding": "partly hiding",
    "has": "with",
    "worn": "worn by",
    "held": "held by",
    "prominent": "more prominent than",
}
SUPERLATIVES = {
    "left": "leftmost",
    "right": "rightmost",
    "front": "frontmost",
    "behind": "rearmost",
    "above": "highest",
    "below": "lowest",
    "larger": "largest",
    "smaller": "smallest",
    "prominent": "most prominent",
}
HALVES = {"behind": "back", "above": "upper", "below": "lower", "prominent": "more prominent"}


def preposition(relation: str) -> str:
    """What stands between two things that are so related.

    >>> preposition("left"), preposition("riding reversed")
    ('left of', 'in the reverse of "riding" to')
    """
    if relation.endswith(REVERSED):
        return f'in the reverse of "{converse(relation)}" to'
    return PREPOSITIONS.get(relation, relation)


@dataclass(frozen=True)
class Describer:
    """Describes the set that a program gives in English, from the `wording` of its operations."""

    is_adjective: Callable[[str], bool]

    def __call__(self, objects: Program, plural: bool = False) -> str:
        """A noun phrase without its article.

        >>> describe = Describer(lambda word: word == "red")
        >>> describe(Program.parse("Filter(Relate(Extreme(Filter(Scene(), red), larger), left), cube)"), plural=True)
        'cubes left of the largest red object'
        """
        words: list[str] = []
        while objects.traits.logic in (Logic.FILTER, Logic.IDENTITY) or objects.traits.wording == ("{members}",):
            if objects.concept:
                words.insert(0, objects.concept)
            objects = objects.inputs[0]
        noun = " ".join([*words, "object"] if all(map(self.is_adjective, words)) else words)
        if plural:
            noun = _plural(noun)
        if objects == SCENE:
            return noun
        if objects.word and objects.word.endswith(REVERSED):
            anchor = f"{'the' if objects.traits.presumes else 'any'} {self(objects.inputs[0])}"
            return f"{noun} that {anchor} is {converse(objects.word)}"
        has_superlative = objects.word in SUPERLATIVES
        template = next(each for each in objects.traits.wording if has_superlative or "{superlative}" not in each)
        if "{members}" not in template:
            return f"{noun} {self.fill_template(template, objects, plural)}"
        if not words:
            return self.fill_template(template, objects, plural)
        return f"{noun} among the {self.fill_template(template, objects, plural=True)}"

    def fill_template(self, template: str, program: Program, plural: bool = False) -> str:
        """A template from the table of operations, with its fields filled in. `a` and `b` are the program's inputs."""
        word, inputs = program.word or "", program.inputs
        fields: dict[str, Callable[[], str]] = {
            "program": lambda: str(program),
            "word": lambda: word,
            "preposition": lambda: preposition(word),
            "superlative": lambda: SUPERLATIVES[word],
            "half": lambda: HALVES.get(word, word),
            "that_is": lambda: "that are" if plural else "that is",
            "it": lambda: "them" if plural else "it",
            "members": lambda: self(inputs[0], plural),
            "a": lambda: self(inputs[0]),
            "b": lambda: self(inputs[1]),
            "b_number": lambda: inputs[1].word or "",
            "a_plural": lambda: self(inputs[0], plural=True),
            "b_plural": lambda: self(inputs[1], plural=True),
            "a_predicate": lambda: self(inputs[0]).removeprefix("object "),
            "b_predicate": lambda: self(inputs[1]).removeprefix("object "),
            "a_listed": lambda: self._listed(inputs[0]),
        }
        return re.sub(r"\{(\w+)\}", lambda field: fields[field[1]](), template)

    def _listed(self, objects: Program) -> str:
        """Several objects: "cube and the sphere", or "cubes"."""
        if objects.traits.logic is Logic.OR:
            return " and the ".join(map(self, objects.inputs))
        return self(objects, plural=True)


def _plural(noun: str) -> str:
    *before, last = noun.split(" ")
    return " ".join([*before, IRREGULAR_PLURALS.get(last) or next(iter(plurals(last)), last)])


class Failure(NamedTuple):
    """Why a question has no answer, and the probability that this reason is true."""

    reason: str
    probability: float


class Presumptions(NamedTuple):
    """Checks a program's presumptions against the trace of its run."""

    trace: Trace
    describe: Describer

    def failed(self, program: Program) -> Failure | None:
        """The first presumption that fails, in the order of execution."""
        return next((failure for _, failure in self._checks(program) if failure), None)

    def unmet(self, program: Program) -> Program | None:
        """The part of the program that `failed` is about."""
        return next((part for part, failure in self._checks(program) if failure), None)

    def _checks(self, program: Program) -> Iterator[tuple[Program, Failure | None]]:
        """Each check in the order of execution: the part of the program that it is about, and its failure if any."""
        checks = {
            Size.ONE: self._check_one,
            Size.ANY_ONE: self._check_one,
            Size.AT_LEAST_ONE: self._check_some,
            Size.AT_LEAST_TWO: self._check_several,
        }
        for part in self.trace.parts:
            traits = part.traits
            for place, size in traits.presumes.items():
                objects = part.inputs[place]
                if size is Size.AS_STATED:
                    failure = self._check_exactly(objects, int(part.word or 0))
                else:
                    failure = checks[size](objects)
                # If the operation exists only to presume, as Exactly does, it is blamed. Otherwise its input is.
                yield part if traits.logic is Logic.IDENTITY else objects, failure
            if self.trace.value is None and traits.no_value:
                yield part.inputs[0], self._check_some(part.inputs[0])
                yield part, Failure(self.describe.fill_template(traits.no_value, part), self.trace.probability)
            if self.trace.value is None and traits.logic is Logic.CHOICE:
                yield part, self._why_no_option(part)
        if program.type is Type.OBJECTS:
            yield program, self._check_one(program)

    def _members(self, objects: Program) -> np.ndarray:
        return np.array(self.trace[objects].objects, float)

    def _count_distribution(self, objects: Program) -> np.ndarray:
        """The probability of each size of the set, from 0 up."""
        return reduce(np.convolve, ([1 - member, member] for member in self._members(objects)), np.ones(1))

    def _check_some(self, objects: Program) -> Failure | None:
        none = float(np.prod(1 - self._members(objects)))
        return Failure(f"there is no {self.describe(objects)}", none) if none >= 0.5 else None

    def _check_one(self, objects: Program) -> Failure | None:
        if failure := self._check_some(objects):
            return failure
        members = self._members(objects)
        likely = (members > 0.5).sum()
        if likely == 0:
            return Failure(f"no one object is clearly the {self.describe(objects)}", 1 - float(members.max()))
        if likely > 1:
            return Failure(
                f"there is more than one {self.describe(objects)}", float(self._count_distribution(objects)[2:].sum())
            )
        return None

    def _check_several(self, objects: Program) -> Failure | None:
        if (fewer := float(self._count_distribution(objects)[:2].sum())) < 0.5:
            return None
        return self._check_some(objects) or Failure(f"there is only one {self.describe(objects)}", fewer)

    def _check_exactly(self, objects: Program, wanted: int) -> Failure | None:
        """Compare `wanted` with the answer that "How many?" would get."""
        counts = self._count_distribution(objects)
        found = likeliest_count(counts.tolist())
        if found == wanted:
            return None
        there = (
            f"is one {self.describe(objects)}" if found == 1 else f"are {found} {self.describe(objects, plural=True)}"
        )
        reason = f"there {there}, not {wanted}" if found else f"there is no {self.describe(objects)}"
        return Failure(reason, 1 - float(counts[wanted : wanted + 1].sum()))

    def _why_no_option(self, question: Program) -> Failure:
        options = [self.trace[option] for option in question.inputs]
        holding = [f'"{option.word}"' for option in options if option.value]
        if not holding:
            reason = "neither " + " nor ".join(f'"{option.word}"' for option in options) + " fits"
        elif len(holding) > 1:
            reason = f"more than one option fits: {' and '.join(holding)}"
        else:
            reason = "no one option clearly fits"
        return Failure(reason, self.trace.probability)
