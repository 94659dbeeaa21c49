"""FALCON-G and FALCON-R: sample candidates from a prior, update each by the two graphs, and select one."""

from abc import abstractmethod

import networkx as nx
import numpy as np
import torch
from torch import Tensor

from blicket.engine.measures import Measure
from blicket.learners.falcon.base import PaperLearner
from blicket.learners.falcon.messages import GraphNetwork
from blicket.learners.falcon.priors import DirichletPrior, GaussianPrior
from blicket.learners.falcon.support import EXAMPLE, RELATIVES, Nodes, Support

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
        edges = [(kind, place) for kind, nodes in support.items() for place in range(nodes.present.shape[1])]
        edges = [edges[number] for number in random.permutation(len(edges))]
        if not self.training or random.random() < 0.5:
            edges.sort(key=lambda edge: edge[0] == EXAMPLE)
        return [{kind: Nodes(*(part[:, place, None] for part in support[kind]))} for kind, place in edges]
