"""Programs: frozen, typed trees of operations. One that exists is well typed."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.vocabulary import Role

MAX_OPERATIONS = 200  # CLEVR's longest programs have about 25


class Type(Enum):
    OBJECTS = "a set of objects"
    TRUTH = "yes or no"
    NUMBER = "a number"
    VALUE = "an attribute's value"
    OPTION = "an option"
    WORD = "a word"
    WORDS = "a list of words"


OBJECTS, TRUTH, NUMBER, VALUE, OPTION, WORD, WORDS = Type
ANSWERS = (TRUTH, NUMBER, VALUE, WORDS)
METACONCEPTS = ("synonym", "same_kind", "hypernym", "meronym")  # beside a user's own


class Signature(NamedTuple):
    """An operation takes programs of the types `inputs`, then a word in the given role, if any."""

    inputs: tuple[Type, ...]
    word: Role | None
    result: Type
    singular: bool = False
    """Whether each input is presumed to hold exactly one object."""
    repeats: bool = False
    """Whether further inputs like the last may follow."""


ONE, TWO = (OBJECTS,), (OBJECTS, OBJECTS)
FALCON_SIGNATURES = {
    "Scene": Signature((), None, OBJECTS),
    "Filter": Signature(ONE, Role.CONCEPT, OBJECTS),
    "Relate": Signature(ONE, Role.RELATION, OBJECTS, singular=True),
    "AERelate": Signature(ONE, Role.ATTRIBUTE, OBJECTS, singular=True),
    "Intersection": Signature(TWO, None, OBJECTS),
    "Union": Signature(TWO, None, OBJECTS),
    "Query": Signature(ONE, Role.ATTRIBUTE, VALUE, singular=True),
    "AEQuery": Signature(TWO, Role.ATTRIBUTE, TRUTH, singular=True),
    "Exist": Signature(ONE, None, TRUTH),
    "Count": Signature(ONE, None, NUMBER),
    "CountLessThan": Signature(TWO, None, TRUTH),
    "CountGreaterThan": Signature(TWO, None, TRUTH),
    "CountEqual": Signature(TWO, None, TRUTH),
}
SIGNATURES = FALCON_SIGNATURES | {
    "Exclude": Signature(TWO, None, OBJECTS),
    "RelateAny": Signature(ONE, Role.RELATION, OBJECTS),
    "AERelateAny": Signature(ONE, Role.ATTRIBUTE, OBJECTS),
    "Extreme": Signature(ONE, Role.RELATION, OBJECTS),
    "Side": Signature(ONE, Role.RELATION, OBJECTS),
    "Nearest": Signature(TWO, None, OBJECTS),
    "Farthest": Signature(TWO, None, OBJECTS),
    "Middle": Signature(ONE, None, OBJECTS),
    "Between": Signature(ONE, None, OBJECTS),
    "Some": Signature(ONE, None, OBJECTS),
    "Exactly": Signature(ONE, Role.NUMBER, OBJECTS),
    "CountValues": Signature(ONE, Role.ATTRIBUTE, NUMBER),
    "Difference": Signature((NUMBER, NUMBER), None, NUMBER),
    "AtLeast": Signature((NUMBER,), Role.NUMBER, TRUTH),
    "Equals": Signature((NUMBER,), Role.NUMBER, TRUTH),
    "Not": Signature((TRUTH,), None, TRUTH),
    "And": Signature((TRUTH, TRUTH), None, TRUTH),
    "Or": Signature((TRUTH, TRUTH), None, TRUTH),
    "Shared": Signature(ONE, Role.ATTRIBUTE, VALUE),
    "MostCommon": Signature(ONE, Role.ATTRIBUTE, VALUE),
    "LeastCommon": Signature(ONE, Role.ATTRIBUTE, VALUE),
    "Identify": Signature(ONE, None, VALUE, singular=True),
    "Classify": Signature(ONE, Role.CONCEPT, VALUE, singular=True),
    "Option": Signature((TRUTH,), Role.ANY, OPTION),
    "Choose": Signature((OPTION, OPTION), None, VALUE, repeats=True),
    "Word": Signature((), Role.ANY, WORD),
    "MetaVerify": Signature((WORD, WORD), Role.METACONCEPT, TRUTH),
    "Kinds": Signature((WORD,), None, WORDS),
}


@dataclass(frozen=True, slots=True, repr=False)
class Program:
    """One operation, the programs that feed it, and its word.

    >>> program = Program.parse('Exist(Filter(Scene(), "white-eyed vireo"))')
    >>> program.operation, program.inputs[0].word
    ('Exist', 'white-eyed vireo')
    """

    operation: str
    inputs: tuple[Program, ...] = ()
    word: str | None = None
    _size: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        if self.operation not in SIGNATURES:
            raise BlicketError(f"There is no operation {self.operation}. There are: {', '.join(SIGNATURES)}.")
        types, role, _, _, repeats = SIGNATURES[self.operation]
        if repeats and isinstance(self.inputs, tuple):
            types += types[-1:] * (len(self.inputs) - len(types))
        has_inputs = isinstance(self.inputs, tuple) and [*map(type, self.inputs)] == [Program] * len(types)
        if not has_inputs or not _fits(self.word, role):
            raise BlicketError(f"{self.operation} is written {usage(self.operation)}.")
        for program, wanted in zip(self.inputs, types, strict=True):
            if program.type is not wanted:
                raise BlicketError(
                    f"{self.operation} takes {wanted.value}, but {program.operation} gives {program.type.value}."
                )
        object.__setattr__(self, "_size", 1 + sum(program._size for program in self.inputs))
        if self._size > MAX_OPERATIONS:
            raise BlicketError(f"A program may have at most {MAX_OPERATIONS} operations.")

    @staticmethod
    def parse(text: str) -> Program:
        """Read the papers' notation, as `str` writes it."""
        from blicket.grammar.notation import parse_program

        return parse_program(text)

    @staticmethod
    def from_clevr(steps: Sequence[Mapping[str, Any]]) -> Program:
        """Read the `program` of a CLEVR question, in the release's format or the generator's."""
        from blicket.grammar.clevr import convert_steps

        return convert_steps(steps)

    @property
    def type(self) -> Type:
        return SIGNATURES[self.operation].result

    def __str__(self) -> str:
        arguments = [str(program) for program in self.inputs]
        if self.word is not None:
            plain = re.fullmatch(r"\w+", self.word)
            arguments.append(self.word if plain else json.dumps(self.word, ensure_ascii=False))
        return f"{self.operation}({', '.join(arguments)})"

    def __deepcopy__(self, memo: object) -> Program:
        return self  # frozen, and copying a deep one would overflow the stack

    def __repr__(self) -> str:
        return f"Program.parse({str(self)!r})"


def _fits(word: object, role: Role | None) -> bool:
    if role is None or not isinstance(word, str):
        return role is None and word is None
    if role is Role.NUMBER:
        return re.fullmatch("[0-9]{1,9}", word) is not None
    return bool(word.strip())


SCENE = Program("Scene")


def usage(operation: str) -> str:
    types, role, _, _, repeats = SIGNATURES[operation]
    arguments = [kind.name.lower() for kind in types] + ["..."] * repeats
    if role:
        arguments.append(role.value)
    return f"{operation}({', '.join(arguments)})"


def steps(program: Program) -> Iterator[Program]:
    """Every part of the program, in the order of execution."""
    for part in program.inputs:
        yield from steps(part)
    yield program


def sole_word(objects: Program) -> str | None:
    """The concept, if the program takes in its objects and says no more. A word that is defined so is a synonym."""
    return objects.word if objects.operation == "Filter" and objects.inputs[0] == SCENE else None


def reworded(program: Program, reword: Callable[[str, Role], str]) -> Program:
    """With other words of the vocabulary. Numbers and metaconcepts stay."""
    role, word = SIGNATURES[program.operation].word, program.word
    if role and word and role not in (Role.NUMBER, Role.METACONCEPT):
        word = reword(word, role)
    return Program(program.operation, tuple(reworded(part, reword) for part in program.inputs), word)


def within(objects: Program, scope: Program) -> Program:
    """The `objects` that are also in `scope`, as filters of it where that can be."""
    if objects.operation == "Filter":
        return Program("Filter", (within(objects.inputs[0], scope),), objects.word)
    if SCENE in (objects, scope):
        return scope if objects == SCENE else objects
    return Program("Intersection", (objects, scope))
