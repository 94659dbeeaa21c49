"""Inferring whether each place of a rule holds an object, a number or a name, by unification."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Flag, auto

from blicket.grammar.rule_syntax import Arithmetic, Comparison, Rule, Term, Value, Variable, leaves, variables, written


class Type(Flag):
    OBJECT = auto()
    NUMBER = auto()
    NAME = auto()

    def __str__(self) -> str:
        return " or ".join("an object" if one is Type.OBJECT else f"a {str(one.name).lower()}" for one in self)


ANY = Type.OBJECT | Type.NUMBER | Type.NAME
NUMERIC = Type.OBJECT | Type.NUMBER  # an object is written, ordered and computed with as its number


def type_of_values(values: Iterable[Value]) -> Type:
    """Of an attribute's values. A measured quantity lists none."""
    found = Type(0)
    for value in values:
        found |= Type.NAME if isinstance(value, str) else Type.NUMBER
    return found or Type.NUMBER


class Slot:
    """The types that a place or a variable may still have. Unified slots form a disjoint-set forest."""

    def __init__(self, possible: Type = ANY, computed: bool = False) -> None:
        self._parent, self.possible, self.computed = self, possible, computed

    @property
    def root(self) -> Slot:
        slot = self
        while slot._parent is not slot:
            slot._parent = slot._parent._parent
            slot = slot._parent
        return slot

    @property
    def must_be_object(self) -> bool:
        return self.root.possible is Type.OBJECT

    @property
    def is_object(self) -> bool:
        """A whole number that nothing else decides is an object, unless it is computed with or ordered."""
        return self.must_be_object or (Type.OBJECT in self.root.possible and not self.root.computed)


class RuleTypes:
    """The slots of one rule's variables. Each method raises at the rule if the types disagree."""

    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self.slots: dict[Variable, Slot] = {}
        self._results: list[tuple[Arithmetic, Slot]] = []

    def place(self, term: Term, slot: Slot, where: str) -> None:
        own, wanted = self._slot(term).root, slot.root
        if not own.possible & wanted.possible:
            problem = f"{written(term)} is {own.possible}, but {where} needs {wanted.possible}."
            if isinstance(term, str) and Type.NAME not in wanted.possible:
                problem += " A variable begins with a capital letter."
            raise self._rule.refusal(problem)
        wanted.possible &= own.possible
        wanted.computed |= own.computed
        own._parent = wanted

    def compare(self, comparison: Comparison) -> None:
        left, right = comparison.terms
        if comparison.operator not in ("=", "!="):
            for term in comparison.terms:
                self.place(term, Slot(NUMERIC, computed=True), f'"{comparison.operator}"')
        if isinstance(left, str):
            left, right = right, left
        self.place(right, self._slot(left), f"comparing it with {written(left)}")

    def check_results(self) -> None:
        """Once all rules are typed. `X + 1` may be an object, but what is computed from numbers alone is a number."""
        for term, slot in self._results:
            operands = {self.slots[variable].root.possible for variable in variables(term)}
            if slot.must_be_object and operands == {Type.NUMBER}:
                raise self._rule.refusal(f"{written(term)} is a number, but it is used as an object.")

    def _slot(self, term: Term) -> Slot:
        if isinstance(term, Variable):
            return self.slots.setdefault(term, Slot())
        if isinstance(term, Arithmetic):
            for leaf in leaves(term):
                self.place(leaf, Slot(NUMERIC, computed=True), "arithmetic")
            self._results.append((term, Slot(NUMERIC, computed=True)))
            return self._results[-1][1]
        if isinstance(term, str):
            return Slot(Type.NAME)
        return Slot(NUMERIC if isinstance(term, int) and term >= 0 else Type.NUMBER)
