"""A space of several views of an object, such as its class token and its colours, each on a unit sphere of its own."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize


class View(NamedTuple):
    columns: slice
    """Of the encoder's features."""
    whitening: float
    """From 0 (none) to 1 (full)."""
    dim: int
    """At most. The directions of least variance are dropped."""


class ViewSpace(nn.Module):
    sources: Tensor
    """[features, views]: which features each view reads."""
    views: Tensor
    """[dim, views]: which dimensions each view has."""
    mean: Tensor
    weight: Tensor

    def __init__(self, features: int, dim: int, views: int) -> None:
        super().__init__()
        shapes = {"sources": (features, views), "views": (dim, views), "mean": (features,), "weight": (features, dim)}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, features: Tensor) -> Tensor:
        """[..., features] to [..., dim]"""
        return unit(self.mapped(features), self.views)

    def mapped(self, features: Tensor) -> Tensor:
        return (unit(features, self.sources) - self.mean) @ self.weight


def unit(vectors: Tensor, views: Tensor) -> Tensor:
    """Each view of `vectors` [..., dim] at length 1, or 0 where it has none."""
    return vectors * ((vectors.square() @ views + 1e-12).rsqrt() @ views.T)


def cosines(first: Tensor, second: Tensor, views: Tensor) -> Tensor:
    """Unit vectors [..., n, dim] and [..., m, dim] to [..., n, m, views]."""
    sizes = views.sum(0).int().tolist()
    return torch.stack([a @ b.mT for a, b in zip(first.split(sizes, -1), second.split(sizes, -1), strict=True)], -1)


def fit_space(features: Tensor, classes: Tensor, views: Sequence[View]) -> ViewSpace:
    """Damp the directions in which members of one class differ: pose, light, background."""
    blocks = [normalize(features[:, view.columns], dim=-1) for view in views]
    weights = [_whitening(block.double(), classes, view) for block, view in zip(blocks, views, strict=True)]
    sizes = [weight.shape[1] for weight in weights]
    space = ViewSpace(features.shape[1], sum(sizes), len(views))
    space.views = torch.eye(len(views)).repeat_interleave(torch.tensor(sizes), 0)
    for number, (view, block, part) in enumerate(zip(views, blocks, space.weight.split(sizes, 1), strict=True)):
        space.sources[view.columns, number], space.mean[view.columns] = 1, block.mean(0)
        part[view.columns] = weights[number].float()
    return space


def _whitening(points: Tensor, classes: Tensor, view: View) -> Tensor:
    _, classes, sizes = classes.unique(return_inverse=True, return_counts=True)
    means = points.new_zeros(len(sizes), points.shape[1]).index_add(0, classes, points) / sizes[:, None]
    residuals = points - means[classes]
    variances, axes = torch.linalg.eigh(residuals.T @ residuals)
    weight: Tensor = axes * (view.whitening * variances / (variances.mean() + 1e-12) + 1 - view.whitening).rsqrt()
    if view.dim >= len(weight):
        return weight
    kept: Tensor = torch.linalg.eigh((points @ weight).T.cov())[1][:, -view.dim :]
    return weight @ kept
