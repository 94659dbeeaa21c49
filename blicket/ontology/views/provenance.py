"""Reading facts and examples together with the events that stored them. Callers hold a transaction."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from blicket.ontology.examples import Example, Pair, box_of, table_of
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import ancestors_sql
from blicket.ontology.history import BY_USER
from blicket.ontology.knowledge import MAIN_NAME, KnowledgeBase
from blicket.ontology.vectors import vectors

MAX_FACTS = 16  # of each sort

EVENT = "event.origin, event.text, event.time"
NAMES = ", ".join(f"(SELECT {MAIN_NAME} FROM concept WHERE id = {end})" for end in ("subject", "object"))
ANCESTORS = ancestors_sql(most=MAX_FACTS)
FACTS_ABOVE = f"""{ANCESTORS} SELECT {NAMES}, relation, {EVENT} FROM ancestor CROSS JOIN fact ON subject = ancestor.id
                  JOIN event ON event.id = event LIMIT {MAX_FACTS}"""
LINKS = f"""{ANCESTORS} SELECT {NAMES}, metaconcept, holds, {EVENT} FROM link JOIN event ON event.id = event
            WHERE subject = ?2 OR object IN ancestor LIMIT {MAX_FACTS}"""
# The facts on the paths from the kinds ?2 up to the word. The model's own are left out: they are many and obvious.
# With min(), SQLite takes the other columns from the row of the first event.
FACTS_BELOW = f"""
    WITH RECURSIVE path (kind, hypernym) AS
        (SELECT NULL, value FROM json_each(?2) UNION SELECT subject, object FROM path CROSS JOIN fact
         ON subject = hypernym AND subject != ?1 AND relation != 'same_kind'),
    below (id) AS (VALUES (?1) UNION SELECT kind FROM below JOIN path ON hypernym = id)
    SELECT {NAMES}, relation, {EVENT} FROM path CROSS JOIN fact ON subject = kind AND +object = hypernym
    JOIN event ON event.id = event WHERE hypernym IN below
    GROUP BY subject, object HAVING min(event) AND origin != 'bundled' LIMIT {MAX_FACTS}"""

EventRow = Sequence[str]
"""An event's origin, text and time."""


class Provenance(NamedTuple):
    """The queries that explain one word. Concepts are given by their main names, and long lists are truncated."""

    knowledge: KnowledgeBase

    def first_naming(self, concept: int) -> EventRow:
        sql = f"SELECT {EVENT} FROM term JOIN event ON event.id = event WHERE concept = ? ORDER BY event LIMIT 1"
        return tuple(self.knowledge.database.rows(sql, concept)[0])

    def definition(self, concept: int) -> EventRow | None:
        sql = f"SELECT {EVENT} FROM definition JOIN event ON event.id = event WHERE concept = ?"
        return next(iter(self.knowledge.database.optional_rows(sql, concept)), None)

    def facts(self, concept: int, kinds: Sequence[int]) -> list[tuple[str, Relation, str, EventRow]]:
        """The facts that lead from `kinds` up to the concept, and then the facts above it."""
        database = self.knowledge.database
        rows = database.rows(FACTS_BELOW, concept, json.dumps(kinds)) if kinds else []
        rows += database.rows(FACTS_ABOVE, json.dumps([concept]))
        return [(subject, Relation(relation), other, event) for subject, other, relation, *event in rows]

    def links(self, concept: int) -> list[tuple[str, str, str, bool, EventRow]]:
        """(subject, metaconcept, object, holds, event) for its own links, and those that it inherits."""
        rows = self.knowledge.database.optional_rows(LINKS, json.dumps([concept]), concept)
        return [
            (subject, metaconcept, other, bool(holds), event) for subject, other, metaconcept, holds, *event in rows
        ]

    def crops(self, numbers: Sequence[int], holds: bool) -> list[tuple[bytes, str, EventRow]]:
        """(crop, picture's hash, event) for the examples, or the counter-examples, that have these numbers."""
        table = table_of(holds)
        sql = f"SELECT crop, picture_hash, {EVENT} FROM {table} JOIN event ON event.id = event WHERE {table}.id = ?"
        rows = (self.knowledge.database.rows(sql, number)[0] for number in numbers)
        return [(crop, picture_hash, event) for crop, picture_hash, *event in rows]

    def pairs(self, relation: str) -> list[tuple[Pair, str, EventRow]]:
        """(pair, picture's hash, event), the oldest first."""
        sql = f"""SELECT holds, subject, anchor, picture_hash, {EVENT} FROM pair JOIN event ON event.id = event
                  WHERE relation = ? ORDER BY pair.id"""
        rows = self.knowledge.database.rows(sql, relation)
        return [
            (Pair.stored(holds, one, other), picture_hash, event) for holds, one, other, picture_hash, *event in rows
        ]


class Taught(NamedTuple):
    """All that users have added, in the order of their lessons. A row ends with the event's number."""

    knowledge: KnowledgeBase

    def words(self) -> list[tuple[int, int]]:
        """A concept comes once for each of its IRIs."""
        return self._rows("concept", "term")

    def labels(self) -> list[tuple[int, str, bool, int]]:
        """(concept, text, whether it is from `rename`, event)"""
        return self._rows("concept, text, id < 0", "label")

    def facts(self) -> list[tuple[int, Relation, int, int]]:
        rows = self._rows("subject, relation, object", "fact")
        return [(subject, Relation(relation), other, event) for subject, relation, other, event in rows]

    def links(self) -> list[tuple[int, str, int, bool, int]]:
        rows = self._rows("subject, metaconcept, object, holds", "link")
        return [(subject, metaconcept, other, bool(holds), event) for subject, metaconcept, other, holds, event in rows]

    def definitions(self) -> list[tuple[int, int]]:
        return self._rows("concept", "definition")

    def pairs(self) -> Iterator[tuple[int, str, Pair, str, int]]:
        """(number, relation, pair, picture's hash, event)"""
        for number, relation, *pair, picture_hash, event in self._rows(
            "id, relation, holds, subject, anchor, picture_hash", "pair"
        ):
            yield number, relation, Pair.stored(*pair), picture_hash, event

    def examples(self, holds: bool) -> Iterator[tuple[int, int, Example, int]]:
        """(number, concept, example, event), one at a time, since each has a crop."""
        sql = f"SELECT id, concept, features, crop, box, picture_hash, event FROM {table_of(holds)} ORDER BY id"
        for number, concept, features, crop, box, picture_hash, event in self.knowledge.database.each(sql):
            yield number, concept, Example(vectors([features])[0], crop, box_of(box), picture_hash), event

    def _rows(self, columns: str, table: str) -> list[Any]:
        return self.knowledge.database.rows(f"SELECT {columns}, event FROM {table} WHERE {BY_USER} ORDER BY event")
