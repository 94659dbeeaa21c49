"""The concepts' stored embeddings, bundled or taught. Callers hold a transaction."""

from __future__ import annotations

import json
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from blicket.grammar.names import fold
from blicket.ontology.database import Database
from blicket.ontology.hierarchy import Alignments, Hierarchy
from blicket.ontology.history import Origin
from blicket.ontology.vectors import VECTOR, packed, vectors

if TYPE_CHECKING:
    import numpy as np


class Embedding(NamedTuple):
    concept: int
    origin: Origin
    vector: np.ndarray


class Embeddings:
    def __init__(self, database: Database, alignments: Alignments, hierarchy: Hierarchy) -> None:
        self._rows, self._column = database.rows, database.column
        self._alignments, self._hierarchy = alignments, hierarchy
        self._read: dict[int, Embedding] = {}

    def of(self, concept: int, origin: Origin | None = None) -> list[np.ndarray]:
        """The pretrained one first."""
        sql = "SELECT vector FROM embedding WHERE concept = ? AND origin = coalesce(?, origin) ORDER BY id"
        return vectors(self._column(sql, concept, origin))

    def under(self, concept: int) -> list[Embedding]:
        """Those of the concept and of every kind of it. An equivalent's are given as its own."""
        same = self._alignments.with_equivalents([concept])
        sql = "SELECT concept, origin, vector FROM json_each(?) CROSS JOIN embedding ON concept = value"
        rows = self._rows(sql, json.dumps(sorted(self._hierarchy.seen_under(same), key=lambda seen: seen != concept)))
        return _embeddings((concept if owner in same else owner, origin, blob) for owner, origin, blob in rows)

    def all(self) -> list[Embedding]:
        """The oldest first. Only those that are new since the last call are read."""
        # One row in all, since making ten thousand costs more than the query.
        numbers = sorted(json.loads(self._column("SELECT json_group_array(id) FROM embedding")[0]))
        sql = "SELECT concept, origin, vector FROM embedding WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        read = self._read  # other threads replace it, and never change it
        new = [number for number in numbers if number not in read]
        read = read | dict(zip(new, _embeddings(self._rows(sql, json.dumps(new))), strict=True))
        self._read = read = {number: read[number] for number in numbers}
        return [*read.values()]

    def learned(self) -> list[int]:
        """The concepts that have a taught embedding."""
        return self._column("SELECT DISTINCT concept FROM embedding WHERE origin = 'taught'")

    def pretrained(self, labels: Iterable[str]) -> set[int]:
        """The concepts with any of these labels that still have their bundled embedding."""
        sql = """SELECT concept FROM json_each(?) CROSS JOIN label ON label.key = json_extract(value, '$[1]')
                 AND text = json_extract(value, '$[0]') CROSS JOIN embedding USING (concept) WHERE origin = 'bundled'"""
        return set(self._column(sql, json.dumps([(label, fold(label)) for label in labels])))

    def owners(self, vector: np.ndarray) -> list[int]:
        """The concepts that have exactly this vector. The checksum after its numbers is not compared."""
        sql = "SELECT concept FROM embedding WHERE substr(vector, 1, length(?1)) = ?1 ORDER BY id"
        return self._column(sql, vector.astype(VECTOR).tobytes())

    def replace(self, concept: int, origin: Origin, forms: np.ndarray) -> None:
        """`forms` is [width] or [forms, width], and may be empty."""
        import numpy as np  # only now, since it would double a light command's time

        # From the clock, so that not even a rollback lets an id stand for two vectors, and they can be cached.
        first = max(time.time_ns() // 1000, self._column("SELECT coalesce(max(id), 0) + 1 FROM embedding")[0])
        self._rows("DELETE FROM embedding WHERE concept = ? AND origin = ?", concept, origin)
        for number, vector in enumerate(np.atleast_2d(forms), first):
            self._rows("INSERT INTO embedding VALUES (?, ?, ?, ?)", number, concept, origin, packed(vector))


def _embeddings(rows: Iterable[tuple[int, str, bytes]]) -> list[Embedding]:
    return [Embedding(owner, Origin(origin), *vectors([blob])) for owner, origin, blob in rows]
