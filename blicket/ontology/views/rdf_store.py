"""A read-only rdflib store over a snapshot, which reads only the rows that a triple pattern asks for.

Each `TripleMap` defines the triples of one predicate by an SQL query, as in R2RML. A `TermMap` converts a column's
values to RDF nodes and back, so that a pattern can find its rows through an index. docs/queries.md describes the
vocabulary.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice, product
from typing import Any, NamedTuple
from urllib.parse import quote

from rdflib import OWL, RDF, RDFS, SKOS, XSD, BNode, Graph, Literal, URIRef
from rdflib.store import Store
from rdflib.term import Identifier, Node

from blicket.grammar.names import fold
from blicket.grammar.programs import Program, reworded
from blicket.grammar.vocabulary import Role
from blicket.ontology.hierarchy import MERONYM
from blicket.ontology.knowledge import MAIN_IRI, MAIN_NAME, WITH_IRIS, KnowledgeBase
from blicket.ontology.namespace import BLICKET, OBO, PART_OF

NOT_IN_IRIS = re.compile(r'[\x00-\x20\x7f-\x9f<>"{}|\\^`\u2028\u2029\ufffe\uffff]')
LANGUAGE_TAG = re.compile("[a-zA-Z]+(-[a-zA-Z0-9]+)*")

NAMESPACES = {"blicket": BLICKET, "obo": OBO, "owl": OWL, "rdf": RDF, "rdfs": RDFS, "skos": SKOS, "xsd": XSD}
PREFIXES = {prefix: str(namespace) for prefix, namespace in NAMESPACES.items()}
ALIGNMENTS = {"equivalent": OWL.equivalentClass, "exact_match": SKOS.exactMatch, "disjoint": OWL.disjointWith}

# A bundled or taught word has one preferred label, and the others are its synonyms.
VIEWS = f"""
CREATE TEMP VIEW skos_term AS SELECT concept FROM term CROSS JOIN mention USING (iri) WHERE is_skos;
CREATE TEMP VIEW main_label AS SELECT * FROM label
    WHERE text = (SELECT {MAIN_NAME} FROM concept WHERE concept.id = label.concept);
CREATE TEMP VIEW preferred_label AS SELECT * FROM label WHERE id NOT IN alternative_label
    AND ((SELECT origin FROM event WHERE event.id = event) = 'imported'
         OR EXISTS (SELECT 1 FROM main_label WHERE main_label.id = label.id));
CREATE TEMP VIEW other_iri AS SELECT main.iri AS main, other.iri AS other FROM term AS main
    JOIN term AS other ON other.concept = main.concept AND other.iri != main.iri
    WHERE main.iri = (SELECT {MAIN_IRI} FROM concept WHERE concept.id = main.concept);
CREATE TEMP TABLE own_link AS SELECT DISTINCT subject, metaconcept, object, holds FROM link
    WHERE metaconcept != '{MERONYM}'"""
IS_TERM = "EXISTS (SELECT 1 FROM term WHERE term.concept = {} AND iri NOT GLOB 'urn:uuid:*')"
# A value_of fact between two imported terms counts as a subclass link, so that the ontology's hierarchy stays whole.
KINDS = f"""SELECT subject, object FROM fact WHERE (relation = 'kind_of'
    OR relation = 'value_of' AND {IS_TERM.format("subject")} AND {IS_TERM.format("object")})"""
LABELS = "SELECT concept, id FROM preferred_label AS this"

Triple = tuple[Node, Node, Node]
MAX_ESTIMATE = 1000  # where an estimate stops counting


class TermMap(NamedTuple):
    node: Callable[[Any], Identifier]
    values: Callable[[Identifier], Sequence[Any] | None] = lambda node: None
    """The inverse of `node`: the values that may map to a node. None if it has no inverse, so all rows are scanned."""


def iri_node(iri: str) -> URIRef:
    """The IRI as a node, percent-encoded where needed, since parsers accept IRIs that an RDF file may not hold.

    >>> str(iri_node("http://example.org/é <b>"))
    'http://example.org/é%20%3Cb%3E'
    """
    return URIRef(NOT_IN_IRIS.sub(lambda character: quote(character[0]), iri))


def constant(node: Identifier) -> TermMap:
    return TermMap(lambda _: node, lambda other: None if other == node else ())


def numbered(prefix: str, kind: type[URIRef | BNode] = URIRef) -> TermMap:
    """Maps a row's number to the node that is named by the prefix and that number."""
    pattern = re.compile(f"{prefix}([0-9]{{1,18}})")
    return TermMap(
        lambda row: kind(f"{prefix}{row}"), lambda node: [int(row[1])] if (row := pattern.fullmatch(node)) else ()
    )


TEXT = TermMap(Literal, lambda node: [str(node)])
NUMBER = TermMap(Literal)
TRUTH = TermMap(lambda flag: Literal(bool(flag)))
TIME = TermMap(lambda time: Literal(time, datatype=XSD.dateTime))


class TermMaps:
    """The term maps that read the knowledge base, which must not change while they are in use."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self._database = knowledge, knowledge.database
        self._escaped = cache(self._find_escaped)
        self.iri = TermMap(iri_node, self._iris)
        self.concept = TermMap(cache(lambda concept: iri_node(knowledge.iri(concept))), cache(self._concepts))
        self.label = TermMap(self._label, self._labels)
        self.name = TermMap(lambda label: Literal(str(self._label(label))), self._labels)
        self.definition = TermMap(self._definition)

    def _iris(self, node: Identifier) -> list[str]:
        return [str(node), *(self._escaped().get(node, ()) if "%" in node else ())]

    def _find_escaped(self) -> dict[Identifier, list[str]]:
        iris = self._database.column(
            "SELECT iri FROM term UNION ALL SELECT subject FROM alignment UNION ALL SELECT object FROM alignment"
        )
        return {iri_node(iri): [iri] for iri in iris if NOT_IN_IRIS.search(iri)}

    def _concepts(self, node: Identifier) -> list[int]:
        return [concept for iri in self._iris(node) if (concept := self._knowledge.with_iri(iri))]

    def _label(self, label: int) -> Literal:
        ((text, language),) = self._database.rows("SELECT text, language FROM label WHERE id = ?", label)
        return Literal(text, language if LANGUAGE_TAG.fullmatch(language) else None)

    def _labels(self, node: Identifier) -> list[int]:
        return self._database.column("SELECT id FROM label WHERE key = ? AND text = ?", fold(str(node)), str(node))

    def _definition(self, program: str) -> Literal:
        def main_iri(word: str, role: Role) -> str:
            return str(self.concept.node(self._knowledge.concept(word))) if role in WITH_IRIS else word

        return Literal(str(reworded(Program.parse(program), main_iri)))


class TripleMap(NamedTuple):
    subject: TermMap
    predicate: URIRef
    object: TermMap
    sql: str
    """A query with two columns, for the subject and the object. It may return duplicate rows."""


def triple_maps(snapshot: KnowledgeBase, facts_only: bool) -> list[TripleMap]:
    for view in VIEWS.split(";"):
        snapshot.database.rows(view)
    terms = TermMaps(snapshot)
    facts = [*_concepts(terms), *_links(terms)]
    return facts if facts_only else [*facts, *_implied(terms), *_learned(terms), *_history(terms)]


def _is_skos(concept: str) -> str:
    return f"EXISTS (SELECT 1 FROM skos_term WHERE skos_term.concept = {concept})"


def _typed(subject: TermMap, kind: URIRef, rows: str) -> TripleMap:
    return TripleMap(subject, RDF.type, constant(kind), f"SELECT *, NULL FROM ({rows})")


def _concepts(terms: TermMaps) -> Iterator[TripleMap]:
    concept, label = terms.concept, terms.label
    yield _typed(concept, OWL.Class, f"SELECT id FROM concept WHERE NOT {_is_skos('concept.id')}")
    yield _typed(concept, SKOS.Concept, "SELECT concept FROM skos_term")
    yield _typed(concept, BLICKET.Attribute, "SELECT id FROM concept WHERE role = 'attribute'")
    yield TripleMap(concept, BLICKET.name, terms.name, "SELECT concept, id FROM main_label")
    # SKOS allows one preferred label in a language.
    first = "(SELECT text FROM preferred_label WHERE (concept, language) = (this.concept, this.language) ORDER BY id)"
    is_skos_label = f"({_is_skos('this.concept')} AND text = {first})"
    yield TripleMap(concept, SKOS.prefLabel, label, f"{LABELS} WHERE {is_skos_label}")
    yield TripleMap(concept, RDFS.label, label, f"{LABELS} WHERE NOT {is_skos_label}")
    synonyms = """SELECT concept, id FROM label AS this WHERE NOT EXISTS
        (SELECT 1 FROM preferred_label WHERE (concept, text, language) = (this.concept, this.text, this.language))"""
    yield TripleMap(concept, SKOS.altLabel, label, synonyms)
    yield TripleMap(concept, BLICKET.definition, terms.definition, "SELECT concept, program FROM definition")
    for predicate in (BLICKET.alsoKnownAs, SKOS.exactMatch):
        yield TripleMap(terms.iri, predicate, terms.iri, "SELECT * FROM other_iri")


def _links(terms: TermMaps) -> Iterator[TripleMap]:
    concept, link = terms.concept, numbered("link", BNode)
    parts = f"SELECT subject, object FROM link WHERE metaconcept = '{MERONYM}'"
    for predicate, sql in {
        RDFS.subClassOf: f"{KINDS} AND NOT {_is_skos('subject')}",
        SKOS.broader: f"{KINDS} AND {_is_skos('subject')}",
        BLICKET.valueOf: "SELECT subject, object FROM fact WHERE relation = 'value_of'",
        BLICKET.sameKindAs: "SELECT subject, object FROM fact WHERE relation = 'same_kind'",
        PART_OF: f"{parts} AND holds",
        BLICKET.notPartOf: f"{parts} AND NOT holds",
    }.items():
        yield TripleMap(concept, predicate, concept, sql)
    for relation, predicate in ALIGNMENTS.items():
        sql = f"SELECT subject, object FROM alignment WHERE relation = '{relation}'"
        yield TripleMap(terms.iri, predicate, terms.iri, sql)
    yield _typed(link, BLICKET.Link, "SELECT rowid FROM own_link")
    for column, term_map in {"subject": concept, "metaconcept": TEXT, "object": concept, "holds": TRUTH}.items():
        yield TripleMap(link, BLICKET[column], term_map, f"SELECT rowid, {column} FROM own_link")


def _implied(terms: TermMaps) -> Iterator[TripleMap]:
    """Redundant triples, so that a query works whether a term was imported as OWL or as SKOS."""
    concept = terms.concept
    yield _typed(concept, BLICKET.Concept, "SELECT id FROM concept")
    yield TripleMap(concept, RDFS.label, terms.label, f"{LABELS} WHERE {_is_skos('this.concept')}")
    yield TripleMap(concept, RDFS.subClassOf, concept, f"{KINDS} AND {_is_skos('subject')}")
    yield TripleMap(concept, SKOS.narrower, concept, f"SELECT object, subject FROM ({KINDS} AND {_is_skos('subject')})")


def _learned(terms: TermMaps) -> Iterator[TripleMap]:
    concept, model = terms.concept, constant(BLICKET.model)
    for table, link, count, kind in (
        ("example", BLICKET.example, BLICKET.exampleCount, BLICKET.Example),
        ("counter_example", BLICKET.counterExample, BLICKET.counterExampleCount, BLICKET.CounterExample),
    ):
        yield TripleMap(concept, link, _row_term(table), f"SELECT concept, id FROM {table}")
        yield TripleMap(concept, count, NUMBER, f"SELECT concept, count(*) FROM {table} GROUP BY concept")
        yield from _example_maps(table, kind, {"box": "box"})
    yield from _example_maps(
        "pair", BLICKET.Pair, {"subjectBox": "subject", "anchorBox": "anchor", "relation": "relation"}
    )
    yield TripleMap(_row_term("pair"), BLICKET.holds, TRUTH, "SELECT id, holds FROM pair")
    yield TripleMap(concept, BLICKET.pretrained, TRUTH, "SELECT concept, 1 FROM embedding WHERE origin = 'bundled'")
    yield TripleMap(concept, BLICKET.learnedBy, model, "SELECT concept, NULL FROM embedding WHERE origin = 'taught'")
    yield _typed(model, BLICKET.Model, "SELECT name FROM model")
    yield TripleMap(model, BLICKET.modelName, TEXT, "SELECT NULL, name FROM model")
    for setting in ("learner", "measure", "encoder", "detector"):
        sql = f"SELECT NULL, value FROM model, json_each(settings) WHERE key = '{setting}'"
        yield TripleMap(model, BLICKET[setting], TEXT, sql)


def _example_maps(table: str, kind: URIRef, columns: dict[str, str]) -> Iterator[TripleMap]:
    row = _row_term(table)
    yield _typed(row, kind, f"SELECT id FROM {table}")
    for name, column in (columns | {"pictureHash": "picture_hash"}).items():
        yield TripleMap(row, BLICKET[name], TEXT, f"SELECT id, {column} FROM {table}")
    yield TripleMap(row, BLICKET.picture, TEXT, f"SELECT id, file FROM {table} JOIN picture ON hash = picture_hash")
    yield TripleMap(row, BLICKET.time, TIME, f"SELECT {table}.id, time FROM {table} JOIN event ON event.id = event")
    yield TripleMap(row, BLICKET.statedBy, _row_term("event"), f"SELECT id, event FROM {table}")


def _history(terms: TermMaps) -> Iterator[TripleMap]:
    event = _row_term("event")
    naming = (
        "SELECT concept, event FROM term UNION ALL SELECT concept, mention.event FROM term JOIN mention USING (iri)"
    )
    yield TripleMap(terms.concept, BLICKET.statedBy, event, naming)
    files = f"SELECT concept, text FROM ({naming}) JOIN event ON event.id = event WHERE origin = 'imported'"
    yield TripleMap(terms.concept, BLICKET.source, TEXT, files)
    yield _typed(event, BLICKET.Event, "SELECT id FROM event")
    for column, term_map in {"origin": TEXT, "text": TEXT, "time": TIME}.items():
        yield TripleMap(event, BLICKET[column], term_map, f"SELECT id, {column} FROM event")


def _row_term(table: str) -> TermMap:
    return numbered(f"{BLICKET}{table}:")


class SnapshotStore(Store):
    def __init__(self, snapshot: KnowledgeBase, facts_only: bool = False) -> None:
        super().__init__()
        self._each = snapshot.database.each
        self._triple_maps: dict[Node, list[TripleMap]] = {}
        for triple_map in triple_maps(snapshot, facts_only):
            self._triple_maps.setdefault(triple_map.predicate, []).append(triple_map)
        self.estimate = cache(self._estimate)

    def triples(self, triple_pattern: Any, context: Any = None) -> Iterator[tuple[Any, Any]]:
        subject, wanted, other = triple_pattern
        for predicate in self._triple_maps if wanted is None else [wanted]:
            seen = set()
            for triple_map in self._triple_maps.get(predicate, ()):
                for row in self._candidates(triple_map, subject, other):
                    pair = triple_map.subject.node(row[0]), triple_map.object.node(row[1])
                    if subject in (None, pair[0]) and other in (None, pair[1]) and pair not in seen:
                        seen.add(pair)
                        yield (pair[0], predicate, pair[1]), ()

    def all_triples(self) -> Iterator[Triple]:
        return (triple for triple, _ in self.triples((None, None, None)))

    def _estimate(self, predicate: Node, other: Node | None) -> int:
        """About how many triples have this predicate and object, up to MAX_ESTIMATE."""
        found = (self._candidates(triple_map, None, other) for triple_map in self._triple_maps.get(predicate, ()))
        return len([*islice(chain.from_iterable(found), MAX_ESTIMATE)])

    def _candidates(self, triple_map: TripleMap, subject: Any, other: Any) -> Iterator[Any]:
        known = {
            column: values
            for column, term_map, node in (("s", triple_map.subject, subject), ("o", triple_map.object, other))
            if node is not None and (values := term_map.values(node)) is not None
        }
        condition = " AND ".join(f"{column} = ?" for column in known) or "TRUE"
        sql = f"WITH statement (s, o) AS ({triple_map.sql}) SELECT * FROM statement WHERE {condition}"
        return (row for values in product(*known.values()) for row in self._each(sql, *values))


def graph_of(triples: Iterable[Triple]) -> Graph:
    """An ordinary graph in memory, with our prefixes."""
    graph = Graph(bind_namespaces="none")
    for prefix, namespace in PREFIXES.items():
        graph.bind(prefix, namespace)
    for triple in triples:
        graph.add(triple)
    return graph
