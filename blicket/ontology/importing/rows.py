"""What a file states, in the knowledge base's own numbers."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Self

from blicket.ontology.database import Database

OF_SOURCE = "event IN (SELECT id FROM event WHERE origin = 'imported' AND text = ?)"
COLUMNS = {
    "mention": ("iri", "is_skos"),
    "fact": ("subject", "relation", "object"),
    "link": ("subject", "metaconcept", "object", "holds"),
    "alignment": ("subject", "relation", "object"),
    "definition": ("concept", "program"),
}

Row = tuple[Any, ...]


class LabelKind(IntEnum):
    """A derived label was made from the IRI, since the file gave none. The table `makeshift_label` lists them."""

    PREFERRED, ALTERNATIVE, DERIVED = range(3)


class Label(NamedTuple):
    text: str
    language: str
    key: str
    kind: int


@dataclass
class Rows:
    tables: dict[str, set[Row]] = field(default_factory=lambda: {table: set() for table in COLUMNS})
    """Each table's rows, as in COLUMNS."""
    labels: dict[int, list[Label]] = field(default_factory=dict)
    """Each concept's, the main one first."""
    label_ids: dict[int, list[int]] = field(default_factory=dict)
    """Only where the labels are stored."""
    renamed: set[int] = field(default_factory=set)
    """The concepts whose first label here goes before the name that they have."""

    @classmethod
    def stated_by(cls, database: Database, source: str) -> Self:
        tables = {table: _rows(database, table, OF_SOURCE, source) for table in COLUMNS}
        labels, ids = defaultdict(list), defaultdict(list)
        for number, concept, *label in database.rows(
            f"""SELECT id, concept, text, language, key, (id IN alternative_label) + 2 * (id IN makeshift_label)
                FROM label WHERE {OF_SOURCE} ORDER BY id""",
            source,
        ):
            labels[concept].append(Label(*label))
            ids[concept].append(number)
        return cls(tables, dict(labels), dict(ids))


def stated_elsewhere(database: Database, table: str, source: str) -> set[Row]:
    """By the model, a lesson or another file."""
    return _rows(database, table, f"NOT {OF_SOURCE}", source)


def _rows(database: Database, table: str, condition: str, source: str) -> set[Row]:
    return set(database.rows(f"SELECT {', '.join(COLUMNS[table])} FROM {table} WHERE {condition}", source))
