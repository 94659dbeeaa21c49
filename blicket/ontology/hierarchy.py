"""How concepts are related: kinds, parts, and the equivalences and exclusions that ontologies declare.

A concept is "seen" if it has an embedding. The time of a walk depends on the number of seen concepts, and not on the
size of the ontology. Callers hold a transaction.
"""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from enum import StrEnum
from itertools import chain
from typing import TypeVar

from blicket.ontology.database import Database

Node = TypeVar("Node")

MERONYM = "meronym"
IS_KIND, IS_KIND_OR_VALUE = "relation = 'kind_of'", "relation IN ('kind_of', 'value_of')"
KINDS_PER_EMBEDDING = 2  # past this, it is quicker to walk up from the embeddings than down from the concept

IS_MATCHED = """(EXISTS (SELECT 1 FROM alignment WHERE subject = iri AND +relation != 'disjoint')
                 OR EXISTS (SELECT 1 FROM alignment WHERE object = iri AND +relation != 'disjoint'))"""
# All that mean the same as the concept ?1, even by way of a term that is not known.
EQUIVALENTS = """
    WITH RECURSIVE same (iri) AS (SELECT iri FROM term WHERE concept = ?1
        UNION SELECT object FROM same CROSS JOIN alignment ON subject = iri AND +relation != 'disjoint'
        UNION SELECT subject FROM same CROSS JOIN alignment ON object = iri AND +relation != 'disjoint'
        UNION SELECT other.iri FROM same CROSS JOIN term USING (iri) CROSS JOIN term AS other USING (concept))
    SELECT DISTINCT concept FROM same CROSS JOIN term USING (iri) WHERE concept != ?1"""


def ancestors_sql(relation: str = IS_KIND, most: int = -1) -> str:
    """The start of a query. Its table `ancestor` holds the concepts of the JSON list ?1, and all above them."""
    return f"""WITH RECURSIVE ancestor (id) AS (SELECT value FROM json_each(?1)
               UNION SELECT object FROM ancestor CROSS JOIN fact ON subject = id AND {relation} LIMIT {most})"""


class Alignment(StrEnum):
    EQUIVALENT = "equivalent"
    EXACT_MATCH = "exact_match"
    DISJOINT = "disjoint"


class Alignments:
    """The terms that ontologies declare to mean the same, or to exclude each other."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def any_equivalent(self) -> bool:
        return bool(self._database.optional_rows("SELECT 1 FROM alignment WHERE relation != 'disjoint' LIMIT 1"))

    def any_disjoint(self) -> bool:
        return bool(self._database.optional_rows("SELECT 1 FROM alignment WHERE relation = 'disjoint' LIMIT 1"))

    def matched(self, iris: Iterable[str]) -> list[int]:
        """The concepts of those of the terms that are declared to mean the same as another."""
        sql = f"SELECT concept FROM json_each(?) CROSS JOIN term ON iri = value WHERE {IS_MATCHED}"
        return self._database.column(sql, json.dumps([*iris])) if self.any_equivalent() else []

    def classes(self, concepts: Iterable[int]) -> list[list[int]]:
        """The equivalence classes of those of the concepts that have equivalents. Each begins with one of them."""
        if not self.any_equivalent():
            return []
        sql = f"SELECT DISTINCT concept FROM json_each(?) CROSS JOIN term ON concept = value WHERE {IS_MATCHED}"
        classes, seen = [], set[int]()
        for concept in self._database.column(sql, json.dumps([*concepts])):
            if concept not in seen and (others := self._database.column(EQUIVALENTS, concept)):
                classes.append([concept, *others])
                seen.update(others)
        return classes

    def with_equivalents(self, concepts: Iterable[int]) -> list[int]:
        concepts = [*concepts]
        return [*dict.fromkeys(chain(concepts, *self.classes(concepts)))]

    def disjoint(self, concepts: Iterable[int]) -> list[tuple[int, int]]:
        """(concept, other) for all that were declared to have nothing in common with any of these."""
        sql = " UNION ".join(
            f"""SELECT term.concept, other.concept FROM json_each(?1) CROSS JOIN term ON term.concept = value
                CROSS JOIN alignment ON {near} = term.iri AND relation = 'disjoint'
                CROSS JOIN term AS other ON other.iri = {far}"""
            for near, far in (("subject", "object"), ("object", "subject"))
        )
        return self._database.optional_rows(sql, json.dumps([*concepts]))


class Hierarchy:
    """Queries over the kind-of facts. Equivalent concepts are treated as having the same kinds."""

    def __init__(self, database: Database, alignments: Alignments) -> None:
        self._database, self._alignments = database, alignments

    def seen_under(self, concepts: Iterable[int]) -> list[int]:
        """Those that have an embedding, among the concepts and all their kinds."""
        concepts = [*concepts]
        kinds = self.under(concepts, self._downward_budget())
        if kinds is None:
            links = self.links_above(self._ids("SELECT DISTINCT concept AS id FROM embedding"))
            kinds = reachable(concepts, children_of(links).__getitem__)
        sql = "SELECT value AS id FROM json_each(?) WHERE EXISTS (SELECT 1 FROM embedding WHERE concept = value)"
        return self._ids(sql, json.dumps(sorted(kinds)))

    def seen_kinds(self, concept: int, most: int) -> list[int]:
        """Some of the concept's direct kinds that have an embedding."""
        direct = "FROM fact WHERE object = ?1 AND relation = 'kind_of'"
        if self._database.rows(f"SELECT 1 {direct} LIMIT 1 OFFSET ?2", concept, self._downward_budget()):
            sql = f"SELECT DISTINCT concept FROM embedding WHERE EXISTS (SELECT 1 {direct} AND subject = concept)"
        else:
            sql = f"SELECT DISTINCT subject {direct} AND EXISTS (SELECT 1 FROM embedding WHERE concept = subject)"
        return self._database.column(f"{sql} ORDER BY 1 LIMIT ?2", concept, most)

    def any_unseen_kind(self) -> bool:
        sql = f"SELECT 1 FROM fact WHERE {IS_KIND} AND subject NOT IN (SELECT concept FROM embedding) LIMIT 1"
        return bool(self._database.rows(sql))

    def under(self, concepts: Iterable[int], most: int) -> set[int] | None:
        """The concepts and all their kinds, or None if they are more than `most`."""
        sql = (
            "SELECT subject AS id FROM json_each(?) CROSS JOIN fact ON object = value AND relation = 'kind_of' LIMIT ?"
        )
        found: set[int] = set()
        level = [*concepts]
        while level := [word for word in self._alignments.with_equivalents(level) if word not in found]:
            found.update(level)
            level = self._ids(sql, json.dumps(level), most + 1)
            if len(found) + len(level) > most:
                return None
        return found

    def all_links(self) -> list[tuple[int, int]]:
        """Every stated (kind, hypernym) link."""
        return self._database.rows(f"SELECT subject, object FROM fact WHERE {IS_KIND}")

    def taught_links(self) -> list[tuple[int, int]]:
        """The (kind, hypernym) links that only lessons have stated."""
        return self._database.rows(
            f"""WITH lesson AS (SELECT id FROM event WHERE origin = 'taught')
                SELECT DISTINCT subject, object FROM fact WHERE {IS_KIND} AND event IN lesson AND NOT EXISTS
                (SELECT 1 FROM fact AS same WHERE (subject, relation, object)
                 = (fact.subject, fact.relation, fact.object) AND event NOT IN lesson)"""
        )

    def sources(self, kind: int, parent: int) -> set[int]:
        """The models and imports that state this link, by their events."""
        sql = f"""SELECT event FROM fact JOIN event ON event.id = event
                  WHERE subject = ? AND {IS_KIND} AND object = ? AND origin IN ('bundled', 'imported')"""
        return {*self._database.column(sql, kind, parent)}

    def stated_above(self, concepts: Iterable[int], relation: str = IS_KIND) -> list[tuple[int, int]]:
        """The stated (child, parent) links on the way up from the concepts, the nearest first."""
        sql = f"""{ancestors_sql(relation)}
                  SELECT subject, object FROM ancestor CROSS JOIN fact ON subject = id AND {relation}"""
        return self._database.rows(sql, json.dumps([*concepts]))

    def lineage(self, concept: int) -> set[int]:
        """The concept, its equivalents, and all that it is a kind of."""
        return {concept, *(parent for _, parent in self.links_above([concept]))}

    def links_above(self, concepts: Iterable[int], sideways: bool = True) -> list[tuple[int, int]]:
        """As `stated_above`, but the walk also passes to equivalents. With `sideways`, those steps are links too."""
        links: list[tuple[int, int]] = []
        start, visited, matched = {*concepts}, set[int](), set[int]()
        while start:
            stated = self.stated_above(start)
            reached = start.union(parent for _, parent in stated) - visited
            visited |= reached
            # Steps to and from one of each class are enough, where all its pairs would be far too many.
            classes = self._alignments.classes(reached - matched)
            steps = [(first, other) for first, *others in classes for other in others]
            matched.update(*classes)
            links += stated + steps + [step[::-1] for step in steps] if sideways else stated
            start = {other for _, other in steps} - visited
        return [*dict.fromkeys(links)]

    def links_above_embeddings(self, most: int) -> list[tuple[int, int]]:
        """The (kind, hypernym) links on the way up from the concepts that have the `most` oldest embeddings."""
        oldest = self._database.column("SELECT concept FROM embedding ORDER BY id LIMIT ?", most)
        return self.links_above(oldest, sideways=False)

    def _downward_budget(self) -> int:
        """How many concepts a downward walk may visit before an upward one from the embeddings is quicker."""
        return KINDS_PER_EMBEDDING * int(self._database.column("SELECT count(*) + 1 FROM embedding")[0])

    def _ids(self, sql: str, *parameters: object) -> list[int]:
        """The query's column `id`. It is fetched as one JSON row, since making many rows costs more than the query."""
        return list(json.loads(self._database.column(f"SELECT json_group_array(id) FROM ({sql})", *parameters)[0]))


def children_of(links: Iterable[tuple[int, int]]) -> defaultdict[int, list[int]]:
    children = defaultdict(list)
    for child, parent in links:
        children[parent].append(child)
    return children


def reachable(start: Iterable[Node], step: Callable[[Node], Iterable[Node]], most: float = math.inf) -> set[Node]:
    """The nodes that can be reached from `start`. The search stops once it has more than `most` nodes.

    `step` gives a node's neighbours on demand, since a whole ontology is too large to load for one word.
    """
    seen = set(start)
    waiting = list(seen)
    while waiting and len(seen) <= most:
        new = set(step(waiting.pop())) - seen
        seen |= new
        waiting += new
    return seen


class Links:
    """The table `link`: parts and the user's own metaconcepts, each stated or denied."""

    def __init__(self, database: Database) -> None:
        self._rows = database.optional_rows

    def add(self, subject: int, metaconcept: str, other: int, holds: bool, event: int) -> None:
        self._rows("INSERT OR IGNORE INTO link VALUES (?, ?, ?, ?, ?)", subject, metaconcept, other, holds, event)

    def stated(self, subject: int, metaconcept: str, other: int) -> bool | None:
        """True if the link was stated, False if it was denied, and None if neither."""
        sql = "SELECT holds FROM link WHERE (subject, metaconcept, object) = (?, ?, ?)"
        return next((bool(holds) for (holds,) in self._rows(sql, subject, metaconcept, other)), None)

    def parts(self, whole: int, holds: bool = True) -> list[int]:
        sql = "SELECT DISTINCT subject FROM link WHERE (object, metaconcept, holds) = (?, ?, ?)"
        return [part for (part,) in self._rows(sql, whole, MERONYM, holds)]

    def wholes(self, part: int, holds: bool = True) -> list[int]:
        sql = "SELECT DISTINCT object FROM link WHERE (subject, metaconcept, holds) = (?, ?, ?)"
        return [whole for (whole,) in self._rows(sql, part, MERONYM, holds)]

    def examples(self, metaconcept: str) -> list[tuple[int, int, bool]]:
        return self._rows("SELECT DISTINCT subject, object, holds FROM link WHERE metaconcept = ?", metaconcept)

    def metaconcepts(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT DISTINCT metaconcept FROM link ORDER BY 1")]

    def names(self, concept: int) -> bool:
        """Whether any link involves the concept."""
        return bool(self._rows("SELECT 1 FROM link WHERE subject = ?1 OR object = ?1 LIMIT 1", concept))

    def any_part(self) -> bool:
        return bool(self._rows("SELECT 1 FROM link WHERE metaconcept = ? AND holds LIMIT 1", MERONYM))

    def denied(self) -> list[int]:
        """The objects of the links that were denied."""
        return [*{other for (other,) in self._rows("SELECT object FROM link WHERE NOT holds")}]

    def any_part_denied(self) -> bool:
        return bool(self._rows("SELECT 1 FROM link WHERE metaconcept = ? AND NOT holds LIMIT 1", MERONYM))

    def lacking(self) -> list[int]:
        """The wholes that were said to lack a part."""
        sql = "SELECT DISTINCT object FROM link WHERE metaconcept = ? AND NOT holds"
        return [whole for (whole,) in self._rows(sql, MERONYM)]

    def said_both_ways(self, concept: int) -> list[tuple[int, str, int]]:
        """The concept's links that were both stated and denied."""
        return self._rows(
            """SELECT DISTINCT subject, metaconcept, object FROM link AS denial
               CROSS JOIN link USING (subject, metaconcept, object)
               WHERE (denial.subject = ?1 OR denial.object = ?1) AND NOT denial.holds AND link.holds""",
            concept,
        )

    def move(self, concept: int, to: int) -> None:
        for end in ("subject", "object"):
            self._rows(f"UPDATE OR REPLACE link SET {end} = ? WHERE {end} = ?", to, concept)
