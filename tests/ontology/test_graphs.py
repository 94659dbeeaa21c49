import numpy as np
import pytest

from blicket.grammar.vocabulary import Role
from blicket.ontology.facts import Relation
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

FACTS = {
    Relation.KIND_OF: "new genus, cousin other_genus, genus family, other_genus family, "
    "aunt family, young new, family order, far order",
    Relation.VALUE_OF: "teal color, red color, orange color, orange fruit, apple fruit",
    Relation.SAME_KIND: "mauve teal",
}
UNSEEN = {"new", "genus", "other_genus", "color", "fruit"}


@pytest.mark.parametrize(
    ("name", "edges"),
    [
        ("new", {"family": "hypernym", "cousin": "same_kind", "aunt": "same_kind", "young": "hyponym"}),
        ("mauve", {"teal": "same_kind", "red": "same_kind", "orange": "same_kind"}),
        ("alone", {}),
    ],
)
def test_type_one_graphs(name, edges):
    knowledge = KnowledgeBase(None)
    with knowledge.transaction(write=True):
        event = knowledge.create("test", {}, b"")

        def number(word):
            concept = knowledge.intern(word, Role.CONCEPT, event)
            if word not in UNSEEN:
                knowledge.embeddings.replace(concept, Origin.BUNDLED, np.array([concept]))
            return concept

        for relation, facts in FACTS.items():
            for subject, other in map(str.split, facts.split(",")):
                knowledge.facts.add(number(subject), relation, number(other), event)
        graph = Neighbourhoods(knowledge).concept_graph(number(name))
        assert {knowledge.name(node): edge_type for _, node, edge_type in graph.edges(data="type")} == edges
        assert all(graph.nodes[node]["embedding"] == [node] for node in graph[number(name)])
