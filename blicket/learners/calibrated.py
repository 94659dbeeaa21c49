"""Log odds from any measure, and the measures whose concepts carry their own calibration."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.engine.backends import score_all
from blicket.engine.measures import Box, Measure, is_built_in
from blicket.engine.segments import log_odds
from blicket.errors import BlicketError

BOX_SLOPE = 0.25 / Box.TEMPERATURE / math.log(2)  # of the box measure's log probability, at a box's side


class LogitMeasure(ABC):
    """A measure that is defined by its log odds. Read directly, they stay exact where a probability rounds to 1."""

    @abstractmethod
    def logit_table(self, objects: Tensor, concepts: Tensor) -> Tensor:
        """[objects, dim] against [concepts, width]: the log odds [objects, concepts] of its `score`."""


class LinearMeasure(LogitMeasure):
    """Its log odds are linear in an object's point, which a search makes use of."""

    @abstractmethod
    def linear(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The weights [..., dim] and biases [...] of the log odds."""

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        weights, biases = self.linear(concepts)
        return logsigmoid((objects * weights).sum(-1) + biases)

    def logit_table(self, objects: Tensor, concepts: Tensor) -> Tensor:
        weights, biases = self.linear(concepts)
        return objects @ weights.T + biases


def logit_table(measure: Measure, objects: Tensor, concepts: Tensor) -> Tensor:
    """[objects, dim] against [concepts, width]: log odds [objects, concepts], on the fastest back end."""
    if isinstance(measure, LogitMeasure):
        return measure.logit_table(objects, concepts)
    scores = score_all(measure, objects, concepts)
    if not is_built_in(measure) and scores.isnan().any():
        raise BlicketError(f"The measure {type(measure).__name__}'s `score` gave NaN.")
    return log_odds(scores)


class Calibrated(LogitMeasure):
    """A concept is one of another measure, then a scale and a bias for its log odds (Platt scaling)."""

    def __init__(self, measure: Measure) -> None:
        self.inner = measure

    def embed(self, features: Tensor) -> Tensor:
        return self.inner.embed(features)

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        return logsigmoid(_scaled(log_odds(self.inner.score(objects, _inner(concepts))), concepts))

    def logit_table(self, objects: Tensor, concepts: Tensor) -> Tensor:
        return _scaled(logit_table(self.inner, objects, _inner(concepts)), concepts)

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        return self.inner.entailment(_inner(specific), _inner(general))

    def prior(self, count: int, dim: int) -> Tensor:
        return torch.cat([self.inner.prior(count, dim), torch.ones(count, 1), torch.zeros(count, 1)], -1)


def uncalibrated(measure: Measure) -> Measure:
    """The measure that a learner was given, if it calibrates that."""
    return measure.inner if type(measure) is Calibrated else measure


class CalibratedBox(Calibrated):
    """The box measure alone is sure of an object only if it is inside in every dimension, and a box that wide lets in
    too much. A narrow box, with a tolerance for lying outside it, tells more apart.
    """

    def __init__(self) -> None:
        super().__init__(Box())

    def marginal(self, concepts: Tensor) -> Tensor:
        return Box().marginal(_inner(concepts))


def centres(concepts: Tensor) -> Tensor:
    """Calibrated boxes [..., 2 * dim + 2] to [..., dim]."""
    return _inner(concepts).chunk(2, -1)[0]


def _inner(concepts: Tensor) -> Tensor:
    return concepts[..., :-2]


def _scaled(logits: Tensor, concepts: Tensor) -> Tensor:
    return concepts[..., -2] * logits + concepts[..., -1]
