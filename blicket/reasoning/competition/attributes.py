"""For an attribute space: at most one holds of the words that are about the same one attribute."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

import torch
from torch import Tensor

from blicket.learners.attributes import WIDTH, narrow_attributes
from blicket.learners.embeddings import centres, logit_table
from blicket.models.kinds import AttributeModel
from blicket.ontology.knowledge import Embedding
from blicket.reasoning.competition.base import Competition, Unopposed, agreement, ceiling, stacked


class Exclusion(Competition[AttributeModel]):
    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        places = {vector: place for place, vector in enumerate(self._distinct)}
        table = self._score_all(points)[:, [places[embedding.vector.tobytes()] for embedding in embeddings]]
        for column, vector, embedding in zip(table.T, stacked(embeddings, points), embeddings, strict=True):
            if (denied := self._counter_examples(embedding.concept)) is not None:
                own = narrow_attributes(vector).repeat_interleave(WIDTH)
                column.clamp_(max=ceiling(points[:, own], centres(vector)[own], denied[:, own]))
        return table

    def unopposed(self, embeddings: Sequence[Embedding]) -> Unopposed:
        words = {self._distinct[embedding.vector.tobytes()].concept for embedding in embeddings}
        as_one = [embedding for embedding in self._distinct.values() if embedding.concept in words]
        return Unopposed(partial(logit_table, embeddings=self._stacked(as_one)))

    def prior(self, size: int) -> float:
        return 0

    def same_value(self, points: Tensor, logits: Tensor, values: Sequence[Embedding], pairs: Tensor) -> Tensor:
        """Where no word names either object's value, the learned relation decides."""
        named = torch.cat([logits.sigmoid(), 1 - logits.sigmoid().sum(-1, keepdim=True).clamp(max=1)], -1)
        named = named / named.sum(-1, keepdim=True)
        attributes = narrow_attributes(stacked(values, points)).any(0)
        alike: Tensor = self._model.sameness(points, *pairs)[:, attributes].amin(-1).sigmoid()
        return agreement(named[:, :-1], pairs) + agreement(named[:, -1:], pairs) * alike

    def meaning(self, embeddings: Sequence[Embedding]) -> object:
        return frozenset(embedding.vector.tobytes() for embedding in embeddings)

    @cached_property
    def _distinct(self) -> dict[bytes, Embedding]:
        return {embedding.vector.tobytes(): embedding for embedding in reversed(self._knowledge.all_embeddings())}

    def _score_all(self, points: Tensor) -> Tensor:
        """The log odds [objects, distinct embeddings]. Those of one word compete as one."""
        distinct = self._distinct
        vectors = stacked([*distinct.values()], points)
        table, narrow = logit_table(points, vectors), narrow_attributes(vectors)
        words = torch.tensor([embedding.concept for embedding in distinct.values()], device=points.device)
        for members in (narrow & (narrow.sum(-1, keepdim=True) == 1)).T:
            rivals, places = words[members].unique(return_inverse=True)
            best = table.new_full((len(points), len(rivals)), -math.inf)
            best.scatter_reduce_(1, places.expand(len(points), -1), table[:, members], "amax")
            table[:, members] = _against_the_rest(best)[:, places]
        return table


def _against_the_rest(logits: Tensor) -> Tensor:
    """[objects, values]: each one's log odds against all the others and "none of them", whose own are 0."""
    none = logits.new_zeros(len(logits), 1)
    before = torch.cat([none, logits], -1).logcumsumexp(-1)[:, :-1]
    after = torch.cat([none - math.inf, logits.flip(-1)], -1).logcumsumexp(-1)[:, :-1].flip(-1)
    return logits - before.logaddexp(after)
