"""Programs: frozen, typed trees of operations, and reading them from CLEVR's lists of steps."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from blicket.common.serializing import to_json
from blicket.errors import BlicketError
from blicket.grammar.operations import (
    BUILT_IN,
    NUMBER,
    OPERATIONS,
    TRUTH,
    VALUE,
    WORDS,
    Logic,
    Operation,
    Type,
    usage,
)
from blicket.grammar.vocabulary import Role

MAX_OPERATIONS = 200  # CLEVR's longest programs have about 25


ANSWERS = (TRUTH, NUMBER, VALUE, WORDS)
METACONCEPTS = ("synonym", "same_kind", "hypernym", "meronym")  # beside a user's own


@dataclass(frozen=True, slots=True, repr=False, eq=False)
class Program:
    """One operation, the programs that feed it, and its word. It is frozen, hashable and well typed.

    Args:
        operation: The operation's name, such as "Filter".
        inputs: The programs whose results it takes.
        word: Its concept, attribute, relation or number, if it takes one.

    >>> print(Program("Count", (Program("Filter", (Program("Scene"),), "red"),)))
    Count(Filter(Scene(), red))
    >>> program = Program.parse('Exist(Filter(Scene(), "white-eyed vireo"))')
    >>> program.operation, program.inputs[0].word
    ('Exist', 'white-eyed vireo')
    """

    operation: str
    inputs: tuple[Program, ...] = ()
    word: str | None = None
    postfix: tuple[str, ...] = field(init=False)
    """Its `steps` as text, such as ("Scene", "Filter red", "Count"). The compiler reads this, and walks no tree."""

    def __post_init__(self) -> None:
        if self.operation not in OPERATIONS:
            raise BlicketError(f"There is no operation {self.operation}. There are: {', '.join(OPERATIONS)}.")
        traits = OPERATIONS[self.operation]
        types, role = traits.inputs, traits.word
        if traits.repeats and isinstance(self.inputs, tuple):
            types += types[-1:] * (len(self.inputs) - len(types))
        has_inputs = isinstance(self.inputs, tuple) and [*map(type, self.inputs)] == [Program] * len(types)
        if not has_inputs or not _fits(self.word, role):
            raise BlicketError(f"{self.operation} is written {usage(self.operation)}.")
        postfix: tuple[str, ...] = ()
        for program, wanted in zip(self.inputs, types, strict=True):
            if OPERATIONS[program.operation].result is not wanted:
                raise BlicketError(
                    f"{self.operation} takes {wanted.value}, but {program.operation} gives {program.type.value}."
                )
            postfix += program.postfix
            if len(postfix) >= MAX_OPERATIONS:
                raise BlicketError(f"A program may have at most {MAX_OPERATIONS} operations.")
        # A step's text must settle its number of inputs, though a user's operation be defined anew.
        name = self.operation if self.operation in BUILT_IN and not traits.repeats else f"{self.operation}/{len(types)}"
        step = sys.intern(name + " " + self.word if self.word else str(name))
        object.__setattr__(self, "postfix", (*postfix, step))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Program) and self.postfix == other.postfix

    def __hash__(self) -> int:
        return hash(self.postfix)

    @staticmethod
    def parse(text: str) -> Program:
        """Read the papers' notation, as `str` writes it. Raises `UnreadableText`, with the position of the mistake.

        >>> Program.parse("Count(Scene())").type.value
        'a number'
        """
        from blicket.grammar.notation import parse_notation  # Lark takes a while to import

        return parse_notation(text, Program)

    @staticmethod
    def from_clevr(steps: Sequence[Mapping[str, Any]]) -> Program:
        """Read the `program` of a CLEVR question, in the release's format or the generator's.

        >>> Program.from_clevr([{"function": "scene", "inputs": []}, {"function": "count", "inputs": [0]}])
        Program.parse('Count(Scene())')
        """
        return _from_clevr(steps)

    @property
    def traits(self) -> Operation:
        """The record of its operation in `OPERATIONS`."""
        return OPERATIONS[self.operation]

    @property
    def shape(self) -> tuple[str, ...]:
        """The operations of its `steps`. It is the same for programs that differ only in their words."""
        return tuple(step.partition(" ")[0] for step in self.postfix)

    @property
    def words(self) -> tuple[str | None, ...]:
        """The word of each of its `steps`, or None."""
        return tuple(step.partition(" ")[2] or None for step in self.postfix)

    @property
    def concept(self) -> str | None:
        """The concept that it filters by, if it is a filter."""
        return self.word if self.traits.logic is Logic.FILTER else None

    @property
    def type(self) -> Type:
        return OPERATIONS[self.operation].result

    def __str__(self) -> str:
        arguments = [str(program) for program in self.inputs]
        if self.word is not None:
            plain = re.fullmatch(r"\w+|-?[0-9]+(\.[0-9]+)?", self.word)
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
    if role is Role.CONSTANT:
        return re.fullmatch(r"-?[0-9]{1,4000}(\.[0-9]{1,100})?", word) is not None
    return bool(word.strip())


to_json.register(Program, str)
SCENE = Program("Scene")
PROMINENT = Program("Extreme", (SCENE,), "prominent")  # what a bare "this" points at


def steps(program: Program) -> Iterator[Program]:
    """Every part of the program, in the order of execution."""
    for part in program.inputs:
        yield from steps(part)
    yield program


def sole_word(objects: Program) -> str | None:
    """The concept, if the program only filters the whole scene by it. A word that is defined so is a synonym."""
    return objects.concept if objects.inputs == (SCENE,) else None


def reworded(program: Program, reword: Callable[[str, Role], str]) -> Program:
    """The program with each vocabulary word replaced by `reword(word, role)`. Numbers and metaconcepts stay."""
    role, word = program.traits.word, program.word
    if role and word and role not in (Role.NUMBER, Role.CONSTANT, Role.METACONCEPT, Role.PROPOSITION):
        word = reword(word, role)
    return Program(program.operation, tuple(reworded(part, reword) for part in program.inputs), word)


def within(objects: Program, scope: Program) -> Program:
    """The `objects` that are also in `scope`. Where possible, this filters `scope` instead of intersecting with it."""
    if objects.concept:
        return Program("Filter", (within(objects.inputs[0], scope),), objects.word)
    if SCENE in (objects, scope):
        return scope if objects == SCENE else objects
    return Program("Intersection", (objects, scope))


CLEVR_FUNCTIONS = {
    "scene": "Scene",
    "relate": "Relate",
    "intersect": "Intersection",
    "union": "Union",
    "exist": "Exist",
    "count": "Count",
}
CLEVR_COMPARISONS = {
    "less_than": "CountLessThan",
    "greater_than": "CountGreaterThan",
    "equal_integer": "CountEqual",
}


def _from_clevr(steps: Sequence[Mapping[str, Any]]) -> Program:
    if not isinstance(steps, list | tuple) or not steps:
        raise BlicketError("A CLEVR program is a list of steps: pass the question's 'program'.")
    programs: dict[int, Program] = {}
    for index, step in enumerate(steps):
        try:
            function = step["function"] if "function" in step else step["type"]
            values = step.get("value_inputs", step.get("side_inputs", []))
            programs[index] = _clevr_step(function, tuple(programs[i] for i in step["inputs"]), *values)
        except BlicketError as error:
            raise BlicketError(f"Step {index} of the CLEVR program: {error}") from None
        except (KeyError, TypeError, AttributeError):
            raise BlicketError(
                f"Step {index} of the CLEVR program needs a 'function' or 'type', 'inputs' that are the "
                "numbers of earlier steps, and at most one of 'value_inputs'."
            ) from None
    return programs[len(steps) - 1]


def _clevr_step(function: str, inputs: tuple[Program, ...], value: str | None = None) -> Program:
    if function in CLEVR_FUNCTIONS:
        return Program(CLEVR_FUNCTIONS[function], inputs, value)
    if function in CLEVR_COMPARISONS:
        return Program(CLEVR_COMPARISONS[function], _unwrapped(inputs, "Count", None))
    match function.partition("_"):
        case "unique", "", "" if len(inputs) == 1:  # the operation that takes the set picks its object
            return inputs[0]
        case "filter", _, _:
            return Program("Filter", inputs, value)
        case "same", _, attribute:
            return Program("AERelate", inputs, attribute)
        case "query", _, attribute:
            return Program("Query", inputs, attribute)
        case "equal", _, attribute:
            return Program("AEQuery", _unwrapped(inputs, "Query", attribute), attribute)
    raise BlicketError(f"CLEVR has no function {function!r} of {len(inputs)} inputs.")


def _unwrapped(inputs: tuple[Program, ...], operation: str, word: str | None) -> tuple[Program, ...]:
    """CLEVR compares counts and values; FALCON compares the sets that they come from."""
    if any((program.operation, program.word) != (operation, word) for program in inputs):
        raise BlicketError(f"It compares two results of {operation.lower()}{f'_{word}' if word else ''}.")
    return tuple(program.inputs[0] for program in inputs)
