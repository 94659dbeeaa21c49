"""The stored rules. Callers hold a transaction.

A stored rule is *tagged*: each predicate and each name says what sort of word it is, so that it can be checked with no
model at hand. A stored concept or attribute goes by its IRI, since names change:

    "concept:<urn:uuid:1>"(X) :- "concept:<urn:uuid:2>"(Y), "relation:left"(X, Y).
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.operations import sameness
from blicket.grammar.rule_clauses import with_terms
from blicket.grammar.rule_syntax import MAX_RULES, Atom, Comparison, Rule, Value, Variable, leaves
from blicket.grammar.rules import parse_rules
from blicket.ontology.database import AMONG, Database


class Sort(StrEnum):
    CONCEPT = "concept"
    RELATION = "relation"
    ATTRIBUTE = "attribute"
    SAMENESS = "same"  # the relation of sharing a value of that attribute
    VALUE = "value"  # a name in a place
    HELPER = "helper"  # a head that is no concept and no relation, as a proposition is, or the built-in `object`


class Use(NamedTuple):
    """A word in a rule."""

    sort: Sort
    key: str
    """A name, or an IRI in angle brackets."""

    def __str__(self) -> str:
        return f"{self.sort}:{self.key}"

    @staticmethod
    def of(tag: str) -> Use:
        sort, _, key = tag.partition(":")
        if sort not in [*Sort] or not key:
            raise BlicketError(f'"{tag}" does not say what sort of word it is.')
        return Use(Sort(sort), key)

    @property
    def iri(self) -> str | None:
        return self.key[1:-1] if re.fullmatch("<.+:.*>", self.key, re.DOTALL) else None

    @property
    def name(self) -> str:
        """As a program has it."""
        return sameness(self.key) if self.sort is Sort.SAMENESS else self.key


OBJECT = Use(Sort.HELPER, "object")


def head_of(rule: Rule) -> Use:
    return Use.of(rule.head.predicate)


def used_by(rule: Rule) -> list[Use]:
    """The body's predicates, and the names anywhere in the rule."""
    names = (leaf for literal in (rule.head, *rule.body) for leaf in leaves(*literal.terms) if isinstance(leaf, str))
    return [*map(Use.of, (*(atom.predicate for atom in rule.atoms), *names))]


def with_text(rule: Rule, predicate: Callable[[Atom], str], name: Callable[[str], str]) -> Rule:
    """The rule with other predicates and names."""

    def term(leaf: Value | Variable) -> Value | Variable:
        return name(leaf) if isinstance(leaf, str) else leaf

    def changed(literal: Atom | Comparison) -> Atom | Comparison:
        new = with_terms(literal, term)
        return replace(new, predicate=predicate(literal)) if isinstance(new, Atom) else new  # type: ignore[arg-type]

    return Rule(changed(rule.head), tuple(map(changed, rule.body)), rule.line)  # type: ignore[arg-type]


def with_words(rule: Rule, change: Callable[[Use], Use | str]) -> Rule:
    return with_text(rule, lambda atom: str(change(Use.of(atom.predicate))), lambda name: str(change(Use.of(name))))


def untagged(rule: Rule) -> Rule:
    return with_words(rule, lambda use: use.name)


def as_typed(rule: Rule) -> Rule:
    """Untagged, and with light_blue for "light blue"."""
    return with_words(rule, lambda use: typed_name(use.name))


def typed_name(name: str) -> str:
    return name.replace(" ", "_") if re.fullmatch(r"[a-z][\w ]*", name) else name


@lru_cache(2 * MAX_RULES)
def parse_stored(text: str) -> Rule:
    rules = parse_rules(text)
    if len(rules) != 1:
        raise BlicketError("It is not one rule.")
    if head_of(rules[0]).sort not in (Sort.CONCEPT, Sort.RELATION, Sort.HELPER):
        raise BlicketError("Its head is no concept, relation or helper.")
    used_by(rules[0])  # raises unless all is tagged
    return replace(rules[0], line=0)


@lru_cache(MAX_RULES)
def _head(text: str) -> Use:
    return head_of(parse_stored(text))


class StoredRule(NamedTuple):
    text: str
    event: int

    @property
    def rule(self) -> Rule:
        return parse_stored(self.text)


class RuleStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def stored(self, condition: str = "1", *parameters: object) -> list[StoredRule]:
        """The oldest first."""
        sql = f"SELECT text, event FROM rule WHERE {condition} ORDER BY rowid"
        return [StoredRule(*row) for row in self._database.optional_rows(sql, *parameters)]

    def any(self) -> bool:
        return bool(self._database.optional_rows("SELECT 1 FROM rule LIMIT 1"))

    def rules(self) -> list[Rule]:
        return [row.rule for row in self.stored()]

    def heads(self, sort: Sort) -> list[Use]:
        """Each once. It reads only the texts' beginnings, since every lookup of a word asks."""
        sql = """SELECT DISTINCT substr(text, 1, instr(text, '"(')) FROM rule WHERE text > ?1 AND text < ?2"""
        rows = self._database.optional_rows(sql, f'"{sort}:', f'"{sort};')
        return [_head(start) for (start,) in rows]

    def other_heads(self) -> dict[str, int]:
        """The propositions and the helpers, each with its number of places."""
        rows = self.stored("text > ?1 AND text < ?2", f'"{Sort.HELPER}:', f'"{Sort.HELPER};')
        return {head_of(row.rule).key: len(row.rule.head.terms) for row in rows}

    def concepts(self) -> set[int]:
        """Those that are heads."""
        if not (iris := [head.key[1:-1] for head in self.heads(Sort.CONCEPT)]):
            return set()
        return {*self._database.column(f"SELECT concept FROM term WHERE iri {AMONG}", json.dumps(iris))}

    def add(self, rules: Iterable[Rule], event: int) -> None:
        self._database.many("INSERT OR IGNORE INTO rule VALUES (?, ?)", [(str(rule), event) for rule in rules])

    def delete(self, rows: Iterable[StoredRule]) -> None:
        self._database.many("DELETE FROM rule WHERE (text, event) = (?, ?)", [*rows])

    def reword(self, change: Callable[[Use], Use]) -> None:
        changes = [(str(with_words(row.rule, change)), *row) for row in self.stored()]
        self._database.many("UPDATE rule SET text = ?1 WHERE (text, event) = (?2, ?3) AND text != ?1", changes)
