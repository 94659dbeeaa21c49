"""Parsing rules with the grammar in rules.lark."""

from __future__ import annotations

import re
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Transformer, UnexpectedInput, UnexpectedToken, v_args

from blicket.errors import UnreadableText, point_at
from blicket.grammar.names import fold
from blicket.grammar.rule_syntax import (
    MAX_BODY,
    MAX_CHARACTERS,
    MAX_DIGITS,
    MAX_NESTING,
    MAX_PLACES,
    MAX_RULES,
    Arithmetic,
    Atom,
    Comparison,
    Rule,
    Term,
    Variable,
    is_variable,
    simplest,
)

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
EXAMPLE = "Rules look like `reached(Y) :- reached(X), edge(X, Y), not blocked(Y).`"
# Advice for what other languages allow, by the text at which reading stops.
ADVICE = {
    r";|\||or\b": 'For "or", write two rules with the same head.',
    r"\?": "A file of rules holds no queries. Ask about a head in a question or a program.",
    r"-\w": 'Write a name of several words as light_blue or "light blue".',
}
PROBABILITY = re.compile(r"[\w./()]*\s*::")
PROBABILITY_ADVICE = (
    "A rule is certain, and takes no probability. Give that to a fact that the rule uses: in the scene, as "
    '`Scene.from_facts([[("ripe", 0.3)]])`, or in an executor\'s `probabilities=`.'
)
AGGREGATE = re.compile(r"\b(count|sum|min|max|avg|mean|aggregate(_all)?|findall|bagof|setof)\s*[({:]", re.IGNORECASE)
AGGREGATE_ADVICE = (
    "A rule cannot count or add up over objects. Give the objects a head, and ask a program about it, "
    "such as Count(Filter(Scene(), head)) or Sum(Filter(Scene(), head), width)."
)
FUNCTIONS = ("abs", "sqrt", "pow", "exp", "log", "round", "floor", "ceil")
FUNCTION_ADVICE = (
    "A rule has no functions, only + - * / div and mod. For abs, min or max of numbers, write a rule for each case. "
    "A Python function can be an operation of programs, with `blicket.operation`."
)


def parse(text: str) -> tuple[Rule, ...]:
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
    if PROBABILITY.match(after[:200]):
        return PROBABILITY_ADVICE
    this_rule = re.split(r"\.\s|\n", before[-200:])[-1] + after[:1]
    is_of_numbers = re.search(r"\b(min|max)\s*\($", this_rule) and re.match(r"\([^()]*,[^()]*\)", after[:200])
    if AGGREGATE.search(this_rule) and not is_of_numbers:
        return AGGREGATE_ADVICE
    # Reading stops at a function's bracket, or at the operator after what it took for a condition.
    if re.search(r"\w\($|\w\(.*\)\s*[=<>+*/≤≥≠]$", this_rule):
        return FUNCTION_ADVICE
    return next((advice for pattern, advice in ADVICE.items() if re.match(pattern, after)), EXAMPLE)


def advice_on_predicate(name: str) -> str | None:
    """For an unknown one that other languages have built in."""
    if AGGREGATE.fullmatch(f"{name}("):
        return AGGREGATE_ADVICE
    return FUNCTION_ADVICE if name in FUNCTIONS else None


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
        return Variable(str(token)) if is_variable(token) else str(token)

    def name(self, token: Token) -> str:
        return re.sub(r"\\(.)", r"\1", token[1:-1])


@cache
def _parser() -> Lark:
    return Lark.open_from_package("blicket.grammar", "rules.lark", parser="lalr", transformer=_Builder())
