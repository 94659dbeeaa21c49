"""Deleting and renaming what is stored. Callers hold a write transaction, and record their event first."""

import json
from collections.abc import Collection, Mapping, Sequence, Set
from typing import NamedTuple, Self

from blicket.grammar.names import fold
from blicket.grammar.programs import Program, reworded
from blicket.grammar.vocabulary import Role
from blicket.ontology.database import AMONG
from blicket.ontology.facts import Relation
from blicket.ontology.history import BY_MODEL, BY_USER, NOT_IMPORTED, Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rules import Sort

EXTRA_LABELS = """FROM label WHERE key = ? AND event IN (SELECT id FROM event WHERE origin = 'taught')
                   AND id > (SELECT min(id) FROM label AS main WHERE main.concept = label.concept)"""


class Selection(NamedTuple):
    """The rows that state one fact, link or definition. Several events may have stated it."""

    table: str
    condition: str
    parameters: tuple[object, ...]

    @classmethod
    def facts(cls, subjects: Sequence[int], relation: Relation, objects: Sequence[int]) -> Self:
        condition = f"subject {AMONG} AND object {AMONG} AND relation = ?"
        return cls("fact", condition, (json.dumps(subjects), json.dumps(objects), relation))

    @classmethod
    def links(cls, subjects: Sequence[int], metaconcept: str, objects: Sequence[int], holds: bool) -> Self:
        condition = f"subject {AMONG} AND object {AMONG} AND (metaconcept, holds) = (?, ?)"
        return cls("link", condition, (json.dumps(subjects), json.dumps(objects), metaconcept, holds))

    @classmethod
    def definitions(cls, concepts: Sequence[int]) -> Self:
        return cls("definition", f"concept {AMONG}", (json.dumps(concepts),))

    def where(self, condition: str, *parameters: object) -> Self:
        return self._replace(condition=f"{self.condition} AND {condition}", parameters=(*self.parameters, *parameters))

    def sources(self, knowledge: KnowledgeBase) -> list[tuple[str, str]]:
        """The origin and the text of each event that stated it."""
        sql = f"SELECT origin, text FROM event WHERE id IN (SELECT event FROM {self.table} WHERE {self.condition})"
        return knowledge.database.rows(sql, *self.parameters)

    def delete(self, knowledge: KnowledgeBase) -> None:
        knowledge.database.rows(f"DELETE FROM {self.table} WHERE {self.condition}", *self.parameters)


def extra_label(knowledge: KnowledgeBase, name: str) -> str | None:
    """The stored spelling of `name`, if a lesson added it as an extra label of an existing word."""
    return next(iter(knowledge.database.column(f"SELECT text {EXTRA_LABELS}", fold(name))), None)


def delete_extra_label(knowledge: KnowledgeBase, name: str) -> None:
    knowledge.database.rows(f"DELETE {EXTRA_LABELS}", fold(name))


def delete_word(knowledge: KnowledgeBase, concept: int) -> None:
    """Delete all that was taught or bundled about it, and keep what was imported."""
    rows = knowledge.database.rows
    if not knowledge.is_imported(concept):
        rows("DELETE FROM concept WHERE id = ?", concept)
        return
    for table in ("fact", "link"):
        rows(f"DELETE FROM {table} WHERE (subject = ?1 OR object = ?1) AND {NOT_IMPORTED}", concept)
    for table in ("example", "counter_example", "embedding"):
        rows(f"DELETE FROM {table} WHERE concept = ?", concept)
    rows(f"DELETE FROM definition WHERE concept = ? AND {NOT_IMPORTED}", concept)
    rows(f"DELETE FROM term WHERE concept = ? AND {NOT_IMPORTED} AND iri NOT IN (SELECT iri FROM mention)", concept)
    if rows(f"SELECT 1 FROM label WHERE concept = ? AND NOT {NOT_IMPORTED}", concept):
        rows(f"DELETE FROM label WHERE concept = ? AND {NOT_IMPORTED}", concept)


def delete_bundled_kinds(knowledge: KnowledgeBase, concepts: Sequence[int]) -> None:
    """Delete the model's facts that make one of these concepts a kind of another."""
    Selection.facts(concepts, Relation.KIND_OF, concepts).where(BY_MODEL).delete(knowledge)


def delete_embeddings(knowledge: KnowledgeBase, origin: Origin) -> None:
    knowledge.database.rows("DELETE FROM embedding WHERE origin = ?", origin)


def delete_bundled(knowledge: KnowledgeBase, new_words: Collection[str], needed: Set[int], event: int) -> set[int]:
    """Delete the model's words, to make way for a model that has `new_words`. Returns the deleted concepts.

    A word that the new model also has keeps its IRI. A word that is `needed`, or that the user's own facts or examples
    use, stays and is attributed to `event`.
    """
    database = knowledge.database
    database.rows("DELETE FROM embedding")
    database.rows(f"DELETE FROM fact WHERE {BY_MODEL}")
    shared = {concept for concept, text in knowledge.bundled_labels() if text in new_words}
    uses = [f"SELECT {end} FROM {table}" for table in ("fact", "link") for end in ("subject", "object")]
    uses += [f"SELECT concept FROM {table}" for table in ("example", "counter_example", "definition")]
    uses += [f"SELECT concept FROM {table} WHERE NOT {BY_MODEL}" for table in ("term", "label")]
    unused = database.column(f"SELECT concept FROM term WHERE {BY_MODEL} EXCEPT {' EXCEPT '.join(uses)}")
    deleted = set(unused) - shared - needed
    database.many("DELETE FROM concept WHERE id = ?", [(concept,) for concept in deleted])
    for table in ("term", "label"):
        sql = f"UPDATE OR REPLACE {table} SET event = ? WHERE {BY_MODEL} AND concept NOT {AMONG}"
        database.rows(sql, event, json.dumps([*shared]))
    return deleted


def set_main_name(knowledge: KnowledgeBase, concept: int, name: str, event: int) -> None:
    """Rename the concept. The old name stays as a label if the model or an imported file gave it.

    That is because the model looks up its own words by name, and the next import would restore a file's name anyway.
    """
    rows, old = knowledge.database.rows, knowledge.labels_of(concept)[0]
    rows(f"DELETE FROM label WHERE concept = ? AND text IN (?, ?) AND {BY_USER}", concept, old, name)
    lowest_id = "(SELECT min(coalesce(min(id), 0), 0) - 1 FROM label)"
    rows(f"INSERT INTO label VALUES ({lowest_id}, ?, ?, '', ?, ?)", concept, name, fold(name), event)


def rename_relations(knowledge: KnowledgeBase, names: Mapping[str, str]) -> None:
    """Rename relations in the stored pairs, definitions and rules. `names` maps old names to new ones."""
    database = knowledge.database
    database.many("UPDATE pair SET relation = ?2 WHERE relation = ?1", names.items())

    def renamed(word: str, role: Role) -> str:
        return names.get(word, word) if role is Role.RELATION else word

    knowledge.rules.reword(
        lambda use: use._replace(key=names.get(use.key, use.key)) if use.sort is Sort.RELATION else use
    )
    for concept, text in knowledge.stored_definitions():
        program = str(reworded(Program.parse(text), renamed))
        database.rows("UPDATE definition SET program = ?1 WHERE concept = ?2 AND program != ?1", program, concept)
