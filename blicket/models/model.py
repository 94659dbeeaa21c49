"""A model at work: the frozen networks, and the small heads of which a knowledge base keeps a copy."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from blicket.errors import BlicketError
from blicket.learners.graph_learner import GraphLearner
from blicket.learners.projection import Projection
from blicket.learners.relations import RelationHead, as_shares
from blicket.perception.detectors.detr import DETR
from blicket.perception.encoder import DINOV2_SMALL, fingerprint
from blicket.perception.scenes import Perception

# What this release implements. Stored settings name it, so that other kinds can stand beside it.
PARTS = {"measure": "box", "learner": "graph"}


def make_settings(subject: str | None) -> dict[str, Any]:
    return {
        "detector": DETR,
        "encoder": DINOV2_SMALL,
        "features": fingerprint(DINOV2_SMALL),
        "subject": subject,
        **PARTS,
    }


def pack_heads(projection: Projection, learner: GraphLearner, relations: RelationHead | None = None) -> bytes:
    """With `relations`, the setting "learned_relations" lists their names in the head's order.

    The setting "converses" may give any of them a name for when it is turned around: {"wearing": "worn"}.
    """
    return safetensors.torch.save(_heads(projection, learner, relations).state_dict())


def _heads(projection: Projection, learner: GraphLearner, relations: RelationHead | None) -> nn.ModuleDict:
    heads = nn.ModuleDict({"projection": projection, "learner": learner})
    if relations is not None:
        heads["relations"] = relations
    return heads


def find_device(device: str | torch.device | None) -> torch.device:
    try:
        probe = torch.zeros(1, device=device or ("cuda" if torch.cuda.is_available() else "cpu"))
        probe.item()  # "meta" holds no numbers
        return probe.device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise BlicketError(f'Cannot use the device "{device}": {str(error).splitlines()[0]}') from None


class Model:
    def __init__(self, settings: dict[str, Any], heads: bytes, device: str | torch.device | None) -> None:
        self.device, self.fingerprint = find_device(device), fingerprint(settings["encoder"])
        if any(settings[part] != kind for part, kind in (PARTS | {"features": self.fingerprint}).items()):
            raise BlicketError("This knowledge base's model has parts that this Blicket lacks. Upgrade Blicket.")
        self.perception = Perception(settings["detector"], settings["encoder"], settings["subject"], self.device)
        weights = safetensors.torch.load(heads)
        self._projection = Projection(weights["projection.mean"], weights["projection.weight"])
        self._learned: list[str] = settings.get("learned_relations", [])
        self._converses: dict[str, str] = settings.get("converses", {})
        self.relations = [*self._learned, *self._converses.values()]
        with torch.device("meta"):  # no initialisation, which would draw on the host's random numbers
            self._learner = GraphLearner()
            dim = self._projection.weight.shape[1]
            self._relation_head = RelationHead(len(self._learned), dim) if self._learned else None
        modules = _heads(self._projection, self._learner, self._relation_head)
        try:
            modules.load_state_dict(weights, assign=True)
        except RuntimeError:
            raise BlicketError("This model's weights do not fit its settings. Train it again.") from None
        modules.to(self.device)

    def embed(self, features: np.ndarray) -> Tensor:
        """[objects, features] to [objects, dim]"""
        with torch.autocast(self.device.type, enabled=False):
            points: Tensor = self._projection(torch.tensor(features, device=self.device))
        return points

    def relate(self, points: Tensor, boxes: Sequence[Sequence[float]], size: tuple[int, int]) -> dict[str, Tensor]:
        """The log odds [anchors, others] of each of `relations`, among the objects of one picture."""
        if self._relation_head is None:
            return {}
        count = len(points)
        objects = torch.arange(count, device=self.device)
        pairs = objects.repeat_interleave(count), objects.repeat(count)
        with torch.autocast(self.device.type, enabled=False), torch.no_grad():
            logits = self._relation_head(points, as_shares(boxes, size).to(points), *pairs)
        tables = dict(zip(self._learned, logits.T.unflatten(1, (count, count)), strict=True))
        return tables | {converse: tables[name].T for name, converse in self._converses.items()}

    def learn(self, features: np.ndarray, graph: nx.DiGraph) -> np.ndarray:
        """The embedding of the graph's concept, from its examples' features [examples, features]."""
        with torch.autocast(self.device.type, enabled=False):
            return self._learner.predict(self.embed(features), graph).cpu().numpy()
