"""The two ways in which a model sees pictures."""

import io
from collections.abc import Mapping
from dataclasses import replace

import torch
from PIL import Image
from torch import Tensor, nn

from blicket.engine.scene import PictureScene
from blicket.models.model import Model, Settings
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.perception.encoders.backbones import load_backbone, shared_backbone
from blicket.perception.encoders.context import ContextEncoder, context_fingerprint
from blicket.perception.encoders.crops import CropEncoder, crop_fingerprint, is_of_crops


class PhotoModel(Model):
    """For words of any sort, which are about what an object's box holds."""

    @staticmethod
    def settings(detector: str, encoder: str, subject: str | None, measure: str, learner: str) -> Settings:
        seeing = {"detector": detector, "encoder": encoder, "features": crop_fingerprint(encoder, coloured=True)}
        return seeing | {"subject": subject, "measure": measure, "learner": learner}

    @staticmethod
    def sees_colours(settings: Settings) -> bool:
        """Whether its features end in a histogram of colours."""
        return bool(settings["features"] == crop_fingerprint(settings["encoder"], coloured=True))

    def adopt(self, scene: PictureScene) -> PictureScene:
        """A scene keeps its crops at the size that the encoder takes."""
        if not is_of_crops(scene.encoder):
            return super().adopt(scene)
        crops = [Image.open(io.BytesIO(crop)) for crop in scene.crops]
        return replace(scene, features=self._encoder().encode(crops), encoder=self.fingerprint)

    def _has_encoder(self) -> bool:
        return bool(self.fingerprint == crop_fingerprint(self._settings["encoder"], self.sees_colours(self._settings)))

    def _detector(self) -> str:
        return str(self._settings["detector"])

    def _encoder(self) -> CropEncoder:
        return CropEncoder(self._settings["encoder"], self.device, self.sees_colours(self._settings))


class TabletopModel(Model):
    """For objects that have one value of each of a few attributes. Its detector is among its heads."""

    DETECTOR = "tabletop"
    fixed_relations = True

    @classmethod
    def settings(cls, encoder: str, fingerprint: str, attributes: list[str]) -> Settings:
        seeing: Settings = {"encoder": encoder, "features": fingerprint, "subject": None, "attributes": attributes}
        return seeing | {"measure": "box", "learner": "attribute", "detector": cls.DETECTOR}

    def _has_encoder(self) -> bool:
        return bool(self.fingerprint.startswith(context_fingerprint(self._settings["encoder"])))

    def _perception_heads(self, weights: Mapping[str, Tensor]) -> dict[str, nn.Module]:
        heads: dict[str, nn.Module] = {"detector": TabletopDetector()}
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
    kind = TabletopModel if settings.get("detector") == TabletopModel.DETECTOR else PhotoModel
    return kind(settings, heads, device)
