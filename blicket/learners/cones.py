"""The default measure for photographs. A word has one or several forms, such as a species' male and female.

A form is a cone around the mean of its objects. Its log odds are a weighted sum of the cosines in each view, so that a
colour can look at colours alone.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from blicket.learners.calibrated import LinearMeasure
from blicket.learners.views import cosines, unit

MOST_SHOTS = 8  # in training. Further examples still improve a mean, and change nothing else.
GAIN = 12.0  # a typical form's log odds, for each unit of cosine
THRESHOLD = 0.3  # the cosine at which a typical form has even odds


class Forms(NamedTuple):
    means: Tensor
    """[..., forms, dim]. The better the objects agree in a view, the longer it is there."""
    gains: Tensor
    """[..., forms, views]"""
    biases: Tensor
    """[..., forms]"""
    counts: Tensor
    """[..., forms]: how many objects each rests on."""

    @staticmethod
    def unpack(rows: Tensor, views: Tensor) -> "Forms":
        means, gains, biases, counts = rows.split([*views.shape, 1, 1], -1)
        return Forms(means, gains, biases[..., 0], counts[..., 0])

    def pack(self) -> Tensor:
        return torch.cat([self.means, self.gains, self.biases[..., None], self.counts[..., None]], -1)

    def cosines(self, others: Tensor, views: Tensor) -> Tensor:
        """Unit vectors [..., others, dim] to [..., others, forms, views]."""
        return cosines(others, unit(self.means, views), views)


class Cones(nn.Module, LinearMeasure):
    """A concept is a packed form. `views` [dim, views] marks the dimensions that each view has."""

    views: Tensor

    def __init__(self, views: Tensor) -> None:
        super().__init__()
        self.register_buffer("views", views, persistent=False)

    def embed(self, features: Tensor) -> Tensor:
        return unit(features, self.views)

    def linear(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The weights [..., dim] and biases [...] of the log odds, which are linear in an object's point."""
        forms = Forms.unpack(concepts, self.views)
        return unit(forms.means, self.views) * (forms.gains @ self.views.T), forms.biases

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        """Log odds are linear, so those at a form's mean are their mean over its objects."""
        return self.score(Forms.unpack(specific, self.views).means, general)

    def prior(self, count: int, dim: int) -> Tensor:
        views, ones = self.views.cpu(), torch.ones(count)
        gains = torch.full((count, views.shape[1]), GAIN / views.shape[1])
        return Forms(unit(torch.randn(count, dim), views), gains, -THRESHOLD * GAIN * ones, ones).pack()


def agreement(means: Tensor, counts: Tensor, views: Tensor) -> Tensor:
    """[..., views]: the mean cosine between two of the objects, and 0 for one alone."""
    counts = counts[..., None]
    return (counts * (means.square() @ views) - 1) / (counts - 1).clamp(min=1)


def log_shots(counts: Tensor) -> Tensor:
    """A number of examples, as the networks take it."""
    return counts.clamp(1, MOST_SHOTS).log()
