"""The stated facts: which concept is a kind or a value of which. Callers hold a transaction."""

import json
from collections.abc import Iterable
from enum import StrEnum

from blicket.ontology.database import Database


class Relation(StrEnum):
    KIND_OF = "kind_of"
    VALUE_OF = "value_of"
    SAME_KIND = "same_kind"


class Facts:
    def __init__(self, database: Database) -> None:
        self._rows, self._column = database.rows, database.column

    def add(self, subject: int, relation: Relation, other: int, event: int) -> bool:
        """Whether the fact is news."""
        known = self._rows("SELECT 1 FROM fact WHERE (subject, relation, object) = (?, ?, ?)", subject, relation, other)
        self._rows("INSERT OR IGNORE INTO fact VALUES (?, ?, ?, ?)", subject, relation, other, event)
        return not known

    def above(self, concept: int, relation: Relation) -> list[int]:
        return self._column("SELECT DISTINCT object FROM fact WHERE subject = ? AND relation = ?", concept, relation)

    def below(self, concept: int, relation: Relation, most: int = -1) -> list[int]:
        sql = "SELECT DISTINCT subject FROM fact WHERE object = ? AND relation = ? LIMIT ?"
        return self._column(sql, concept, relation, most)

    def properties(self) -> list[int]:
        """The attributes, and the values of any attribute, named or not."""
        return self._column(
            """SELECT subject FROM fact WHERE relation != 'kind_of'
               UNION SELECT object FROM fact WHERE relation != 'kind_of'"""
        )

    def same_property(self, concepts: Iterable[int]) -> set[int]:
        """The concepts, and all that were said to describe the same property as any of them."""
        sql = """WITH RECURSIVE value (id) AS (SELECT value FROM json_each(?)
                 UNION SELECT object FROM value CROSS JOIN fact ON subject = id AND relation = 'same_kind'
                 UNION SELECT subject FROM value CROSS JOIN fact ON object = id AND relation = 'same_kind')
                 SELECT json_group_array(id) FROM value"""
        return set(json.loads(self._column(sql, json.dumps([*concepts]))[0]))

    def bundled_hypernyms(self) -> set[int]:
        """Those of which the model has seen a kind."""
        return set(
            self._column(
                """SELECT object FROM embedding CROSS JOIN fact ON subject = concept AND relation = 'kind_of'
                   JOIN event ON event.id = event WHERE embedding.origin = 'bundled' AND event.origin = 'bundled'"""
            )
        )

    def added_about_embedded(self) -> list[tuple[int, Relation, int]]:
        """Those whose subject has an embedding, and that the model did not bring."""
        rows = self._rows(
            """SELECT subject, relation, object FROM fact JOIN event ON event.id = event
               WHERE subject IN (SELECT concept FROM embedding) GROUP BY 1, 2, 3 HAVING NOT max(origin = 'bundled')"""
        )
        return [(subject, Relation(relation), other) for subject, relation, other in rows]
