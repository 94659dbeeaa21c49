"""Putting what a file states in the place of what it stated before. Only the difference is written."""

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
from blicket.ontology.importing.labels import Label, LabelKind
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


class Dropped(NamedTuple):
    """Of the concepts whose terms a file no longer names."""

    removed: set[int]
    kept: set[int]
    """Something else rests on them."""


def withdraw(knowledge: KnowledgeBase, source_name: str) -> bool:
    """Drop all that one file stated, as an event of its own. Gives whether there was anything."""
    revision = Revision(knowledge, source_name, lambda: knowledge.history.record(Origin.FORGOTTEN, source_name))
    revision.apply(Rows())
    return revision.has_changed


class Revision:
    """`record` begins the event. It is called before the first change, and never if there is none."""

    def __init__(self, knowledge: KnowledgeBase, source: str, record: Callable[[], int]) -> None:
        self._database, self._source, self._event = knowledge.database, source, cache(record)
        self.old = Rows.stated_by(self._database, source)

    @property
    def has_changed(self) -> bool:
        return bool(self._event.cache_info().currsize)

    def own_terms(self) -> dict[str, int]:
        """The imported terms that no other file names, of those that this one names or has left behind."""
        sql = f"""SELECT iri, concept FROM term WHERE event IN {IMPORTED}
                  AND (iri IN (SELECT iri FROM mention WHERE {OF_SOURCE}) OR {OF_SOURCE})
                  AND NOT EXISTS (SELECT 1 FROM mention WHERE mention.iri = term.iri AND NOT {OF_SOURCE})"""
        return dict(self._database.rows(sql, *[self._source] * 3))

    def needed(self, concepts: Iterable[int]) -> set[int]:
        """Those that the model, a lesson or another file speaks of."""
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
        return needed | (concepts & {*self._in_definitions().values()})

    def apply(self, new: Rows, concepts: Sequence[Row] = (), terms: Sequence[Row] = ()) -> Dropped:
        """`concepts` are the (id, role) of new ones, and `terms` the (iri, concept)."""
        own = self.own_terms()
        named = {iri for iri, _ in new.tables["mention"]} if own else set()
        dropped = {iri: concept for iri, concept in own.items() if iri not in named}
        unnamed = {*dropped.values()} - new.labels.keys()
        kept = self.needed(unnamed)

        self._write("INSERT INTO concept (id, role) VALUES (?, ?)", concepts)
        self._write("INSERT INTO term VALUES (?, ?, {event})", terms)
        for table, columns in COLUMNS.items():
            before, after, marks = self.old.tables[table], new.tables[table], ", ".join("?" * len(columns))
            gone = [(*row, self._source) for row in before - after]
            self._write(f"DELETE FROM {table} WHERE ({', '.join(columns)}) = ({marks}) AND {OF_SOURCE}", gone)
            self._write(f"INSERT INTO {table} VALUES ({marks}, {{event}})", sorted(after - before))
        self._drop_spare(iri for iri, concept in dropped.items() if concept in kept or concept not in unnamed)
        nameless = self._nameless(self.old.labels.keys() - new.labels.keys() - (unnamed - kept))
        self._relabel(new.labels | {concept: self.old.labels[concept] for concept in nameless}, new.renamed)
        self._write("DELETE FROM concept WHERE id = ?", [(concept,) for concept in unnamed - kept])
        if self.has_changed:
            self._demote_derived_labels()
        return Dropped(unnamed - kept, kept)

    def _nameless(self, concepts: set[int]) -> list[int]:
        """Those that need this file's labels. An imported IRI needs an imported one, since both outlast `forget`."""
        sql = f"""SELECT value FROM json_each(?) WHERE NOT EXISTS
                  (SELECT 1 FROM label WHERE concept = value AND NOT {OF_SOURCE} AND (event IN {IMPORTED}
                   OR NOT EXISTS (SELECT 1 FROM term WHERE concept = value AND event IN {IMPORTED})))"""
        return self._database.column(sql, json.dumps([*concepts]), self._source)

    def _relabel(self, labels: dict[int, list[Label]], renamed: set[int]) -> None:
        """A concept's labels take the ids of those before them, since the lowest id gives the main name."""
        free = count(self._next_label())
        foremost = count(self._database.column("SELECT min(coalesce(min(id), 0), 0) - 1 FROM label")[0], -1)
        gone: list[Row] = []
        added: list[Row] = []
        for concept, after in (dict.fromkeys(self.old.labels, ()) | labels).items():
            before, ids = self.old.labels.get(concept, ()), self.old.label_ids.get(concept, ())
            for place in range(max(len(before), len(after))):
                if place >= len(before):
                    added.append((next(foremost if concept in renamed and not place else free), concept, *after[place]))
                elif place >= len(after) or before[place] != after[place]:
                    gone.append((ids[place],))
                    added += [(ids[place], concept, *label) for label in after[place : place + 1]]
        self._write("DELETE FROM label WHERE id = ?", gone)
        self._write("INSERT INTO label VALUES (?, ?, ?, ?, ?, {event})", [row[:-1] for row in added])
        for table, kind in (("alternative_label", LabelKind.ALTERNATIVE), ("makeshift_label", LabelKind.DERIVED)):
            self._write(f"INSERT INTO {table} VALUES (?)", [row[:1] for row in added if row[-1] == kind])

    def _demote_derived_labels(self) -> None:
        """Behind the labels that files have stated since, so that one of those is the main name."""
        rows = self._database.rows(
            f"""SELECT label.* FROM makeshift_label CROSS JOIN label ON id = makeshift_label.label WHERE EXISTS
                (SELECT 1 FROM label AS later WHERE later.concept = label.concept AND later.id > label.id
                 AND later.event IN {IMPORTED} AND later.id NOT IN makeshift_label)"""
        )
        moved = [(number, *row[1:]) for number, row in enumerate(rows, self._next_label())]
        self._write("DELETE FROM label WHERE id = ?", [row[:1] for row in rows])
        self._write("INSERT INTO label VALUES (?, ?, ?, ?, ?, ?)", moved)
        self._write("INSERT INTO makeshift_label VALUES (?)", [row[:1] for row in moved])

    def _drop_spare(self, iris: Iterable[str]) -> None:
        """A concept keeps its last IRI, and one by which a definition knows it."""
        sql = "SELECT 1 FROM term JOIN term AS other USING (concept) WHERE term.iri = ? AND other.iri != term.iri"
        for iri in sorted({*iris} - self._in_definitions().keys()):
            if self._database.rows(sql, iri):
                self._write("DELETE FROM term WHERE iri = ?", [(iri,)])

    def _in_definitions(self) -> dict[str, int]:
        """The terms that are used by definitions other than this file's."""
        programs = self._database.column(f"SELECT program FROM definition WHERE NOT {OF_SOURCE}", self._source)
        words = [step.word for program in programs for step in steps(Program.parse(program)) if step.word]
        sql = "SELECT iri, concept FROM term WHERE iri IN (SELECT value FROM json_each(?))"
        return dict(self._database.rows(sql, json.dumps(words)))

    def _next_label(self) -> int:
        return int(self._database.column("SELECT max(coalesce(max(id), 0), 0) + 1 FROM label")[0])

    def _write(self, sql: str, rows: Collection[Row]) -> None:
        if rows:
            self._database.many(sql.format(event=self._event()), rows)
