"""Replacing the rows that a file stated before with those that it states now. Only the difference is written."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import chain, count
from operator import itemgetter
from typing import Any, NamedTuple, Self

from blicket.grammar.programs import Program, steps
from blicket.grammar.rule_syntax import Rule
from blicket.ontology.database import Database
from blicket.ontology.history import Origin
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.importing.term_labels import Label, LabelKind
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rules import RuleStore, head_of, used_by
from blicket.ontology.sources import IMPORTED, OF_SOURCE, Source

ROWS_AT_ONCE = 1000  # in one statement, which takes half the time of a statement for each
COLUMNS = {
    "mention": ("iri", "is_skos"),
    "fact": ("subject", "relation", "object"),
    "link": ("subject", "metaconcept", "object", "holds"),
    "alignment": ("subject", "relation", "object"),
    "definition": ("concept", "program"),
    "rule": ("text",),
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
    def stated_by(cls, database: Database, source: int | None) -> Self:
        tables = {
            table: {*database.rows(f"SELECT {', '.join(columns)} FROM {table} WHERE {OF_SOURCE}", source)}
            for table, columns in COLUMNS.items()
        }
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


def stored_ontology(knowledge: KnowledgeBase, source: Source) -> Ontology:
    """Rebuild what the file stated from its stored rows."""
    database = knowledge.database
    ontology = Ontology(source.uri, "knowledge base", iri=source.iri or None, is_tree=source.is_tree)
    rows, iris = Rows.stated_by(database, source.number), dict[int, str]()
    sql = f"""SELECT iri, concept, is_skos, role = 'attribute' FROM mention CROSS JOIN term USING (iri)
              CROSS JOIN concept ON id = concept WHERE mention.{OF_SOURCE} ORDER BY term.rowid"""
    for iri, concept, is_skos, is_attribute in database.rows(sql, source.number):
        if concept in iris:
            ontology.aliases.setdefault(iris[concept], []).append(iri)
        elif concept in rows.labels:
            iris[concept], ontology.labels[iri] = iri, rows.labels[concept]
            if is_attribute:
                ontology.attributes.add(iri)
        if is_skos:
            ontology.skos_terms.add(iri)

    def between_terms(table: str) -> list[Row]:
        return [(iris[a], how, iris[b], *rest) for a, how, b, *rest in rows.tables[table] if a in iris and b in iris]

    ontology.facts, ontology.links = between_terms("fact"), between_terms("link")
    ontology.alignments = rows.tables["alignment"]
    ontology.definitions = {iris[concept]: text for concept, text in rows.tables["definition"] if concept in iris}
    ontology.rules = sorted(text for (text,) in rows.tables["rule"])
    return ontology


class Dropped(NamedTuple):
    """The concepts whose terms the file no longer names."""

    removed: set[int]
    kept: set[int]
    """These stay, because the model, a lesson or another file uses them."""


def withdraw(knowledge: KnowledgeBase, source: Source) -> None:
    """Delete all that one file stated, as an event of its own."""
    Revision(knowledge, source.number, lambda: knowledge.history.record(Origin.FORGOTTEN, source.uri)).apply(Rows())


class Revision:
    """The update of a source, or with None a new one.

    `record` creates its event, and is called only once there is something to write.
    """

    def __init__(self, knowledge: KnowledgeBase, source: int | None, record: Callable[[], int]) -> None:
        self._database, self.source, self.event = knowledge.database, source, cache(record)

    @cached_property
    def old(self) -> Rows:
        return Rows.stated_by(self._database, self.source)

    @property
    def has_changed(self) -> bool:
        return bool(self.event.cache_info().currsize)

    def is_stated_elsewhere(self, table: str, row: Row) -> bool:
        """Whether the model, a lesson or another file stated it. Ask before `apply`."""
        sql = f"SELECT 1 FROM {table} WHERE {_is_row(table)} AND NOT {OF_SOURCE} LIMIT 1"
        return bool(self._database.rows(sql, *row, self.source))

    def definitions_elsewhere(self) -> dict[int, str]:
        return dict(self._database.rows(f"SELECT concept, program FROM definition WHERE NOT {OF_SOURCE}", self.source))

    def rules_elsewhere(self) -> list[Rule]:
        return [row.rule for row in RuleStore(self._database).stored(f"NOT {OF_SOURCE}", self.source)]

    @cached_property
    def own_terms(self) -> dict[str, int]:
        """IRI to concept, for the imported terms that this file names or once introduced, and no other file names."""
        sql = f"""SELECT iri, concept FROM term WHERE {IMPORTED} AND iri IN
                  (SELECT iri FROM mention WHERE {OF_SOURCE} UNION ALL SELECT iri FROM term WHERE {OF_SOURCE})
                  AND NOT EXISTS (SELECT 1 FROM mention WHERE mention.iri = term.iri AND NOT {OF_SOURCE})"""
        return dict(self._database.rows(sql, *[self.source] * 3))

    def needed(self, concepts: Iterable[int]) -> set[int]:
        """Those of the concepts that the model, a lesson or another file uses."""
        places = [("label", "concept"), ("definition", "concept")]
        places += [(table, end) for table in ("fact", "link") for end in ("subject", "object")]
        tests = [f"SELECT 1 FROM {table} WHERE {column} = value AND event NOT IN own" for table, column in places]
        tests += [
            f"SELECT 1 FROM {table} WHERE concept = value" for table in ("example", "counter_example", "embedding")
        ]
        sql = f"""WITH own AS (SELECT event FROM import WHERE source = ?)
                  SELECT value FROM json_each(?) WHERE {" OR ".join(f"EXISTS ({test})" for test in tests)}"""
        if not (concepts := set(concepts)):
            return set()
        needed = set(self._database.column(sql, self.source, json.dumps([*concepts])))
        return needed | (concepts & {*self._terms_in_definitions().values()})

    def apply(self, new: Rows, concepts: Sequence[Row] = (), terms: Sequence[Row] = ()) -> Dropped:
        """Write the difference. `concepts` holds (id, role) for the new concepts, and `terms` (iri, concept)."""
        own, old = self.own_terms, self.old
        named = {iri for iri, _ in new.tables["mention"]} if own else set()
        dropped = {iri: concept for iri, concept in own.items() if iri not in named}
        unnamed = {*dropped.values()} - new.labels.keys()
        kept = self.needed(unnamed)

        self._insert("concept", concepts, has_event=False)
        self._insert("term", terms)
        for table in COLUMNS:
            before, after = old.tables[table], new.tables[table]
            deleted = [(*row, self.source) for row in before - after]
            self._write(f"DELETE FROM {table} WHERE {_is_row(table)} AND +{OF_SOURCE}", deleted)
            self._insert(table, sorted(after - before, key=itemgetter(0)))
        self._delete_spare_iris({iri for iri, concept in dropped.items() if concept in kept or concept not in unnamed})
        needing_labels = self._needing_old_labels(old.labels.keys() - new.labels.keys() - (unnamed - kept))
        self._relabel(new.labels | {concept: old.labels[concept] for concept in needing_labels}, new.renamed)
        self._write("DELETE FROM concept WHERE id = ?", [(concept,) for concept in unnamed - kept])
        if self.has_changed:
            known = new.labels.keys() - {concept for concept, _ in concepts}
            stated = {concept for concept in known if new.labels[concept][0].kind != LabelKind.DERIVED}
            self._demote_derived_labels(stated | (known & old.labels.keys()))
        return Dropped(unnamed - kept, kept)

    def _needing_old_labels(self, concepts: set[int]) -> list[int]:
        """Those of the concepts that would be left without a label if this file's were deleted.

        A concept with an imported IRI needs an imported label, because `forget` deletes all its other labels.
        """
        sql = f"""SELECT value FROM json_each(?) WHERE NOT EXISTS
                  (SELECT 1 FROM label WHERE concept = value AND NOT {OF_SOURCE} AND ({IMPORTED}
                   OR NOT EXISTS (SELECT 1 FROM term WHERE concept = value AND {IMPORTED})))"""
        return self._database.column(sql, json.dumps([*concepts]), self.source)

    def _relabel(self, labels: dict[int, list[Label]], renamed: set[int]) -> None:
        """Write the changed labels. A replacement reuses the old id, since the lowest id gives the main name."""
        next_ids = count(self._next_label_id())
        lowest_ids = count(self._database.column("SELECT min(coalesce(min(id), 0), 0) - 1 FROM label")[0], -1)
        deleted: list[Row] = []
        added: list[Row] = []
        for concept, after in (dict.fromkeys(self.old.labels, ()) | labels).items():
            before, ids = self.old.labels.get(concept, ()), self.old.label_ids.get(concept, ())
            if not before and concept not in renamed:  # as for nearly all of a first import
                for label in after:
                    added.append((next(next_ids), concept, *label))
                continue
            for place in range(max(len(before), len(after))):
                if place >= len(before):
                    becomes_main_name = place == 0 and concept in renamed
                    added.append((next(lowest_ids if becomes_main_name else next_ids), concept, *after[place]))
                elif place >= len(after) or before[place] != after[place]:
                    deleted.append((ids[place],))
                    if place < len(after):
                        added.append((ids[place], concept, *after[place]))
        self._write("DELETE FROM label WHERE id = ?", deleted)
        self._insert("label", [row[:-1] for row in added])
        for table, kind in (("alternative_label", LabelKind.ALTERNATIVE), ("makeshift_label", LabelKind.DERIVED)):
            self._insert(table, [row[:1] for row in added if row[-1] == kind], has_event=False)

    def _demote_derived_labels(self, concepts: Iterable[int]) -> None:
        """Move labels that were derived from IRIs behind those that files stated later, so a stated one is the name."""
        rows = self._database.rows(
            f"""SELECT label.* FROM json_each(?) CROSS JOIN label ON concept = value WHERE +label.id IN makeshift_label
                AND label.id < (SELECT max(stated.id) FROM label AS stated WHERE stated.concept = value
                                AND {IMPORTED} AND stated.id NOT IN makeshift_label) ORDER BY label.id""",
            json.dumps([*concepts]),
        )
        moved = [(number, *row[1:]) for number, row in enumerate(rows, self._next_label_id())]
        self._write("DELETE FROM label WHERE id = ?", [row[:1] for row in rows])
        self._insert("label", moved, has_event=False)
        self._insert("makeshift_label", [row[:1] for row in moved], has_event=False)

    def _delete_spare_iris(self, iris: set[str]) -> None:
        """Delete these IRIs, except a concept's only one and any that a definition or a rule uses."""
        sql = "SELECT 1 FROM term JOIN term AS other USING (concept) WHERE term.iri = ? AND other.iri != term.iri"
        for iri in sorted(iris and iris - self._terms_in_definitions().keys()):
            if self._database.rows(sql, iri):
                self._write("DELETE FROM term WHERE iri = ?", [(iri,)])

    def _terms_in_definitions(self) -> dict[str, int]:
        """The terms that are used by definitions and rules other than this file's."""
        programs = self.definitions_elsewhere().values()
        words = [step.word for program in programs for step in steps(Program.parse(program)) if step.word]
        words += [iri for rule in self.rules_elsewhere() for use in (head_of(rule), *used_by(rule)) if (iri := use.iri)]
        sql = "SELECT iri, concept FROM term WHERE iri IN (SELECT value FROM json_each(?))"
        return dict(self._database.rows(sql, json.dumps(words)))

    def _next_label_id(self) -> int:
        return int(self._database.column("SELECT max(coalesce(max(id), 0), 0) + 1 FROM label")[0])

    def _write(self, sql: str, rows: Collection[Row]) -> None:
        if rows:
            self.event()
            self._database.many(sql, rows)

    def _insert(self, table: str, rows: Sequence[Row], has_event: bool = True) -> None:
        """With `has_event`, this revision's event is the last column."""
        if not rows:
            return
        event = self.event()
        columns = ["?"] * len(rows[0]) + ([str(event)] if has_event else [])
        for start in range(0, len(rows), ROWS_AT_ONCE):
            some = rows[start : start + ROWS_AT_ONCE]
            values = ", ".join([f"({', '.join(columns)})"] * len(some))
            self._database.rows(f"INSERT INTO {table} VALUES {values}", *chain.from_iterable(some))


def _is_row(table: str) -> str:
    return " AND ".join(f"{column} = ?" for column in COLUMNS[table])
