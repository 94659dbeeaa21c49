"""What FALCON's learners and its concept-centric baselines share."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import networkx as nx
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.engine.measures import MEASURES, Box, Measure, VectorMeasure
from blicket.errors import BlicketError
from blicket.learners.falcon.messages import GraphNetwork
from blicket.learners.falcon.space import ObjectSpace
from blicket.learners.falcon.support import EXAMPLE, VALUE, Nodes, Support, read_graph
from blicket.learners.known import KnownWords
from blicket.learners.learner import BaseLearner, distance_cap
from blicket.ontology.knowledge import Embedding


class PaperLearner(BaseLearner):
    """As in the paper, words have no rivals: each holds as far as its measure says, but for its counter-examples."""

    measure_names = tuple(MEASURES)
    spread: Tensor
    """Of a known concept's numbers. The networks work in this unit, so that one setting suits every measure."""
    typical: Tensor
    """A known box's mean half-width, or a known vector's mean length."""

    def __init__(self, measure: str | Measure = "box", dim: int = 100) -> None:
        super().__init__(measure, dim)
        if not isinstance(self.measure, Box | VectorMeasure):
            raise BlicketError("FALCON's learners take the measure box, hyperplane, hypercone or halfspace.")
        self._is_box = isinstance(self.measure, Box)
        self._width = dim * (1 + self._is_box)
        self.register_buffer("spread", torch.tensor(0.1 if self._is_box else 1.0))
        self.register_buffer("typical", torch.tensor(0.1 if self._is_box else 1.0))
        self.attribute = GraphNetwork([VALUE], dim, self._is_box)

    @classmethod
    def for_weights(cls, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[nn.Module, Self]:
        dim, views = weights["projection.views"].shape
        learner = cls(settings["measure"], dim)
        return ObjectSpace(learner.measure, len(weights["projection.mean"]), dim, views), learner

    def forward(self, support: Support) -> Tensor:
        """[episodes, width]"""
        return self._learn(self._prepared(support)) * self.spread

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        if not len(examples):
            raise BlicketError("A new concept needs an example.")
        return self.forward(self._read(examples, graph))

    def compete(
        self, table: Tensor, points: Tensor, embeddings: Sequence[Embedding], vectors: Tensor, known: KnownWords
    ) -> Tensor:
        directions = normalize(vectors[:, None, : self.dim], dim=-1)  # of a box's centre, or of the vector itself
        for column, direction, embedding in zip(table.T, directions, embeddings, strict=True):
            if (denied := known.counter_examples(embedding.concept)) is not None:
                column.clamp_(max=distance_cap(normalize(points), direction, normalize(denied)))
        return table

    def loss(self, known: Tensor) -> Tensor:
        """Its own term in meta-training, given the pretrained embeddings [episodes, width]."""
        return known.new_zeros(())

    @torch.no_grad()
    def settle(self, known: Tensor) -> None:
        """Before meta-training, with the pretrained embeddings [concepts, width]."""
        self.spread = known.square().mean().sqrt()
        self.typical = known[:, self.dim :].mean() if self._is_box else known.norm(dim=-1).mean()

    @abstractmethod
    def _learn(self, support: Support) -> Tensor:
        """In units of `spread`. An example is as wide as a concept, and a Type-II graph's attribute is one node."""

    def _read(self, examples: Tensor, graph: nx.DiGraph) -> Support:
        if examples.shape[1:] != (self.dim,):
            raise BlicketError(f"`examples` must have the shape [examples, {self.dim}], not {list(examples.shape)}.")
        return read_graph(graph, examples, self._width)

    def _prepared(self, support: Support) -> Support:
        nodes = dict(support)
        if self._is_box and EXAMPLE in nodes:
            points, present = nodes[EXAMPLE]
            nodes[EXAMPLE] = Nodes(torch.cat([points, torch.full_like(points, Box.OBJECT_HALF_WIDTH)], -1), present)
        nodes = {kind: Nodes(rows / self.spread, present) for kind, (rows, present) in nodes.items()}
        if values := nodes.pop(VALUE, None):
            attribute = self.attribute(torch.zeros_like(values.rows[:, :1]), {VALUE: values})
            nodes["attribute"] = Nodes(attribute, values.present.any(-1, keepdim=True))
        return nodes
