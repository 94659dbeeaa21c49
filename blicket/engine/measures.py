"""Measures: what it means for an object to fall under a concept."""

from typing import Protocol, runtime_checkable

import torch
from torch import Tensor
from torch.nn.functional import softplus

from blicket.errors import BlicketError


@runtime_checkable
class Measure(Protocol):
    """Objects are [..., dim] and concepts [..., width]. Leading dimensions broadcast."""

    def embed(self, features: Tensor) -> Tensor:
        """Bring a network's output [..., dim] into the space where objects live."""

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        """The log probability [...] that each object falls under its concept."""

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        """The log probability [...] that what falls under `specific` falls under `general`."""

    def prior(self, count: int, dim: int) -> Tensor:
        """Random concepts [count, width], from torch's global generator."""


class Box:
    """FALCON's boxes. A concept is a centre and half-widths, end to end; an object is a tiny box."""

    TEMPERATURE = 0.2
    OBJECT_HALF_WIDTH = 1e-4
    DIRICHLET = (21.85, 21.86, 3.96)

    def embed(self, features: Tensor) -> Tensor:
        return features.clamp(-0.5, 0.5)

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        centres, half_widths = concepts.chunk(2, -1)
        outside = ((objects - centres).abs() - half_widths + self.OBJECT_HALF_WIDTH).relu()
        whole = objects.new_full((), self.OBJECT_HALF_WIDTH)
        return (self._log_side(whole - outside / 2) - self._log_side(whole)).sum(-1).clamp(max=0)

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        (centre, half), (other_centre, other_half) = specific.chunk(2, -1), general.chunk(2, -1)
        upper = torch.minimum(centre + half, other_centre + other_half)
        lower = torch.maximum(centre - half, other_centre - other_half)
        return (self._log_side((upper - lower) / 2) - self._log_side(half)).sum(-1).clamp(max=0)

    def prior(self, count: int, dim: int) -> Tensor:
        below, above, inside = (
            torch.distributions.Dirichlet(torch.tensor(self.DIRICHLET)).sample((count, dim)).unbind(-1)
        )
        return torch.cat([above - below, inside], -1) / 2

    def _log_side(self, half_width: Tensor) -> Tensor:
        """log softplus, which is its own argument far below zero, where softplus would underflow."""
        x = half_width / self.TEMPERATURE
        return softplus(x.clamp(min=-30)).log() + (x + 30).clamp(max=0)


MEASURES: dict[str, type[Measure]] = {"box": Box}


def find_measure(measure: str | Measure | type[Measure]) -> Measure:
    found = MEASURES.get(measure) if isinstance(measure, str) else measure
    if isinstance(found, type):
        found = found()
    if not isinstance(found, Measure):
        raise BlicketError(f"{measure!r} is no measure. Name one of {', '.join(MEASURES)}, or implement Measure.")
    return found
