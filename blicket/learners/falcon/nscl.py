"""The baselines that predict an embedding at once, without candidates (A.8)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.nn.utils.rnn import pack_padded_sequence

from blicket.engine.measures import Measure
from blicket.learners.falcon.base import PaperLearner
from blicket.learners.falcon.messages import GraphNetwork
from blicket.learners.falcon.support import EXAMPLE, RELATIVES, Nodes, Support

HIDDEN = 96  # of each direction of an LSTM


class NsclGnn(PaperLearner):
    """The examples' "average", moved by the concept graph. Without relatives, it is a prototypical network.

    Args:
        measure: "box", "hyperplane", "hypercone" or "halfspace".
        dim: The length of an object's point.

    >>> import networkx as nx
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

    >>> import networkx as nx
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
