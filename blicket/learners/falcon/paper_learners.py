"""FALCON-G and FALCON-R, their learned priors (A.3), and the baselines that need no candidates (A.8).

FALCON samples candidates from a prior, updates each by two graphs, and selects one. The draws come from numpy, so
that the host's generator is left alone.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet, Normal
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pack_padded_sequence

from blicket.common.lazy import lazy_imports
from blicket.engine.measures import MEASURES, Box, Measure, VectorMeasure
from blicket.errors import BlicketError
from blicket.learners.falcon.graph_network import EXAMPLE, RELATIVES, VALUE, GraphNetwork, Nodes, Support, read_graph
from blicket.learners.falcon.space import ObjectSpace
from blicket.learners.known import KnownWords
from blicket.learners.learner import BaseLearner, distance_cap
from blicket.ontology.embeddings import Embedding

with lazy_imports(__name__):
    import networkx as nx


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
        """In units of `spread`. An example is as wide as a concept."""

    def _read(self, examples: Tensor, graph: nx.DiGraph) -> Support:
        if examples.shape[1:] != (self.dim,):
            raise BlicketError(f"`examples` must have the shape [examples, {self.dim}], not {list(examples.shape)}.")
        return read_graph(graph, examples, self._width)

    def _prepared(self, support: Support) -> Support:
        nodes = dict(support)
        if self._is_box and EXAMPLE in nodes:
            points, present = nodes[EXAMPLE]
            nodes[EXAMPLE] = Nodes(torch.cat([points, torch.full_like(points, Box.OBJECT_HALF_WIDTH)], -1), present)
        return {kind: Nodes(rows / self.spread, present) for kind, (rows, present) in nodes.items()}

    def _as_star(self, support: Support) -> Support:
        """For learners that read only the new concept's own edges, a Type-II graph's values become one node."""
        nodes = dict(support)
        if values := nodes.pop(VALUE, None):
            attribute = self.attribute(torch.zeros_like(values.rows[:, :1]), {VALUE: values})
            nodes["attribute"] = Nodes(attribute, values.present.any(-1, keepdim=True))
        return nodes


THINNEST = 1e-3


class DirichletPrior(nn.Module):
    """In each dimension, a box cuts the unit interval into three parts: below it, above it, and itself."""

    def __init__(self) -> None:
        super().__init__()
        self.log_concentration = nn.Parameter(torch.tensor(Box.DIRICHLET).log())

    def sample(self, count: int, dim: int, random: np.random.Generator) -> Tensor:
        parts = random.dirichlet(self.log_concentration.exp().tolist(), (count, dim))
        below, above, inside = self.log_concentration.new_tensor(parts).unbind(-1)
        return torch.cat([above - below, inside], -1) / 2

    def loss(self, boxes: Tensor) -> Tensor:
        """The mean negative log density of a dimension. What reaches out of the unit cube is cut off."""
        centres, halves = boxes.chunk(2, -1)
        parts = torch.stack([0.5 - centres - halves, 0.5 + centres - halves, 2 * halves], -1).clamp(min=THINNEST)
        return -Dirichlet(self.log_concentration.exp()).log_prob(parts / parts.sum(-1, keepdim=True)).mean()


class GaussianPrior(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.log_spread = nn.Parameter(torch.zeros(()))

    def sample(self, count: int, dim: int, random: np.random.Generator) -> Tensor:
        return self.log_spread.new_tensor(random.standard_normal((count, dim))) * self.log_spread.exp()

    def loss(self, vectors: Tensor) -> Tensor:
        return -Normal(0.0, self.log_spread.exp()).log_prob(vectors).mean()


CANDIDATES, TRAINING_CANDIDATES = 128, 4


class Falcon(PaperLearner):
    """After `eval()` the candidates are always the same, so a lesson gives the same embedding each time."""

    def __init__(self, measure: str | Measure = "box", dim: int = 100) -> None:
        super().__init__(measure, dim)
        self.prior = DirichletPrior() if self._is_box else GaussianPrior()
        self.concepts = GraphNetwork(RELATIVES, dim, self._is_box)
        self.examples = GraphNetwork([EXAMPLE], dim, self._is_box)

    def loss(self, known: Tensor) -> Tensor:
        return self.prior.loss(known)

    def settle(self, known: Tensor) -> None:
        super().settle(known)
        if isinstance(self.prior, GaussianPrior):
            self.prior.log_spread.data = self.spread.log()

    def _learn(self, support: Support) -> Tensor:
        examples, present = support[EXAMPLE]
        random = np.random.default_rng(int(torch.randint(2**31, ())) if self.training else 0)
        guesses = (
            self.prior.sample(TRAINING_CANDIDATES if self.training else CANDIDATES, self.dim, random) / self.spread
        )
        stars = self._stars(support, random)
        with torch.no_grad():  # only the chosen one has a gradient, so it goes through again
            candidates = self._updated(guesses.expand(len(examples), -1, -1), stars)
            # P(example | candidate). Under the paper's P(candidate | example), the largest box would always win.
            fits = self.measure.entailment(self.spread * candidates[:, :, None], self.spread * examples[:, None])
            chosen = (fits * present[:, None]).sum(-1).argmax(-1)
        return self._updated(guesses[chosen, None], stars)[:, 0]

    def _updated(self, candidates: Tensor, stars: list[Support]) -> Tensor:
        for star in stars:
            candidates = self.examples(self.concepts(candidates, star), star)
        return candidates

    @abstractmethod
    def _stars(self, support: Support, random: np.random.Generator) -> list[Support]:
        """The parts in which it takes in its neighbours."""


class FalconG(Falcon):
    """One graph network reads all the relatives, and another all the examples.

    Args:
        measure: "box", "hyperplane", "hypercone" or "halfspace".
        dim: The length of an object's point.

    >>> FalconG("box", dim=8).eval().predict(torch.zeros(2, 8), nx.DiGraph({"wug": {}}, concept="wug")).shape
    torch.Size([1, 16])
    """

    name = "falcon-g"

    def _stars(self, support: Support, random: np.random.Generator) -> list[Support]:
        return [support]


class FalconR(Falcon):
    """The same networks as recurrent cells, which read one edge at a time. Their state is the embedding.

    Args:
        measure: "box", "hyperplane", "hypercone" or "halfspace".
        dim: The length of an object's point.

    >>> FalconR("box", dim=8).eval().predict(torch.zeros(2, 8), nx.DiGraph({"wug": {}}, concept="wug")).shape
    torch.Size([1, 16])
    """

    name = "falcon-r"
    is_online = True

    def update(self, embeddings: Tensor, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        """What `predict` or `update` gave, in the light of further examples and edges alone. Either may be empty."""
        stars = self._stars(self._prepared(self._read(examples, graph)), np.random.default_rng(0))
        return self.spread * self._updated(embeddings[None] / self.spread, stars)[0]

    def _stars(self, support: Support, random: np.random.Generator) -> list[Support]:
        """Relatives come first, but for half of the training, so that it is ready for a fact that comes later."""
        support = self._as_star(support)
        edges = [(kind, place) for kind, nodes in support.items() for place in range(nodes.present.shape[1])]
        edges = [edges[number] for number in random.permutation(len(edges))]
        if not self.training or random.random() < 0.5:
            edges.sort(key=lambda edge: edge[0] == EXAMPLE)
        return [{kind: Nodes(*(part[:, place, None] for part in support[kind]))} for kind, place in edges]


HIDDEN = 96  # of each direction of an LSTM


class NsclGnn(PaperLearner):
    """The examples' "average", moved by the concept graph. Without relatives, it is a prototypical network.

    Args:
        measure: "box", "hyperplane", "hypercone" or "halfspace".
        dim: The length of an object's point.

    >>> NsclGnn("box", dim=8).eval().predict(torch.zeros(2, 8), nx.DiGraph({"wug": {}}, concept="wug")).shape
    torch.Size([1, 16])
    """

    name = "nscl-gnn"

    def __init__(self, measure: str | Measure = "box", dim: int = 100) -> None:
        super().__init__(measure, dim)
        self.concepts = GraphNetwork(RELATIVES, dim, self._is_box)

    def _learn(self, support: Support) -> Tensor:
        rows, present = support[EXAMPLE]
        points = rows[..., : self.dim].where(present[..., None], rows[:, :1, : self.dim])
        typical = self.typical / self.spread
        if self._is_box:
            low, high = points.amin(1), points.amax(1)
            average = torch.cat([(high + low) / 2, ((high - low) / 2).maximum(typical)], -1)
        else:
            average = typical * normalize((normalize(points, dim=-1) * present[..., None]).sum(1), dim=-1)
        moved: Tensor = self.concepts(average[:, None], support)
        return moved[:, 0]


class NsclLstm(PaperLearner):
    """One LSTM reads the examples, and another the relatives with their types.

    Args:
        measure: "box", "hyperplane", "hypercone" or "halfspace".
        dim: The length of an object's point.

    >>> NsclLstm("box", dim=8).eval().predict(torch.zeros(2, 8), nx.DiGraph({"wug": {}}, concept="wug")).shape
    torch.Size([1, 16])
    """

    name = "nscl-lstm"

    def __init__(self, measure: str | Measure = "box", dim: int = 100) -> None:
        super().__init__(measure, dim)
        self.examples, self.concepts = (
            nn.LSTM(size, HIDDEN, num_layers=2, bidirectional=True, batch_first=True)
            for size in (self._width, self._width + len(RELATIVES))
        )
        self.output = nn.Linear(4 * HIDDEN, self._width)

    def settle(self, known: Tensor) -> None:
        super().settle(known)
        self.output.bias.data = known.mean(0) / self.spread

    def _learn(self, support: Support) -> Tensor:
        support = self._as_star(support)
        examples = support[EXAMPLE]
        # A blank comes first, since a sequence cannot be empty.
        parts = [
            Nodes(examples.rows.new_zeros(len(examples.rows), 1, self.concepts.input_size), examples.present[:, :1])
        ]
        for kind, mark in zip(RELATIVES, torch.eye(len(RELATIVES)).to(examples.rows), strict=True):
            if kind in support:
                rows, present = support[kind]
                parts.append(Nodes(torch.cat([rows, mark.expand(*present.shape, -1)], -1), present))
        relatives = Nodes(*(torch.cat(part, 1) for part in zip(*parts, strict=True)))
        embeddings: Tensor = self.output(
            torch.cat([_read(self.examples, examples), _read(self.concepts, relatives)], -1)
        )
        return embeddings


def _read(lstm: nn.LSTM, nodes: Nodes) -> Tensor:
    """[episodes, 2 * HIDDEN]: the last state in each direction."""
    order = nodes.present.argsort(dim=1, descending=True, stable=True)
    rows = nodes.rows.take_along_dim(order[..., None], 1)
    _, (states, _) = lstm(
        pack_padded_sequence(rows, nodes.present.sum(1).cpu(), batch_first=True, enforce_sorted=False)
    )
    return torch.cat([*states[-2:]], -1)
