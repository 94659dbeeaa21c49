"""All that is known of one concept. Callers hold a transaction."""

import json
from dataclasses import dataclass
from typing import Any

from blicket.common.lazy import importing
from blicket.ontology.hierarchy import IS_KIND_OR_VALUE, MERONYM
from blicket.ontology.knowledge import MAIN_IRI, MAIN_NAME, Concept, KnowledgeBase
from blicket.ontology.views.listing import summaries

MAX_RELATIVES = 50  # of each relation
NEIGHBOURS = 5

PARENTS = f"SELECT object FROM fact WHERE subject = ?1 AND {IS_KIND_OR_VALUE}"
LINKED = f"SELECT {{}} FROM link WHERE {{}} = ?1 AND metaconcept = '{MERONYM}' AND holds"
# For each relation, the SQL that gives the relatives of concept ?1.
RELATIONS = {
    "parents": PARENTS,
    "children": f"SELECT subject FROM fact WHERE object = ?1 AND {IS_KIND_OR_VALUE}",
    "siblings": f"SELECT subject FROM fact WHERE object IN ({PARENTS}) AND {IS_KIND_OR_VALUE} AND subject != ?1",
    "same_kind": """SELECT object FROM fact WHERE subject = ?1 AND relation = 'same_kind'
           UNION SELECT subject FROM fact WHERE object = ?1 AND relation = 'same_kind'""",
    "parts": LINKED.format("subject", "object"),
    "wholes": LINKED.format("object", "subject"),
}
ALIGNMENTS = {"matches": "relation != 'disjoint'", "disjoint": "relation = 'disjoint'"}


@dataclass(frozen=True)
class Label:
    text: str
    language: str


@dataclass(frozen=True)
class ExampleDetails:
    """A stored example or counter-example."""

    number: int
    """The number by which `forget` knows it."""
    holds: bool
    """False for a counter-example."""
    time: str
    picture: str | None
    """The file, if it came from one."""
    picture_hash: str
    box: tuple[float, ...]
    lesson: str


@dataclass(frozen=True)
class Relative:
    name: str
    iri: str


@dataclass(frozen=True)
class Neighbour(Relative):
    similarity: float


@dataclass(frozen=True, kw_only=True)
class ConceptDetails(Concept):
    labels: tuple[Label, ...]
    iris: tuple[str, ...]
    sources: tuple[str, ...]
    """The imported files that name it."""
    bundled: bool
    """Whether it came with the model."""
    known_by_name: bool
    """Whether the model can look for it by its name alone."""
    shown: tuple[ExampleDetails, ...]
    relatives: dict[str, tuple[Relative, ...]]
    """The first few of each relation."""
    relative_counts: dict[str, int]
    neighbours: tuple[Neighbour, ...]


def details(knowledge: KnowledgeBase, concept: int) -> ConceptDetails:
    database, summary = knowledge.database, summaries(knowledge, [concept])[concept]
    labels = database.rows("SELECT text, language FROM label WHERE concept = ? GROUP BY 1, 2 ORDER BY min(id)", concept)
    relatives = {relation: _relatives(knowledge, concept, sql) for relation, sql in RELATIONS.items()}
    relatives |= {relation: _aligned(knowledge, concept, which) for relation, which in ALIGNMENTS.items()}
    meant = knowledge.meant(concept)  # a synonym's examples and embeddings went to the word that it stands for
    is_seen = database.rows("SELECT 1 FROM embedding WHERE concept = ?", meant)  # numpy is imported only then
    return ConceptDetails(
        **vars(summary),
        labels=tuple(Label(*row) for row in labels),
        iris=tuple(knowledge.iris(concept)),
        sources=_sources(knowledge, concept),
        bundled=knowledge.is_bundled(concept),
        known_by_name=bool((names := knowledge.open_vocabulary()) and names.name(summary.name)),
        shown=_shown(knowledge, meant),
        relatives={relation: _by_name(rows) for relation, (rows, _) in relatives.items()},
        relative_counts={relation: count for relation, (_, count) in relatives.items()},
        neighbours=_neighbours(knowledge, meant) if is_seen else (),
    )


def _relatives(knowledge: KnowledgeBase, concept: int, sql: str) -> tuple[list[Any], int]:
    """The first relatives, and their total number. Those with embeddings go first, since there may be thousands."""
    distinct = f"WITH relative (id) AS ({sql}) SELECT DISTINCT id FROM relative"
    found = [other for (other,) in knowledge.database.optional_rows(distinct, concept)]
    meant = knowledge.meant(concept)
    synonyms = {meant, *(word for word in {*found} & {*knowledge.defined()} if knowledge.meant(word) == meant)}
    found = [other for other in found if other not in synonyms]  # they share its parents
    seen = set(knowledge.database.column("SELECT concept FROM embedding")) if len(found) > MAX_RELATIVES else set()
    first = sorted(found, key=seen.__contains__, reverse=True)[:MAX_RELATIVES]
    return [_names(knowledge, other) for other in first], len(found)


def _aligned(knowledge: KnowledgeBase, concept: int, which: str) -> tuple[list[Any], int]:
    """Like `_relatives`, for alignments. An IRI that is not a known concept is shown as its own name."""
    ways = (
        f"SELECT {far} FROM term CROSS JOIN alignment ON {near} = iri WHERE concept = ?1 AND {which}"
        for near, far in (("subject", "object"), ("object", "subject"))
    )
    iris = [iri for (iri,) in knowledge.database.optional_rows(" UNION ".join(ways), concept)]
    others = [*dict.fromkeys(other for iri in iris if (other := knowledge.with_iri(iri) or iri) != concept)]
    first = others[:MAX_RELATIVES]
    return [(other, other) if isinstance(other, str) else _names(knowledge, other) for other in first], len(others)


def _names(knowledge: KnowledgeBase, concept: int) -> tuple[str, str]:
    return knowledge.database.rows(f"SELECT {MAIN_NAME}, {MAIN_IRI} FROM concept WHERE id = ?", concept)[0]


def _by_name(rows: list[tuple[str, str]]) -> tuple[Relative, ...]:
    return tuple(Relative(*row) for row in sorted(rows, key=lambda row: (row[0].casefold(), row[1])))


def _sources(knowledge: KnowledgeBase, concept: int) -> tuple[str, ...]:
    files = "SELECT text FROM {} JOIN event ON event.id = {}.event WHERE concept = ? AND origin = 'imported'"
    rows = knowledge.database.rows(files.format("term", "term"), concept)
    rows += knowledge.database.optional_rows(files.format("term JOIN mention USING (iri)", "mention"), concept)
    return tuple(dict.fromkeys(file for (file,) in rows))


def _shown(knowledge: KnowledgeBase, concept: int) -> tuple[ExampleDetails, ...]:
    shown = []
    for table, holds in (("example", True), ("counter_example", False)):
        sql = f"""SELECT {table}.id, time, picture_hash, box, text FROM {table} JOIN event ON event.id = event
                  WHERE concept = ? ORDER BY {table}.id"""
        for number, time, picture_hash, box, lesson in knowledge.database.optional_rows(sql, concept):
            file = knowledge.examples.file_of(picture_hash)
            shown.append(ExampleDetails(number, holds, time, file, picture_hash, tuple(json.loads(box)), lesson))
    return tuple(shown)


def _neighbours(knowledge: KnowledgeBase, concept: int) -> tuple[Neighbour, ...]:
    with importing:
        from blicket.ontology.views.neighbours import nearest

    found = nearest(knowledge, concept)[:NEIGHBOURS]
    return tuple(Neighbour(*_names(knowledge, other), round(similarity, 4)) for other, similarity in found)
