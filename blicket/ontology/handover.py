"""What a synonym hands over to the word that it stands for, and taking that back when the two part.

Files record this from format 6 on. Of an older synonym, the parts stay with the other word, and so do the examples
whose move is no longer in the undo journal.

Callers hold a write transaction.
"""

import json
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np

from blicket.ontology.database import AMONG
from blicket.ontology.examples import Example, table_of
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

ENDS = (("subject", "object"), ("object", "subject"))
EXAMPLE_KEY = "json_array(picture_hash, box, event)"


def note_union(knowledge: KnowledgeBase, alias: int, main: int) -> None:
    """Call it before the alias's examples and links move, and its facts are copied."""

    def note(table: str, key: str, is_shared: str, rows: str) -> None:
        sql = f"REPLACE INTO handover SELECT ?1, '{table}', {key}, {is_shared} FROM {table} WHERE {rows} AND ?2"
        knowledge.database.rows(sql, alias, main)

    for table in map(table_of, (True, False)):
        shown_as_main = f"(picture_hash, box) IN (SELECT picture_hash, box FROM {table} WHERE concept = ?2)"
        note(table, EXAMPLE_KEY, shown_as_main, "concept = ?1")
    for end, other in ENDS:
        stated_of_main = f"(relation, {other}) IN (SELECT relation, {other} FROM fact WHERE {end} = ?2)"
        note("fact", f"json_array('{end}', relation, {other})", "1", f"{end} = ?1 AND {stated_of_main}")
        columns = f"metaconcept, holds, event, {other}"
        linked_to_main = f"({columns}) IN (SELECT {columns} FROM link WHERE {end} = ?2)"
        note("link", f"json_array('{end}', {columns})", linked_to_main, f"{end} = ?1")


def note_forms(knowledge: KnowledgeBase, alias: int, forms: Collection[np.ndarray]) -> None:
    for form in forms:
        _note(knowledge, alias, "embedding", [zlib.crc32(form.tobytes())])


def note_example(knowledge: KnowledgeBase, word: int, example: Example, holds: bool, event: int) -> None:
    """An example that was just stored, and was shown as this word."""
    if knowledge.meant(word) != word:
        _note(knowledge, word, table_of(holds), _example_key(example, event))


def note_link(knowledge: KnowledgeBase, ends: tuple[int, int], metaconcept: str, holds: bool, event: int) -> None:
    """A link that was just stored, and was stated of these words."""
    for (end, _), word, other in zip(ENDS, ends, reversed(ends), strict=True):
        if knowledge.meant(word) != word:
            _note(knowledge, word, "link", [end, metaconcept, int(holds), event, other])


def shown_as(knowledge: KnowledgeBase, main: int, example: Example, holds: bool, event: int) -> int:
    """The synonym that the example belongs to, or else the word that holds it."""
    sql = "SELECT word FROM handover WHERE name = ? AND key = json(?) AND NOT is_shared"
    words = knowledge.database.column(sql, table_of(holds), json.dumps(_example_key(example, event)))
    return next((word for word in words if knowledge.meant(word) == main), main)


@contextmanager
def parting(knowledge: KnowledgeBase, alias: int) -> Iterator[None]:
    """Around the deletion of a synonym's definition. It, and its own synonyms, take back what they handed over."""
    main = knowledge.meant(alias)
    synonyms = [word for word in knowledge.defined() if word != main and knowledge.meant(word) == main]
    unions = [*map(knowledge.definition_event, synonyms)]
    yield
    leaving = [word for word in synonyms if knowledge.meant(word) == alias]
    claims = knowledge.database.rows(
        f"SELECT name, key, is_shared FROM handover WHERE word {AMONG}", json.dumps(leaving)
    )
    _drop_copied_facts(knowledge, main, leaving, unions, [json.loads(key) for name, key, _ in claims if name == "fact"])
    for table, key, is_shared in claims:
        if table == "link":
            _return_link(knowledge, main, alias, json.loads(key), is_shared)
        elif table in map(table_of, (True, False)):
            _return_example(knowledge, main, alias, table, key, is_shared)
    _return_forms(knowledge, main, alias, {json.loads(key)[0] for name, key, _ in claims if name == "embedding"})
    knowledge.database.rows("DELETE FROM handover WHERE word = ?", alias)


def _drop_copied_facts(
    knowledge: KnowledgeBase, main: int, leaving: list[int], unions: list[int], shared: list[list]
) -> None:
    """A copy is under the event that made the synonym or, if the fact was stated after that, under its own."""
    rows = knowledge.database.rows
    for end, other in ENDS:
        sql = f"SELECT relation, {other}, event FROM fact WHERE {end} {AMONG}"
        for relation, related, event in rows(sql, json.dumps(leaving)):
            if [end, relation, related] not in shared:
                events = [*unions, event] if event > min(unions) else unions
                copies = f"({end}, relation, {other}) = (?, ?, ?) AND event {AMONG}"
                rows(f"DELETE FROM fact WHERE {copies}", main, relation, knowledge.meant(related), json.dumps(events))


def _return_example(knowledge: KnowledgeBase, main: int, alias: int, table: str, key: str, is_shared: bool) -> None:
    which = f"""concept = ?1 AND picture_hash = json_extract(?3, '$[0]') AND {EXAMPLE_KEY} = ?3"""
    if is_shared:
        columns = "features, crop, box, picture_hash, event"
        sql = f"INSERT OR IGNORE INTO {table} SELECT NULL, ?2, {columns} FROM {table} WHERE {which}"
    else:
        sql = f"UPDATE OR REPLACE {table} SET concept = ?2 WHERE {which}"
    knowledge.database.rows(sql, main, alias, key)


def _return_link(knowledge: KnowledgeBase, main: int, alias: int, key: list, is_shared: bool) -> None:
    end, metaconcept, holds, event, related = key
    other = dict(ENDS)[end]
    row = metaconcept, holds, event, knowledge.meant(related)
    columns, rows = f"{end}, metaconcept, holds, event, {other}", knowledge.database.rows
    if rows(f"SELECT 1 FROM link WHERE ({columns}) = (?, ?, ?, ?, ?)", main, *row):
        rows(f"INSERT OR IGNORE INTO link ({columns}) VALUES (?, ?, ?, ?, ?)", alias, *row)
        if not is_shared:
            rows(f"DELETE FROM link WHERE ({columns}) = (?, ?, ?, ?, ?)", main, *row)


def _return_forms(knowledge: KnowledgeBase, main: int, alias: int, checksums: set[int]) -> None:
    forms = np.array(knowledge.embeddings.of(main, Origin.BUNDLED))
    is_returned = np.array([zlib.crc32(form.tobytes()) in checksums for form in forms])
    if is_returned.any():
        knowledge.embeddings.replace(alias, Origin.BUNDLED, forms[is_returned])
        knowledge.embeddings.replace(main, Origin.BUNDLED, forms[~is_returned])


def _example_key(example: Example, event: int) -> list[object]:
    return [example.picture_hash, json.dumps(example.box), event]


def _note(knowledge: KnowledgeBase, word: int, table: str, key: list[object]) -> None:
    knowledge.database.rows("INSERT OR IGNORE INTO handover VALUES (?, ?, json(?), 0)", word, table, json.dumps(key))
