"""Checking what a question presumes, such as that "the cube" is exactly one object, and wording what fails.

`Describer` turns a program back into a noun phrase, and `Presumptions` uses it to say why there is no answer.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from blicket.answers.records import LIKELY
from blicket.answers.tracing import Trace, likeliest_count
from blicket.grammar.names import IRREGULAR_PLURALS, plurals
from blicket.grammar.open_phrases import REVERSED, converse
from blicket.grammar.operations import BUILT_IN, Logic, Size, Type
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.vocabulary import Role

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


class NeedsDistribution(Exception):
    """A check needs the distribution of a program, which is its argument."""


class Presumptions(NamedTuple):
    """Checks a program's presumptions against the trace of its run."""

    trace: Trace
    describe: Describer
    distributions: dict[Program, Sequence[float]]
    """Of questions about a set's size. Its members may depend on each other, so the trace does not tell it."""

    def failed(self, program: Program) -> tuple[Program, Failure] | None:
        """The first presumption that fails, and the part of the program that it is about.

        Raises `NeedsDistribution`.
        """
        return next(((part, failure) for part, failure in self._checks(program) if failure), None)

    def _checks(self, program: Program) -> Iterator[tuple[Program, Failure | None]]:
        """In the order of execution."""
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
        if program.type is Type.OBJECTS:
            yield program, self._check_one(program)
        elif self.trace.value is None:
            yield from self._why_no_value(program)

    def _distribution(self, question: Program) -> Sequence[float]:
        if question not in self.distributions:
            raise NeedsDistribution(question)
        return self.distributions[question]

    def _likely(self, objects: Program) -> int:
        return sum(member > LIKELY for member in self.trace[objects].objects or ())

    def _chance_of_several(self, objects: Program) -> float:
        return self._distribution(Program("AtLeast", (Program("Count", (objects,)),), "2"))[1]

    def _check_some(self, objects: Program) -> Failure | None:
        if self._likely(objects) or (none := self._distribution(Program("Exist", (objects,)))[0]) < 0.5:
            return None
        return Failure(f"there is no {self.describe(objects)}", none)

    def _check_one(self, objects: Program) -> Failure | None:
        if (likely := self._likely(objects)) == 1:
            return None
        if likely:
            return Failure(f"there is more than one {self.describe(objects)}", self._chance_of_several(objects))
        doubt = 1 - max(self.trace[objects].objects or (), default=0)
        return self._check_some(objects) or Failure(f"no one object is clearly the {self.describe(objects)}", doubt)

    def _check_several(self, objects: Program) -> Failure | None:
        if (fewer := 1 - self._chance_of_several(objects)) < 0.5:
            return None
        return self._check_some(objects) or Failure(f"there is only one {self.describe(objects)}", fewer)

    def _check_exactly(self, objects: Program, wanted: int) -> Failure | None:
        """Compare `wanted` with the answer that "How many?" would get."""
        counts = self._distribution(Program("Count", (objects,)))
        found = likeliest_count(counts)
        if found == wanted:
            return None
        there = (
            f"is one {self.describe(objects)}" if found == 1 else f"are {found} {self.describe(objects, plural=True)}"
        )
        reason = f"there {there}, not {wanted}" if found else f"there is no {self.describe(objects)}"
        return Failure(reason, 1 - sum(counts[wanted : wanted + 1]))

    def _why_no_value(self, part: Program) -> Iterator[tuple[Program, Failure | None]]:
        """A step has no value if an input has none, so the innermost such step is to blame."""
        for inner in part.inputs:
            if inner.type is Type.OBJECTS:
                yield inner, self._check_some(inner)
            elif self.trace[inner].value is None:
                yield from self._why_no_value(inner)
        if part.traits.logic is Logic.CHOICE:
            yield part, Failure(self._why_no_option(part), self.trace.probability)
            return
        template = f"{part.operation} gives no value"
        if part.operation in BUILT_IN and part.traits.word is Role.ATTRIBUTE:
            is_one = part.traits.presumes.get(0) is Size.ONE
            template = "the {a} has no {word}" if is_one else "the {a_plural} have no {word}"
        yield part, Failure(self.describe.fill_template(part.traits.no_value or template, part), self.trace.probability)

    def _why_no_option(self, question: Program) -> str:
        options = [self.trace[option] for option in question.inputs]
        holding = [f'"{option.word}"' for option in options if option.value]
        if not holding:
            return "neither " + " nor ".join(f'"{option.word}"' for option in options) + " fits"
        if len(holding) > 1:
            return f"more than one option fits: {' and '.join(holding)}"
        return "no one option clearly fits"
