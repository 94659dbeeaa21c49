"""Keeping apart two tables' terms that only share a name, as Morus the gannet and Morus the mulberry do.

A term without an id gets its IRI from its name. Within one table of ranks, a name under two parents is two terms. The
same must hold across tables, or the kinds in one would inherit the other's ancestors.
"""

import json
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter

from blicket.ontology.exclusions import RANKED_NAME
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import reachable
from blicket.ontology.importing.interpreting import Ontology
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.reading.scientific_names import is_binomial
from blicket.ontology.reading.terms import NAME_PREFIX, is_catch_all
from blicket.ontology.sources import IMPORTED, OF_SOURCE


def homonym_iris(knowledge: KnowledgeBase, ontology: Ontology, source: int | None) -> dict[str, str]:
    """For each term that another table has under an unrelated parent, an IRI with its own parent's name in it.

    `source` is the number of the table's earlier version.
    """
    if not ontology.is_tree or not (theirs := _parents_elsewhere(knowledge, ontology, source)):
        return {}
    parents = defaultdict[str, list[str]](list)
    for kind, _, parent in ontology.facts:
        parents[kind].append(parent)
    hypernyms = {parent for above in parents.values() for parent in above}
    settled = reachable(_shared_taxa(ontology, parents, theirs), parents.__getitem__)
    lineage, iris = cache(knowledge.hierarchy.lineage), dict[str, str]()

    def concepts(terms: set[str] | list[str]) -> set[int]:
        return {concept for term in terms if (concept := knowledge.with_iri(iris.get(term, term)))}

    def is_homonym(term: str) -> bool:
        """A leaf of both tables may well have both parents, and passes nothing on."""
        (concept,) = concepts([term])
        has_kinds = term in hypernyms or knowledge.facts.below(concept, Relation.KIND_OF, most=1)
        if not (has_kinds or is_catch_all(ontology.labels[term][0].text)):
            return False
        ancestors = concepts(reachable(parents[term], parents.__getitem__))
        is_under_theirs = any(theirs[term] & lineage(ancestor) for ancestor in ancestors)
        return not is_under_theirs and not any(concepts(parents[term]) & lineage(parent) for parent in theirs[term])

    for term in TopologicalSorter({term: parents[term] for term in theirs}).static_order():
        if term in theirs and parents[term] and term not in settled and is_homonym(term):
            above = iris.get(parents[term][0], parents[term][0]).removeprefix(NAME_PREFIX)
            iris[term] = f"{NAME_PREFIX}{above}/{term.removeprefix(NAME_PREFIX).rpartition('/')[2]}"
    return iris


def _parents_elsewhere(knowledge: KnowledgeBase, ontology: Ontology, source: int | None) -> dict[str, set[int]]:
    """The parents that other imports give its terms."""
    sql = f"""SELECT iri, object FROM json_each(?) CROSS JOIN term ON iri = value CROSS JOIN
              (SELECT * FROM fact WHERE relation = 'kind_of' AND {IMPORTED} AND NOT {OF_SOURCE}) ON subject = concept"""
    named, parents = [iri for iri in ontology.labels if iri.startswith(NAME_PREFIX)], defaultdict(set)
    for iri, parent in knowledge.database.rows(sql, json.dumps(named), source):
        parents[iri].add(parent)
    return dict(parents)


def _shared_taxa(ontology: Ontology, parents: dict[str, list[str]], theirs: dict[str, set[int]]) -> list[str]:
    """The species, families and orders that both have. Their names are unique, though authorities move them about."""

    def is_taxon(term: str) -> bool:
        genera = {label.text for parent in parents[term] for label in ontology.labels[parent]}
        names = (label.text for label in ontology.labels[term])
        return any(RANKED_NAME.fullmatch(name) or (is_binomial(name) and name.split()[0] in genera) for name in names)

    return [*filter(is_taxon, theirs)]
