"""The normal form in which rules are evaluated, and the order of their strata."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum
from itertools import count
from typing import NamedTuple

from blicket.grammar.rule_syntax import Arithmetic, Atom, Comparison, Rule, Term, Value, Variable, variables


class Source(Enum):
    """Where a predicate's rows come from."""

    RULES = "rules"
    CONCEPT = "concept"
    RELATION = "relation"
    ATTRIBUTE = "attribute"
    OBJECT = "object"


class Predicate(NamedTuple):
    name: str
    source: Source


class Goal(NamedTuple):
    """An atom whose places hold distinct variables."""

    predicate: Predicate
    terms: tuple[Variable, ...]
    negated: bool = False


class Clause(NamedTuple):
    """A rule in which every constant, sum and repeated variable of an atom has become an equation."""

    head: Goal
    body: tuple[Goal | Comparison, ...]
    """It begins with one literal for each of the rule's own, in their order."""
    rule: Rule | None
    """None in the clause by which a head includes the base word of the same name."""

    @property
    def goals(self) -> list[Goal]:
        return [literal for literal in self.body if isinstance(literal, Goal)]


def substituted(term: Term, change: Callable[[Value | Variable], Term]) -> Term:
    if isinstance(term, Arithmetic):
        return Arithmetic(term.operator, substituted(term.left, change), substituted(term.right, change))
    return change(term)


def with_terms(literal: Atom | Comparison, change: Callable[[Value | Variable], Term]) -> Atom | Comparison:
    terms = tuple(substituted(term, change) for term in literal.terms)
    if isinstance(literal, Atom):
        return replace(literal, terms=terms)
    return Comparison(literal.operator, (terms[0], terms[1]))


def clause_of(rule: Rule, resolve: Callable[[Atom], Predicate], spell: Callable[[str], str]) -> Clause:
    """Raises if the rule is unsafe. `spell` gives the one spelling of a name."""
    numbers, equations = count(), []

    def fresh() -> Variable:
        return Variable(f"_#{next(numbers)}")

    def normal(leaf: Value | Variable) -> Term:
        if isinstance(leaf, str):
            return spell(leaf)
        return fresh() if leaf == Variable("_") else leaf

    def goal(atom: Atom) -> Goal:
        places: list[Variable] = []
        for term in (substituted(term, normal) for term in atom.terms):
            if isinstance(term, Variable) and term not in places:
                places.append(term)
            else:
                places.append(fresh())
                equations.append(Comparison("=", (places[-1], term)))
        return Goal(resolve(atom), tuple(places), atom.negated)

    def comparison(given: Comparison) -> Comparison:
        left, right = (substituted(term, normal) for term in given.terms)
        return Comparison(given.operator, (left, right))

    body = [goal(literal) if isinstance(literal, Atom) else comparison(literal) for literal in rule.body]
    head = goal(rule.head)
    clause = Clause(head, (*body, *equations), rule)
    _check_safety(clause, rule)
    return clause


def assignment(comparison: Comparison, bound: Collection[Variable]) -> tuple[Variable, Term] | None:
    """The variable to which an equation can give a value now, and the term for that value."""
    if comparison.operator == "=":
        for target, term in (comparison.terms, comparison.terms[::-1]):
            if isinstance(target, Variable) and target not in bound and all(one in bound for one in variables(term)):
                return target, term
    return None


def wildcards(clause: Clause) -> set[Variable]:
    """The variables of negated goals that stand for anything: `not edge(X, _)` says that X has no edge at all."""
    uses = Counter(variable for literal in (clause.head, *clause.body) for variable in variables(*literal.terms))
    negated = (variable for goal in clause.goals if goal.negated for variable in goal.terms)
    return {variable for variable in negated if uses[variable] == 1 and variable.name.startswith("_")}


def _check_safety(clause: Clause, rule: Rule) -> None:
    bound = {variable for goal in clause.goals if not goal.negated for variable in goal.terms}
    waiting = [literal for literal in clause.body if isinstance(literal, Comparison)]
    while assigned := {found[0] for literal in waiting if (found := assignment(literal, bound))}:
        bound |= assigned
        waiting = [literal for literal in waiting if not bound.issuperset(variables(*literal.terms))]
    bound |= wildcards(clause)
    used = (variable for literal in (*clause.body, clause.head) for variable in variables(*literal.terms))
    if unbound := [variable.name for variable in used if variable not in bound]:
        name = next((name for name in unbound if "#" not in name), "_")
        if name == "_":
            raise rule.refusal('This rule is unsafe: "_" may stand only in a place of a condition.')
        advice = f"If it is any object, add object({name})."
        if name not in [variable.name for variable in variables(*rule.head.terms)]:
            advice += ' Under "not", write _ for "any at all".'
        raise rule.refusal(f"This rule is unsafe: no positive condition gives {name} a value. {advice}")


def postorder(roots: Iterable[str], edges: Mapping[str, Iterable[str]], seen: set[str]) -> Iterator[str]:
    """Depth first, and without recursion, since a chain of rules may be long. It adds to `seen`."""
    stack = [("", iter(roots))]
    while stack:
        following = next((node for node in stack[-1][1] if node not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(edges[following])))
        elif node := stack.pop()[0]:
            yield node


def components(uses: Mapping[str, Iterable[str]]) -> list[tuple[str, ...]]:
    """The strongly connected components, each after those that it uses (Kosaraju's algorithm)."""
    users: dict[str, list[str]] = {head: [] for head in uses}
    for head, used in uses.items():
        for other in used:
            users[other].append(head)
    seen: set[str] = set()
    order = [*postorder(uses, users, set())]
    return [found for head in reversed(order) if (found := tuple(postorder([head], uses, seen)))]
