"""Rules as they are written: their parts, their limits and their text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Context
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from blicket.errors import UnreadableText

MAX_CHARACTERS = 200_000
MAX_RULES = 5_000
MAX_BODY = 100  # conditions in one rule
MAX_PLACES = 20
MAX_NESTING = 50  # operators within one another
MAX_DIGITS = 100  # of a number, whether written or computed

KEYWORDS = ("not", "and", "is", "mod", "div")

Value: TypeAlias = int | Fraction | str
"""An object's number, a number or a name."""


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Arithmetic:
    operator: str
    left: Term
    right: Term


Term: TypeAlias = Value | Variable | Arithmetic


@dataclass(frozen=True)
class Atom:
    predicate: str
    terms: tuple[Term, ...] = ()
    negated: bool = False

    def __str__(self) -> str:
        places = f"({', '.join(map(written, self.terms))})" if self.terms else ""
        return f"{'not ' if self.negated else ''}{written(self.predicate)}{places}"


class Comparison(NamedTuple):
    operator: str
    terms: tuple[Term, Term]

    def __str__(self) -> str:
        return f" {self.operator} ".join(map(written, self.terms))


@dataclass(frozen=True)
class Rule:
    """The head holds wherever all of the body does. A fact has no body."""

    head: Atom
    body: tuple[Atom | Comparison, ...] = ()
    line: int = field(default=0, compare=False)
    """Where it begins in its text, from 1. It is 0 for a rule that comes from no text."""

    def __str__(self) -> str:
        return f"{self.head} :- {', '.join(map(str, self.body))}." if self.body else f"{self.head}."

    @property
    def atoms(self) -> tuple[Atom, ...]:
        """Those of the body."""
        return tuple(literal for literal in self.body if isinstance(literal, Atom))

    def located(self, problem: str) -> str:
        """A message that shows the rule."""
        shown = text if len(text := str(self)) <= 300 else f"{text[:300]}…"
        return f"Line {self.line}: {problem}\n  {shown}" if self.line else f"{problem}\n  {shown}"

    def refusal(self, problem: str) -> UnreadableText:
        return UnreadableText(self.located(problem))


def leaves(*terms: Term) -> Iterator[Value | Variable]:
    for term in terms:
        if isinstance(term, Arithmetic):
            yield from leaves(term.left, term.right)
        else:
            yield term


def variables(*terms: Term) -> list[Variable]:
    return [leaf for leaf in leaves(*terms) if isinstance(leaf, Variable)]


def simplest(number: int | Fraction) -> int | Fraction:
    return number.numerator if number.denominator == 1 else number


def written(term: Term, precedence: int = 0) -> str:
    """Text that reads back as the term. It is in brackets if it binds less tightly than `precedence`."""
    if isinstance(term, Variable):
        return term.name
    if isinstance(term, str):
        is_plain = re.fullmatch(r"[^\W\d]\w*", term) and not is_variable(term) and term not in KEYWORDS
        return term if is_plain else '"' + re.sub(r'(["\\])', r"\\\1", term) + '"'
    if isinstance(term, Arithmetic):
        own = 1 if term.operator in ("+", "-") else 2
        text = f"{written(term.left, own)} {term.operator} {written(term.right, own + 1)}"
        return f"({text})" if own < precedence else text
    decimal = Context(MAX_DIGITS).divide(term.numerator, term.denominator)
    return f"{decimal:f}" if Fraction(decimal) == term else f"({term.numerator} / {term.denominator})"


def is_variable(word: str) -> bool:
    return word[0].isupper() or word[0] == "_"
