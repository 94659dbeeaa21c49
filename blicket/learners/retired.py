"""The retired kind of model for photographs, whose words are calibrated boxes.

No recipe makes one, but users' knowledge bases and folders hold them. They must keep their answers, so this is frozen.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.common.lazy import lazy_imports
from blicket.learners.calibrated import BOX_SLOPE, CalibratedBox, centres
from blicket.learners.known import KnownWords
from blicket.learners.learner import BaseLearner, distance_cap
from blicket.ontology.embeddings import Embedding
from blicket.ontology.history import Origin

with lazy_imports(__name__):
    import networkx as nx

# Hyponyms need no place here: their own embeddings already count for the concept.
EDGE_TYPES = ("hypernym", "same_kind")
MAX_SHOTS = 5  # in training; further examples still improve the mean
HIDDEN = 32
SHAPE_SIZE = 3
RIVAL_RATIO = 0.7  # see `distance_cap`


class Projection(nn.Module):
    """Centres, whitens and normalises, so that unrelated objects lie at right angles on the unit sphere."""

    mean: Tensor
    weight: Tensor

    def __init__(self, mean: Tensor, weight: Tensor) -> None:
        """`mean` is [views, features of a view], `weight` [features, dim]."""
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("weight", weight)

    def forward(self, features: Tensor) -> Tensor:
        """[..., features] to [..., dim]"""
        views = normalize(features.unflatten(-1, self.mean.shape), dim=-1) - self.mean
        return CalibratedBox().embed(normalize(views.flatten(-2) @ self.weight, dim=-1))


class GraphLearner(BaseLearner):
    """Starts at the examples' mean, and moves towards or away from the relatives of each type.

    Its network sees only similarities, never coordinates. So it has few weights, learns nothing about
    particular concepts, and carries over to new ones.
    """

    name, measure_names = "graph", ("box",)

    def __init__(self, projection: Projection) -> None:
        super().__init__(CalibratedBox(), projection.weight.shape[1])
        types = len(EDGE_TYPES)
        self.focus = nn.Parameter(torch.ones(types, 1))
        output = nn.Linear(HIDDEN, 2 * types + SHAPE_SIZE)
        nn.init.zeros_(output.weight)
        nn.init.zeros_(output.bias)
        self.network = nn.Sequential(nn.Linear(2 + 4 * types, HIDDEN), nn.Tanh(), output)

    @classmethod
    def for_weights(cls, settings: Mapping[str, Any], weights: Mapping[str, Tensor]) -> tuple[nn.Module, Self]:
        projection = Projection(weights["projection.mean"], weights["projection.weight"])
        return projection, cls(projection)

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

    def compete(
        self, table: Tensor, points: Tensor, embeddings: Sequence[Embedding], vectors: Tensor, known: KnownWords
    ) -> Tensor:
        """A taught word gives up what is much nearer to a rival."""
        for column, centre, (concept, origin, _) in zip(table.T, centres(vectors)[:, None], embeddings, strict=True):
            if origin is Origin.TAUGHT and (rivals := _rivals(known, concept)):
                column.clamp_(max=distance_cap(points, centre, centres(known.vectors(rivals)), RIVAL_RATIO))
            if (denied := known.counter_examples(concept)) is not None:
                column.clamp_(max=distance_cap(points, centre, denied))
        return table


def _rivals(known: KnownWords, concept: int) -> list[Embedding]:
    by_word = known.cached(_one_for_each_word, known)
    return [by_word[word] for word in known.graph.rivals(concept, known.taught) if word in by_word]


def _one_for_each_word(known: KnownWords) -> dict[int, Embedding]:
    """Its taught embedding, or else its first."""
    first = {embedding.concept: embedding for embedding in reversed(known.embeddings)}
    return first | {embedding.concept: embedding for embedding in known.embeddings if embedding.origin is Origin.TAUGHT}


def shaped_embedding(direction: Tensor, shape: Tensor) -> Tensor:
    """[..., dim] and [..., SHAPE_SIZE] to [..., 2 * dim + 2].

    `shape` holds the box's width, the sharpness of the decision, and its threshold, in units that
    depend neither on each other nor on `dim`, and in which zeros are a fair first guess.
    """
    dim = direction.shape[-1]
    width, sharpness, threshold = shape.expand(*direction.shape[:-1], -1).split(1, -1)
    spread = math.sqrt(2 / dim)  # between two unrelated points, in one coordinate
    z = 1.5 * width.sigmoid()
    # What the measure takes from an unrelated point: its slope at a side, times the mean distance outside.
    outside = 2 * spread * ((-z * z / 2).exp() / math.sqrt(2 * math.pi) - z * torch.special.ndtr(-z))
    gain = 15 * sharpness.exp()
    half_widths = (z * spread).expand_as(direction)
    scale, bias = gain / (BOX_SLOPE * dim * outside), gain * (0.8 + threshold / 5)
    return torch.cat([normalize(direction, dim=-1), half_widths, scale, bias], -1)


def read_graph(graph: nx.DiGraph, dim: int) -> tuple[Tensor, Tensor]:
    """The relatives' centres [relatives, dim] and their edges [types, relatives]."""
    neighbours = graph[graph.graph["concept"]]
    embeddings = np.array([graph.nodes[node]["embedding"] for node in neighbours], np.float32).reshape(-1, 2 * dim + 2)
    edges = [[edge["type"] == edge_type for edge in neighbours.values()] for edge_type in EDGE_TYPES]
    return centres(torch.from_numpy(embeddings)), torch.tensor(edges, dtype=torch.bool)
