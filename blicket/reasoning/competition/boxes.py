"""For models whose words are calibrated boxes: a taught word gives up what is much nearer to a rival."""

from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from blicket.learners.embeddings import centres, logit_table
from blicket.models.kinds import BoxModel
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import Embedding
from blicket.reasoning.competition.base import Competition, Unopposed, ceiling, stacked

RIVALRY_RATIO = 0.7


class Rivalry(Competition[BoxModel]):
    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        vectors = stacked(embeddings, points)
        table = logit_table(points, vectors)
        for column, centre, (concept, origin, _) in zip(table.T, centres(vectors), embeddings, strict=True):
            if origin is Origin.TAUGHT and (rivals := self._rivals(concept)):
                column.clamp_(max=ceiling(points, centre, centres(points.new_tensor(np.stack(rivals))), RIVALRY_RATIO))
            if (denied := self._counter_examples(concept)) is not None:
                column.clamp_(max=ceiling(points, centre, denied))
        return table

    def unopposed(self, embeddings: Sequence[Embedding]) -> Unopposed:
        return Unopposed(partial(logit_table, embeddings=self._stacked(embeddings)))

    def _rivals(self, concept: int) -> list[np.ndarray]:
        return [
            vector
            for word in self._neighbourhoods.rivals(concept, self._taught.keys())
            for vector in ([self._taught[word]] if word in self._taught else self._knowledge.embeddings(word)[:1])
        ]

    @cached_property
    def _taught(self) -> dict[int, np.ndarray]:
        everything = self._knowledge.all_embeddings()
        return {concept: vector for concept, origin, vector in everything if origin is Origin.TAUGHT}
