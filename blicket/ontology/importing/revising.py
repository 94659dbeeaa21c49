"""Replacing the rows that a file stated before with those that it states now. Only the difference is written."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import count
from typing import Any, NamedTuple, Self

from blicket.grammar.programs import Program, steps
from blicket.ontology.database import Database
from blicket.ontology.history import Origin
from blicket.ontology.importing.term_labels import Label, LabelKind
from blicket.ontology.knowledge import KnowledgeBase

IMPORTED = "(SELECT id FROM event WHERE origin = 'imported')"
OF_SOURCE = "event IN (SELECT id FROM event WHERE origin = 'imported' AND text = ?)"
COLUMNS = {
    "mention": ("iri", "is_skos"),
    "fact": ("subject", "relation", "object"),
    "link": ("subject", "metaconcept", "object", "holds"),
    "alignment": ("subject", "relation", "object"),
    "definition": ("concept", "program"),
}

Row = tuple[Any, ...]


@dataclass
class Rows:
    """What one file states, as rows of the knowledge base's tables."""

    tables: dict[str, set[Row]] = field(default_factory=lambda: {table: set() for table in COLUMNS})
    """Each table's rows, as in COLUMNS."""
    labels: dict[int, list[Label]] = field(default_factory=dict)
    """Each concept's labels, the main one first."""
    label_ids: dict[int, list[int]] = field(default_factory=dict)
    """The row ids of those labels, if they were read from the database."""
    renamed: set[int] = field(default_factory=set)
    """The concepts for which the file's first label replaces the current main name."""

    @classmethod
    def stated_by(cls, database: Database, source: str) -> Self:
        tables = {table: _rows(database, table, OF_SOURCE, source) for table in COLUMNS}
        labels, ids = defaultdict(list), defaultdict(list)
        for number, concept, *label in database.rows(
            f"""SELECT id, concept, text, language, key,
                       CASE WHEN id IN makeshift_label THEN {LabelKind.DERIVED}
                            WHEN id IN alternative_label THEN {LabelKind.ALTERNATIVE} ELSE {LabelKind.PREFERRED} END
                FROM label WHERE {OF_SOURCE} ORDER BY id""",
            source,
        ):
            labels[concept].append(Label(*label))
            ids[concept].append(number)
        return cls(tables, dict(labels), dict(ids))


def stated_elsewhere(database: Database, table: str, source: str) -> set[Row]:
    """The table's rows that the model, a lesson or another file stated."""
    return _rows(database, table, f"NOT {OF_SOURCE}", source)


def _rows(database: Database, table: str, condition: str, source: str) -> set[Row]:
    return set(database.rows(f"SELECT {', '.join(COLUMNS[table])} FROM {table} WHERE {condition}", source))


class Dropped(NamedTuple):
    """The concepts whose terms the file no longer names."""

    removed: set[int]
    kept: set[int]
    """These stay, because the model, a lesson or another file uses them."""


def withdraw(knowledge: KnowledgeBase, source_name: str) -> bool:
    """Delete all that one file stated, as an event of its own. Returns whether there was anything to delete."""
    revision = Revision(knowledge, source_name, lambda: knowledge.history.record(Origin.FORGOTTEN, source_name))
    revision.apply(Rows())
    return revision.has_changed


class Revision:
    """One file's update. `record` creates its event, and is called only once there is something to write."""

    def __init__(self, knowledge: KnowledgeBase, source: str, record: Callable[[], int]) -> None:
        self._database, self._source, self._event = knowledge.database, source, cache(record)
        self.old = Rows.stated_by(self._database, source)

    @property
    def has_changed(self) -> bool:
        return bool(self._event.cache_info().currsize)

    def own_terms(self) -> dict[str, int]:
        """IRI to concept, for the imported terms that this file names or once introduced, and no other file names."""
        sql = f"""SELECT iri, concept FROM term WHERE event IN {IMPORTED}
                  AND (iri IN (SELECT iri FROM mention WHERE {OF_SOURCE}) OR {OF_SOURCE})
                  AND NOT EXISTS (SELECT 1 FROM mention WHERE mention.iri = term.iri AND NOT {OF_SOURCE})"""
        return dict(self._database.rows(sql, *[self._source] * 3))

    def needed(self, concepts: Iterable[int]) -> set[int]:
        """Those of the concepts that the model, a lesson or another file uses."""
        places = [("label", "concept"), ("definition", "concept")]
        places += [(table, end) for table in ("fact", "link") for end in ("subject", "object")]
        tests = [f"SELECT 1 FROM {table} WHERE {column} = value AND event NOT IN own" for table, column in places]
        tests += [
            f"SELECT 1 FROM {table} WHERE concept = value" for table in ("example", "counter_example", "embedding")
        ]
        sql = f"""WITH own AS (SELECT id FROM event WHERE origin = 'imported' AND text = ?)
                  SELECT value FROM json_each(?) WHERE {" OR ".join(f"EXISTS ({test})" for test in tests)}"""
        concepts = set(concepts)
        needed = set(self._database.column(sql, self._source, json.dumps([*concepts])))
        return needed | (concepts & {*self._terms_in_definitions().values()})

    def apply(self, new: Rows, concepts: Sequence[Row] = (), terms: Sequence[Row] = ()) -> Dropped:
        """Write the difference. `concepts` holds (id, role) for the new concepts, and `terms` (iri, concept)."""
        own = self.own_terms()
        named = {iri for iri, _ in new.tables["mention"]} if own else set()
        dropped = {iri: concept for iri, concept in own.items() if iri not in named}
        unnamed = {*dropped.values()} - new.labels.keys()
        kept = self.needed(unnamed)

        self._write("INSERT INTO concept (id, role) VALUES (?, ?)", concepts)
        self._write("INSERT INTO term VALUES (?, ?, {event})", terms)
        for table, columns in COLUMNS.items():
            before, after, placeholders = self.old.tables[table], new.tables[table], ", ".join("?" * len(columns))
            deleted = [(*row, self._source) for row in before - after]
            self._write(f"DELETE FROM {table} WHERE ({', '.join(columns)}) = ({placeholders}) AND {OF_SOURCE}", deleted)
            self._write(f"INSERT INTO {table} VALUES ({placeholders}, {{event}})", sorted(after - before))
        self._delete_spare_iris(iri for iri, concept in dropped.items() if concept in kept or concept not in unnamed)
        needing_labels = self._needing_old_labels(self.old.labels.keys() - new.labels.keys() - (unnamed - kept))
        self._relabel(new.labels | {concept: self.old.labels[concept] for concept in needing_labels}, new.renamed)
        self._write("DELETE FROM concept WHERE id = ?", [(concept,) for concept in unnamed - kept])
        if self.has_changed:
            self._demote_derived_labels()
        return Dropped(unnamed - kept, kept)

    def _needing_old_labels(self, concepts: set[int]) -> list[int]:
        """Those of the concepts that would be left without a label if this file's were deleted.

        A concept with an imported IRI needs an imported label, because `forget` deletes all its other labels.
        """
        sql = f"""SELECT value FROM json_each(?) WHERE NOT EXISTS
                  (SELECT 1 FROM label WHERE concept = value AND NOT {OF_SOURCE} AND (event IN {IMPORTED}
                   OR NOT EXISTS (SELECT 1 FROM term WHERE concept = value AND event IN {IMPORTED})))"""
        return self._database.column(sql, json.dumps([*concepts]), self._source)

    def _relabel(self, labels: dict[int, list[Label]], renamed: set[int]) -> None:
        """Write the changed labels. A replacement reuses the old id, since the lowest id gives the main name."""
        next_ids = count(self._next_label_id())
        lowest_ids = count(self._database.column("SELECT min(coalesce(min(id), 0), 0) - 1 FROM label")[0], -1)
        deleted: list[Row] = []
        added: list[Row] = []
        for concept, after in (dict.fromkeys(self.old.labels, ()) | labels).items():
            before, ids = self.old.labels.get(concept, ()), self.old.label_ids.get(concept, ())
            for place in range(max(len(before), len(after))):
                if place >= len(before):
                    becomes_main_name = place == 0 and concept in renamed
                    added.append((next(lowest_ids if becomes_main_name else next_ids), concept, *after[place]))
                elif place >= len(after) or before[place] != after[place]:
                    deleted.append((ids[place],))
                    if place < len(after):
                        added.append((ids[place], concept, *after[place]))
        self._write("DELETE FROM label WHERE id = ?", deleted)
        self._write("INSERT INTO label VALUES (?, ?, ?, ?, ?, {event})", [row[:-1] for row in added])
        for table, kind in (("alternative_label", LabelKind.ALTERNATIVE), ("makeshift_label", LabelKind.DERIVED)):
            self._write(f"INSERT INTO {table} VALUES (?)", [row[:1] for row in added if row[-1] == kind])

    def _demote_derived_labels(self) -> None:
        """Move labels that were derived from IRIs behind those that files stated later, so a stated one is the name."""
        rows = self._database.rows(
            f"""SELECT label.* FROM makeshift_label CROSS JOIN label ON id = makeshift_label.label WHERE EXISTS
                (SELECT 1 FROM label AS later WHERE later.concept = label.concept AND later.id > label.id
                 AND later.event IN {IMPORTED} AND later.id NOT IN makeshift_label)"""
        )
        moved = [(number, *row[1:]) for number, row in enumerate(rows, self._next_label_id())]
        self._write("DELETE FROM label WHERE id = ?", [row[:1] for row in rows])
        self._write("INSERT INTO label VALUES (?, ?, ?, ?, ?, ?)", moved)
        self._write("INSERT INTO makeshift_label VALUES (?)", [row[:1] for row in moved])

    def _delete_spare_iris(self, iris: Iterable[str]) -> None:
        """Delete these IRIs, except a concept's only one and any that a definition uses."""
        sql = "SELECT 1 FROM term JOIN term AS other USING (concept) WHERE term.iri = ? AND other.iri != term.iri"
        for iri in sorted({*iris} - self._terms_in_definitions().keys()):
            if self._database.rows(sql, iri):
                self._write("DELETE FROM term WHERE iri = ?", [(iri,)])

    def _terms_in_definitions(self) -> dict[str, int]:
        """The terms that are used by definitions other than this file's."""
        programs = self._database.column(f"SELECT program FROM definition WHERE NOT {OF_SOURCE}", self._source)
        words = [step.word for program in programs for step in steps(Program.parse(program)) if step.word]
        sql = "SELECT iri, concept FROM term WHERE iri IN (SELECT value FROM json_each(?))"
        return dict(self._database.rows(sql, json.dumps(words)))

    def _next_label_id(self) -> int:
        return int(self._database.column("SELECT max(coalesce(max(id), 0), 0) + 1 FROM label")[0])

    def _write(self, sql: str, rows: Collection[Row]) -> None:
        if rows:
            self._database.many(sql.format(event=self._event()), rows)
