"""Labelled objects to train on, and the drawing of questions from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from blicket.ontology.facts import Relation

Fact = tuple[str, Relation, str]

CLUTTER = ""  # the name of an object that is from another domain, and falls under no concept
QUESTIONS = 8  # of each answer, for each concept in a step
CLUTTER_SHARE = 0.1  # of the negatives


@dataclass(frozen=True)
class Samples:
    features: Tensor
    """[objects, features]"""
    names: np.ndarray
    """[objects]: what each one is, at the finest level."""
    pictures: np.ndarray
    """[objects]: the number of each one's picture."""
    members: dict[str, np.ndarray]
    """For each concept, which objects fall under it."""
    facts: list[Fact]

    @cached_property
    def in_domain(self) -> np.ndarray:
        in_domain: np.ndarray = self.names != CLUTTER
        return in_domain

    @cached_property
    def leaves(self) -> list[str]:
        """One picture can show a species or a colour, but hardly a family."""
        parents = {parent for *_, parent in self.facts}
        return [concept for concept, members in self.members.items() if concept not in parents and members.any()]

    def only(self, objects: np.ndarray) -> "Samples":
        """Those that the mask marks, and the concepts that have any of them."""
        members = {concept: own[objects] for concept, own in self.members.items() if own[objects].any()}
        return Samples(self.features[objects], self.names[objects], self.pictures[objects], members, self.facts)

    def picture_count(self, concept: str) -> int:
        return len(np.unique(self.pictures[self.members[concept]]))

    def negative_weights(self, concept: str, relative_share: float, among: np.ndarray | bool = True) -> np.ndarray:
        """[objects]: the chance of each to be drawn as a negative: a close relative, clutter, or any other."""
        others = ~self.members[concept] & among
        groups = (self.relatives(concept, among), others & ~self.in_domain, others & self.in_domain)
        shares = (relative_share, CLUTTER_SHARE, 1 - relative_share - CLUTTER_SHARE)
        weights = sum(share * group / max(group.sum(), 1) for share, group in zip(shares, groups, strict=True))
        return np.asarray(weights / max(np.sum(weights), 1e-9))

    def relatives(self, concept: str, among: np.ndarray | bool = True) -> np.ndarray:
        """The other objects under the nearest parent or attribute that has more than the concept's own."""
        relatives, parents = np.zeros_like(self.in_domain), {concept}
        while parents and not relatives.any():
            parents = {parent for child, _, parent in self.facts if child in parents}
            for name in parents.union(child for child, _, parent in self.facts if parent in parents):
                relatives |= self.members.get(name, False) & ~self.members[concept] & among
        return relatives
