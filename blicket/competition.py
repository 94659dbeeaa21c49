"""How the words of a knowledge base bear on each other, when they are scored on the same objects."""

import math
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from blicket.learners.attributes import narrow_attributes
from blicket.learners.embeddings import centres, logit_table
from blicket.models.kinds import AttributeModel
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import Embedding, KnowledgeBase, Origin

CROWD = 10  # objects; beyond this, a scene's size no longer lowers each one's prior
# A word is a toss-up for an object whose distance to a rival is this share of its distance to the word.
RIVALRY_RATIO, RIVALRY_SHARPNESS = 0.7, 20
NEAREST = 0.01  # distances below this are rounding


class Competition(Protocol):
    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        """[objects, embeddings]"""

    def prior(self, size: int) -> float:
        """What is added to an object's log odds in a scene of this size."""

    def same_value(self, points: Tensor, logits: Tensor, values: Sequence[Embedding]) -> Tensor:
        """For one scene, `logits` [objects, values] to the probability [objects, objects] of having the same value."""

    def meaning(self, embeddings: Sequence[Embedding]) -> object:
        """Equal for two words of one meaning, which must not split an answer between them."""


def competition(knowledge: KnowledgeBase, model: Model, neighbourhoods: Neighbourhoods) -> Competition:
    return Exclusion(knowledge, model) if isinstance(model, AttributeModel) else Rivalry(knowledge, neighbourhoods)


class Rivalry:
    """In photographs, any number of words may hold of a thing, but a taught one yields to its rivals."""

    def __init__(self, knowledge: KnowledgeBase, neighbourhoods: Neighbourhoods) -> None:
        self._knowledge, self._neighbourhoods = knowledge, neighbourhoods
        self._ceiling = cache(self._find_ceiling)

    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        table = logit_table(points, _stacked(embeddings, points))
        for place, embedding in enumerate(embeddings):
            if embedding.origin is Origin.TAUGHT:
                table[:, place].clamp_(max=self._ceiling(embedding.concept, points))
        return table

    def prior(self, size: int) -> float:
        """Words are calibrated on one object at even odds. This keeps "is there one" at even odds among several."""
        return math.log(2 ** (1 / min(size, CROWD)) - 1)

    def same_value(self, points: Tensor, logits: Tensor, values: Sequence[Embedding]) -> Tensor:
        return _agreement(logits.softmax(-1))

    def meaning(self, embeddings: Sequence[Embedding]) -> object:
        return object()

    def _find_ceiling(self, concept: int, points: Tensor) -> Tensor:
        """[objects]: the highest log odds that a taught concept's rivals leave it.

        From one example, a word covers all that looks broadly like it: the whole genus or, in an unfamiliar
        domain, the whole domain. It gives up what is much nearer to a rival.
        """
        others = self._neighbourhoods.rivals(concept, self._taught.keys())
        if not others:
            return points.new_full((len(points),), math.inf)
        vectors = [
            self._taught[word] if word in self._taught else self._knowledge.embeddings(word)[0]
            for word in (concept, *others)
        ]
        distances = torch.cdist(points, centres(points.new_tensor(np.stack(vectors)))).clamp(min=NEAREST)
        return RIVALRY_SHARPNESS * (distances[:, 1:].amin(-1) / distances[:, 0] / RIVALRY_RATIO).log()

    @cached_property
    def _taught(self) -> dict[int, np.ndarray]:
        return self._knowledge.taught_embeddings()


class Exclusion:
    """In an attribute space, at most one holds of the words that are about the same one attribute."""

    def __init__(self, knowledge: KnowledgeBase, model: AttributeModel) -> None:
        self._knowledge, self._model = knowledge, model
        self._columns = cache(self._score_all)

    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        return torch.stack([self._columns(points)[embedding.vector.tobytes()] for embedding in embeddings], -1)

    def prior(self, size: int) -> float:
        return 0

    def same_value(self, points: Tensor, logits: Tensor, values: Sequence[Embedding]) -> Tensor:
        """Where no word names either object's value, the learned relation decides."""
        named = torch.cat([logits.sigmoid(), 1 - logits.sigmoid().sum(-1, keepdim=True).clamp(max=1)], -1)
        named = named / named.sum(-1, keepdim=True)
        attributes = narrow_attributes(_stacked(values, points)).any(0)
        alike = self._model.sameness(points)[attributes].amin(0).sigmoid()
        return _agreement(named[:, :-1]) + _agreement(named[:, -1:]) * alike

    def meaning(self, embeddings: Sequence[Embedding]) -> object:
        return frozenset(embedding.vector.tobytes() for embedding in embeddings)

    def _score_all(self, points: Tensor) -> dict[bytes, Tensor]:
        """The log odds [objects] of each distinct embedding. Those of one word compete as one."""
        embeddings = self._knowledge.all_embeddings()
        distinct = {embedding.vector.tobytes(): embedding for embedding in reversed(embeddings)}
        vectors = _stacked([*distinct.values()], points)
        table, narrow = logit_table(points, vectors), narrow_attributes(vectors)
        words = torch.tensor([embedding.concept for embedding in distinct.values()], device=points.device)
        for members in (narrow & (narrow.sum(-1, keepdim=True) == 1)).T:
            rivals, places = words[members].unique(return_inverse=True)
            best = table.new_full((len(points), len(rivals)), -math.inf)
            best.scatter_reduce_(1, places.expand(len(points), -1), table[:, members], "amax")
            table[:, members] = _against_the_rest(best)[:, places]
        return dict(zip(distinct, table.T, strict=True))


def _against_the_rest(logits: Tensor) -> Tensor:
    """[objects, values]: each one's log odds against all the others and "none of them", whose own are 0."""
    none = logits.new_zeros(len(logits), 1)
    before = torch.cat([none, logits], -1).logcumsumexp(-1)[:, :-1]
    after = torch.cat([none - math.inf, logits.flip(-1)], -1).logcumsumexp(-1)[:, :-1].flip(-1)
    return logits - before.logaddexp(after)


def _agreement(chances: Tensor) -> Tensor:
    return chances @ chances.T


def _stacked(embeddings: Sequence[Embedding], like: Tensor) -> Tensor:
    return like.new_tensor(np.stack([embedding.vector for embedding in embeddings]))
