"""The examples and facts that a word came from, and the lesson, file or model that gave each.

Callers hold a transaction.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from blicket.answers.explanation import Source, SourceEvent, SourceExample, SourceFact
from blicket.common.tables import counted
from blicket.grammar.open_phrases import converse
from blicket.grammar.operations import Type
from blicket.grammar.programs import SCENE, Program, steps
from blicket.grammar.rule_syntax import Rule
from blicket.grammar.statements import Link
from blicket.grammar.vocabulary import Role
from blicket.ontology.chains import KIND_OF, SAME_KIND, VALUE_OF
from blicket.ontology.descriptions import defined_kinds
from blicket.ontology.facts import Relation
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase
from blicket.ontology.rule_book import SORTS, RuleBook, use_of
from blicket.ontology.rules import OBJECT, Sort, as_typed, used_by
from blicket.ontology.views.provenance import EventRow, Provenance
from blicket.perception.geometry import DIRECTIONS, FURTHER

MOST_SHOWN = 8  # examples of one word, and as many counter-examples
MOST_KINDS, SHOWN_OF_A_KIND = 16, 2
MOST_RULES = 20
ROLES = {sort: role for role, sort in SORTS.items()} | {Sort.ATTRIBUTE: Role.ATTRIBUTE, Sort.SAMENESS: Role.ATTRIBUTE}
COMPUTED = "is computed from the boxes by a function"
BY_NAME = "is known by its name alone"
REMEMBERED = 256  # words

Use = tuple[str, Role | None]

VERBS = {Relation.KIND_OF: KIND_OF, Relation.VALUE_OF: VALUE_OF, Relation.SAME_KIND: SAME_KIND}


class Found(NamedTuple):
    source: Source
    needs: Sequence[Use] = ()
    is_defined: bool = False


def words_in(program: Program) -> list[Use]:
    """In the order of execution. An option only repeats a word."""
    return [(step.word, step.traits.word) for step in steps(program) if step.word and step.type is not Type.OPTION]


class Sources:
    """Good for one revision of the knowledge base. Answers share what it finds, so a batch reads each word once."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self._provenance = knowledge, Provenance(knowledge)
        self._file = knowledge.examples.file_of
        self._found, self._book = lru_cache(REMEMBERED)(self._find_with_rules), RuleBook(knowledge)

    def of(self, words: Iterable[Use]) -> tuple[Source, ...]:
        """Those of the words, and of the words that they are written out with."""
        return tuple({found.source.word: found.source for found in self._reached(words)}.values())

    def of_defined(self, words: Iterable[Use], given: Collection[Use]) -> tuple[Source, ...]:
        """For a scene of facts, where the knowledge base adds only definitions to the words that are `given`."""
        return tuple(found.source for found in self._reached(words, given) if found.is_defined)

    def _reached(self, words: Iterable[Use], skipped: Collection[Use] = ()) -> Iterator[Found]:
        waiting, done = [*words], {*skipped}
        for use in waiting:
            if use not in done and (found := self._found(*use)):
                done.add(use)
                waiting += found.needs
                yield found

    def _find_with_rules(self, word: str, role: Role | None) -> Found | None:
        found, head = self._find(word, role), role in SORTS and use_of(word, role)
        if not head or not (rules := self._book.rules_for(head)):
            return found
        source = found.source if found else Source(word, "")
        is_also_seen = bool(source.shown or source.kinds) or source.summary.startswith(("came with", COMPUTED))
        summary = f"is derived by {counted(len(rules), 'rule')}"
        if is_also_seen or (role is Role.RELATION and word in (*DIRECTIONS, *FURTHER)):
            summary = f"{source.summary}; {summary} too"
        stated = tuple(SourceFact(str(as_typed(rule)), self._rule_events[rule]) for rule in rules[:MOST_RULES])
        source = source._replace(
            summary=summary, facts=(*stated, *(one for one in source.facts if one.fact)), is_built_in=False
        )
        used = (use for rule in rules for use in used_by(rule) if use.sort in ROLES and use != OBJECT)
        return Found(source, [*(found.needs if found else ()), *((use.key, ROLES[use.sort]) for use in used)], True)

    @cached_property
    def _rule_events(self) -> dict[Rule, SourceEvent]:
        events = {
            row.rule: self._knowledge.history.event(row.event) for row in reversed(self._knowledge.rules.stored())
        }
        return {self._book.here(rule): SourceEvent(one.kind, one.text, one.time) for rule, one in events.items()}

    def _find(self, word: str, role: Role | None) -> Found | None:
        knowledge = self._knowledge
        if role is Role.RELATION:
            return Found(self._relation(word))
        if role in (Role.NUMBER, Role.METACONCEPT, Role.PROPOSITION):
            return None
        if not knowledge.is_known(word):
            return Found(Source(word, BY_NAME)) if role is Role.CONCEPT and knowledge.open_concept(word) else None
        concept = knowledge.concept(word)
        definition = knowledge.definition(concept)
        needs = words_in(definition or SCENE)
        if role is Role.ANY:  # a question about words rests on facts, and no kind stands in for a word there
            return Found(self._concept(concept, []), [(other, role) for other, its in needs if its in WITH_IRIS])
        needs += [(knowledge.name(kind), Role.CONCEPT) for kind in defined_kinds(knowledge, concept)]
        return Found(self._concept(concept, self._kinds(concept)), needs, definition is not None)

    def _concept(self, concept: int, kinds: list[int]) -> Source:
        own = self._own(concept, MOST_SHOWN)
        listed = tuple(self._own(kind, SHOWN_OF_A_KIND) for kind in kinds[:MOST_KINDS])
        parts = [own.summary]
        if kinds and self._knowledge.role(concept) is Role.ATTRIBUTE:
            parts = [f"has {counted(len(kinds), 'value')} to choose from"]
        elif kinds:
            parts.append(f"takes in its {counted(len(kinds), 'seen kind')}")
        is_bundled = self._knowledge.is_bundled(concept) and concept not in self._knowledge.functions()
        return own._replace(
            summary="; ".join(filter(None, parts)) or (BY_NAME if self._is_named(concept) else "has no examples"),
            facts=self._stated(concept, kinds[:MOST_KINDS]),
            kinds=listed,
            more_kinds=len(kinds) - len(listed),
            is_built_in=is_bundled and not any(each.shown for each in (own, *listed)),
        )

    def _is_named(self, concept: int) -> bool:
        return any(map(self._knowledge.open_concept, self._knowledge.labels_of(concept)))

    def _own(self, concept: int, most: int) -> Source:
        knowledge = self._knowledge
        (count, examples), (denied, denials) = (self._examples(concept, holds, most) for holds in (True, False))
        parts = []
        if knowledge.embeddings.of(concept, Origin.BUNDLED):
            parts.append(f"came with the model {self._model}")
        if concept in knowledge.functions():
            parts.append(COMPUTED)
        if count:
            parts.append(f"was taught from {counted(count, 'example')}")
        if denied:
            parts.append(f"has {counted(denied, 'counter-example')}")
        if definition := knowledge.definition(concept):
            parts.append(f"is defined as {definition}")
        return Source(knowledge.name(concept), "; ".join(parts), (*examples, *denials))

    def _kinds(self, concept: int) -> list[int]:
        """The seen ones, with the user's own first."""
        is_attribute = self._knowledge.role(concept) is Role.ATTRIBUTE
        roots = Neighbourhoods(self._knowledge).values(concept) if is_attribute else {concept}
        kinds = [kind for kind in self._knowledge.hierarchy.seen_under(roots) if kind != concept]
        taught = {*self._knowledge.examples.taught()} if kinds else set()
        return sorted(kinds, key=lambda kind: (kind not in taught, kind))

    def _examples(self, concept: int, holds: bool, most: int) -> tuple[int, list[SourceExample]]:
        """Their number, and the latest."""
        numbers = self._knowledge.examples.numbers(concept, holds)
        crops = self._provenance.crops(numbers[-most:], holds)
        return len(numbers), [
            SourceExample(holds, crop, self._file(seen), SourceEvent(*event)) for crop, seen, event in crops
        ]

    def _stated(self, concept: int, kinds: Sequence[int]) -> tuple[SourceFact, ...]:
        """Each fact once. Of a word that has none, where it was first named."""
        provenance = self._provenance
        events: dict[str, EventRow] = {}
        if definition := provenance.definition(concept):
            events[""] = definition
        for subject, relation, other, event in provenance.facts(concept, kinds):
            events.setdefault(f'"{subject}" {VERBS[relation]} "{other}"', event)
        for subject, metaconcept, other, holds, event in provenance.links(concept):
            events.setdefault(str(Link(subject, metaconcept, other, holds)), event)
        if not events:
            events[""] = provenance.first_naming(concept)
        return tuple(SourceFact(fact, SourceEvent(*event)) for fact, event in events.items())

    def _relation(self, name: str) -> Source:
        converses = self._settings.get("converses", {})
        turned = {other: one for one, other in converses.items()} | converses
        taught = [
            each for each in self._knowledge.examples.relations() if name in (each, turned.get(each, converse(each)))
        ]
        rows = [row for each in taught for row in self._provenance.pairs(each)]
        shown = tuple(
            SourceExample(pair.holds, pair, self._file(seen), SourceEvent(*event))
            for pair, seen, event in rows[-MOST_SHOWN:]
        )
        parts = []
        if name in (*self._settings.get("learned_relations", ()), *turned):
            parts.append(f"came with the model {self._model}")
        if any(name in (own, converse(own)) for own in self._settings.get("relation_functions", ())):
            return Source(name, COMPUTED, shown)
        if rows:
            parts.append(f"was taught from {counted(len(rows), 'pair')} of boxes")
        return Source(name, "; ".join(parts) or "follows from where the boxes are", shown, is_built_in=not rows)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return self._knowledge.model.settings()

    @cached_property
    def _model(self) -> str:
        return f'"{Path(self._knowledge.model.name()).name}"'
