"""A word's embedding: a box, then the scale and the bias that calibrate its log odds.

The box measure alone is sure of an object only if it is inside in every dimension, and a box that
wide lets in too much. A narrow box, and a learned tolerance for lying outside it, tell more apart.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from blicket.engine.backends import score_all
from blicket.engine.measures import Box
from blicket.engine.segments import log_odds

SHAPE_SIZE = 3


def shaped_embedding(direction: Tensor, shape: Tensor) -> Tensor:
    """[..., dim] and [..., SHAPE_SIZE] to [..., 2 * dim + 2].

    `shape` holds the box's width, the sharpness of the decision, and its threshold, in units that
    depend neither on each other nor on `dim`, and in which zeros are a fair first guess.
    """
    dim = direction.shape[-1]
    width, sharpness, threshold = shape.expand(*direction.shape[:-1], -1).split(1, -1)
    spread = math.sqrt(2 / dim)  # between two unrelated points, in one coordinate
    z = 1.5 * width.sigmoid()
    # What the measure takes from an unrelated point: its slope at a side, times the mean distance outside.
    slope = 0.25 / Box.TEMPERATURE / math.log(2)
    outside = 2 * spread * ((-z * z / 2).exp() / math.sqrt(2 * math.pi) - z * torch.special.ndtr(-z))
    gain = 15 * sharpness.exp()
    half_widths = (z * spread).expand_as(direction)
    scale, bias = gain / (slope * dim * outside), gain * (0.8 + threshold / 5)
    return torch.cat([normalize(direction, dim=-1), half_widths, scale, bias], -1)


def centres(embeddings: Tensor) -> Tensor:
    return embeddings[..., :-2].chunk(2, -1)[0]


def logit_table(objects: Tensor, embeddings: Tensor) -> Tensor:
    """The calibrated log odds [objects, embeddings] of each under each, on the fastest back end."""
    return embeddings[:, -2] * log_odds(score_all(Box(), objects, embeddings[:, :-2])) + embeddings[:, -1]
