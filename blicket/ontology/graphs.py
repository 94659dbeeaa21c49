"""A concept's neighbourhood: FALCON's Type-I graph, the words that compete with it, and an attribute's values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache, cached_property
from itertools import islice

import numpy as np

from blicket.common.lazy import lazy_imports
from blicket.grammar.vocabulary import Role
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import children_of, reachable
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

with lazy_imports(__name__):
    import networkx as nx

NOUN_ATTRIBUTES = {"shape", "place"}  # the values of other attributes are adjectives
# These limits keep the time of a lesson independent of the size of the knowledge base.
MAX_RELATIVES = 64  # of each type, in a graph
MAX_TRACED = 500  # embeddings whose ancestors are traced, to find kinds below concepts that have no embedding


class Neighbourhoods:
    """It caches what it reads, so it is valid only until a fact or an embedding changes."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self._read = knowledge, dict[int, list[np.ndarray]]()
        self._classes = dict[int, list[int]]()
        self._class_kinds, self._class_parents = cache(self._find_kinds), cache(self._find_parents)

    def with_taught(self, concept: int, forms: np.ndarray) -> Neighbourhoods:
        """Store a word's taught embeddings, and give neighbourhoods that are valid after that."""
        had_any = bool(self._embeddings(concept))
        self._knowledge.embeddings.replace(concept, Origin.TAUGHT, forms)
        del self._read[concept]
        return self if had_any and len(forms) else Neighbourhoods(self._knowledge)

    def embedded_relatives(self, concept: int) -> Iterator[tuple[int, str, np.ndarray]]:
        """Each other node of the `concept_graph`, with its edge's type and its embedding."""
        for edge_type, nodes in self._relatives(concept).items():
            for node in islice(filter(self._embeddings, sorted(nodes)), MAX_RELATIVES):
                yield node, edge_type, self._embeddings(node)[0]

    def concept_graph(self, concept: int) -> nx.DiGraph:
        """FALCON's Type-I graph: a star whose other nodes have an `embedding`, and whose edges a `type`.

        An attribute is no node: its values are joined directly. A relative without an embedding is passed
        over for the next one beyond it, so a species in an unseen genus still gets its family.
        """
        graph = nx.DiGraph(concept=concept)
        graph.add_node(concept)
        for node, edge_type, embedding in self.embedded_relatives(concept):
            graph.add_node(node, embedding=embedding)
            graph.add_edge(concept, node, type=edge_type)
        return graph

    def siblings(self, concept: int) -> set[int]:
        """Its co-hyponyms and the other values of its attribute, except those known to overlap with it."""
        return self._relatives(concept)["same_kind"] - self.companions(concept)

    def companions(self, concept: int) -> set[int]:
        """The concepts that overlap with it: one is a kind of the other, or they share an example object.

        Its kinds may be a whole ontology, so only those with an embedding are included.
        """
        knowledge = self._knowledge
        shown_together = map(knowledge.examples.sharing_one, self._equivalents(concept))
        return self.lineage(concept).union(knowledge.hierarchy.seen_under([concept]), *shown_together)

    def rivals(self, concept: int, taught: Set[int]) -> set[int]:
        """The concepts that are presumed to exclude it: its siblings, and the other `taught` words.

        This is the mutual exclusivity bias of children's word learning. Two words are taken to name different things,
        unless they are known to overlap or describe different properties.
        """
        unrelated = set() if concept in self.properties else taught - self.properties
        return self._relatives(concept)["same_kind"].union(unrelated) - self.companions(concept)

    def lineage(self, concept: int) -> set[int]:
        """The concept, its equivalents, and all that it is a kind of."""
        return self._knowledge.hierarchy.lineage(concept)

    def within_reach(self, concept: int) -> set[int]:
        """The concepts whose graphs a change to this one may affect."""
        is_attribute = self._knowledge.role(concept) is Role.ATTRIBUTE
        values = (self.values if is_attribute else self.covalues)(concept)
        return values.union(self._knowledge.hierarchy.seen_under(self.lineage(concept)))

    def _relatives(self, concept: int) -> dict[str, set[int]]:
        def nearest(start: Iterable[int], step: Callable[[int], Iterable[int]]) -> set[int]:
            passed = set[int]()  # equivalents have the same step, so each class takes it once

            def beyond(node: int) -> Iterable[int]:
                if node == concept or self._embeddings(node) or (first := self._equivalents(node)[0]) in passed:
                    return ()
                passed.add(first)
                return step(node)

            return reachable(start, beyond) - {concept}

        ancestors = nearest(self._parents(concept), self._parents)
        classes = {self._equivalents(ancestor)[0] for ancestor in ancestors}
        cohyponyms = nearest((child for first in classes for child in self._kinds(first)), self._kinds)
        return {
            "same_kind": (cohyponyms - self.lineage(concept)) | self.covalues(concept),
            "hypernym": ancestors,
            "hyponym": nearest(self._kinds(concept), self._kinds),
        }

    def values(self, attribute: int) -> set[int]:
        return self._knowledge.facts.same_property(self._knowledge.facts.below(attribute, Relation.VALUE_OF))

    def covalues(self, concept: int) -> set[int]:
        """The other concepts that describe the same property, whether or not its name is known."""
        stated = self._knowledge.facts.same_property([concept])
        attributes = {
            attribute for value in stated for attribute in self._knowledge.facts.above(value, Relation.VALUE_OF)
        }
        return stated.union(*map(self.values, attributes)) - {concept}

    def _embeddings(self, concept: int) -> list[np.ndarray]:
        if concept not in self._read:
            self._read[concept] = self._knowledge.embeddings.of(concept)
        return self._read[concept]

    def _parents(self, concept: int) -> list[int]:
        return self._class_parents(self._equivalents(concept)[0])

    def _kinds(self, concept: int) -> list[int]:
        return self._class_kinds(self._equivalents(concept)[0])

    def _find_parents(self, concept: int) -> list[int]:
        above = self._knowledge.facts.above
        return self._with_equivalents(up for word in self._equivalents(concept) for up in above(word, Relation.KIND_OF))

    def _find_kinds(self, concept: int) -> list[int]:
        """Only the kinds that lead to an embedding, which in a large ontology are few."""
        knowledge, kinds = self._knowledge, list[int]()
        for word in self._equivalents(concept):
            if knowledge.facts.below(word, Relation.KIND_OF, most=1):
                kinds += knowledge.hierarchy.seen_kinds(word, MAX_RELATIVES)
                kinds += self._children.get(word, [])[:MAX_RELATIVES]
        return self._with_equivalents(kinds)

    def _equivalents(self, concept: int) -> list[int]:
        """The concept's whole class, which is one list for all its members."""
        if concept not in self._classes:
            members = self._with_equivalents([concept])
            self._classes.update(dict.fromkeys(members, members))
        return self._classes[concept]

    def _with_equivalents(self, concepts: Iterable[int]) -> list[int]:
        return self._knowledge.alignments.with_equivalents(concepts) if self._any_equivalent else [*concepts]

    @cached_property
    def _any_equivalent(self) -> bool:
        return self._knowledge.alignments.any_equivalent()

    @cached_property
    def _children(self) -> dict[int, list[int]]:
        return children_of(self._knowledge.hierarchy.links_above_embeddings(MAX_TRACED))

    @cached_property
    def properties(self) -> set[int]:
        return set(self._knowledge.facts.properties())

    @cached_property
    def noun_values(self) -> set[int]:
        """The properties that are nouns."""
        words = [word for name in NOUN_ATTRIBUTES for _, word in self._knowledge.labelled(name)]
        attributes = [self._knowledge.concept(word.name) for word in words if word.role is Role.ATTRIBUTE]
        return set().union(*map(self.values, attributes))

    @cached_property
    def adjectives(self) -> set[int]:
        """The properties that are no nouns."""
        return self.properties - self.noun_values
