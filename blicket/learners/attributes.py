"""A space in which each attribute has dimensions of its own, as in NS-CL.

A value is a box that is a point in its attribute's dimensions and covers all the others. Its log odds fall with the
distance from that point.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.learners.calibrated import BOX_SLOPE

WIDTH = 20  # dimensions, of each attribute. CLEVR's values need few of them, and the rest are for new values.
EVERYTHING = 2.0  # a half-width that covers the unit sphere from anywhere on it
GAIN = 20.0  # log odds, for each unit of `distances`
REACH = 0.9  # an object farther than this from every value of an attribute has none of them
SHRINKAGE = 0.3  # of the whitening, towards none


class AttributeSpace(nn.Module):
    mean: Tensor
    spread: Tensor

    def __init__(self, features: int, attributes: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(features))
        self.register_buffer("spread", torch.ones(features))
        self.operators = nn.Linear(features, attributes * WIDTH)

    def forward(self, features: Tensor) -> Tensor:
        """[..., features] to [..., attributes * WIDTH], on the unit sphere of each attribute."""
        return normalize(by_attribute(self.operators((features - self.mean) / self.spread)), dim=-1).flatten(-2)

    def standardise(self, features: Tensor) -> None:
        self.mean, self.spread = features.mean(0), features.std(0) + 1e-3

    @torch.no_grad()
    def discriminate(self, features: Tensor, values: Tensor) -> None:
        """Set each operator to damp all that varies among objects of one value. `values` is [objects, attributes].

        Unlike a network that is trained to tell the known values apart, it keeps what would tell a new one.
        """
        points = (features - self.mean) / self.spread
        for attribute, column in enumerate(values.T):
            _, classes, sizes = column.unique(return_inverse=True, return_counts=True)
            means = points.new_zeros(len(sizes), points.shape[1]).index_add(0, classes, points) / sizes[:, None]
            residuals = points - means[classes]
            within = residuals.T @ residuals / len(points)
            variances, axes = torch.linalg.eigh(within)
            whitening = axes * (variances + SHRINKAGE * variances.mean()).rsqrt()
            centre = means.mean(0)
            total = whitening.T @ (within + (means - centre).T @ (means - centre) / len(means)) @ whitening
            weight = (whitening @ torch.linalg.eigh(total)[1][:, -WIDTH:] @ _even_rotation().to(points)).T
            rows = slice(attribute * WIDTH, (attribute + 1) * WIDTH)
            self.operators.weight[rows], self.operators.bias[rows] = weight, -weight @ centre


def _even_rotation() -> Tensor:
    """The discrete Hartley transform. Boxes measure along the axes, so no one axis should hold a whole difference."""
    angles = 2 * math.pi / WIDTH * torch.outer(torch.arange(WIDTH), torch.arange(WIDTH))
    return (angles.cos() + angles.sin()) / math.sqrt(WIDTH)


def by_attribute(points: Tensor) -> Tensor:
    return points.unflatten(-1, (-1, WIDTH))


UNRELATED = 2 * math.sqrt(WIDTH / math.pi)  # the mean of |a - b|, summed, for two random points of the sphere


def distances(points: Tensor, others: Tensor) -> Tensor:
    """[..., attributes * WIDTH] to [..., attributes], in units in which unrelated points are 1 apart."""
    return by_attribute(points - others).abs().sum(-1) / UNRELATED


def value_embedding(centre: Tensor, narrow: Tensor, reach: float = REACH, gain: float = GAIN) -> Tensor:
    """Of what is within `reach` of `centre` [dim], in the attributes that `narrow` [attributes] marks."""
    narrow = narrow.repeat_interleave(WIDTH)
    calibration = centre.new_tensor([gain / (BOX_SLOPE * UNRELATED), gain * reach])
    return torch.cat([centre * narrow, EVERYTHING * ~narrow, calibration])


def narrow_attributes(embeddings: Tensor) -> Tensor:
    """[..., 2 * dim + 2] to [..., attributes]"""
    return by_attribute(embeddings[..., :-2].chunk(2, -1)[1])[..., 0] < EVERYTHING


def competed(logits: Tensor) -> Tensor:
    """[..., values] to the log probability of each, where at most one holds."""
    return torch.cat([logits, logits.new_zeros(*logits.shape[:-1], 1)], -1).log_softmax(-1)[..., :-1]


class Sameness(nn.Module):
    """ "Same colour" and the like, as relational concepts (FALCON, A.7): each is a region round a difference of 0."""

    def __init__(self, attributes: int) -> None:
        super().__init__()
        self.reach = nn.Parameter(torch.full((attributes,), 0.7))
        self.log_gain = nn.Parameter(torch.full((attributes,), 2.0))

    def forward(self, points: Tensor, anchors: Tensor, others: Tensor) -> Tensor:
        """The log odds [pairs, attributes]."""
        chunks: Sequence[tuple[Tensor, Tensor]] = [*zip(anchors.split(2**15), others.split(2**15), strict=True)]
        return self.log_gain.exp() * (self.reach - torch.cat([distances(points[a], points[o]) for a, o in chunks]))
