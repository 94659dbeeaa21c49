"""NetworkX views of the knowledge base."""

from collections.abc import Callable, Iterable, Set
from functools import cache

import networkx as nx

from blicket.errors import BlicketError
from blicket.ontology.knowledge import KnowledgeBase, Relation


def concept_graph(knowledge: KnowledgeBase, concept: int) -> nx.DiGraph:
    """FALCON's Type-I graph: a star whose other nodes have an `embedding`, and whose edges a `type`.

    An attribute is no node: its values are joined directly. A relative without an embedding is passed
    over for the next one beyond it, so a species in an unseen genus still gets its family.
    """
    embeddings = cache(knowledge.embeddings)

    def nearest(start: Iterable[int], step: Callable[[int], Iterable[int]]) -> set[int]:
        return _reachable(start, lambda node: () if node == concept or embeddings(node) else step(node)) - {concept}

    def up(node: int) -> list[int]:
        return knowledge.above(node, Relation.KIND_OF)

    def down(node: int) -> list[int]:
        return knowledge.below(node, Relation.KIND_OF)

    ancestors = nearest(up(concept), up)
    cohyponyms = nearest((child for ancestor in ancestors for child in down(ancestor)), down)
    relatives = {
        "same_kind": cohyponyms | _covalues(knowledge, concept),
        "hypernym": ancestors,
        "hyponym": nearest(down(concept), down),
    }
    graph = nx.DiGraph(concept=concept)
    graph.add_node(concept)
    for edge_type, nodes in relatives.items():
        for node in sorted(filter(embeddings, nodes)):
            graph.add_node(node, embedding=embeddings(node)[0])
            graph.add_edge(concept, node, type=edge_type)
    return graph


def rivals(knowledge: KnowledgeBase, concept: int, candidates: Set[int], properties: Set[int]) -> Set[int]:
    """The candidates that presumably hold of other things than the concept does.

    Like children, we take two words to mean two things unless told otherwise: one is a kind of the other,
    both were shown on one object, or they describe different properties. `properties` is the knowledge base's.
    """
    ancestors = _reachable([concept], lambda node: knowledge.above(node, Relation.KIND_OF))
    descendants = _reachable([concept], lambda node: knowledge.below(node, Relation.KIND_OF))
    comparable = candidates & _covalues(knowledge, concept) if concept in properties else candidates - properties
    return comparable - ancestors - descendants - set(knowledge.sharing_an_example(concept))


def attribute_values(knowledge: KnowledgeBase, attribute: int) -> set[int]:
    return _same_property(knowledge, knowledge.below(attribute, Relation.VALUE_OF))


def _covalues(knowledge: KnowledgeBase, concept: int) -> set[int]:
    """The other concepts that describe the same property, whether or not its name is known."""
    stated = _same_property(knowledge, [concept])
    attributes = {attribute for value in stated for attribute in knowledge.above(value, Relation.VALUE_OF)}
    return stated.union(*(attribute_values(knowledge, attribute) for attribute in attributes)) - {concept}


def _same_property(knowledge: KnowledgeBase, concepts: Iterable[int]) -> set[int]:
    relation = Relation.SAME_KIND
    return _reachable(concepts, lambda node: knowledge.above(node, relation) + knowledge.below(node, relation))


def refuse_cycles(knowledge: KnowledgeBase, concepts: Iterable[int]) -> None:
    """Raise if any of the concepts is, by the stated facts, a kind of itself."""
    hierarchy = nx.DiGraph()

    def parents(node: int) -> list[int]:
        found = knowledge.above(node, Relation.KIND_OF)
        hierarchy.add_edges_from((node, parent) for parent in found)
        return found

    _reachable(concepts, parents)
    if not nx.is_directed_acyclic_graph(hierarchy):
        knot = next(nodes for nodes in nx.strongly_connected_components(hierarchy) if hierarchy.subgraph(nodes).edges)
        cycle = nx.find_cycle(hierarchy.subgraph(knot))
        facts = "; ".join(
            f'"{knowledge.name(child)}" is a kind of "{knowledge.name(parent)}"' for child, parent in cycle[:10]
        )
        raise BlicketError(f"These facts would make a word a kind of itself: {facts}. Nothing was changed.")


def _reachable(start: Iterable[int], step: Callable[[int], Iterable[int]]) -> set[int]:
    """A walk that asks for edges as it goes, since a whole ontology is too large to load for one word."""
    seen = set(start)
    waiting = list(seen)
    while waiting:
        new = set(step(waiting.pop())) - seen
        seen |= new
        waiting += new
    return seen
