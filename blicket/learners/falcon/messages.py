"""FALCON's graph network (A.4), on a star whose centre is the new concept. Known concepts do not move."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from blicket.learners.falcon.support import Support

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
        """`nodes` is [episodes, candidates, groups, channels]. One without neighbours stays as it is."""
        messages, owners = [], []
        for kind, (rows, present) in neighbours.items():
            owners.append(present.nonzero()[:, 0])
            own = self.receivers[kind](nodes).index_select(0, owners[-1])
            messages.append(self.messages[kind]((own + self.senders[kind](rows[present])[:, None]).relu_()))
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
            kind: nodes._replace(rows=self._grouped(nodes.rows))
            for kind, nodes in support.items()
            if kind in self._kinds and nodes.present.any()
        }
        moved = self._grouped(candidates)
        for layer in self.layers if neighbours else ():
            moved = layer(moved, neighbours)
        return moved.mT.flatten(-2)

    def _grouped(self, embeddings: Tensor) -> Tensor:
        return embeddings.unflatten(-1, (self._channels, -1)).mT.contiguous()
