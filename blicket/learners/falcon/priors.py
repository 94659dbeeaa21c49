"""The learned priors over embeddings (A.3). Draws come from numpy, so that the host's generator is left alone."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Dirichlet, Normal

from blicket.engine.measures import Box

THINNEST = 1e-3


class DirichletPrior(nn.Module):
    """In each dimension, a box cuts the unit interval into three parts: below it, above it, and itself."""

    def __init__(self) -> None:
        super().__init__()
        self.log_concentration = nn.Parameter(torch.tensor(Box.DIRICHLET).log())

    def sample(self, count: int, dim: int, random: np.random.Generator) -> Tensor:
        parts = random.dirichlet(self.log_concentration.exp().tolist(), (count, dim))
        below, above, inside = self.log_concentration.new_tensor(parts).unbind(-1)
        return torch.cat([above - below, inside], -1) / 2

    def loss(self, boxes: Tensor) -> Tensor:
        """The mean negative log density of a dimension. What reaches out of the unit cube is cut off."""
        centres, halves = boxes.chunk(2, -1)
        parts = torch.stack([0.5 - centres - halves, 0.5 + centres - halves, 2 * halves], -1).clamp(min=THINNEST)
        return -Dirichlet(self.log_concentration.exp()).log_prob(parts / parts.sum(-1, keepdim=True)).mean()


class GaussianPrior(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.log_spread = nn.Parameter(torch.zeros(()))

    def sample(self, count: int, dim: int, random: np.random.Generator) -> Tensor:
        return self.log_spread.new_tensor(random.standard_normal((count, dim))) * self.log_spread.exp()

    def loss(self, vectors: Tensor) -> Tensor:
        return -Normal(0.0, self.log_spread.exp()).log_prob(vectors).mean()
