"""The head that takes the encoder's features into the measure's space."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.engine.measures import Box


class Projection(nn.Module):
    """Centres, whitens and normalises, so that unrelated objects lie at right angles on the unit sphere."""

    mean: Tensor
    weight: Tensor

    def __init__(self, mean: Tensor, weight: Tensor) -> None:
        """`mean` is [views, features of a view], `weight` [features, dim]."""
        super().__init__()
        self.register_buffer("mean", mean)
        self.register_buffer("weight", weight)

    def forward(self, features: Tensor) -> Tensor:
        """[..., features] to [..., dim]"""
        views = normalize(features.unflatten(-1, self.mean.shape), dim=-1) - self.mean
        return Box().embed(normalize(views.flatten(-2) @ self.weight, dim=-1))


def fit_projection(features: Tensor, classes: Tensor, view_weights: Sequence[float], whitening: float) -> Projection:
    """Damp the directions in which members of one class differ: pose, light, background.

    `whitening` runs from 0 (none) to 1 (full). A view of weight 0 is left out.
    """
    views = normalize(features.unflatten(-1, (len(view_weights), -1)), dim=-1).double()
    weights = torch.tensor(view_weights).double().repeat_interleave(views.shape[-1])
    selection = weights.diag()[:, weights > 0]
    points = views.flatten(-2) @ selection
    _, classes, sizes = classes.unique(return_inverse=True, return_counts=True)
    means = points.new_zeros(len(sizes), points.shape[1]).index_add(0, classes, points) / sizes[:, None]
    residuals = points - means[classes]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals)
    spread = whitening * variances / variances.mean() + (1 - whitening)
    return Projection(views.mean(0).float(), (selection @ (axes * spread.rsqrt()) @ axes.T).float())
