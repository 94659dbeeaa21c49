"""What FALCON's learners and its concept-centric baselines share."""

from abc import ABC, abstractmethod

import networkx as nx
import torch
from torch import Tensor, nn

from blicket.engine.measures import Box, Measure, VectorMeasure, find_measure
from blicket.errors import BlicketError
from blicket.learners.falcon.messages import GraphNetwork
from blicket.learners.falcon.support import EXAMPLE, VALUE, Nodes, Support, read_graph


class PaperLearner(nn.Module, ABC):
    spread: Tensor
    """Of a known concept's numbers. The networks work in this unit, so that one setting suits every measure."""
    typical: Tensor
    """A known box's mean half-width, or a known vector's mean length."""

    def __init__(self, measure: str | Measure = "box", dim: int = 100) -> None:
        super().__init__()
        self.measure, self.dim = find_measure(measure), dim
        if not isinstance(self.measure, Box | VectorMeasure):
            raise BlicketError("FALCON's learners take the measure box, hyperplane, hypercone or halfspace.")
        self._is_box = isinstance(self.measure, Box)
        self._width = dim * (1 + self._is_box)
        self.register_buffer("spread", torch.tensor(0.1 if self._is_box else 1.0))
        self.register_buffer("typical", torch.tensor(0.1 if self._is_box else 1.0))
        self.attribute = GraphNetwork([VALUE], dim, self._is_box)

    def forward(self, support: Support) -> Tensor:
        """[episodes, width]"""
        return self._learn(self._prepared(support)) * self.spread

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        if not len(examples):
            raise BlicketError("A new concept needs an example.")
        return self.forward(self._read(examples, graph))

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
