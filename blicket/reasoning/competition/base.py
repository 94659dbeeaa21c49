"""What every kind of model's words have in common. By default, any number of them may hold of a thing."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor

from blicket.learners.relations import PAIRS_AT_ONCE
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import Embedding, KnowledgeBase

CROWD = 10  # objects; beyond this, a scene's size no longer lowers each one's prior
SHARPNESS = 20  # of a ceiling
NEAREST = 0.01  # distances below this are rounding
DENIAL_RATIO = 0.85  # as in `ceiling`, for a counter-example

Kind = TypeVar("Kind", bound=Model)


class Unopposed(NamedTuple):
    """Some embeddings' log odds before any competition, which only lowers them. It outlives the transaction."""

    logits: Callable[[Tensor], Tensor]
    """[objects, dim] to [objects, embeddings]"""
    linear: tuple[Tensor, Tensor] | None = None
    """Weights [embeddings, dim] and biases [embeddings], if that is all that `logits` does."""


class Competition(ABC, Generic[Kind]):
    """It lives within one transaction."""

    def __init__(self, knowledge: KnowledgeBase, model: Kind, neighbourhoods: Neighbourhoods) -> None:
        self._knowledge, self._model, self._neighbourhoods = knowledge, model, neighbourhoods
        self._counter_examples = cache(self._find_counter_examples)

    @abstractmethod
    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        """[objects, embeddings]"""

    @abstractmethod
    def unopposed(self, embeddings: Sequence[Embedding]) -> Unopposed:
        """The highest of its log odds is never below the highest of these embeddings' `logits`."""

    def prior(self, size: int) -> float:
        """What is added to an object's log odds in a scene of this size.

        Words are calibrated on one object at even odds. This keeps "is there one" at even odds among several.
        """
        return math.log(2 ** (1 / min(size, CROWD)) - 1)

    def same_value(self, points: Tensor, logits: Tensor, values: Sequence[Embedding], pairs: Tensor) -> Tensor:
        """`logits` [objects, values] to the probability that each of `pairs` [2, pairs] has the same value."""
        return agreement(logits.softmax(-1), pairs)

    def meaning(self, embeddings: Sequence[Embedding]) -> object:
        """Equal for two words of one meaning, which must not split an answer between them."""
        return object()

    def _stacked(self, embeddings: Sequence[Embedding]) -> Tensor:
        return stacked(embeddings, torch.empty(0, device=self._model.device, dtype=torch.float32))

    def _find_counter_examples(self, concept: int) -> Tensor | None:
        """[counter-examples, dim]. What is no vireo is no kind of vireo either."""
        denied = self._denied and self._denied.keys() & self._neighbourhoods.lineage(concept)
        return self._model.embed(np.stack(self._knowledge.examples.counter_features(denied))) if denied else None

    @cached_property
    def _denied(self) -> dict[int, int]:
        return self._knowledge.examples.denied()


def ceiling(points: Tensor, centre: Tensor, rivals: Tensor, ratio: float = DENIAL_RATIO) -> Tensor:
    """The highest log odds [objects] that `rivals` [rivals, dim] leave to a word at `centre` [dim].

    It is a toss-up where the distance to a rival is `ratio` times that to the word.
    """
    distances = torch.cdist(points, torch.cat([centre[None], rivals]), compute_mode="donot_use_mm_for_euclid_dist")
    theirs, own = distances[:, 1:].amin(-1).clamp(min=NEAREST), distances[:, 0].clamp(min=NEAREST)
    return SHARPNESS * (theirs / own / ratio).log()


def agreement(chances: Tensor, pairs: Tensor) -> Tensor:
    parts = pairs.split(PAIRS_AT_ONCE, 1)
    return torch.cat([(chances.index_select(0, one) * chances.index_select(0, other)).sum(-1) for one, other in parts])


def stacked(embeddings: Sequence[Embedding], like: Tensor) -> Tensor:
    return like.new_tensor(np.stack([embedding.vector for embedding in embeddings]))
