"""The surroundings of a concept: its Type-I graph, its rivals, and the values of an attribute."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from functools import cache, cached_property
from typing import TypeVar

import networkx as nx

from blicket.errors import BlicketError
from blicket.ontology.knowledge import KnowledgeBase, Relation

Node = TypeVar("Node")


class Neighbourhoods:
    """Good for as long as no fact changes and no concept gets its first embedding."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge = knowledge

    def concept_graph(self, concept: int) -> nx.DiGraph:
        """FALCON's Type-I graph: a star whose other nodes have an `embedding`, and whose edges a `type`.

        An attribute is no node: its values are joined directly. A relative without an embedding is passed
        over for the next one beyond it, so a species in an unseen genus still gets its family.
        """
        embeddings = cache(self._knowledge.embeddings)

        def nearest(start: Iterable[int], step: Callable[[int], Iterable[int]]) -> set[int]:
            return reachable(start, lambda node: () if node == concept or embeddings(node) else step(node)) - {concept}

        ancestors = nearest(self._up(concept), self._up)
        cohyponyms = nearest((child for ancestor in ancestors for child in self._down(ancestor)), self._down)
        relatives = {
            "same_kind": (cohyponyms - reachable([concept], self._up)) | self._covalues(concept),
            "hypernym": ancestors,
            "hyponym": nearest(self._down(concept), self._down),
        }
        graph = nx.DiGraph(concept=concept)
        graph.add_node(concept)
        for edge_type, nodes in relatives.items():
            for node in sorted(filter(embeddings, nodes)):
                graph.add_node(node, embedding=embeddings(node)[0])
                graph.add_edge(concept, node, type=edge_type)
        return graph

    def rivals(self, concept: int, taught: Set[int]) -> set[int]:
        """The concepts that presumably hold of other things: its siblings, and other `taught` words.

        Like children, we take two words to mean two things unless told otherwise: one is a kind of the
        other, both were shown on one object, or they describe different properties.
        """
        siblings = {node for _, node, kind in self.concept_graph(concept).edges(data="type") if kind == "same_kind"}
        strangers = set() if concept in self._properties else taught - self._properties
        lineage = reachable([concept], self._up) | reachable([concept], self._down)
        return siblings.union(strangers).difference(lineage, self._knowledge.sharing_an_example(concept))

    def values(self, attribute: int) -> set[int]:
        return self._same_property(self._knowledge.below(attribute, Relation.VALUE_OF))

    def described(self, concept: int) -> set[int]:
        """What stands for the properties that it describes: attributes and, for unnamed ones, the other values."""
        found: set[int] = set()
        for hypernym in reachable([concept], self._up):
            values = self._same_property([hypernym])
            found.update(values if len(values) > 1 else ())
            found.update(attribute for value in values for attribute in self._knowledge.above(value, Relation.VALUE_OF))
        return found

    def _covalues(self, concept: int) -> set[int]:
        """The other concepts that describe the same property, whether or not its name is known."""
        stated = self._same_property([concept])
        attributes = {attribute for value in stated for attribute in self._knowledge.above(value, Relation.VALUE_OF)}
        return stated.union(*map(self.values, attributes)) - {concept}

    def _same_property(self, concepts: Iterable[int]) -> set[int]:
        sides = self._knowledge.above, self._knowledge.below
        return reachable(concepts, lambda node: [other for side in sides for other in side(node, Relation.SAME_KIND)])

    def _up(self, concept: int) -> list[int]:
        return self._knowledge.above(concept, Relation.KIND_OF)

    def _down(self, concept: int) -> list[int]:
        """Only the kinds that lead to an embedding, which in a large ontology are few."""
        return self._children.get(concept, [])

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        children = defaultdict(list)
        for child, parent in self._knowledge.links_above_embeddings():
            children[parent].append(child)
        return children

    @cached_property
    def _properties(self) -> set[int]:
        return set(self._knowledge.properties())


def refuse_cycles(knowledge: KnowledgeBase, concepts: Iterable[int]) -> None:
    """Raise if any of the concepts is, by the stated facts, a kind of itself."""
    hierarchy = nx.DiGraph()

    def parents(node: int) -> list[int]:
        found = knowledge.above(node, Relation.KIND_OF)
        hierarchy.add_edges_from((node, parent) for parent in found)
        return found

    reachable(concepts, parents)
    if not nx.is_directed_acyclic_graph(hierarchy):
        knot = next(nodes for nodes in nx.strongly_connected_components(hierarchy) if hierarchy.subgraph(nodes).edges)
        cycle = nx.find_cycle(hierarchy.subgraph(knot))
        facts = "; ".join(
            f'"{knowledge.name(child)}" is a kind of "{knowledge.name(parent)}"' for child, parent in cycle[:10]
        )
        raise BlicketError(f"These facts would make a word a kind of itself: {facts}. Nothing was changed.")


def reachable(start: Iterable[Node], step: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """A walk that asks for edges as it goes, since a whole ontology is too large to load for one word."""
    seen = set(start)
    waiting = list(seen)
    while waiting:
        new = set(step(waiting.pop())) - seen
        seen |= new
        waiting += new
    return seen
