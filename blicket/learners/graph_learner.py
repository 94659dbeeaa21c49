"""The learner of models whose words are calibrated boxes. Files that have it bring its weights."""

import networkx as nx
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.learners.embeddings import SHAPE_SIZE, centres, shaped_embedding

# Hyponyms need no place here: their own embeddings already count for the concept.
EDGE_TYPES = ("hypernym", "same_kind")
MAX_SHOTS = 5  # in training; further examples still improve the mean
HIDDEN = 32


class GraphLearner(nn.Module):
    """Starts at the examples' mean, and moves towards or away from the relatives of each type.

    Its network sees only similarities, never coordinates. So it has few weights, learns nothing about
    particular concepts, and carries over to new ones.
    """

    def __init__(self) -> None:
        super().__init__()
        types = len(EDGE_TYPES)
        self.focus = nn.Parameter(torch.ones(types, 1))
        output = nn.Linear(HIDDEN, 2 * types + SHAPE_SIZE)
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.network = nn.Sequential(nn.Linear(2 + 4 * types, HIDDEN), nn.Tanh(), output)

    def forward(self, mean: Tensor, shots: Tensor, relatives: Tensor, edges: Tensor) -> Tensor:
        """Embeddings [episodes, 2 * dim + 2].

        `mean` [episodes, dim] is that of `shots` [episodes] examples. `relatives` [episodes, relatives, dim]
        holds centres, and `edges` [episodes, types, relatives] which of them are related in each way.
        """
        direction = normalize(mean, dim=-1)
        similarity = (relatives @ direction[..., None]).mT
        # Of each type, two summaries: of all the relatives, and of those most like the examples.
        evenly = edges / edges.sum(-1, keepdim=True).clamp(min=1)
        nearest = (10 * self.focus * similarity).masked_fill(~edges, -1e4).softmax(-1) * edges
        summaries = torch.cat([evenly, nearest], 1) @ relatives
        evidence = [
            shots.clamp(max=MAX_SHOTS).log()[:, None],
            4 * (1 - mean.norm(dim=-1, keepdim=True)),  # how much the examples differ
            edges.any(-1),
            summaries[:, : len(EDGE_TYPES)].norm(dim=-1),
            2 * (summaries @ direction[..., None]).squeeze(-1),
        ]
        pulls, shape = self.network(torch.cat(evidence, -1)).split([summaries.shape[1], SHAPE_SIZE], -1)
        return shaped_embedding(direction + (pulls[..., None] * summaries).sum(1), shape)

    @torch.no_grad()
    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        relatives, edges = (tensor.to(examples.device) for tensor in read_graph(graph, examples.shape[-1]))
        return self.forward(examples.mean(0)[None], examples.new_tensor([len(examples)]), relatives[None], edges[None])


def read_graph(graph: nx.DiGraph, dim: int) -> tuple[Tensor, Tensor]:
    """The relatives' centres [relatives, dim] and their edges [types, relatives]."""
    neighbours = graph[graph.graph["concept"]]
    embeddings = np.array([graph.nodes[node]["embedding"] for node in neighbours], np.float32).reshape(-1, 2 * dim + 2)
    edges = [[edge["type"] == edge_type for edge in neighbours.values()] for edge_type in EDGE_TYPES]
    return centres(torch.from_numpy(embeddings)), torch.tensor(edges, dtype=torch.bool)
