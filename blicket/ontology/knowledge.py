"""The knowledge base: concepts, names, facts, definitions and embeddings. Callers hold a transaction."""

from __future__ import annotations

import json
import time
import uuid
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote

from blicket.common.serializing import Serializable
from blicket.grammar.names import edits, fold
from blicket.grammar.open_words import broader
from blicket.grammar.programs import SCENE, Program, reworded, sole_word, steps
from blicket.grammar.vocabulary import Role, Vocabulary, Word
from blicket.ontology.database import MEMORY, VECTOR, Database, packed, vector_size, vectors
from blicket.ontology.examples import Examples
from blicket.ontology.hierarchy import Alignments, Hierarchy, Links, children_of, reachable
from blicket.ontology.history import BY_MODEL, History, Origin
from blicket.ontology.open_names import OpenNames
from blicket.ontology.rules import RuleStore
from blicket.ontology.sources import Sources

if TYPE_CHECKING:
    import numpy as np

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


class Relation(StrEnum):
    KIND_OF = "kind_of"
    VALUE_OF = "value_of"
    SAME_KIND = "same_kind"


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


class Embedding(NamedTuple):
    concept: int
    origin: Origin
    vector: np.ndarray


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
        self.sources, self.rules = Sources(self.database), RuleStore(self.database)
        self.open_names = OpenNames(self._nouns, self._is_users)
        self._read: dict[int, Embedding] = {}

    def shared(self, make: Callable[..., Value], *arguments: Hashable) -> Value:
        """`make(self, *arguments)`, kept for all threads until the knowledge base changes."""
        if (memo := self.database.memo()) is None:
            return make(self, *arguments)
        if (make, arguments) not in memo:
            memo.setdefault((make, arguments), make(self, *arguments))
        value: Value = memo[make, arguments]
        return value

    # ---- The model

    def create(self, model: str, settings: dict[str, Any], heads: bytes) -> int:
        """Make the tables, and give the event under which to add the model's own words."""
        self.database.create_tables()
        self._rows("INSERT INTO model VALUES (?, ?, ?)", model, json.dumps(settings), heads)
        return self.history.record(Origin.BUNDLED, model)

    def replace_model(self, name: str, settings: dict[str, Any], heads: bytes) -> None:
        """The caller replaces the embeddings too, since the heads give them their meaning."""
        self._rows("DELETE FROM model")
        row = time.time_ns() // 1000, name, json.dumps(settings), heads  # a new rowid, for `model_stamp`
        self._rows("INSERT INTO model (rowid, name, settings, heads) VALUES (?, ?, ?, ?)", *row)

    def model_name(self) -> str:
        return str(self._column("SELECT name FROM model")[0])

    def model_stamp(self) -> Hashable:
        """A value that changes whenever the model is replaced, by this process or another."""
        return tuple(self._rows("SELECT rowid, settings FROM model"))

    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self._column("SELECT settings FROM model")[0]))

    def heads(self) -> bytes:
        return bytes(self._column("SELECT heads FROM model")[0])

    def feature_count(self) -> int | None:
        """How many features an example has, if there is any."""
        for table in ("example", "counter_example"):
            if rows := self.database.optional_rows(f"SELECT features FROM {table} LIMIT 1"):
                return vector_size(len(rows[0][0]))
        return None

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
        has_names = self._column("SELECT json_type(settings, '$.names') FROM model")[0]
        return self.open_names if has_names else None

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
        return {word: noun for word, noun in self.settings().get("nouns", {}).items() if self.matches(noun)}

    def _is_users(self, name: str) -> bool:
        if not self.is_known(name) or self.is_bundled(concept := self.concept(name)):
            return False
        return bool(self.embeddings(concept, Origin.TAUGHT)) or concept in (*self.defined(), *self.derived())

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
        return [label for label in labels if label[0] not in reserved or label in attributes]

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
            if parents := self.above(concept, relation)[:DESCRIBING]:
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
        attributes = self.above(concept, Relation.VALUE_OF) or self.above(self.meant(concept), Relation.VALUE_OF)
        return [*map(self.name, attributes)]

    def _word(self, concept: int) -> Word:
        if concept < 0:
            return Word(self.open_names.numbered(concept), Role.CONCEPT)
        name, iri, role = self._rows(f"SELECT {MAIN_NAME}, {MAIN_IRI}, role FROM concept WHERE id = ?", concept)[0]
        is_shared = role == Role.CONCEPT.value and self._has_namesake(concept, name)
        return Word(iri if is_shared or self._named(name) != [concept] else name, Role(role))

    def _has_namesake(self, concept: int, name: str) -> bool:
        """It stops at the nearest one, where `_named` would read each of a thousand terms called "Other"."""
        own = "(SELECT min(id) FROM label WHERE concept = ?1)"
        others = f"SELECT 1 FROM label WHERE key = ?2 AND text = ?3 AND concept != ?1 AND NOT {IS_LEFT}"
        sql = f"SELECT 1 WHERE EXISTS ({others} AND id > {own}) OR EXISTS ({others} AND id < {own})"
        return bool(self._rows(sql, concept, fold(name), name))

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
        return not (facts or self.embeddings(concept) or self.links.names(concept))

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

    def add_label(self, concept: int, text: str, event: int, language: str = "") -> None:
        row = concept, text, language, fold(text), event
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

    # ---- Facts

    def add_fact(self, subject: int, relation: Relation, other: int, event: int) -> bool:
        """Whether the fact is news."""
        known = self._rows("SELECT 1 FROM fact WHERE (subject, relation, object) = (?, ?, ?)", subject, relation, other)
        self._rows("INSERT OR IGNORE INTO fact VALUES (?, ?, ?, ?)", subject, relation, other, event)
        return not known

    def properties(self) -> list[int]:
        """The attributes, and the values of any attribute, named or not."""
        return self._column(
            """SELECT subject FROM fact WHERE relation != 'kind_of'
               UNION SELECT object FROM fact WHERE relation != 'kind_of'"""
        )

    def same_property(self, concepts: Iterable[int]) -> set[int]:
        """The concepts, and all that were said to describe the same property as any of them."""
        sql = """WITH RECURSIVE value (id) AS (SELECT value FROM json_each(?)
                 UNION SELECT object FROM value CROSS JOIN fact ON subject = id AND relation = 'same_kind'
                 UNION SELECT subject FROM value CROSS JOIN fact ON object = id AND relation = 'same_kind')
                 SELECT json_group_array(id) FROM value"""
        return set(json.loads(self._column(sql, json.dumps([*concepts]))[0]))

    def links_above_embeddings(self, most: int) -> list[tuple[int, int]]:
        """The (kind, hypernym) links on the way up from the concepts that have the `most` oldest embeddings."""
        oldest = self._column("SELECT concept FROM embedding ORDER BY id LIMIT ?", most)
        return self.hierarchy.links_above(oldest, sideways=False)

    def bundled_hypernyms(self) -> set[int]:
        """Those of which the model has seen a kind."""
        return set(
            self._column(
                """SELECT object FROM embedding CROSS JOIN fact ON subject = concept AND relation = 'kind_of'
                   JOIN event ON event.id = event WHERE embedding.origin = 'bundled' AND event.origin = 'bundled'"""
            )
        )

    def added_facts_of_the_seen(self) -> list[tuple[int, Relation, int]]:
        """Those whose subject has an embedding, and that the model did not bring."""
        rows = self._rows(
            """SELECT subject, relation, object FROM fact JOIN event ON event.id = event
               WHERE subject IN (SELECT concept FROM embedding) GROUP BY 1, 2, 3 HAVING NOT max(origin = 'bundled')"""
        )
        return [(subject, Relation(relation), other) for subject, relation, other in rows]

    def seen_under(self, concepts: Iterable[int]) -> list[int]:
        """Those that have an embedding, among the concepts, their equivalents and all their kinds."""
        return self.hierarchy.seen_under(concepts)

    def above(self, concept: int, relation: Relation) -> list[int]:
        return self._column("SELECT DISTINCT object FROM fact WHERE subject = ? AND relation = ?", concept, relation)

    def below(self, concept: int, relation: Relation, most: int = -1) -> list[int]:
        sql = "SELECT DISTINCT subject FROM fact WHERE object = ? AND relation = ? LIMIT ?"
        return self._column(sql, concept, relation, most)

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

    def goes_by_looks(self, concept: int) -> bool:
        """Whether pictures are judged by a described word's own examples or name, and not by its description.

        In photographs, a list of qualities only says what is typical. The name counts if the lexicon agrees with the
        description: a sparrow is a bird, but "A gift is a red box" gives "gift" a meaning of the user's own.
        """
        if not (self.open_vocabulary() and (words := listed_words(self.definition(concept) or SCENE))[1:]):
            return False
        kinds = (kind for label in self.labels_of(concept) for kind in broader(label))
        agrees = (word.name in words for kind in kinds for word in self.matches(kind))
        return bool(self.embeddings(concept) or any(agrees)) and not self.is_phrase(concept)

    def is_phrase(self, concept: int) -> bool:
        """Whether its name spells out its definition, as "red crest" does. Then all that fits it is one."""
        words = listed_words(self.definition(concept) or SCENE)
        spelt = [self.find(word) for word in self.labels_of(concept)[0].split()] if words[1:] else [None]
        return {word and word.name for word in spelt} == {*words}

    def decided(self) -> list[int]:
        """The concepts that a definition, a function or a rule decides in pictures."""
        return [concept for concept in (*self.defined(), *self.derived()) if not self.goes_by_looks(concept)]

    def defined_kinds(self, concept: int) -> list[int]:
        """The concepts below this one that a definition, a function or a rule decides.

        The walk goes upwards, since a root has a whole ontology below it.
        """
        if not (defined := [*self.defined(), *self.derived()]):
            return []
        children = children_of(self.hierarchy.stated_above(defined))
        direct = (kind for word in self.alignments.with_equivalents([concept]) for kind in children[word])
        kinds = reachable(direct, children.__getitem__).intersection(defined)
        return sorted(kind for kind in kinds if not self.goes_by_looks(kind))

    def stored_definitions(self) -> list[tuple[int, str]]:
        """(concept, program as it is stored), with IRIs in place of names."""
        return self.database.optional_rows("SELECT concept, program FROM definition")

    def _of_definitions(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.database.optional_rows(sql, *parameters)]

    # ---- Embeddings

    def set_embedding(self, concept: int, origin: Origin, forms: np.ndarray) -> None:
        """`forms` is [width] or [forms, width], and may be empty."""
        import numpy as np  # only now, since it would double a light command's time

        # From the clock, so that not even a rollback lets an id stand for two vectors, and they can be cached.
        first = max(time.time_ns() // 1000, self._column("SELECT coalesce(max(id), 0) + 1 FROM embedding")[0])
        self._rows("DELETE FROM embedding WHERE concept = ? AND origin = ?", concept, origin)
        for number, vector in enumerate(np.atleast_2d(forms), first):
            self._rows("INSERT INTO embedding VALUES (?, ?, ?, ?)", number, concept, origin, packed(vector))

    def embeddings(self, concept: int, origin: Origin | None = None) -> list[np.ndarray]:
        """The pretrained one first."""
        sql = "SELECT vector FROM embedding WHERE concept = ? AND origin = coalesce(?, origin) ORDER BY id"
        return vectors(self._column(sql, concept, origin))

    def learned(self) -> list[int]:
        """The concepts that have a taught embedding."""
        return self._column("SELECT DISTINCT concept FROM embedding WHERE origin = 'taught'")

    def embeddings_under(self, concept: int) -> list[Embedding]:
        """Those of the concept and of every kind of it. An equivalent's are given as its own."""
        same = self.alignments.with_equivalents([concept])
        sql = "SELECT concept, origin, vector FROM json_each(?) CROSS JOIN embedding ON concept = value"
        rows = self._rows(sql, json.dumps(sorted(self.seen_under(same), key=lambda seen: seen != concept)))
        return _embeddings((concept if owner in same else owner, origin, blob) for owner, origin, blob in rows)

    def all_embeddings(self) -> list[Embedding]:
        """The oldest first. Only those that are new since the last call are read."""
        # One row in all, since making ten thousand costs more than the query.
        numbers = sorted(json.loads(self._column("SELECT json_group_array(id) FROM embedding")[0]))
        sql = "SELECT concept, origin, vector FROM embedding WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        read = self._read  # other threads replace it, and never change it
        new = [number for number in numbers if number not in read]
        read = read | dict(zip(new, _embeddings(self._rows(sql, json.dumps(new))), strict=True))
        self._read = read = {number: read[number] for number in numbers}
        return [*read.values()]

    def pretrained(self, labels: Iterable[str]) -> set[int]:
        """The concepts with any of these labels that still have their bundled embedding."""
        sql = """SELECT concept FROM json_each(?) CROSS JOIN label ON label.key = json_extract(value, '$[1]')
                 AND text = json_extract(value, '$[0]') CROSS JOIN embedding USING (concept) WHERE origin = 'bundled'"""
        return set(self._column(sql, json.dumps([(label, fold(label)) for label in labels])))

    def embedded_as(self, vector: np.ndarray) -> list[int]:
        sql = (
            "SELECT concept FROM embedding WHERE substr(vector, 1, length(?1)) = ?1 ORDER BY id"  # before the checksum
        )
        return self._column(sql, vector.astype(VECTOR).tobytes())


def listed_words(objects: Program) -> list[str]:
    """The concepts of a program that only lists some, as "small brown bird" does. Empty for any other."""
    filters = [step for step in steps(objects) if step != SCENE]
    words = [step.concept for step in filters if step.concept]
    return words if len(words) == len(filters) else []


def _embeddings(rows: Iterable[tuple[int, str, bytes]]) -> list[Embedding]:
    return [Embedding(owner, Origin(origin), *vectors([blob])) for owner, origin, blob in rows]
