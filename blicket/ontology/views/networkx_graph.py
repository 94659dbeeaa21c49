"""The concepts and their links as a NetworkX graph."""

import json

import networkx as nx

from blicket.ontology.hierarchy import MERONYM
from blicket.ontology.knowledge import MAIN_IRI, KnowledgeBase
from blicket.ontology.views.listing import listing


def network(snapshot: KnowledgeBase) -> nx.MultiDiGraph:
    """Nodes are IRIs. An edge leads from the subject of a fact to its object, and its relation is its key."""
    graph, rows = nx.MultiDiGraph(), snapshot.database.rows
    for concept in listing(snapshot):
        fields = {name: getattr(concept, name) for name in ("name", "role", "examples", "counter_examples", "grounded")}
        graph.add_node(concept.iri, **fields, definition=str(concept.definition or ""), labels=[], iris=[])
    iris = dict(rows(f"SELECT id, {MAIN_IRI} FROM concept"))
    for concept, text in rows("SELECT concept, text FROM label GROUP BY 1, 2 ORDER BY min(id)"):
        graph.nodes[iris[concept]]["labels"].append(text)
    main = {iri: iris[concept] for iri, concept in rows("SELECT iri, concept FROM term")}
    for iri, main_iri in main.items():
        graph.nodes[main_iri]["iris"].append(iri)

    facts = rows(
        """SELECT subject, relation, object FROM fact UNION SELECT subject,
           iif(holds, '', 'not_') || iif(metaconcept = ?, 'part_of', metaconcept), object FROM link""",
        MERONYM,
    )
    edges = [(iris[subject], relation, iris[other]) for subject, relation, other in facts]
    alignments = rows("SELECT subject, relation, object FROM alignment")
    edges += [(main.get(one, one), relation, main.get(other, other)) for one, relation, other in alignments]
    for subject, relation, other in edges:
        graph.add_edge(subject, other, relation, relation=relation)
    for iri in graph.nodes - main.keys():
        graph.nodes[iri].update(name=iri, role="outside")
    return graph


def graphml(graph: nx.MultiDiGraph) -> str:
    """The graph as GraphML. Lists become JSON, edges get unique ids, and nodes get the `label` that viewers show."""
    flat = nx.MultiDiGraph()
    for iri, fields in graph.nodes.items():
        lists = {name: json.dumps(value, ensure_ascii=False) for name, value in fields.items() if type(value) is list}
        flat.add_node(iri, **fields | lists, label=fields["name"])
    for number, (subject, other, fields) in enumerate(graph.edges(data=True)):
        flat.add_edge(subject, other, f"e{number}", **fields)
    lines = nx.generate_graphml(flat, prettyprint=False, named_key_ids=True)
    return "\n".join(['<?xml version="1.0" encoding="utf-8"?>', *lines, ""])
