"""Lessons written in the program notation: one example of a metaconcept on each line."""

import re

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.operations import Logic
from blicket.grammar.programs import METACONCEPTS, Program
from blicket.grammar.statements import KindOf, Link, SameKind, Statement, Synonym
from blicket.grammar.tokens import check_text
from blicket.grammar.vocabulary import Role, Vocabulary

OPENING = re.compile(r"\s*(Not\(\s*)?MetaVerify\(")


def examples_in_notation(text: str, vocabulary: Vocabulary) -> list[Statement]:
    """The statements of such a lesson, or an empty list if the text is English."""
    check_text(text)
    lines = filter(str.strip, text.splitlines()) if OPENING.match(text) else ()
    return [_example(Program.parse(line), vocabulary) for line in lines]


def metaconcept_name(word: str) -> str:
    return fold(word).replace(" ", "_")


def _example(program: Program, vocabulary: Vocabulary) -> Statement:
    holds = program.traits.logic is not Logic.NOT
    example = program if holds else program.inputs[0]
    if example.traits.word is not Role.METACONCEPT:
        raise BlicketError(f"{program} is no example. Each line is MetaVerify(...), or Not(MetaVerify(...)).")
    first, second = (vocabulary.resolve(word.word or "", Role.CONCEPT) for word in example.inputs)
    metaconcept = metaconcept_name(example.word or "")
    if metaconcept == "meronym" or metaconcept not in METACONCEPTS:
        return Link(first, metaconcept, second, holds)
    if not holds:
        raise BlicketError(f"{program} cannot be stored. Only parts and your own metaconcepts can be denied.")
    if metaconcept == "same_kind":
        return SameKind((first, second))
    return Synonym(first, second) if metaconcept == "synonym" else KindOf(second, first)
