"""The surroundings of a concept: its Type-I graph, its rivals, and the values of an attribute."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Set
from functools import cache, cached_property, partial
from itertools import islice
from typing import TypeVar

import networkx as nx

from blicket.errors import BlicketError
from blicket.grammar.vocabulary import Role
from blicket.ontology.knowledge import KnowledgeBase, Relation

Node = TypeVar("Node")

# So that a lesson takes no longer in a large knowledge base.
MOST_RELATIVES = 64  # of each type, in a graph
MOST_TRACED = 500  # embeddings, which are found through concepts that have none


class Neighbourhoods:
    """Good for as long as no fact changes and no embedding does."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self._embeddings = knowledge, cache(knowledge.embeddings)

    def concept_graph(self, concept: int) -> nx.DiGraph:
        """FALCON's Type-I graph: a star whose other nodes have an `embedding`, and whose edges a `type`.

        An attribute is no node: its values are joined directly. A relative without an embedding is passed
        over for the next one beyond it, so a species in an unseen genus still gets its family.
        """
        graph = nx.DiGraph(concept=concept)
        graph.add_node(concept)
        for edge_type, nodes in self._relatives(concept).items():
            for node in islice(filter(self._embeddings, sorted(nodes)), MOST_RELATIVES):
                graph.add_node(node, embedding=self._embeddings(node)[0])
                graph.add_edge(concept, node, type=edge_type)
        return graph

    def siblings(self, concept: int) -> set[int]:
        """Those that are not known to hold of any of its objects."""
        return self._relatives(concept)["same_kind"] - self.companions(concept)

    def companions(self, concept: int) -> set[int]:
        """The concepts that hold of some of its objects: one is a kind of the other, or both were shown on one."""
        kinds = reachable([concept], lambda node: self._knowledge.below(node, Relation.KIND_OF))
        return self.lineage(concept).union(kinds, self._knowledge.examples.sharing_one(concept))

    def rivals(self, concept: int, taught: Set[int]) -> set[int]:
        """The concepts that presumably hold of other things: its siblings, and other `taught` words.

        Like children, we take two words to mean two things unless told otherwise: they are companions, or they
        describe different properties.
        """
        strangers = set() if concept in self.properties else taught - self.properties
        return self._relatives(concept)["same_kind"].union(strangers) - self.companions(concept)

    def lineage(self, concept: int) -> set[int]:
        """The concept, and all that it is a kind of."""
        return reachable([concept], self._up)

    def within_reach(self, concept: int) -> set[int]:
        """All whose graphs the concept may be part of, or may lead to a part of."""
        below = partial(self._knowledge.below, relation=Relation.KIND_OF)
        is_attribute = self._knowledge.role(concept) is Role.ATTRIBUTE
        return reachable(self.lineage(concept), below) | (self.values if is_attribute else self.covalues)(concept)

    def _relatives(self, concept: int) -> dict[str, set[int]]:
        def nearest(start: Iterable[int], step: Callable[[int], Iterable[int]]) -> set[int]:
            found = reachable(start, lambda node: () if node == concept or self._embeddings(node) else step(node))
            return found - {concept}

        ancestors = nearest(self._up(concept), self._up)
        cohyponyms = nearest((child for ancestor in ancestors for child in self._down(ancestor)), self._down)
        return {
            "same_kind": (cohyponyms - self.lineage(concept)) | self.covalues(concept),
            "hypernym": ancestors,
            "hyponym": nearest(self._down(concept), self._down),
        }

    def values(self, attribute: int) -> set[int]:
        return self._knowledge.same_property(self._knowledge.below(attribute, Relation.VALUE_OF))

    def covalues(self, concept: int) -> set[int]:
        """The other concepts that describe the same property, whether or not its name is known."""
        stated = self._knowledge.same_property([concept])
        attributes = {attribute for value in stated for attribute in self._knowledge.above(value, Relation.VALUE_OF)}
        return stated.union(*map(self.values, attributes)) - {concept}

    def _up(self, concept: int) -> list[int]:
        return self._knowledge.above(concept, Relation.KIND_OF)

    def _down(self, concept: int) -> list[int]:
        """Only the kinds that lead to an embedding, which in a large ontology are few."""
        direct = self._knowledge.embedded_kinds(concept, MOST_RELATIVES)
        is_leaf = not direct and not self._knowledge.below(concept, Relation.KIND_OF)
        return [] if is_leaf else [*direct, *self._children.get(concept, [])[:MOST_RELATIVES]]

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        children = defaultdict(list)
        for child, parent in self._knowledge.links_above_embeddings(MOST_TRACED):
            children[parent].append(child)
        return children

    @cached_property
    def properties(self) -> set[int]:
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
