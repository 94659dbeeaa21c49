"""Planning a clause's body as a sequence of joins, each of which keeps only the variables that are still needed."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.rule_clauses import Clause, Goal, Predicate, assignment, wildcards
from blicket.grammar.rule_syntax import MAX_DIGITS, Arithmetic, Comparison, Term, Value, Variable, simplest, variables

Row = tuple[Any, ...]
Getter = Callable[[Row], Row]

TOO_LARGE = 10**MAX_DIGITS
OPERATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": Fraction,
    "div": operator.floordiv,
    "mod": operator.mod,
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Step(NamedTuple):
    """Extends each binding, which is a row of values, by the rows that match it."""

    literal: int
    """Its index in the clause's body."""
    found: tuple[Variable, ...]
    """The variables to which a matching row gives values."""
    keep: Getter
    """The next binding, from a binding followed by a matching row."""
    places: tuple[int, ...] = ()
    """The places of a goal whose values are known."""
    key: Getter = tuple
    """Those values, from a binding."""
    is_test: bool = False
    """Whether it matters only that some row matches, and not which."""
    compute: Callable[[Row], Row | None] | None = None
    """For a comparison: the row that matches a binding, or None if it fails."""


def getter(positions: Sequence[int]) -> Getter:
    if len(positions) > 1:
        return operator.itemgetter(*positions)
    return operator.itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def plan(
    clause: Clause, rows: Callable[[Predicate], int], first: int | None = None, given: Sequence[Variable] = ()
) -> list[Step]:
    """Greedily, the literal with the fewest expected matches first. The last step gives rows of the head.

    Args:
        rows: About how many rows a predicate has.
        first: The goal to begin with.
        given: The variables of the first binding.
    """
    waiting = {number: set(variables(*literal.terms)) for number, literal in enumerate(clause.body)}
    uses = Counter(variable for own in (*waiting.values(), clause.head.terms) for variable in own)
    anything, live, bound, steps = wildcards(clause), list(given), set(given), []

    def cost(number: int) -> tuple[float, int]:
        literal, free = clause.body[number], waiting[number] - bound - anything
        if isinstance(literal, Comparison):
            if not free:
                return -4, 0
            return (-1 if assignment(literal, bound) else float("inf")), 0
        if number == first or not free:
            return (-3 if number == first else -2), 0
        if literal.negated:
            return float("inf"), 0
        if all(uses[variable] == 1 for variable in free):
            return 0, 0
        known = bound | free
        ready = sum(len(waiting[other] - known) <= 1 for other in comparisons if waiting.get(other, set()) & free)
        return rows(literal.predicate) ** (len(free) / len(literal.terms)), -ready

    comparisons = [number for number in waiting if isinstance(clause.body[number], Comparison)]
    while waiting:
        number = min(waiting, key=cost)
        literal = clause.body[number]
        uses.subtract(waiting.pop(number))
        if isinstance(literal, Goal):
            places = tuple(place for place, variable in enumerate(literal.terms) if variable in bound)
            key = getter([live.index(literal.terms[place]) for place in places])
            is_test = not any(uses[variable] for variable in literal.terms if variable not in bound)
            step = Step(number, literal.terms, tuple, places, key, is_test)
        elif assigned := assignment(literal, bound):
            step = Step(number, (assigned[0],), tuple, compute=_assigning(assigned[1], live))
        else:
            step = Step(number, (), tuple, compute=_testing(literal, live))
        columns = [*live, *step.found]
        live = [one for one in dict.fromkeys(columns) if uses[one]] if waiting else [*clause.head.terms]
        bound.update(step.found)
        steps.append(step._replace(keep=getter([columns.index(variable) for variable in live])))
    return steps


class _Undefined(Exception):
    """Division by zero, or arithmetic on a name."""


def _assigning(term: Term, live: Sequence[Variable]) -> Callable[[Row], Row | None]:
    value = _evaluator(term, live)

    def assign(binding: Row) -> Row | None:
        try:
            return (value(binding),)
        except _Undefined:
            return None

    return assign


def _testing(comparison: Comparison, live: Sequence[Variable]) -> Callable[[Row], Row | None]:
    compare = OPERATIONS[comparison.operator]
    left, right = (_evaluator(term, live) for term in comparison.terms)

    def test(binding: Row) -> Row | None:
        try:
            return () if compare(left(binding), right(binding)) else None
        except (_Undefined, TypeError):  # an attribute may have both names and numbers as its values
            return None

    return test


def _evaluator(term: Term, live: Sequence[Variable]) -> Callable[[Row], Value]:
    if isinstance(term, Variable):
        return operator.itemgetter(live.index(term))
    if not isinstance(term, Arithmetic):
        return lambda _: term
    apply, left, right = OPERATIONS[term.operator], _evaluator(term.left, live), _evaluator(term.right, live)
    divides = term.operator in ("/", "div", "mod")

    def evaluate(binding: Row) -> Value:
        one, other = left(binding), right(binding)
        if isinstance(one, str) or isinstance(other, str) or (divides and other == 0):
            raise _Undefined
        number = apply(one, other)
        if abs(number.numerator) >= TOO_LARGE or number.denominator >= TOO_LARGE:
            raise BlicketError(
                f"The rules compute a number of more than {MAX_DIGITS} digits. Does a recursion not end?"
            )
        return simplest(number)

    return evaluate
