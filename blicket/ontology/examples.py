"""The stored examples, counter-examples and related pairs of objects. Callers hold a transaction."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from blicket.ontology.database import AMONG, Database
from blicket.ontology.vectors import packed, vector_size, vectors

if TYPE_CHECKING:
    import numpy as np

Box = tuple[float, ...]
# The history's texts tell marks and labels from lessons in sentences, so they are part of the format.
MARK, LABELLED = 'Marked {} {} for "{}"', "Labelled "
ANY_MARK = MARK.format("*", "*", "*")


class Example(NamedTuple):
    features: np.ndarray
    crop: bytes
    box: Box
    picture_hash: str


class Pair(NamedTuple):
    """Two boxes as an example of a relation or, if not `holds`, as a counter-example."""

    holds: bool
    subject: Box
    anchor: Box

    @staticmethod
    def stored(holds: int, subject: str, anchor: str) -> Pair:
        """From the columns of its row."""
        return Pair(bool(holds), box_of(subject), box_of(anchor))


class Row(NamedTuple):
    """Where an example, a counter-example or a related pair is stored. Users know it by its number."""

    table: str
    number: int

    def __str__(self) -> str:
        return f"{self.table.replace('_', '-')} {self.number}"


class Stored(NamedTuple):
    """An example or, if not `holds`, a counter-example."""

    concept: int
    holds: bool
    box: Box
    row: Row
    lesson: str
    """Its text in the history."""


class Examples:
    def __init__(self, database: Database) -> None:
        self._database, self._rows, self._column = database, database.rows, database.column
        self._optional_rows = database.optional_rows

    def add(self, concept: int, example: Example, holds: bool, event: int) -> bool:
        """Store an example or a counter-example. Returns False if it was stored already."""
        row = concept, packed(example.features), example.crop, json.dumps(example.box), example.picture_hash, event
        sql = f"INSERT OR IGNORE INTO {table_of(holds)} VALUES (NULL, ?, ?, ?, ?, ?, ?)"
        return bool(self._database.many(sql, [row]))

    def feature_count(self) -> int | None:
        """How many features an example has, if there is any."""
        for table in ("example", "counter_example"):
            if rows := self._optional_rows(f"SELECT features FROM {table} LIMIT 1"):
                return vector_size(len(rows[0][0]))
        return None

    def note_file(self, picture_hash: str, file: Path, event: int) -> None:
        """Record the file that a picture was last read from."""
        self._rows("REPLACE INTO picture VALUES (?, ?, ?)", picture_hash, file_text(file), event)

    def note_file_if_unknown(self, picture_hash: str, file: str, event: int) -> None:
        self._rows("INSERT OR IGNORE INTO picture VALUES (?, ?, ?)", picture_hash, file, event)

    def hashes_of(self, file: str) -> list[str]:
        """The hashes of the pictures that were last read from this file."""
        return self._column("SELECT hash FROM picture WHERE file = ?", file)

    def file_of(self, picture_hash: str) -> str | None:
        rows = self._optional_rows("SELECT file FROM picture WHERE hash = ?", picture_hash)
        return rows[0][0] if rows else None

    def drop_unused_files(self) -> None:
        used = (f"SELECT picture_hash FROM {table}" for table in ("example", "counter_example", "pair"))
        self._rows(f"DELETE FROM picture WHERE hash NOT IN ({' UNION '.join(used)})")

    def crops(self) -> list[bytes]:
        """The crops of all examples and counter-examples."""
        denials = self._optional_rows("SELECT crop FROM counter_example")
        return self._column("SELECT crop FROM example") + [crop for (crop,) in denials]

    def crop(self, number: int, holds: bool) -> bytes | None:
        rows = self._optional_rows(f"SELECT crop FROM {table_of(holds)} WHERE id = CAST(? AS INTEGER)", str(number))
        return rows[0][0] if rows else None

    def encode_anew(self, encode: Callable[[bytes], np.ndarray]) -> int:
        """Replace the features of all examples and counter-examples with those of their crops. Gives their number."""
        count = 0
        for table in map(table_of, (True, False)):
            crops = self._rows(f"SELECT id, crop FROM {table}")
            rows = ((packed(encode(crop)), number) for number, crop in crops)
            count += self._database.many(f"UPDATE {table} SET features = ? WHERE id = ?", rows)
        return count

    def numbers(self, concept: int, holds: bool) -> list[int]:
        """The row numbers of the concept's examples, or of its counter-examples, the oldest first."""
        rows = self._optional_rows(f"SELECT id FROM {table_of(holds)} WHERE concept = ?", concept)
        return sorted(number for (number,) in rows)

    def pictures(self, concepts: Iterable[int], holds: bool) -> set[str]:
        """The hashes of the pictures that hold an example, or a counter-example, of any of the concepts."""
        sql = f"SELECT picture_hash FROM {table_of(holds)} WHERE concept {AMONG}"
        return {picture_hash for (picture_hash,) in self._optional_rows(sql, json.dumps([*concepts]))}

    def in_pictures(self, word: int | str, hashes: Iterable[str]) -> set[Row]:
        """The rows from these pictures for a word, which is a concept's number or a relation's name."""
        column, tables = (
            ("relation", ["pair"]) if isinstance(word, str) else ("concept", ["example", "counter_example"])
        )
        where, parameters = f"{column} = ? AND picture_hash {AMONG}", (word, json.dumps([*hashes]))
        return {
            Row(table, number)
            for table in tables
            for number in self._column(f"SELECT id FROM {table} WHERE {where}", *parameters)
        }

    def in_picture(self, picture_hash: str) -> list[Stored]:
        sql = "SELECT concept, box, {0}.id, text FROM {0} JOIN event ON event.id = event WHERE picture_hash = ?"
        return [
            Stored(concept, holds, box_of(box), Row(table_of(holds), number), text)
            for holds in (True, False)
            for concept, box, number, text in self._optional_rows(sql.format(table_of(holds)), picture_hash)
        ]

    def has_only_marks(self, concept: int) -> bool:
        sql = "SELECT min(text GLOB ?) FROM example JOIN event ON event.id = event WHERE concept = ?"
        return bool(self._column(sql, ANY_MARK, concept)[0])

    def delete(self, row: Row) -> None:
        self._rows(f"DELETE FROM {row.table} WHERE id = ?", row.number)

    def shown_as(self, example: Example, holds: bool) -> list[int]:
        """The concepts of which this same object is an example or, if not `holds`, a counter-example."""
        return self._column(
            f"SELECT concept FROM {table_of(holds)} WHERE (picture_hash, box) = (?, ?)", *_object_key(example)
        )

    def withdraw(self, concept: int, example: Example, holds: bool) -> None:
        sql = f"DELETE FROM {table_of(holds)} WHERE (concept, picture_hash, box) = (?, ?, ?)"
        self._rows(sql, concept, *_object_key(example))

    def move(self, concept: int, to: int) -> None:
        for table in map(table_of, (True, False)):
            self._rows(f"UPDATE OR REPLACE {table} SET concept = ? WHERE concept = ?", to, concept)

    def doubly_shown(self) -> list[tuple[int, int, int]]:
        """(concept, other, row) for each object that is an example of the one and a counter-example of the other."""
        return self._rows(
            """SELECT example.concept, denial.concept, denial.id FROM counter_example AS denial
               CROSS JOIN example USING (picture_hash, box)"""
        )

    def withdraw_denial(self, row: int) -> None:
        self._rows("DELETE FROM counter_example WHERE id = ?", row)

    def features(self, concept: int) -> list[np.ndarray]:
        return vectors(self._column("SELECT features FROM example WHERE concept = ? ORDER BY id", concept))

    def counter_features(self, concepts: Iterable[int]) -> list[np.ndarray]:
        sql = "SELECT features FROM counter_example WHERE concept = ? ORDER BY id"
        return vectors([blob for concept in sorted(concepts) for (blob,) in self._optional_rows(sql, concept)])

    def taught(self) -> list[int]:
        return self._column("SELECT DISTINCT concept FROM example")

    def taught_in_order(self, after_event: int = 0) -> list[int]:
        """The concepts that got an example after that event, in the order of those examples."""
        return self._column(
            "SELECT concept FROM example WHERE event > ? GROUP BY concept ORDER BY min(id)", after_event
        )

    def denied(self) -> dict[int, int]:
        """Each concept that has counter-examples, with their number."""
        return dict(self._optional_rows("SELECT concept, count(*) FROM counter_example GROUP BY concept"))

    def sharing_one(self, concept: int) -> list[int]:
        """The concepts that share an example object with this one, including itself."""
        return self._column(
            """SELECT DISTINCT other.concept FROM example JOIN example AS other USING (picture_hash, box)
               WHERE example.concept = ?""",
            concept,
        )

    def add_pair(self, relation: str, pair: Pair, picture_hash: str, event: int) -> None:
        """Store the pair, replacing any earlier one for the same relation and objects."""
        row = relation, pair.holds, json.dumps(pair.subject), json.dumps(pair.anchor), picture_hash, event
        self._rows("REPLACE INTO pair VALUES (NULL, ?, ?, ?, ?, ?, ?)", *row)

    def pairs(self, relation: str) -> list[Pair]:
        rows = self._optional_rows("SELECT holds, subject, anchor FROM pair WHERE relation = ? ORDER BY id", relation)
        return [Pair.stored(*row) for row in rows]

    def stated_pair(self, relation: str, pair: Pair, picture_hash: str) -> bool | None:
        """Whether the relation was said to hold of these two objects. None if nothing was said."""
        sql = "SELECT holds FROM pair WHERE (relation, subject, anchor, picture_hash) = (?, ?, ?, ?)"
        stated = self._column(sql, relation, json.dumps(pair.subject), json.dumps(pair.anchor), picture_hash)
        return bool(stated[0]) if stated else None

    def relations(self) -> list[str]:
        return [name for (name,) in self._optional_rows("SELECT DISTINCT relation FROM pair")]

    def forget_relation(self, relation: str) -> None:
        self._rows("DELETE FROM pair WHERE relation = ?", relation)


def file_text(file: str | os.PathLike[str]) -> str:
    """Its full path, as text for SQLite, though a file's name need not be UTF-8."""
    return os.fsencode(os.path.abspath(file)).decode(errors="backslashreplace")  # noqa: PTH100


def box_of(text: str) -> Box:
    return tuple(json.loads(text))


def table_of(holds: bool) -> str:
    return "example" if holds else "counter_example"


def _object_key(example: Example) -> tuple[str, str]:
    return example.picture_hash, json.dumps(example.box)
