"""Checks of a file's tables, which trust nothing in it. Each gives its findings as sentences.

upkeep/checking.py runs them in order, and checks the contents that `stored_*` read. Callers hold a transaction.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from blicket.grammar.names import fold
from blicket.ontology.database import Database
from blicket.ontology.facts import Relation
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import WITH_IRIS, KnowledgeBase
from blicket.ontology.vectors import vector_size

COLUMNS = "SELECT name, type, [notnull] FROM pragma_table_info(?, 'main')"
TABLES = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
EXAMPLE_TABLES = ("example", "counter_example")


def foreign_objects(knowledge: KnowledgeBase) -> Iterator[str]:
    """Triggers, views and virtual tables, which could run code."""
    sql = "SELECT type, name FROM sqlite_schema WHERE type NOT IN ('table', 'index') OR rootpage = 0"
    for sort, name in knowledge.database.rows(sql):
        yield f"It has the {sort} {name!r}, which Blicket did not make."


def damaged_pages(knowledge: KnowledgeBase) -> Iterator[str]:
    findings = knowledge.database.column("PRAGMA main.integrity_check")
    return (f"SQLite finds damage: {finding}" for finding in findings if finding != "ok")


def wrong_columns(knowledge: KnowledgeBase) -> Iterator[str]:
    """Each table has the columns of the file's format, and each column holds values of its type."""
    database = knowledge.database
    with closing(Database(None)) as blank, blank.transaction(write=True):
        blank.create_tables(database.version())
        expected = {table: blank.rows(COLUMNS, table) for table in blank.column(TABLES)}
    for table, columns in expected.items():
        if database.rows(COLUMNS, table) != columns:
            yield f"The table {table} is missing, or has other columns than it should."
            continue
        wrong = " OR ".join(f"typeof({name}) != '{kind.lower()}'" for name, kind, _ in columns if kind)
        if count := database.column(f"SELECT count(*) FROM main.{table} WHERE {wrong}")[0]:
            yield f"The table {table} has values of the wrong type, in {count:,} of its rows."


def broken_references(knowledge: KnowledgeBase) -> Iterator[str]:
    rows = knowledge.database.each("PRAGMA main.foreign_key_check")
    for (table, parent), count in Counter((table, parent) for table, _, parent, _ in rows).items():
        yield f"The table {table} names a missing {parent}, in {count:,} of its rows."


def unknown_values(knowledge: KnowledgeBase) -> Iterator[str]:
    for table, column, allowed in (
        ("concept", "role", {role.value for role in WITH_IRIS}),
        ("fact", "relation", {*Relation}),
        ("event", "origin", {*Origin}),
        ("embedding", "origin", {Origin.BUNDLED, Origin.TAUGHT}),
    ):
        for value in {*knowledge.database.column(f"SELECT DISTINCT {column} FROM {table}")} - allowed:
            yield f"The table {table} has the unknown {column} {value!r}."


def missing_names(knowledge: KnowledgeBase) -> Iterator[str]:
    for table, lack in (("label", "name"), ("term", "IRI")):
        for concept in knowledge.database.column(f"SELECT id FROM concept EXCEPT SELECT concept FROM {table}"):
            yield f"Concept {concept} has no {lack}."
    for text, key in knowledge.database.each("SELECT text, key FROM label"):
        if key != fold(text):
            yield f'The name "{text}" is filed under "{key}", so it cannot be found.'


def count_models(knowledge: KnowledgeBase) -> int:
    return int(knowledge.database.column("SELECT count(*) FROM model")[0])


def usual_embedding_size(knowledge: KnowledgeBase) -> int:
    """The commonest size, or 0 if there are no embeddings."""
    sizes = Counter(map(vector_size, knowledge.database.column("SELECT length(vector) FROM embedding")))
    return max(sizes, key=sizes.__getitem__, default=0)


def stored_vectors(knowledge: KnowledgeBase) -> Iterator[tuple[str, int, int, bytes]]:
    """(table, row, concept, bytes) for each example's features, and for each embedding."""
    yield from _of_examples(knowledge, "concept, features")
    yield from knowledge.database.each("SELECT 'embedding', id, concept, vector FROM embedding")


def stored_crops(knowledge: KnowledgeBase) -> Iterator[tuple[str, int, int, bytes]]:
    """(table, row, concept, JPEG)"""
    return _of_examples(knowledge, "concept, crop")


def stored_boxes(knowledge: KnowledgeBase) -> Iterator[tuple[str, int, str]]:
    """(table, row, JSON)"""
    yield from _of_examples(knowledge, "box")
    for column in ("subject", "anchor"):
        yield from knowledge.database.optional_each(f"SELECT 'pair', id, {column} FROM pair")


def _of_examples(knowledge: KnowledgeBase, columns: str) -> Iterator[Any]:
    for table in EXAMPLE_TABLES:
        yield from knowledge.database.optional_each(f"SELECT '{table}', id, {columns} FROM {table}")
