"""The head that takes the encoder's features into the space of a model whose words are calibrated boxes."""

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
