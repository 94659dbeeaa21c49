"""The knowledge base: its concepts, with their names and definitions. Callers hold a transaction.

Each other kind of row has a class of its own, which is an attribute here: `facts`, `embeddings`, `examples` and so on.
"""

from __future__ import annotations

import json
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, unquote

from blicket.common.serializing import Serializable
from blicket.grammar.names import edits, fold
from blicket.grammar.programs import SCENE, Program, reworded, sole_word
from blicket.grammar.vocabulary import Role, Vocabulary, Word
from blicket.ontology.database import MEMORY, Database
from blicket.ontology.embeddings import Embeddings
from blicket.ontology.examples import Examples
from blicket.ontology.facts import Facts, Relation
from blicket.ontology.hierarchy import Alignments, Hierarchy, Links
from blicket.ontology.history import BY_MODEL, History, Origin
from blicket.ontology.model_record import ModelRecord
from blicket.ontology.open_names import OpenNames
from blicket.ontology.rules import RuleStore
from blicket.ontology.sources import Sources

MAIN_NAME = "(SELECT text FROM label AS main WHERE main.concept = concept.id ORDER BY main.id LIMIT 1)"
# An imported IRI means something to others, so it goes before the one that was minted here.
MAIN_IRI = """(SELECT iri FROM term JOIN event ON event.id = term.event WHERE term.concept = concept.id
               ORDER BY origin != 'imported', term.rowid LIMIT 1)"""
IS_LEFT = """coalesce(key != (SELECT key FROM label AS new WHERE new.concept = label.concept AND new.id < 0
                              ORDER BY new.id), 0)"""  # a label of a concept that has been renamed
WITH_IRIS = (Role.CONCEPT, Role.ATTRIBUTE)  # a relation is no concept, and goes by its name
OBO_PURL = "http://purl.obolibrary.org/obo/"  # here, so that a lookup does not import rdflib
FUNCTION_IRI = "urn:blicket:function:"  # then the name of the user's function that computes the word
MOST_NAMESAKES = 100  # that are searched for a word of the user's or the model's, which comes before most imports
DESCRIBING = 3  # labels or parents, which tell a concept from another of its name

Value = TypeVar("Value")

_parsed = lru_cache(4096)(Program.parse)

# For finding what a misspelt name may stand for.
FEW_LABELS = 2000
NEIGHBOURS = 10  # on either side, in the alphabet
EDITED_LETTERS = 8  # a later typo leaves a name near its place in the alphabet


@dataclass(frozen=True)
class Concept(Serializable):
    name: str
    iri: str
    role: str
    """Either "concept" or, for a word such as color, "attribute"."""
    parents: tuple[str, ...]
    """What it is a kind or a value of."""
    examples: int
    grounded: bool
    """Whether it has an embedding of its own, bundled or taught."""
    definition: Program | None
    """The objects that it stands for, if it was defined."""
    counter_examples: int = 0
    computed: bool = False
    """Whether a user's function decides it."""
    derived: bool = False
    """Whether it is the head of a rule."""


class KnowledgeBase(Vocabulary):
    """Concepts go by their row numbers here; `concept` and `name` convert. A word known by name alone is below 0.

    With the path ":memory:", or None, it lives in memory until it is closed, and `path` is None.
    """

    def __init__(self, path: Path | str | None, read_only: bool = False) -> None:
        self.path = None if path is None or str(path) == MEMORY else Path(path)
        self.database = Database(self.path, read_only)
        self.transaction = self.database.transaction
        self._rows, self._column = self.database.rows, self.database.column
        self.examples, self.links = Examples(self.database), Links(self.database)
        self.history, self.alignments = History(self.database), Alignments(self.database)
        self.hierarchy = Hierarchy(self.database, self.alignments)
        self.model, self.facts = ModelRecord(self.database), Facts(self.database)
        self.embeddings = Embeddings(self.database, self.alignments, self.hierarchy)
        self.sources, self.rules = Sources(self.database), RuleStore(self.database)
        self.open_names = OpenNames(self._nouns, self._is_users)

    def shared(self, make: Callable[..., Value], *arguments: Hashable) -> Value:
        """`make(self, *arguments)`, kept for all threads until the knowledge base changes."""
        if (memo := self.database.memo()) is None:
            return make(self, *arguments)
        if (make, arguments) not in memo:
            memo.setdefault((make, arguments), make(self, *arguments))
        value: Value = memo[make, arguments]
        return value

    def create(self, model: str, settings: dict[str, Any], heads: bytes) -> int:
        """Make the tables, and give the event under which to add the model's own words."""
        self.database.create_tables()
        self.model.add(model, settings, heads)
        return self.history.record(Origin.BUNDLED, model)

    # ---- Words that functions compute or rules derive

    def functions(self) -> dict[int, str]:
        """Each such concept, with the name of its function."""
        rows = self._rows("SELECT concept, iri FROM term WHERE iri > ?1 AND iri < ?1 || '\x7f'", FUNCTION_IRI)
        return {concept: unquote(iri.removeprefix(FUNCTION_IRI)) for concept, iri in rows}

    def add_function(self, name: str, event: int) -> None:
        concept = self.add_concept(Role.CONCEPT)
        self.add_iri(concept, FUNCTION_IRI + quote(name), event)
        self.add_label(concept, name, event)

    def ruled(self) -> set[int]:
        """The concepts that are heads of rules."""
        heads = self.rules.concepts()
        synonyms = heads and heads.intersection(self.defined())
        return (heads - synonyms).union(self.all_meant(synonyms))

    def derived(self) -> list[int]:
        return [*self.functions(), *self.ruled()]

    # ---- Words that the model knows by their names alone

    def open_vocabulary(self) -> OpenNames | None:
        return self.open_names if self.model.has_names() else None

    def open_concept(self, name: str) -> int | None:
        """The number of a name that the model can see, or else None. If it spells a stored word, that word's."""
        if not ((names := self.open_vocabulary()) and (said := names.name(name))):
            return None
        if self.is_known(name):
            return self.concept(name)
        word = self.find(name) or self.find(said)
        return self.concept(word.name) if word else names.number(said)

    def _nouns(self) -> dict[str, str]:
        """Those that the user has not forgotten."""
        return {word: noun for word, noun in self.model.settings().get("nouns", {}).items() if self.matches(noun)}

    def _is_users(self, name: str) -> bool:
        if not self.is_known(name) or self.is_bundled(concept := self.concept(name)):
            return False
        return bool(self.embeddings.of(concept, Origin.TAUGHT)) or concept in (*self.defined(), *self.derived())

    # ---- Names

    def labelled(self, key: str) -> list[tuple[str, Word]]:
        return [(text, self._word(concept)) for text, concept in self._labelled(key)]

    def _labelled(self, key: str) -> list[tuple[str, int]]:
        """A concept that was renamed leaves its old labels to any other that has them. A new name has an id below 0.

        An attribute shares its label with no concept, since the grammar and the models go by "shape" and "color".
        """
        rows = self._rows(f"SELECT text, concept, {IS_LEFT} FROM label WHERE key = ? ORDER BY id", key)
        labels = [row[:2] for row in [row for row in rows if not row[2]] or rows]
        attributes = [label for label in labels if labels[1:] and self.role(label[1]) is Role.ATTRIBUTE]
        reserved = {text for text, _ in attributes}
        labels = [label for label in labels if label[0] not in reserved or label in attributes]
        return self._without_synonyms(key, labels) if labels[1:] else labels

    def _without_synonyms(self, key: str, labels: list[tuple[str, int]]) -> list[tuple[str, int]]:
        """A synonym leaves a label to the word that it stands for, if that has the same one."""
        sql = "SELECT concept, program FROM label JOIN definition USING (concept) WHERE key = ?"
        iris = {concept: sole_word(_parsed(program)) for concept, program in self.database.optional_rows(sql, key)}
        meant, present = {concept: self.with_iri(iri) for concept, iri in iris.items() if iri}, {*labels}
        return [(text, concept) for text, concept in labels if (text, meant.get(concept)) not in present]

    def begins(self, word: str) -> bool:
        return bool(self._rows("SELECT 1 FROM label WHERE key > ? AND key < ? LIMIT 1", f"{word} ", f"{word}!"))

    def identified(self, iri: str) -> Word | None:
        """Also in angle brackets, as answers write it, or as an OBO id."""
        concept = self.with_iri(iri.strip("<>")) or self.with_iri(OBO_PURL + iri.replace(":", "_"))
        return None if concept is None else self._word(concept)

    def labels(self) -> Iterable[str]:
        return self._column("SELECT DISTINCT text FROM label")

    def labels_near(self, key: str) -> list[str]:
        """Those beside it in the alphabet, and those one edit away. None if there are few enough to compare all."""
        if self._column("SELECT coalesce(max(id), 0) FROM label")[0] <= FEW_LABELS:
            return []
        variants = [start + key[EDITED_LETTERS:] for start in edits(key[:EDITED_LETTERS])]
        sql = """SELECT * FROM (SELECT text FROM label WHERE key < ?1 ORDER BY key DESC LIMIT ?2)
                 UNION SELECT * FROM (SELECT text FROM label WHERE key >= ?1 ORDER BY key LIMIT ?2)
                 UNION SELECT text FROM json_each(?3) CROSS JOIN label ON label.key = value"""
        return self._column(sql, key, NEIGHBOURS, json.dumps(variants))

    def described(self, name: str) -> str:
        concept = self.concept(name)
        main, *others = dict.fromkeys(self.labels_of(concept))
        notes = [f"{main} ({', '.join(others[:DESCRIBING])})" if others else main]
        for relation, verb in ((Relation.KIND_OF, "a kind of"), (Relation.VALUE_OF, "a value of")):
            if parents := self.facts.above(concept, relation)[:DESCRIBING]:
                notes.append(f"{verb} {' and '.join(self.labels_of(parent)[0] for parent in parents)}")
        if self._rows("SELECT 1 FROM embedding WHERE concept = ?", concept):
            notes.append("seen")
        return ", ".join(notes)

    def labels_of(self, concept: int) -> list[str]:
        if concept < 0:
            return [self.name(concept)]
        return self._column("SELECT text FROM label WHERE concept = ? ORDER BY id", concept)

    def bundled_labels(self) -> list[tuple[int, str]]:
        """(concept, text) for each label that came with the model."""
        return self._rows(f"SELECT concept, text FROM label WHERE {BY_MODEL}")

    def labels_bundled_first(self, concept: int) -> list[str]:
        sql = """SELECT label.text FROM label JOIN event ON event.id = event WHERE concept = ?
                 ORDER BY origin != 'bundled', label.id"""
        return self._column(sql, concept)

    def attributes(self, name: str) -> list[str]:
        concept = self.concept(name)
        attributes = self.facts.above(concept, Relation.VALUE_OF) or self.facts.above(
            self.meant(concept), Relation.VALUE_OF
        )
        return [*map(self.name, attributes)]

    def _word(self, concept: int) -> Word:
        if concept < 0:
            return Word(self.open_names.numbered(concept), Role.CONCEPT)
        name, iri, role = self._rows(f"SELECT {MAIN_NAME}, {MAIN_IRI}, role FROM concept WHERE id = ?", concept)[0]
        is_shared = role == Role.CONCEPT.value and self._has_namesake(concept, name)
        return Word(iri if is_shared or self._named(name) != [concept] else name, Role(role))

    def _has_namesake(self, concept: int, name: str) -> bool:
        """It stops at the nearest one, where `_named` would read each of a thousand terms called "Other".

        A defined one may be a synonym, so that is left to `_named`.
        """
        own = "(SELECT min(id) FROM label WHERE concept = ?1)"
        others = f"SELECT 1 FROM label WHERE key = ?2 AND text = ?3 AND concept != ?1 AND NOT {IS_LEFT}"
        others += " AND concept NOT IN (SELECT concept FROM definition)"
        sql = f"SELECT 1 WHERE EXISTS ({others} AND id > {own}) OR EXISTS ({others} AND id < {own})"
        return bool(self.database.optional_rows(sql, concept, fold(name), name))

    def _named(self, name: str) -> list[int]:
        return [*dict.fromkeys(concept for text, concept in self._labelled(fold(name)) if text == name)]

    def with_iri(self, iri: str) -> int | None:
        return next(iter(self._column("SELECT concept FROM term WHERE iri = ?", iri)), None)

    def concept(self, name: str) -> int:
        """The concept of a `Word.name`, or of a name that `resolve` gave."""
        concept = self.with_iri(name) or next(iter(self._named(name)), None) or self.open_concept(name)
        if concept is None:
            raise self.unknown_word(name)
        return concept

    def is_known(self, name: str) -> bool:
        return bool(self.with_iri(name) or self._named(name))

    def name(self, concept: int) -> str:
        return self._word(concept).name

    def iri(self, concept: int) -> str:
        return str(self._column(f"SELECT {MAIN_IRI} FROM concept WHERE id = ?", concept)[0])

    def iris(self, concept: int) -> list[str]:
        """The main one first."""
        return self._column(
            "SELECT iri FROM term WHERE concept = ? ORDER BY iri != ?, rowid", concept, self.iri(concept)
        )

    def is_bundled(self, concept: int) -> bool:
        return Origin.BUNDLED in self.origins(concept)

    def is_imported(self, concept: int) -> bool:
        """Whether an import names it. It needs today's format."""
        return bool(self._rows("SELECT 1 FROM term JOIN mention USING (iri) WHERE concept = ?", concept))

    def is_in_thesaurus(self, concept: int) -> bool:
        """Whether an import has it as a SKOS concept."""
        sql = "SELECT 1 FROM term JOIN mention USING (iri) WHERE concept = ? AND is_skos"
        return bool(self.database.optional_rows(sql, concept))

    def givers(self, concept: int) -> set[str]:
        """The model and the imported files that brought it."""
        sql = """SELECT text FROM term JOIN event ON event.id = term.event
                 WHERE concept = ? AND origin IN ('bundled', 'imported')"""
        return {*self._column(sql, concept)}

    def is_bare(self, concept: int) -> bool:
        """Whether nothing was stated or shown of it."""
        facts = self._rows("SELECT 1 FROM fact WHERE subject = ?1 OR object = ?1 LIMIT 1", concept)
        return not (facts or self.embeddings.of(concept) or self.links.names(concept))

    def origins(self, concept: int) -> list[str]:
        """The origin of each of its IRIs."""
        return self._column("SELECT origin FROM term JOIN event ON event.id = term.event WHERE concept = ?", concept)

    def role(self, concept: int) -> Role:
        if concept < 0:
            return Role.CONCEPT
        return Role(self._column("SELECT role FROM concept WHERE id = ?", concept)[0])

    def intern(self, name: str, role: Role, event: int) -> int:
        """The concept of a `Word.name`, or else a new one. Whether two spellings are one word is settled before."""
        if self.is_known(name):
            return self.concept(name)
        concept = self.add_concept(role)
        self.add_iri(concept, uuid.uuid4().urn, event)
        self.add_label(concept, name, event)
        return concept

    def add_concept(self, role: Role) -> int:
        return self.database.insert("INSERT INTO concept (role) VALUES (?)", role.value)

    def add_iri(self, concept: int, iri: str, event: int) -> None:
        self._rows("INSERT INTO term VALUES (?, ?, ?)", iri, concept, event)

    def add_label(self, concept: int, text: str, event: int) -> None:
        row = concept, text, "", fold(text), event
        self._rows("INSERT OR IGNORE INTO label VALUES (NULL, ?, ?, ?, ?, ?)", *row)

    def introduced(self, event: int) -> list[str]:
        """The labels of the lesson under way. They are the newest, so no others are read."""
        sql = """SELECT text FROM label WHERE event = ?1
                 AND id > coalesce((SELECT id FROM label WHERE +event < ?1 ORDER BY id DESC LIMIT 1), 0) ORDER BY id"""
        return self._column(sql, event)

    def unmatched(self, keys: Iterable[str] | None = None) -> list[tuple[str, int]]:
        """The labels of the concepts that no imported term stands for: all, or those that fold to these keys."""
        sql = """SELECT text, concept FROM label WHERE NOT EXISTS
                 (SELECT 1 FROM term CROSS JOIN mention USING (iri) WHERE term.concept = label.concept)"""
        if keys is None:
            return self._rows(sql)
        oldest = f"SELECT id FROM label WHERE key = value ORDER BY id LIMIT {MOST_NAMESAKES}"
        named = f"SELECT named.id FROM json_each(?) CROSS JOIN label AS named ON named.id IN ({oldest})"
        return self._rows(f"{sql} AND id IN ({named})", json.dumps([*keys]))

    # ---- Definitions

    def set_definition(self, concept: int, objects: Program, event: int) -> None:
        def iri(word: str, role: Role) -> str:
            return self.iri(self.concept(self.require(word, role))) if role in WITH_IRIS else word

        self._rows("INSERT OR REPLACE INTO definition VALUES (?, ?, ?)", concept, str(reworded(objects, iri)), event)

    def definition(self, concept: int) -> Program | None:
        """In today's main names."""

        def name(word: str, role: Role) -> str:
            return self.name(self.concept(word)) if role in WITH_IRIS else word

        stored = self._of_definitions("SELECT program FROM definition WHERE concept = ?", concept)
        return reworded(_parsed(stored[0]), name) if stored else None

    def definition_event(self, concept: int) -> int:
        return int(self._of_definitions("SELECT event FROM definition WHERE concept = ?", concept)[0])

    def meant(self, concept: int) -> int:
        """The word that a synonym stands for, or else the concept itself."""
        return next(self.all_meant([concept]), concept)  # a lesson's circular definitions are refused only at its end

    def all_meant(self, concepts: Iterable[int]) -> Iterator[int]:
        """Each once. A chain of synonyms is followed once, however many of the concepts are on it."""
        seen = set[int]()
        for concept in concepts:
            while concept not in seen:
                seen.add(concept)
                if word := sole_word(self.definition(concept) or SCENE):
                    concept = self.concept(word)
                else:
                    yield concept

    def is_defined(self, concept: int) -> bool:
        return bool(self._of_definitions("SELECT 1 FROM definition WHERE concept = ?", concept))

    def defined(self) -> list[int]:
        return self._of_definitions("SELECT concept FROM definition")

    def stored_definitions(self) -> list[tuple[int, str]]:
        """(concept, program as it is stored), with IRIs in place of names."""
        return self.database.optional_rows("SELECT concept, program FROM definition")

    def _of_definitions(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.database.optional_rows(sql, *parameters)]
