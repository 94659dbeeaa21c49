"""The surroundings of a concept: its Type-I graph, its rivals, and the values of an attribute."""

from collections.abc import Callable, Iterable, Set
from functools import cache, cached_property
from itertools import islice

import networkx as nx

from blicket.grammar.vocabulary import Role
from blicket.ontology.hierarchy import children_of, reachable
from blicket.ontology.knowledge import KnowledgeBase, Relation

# So that a lesson takes no longer in a large knowledge base.
MOST_RELATIVES = 64  # of each type, in a graph
MOST_TRACED = 500  # embeddings, which are found through concepts that have none


class Neighbourhoods:
    """Good for as long as no fact changes and no embedding does."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self._embeddings = knowledge, cache(knowledge.embeddings)
        self._same = cache(self._find_same)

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
        """The concepts that hold of some of its objects: one is a kind of the other, or both were shown on one.

        Of its kinds, which may be a whole ontology, only the seen ones are given.
        """
        knowledge = self._knowledge
        shown_together = map(knowledge.examples.sharing_one, self._same(concept))
        return self.lineage(concept).union(knowledge.seen_under([concept]), *shown_together)

    def rivals(self, concept: int, taught: Set[int]) -> set[int]:
        """The concepts that presumably hold of other things: its siblings, and other `taught` words.

        Like children, we take two words to mean two things unless told otherwise: they are companions, or they
        describe different properties.
        """
        strangers = set() if concept in self.properties else taught - self.properties
        return self._relatives(concept)["same_kind"].union(strangers) - self.companions(concept)

    def lineage(self, concept: int) -> set[int]:
        """The concept, its equivalents, and all that it is a kind of."""
        return self._knowledge.hierarchy.lineage(concept)

    def within_reach(self, concept: int) -> set[int]:
        """All that were seen, and whose graphs the concept may be part of, or may lead to a part of."""
        is_attribute = self._knowledge.role(concept) is Role.ATTRIBUTE
        values = (self.values if is_attribute else self.covalues)(concept)
        return values.union(self._knowledge.seen_under(self.lineage(concept)))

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
        parents = (parent for word in self._same(concept) for parent in self._knowledge.above(word, Relation.KIND_OF))
        return [word for parent in parents for word in self._same(parent)]

    def _down(self, concept: int) -> list[int]:
        """Only the kinds that lead to an embedding, which in a large ontology are few."""
        knowledge, kinds = self._knowledge, list[int]()
        for word in self._same(concept):
            if knowledge.below(word, Relation.KIND_OF, most=1):
                kinds += knowledge.hierarchy.seen_kinds(word, MOST_RELATIVES)
                kinds += self._children.get(word, [])[:MOST_RELATIVES]
        return knowledge.alignments.with_equivalents(kinds) if self._any_equivalent else kinds

    def _find_same(self, concept: int) -> list[int]:
        return self._knowledge.alignments.with_equivalents([concept]) if self._any_equivalent else [concept]

    @cached_property
    def _any_equivalent(self) -> bool:
        return self._knowledge.alignments.any_equivalent()

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        return children_of(self._knowledge.links_above_embeddings(MOST_TRACED))

    @cached_property
    def properties(self) -> set[int]:
        return set(self._knowledge.properties())
