"""The examples and facts that a word came from, and the lesson, file or model that gave each.

Callers hold a transaction.
"""

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from blicket.answers.grounds import Shown, Source, Stated, Telling
from blicket.common.tables import counted
from blicket.grammar.programs import SCENE, SIGNATURES, Program, Type, steps
from blicket.grammar.statements import Link
from blicket.grammar.vocabulary import Role
from blicket.ontology.chains import KIND_OF, SAME_KIND, VALUE_OF
from blicket.ontology.database import Database
from blicket.ontology.examples import Pair
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import MAIN_NAME, WITH_IRIS, KnowledgeBase, Relation
from blicket.ontology.relations import converse

MOST_SHOWN = 8  # examples of one word, and as many counter-examples
MOST_KINDS, SHOWN_OF_A_KIND = 16, 2
REMEMBERED = 256  # words

Use = tuple[str, Role | None]

MOST = 16  # of each sort
VERBS = {Relation.KIND_OF: KIND_OF, Relation.VALUE_OF: VALUE_OF, Relation.SAME_KIND: SAME_KIND}

TELLING = "event.origin, event.text, event.time"
NAMES = ", ".join(f"(SELECT {MAIN_NAME} FROM concept WHERE id = {end})" for end in ("subject", "object"))
LINEAGE = f"""WITH RECURSIVE above (id) AS (VALUES (?1) UNION SELECT object FROM above CROSS JOIN fact
              ON subject = id AND relation = 'kind_of' LIMIT {MOST})"""
UPWARDS = f"""{LINEAGE} SELECT {NAMES}, relation, {TELLING} FROM above CROSS JOIN fact ON subject = above.id
              JOIN event ON event.id = event LIMIT {MOST}"""
LINKS = f"""{LINEAGE} SELECT {NAMES}, metaconcept, holds, {TELLING} FROM link JOIN event ON event.id = event
            WHERE subject = ?1 OR object IN above LIMIT {MOST}"""
# The facts on the ways from the kinds ?2 up to the word. A model's own are too many, and tell a user nothing.
# With min(), SQLite takes the other columns from the row of the first event.
FROM_KINDS = f"""
    WITH RECURSIVE way (kind, hypernym) AS
        (SELECT NULL, value FROM json_each(?2) UNION SELECT subject, object FROM way CROSS JOIN fact
         ON subject = hypernym AND subject != ?1 AND relation != 'same_kind'),
    below (id) AS (VALUES (?1) UNION SELECT kind FROM below JOIN way ON hypernym = id)
    SELECT {NAMES}, relation, {TELLING} FROM way CROSS JOIN fact ON subject = kind AND +object = hypernym
    JOIN event ON event.id = event WHERE hypernym IN below
    GROUP BY subject, object HAVING min(event) AND origin != 'bundled' LIMIT {MOST}"""


class Found(NamedTuple):
    source: Source
    needs: Sequence[Use] = ()
    is_defined: bool = False


def words_in(program: Program) -> list[Use]:
    """In the order of execution. An option only repeats a word."""
    return [
        (step.word, SIGNATURES[step.operation].word)
        for step in steps(program)
        if step.word and step.type is not Type.OPTION
    ]


class Sources:
    """Good for one revision of the knowledge base. Answers share what it finds, so a batch reads each word once."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self._database = knowledge, knowledge.database
        self._file = knowledge.examples.file_of
        self.revision = knowledge.database.revision()
        self._found = lru_cache(REMEMBERED)(self._find)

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

    def _find(self, word: str, role: Role | None) -> Found | None:
        knowledge = self._knowledge
        if role is Role.RELATION:
            return Found(self._relation(word))
        if role in (Role.NUMBER, Role.METACONCEPT) or not knowledge.is_known(word):
            return None
        concept = knowledge.concept(word)
        definition = knowledge.definition(concept)
        needs = words_in(definition or SCENE)
        if role is Role.ANY:  # a question about words rests on facts, and no kind stands in for a word there
            return Found(self._concept(concept, []), [(other, role) for other, its in needs if its in WITH_IRIS])
        needs += [(knowledge.name(kind), Role.CONCEPT) for kind in knowledge.defined_kinds(concept)]
        return Found(self._concept(concept, self._kinds(concept)), needs, definition is not None)

    def _concept(self, concept: int, kinds: list[int]) -> Source:
        own = self._own(concept, MOST_SHOWN)
        listed = tuple(self._own(kind, SHOWN_OF_A_KIND) for kind in kinds[:MOST_KINDS])
        parts = [own.summary]
        if kinds and self._knowledge.role(concept) is Role.ATTRIBUTE:
            parts = [f"has {counted(len(kinds), 'value')} to choose from"]
        elif kinds:
            parts.append(f"takes in its {counted(len(kinds), 'seen kind')}")
        return own._replace(
            summary="; ".join(filter(None, parts)) or "has no examples",
            facts=stated_of(self._database, concept, kinds[:MOST_KINDS]),
            kinds=listed,
            more_kinds=len(kinds) - len(listed),
            is_built_in=self._knowledge.is_bundled(concept) and not any(each.shown for each in (own, *listed)),
        )

    def _own(self, concept: int, most: int) -> Source:
        knowledge = self._knowledge
        (count, examples), (denied, denials) = (self._examples(concept, holds, most) for holds in (True, False))
        parts = [f"came with the model {self._model}"] * bool(knowledge.embeddings(concept, Origin.BUNDLED))
        parts += [f"was taught from {counted(count, 'example')}"] * bool(count)
        parts += [f"has {counted(denied, 'counter-example')}"] * bool(denied)
        parts += [f"is defined as {definition}" for definition in [knowledge.definition(concept)] if definition]
        return Source(knowledge.name(concept), "; ".join(parts), (*examples, *denials))

    def _kinds(self, concept: int) -> list[int]:
        """The seen ones, with the user's own first."""
        is_attribute = self._knowledge.role(concept) is Role.ATTRIBUTE
        roots = Neighbourhoods(self._knowledge).values(concept) if is_attribute else {concept}
        return self._database.column(
            """SELECT value FROM json_each(?) WHERE value != ?
               ORDER BY NOT EXISTS (SELECT 1 FROM example WHERE concept = value), value""",
            *(json.dumps(self._knowledge.seen_under(roots)), concept),
        )

    def _examples(self, concept: int, holds: bool, most: int) -> tuple[int, list[Shown]]:
        """Their number, and the latest."""
        table, version = ("example", 1) if holds else ("counter_example", 3)
        numbers = sorted(self._database.rows_since(version, f"SELECT id FROM {table} WHERE concept = ?", concept))
        sql = f"SELECT crop, picture_hash, {TELLING} FROM {table} JOIN event ON event.id = event WHERE {table}.id = ?"
        rows = (self._database.rows(sql, *number)[0] for number in numbers[-most:])
        return len(numbers), [Shown(holds, crop, self._file(seen), Telling(*told)) for crop, seen, *told in rows]

    def _relation(self, name: str) -> Source:
        converses = self._settings.get("converses", {})
        turned = {other: one for one, other in converses.items()} | converses
        taught = [
            each for each in self._knowledge.examples.relations() if name in (each, turned.get(each, converse(each)))
        ]
        sql = f"""SELECT holds, subject, anchor, picture_hash, {TELLING} FROM pair JOIN event ON event.id = event
                  WHERE relation = ? ORDER BY pair.id"""
        rows = [row for each in taught for row in self._database.rows(sql, each)]
        shown = tuple(
            Shown(bool(holds), Pair(bool(holds), json.loads(one), json.loads(other)), self._file(seen), Telling(*told))
            for holds, one, other, seen, *told in rows[-MOST_SHOWN:]
        )
        is_learned = name in (*self._settings.get("learned_relations", ()), *turned)
        parts = [f"came with the model {self._model}"] * is_learned
        parts += [f"was taught from {counted(len(rows), 'pair')} of boxes"] * bool(rows)
        return Source(name, "; ".join(parts) or "follows from where the boxes are", shown, is_built_in=not rows)

    @cached_property
    def _settings(self) -> dict[str, Any]:
        return self._knowledge.settings()

    @cached_property
    def _model(self) -> str:
        return f'"{Path(self._knowledge.model_name()).name}"'


def stated_of(database: Database, concept: int, kinds: Sequence[int]) -> tuple[Stated, ...]:
    """Each fact once. Of a word that has none, where it was first named."""
    first: dict[str, Stated] = {}
    for stated in _statements(database, concept, kinds):
        first.setdefault(stated.fact, stated)
    if first:
        return tuple(first.values())
    sql = f"SELECT {TELLING} FROM term JOIN event ON event.id = event WHERE concept = ? ORDER BY event LIMIT 1"
    return tuple(Stated("", Telling(*told)) for told in database.rows(sql, concept))


def _statements(database: Database, concept: int, kinds: Sequence[int]) -> Iterator[Stated]:
    definition = f"SELECT {TELLING} FROM definition JOIN event ON event.id = event WHERE concept = ?"
    for told in database.rows_since(2, definition, concept):
        yield Stated("", Telling(*told))
    below = database.rows(FROM_KINDS, concept, json.dumps(kinds)) if kinds else []
    for subject, other, relation, *told in below + database.rows(UPWARDS, concept):
        yield Stated(f'"{subject}" {VERBS[relation]} "{other}"', Telling(*told))
    for subject, other, metaconcept, holds, *told in database.rows_since(4, LINKS, concept):
        yield Stated(str(Link(subject, metaconcept, other, holds)), Telling(*told))
