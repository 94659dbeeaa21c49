"""What a batch of new concepts is learned from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import networkx as nx
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from blicket.errors import BlicketError

RELATIVES = ("hypernym", "hyponym", "same_kind", "attribute")
VALUE, EXAMPLE = "value", "example"


class Nodes(NamedTuple):
    rows: Tensor
    """[episodes, nodes, width]"""
    present: Tensor
    """[episodes, nodes]"""

    @staticmethod
    def padded(groups: Sequence[Tensor]) -> "Nodes":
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
