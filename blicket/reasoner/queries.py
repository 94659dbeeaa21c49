"""Reading what is known: concepts, graphs, SPARQL and exports."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from blicket.common.saving import as_path
from blicket.ontology.knowledge import Concept
from blicket.ontology.views import listing
from blicket.ontology.views.snapshot import snapshot
from blicket.reasoner.base import ReasonerBase

if TYPE_CHECKING:
    import networkx as nx
    import rdflib

    from blicket.ontology.views.details import ConceptDetails
    from blicket.ontology.views.exporting import Export
    from blicket.ontology.views.tree import Branch

QUERY_SECONDS = 30.0


class Queries(ReasonerBase):
    def concepts(self, search: str | None = None, *, taught: bool = False) -> list[Concept]:
        """Every concept, by name. `search` keeps those with its words in a label, and `taught` the user's own."""
        with self._knowledge.transaction():
            return listing.listing(self._knowledge, search, taught)

    def concept(self, name: str) -> ConceptDetails:
        """One concept, by a label or an IRI, with its examples, relatives and nearest neighbours."""
        from blicket.ontology.views.details import details

        with self._knowledge.transaction():
            return details(self._knowledge, listing.look_up(self._knowledge, name))

    def concept_tree(
        self, name: str | None = None, *, depth: int | None = None, search: str | None = None, taught: bool = False
    ) -> list[Branch]:
        """The hierarchy, or the part under one concept, as the rows of an outline."""
        from blicket.ontology.views.tree import tree

        with self._knowledge.transaction():
            root = None if name is None else listing.look_up(self._knowledge, name)
            return tree(self._knowledge, root, depth, listing.selected(self._knowledge, search, taught))

    def taught_relations(self) -> dict[str, int]:
        """Each relation that was taught from pictures, with its number of pairs."""
        with self._knowledge.transaction():
            return listing.taught_relations(self._knowledge)

    def sparql(self, query: str, *, timeout: float = QUERY_SECONDS) -> rdflib.query.Result:
        """Answer a SELECT, ASK, CONSTRUCT or DESCRIBE query over the facts and what was learned."""
        from blicket.ontology.views.sparql import run_query

        return run_query(self._knowledge.database, query, timeout)

    def export(self, file: str | os.PathLike[str], format: str | None = None) -> Export:
        """Write the facts as RDF or GraphML, or the embeddings as safetensors. The extension tells the format."""
        from blicket.ontology.views.exporting import export

        return export(self._knowledge.database, as_path(file), format)

    def rdf_graph(self) -> rdflib.Graph:
        """A copy of all that `sparql` sees."""
        from blicket.ontology.views.store import SnapshotStore, graph_of

        with snapshot(self._knowledge.database) as knowledge:
            return graph_of(SnapshotStore(knowledge).all_triples())

    def networkx_graph(self) -> nx.MultiDiGraph:
        """A copy of the concepts, by IRI, with an edge from each fact's subject to its object."""
        from blicket.ontology.views.network import network

        with snapshot(self._knowledge.database) as knowledge:
            return network(knowledge)
