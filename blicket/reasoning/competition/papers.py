"""For models with one of FALCON's learners: a word holds as far as its measure says, but for its counter-examples."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn.functional import normalize

from blicket.engine.backends import score_all
from blicket.engine.segments import log_odds
from blicket.models.kinds import PaperModel
from blicket.ontology.knowledge import Embedding
from blicket.reasoning.competition.base import Competition, Unopposed, ceiling, stacked


class Independence(Competition[PaperModel]):
    def logits(self, points: Tensor, embeddings: Sequence[Embedding]) -> Tensor:
        vectors = stacked(embeddings, points)
        table = self.unopposed(embeddings).logits(points)
        for column, vector, embedding in zip(table.T, vectors, embeddings, strict=True):
            if (denied := self._counter_examples(embedding.concept)) is not None:
                centre = normalize(vector[: points.shape[1]], dim=-1)  # a box's centre, or the vector itself
                column.clamp_(max=ceiling(normalize(points), centre, normalize(denied)))
        return table

    def unopposed(self, embeddings: Sequence[Embedding]) -> Unopposed:
        measure, vectors = self._model.measure, self._stacked(embeddings)
        return Unopposed(lambda points: log_odds(score_all(measure, points, vectors)))
