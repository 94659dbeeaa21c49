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


def logit_table(measure: Measure, objects: Tensor, concepts: Tensor) -> Tensor:
    """[objects, dim] against [concepts, width]: log odds [objects, concepts], on the fastest back end."""
    if isinstance(measure, LogitMeasure):
        return measure.logit_table(objects, concepts)
    scores = score_all(measure, objects, concepts)
    if not is_built_in(measure) and scores.isnan().any():
        raise BlicketError(f"The measure {type(measure).__name__}'s `score` gave NaN.")
    return log_odds(scores)


class CalibratedBox(LogitMeasure):
    """A concept is a box, then a scale and a bias for its log odds (Platt scaling).

    The box measure alone is sure of an object only if it is inside in every dimension, and a box that wide lets in too
    much. A narrow box, with a tolerance for lying outside it, tells more apart.
    """

    def embed(self, features: Tensor) -> Tensor:
        return Box().embed(features)

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        return logsigmoid(_calibrated(Box().score(objects, _boxes(concepts)), concepts))

    def logit_table(self, objects: Tensor, concepts: Tensor) -> Tensor:
        return _calibrated(score_all(Box(), objects, _boxes(concepts)), concepts)

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        return Box().entailment(_boxes(specific), _boxes(general))

    def marginal(self, concepts: Tensor) -> Tensor:
        return Box().marginal(_boxes(concepts))

    def prior(self, count: int, dim: int) -> Tensor:
        return torch.cat([Box().prior(count, dim), torch.ones(count, 1), torch.zeros(count, 1)], -1)


def centres(concepts: Tensor) -> Tensor:
    """Calibrated boxes [..., 2 * dim + 2] to [..., dim]."""
    return _boxes(concepts).chunk(2, -1)[0]


def _boxes(concepts: Tensor) -> Tensor:
    return concepts[..., :-2]


def _calibrated(log_p: Tensor, concepts: Tensor) -> Tensor:
    return concepts[..., -2] * log_odds(log_p) + concepts[..., -1]
