"""Programs: frozen, typed trees of FALCON's operations. One that exists is well typed."""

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


class Signature(NamedTuple):
    """An operation takes `sets` sets of objects, then a word in the given role, if any."""

    sets: int
    word: Role | None
    result: Type
    singular: bool = False
    """Whether each set is presumed to hold exactly one object."""


SIGNATURES = {
    "Scene": Signature(0, None, Type.OBJECTS),
    "Filter": Signature(1, Role.CONCEPT, Type.OBJECTS),
    "Relate": Signature(1, Role.RELATION, Type.OBJECTS, singular=True),
    "AERelate": Signature(1, Role.ATTRIBUTE, Type.OBJECTS, singular=True),
    "Intersection": Signature(2, None, Type.OBJECTS),
    "Union": Signature(2, None, Type.OBJECTS),
    "Query": Signature(1, Role.ATTRIBUTE, Type.VALUE, singular=True),
    "AEQuery": Signature(2, Role.ATTRIBUTE, Type.TRUTH, singular=True),
    "Exist": Signature(1, None, Type.TRUTH),
    "Count": Signature(1, None, Type.NUMBER),
    "CountLessThan": Signature(2, None, Type.TRUTH),
    "CountGreaterThan": Signature(2, None, Type.TRUTH),
    "CountEqual": Signature(2, None, Type.TRUTH),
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
        sets, role, *_ = SIGNATURES[self.operation]
        has_sets = isinstance(self.inputs, tuple) and [*map(type, self.inputs)] == [Program] * sets
        has_word = isinstance(self.word, str) and self.word.strip() if role else self.word is None
        if not has_sets or not has_word:
            raise BlicketError(f"{self.operation} is written {usage(self.operation)}.")
        for program in self.inputs:
            if program.type is not Type.OBJECTS:
                raise BlicketError(
                    f"{self.operation} takes a set of objects, but {program.operation} gives {program.type.value}."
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


SCENE = Program("Scene")


def usage(operation: str) -> str:
    sets, role, *_ = SIGNATURES[operation]
    return f"{operation}({', '.join(['objects'] * sets + ([role.value] if role else []))})"


def steps(program: Program) -> Iterator[Program]:
    """Every part of the program, in the order of execution."""
    for part in program.inputs:
        yield from steps(part)
    yield program


def reworded(program: Program, reword: Callable[[str, Role], str]) -> Program:
    role = SIGNATURES[program.operation].word
    inputs = tuple(reworded(part, reword) for part in program.inputs)
    return Program(program.operation, inputs, reword(program.word, role) if role and program.word else None)
