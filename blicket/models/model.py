"""A model at work: the frozen networks, and the small heads of which a knowledge base keeps a copy."""

from __future__ import annotations

import io
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import ClassVar, cast

import numpy as np
import safetensors.torch
import torch
from PIL import Image
from torch import Tensor, nn

from blicket.common.blank import blank_weights
from blicket.common.devices import find_device
from blicket.common.lazy import lazy_imports
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.learners.known import KnownWords
from blicket.learners.learner import BaseLearner
from blicket.learners.lookup import LEARNERS
from blicket.learners.name_operators import NAME_OPERATORS, Words
from blicket.learners.named_learner import NamedLearner
from blicket.learners.naming import Name, NamedWords, Sort, noun_prompts
from blicket.learners.operators import Operator, summarised
from blicket.learners.relation_head import RelationHead
from blicket.models.parts import Functions, Settings
from blicket.ontology.knowledge import KnowledgeBase
from blicket.perception.detectors.choice import Source
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.perception.encoders.backbones import load_backbone, shared_backbone
from blicket.perception.encoders.context import ContextEncoder, context_fingerprint
from blicket.perception.encoders.crops import CropEncoder, crop_fingerprint, is_of_crops
from blicket.perception.encoders.protocol import Encoder
from blicket.perception.encoders.texts import text_embedding
from blicket.perception.encoders.tiles import SIGLIP, TileEncoder, is_of_tiles, tile_fingerprint
from blicket.perception.regions import RegionPerception
from blicket.perception.scenes import Perception

with lazy_imports(__name__):
    import networkx as nx

LACKING = "This knowledge base's model has parts that this Blicket lacks. Upgrade Blicket."
NETWORKS = ("names", "encoder", "close")  # the settings of a `TileEncoder`
LEARNER_PARTS = ("rivals.", "sameness.")  # their stored names lack the prefix "learner."


def pack_heads(**heads: nn.Module | None) -> bytes:
    """With `relations`, the setting "learned_relations" lists their names in the head's order.

    The setting "converses" may give any of them a name for when it is turned around: {"wearing": "worn"}.
    """
    weights = nn.ModuleDict({name: head for name, head in heads.items() if head is not None}).state_dict()
    stored = {_stored_name(name): tensor.cpu().contiguous().clone() for name, tensor in weights.items()}
    return safetensors.torch.save(stored)


def unpack_heads(heads: bytes) -> dict[str, Tensor]:
    """The state dict of what `pack_heads` was given."""
    weights = safetensors.torch.load(heads)
    return {f"learner.{name}" if name.startswith(LEARNER_PARTS) else name: tensor for name, tensor in weights.items()}


def _stored_name(name: str) -> str:
    part = name.removeprefix("learner.")
    return part if part.startswith(LEARNER_PARTS) else name


class Model(ABC):
    """What reasoning needs of a model: it sees pictures, embeds their features, and has a learner for words."""

    fixed_relations: ClassVar[bool] = False
    """Whether its own `relations` follow from where the objects are, so that they cannot be taught."""
    perception: Perception
    has_regions = False
    """Whether its words may claim a scene's spare regions."""

    def __init__(self, settings: Settings, device: str | torch.device | None) -> None:
        self.device, self._settings, self.fingerprint = find_device(device), settings, settings["features"]
        self._learned: list[str] = settings.get("learned_relations", [])
        converses: dict[str, str] = settings.get("converses", {})
        self.relations = [*self._learned, *converses.values()]
        self.converses = converses | {other: one for one, other in converses.items()}
        self.functions = Functions()
        """The user's, for the words that they compute."""

    @property
    @abstractmethod
    def learner(self) -> BaseLearner: ...

    @property
    def is_online(self) -> bool:
        return self.learner.is_online

    @abstractmethod
    def embed(self, features: np.ndarray) -> Tensor:
        """[objects, features] to [objects, dim]"""

    def check_dim(self, dim: int) -> None:  # noqa: B027 (only a user's encoder can change under one name)
        """Raises if stored features of this length cannot be the encoder's."""

    def known_words(self, knowledge: KnowledgeBase) -> KnownWords:
        """What the learner reads of a knowledge base in order to score its words."""
        return KnownWords(knowledge, self.embed, self.device)

    def learn(self, features: np.ndarray, graph: nx.DiGraph) -> np.ndarray:
        """The embeddings [forms, width] of the graph's concept, from its examples' features [examples, features]."""
        with torch.autocast(self.device.type, enabled=False), torch.no_grad():
            return self.learner.predict(self.embed(features), graph).cpu().numpy()

    def update(self, embeddings: np.ndarray, features: Sequence[np.ndarray], news: nx.DiGraph) -> np.ndarray:
        """If the model `is_online`: a word's embeddings, after further examples and edges."""
        learner, old = self.learner, torch.tensor(embeddings, device=self.device)
        examples = self.embed(np.stack(features)) if features else old.new_empty(0, learner.dim)
        with torch.autocast(self.device.type, enabled=False), torch.no_grad():
            return learner.update(old, examples, news).cpu().numpy()

    def compare(self, first: np.ndarray, second: np.ndarray) -> Tensor:
        """Two tables of embeddings to [first, second, channels]."""
        with torch.autocast(self.device.type, enabled=False):
            return self.learner.compare(*(torch.as_tensor(table, device=self.device) for table in (first, second)))

    @abstractmethod
    def judge(self, metaconcept: str, comparisons: Tensor, groups: np.ndarray) -> np.ndarray:
        """The log odds [questions], from a word's `compare` with all others, and their `groups` [questions, others]."""

    def relate(self, name: str, points: Tensor, shares: Tensor, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        """The log odds [pairs] of one of `relations`. `shares` [objects, 4] are the boxes, as shares of the picture."""
        raise NotImplementedError

    def adopt(self, scene: PictureScene) -> PictureScene:
        """A scene that was seen with another encoder, with this one's features."""
        raise BlicketError("This scene was seen with another encoder. Call `see` on this reasoner.")


class TrainedModel(Model):
    """Its heads are a "projection" of features to points, a "learner", and any for relations and metaconcepts.

    The learner decides all about words. A subclass says only how pictures are seen.
    """

    def __init__(self, settings: Settings, heads: bytes, device: str | torch.device | None) -> None:
        super().__init__(settings, device)
        learner = LEARNERS.get(settings["learner"])
        if learner is None or settings.get("measure") not in learner.measure_names or not self._has_encoder():
            raise BlicketError(LACKING)
        weights = unpack_heads(heads)
        try:
            with blank_weights():
                self._heads = nn.ModuleDict(self._perception_heads(weights))
                self._heads["projection"], self._heads["learner"] = learner.for_weights(settings, weights)
                if self._learned:
                    dim = weights["relations.looks.weight"].shape[1]
                    self._heads["relations"] = RelationHead(len(self._learned), dim)
                for name in settings.get("operators", ()):
                    self._heads[f"{name}_operator"] = Operator(weights[f"{name}_operator.network.0.weight"].shape[1])
                for name in settings.get("name_operators", ()):
                    self._heads[f"{name}_by_name"] = NAME_OPERATORS[name]()
            self._heads.load_state_dict(weights, assign=True)
        except (RuntimeError, KeyError):
            raise BlicketError("This model's weights do not fit its settings. Train it again.") from None
        self._heads.to(self.device).eval().requires_grad_(False)
        self.perception = Perception(self._detector(), cache(self._encoder), settings["subject"], self.device)

    def embed(self, features: np.ndarray) -> Tensor:
        with torch.autocast(self.device.type, enabled=False):
            points: Tensor = self._heads["projection"](torch.tensor(features, dtype=torch.float32, device=self.device))
        return points

    def looks(self, features: np.ndarray) -> Tensor:
        """The part of the points that tells how the objects look, for a user's own measure or learner."""
        return self.embed(features)

    def relate(self, name: str, points: Tensor, shares: Tensor, anchors: np.ndarray, others: np.ndarray) -> Tensor:
        if name not in self._learned:
            name, anchors, others = self.converses[name], others, anchors
        ends = (torch.from_numpy(objects).to(self.device) for objects in (anchors, others))
        with torch.autocast(self.device.type, enabled=False):
            logits: Tensor = self._heads["relations"](points, shares, *ends)
        return logits[:, self._learned.index(name)]

    def judge(self, metaconcept: str, comparisons: Tensor, groups: np.ndarray) -> np.ndarray:
        with torch.autocast(self.device.type, enabled=False):
            summaries = summarised(comparisons, torch.tensor(groups, device=self.device))
            logits: Tensor = self._heads[f"{metaconcept}_operator"](summaries)
        return logits.cpu().numpy()

    @property
    def learner(self) -> BaseLearner:
        return cast(BaseLearner, self._heads["learner"])

    def _perception_heads(self, weights: Mapping[str, Tensor]) -> dict[str, nn.Module]:
        """Blank networks for the stored `weights` of a detector or an encoder."""
        return {}

    @abstractmethod
    def _has_encoder(self) -> bool:
        """Whether this release can compute the features that the settings name."""

    @abstractmethod
    def _detector(self) -> Source: ...

    @abstractmethod
    def _encoder(self) -> Encoder: ...


class PhotoModel(TrainedModel):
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
        if not (is_of_crops(scene.encoder) or is_of_tiles(scene.encoder)):
            return super().adopt(scene)
        crops = [Image.open(io.BytesIO(crop)) for crop in scene.crops]
        return replace(scene, features=self._encoder().encode(crops), encoder=self.fingerprint, spare=None)

    def _has_encoder(self) -> bool:
        return bool(self.fingerprint == crop_fingerprint(self._settings["encoder"], self.sees_colours(self._settings)))

    def _detector(self) -> str:
        return str(self._settings["detector"])

    def _encoder(self) -> CropEncoder | TileEncoder:
        return photo_encoder(self._settings, self.device)


def photo_encoder(settings: Settings, device: torch.device) -> CropEncoder | TileEncoder:
    if "names" in settings:
        names, looks, close = (settings[key] for key in NETWORKS)
        return TileEncoder(names, looks, close, device)
    return CropEncoder(settings["encoder"], device, PhotoModel.sees_colours(settings))


class NamedModel(PhotoModel):
    """For photographs too, with a text encoder by which it knows a word from its name."""

    learner: NamedLearner

    @staticmethod
    def named_settings(
        detector: str, encoder: str, subject: str | None, close: bool, classes: Mapping[str, int]
    ) -> Settings:
        """If `close`, each object has a pass of its own. If not, a picture has a fixed cost, and spare regions."""
        settings = PhotoModel.settings(detector, encoder, subject, *NamedLearner.measure_names, NamedLearner.name)
        return settings | {
            "features": tile_fingerprint(SIGLIP, encoder, close),
            "names": SIGLIP,
            "close": close,
            "classes": classes,
        }

    def __init__(self, settings: Settings, heads: bytes, device: str | torch.device | None) -> None:
        super().__init__(settings, heads, device)
        self.has_regions = not settings["close"]
        if self.has_regions:
            self.perception = RegionPerception(self._detector(), cache(self._encoder), None, self.device)

    def known_words(self, knowledge: KnowledgeBase) -> KnownWords:
        return NamedWords(knowledge, self.embed, self.device, lambda text: self.name_forms([self.name(text)])[0])

    def name(self, text: str) -> Name:
        name = Name.of(text, self._settings["classes"])
        if name.sort is Sort.PLACE and not self.has_regions:  # its scenes have no whole picture for a place to claim
            return name._replace(sort=Sort.NOUN)
        return name

    @torch.no_grad()
    def name_forms(self, names: Sequence[Name]) -> np.ndarray:
        """[names, width]"""
        prompts, sorts, classes = zip(*names, strict=True)
        texts = np.stack([text_embedding(self._settings["names"], own) for own in prompts])
        with torch.autocast(self.device.type, enabled=False):
            forms = self.learner.naming(
                *(torch.tensor(column, device=self.device) for column in (texts, sorts, classes))
            )
        return np.asarray(forms.pack().cpu())

    def words(self, names: Sequence[str], examples: Sequence[Sequence[np.ndarray]]) -> Words:
        """As the name operators take them. `examples` has the features of each word's, if it has any.

        Every name is embedded as a noun, since a difference of prompts would hide that of the names.
        """
        texts = np.stack([text_embedding(self._settings["names"], noun_prompts(name)) for name in names])
        nothing = torch.empty(0, self.learner.dim, device=self.device)
        points = [self.embed(np.stack(features)) if features else nothing for features in examples]
        with torch.autocast(self.device.type, enabled=False):
            return Words.of(self.learner.measure, torch.tensor(texts, device=self.device), points)

    def judge_names(self, metaconcept: str, pair: Words) -> float:
        """The probability that two words stand in one of the relations of the setting "name_operators"."""
        with torch.autocast(self.device.type, enabled=False):
            operator, places = self._heads[f"{metaconcept}_by_name"], torch.tensor([[0], [1]], device=self.device)
            return float(operator(pair, places).sigmoid())

    def looks(self, features: np.ndarray) -> Tensor:
        return self.learner.measure.looks(self.embed(features))

    def _has_encoder(self) -> bool:
        return bool(self.fingerprint == tile_fingerprint(*(self._settings[key] for key in NETWORKS)))


class TabletopModel(TrainedModel):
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


def load_model(settings: Settings, heads: bytes, device: str | torch.device | None) -> TrainedModel:
    if settings.get("detector") == TabletopModel.DETECTOR:
        return TabletopModel(settings, heads, device)
    return (NamedModel if "names" in settings else PhotoModel)(settings, heads, device)
