"""Rules as they are written: their parts, and parsing them with the grammar in rules.lark."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Context
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from blicket.errors import UnreadableText, point_at
from blicket.grammar.names import fold

MAX_CHARACTERS = 200_000
MAX_RULES = 5_000
MAX_BODY = 100  # conditions in one rule
MAX_PLACES = 20
MAX_NESTING = 50  # operators within one another
MAX_DIGITS = 100  # of a number, whether written or computed

# The other ways to write each operator.
SPELLINGS = {
    "=": ("==", "=:=", "is"),
    "!=": ("\\=", "\\==", "=\\=", "<>", "≠"),
    "<=": ("=<", "≤"),
    ">=": ("≥",),
    "-": ("−",),
    "*": ("×",),
    "mod": ("%",),
    "div": ("//",),
}
OPERATORS = {spelling: operator for operator, spellings in SPELLINGS.items() for spelling in spellings}
OPPOSITES = {"=": "!=", "!=": "=", "<": ">=", ">=": "<", ">": "<=", "<=": ">"}
UNPRINTABLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\ud800-\udfff]")
KEYWORDS = ("not", "and", "is", "mod", "div")
EXAMPLE = "Rules look like `reached(Y) :- reached(X), edge(X, Y), not blocked(Y).`"
# Advice for what other languages allow, by the text at which reading stops.
ADVICE = {
    r";|\||or\b": 'For "or", write two rules with the same head.',
    r"::": "A rule is certain, and takes no probability.",
    r"\?": "A file of rules holds no queries. Ask about a head in a question or a program.",
    r"-\w": 'Write a name of several words as light_blue or "light blue".',
}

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
        is_plain = re.fullmatch(r"[^\W\d]\w*", term) and not _is_variable(term) and term not in KEYWORDS
        return term if is_plain else '"' + re.sub(r'(["\\])', r"\\\1", term) + '"'
    if isinstance(term, Arithmetic):
        own = 1 if term.operator in ("+", "-") else 2
        text = f"{written(term.left, own)} {term.operator} {written(term.right, own + 1)}"
        return f"({text})" if own < precedence else text
    decimal = Context(MAX_DIGITS).divide(term.numerator, term.denominator)
    return f"{decimal:f}" if Fraction(decimal) == term else f"({term.numerator} / {term.denominator})"


def parse_rules(text: str) -> tuple[Rule, ...]:
    """Read the syntax only. `Rules` checks the meaning.

    >>> print(*parse_rules("lone(X) <- object(X) and !edge(X,_)"))
    lone(X) :- object(X), not edge(X, _).
    """
    if not isinstance(text, str) or len(text) > MAX_CHARACTERS:
        raise UnreadableText(f"Rules are a text of at most {MAX_CHARACTERS:,} characters.")
    text = re.sub(r"\r(?!\n)", "\n", text)
    if odd := UNPRINTABLE.search(text):
        line = text.count("\n", 0, odd.start()) + 1
        raise UnreadableText(f"Line {line}: The text holds the unprintable {odd[0]!a}.", text, odd.start())
    try:
        return tuple(_parser().parse(text))  # type: ignore[arg-type]
    except _TokenError as error:
        position, problem, advice = error.args[0].start_pos, error.args[1], ""
    except UnexpectedInput as error:
        ended = isinstance(error, UnexpectedToken) and error.token.type == "$END"
        position = len(text.rstrip()) if ended else error.pos_in_stream or 0
        problem, advice = "Cannot read this rule.", f"\n{_advice(text, position)}"
    # Raised out here, so that it does not carry Lark's parser.
    line, place = text.count("\n", 0, position) + 1, point_at(text.replace("\r", " "), position)
    raise UnreadableText(f"Line {line}: {problem}\n{place}{advice}", text, position)


def _advice(text: str, position: int) -> str:
    before, after = text[:position], text[position:]
    if re.search(r"\)\s*\n\s*$", before[-200:]) and after[:1].isalpha():
        return "Is a full stop or a comma missing before it?"
    return next((advice for pattern, advice in ADVICE.items() if re.match(pattern, after)), EXAMPLE)


def _is_variable(word: str) -> bool:
    return word[0].isupper() or word[0] == "_"


def _nesting(term: Term) -> int:
    return 1 + max(_nesting(term.left), _nesting(term.right)) if isinstance(term, Arithmetic) else 0


class _TokenError(Exception):
    """Holds a token and its problem."""


class _Placed(NamedTuple):
    """An atom with its first token, which knows the line."""

    atom: Atom
    token: Token


@v_args(inline=True)
class _Builder(Transformer[Token, Any]):
    def start(self, *rules: tuple[Rule, Token]) -> list[Rule]:
        if len(rules) > MAX_RULES:
            raise _TokenError(rules[MAX_RULES][1], f"There may be at most {MAX_RULES:,} rules and facts.")
        return [rule for rule, _ in rules]

    def rule(self, head: _Placed, *body: _Placed | Atom | Comparison) -> tuple[Rule, Token]:
        if len(body) > MAX_BODY:
            raise _TokenError(head.token, f"A rule may have at most {MAX_BODY} conditions.")
        literals = tuple(literal.atom if isinstance(literal, _Placed) else literal for literal in body)
        return Rule(head.atom, literals, head.token.line or 0), head.token

    def call(self, token: Token, *terms: Term) -> _Placed:
        if len(terms) > MAX_PLACES:
            raise _TokenError(token, f"A predicate may have at most {MAX_PLACES} places.")
        predicate = self.name(token) if token.type == "QUOTED" else str(token)
        if not fold(predicate):
            raise _TokenError(token, "A predicate needs a name.")
        return _Placed(Atom(predicate, terms), token)

    def negation(self, literal: _Placed | Comparison) -> Atom | Comparison:
        if isinstance(literal, Comparison):
            return Comparison(OPPOSITES[literal.operator], literal.terms)
        return Atom(literal.atom.predicate, literal.atom.terms, negated=True)

    def comparison(self, left: Term, operator: Token, right: Term) -> Comparison:
        return Comparison(OPERATORS.get(operator, str(operator)), (left, right))

    def arithmetic(self, left: Term, operator: Token, right: Term) -> Term:
        term = Arithmetic(OPERATORS.get(operator, str(operator)), left, right)
        if _nesting(term) > MAX_NESTING:
            raise _TokenError(operator, f"Arithmetic may be nested at most {MAX_NESTING} deep.")
        return term

    def negative(self, minus: Token, term: Term) -> Term:
        return -term if isinstance(term, int | Fraction) else self.arithmetic(0, minus, term)

    def number(self, token: Token) -> int | Fraction:
        if len(token) > MAX_DIGITS:
            raise _TokenError(token, f"A number may have at most {MAX_DIGITS} digits.")
        return simplest(Fraction(token))

    def word(self, token: Token) -> Term:
        return Variable(str(token)) if _is_variable(token) else str(token)

    def name(self, token: Token) -> str:
        return re.sub(r"\\(.)", r"\1", token[1:-1])


@cache
def _parser() -> Lark:
    return Lark.open_from_package("blicket.grammar", "rules.lark", parser="lalr", transformer=_Builder())
