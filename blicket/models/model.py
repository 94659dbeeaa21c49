"""A model at work: the frozen networks, and the small heads of which a knowledge base keeps a copy."""

from typing import Any

import networkx as nx
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from blicket.errors import BlicketError
from blicket.learners.graph_learner import GraphLearner
from blicket.learners.projection import Projection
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


def pack_heads(projection: Projection, learner: GraphLearner) -> bytes:
    return safetensors.torch.save(nn.ModuleDict({"projection": projection, "learner": learner}).state_dict())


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
        with torch.device("meta"):  # no initialisation, which would draw on the host's random numbers
            self._learner = GraphLearner()
        both = nn.ModuleDict({"projection": self._projection, "learner": self._learner})
        both.load_state_dict(weights, assign=True)
        both.to(self.device)

    def embed(self, features: np.ndarray) -> Tensor:
        """[objects, features] to [objects, dim]"""
        with torch.autocast(self.device.type, enabled=False):
            points: Tensor = self._projection(torch.tensor(features, device=self.device))
        return points

    def learn(self, features: np.ndarray, graph: nx.DiGraph) -> np.ndarray:
        """The embedding of the graph's concept, from its examples' features [examples, features]."""
        with torch.autocast(self.device.type, enabled=False):
            return self._learner.predict(self.embed(features), graph).cpu().numpy()
