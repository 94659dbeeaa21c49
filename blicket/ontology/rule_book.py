"""The stored rules in today's names, with the defined words in their bodies written out as further rules.

Use a book within one transaction.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from blicket.errors import BlicketError, attempt
from blicket.grammar.names import fold
from blicket.grammar.noun_phrases import CONVERSES
from blicket.grammar.open_phrases import converse
from blicket.grammar.operations import Logic, sameness
from blicket.grammar.programs import SCENE, Program, sole_word, steps
from blicket.grammar.rule_syntax import Atom, Comparison, Rule, Value, Variable
from blicket.grammar.rule_types import Type
from blicket.grammar.rules import Rules
from blicket.grammar.vocabulary import Role
from blicket.ontology.definitions import Meaning, expand, meanings
from blicket.ontology.hierarchy import reachable
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rules import OBJECT, Sort, Use, as_typed, head_of, untagged, used_by, with_text, with_words

QUANTITIES = ("width", "height", "area", "x", "y")  # of a box
X, Y = Variable("X"), Variable("Y")
SORTS = {Role.CONCEPT: Sort.CONCEPT, Role.RELATION: Sort.RELATION, Role.PROPOSITION: Sort.HELPER}

Values = tuple[Value, ...] | Type | None


class Needs(NamedTuple):
    """What it takes to derive some heads."""

    rules: dict[Rule, Rule | None]
    """Each tagged rule to run, with the user's rule that it stands for, if any."""
    words: dict[Use, None]
    """The words that the rules read and do not derive."""
    extensible: dict[Use, None]
    """The heads that add to the word of their name, if that can be recognised without them."""
    selections: dict[str, Program]
    """By their names among `words`: the parts of definitions that no rule can say, such as "the nearest cube"."""

    @staticmethod
    def empty() -> Needs:
        return Needs({}, {}, {}, {})

    def add(self, other: Needs) -> None:
        for own, more in zip(self, other, strict=True):
            own.update(more)  # type: ignore[attr-defined]

    def checked(self, is_known: Callable[[Use], bool], values: Callable[[str], Values]) -> Rules:
        """`is_known` says which heads add to a word, and `values` gives an attribute's."""
        words = [*self.words, *filter(is_known, self.extensible)]
        concepts = tuple(use.name for use in words if use.sort is Sort.CONCEPT)
        relations = tuple(use.name for use in words if use.sort in (Sort.RELATION, Sort.SAMENESS))
        attributes = tuple((use.name, values(use.name)) for use in words if use.sort is Sort.ATTRIBUTE)
        lines = tuple(rule.line for rule in self.rules)
        return _checked(tuple(self.rules), concepts, relations, attributes, lines)


@lru_cache(32)
def _checked(
    rules: Sequence[Rule],
    concepts: Sequence[str],
    relations: Sequence[str],
    attributes: Sequence[tuple[str, Values]],
    lines: Sequence[int],  # which equal rules may differ in
) -> Rules:
    return Rules([*map(untagged, rules)], concepts, relations, dict(attributes), limited=False)


def named(knowledge: KnowledgeBase, use: Use) -> Use:
    """With today's main name in place of an IRI."""
    if (iri := use.iri) is None:
        return use
    if (concept := knowledge.with_iri(iri)) is None:
        raise BlicketError(f"A rule uses the unknown {iri}.")
    return Use(use.sort, knowledge.name(concept))


def named_rules(knowledge: KnowledgeBase, rules: Iterable[Rule]) -> list[Rule]:
    name = cache(lambda use: named(knowledge, use))
    return [with_words(rule, name) for rule in rules]


def listed_rules(knowledge: KnowledgeBase) -> list[Rule]:
    """As a user would write them, the oldest first."""
    return [*dict.fromkeys(map(as_typed, named_rules(knowledge, knowledge.rules.rules())))]


def use_of(word: str, role: Role) -> Use:
    """A proposition is no word of a vocabulary, so a program has it as it was typed."""
    return Use(SORTS[role], fold(word) if role is Role.PROPOSITION else word)


def words_of(program: Program) -> list[Use]:
    """Those that may be heads."""
    return [use_of(step.word, role) for step in steps(program) if step.word and (role := step.traits.word) in SORTS]


@contextmanager
def in_rules_for(heads: Iterable[Use]) -> Iterator[None]:
    """For errors about words that the user's sentence does not have."""
    try:
        yield
    except BlicketError as error:
        names = ", ".join(f'"{head.key}"' for head in heads)
        raise error.with_message(f"The rules for {names} cannot be used here. {error}") from None


class RuleBook:
    """For pictures. It has the stored rules, unless others are given."""

    def __init__(self, knowledge: KnowledgeBase, rules: Iterable[Rule] | None = None) -> None:
        self._knowledge = knowledge
        self._stored = knowledge.rules.rules() if rules is None else [*rules]
        self._local = cache(self._word_here)
        self._meaning = cache(self._meaning_here)
        self._needs = cache(self._find_needs)
        self._expansion = cache(self._expand)
        self._mentions = cache(self._mentioned)

    @cached_property
    def heads(self) -> Mapping[Use, list[Rule]]:
        """By the names that programs have, each with its rules as they are stored."""
        heads: dict[Use, list[Rule]] = {}
        name = cache(lambda tag: self._local(self._meant(Use.of(tag))))
        for rule in self._stored:
            heads.setdefault(name(rule.head.predicate), []).append(rule)
        return heads

    def rules_for(self, head: Use) -> list[Rule]:
        return [*dict.fromkeys(map(self.here, self.heads.get(head, ())))]

    def here(self, stored: Rule) -> Rule:
        """Tagged with the names that programs have."""
        rule, head = with_words(stored, self._local), self._local(self._meant(head_of(stored)))
        return replace(rule, head=replace(rule.head, predicate=str(head)))

    def derives(self, use: Use) -> bool:
        """Whether rules have a say in it. A relation follows the rules of its converse."""
        return bool(self._stored) and (use in self.heads or self.converse(use) in self.heads)

    def converse(self, use: Use) -> Use | None:
        if use.sort is not Sort.RELATION:
            return None
        return Use(Sort.RELATION, self._converses.get(use.key) or converse(use.key))

    def heads_in(self, program: Program) -> tuple[Use, ...]:
        return tuple(dict.fromkeys(filter(self.derives, words_of(program)))) if self._stored else ()

    def needs(self, heads: Iterable[Use]) -> Needs:
        """Do not change the result."""
        return self._needs(tuple(heads))

    def check(self) -> Rules:
        """Raises unless all the rules fit together. No picture or scene need have their words."""
        for head, (rule, *_) in self.heads.items():
            if head.sort is Sort.CONCEPT and (problem := self._unfit_head(head.key)):
                raise as_typed(self.here(rule)).refusal(problem)
        needs = self.needs(self.heads)
        for use in needs.words:
            if use.sort is Sort.HELPER:
                raise BlicketError(f'A rule uses "{use.key}", for which there is no rule.')
        for selection in needs.selections.values():
            if self._is_circular(selection):
                raise BlicketError(f"A definition may not choose among objects by a rule that uses it: {selection}.")
        stored = {self._local(use).key for rule in self._stored for use in used_by(rule) if use.iri}
        return needs.checked(lambda _: False, lambda name: Type.NAME if name in stored else _lent_type(name))

    def _unfit_head(self, name: str) -> str | None:
        knowledge = self._knowledge
        if not knowledge.is_known(name) or knowledge.role(concept := knowledge.concept(name)) is not Role.CONCEPT:
            return f'"{name}" is no concept.'
        if knowledge.is_defined(concept):
            return f'"{name}" cannot both have a definition and be the head of a rule.'
        if attributes := knowledge.attributes(name):
            return (
                f'"{name}" cannot be both a value of "{attributes[0]}" and the head of a rule, '
                "since an object has just one value of an attribute. Give the head another name."
            )
        return None

    def _is_circular(self, selection: Program) -> bool:
        def inner(program: Program) -> Iterable[Program]:
            return self.needs(self.heads_in(program)).selections.values()

        return selection in reachable(inner(selection), inner)

    @cached_property
    def _converses(self) -> dict[str, str]:
        pairs = {**CONVERSES, **self._knowledge.model.settings().get("converses", {})}
        return {other: one for one, other in pairs.items()} | pairs

    def _meant(self, use: Use) -> Use:
        """A synonym's rules are those of the word that it stands for."""
        concept = self._knowledge.with_iri(use.iri) if use.iri else None
        return use if concept is None else Use(use.sort, f"<{self._knowledge.iri(self._knowledge.meant(concept))}>")

    def _word_here(self, use: Use) -> Use:
        if use.iri:
            return named(self._knowledge, self._meant(use) if use.sort is Sort.VALUE else use)
        if use.sort is Sort.CONCEPT and isinstance(name := attempt(self._knowledge.resolve, use.key), str):
            return Use(use.sort, name)
        return use

    def _meaning_here(self, name: str) -> Meaning:
        return meanings(self._knowledge)(name) if self._knowledge.is_known(name) else Meaning()

    def _mentioned(self, use: Use) -> list[Use]:
        """The words in its rules and its definition."""
        definition = self._meaning(use.key).definition if use.sort is Sort.CONCEPT else None
        return [*words_of(definition or SCENE), *(one for rule in self.rules_for(use) for one in used_by(rule))]

    def _expand(self, name: str) -> Program:
        """A kind that is derived from the word adds nothing to it, and under "not" it would be circular."""

        def meaning(word: str) -> Meaning:
            own, use = self._meaning(word), Use(Sort.CONCEPT, word)
            kinds = [k for k in own.defined_kinds if use not in reachable([Use(Sort.CONCEPT, k)], self._mentions)]
            return own._replace(defined_kinds=kinds)

        return expand(Program("Filter", (SCENE,), name), meaning)

    def _find_needs(self, heads: tuple[Use, ...]) -> Needs:
        needs, waiting, met = Needs.empty(), [*heads], {*heads, OBJECT}
        for use in waiting:
            if not self.derives(use):
                needs.words[use] = None
                continue
            writer = _Writer(self._expansion, needs)
            for rule in self.rules_for(use):
                writer.add(rule)
            if use.sort is not Sort.HELPER:
                writer.add_word(use, turned if (turned := self.converse(use)) in self.heads else None)
            for other in writer.used:
                if other not in met and other.sort is not Sort.VALUE:
                    met.add(other)
                    waiting.append(other)
        return needs


def _lent_type(attribute: str) -> Type:
    """Of an attribute that only a scene of facts or a box has."""
    return Type.NUMBER if fold(attribute) in QUANTITIES else Type.NUMBER | Type.NAME


class _Writer:
    """Adds rules to `needs`, with a helper for each set of a definition."""

    def __init__(self, expansion: Callable[[str], Program], needs: Needs) -> None:
        self._expansion, self._needs = expansion, needs
        self.used: list[Use] = []

    def add(self, rule: Rule) -> None:
        def predicate(atom: Atom) -> str:
            use = Use.of(atom.predicate)
            if atom is rule.head:
                return atom.predicate
            if use.sort is Sort.CONCEPT:
                return self._set(self._expansion(use.key), f"{use.key} (written out)")
            return self._word(use)

        self._needs.rules.setdefault(with_text(rule, predicate, str), rule)

    def add_word(self, head: Use, turned: Use | None) -> None:
        self._needs.extensible[head] = None
        places = (X,) if head.sort is Sort.CONCEPT else (X, Y)
        # It derives nothing, and says that the places hold objects.
        self._write(Atom(str(head), places), *(Atom(str(OBJECT), (one,)) for one in places), Comparison("=", (0, 1)))
        if turned:
            self._write(Atom(str(head), places), Atom(self._word(turned), (Y, X)))

    def _word(self, use: Use) -> str:
        self.used.append(use)
        return str(use)

    def _write(self, head: Atom, *body: Atom | Comparison) -> None:
        self._needs.rules.setdefault(Rule(head, body), None)

    def _set(self, objects: Program, name: str | None = None) -> str:
        """The predicate that holds of its members."""
        if objects == SCENE:
            return str(OBJECT)
        if word := sole_word(objects):
            return self._word(Use(Sort.CONCEPT, word))
        if not (bodies := [*self._bodies(objects)]):
            self._needs.selections[str(objects)] = objects
            return self._word(Use(Sort.CONCEPT, str(objects)))
        helper = str(Use(Sort.HELPER, name or str(objects)))
        for body in bodies:
            self._write(Atom(helper, (X,)), *body)
        return helper

    def _bodies(self, objects: Program) -> Iterator[tuple[Atom | Comparison, ...]]:
        def member(place: int, variable: Variable = X, negated: bool = False) -> Atom:
            return Atom(self._set(objects.inputs[place]), (variable,), negated)

        word = objects.word or ""
        match objects.traits.logic:
            case Logic.FILTER:
                yield member(0), Atom(self._word(Use(Sort.CONCEPT, word)), (X,))
            case Logic.IDENTITY:
                yield (member(0),)
            case Logic.AND:
                yield member(0), member(1)
            case Logic.AND_NOT:
                yield member(0), member(1, negated=True)
            case Logic.OR:
                yield from ((member(0),), (member(1),))
            case Logic.RELATED_TO_ANY:
                sort = Sort.SAMENESS if objects.traits.relation is sameness else Sort.RELATION
                yield member(0, Y), Atom(self._word(Use(sort, word)), (X, Y)), Comparison("!=", (X, Y))


def check_rules(knowledge: KnowledgeBase) -> None:
    """After a change to the rules, or to what their words mean."""
    try:
        if rules := knowledge.rules.rules():
            RuleBook(knowledge, rules).check()
    except BlicketError as error:
        raise error.with_message(f"{error}\nNothing was changed.") from None
