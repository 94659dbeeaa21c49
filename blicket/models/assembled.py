"""A model that is put together from a user's own encoder, measure or learner."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from blicket.common.lazy import lazy_imports
from blicket.engine.measures import MEASURES, Box, Hyperplane, Measure
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.learners.calibrated import uncalibrated
from blicket.learners.learner import LOGIT_SCALE, BaseLearner
from blicket.learners.lookup import check_forms
from blicket.models.model import Model, load_model
from blicket.models.parts import OwnParts, Settings
from blicket.ontology.evidence import FOR, OTHER, OWN
from blicket.perception.encoders.checked import CheckedEncoder
from blicket.perception.scenes import Perception

with lazy_imports(__name__):
    import networkx as nx

LEAST_LOGIT, MOST_LOGIT = -6.0, 2.0  # of `judge`, which is not calibrated


class AssembledModel(Model):
    """Without an encoder of the user's, it takes its points from a trained model, whose settings are its "base".

    `dim` is the number of features that the stored examples have, if there are any.
    """

    def __init__(
        self, settings: Settings, heads: bytes, device: str | torch.device | None, parts: OwnParts, dim: int | None
    ) -> None:
        super().__init__(settings, device)
        self._learner = parts.scorer().to(self.device)
        self._measure = uncalibrated(self._learner.measure)
        self._base = load_model(settings["base"], heads, device) if "base" in settings else None
        self._encoder = None if parts.encoder is None else CheckedEncoder(parts.encoder, self.fingerprint, dim)
        if (encoder := self._encoder) is None:
            assert self._base
            self.perception = self._base.perception
        else:
            detector = self._base.perception.detector if self._base else settings["detector"]
            self.perception = Perception(detector, lambda: encoder, settings["subject"], self.device)

    @property
    def learner(self) -> BaseLearner:
        return self._learner

    def check_dim(self, dim: int) -> None:
        if self._encoder:
            self._encoder.check_dim(dim)

    @torch.no_grad()
    def embed(self, features: np.ndarray) -> Tensor:
        """The user's own measure gets the user's own features as they are."""
        self.check_dim(features.shape[1])
        measure = self._measure
        if self._base and not self._encoder:
            points = normalize(self._base.looks(features))
            if isinstance(measure, Box):  # it measures along the axes, so none should hold a whole difference
                spectrum = torch.fft.fft(points, norm="ortho")
                points = spectrum.real - spectrum.imag  # the Hartley transform, which is orthogonal
        else:
            points = torch.tensor(features, device=self.device)
        if isinstance(measure, tuple(MEASURES.values())):  # their constants suit points of one length
            points = _length(measure, points.shape[1]) * normalize(points, eps=torch.finfo(points.dtype).tiny)
        with torch.autocast(self.device.type, enabled=False):
            embedded = measure.embed(points)
        if not _is_finite(embedded) or embedded.ndim != 2 or len(embedded) != len(points):
            raise self._bad_measure("embed", f"finite points [{len(points)}, dim]", embedded)
        return embedded.float()

    @torch.no_grad()
    def learn(self, features: np.ndarray, graph: nx.DiGraph) -> np.ndarray:
        """The measure is tried first, so that its faults are not put down to the learner."""
        points, measure = self.embed(features), self._measure
        with torch.random.fork_rng(devices=[]):
            concepts = measure.prior(2, points.shape[1])
        if not _is_finite(concepts) or concepts.ndim != 2 or len(concepts) != 2:
            raise self._bad_measure("prior", "finite concepts [count, width]", concepts)
        self._check_scores(measure, points, concepts.to(points))
        with torch.autocast(self.device.type, enabled=False):
            forms = check_forms(self._learner.predict(points, graph), self._learner.measure, points.shape[1]).to(points)
        self._check_scores(self._learner.measure, points, forms)
        return forms.numpy(force=True)

    def judge(self, metaconcept: str, comparisons: Tensor, groups: np.ndarray) -> np.ndarray:
        """With no trained operators, a word belongs with its nearest neighbour, and is a synonym by entailment."""
        table = (LOGIT_SCALE * comparisons[..., :3].cpu().double()).sinh().numpy()
        likeness, mutual = table[..., 0].max(0), table[..., 1:].min(-1).max(0)

        def best(values: np.ndarray, *members: int) -> np.ndarray:
            return np.asarray(np.where(np.isin(groups, members), values, -np.inf).max(-1))

        if metaconcept == "synonym":
            return best(mutual, OWN).clip(LEAST_LOGIT, MOST_LOGIT)
        inside = best(likeness, OWN, FOR) if metaconcept == "same_kind" else best(likeness, FOR)
        outside = best(likeness, OTHER)
        margins = np.subtract(inside, outside, out=np.zeros_like(inside), where=np.isfinite(outside))
        return np.asarray(np.where(np.isfinite(inside), margins / 2, LEAST_LOGIT).clip(LEAST_LOGIT, MOST_LOGIT))

    def adopt(self, scene: PictureScene) -> PictureScene:
        return self._base.adopt(scene) if self._base and not self._encoder else super().adopt(scene)

    def _check_scores(self, measure: Measure, points: Tensor, concepts: Tensor) -> None:
        scores = measure.score(points[:, None], concepts)
        shape = len(points), len(concepts)
        if not isinstance(scores, Tensor) or scores.shape != shape or not (scores <= 1e-4).all():
            raise self._bad_measure("score", f"log probabilities {[*shape]}, none of them NaN or above 0", scores)

    def _bad_measure(self, method: str, wanted: str, given: Any) -> BlicketError:
        found = f"a tensor {[*given.shape]}" if isinstance(given, Tensor) else type(given).__name__
        name = type(self._measure).__name__
        return BlicketError(f"The measure {name}'s `{method}` must give {wanted}. It gave {found}.")


def _length(measure: Measure, dim: int) -> float:
    """That of the points that a built-in measure is given."""
    if isinstance(measure, Hyperplane):  # it takes a mean, not a sum
        return math.sqrt(dim)
    return 0.5 if isinstance(measure, Box) else 1.0  # a box's space ends at 0.5 along each axis


def _is_finite(tensor: object) -> bool:
    return isinstance(tensor, Tensor) and bool(tensor.isfinite().all())
