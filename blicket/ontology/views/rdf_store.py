"""The knowledge base as triples, of which only those that a pattern asks for are read.

Each `TripleMap` defines the triples of one predicate by an SQL query, as in R2RML. A `TermMap` converts a column's
values to RDF terms and back, so that a pattern can find its rows through an index. docs/reference/queries.md
describes the vocabulary.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any, NamedTuple

from blicket.grammar.names import fold
from blicket.grammar.programs import Program, reworded
from blicket.grammar.vocabulary import Role
from blicket.ontology.database import AMONG, Database
from blicket.ontology.hierarchy import MERONYM
from blicket.ontology.knowledge import MAIN_IRI, MAIN_NAME, WITH_IRIS
from blicket.ontology.rules import Use, parse_stored, with_words
from blicket.ontology.views.terms import NOT_IN_IRIS, PREFIXES, Term, Triple, expanded, iri, literal, parts, typed

OLDEST_FORMAT = 5  # that has every table which is read here, but for that of rules
RULES_FORMAT = 7
ALIGNMENTS = {"equivalent": "owl:equivalentClass", "exact_match": "skos:exactMatch", "disjoint": "owl:disjointWith"}

SKOS_TERMS = "SELECT concept FROM term CROSS JOIN mention USING (iri) WHERE is_skos"
IS_MAIN_LABEL = f"text = (SELECT {MAIN_NAME} FROM concept WHERE concept.id = label.concept)"
# A bundled or taught word has one preferred label, and the others are its synonyms.
PREFERRED = f"""SELECT * FROM label WHERE id NOT IN alternative_label
    AND ((SELECT origin FROM event WHERE event.id = event) = 'imported' OR {IS_MAIN_LABEL})"""
LABELS = f"SELECT concept, id FROM ({PREFERRED}) AS this"
OTHER_IRIS = f"""SELECT main.iri, other.iri FROM term AS main
    JOIN term AS other ON other.concept = main.concept AND other.iri != main.iri
    WHERE main.iri = (SELECT {MAIN_IRI} FROM concept WHERE concept.id = other.concept)"""
OWN_LINKS = f"""SELECT printf('%d_%d_%d_%s', subject, object, holds, hex(metaconcept)) AS id, * FROM link
    WHERE metaconcept != '{MERONYM}'"""
IS_TERM = "EXISTS (SELECT 1 FROM term WHERE term.concept = {} AND iri NOT GLOB 'urn:uuid:*')"
# A value_of fact between two imported terms counts as a subclass link, so that the ontology's hierarchy stays whole.
KINDS = f"""SELECT subject, object FROM fact WHERE (relation = 'kind_of'
    OR relation = 'value_of' AND {IS_TERM.format("subject")} AND {IS_TERM.format("object")})"""

Pair = tuple[Term, Term]
"""A subject and an object."""


class TermMap(NamedTuple):
    terms: Callable[[Sequence[Any]], Iterable[Term]]
    """It converts a whole column, since one SQL query for many values is far quicker than one for each."""
    values: Callable[[Term], Sequence[Any] | None] = lambda term: None
    """The inverse: the values that may map to a term. None if there is no inverse, so that all rows are scanned."""


def each(term: Callable[[Any], Term]) -> Callable[[Sequence[Any]], Iterable[Term]]:
    return lambda values: map(term, values)


def constant(name: str) -> TermMap:
    term = expanded(name)
    return TermMap(lambda values: [term] * len(values), lambda other: None if other == term else ())


TEXT = TermMap(each(lambda text: literal(str(text))), lambda term: [parts(term).text])
NUMBER = TermMap(each(lambda number: typed(number, "integer")))
TRUTH = TermMap(each(lambda flag: typed("true" if flag else "false", "boolean")))
TIME = TermMap(each(lambda time: typed(time, "dateTime")))
LINK = TermMap(each(lambda key: f"_:link{key}"), lambda term: None if term.startswith("_:") else ())


class TermMaps:
    """The term maps that read the knowledge base, which must not change while they are in use."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._escaped = cache(self._find_escaped)
        labels = cache(self._labels)
        self.iri = TermMap(each(iri), self._iris)
        self.concept = TermMap(self._looked_up("concept", MAIN_IRI, iri), cache(self._concepts))
        self.label = TermMap(self._looked_up("label", "text, language", literal), labels)
        self.name = TermMap(self._looked_up("label", "text", literal), labels)
        self.definition, self.rule = TermMap(each(self._definition)), TermMap(each(self._rule))

    def _looked_up(self, table: str, columns: str, term: Callable[..., Term]) -> Callable[[Sequence[int]], list[Term]]:
        known: dict[int, Term] = {}

        def terms(ids: Sequence[int]) -> list[Term]:
            if missing := {number for number in ids if number not in known}:
                rows = self._database.each(
                    f"SELECT id, {columns} FROM {table} WHERE id {AMONG}", json.dumps([*missing])
                )
                known.update((row[0], term(*row[1:])) for row in rows)
            return [known[number] for number in ids]

        return terms

    def _iris(self, term: Term) -> list[str]:
        if not term.startswith("<"):
            return []
        return [term[1:-1], *(self._escaped().get(term, ()) if "%" in term else ())]

    def _find_escaped(self) -> dict[Term, list[str]]:
        iris = self._database.column(
            "SELECT iri FROM term UNION ALL SELECT subject FROM alignment UNION ALL SELECT object FROM alignment"
        )
        return {iri(text): [text] for text in iris if NOT_IN_IRIS.search(text)}

    def _concepts(self, term: Term) -> list[int]:
        sql = "SELECT concept FROM term WHERE iri = ?"
        return [concept for text in self._iris(term) for concept in self._database.column(sql, text)]

    def _labels(self, term: Term) -> list[int]:
        text = parts(term).text
        return self._database.column("SELECT id FROM label WHERE key = ? AND text = ?", fold(text), text)

    def _definition(self, program: str) -> Term:
        def main_iri(word: str, role: Role) -> str:
            return self._main_iri(word) if role in WITH_IRIS else word

        return literal(str(reworded(Program.parse(program), main_iri)))

    def _rule(self, text: str) -> Term:
        def main_iri(use: Use) -> Use:
            return Use(use.sort, f"<{self._main_iri(use.iri)}>") if use.iri else use

        return literal(str(with_words(parse_stored(text), main_iri)))

    def _main_iri(self, text: str) -> str:
        return next((parts(term).text for term in self.concept.terms(self._concepts(f"<{text}>"))), text)


class TripleMap(NamedTuple):
    subject: TermMap
    predicate: str
    """With its prefix."""
    object: TermMap
    sql: str
    """A query with two columns, for the subject and the object. It may return duplicate rows."""


def triple_maps(database: Database, facts_only: bool) -> list[TripleMap]:
    terms = TermMaps(database)
    rules = "SELECT NULL, text FROM rule" if database.version() >= RULES_FORMAT else "SELECT NULL, NULL WHERE 0"
    facts = [*_concepts(terms), *_links(terms), TripleMap(constant("blicket:rules"), "blicket:rule", terms.rule, rules)]
    return facts if facts_only else [*facts, *_implied(terms), *_learned(terms), *_history(terms)]


def _is_skos(concept: str) -> str:
    return f"EXISTS (SELECT 1 FROM ({SKOS_TERMS}) AS skos_term WHERE skos_term.concept = {concept})"


def _typed(subject: TermMap, kind: str, rows: str) -> TripleMap:
    return TripleMap(subject, "rdf:type", constant(kind), f"SELECT *, NULL FROM ({rows})")


def _concepts(terms: TermMaps) -> Iterator[TripleMap]:
    concept, label = terms.concept, terms.label
    yield _typed(concept, "owl:Class", f"SELECT id FROM concept WHERE NOT {_is_skos('concept.id')}")
    yield _typed(concept, "skos:Concept", SKOS_TERMS)
    yield _typed(concept, "blicket:Attribute", "SELECT id FROM concept WHERE role = 'attribute'")
    yield TripleMap(concept, "blicket:name", terms.name, f"SELECT concept, id FROM label WHERE {IS_MAIN_LABEL}")
    # SKOS allows one preferred label in a language.
    first = f"(SELECT text FROM ({PREFERRED}) WHERE (concept, language) = (this.concept, this.language) ORDER BY id)"
    is_skos_label = f"({_is_skos('this.concept')} AND text = {first})"
    yield TripleMap(concept, "skos:prefLabel", label, f"{LABELS} WHERE {is_skos_label}")
    yield TripleMap(concept, "rdfs:label", label, f"{LABELS} WHERE NOT {is_skos_label}")
    synonyms = f"""SELECT concept, id FROM label AS this WHERE NOT EXISTS
        (SELECT 1 FROM ({PREFERRED}) WHERE (concept, text, language) = (this.concept, this.text, this.language))"""
    yield TripleMap(concept, "skos:altLabel", label, synonyms)
    yield TripleMap(concept, "blicket:definition", terms.definition, "SELECT concept, program FROM definition")
    for predicate in ("blicket:alsoKnownAs", "skos:exactMatch"):
        yield TripleMap(terms.iri, predicate, terms.iri, OTHER_IRIS)


def _links(terms: TermMaps) -> Iterator[TripleMap]:
    concept = terms.concept
    meronyms = f"SELECT subject, object FROM link WHERE metaconcept = '{MERONYM}'"
    for predicate, sql in {
        "rdfs:subClassOf": f"{KINDS} AND NOT {_is_skos('subject')}",
        "skos:broader": f"{KINDS} AND {_is_skos('subject')}",
        "blicket:valueOf": "SELECT subject, object FROM fact WHERE relation = 'value_of'",
        "blicket:sameKindAs": "SELECT subject, object FROM fact WHERE relation = 'same_kind'",
        "obo:BFO_0000050": f"{meronyms} AND holds",
        "blicket:notPartOf": f"{meronyms} AND NOT holds",
    }.items():
        yield TripleMap(concept, predicate, concept, sql)
    for relation, predicate in ALIGNMENTS.items():
        sql = f"SELECT subject, object FROM alignment WHERE relation = '{relation}'"
        yield TripleMap(terms.iri, predicate, terms.iri, sql)
    yield _typed(LINK, "blicket:Link", f"SELECT id FROM ({OWN_LINKS})")
    for column, term_map in {"subject": concept, "metaconcept": TEXT, "object": concept, "holds": TRUTH}.items():
        yield TripleMap(LINK, f"blicket:{column}", term_map, f"SELECT id, {column} FROM ({OWN_LINKS})")


def _implied(terms: TermMaps) -> Iterator[TripleMap]:
    """Redundant triples, so that a query works whether a term was imported as OWL or as SKOS."""
    concept = terms.concept
    yield _typed(concept, "blicket:Concept", "SELECT id FROM concept")
    yield TripleMap(concept, "rdfs:label", terms.label, f"{LABELS} WHERE {_is_skos('this.concept')}")
    yield TripleMap(concept, "rdfs:subClassOf", concept, f"{KINDS} AND {_is_skos('subject')}")
    yield TripleMap(
        concept, "skos:narrower", concept, f"SELECT object, subject FROM ({KINDS} AND {_is_skos('subject')})"
    )


def _learned(terms: TermMaps) -> Iterator[TripleMap]:
    concept, model = terms.concept, constant("blicket:model")
    for table, link, count, kind in (
        ("example", "blicket:example", "blicket:exampleCount", "blicket:Example"),
        ("counter_example", "blicket:counterExample", "blicket:counterExampleCount", "blicket:CounterExample"),
    ):
        yield TripleMap(concept, link, _row_term(table), f"SELECT concept, id FROM {table}")
        yield TripleMap(concept, count, NUMBER, f"SELECT concept, count(*) FROM {table} GROUP BY concept")
        yield from _example_maps(table, kind, {"box": "box"})
    yield from _example_maps(
        "pair", "blicket:Pair", {"subjectBox": "subject", "anchorBox": "anchor", "relation": "relation"}
    )
    yield TripleMap(_row_term("pair"), "blicket:holds", TRUTH, "SELECT id, holds FROM pair")
    yield TripleMap(concept, "blicket:pretrained", TRUTH, "SELECT concept, 1 FROM embedding WHERE origin = 'bundled'")
    yield TripleMap(concept, "blicket:learnedBy", model, "SELECT concept, NULL FROM embedding WHERE origin = 'taught'")
    yield _typed(model, "blicket:Model", "SELECT name FROM model")
    yield TripleMap(model, "blicket:modelName", TEXT, "SELECT NULL, name FROM model")
    for setting in ("learner", "measure", "encoder", "detector"):
        sql = f"SELECT NULL, value FROM model, json_each(settings) WHERE key = '{setting}'"
        yield TripleMap(model, f"blicket:{setting}", TEXT, sql)


def _example_maps(table: str, kind: str, columns: dict[str, str]) -> Iterator[TripleMap]:
    row = _row_term(table)
    yield _typed(row, kind, f"SELECT id FROM {table}")
    for name, column in (columns | {"pictureHash": "picture_hash"}).items():
        yield TripleMap(row, f"blicket:{name}", TEXT, f"SELECT id, {column} FROM {table}")
    yield TripleMap(row, "blicket:picture", TEXT, f"SELECT id, file FROM {table} JOIN picture ON hash = picture_hash")
    yield TripleMap(row, "blicket:time", TIME, f"SELECT {table}.id, time FROM {table} JOIN event ON event.id = event")
    yield TripleMap(row, "blicket:statedBy", _row_term("event"), f"SELECT id, event FROM {table}")


def _history(terms: TermMaps) -> Iterator[TripleMap]:
    event = _row_term("event")
    naming = (
        "SELECT concept, event FROM term UNION ALL SELECT concept, mention.event FROM term JOIN mention USING (iri)"
    )
    yield TripleMap(terms.concept, "blicket:statedBy", event, naming)
    files = f"SELECT concept, text FROM ({naming}) JOIN event ON event.id = event WHERE origin = 'imported'"
    yield TripleMap(terms.concept, "blicket:source", TEXT, files)
    yield _typed(event, "blicket:Event", "SELECT id FROM event")
    for column, term_map in {"origin": TEXT, "text": TEXT, "time": TIME}.items():
        yield TripleMap(event, f"blicket:{column}", term_map, f"SELECT id, {column} FROM event")


def _row_term(table: str) -> TermMap:
    """Maps a row to the IRI that is named by its table and its number."""
    start = f"<{PREFIXES['blicket']}{table}:"
    pattern = re.compile(start + "([0-9]{1,18})>")
    return TermMap(
        each(lambda row: f"{start}{row}>"), lambda term: [int(row[1])] if (row := pattern.fullmatch(term)) else ()
    )


class TripleStore:
    """Use it within one transaction, on a knowledge base of OLDEST_FORMAT or later."""

    def __init__(self, database: Database, facts_only: bool = False) -> None:
        self._each = database.each
        self._triple_maps: dict[Term, list[TripleMap]] = {}
        for triple_map in triple_maps(database, facts_only):
            self._triple_maps.setdefault(expanded(triple_map.predicate), []).append(triple_map)
        self.predicates = self._triple_maps.keys()

    def pairs(
        self, predicate: Term, terms: Iterable[Term] | None = None, backward: bool = False, limit: int | None = None
    ) -> list[Pair]:
        """The predicate's triples, or at least those whose subject is one of the terms. Backward, it is the object.

        It reads no more than `limit` rows, and gives one pair for each, so some may come twice.
        """
        found: list[Pair] = []
        for triple_map in self._triple_maps.get(predicate, ()):
            rows = self._each(triple_map.sql) if terms is None else self._matching(triple_map, terms, backward)
            if columns := [*zip(*islice(rows, None if limit is None else limit - len(found)), strict=True)]:
                found += zip(triple_map.subject.terms(columns[0]), triple_map.object.terms(columns[1]), strict=True)
        return found

    def all_triples(self) -> Iterator[Triple]:
        return (
            (subject, predicate, other) for predicate in self.predicates for subject, other in self.pairs(predicate)
        )

    def _matching(self, triple_map: TripleMap, terms: Iterable[Term], backward: bool) -> Iterator[Any]:
        column, term_map = ("o", triple_map.object) if backward else ("s", triple_map.subject)
        sql = f"WITH statement (s, o) AS ({triple_map.sql}) SELECT * FROM statement WHERE {column} = ?"
        for term in terms:
            values = term_map.values(term)
            if values is None:
                yield from self._each(triple_map.sql)
                return
            for value in values:
                yield from self._each(sql, value)
