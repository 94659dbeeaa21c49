"""Grouping the stored embeddings as evidence for a question about two words. Use within one transaction."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from blicket.ontology.chains import Chains
from blicket.ontology.facts import Relation
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase

# The groups: an embedding is the known word's own, is evidence for a yes or for a no, or is unrelated.
OWN, FOR, AGAINST, OTHER = GROUPS = range(4)
ABSENT = -1  # it is in no group, and is ignored
MANY, ROOT_SHARE = 20, 0.9  # embeddings, and the share of them that a root has under it


class Evidence:
    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self._neighbourhoods = knowledge, Neighbourhoods(knowledge)
        redundant = knowledge.facts.bundled_hypernyms()  # a genus's embedding only repeats those of its species
        self.embeddings = [
            row for row in knowledge.embeddings.all() if row.origin is Origin.TAUGHT or row.concept not in redundant
        ]
        self.owners = np.array([row.concept for row in self.embeddings], int)
        self.under = cache(self._find_under)

    def groups(self, metaconcept: str, word: int) -> np.ndarray:
        """Each embedding's group, for asking if a new word is a kind, sibling, synonym or whole of `word`."""
        knowledge, groups = self._knowledge, np.full(len(self.owners), OTHER)
        if metaconcept == "hypernym":
            groups[self.under(word)] = FOR
        elif metaconcept == "meronym":
            kinds = [word, *(fact.subject for fact in Chains(knowledge).kinds(word))]
            groups[self._under_any(whole for part in kinds for whole in knowledge.links.wholes(part))] = FOR
            lacking = (knowledge.links.wholes(part, holds=False) for part in self._neighbourhoods.lineage(word))
            groups[self._under_any(whole for wholes in lacking for whole in wholes)] = AGAINST
        else:
            parents = [up for up in knowledge.facts.above(word, Relation.KIND_OF) if not self._is_root(up)]
            groups[self._under_any(parents) | np.isin(self.owners, [*self._neighbourhoods.covalues(word)])] = FOR
        groups[self.owners == word] = OWN
        return groups

    def _is_root(self, word: int) -> bool:
        """Whether nearly all of many words are its kinds. Two birds are no siblings where everything is a bird."""
        return len(self.owners) > MANY and bool(self.under(word).mean() > ROOT_SHARE)

    def _find_under(self, word: int) -> np.ndarray:
        """A mask of the embeddings of the word, of its values, and of all their kinds."""
        return np.isin(self.owners, self._knowledge.hierarchy.seen_under([word, *self._neighbourhoods.values(word)]))

    def _under_any(self, words: Iterable[int]) -> np.ndarray:
        return np.any([np.zeros(len(self.owners), bool), *map(self.under, words)], 0)
