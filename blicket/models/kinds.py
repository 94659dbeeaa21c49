"""The kinds of model that this release can run."""

from collections.abc import Mapping
from typing import ClassVar

import torch
from torch import Tensor, nn

from blicket.errors import BlicketError
from blicket.learners.attribute_learner import AttributeLearner
from blicket.learners.attributes import AttributeSpace, Sameness
from blicket.learners.graph_learner import GraphLearner
from blicket.learners.projection import Projection
from blicket.models.model import LACKING, Model, Settings
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.perception.encoders.backbones import load_backbone, shared_backbone
from blicket.perception.encoders.context import ContextEncoder, context_fingerprint
from blicket.perception.encoders.crops import CropEncoder, crop_fingerprint


class PhotoModel(Model):
    """For words of any sort, each of which is about the whole look of a thing."""

    PARTS: ClassVar[Settings] = {"measure": "box", "learner": "graph"}

    @classmethod
    def settings(cls, detector: str, encoder: str, subject: str | None) -> Settings:
        named = {"detector": detector, "encoder": encoder, "features": crop_fingerprint(encoder), "subject": subject}
        return named | cls.PARTS

    def _implements(self, settings: Settings) -> bool:
        return super()._implements(settings) and self.fingerprint == crop_fingerprint(settings["encoder"])

    def _blank_heads(self, weights: Mapping[str, Tensor]) -> dict[str, nn.Module]:
        projection = Projection(weights["projection.mean"], weights["projection.weight"])
        return {"projection": projection, "learner": GraphLearner()}

    def _detector(self) -> str:
        return str(self._settings["detector"])

    def _encoder(self) -> CropEncoder:
        return CropEncoder(self._settings["encoder"], self.device)


class AttributeModel(Model):
    """For objects that have one value of each of a few attributes. Its detector is among its heads."""

    PARTS: ClassVar[Settings] = {"measure": "box", "learner": "attribute", "detector": "tabletop"}

    @classmethod
    def settings(cls, encoder: str, fingerprint: str, attributes: list[str]) -> Settings:
        return {"encoder": encoder, "features": fingerprint, "subject": None, "attributes": attributes} | cls.PARTS

    def sameness(self, points: Tensor) -> Tensor:
        """The log odds [attributes, anchors, others] that two of a picture's objects have the same value."""
        return torch.stack([*self._pair_tables("sameness", self._settings["attributes"], points).values()])

    def _implements(self, settings: Settings) -> bool:
        return super()._implements(settings) and self.fingerprint.startswith(context_fingerprint(settings["encoder"]))

    def _blank_heads(self, weights: Mapping[str, Tensor]) -> dict[str, nn.Module]:
        attributes = len(self._settings["attributes"])
        heads = {
            "detector": TabletopDetector(),
            "projection": AttributeSpace(len(weights["projection.mean"]), attributes),
            "learner": AttributeLearner(weights["learner.values"]),
            "sameness": Sameness(attributes),
        }
        if any(name.startswith("backbone.") for name in weights):  # it was fine-tuned
            with torch.device("cpu"):
                heads["backbone"] = load_backbone(self._settings["encoder"])
        return heads

    def _detector(self) -> TabletopDetector:
        detector = self._heads["detector"]
        assert isinstance(detector, TabletopDetector)
        return detector

    def _encoder(self) -> ContextEncoder:
        if "backbone" in self._heads:
            return ContextEncoder(self._heads["backbone"], self._detector(), self.fingerprint)
        backbone = shared_backbone(self._settings["encoder"], self.device, torch.float32)
        return ContextEncoder(backbone, self._detector(), self.fingerprint)


def load_model(settings: Settings, heads: bytes, device: str | torch.device | None) -> Model:
    for kind in (PhotoModel, AttributeModel):
        if kind.PARTS["learner"] == settings["learner"]:
            return kind(settings, heads, device)
    raise BlicketError(LACKING)
