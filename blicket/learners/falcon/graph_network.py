"""FALCON's graph network (A.4) and its input: the graph around a new concept. Known concepts do not move."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError

with lazy_imports(__name__):
    import networkx as nx

RELATIVES = ("hypernym", "hyponym", "same_kind", "attribute")
VALUE, EXAMPLE = "value", "example"


class Nodes(NamedTuple):
    rows: Tensor
    """[episodes, nodes, width]"""
    present: Tensor
    """[episodes, nodes]"""

    @staticmethod
    def padded(groups: Sequence[Tensor]) -> Nodes:
        rows = pad_sequence([*groups], batch_first=True)
        return Nodes(rows, (torch.arange(rows.shape[1]) < torch.tensor([*map(len, groups)])[:, None]).to(rows.device))


Support = Mapping[str, Nodes]
"""The new concept's neighbours, by the type of their edge. A type that no episode has is left out.

In a Type-II graph, the values of its attribute stand under VALUE.
"""


def batch(episodes: Sequence[Mapping[str, Tensor]]) -> Support:
    """Each episode has [nodes, width] for some types."""
    found = {kind: rows for episode in episodes for kind, rows in episode.items() if len(rows)}
    return {kind: Nodes.padded([episode.get(kind, found[kind][:0]) for episode in episodes]) for kind in sorted(found)}


def read_graph(graph: nx.DiGraph, examples: Tensor, width: int) -> Support:
    """An edge of the type "attribute" leads to a node without an embedding, and that one's edges to its values."""
    nodes: dict[str, list[Tensor]] = {}
    for _, node, kind in graph.edges(graph.graph["concept"], data="type"):
        if kind not in RELATIVES:
            raise BlicketError(f"An edge's type must be one of {', '.join(RELATIVES)}, not {kind!r}.")
        for member in graph[node] if kind == "attribute" else [node]:
            row = graph.nodes[member].get("embedding", ())
            row = row.to(examples) if isinstance(row, Tensor) else examples.new_tensor(row)
            if row.shape != (width,):
                raise BlicketError(f"The node {member!r} needs an `embedding` of {width} numbers.")
            nodes.setdefault(VALUE if kind == "attribute" else kind, []).append(row)
    return batch([{EXAMPLE: examples, **{kind: torch.stack(rows) for kind, rows in nodes.items()}}])


LAYERS = 2
BOX_HIDDEN, BOX_MESSAGE = 20, 10


class Layer(nn.Module):
    """Embeddings are [..., groups, channels] in here. A box's dimensions are groups, which share the weights."""

    def __init__(self, kinds: Sequence[str], channels: int, hidden: int, message: int) -> None:
        super().__init__()
        # A linear map of a pair is the sum of two maps, so each candidate and each neighbour is mapped once.
        self.senders = nn.ModuleDict({kind: nn.Linear(channels, hidden) for kind in kinds})
        self.receivers = nn.ModuleDict({kind: nn.Linear(channels, hidden, bias=False) for kind in kinds})
        self.messages = nn.ModuleDict({kind: nn.Linear(hidden, message) for kind in kinds})
        self.update = nn.Sequential(nn.Linear(channels + message, hidden), nn.ReLU(), nn.Linear(hidden, 2 * channels))

    def forward(self, nodes: Tensor, neighbours: Support) -> Tensor:
        """`nodes` is [episodes, candidates, groups, channels]. One without neighbours stays as it is.

        The neighbours' rows are [episodes, neighbours, candidates or 1, groups, channels].
        """
        messages, owners = [], []
        for kind, (rows, present) in neighbours.items():
            owners.append(present.nonzero()[:, 0])
            own = self.receivers[kind](nodes).index_select(0, owners[-1])
            messages.append(self.messages[kind]((own + self.senders[kind](rows[present])).relu_()))
        owner = torch.cat(owners)
        by_episode = torch.cat(messages)[owner.argsort()].split(owner.bincount().tolist())
        reached = owner.unique()
        pooled = torch.stack([own.amax(0) for own in by_episode if len(own)])
        gates, steps = self.update(torch.cat([nodes[reached], pooled], -1)).chunk(2, -1)
        return nodes.index_add(0, reached, gates.sigmoid() * steps)


class GraphNetwork(nn.Module):
    def __init__(self, kinds: Sequence[str], dim: int, is_box: bool) -> None:
        super().__init__()
        self._kinds, self._channels = kinds, 2 if is_box else dim
        sizes = (BOX_HIDDEN, BOX_MESSAGE) if is_box else (2 * dim, dim)
        self.layers = nn.ModuleList(Layer(kinds, self._channels, *sizes) for _ in range(LAYERS))

    def forward(self, candidates: Tensor, support: Support) -> Tensor:
        """[episodes, candidates, width], moved by the neighbours whose types it knows."""
        neighbours = {
            kind: nodes._replace(rows=self._grouped(nodes.rows)[:, :, None])
            for kind, nodes in support.items()
            if kind in self._kinds and nodes.present.any()
        }
        moved = self._grouped(candidates)
        if VALUE in support and "attribute" in self._kinds:
            moved = self._through_attribute(moved, neighbours, support[VALUE])
        elif neighbours:
            for layer in self.layers:
                moved = layer(moved, neighbours)
        return moved.mT.flatten(-2)

    def _through_attribute(self, concept: Tensor, neighbours: Support, values: Nodes) -> Tensor:
        """A Type-II graph (C.2), where the attribute is a node whose hyponyms are its values and the new concept.

        It has no embedding, so it starts at zero. All nodes of a layer are updated at once, so the values reach the
        attribute in the first layer, and the new concept only in the second.
        """
        first, second = self.layers
        blank, linked = torch.zeros_like(concept), values.present.any(1, keepdim=True)
        rows = self._grouped(values.rows)[:, :, None].expand(-1, -1, *concept.shape[1:])
        hyponyms = Nodes(torch.cat([rows, concept[:, None]], 1), torch.cat([values.present, linked], 1))
        attribute = first(blank, {"hyponym": hyponyms})
        for layer, state in ((first, blank), (second, attribute)):
            concept = layer(concept, {**neighbours, "attribute": Nodes(state[:, None], linked)})
        return concept

    def _grouped(self, embeddings: Tensor) -> Tensor:
        return embeddings.unflatten(-1, (self._channels, -1)).mT.contiguous()
