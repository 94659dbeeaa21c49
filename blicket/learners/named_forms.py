"""The space and the measure of the learner that knows names.

An object's point is three views of its looks (SigLIP's, DINOv2's and its colours), and then evidence: the detector's
classes, the region's traits, and how well any everyday name fits it. A form's log odds are linear in all of that, so
one pass over an index bounds them.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from blicket.learners.calibrated import LinearMeasure
from blicket.learners.views import ViewSpace, unit
from blicket.perception.encoders.region_features import CLASSES, NAMED, TRAITS, Traits

VIEWS = 3
EVIDENCE = CLASSES + TRAITS + 1
SHARPNESS = 100.0  # log odds for each unit of cosine between a picture and a text, about as in SigLIP's training
USUAL_FIT = 12.0  # of the best everyday name, in those log odds
NAME_LEAN = 0.25  # how far a picture lies in the direction of its name
# A box that DETR did not search is mostly one that a user chose, so a name holds of it more readily, however many there
# are. The first column of the evidence, which is no class of DETR's, has what to take off its crowding.
BOXED, BOXED_LEAN = 0, 2.0
EVIDENCE_SCALE = 8.0  # it is stored so much smaller, since an index rounds a point relative to its length


class RegionSpace(nn.Module):
    mean: Tensor
    """[features]: SigLIP's mean, then zeros."""
    spread: Tensor
    """The typical distance from that mean."""
    names: Tensor
    """[words, NAMED]: the everyday names."""

    def __init__(self, features: int, looks: ViewSpace, names: int) -> None:
        super().__init__()
        self.looks = looks
        for name, shape in {"mean": (features,), "spread": (), "names": (names, NAMED)}.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, features: Tensor) -> Tensor:
        """[objects, features] to [objects, dim]. SigLIP's view is only shifted and scaled, so names still apply."""
        named, looks, evidence = features.split([NAMED, len(self.looks.mean), CLASSES + TRAITS], -1)
        familiarity = (SHARPNESS * named @ self.names.float().T).logsumexp(-1, keepdim=True) - USUAL_FIT
        traits = Traits(*evidence[:, -TRAITS:].unbind(1))
        is_boxed = (1 - traits.searched) * (1 - traits.spare) * (1 - traits.whole)
        boxed = torch.as_tensor(is_boxed * (traits.crowding + BOXED_LEAN))[:, None]
        evidence = torch.cat([boxed, evidence[:, 1:], familiarity], -1) / EVIDENCE_SCALE
        return torch.cat([(named - self.mean[:NAMED]) / self.spread, self.looks(looks), evidence], -1)

    def views(self) -> Tensor:
        """[dim without the evidence, VIEWS]: which dimensions each view has."""
        return torch.block_diag(self.mean.new_ones(NAMED, 1), self.looks.views)


def trait(points: Tensor, name: str) -> Tensor:
    """[objects]: one of the `Traits`."""
    return EVIDENCE_SCALE * points[..., Traits._fields.index(name) - TRAITS - 1]


def is_spare(points: Tensor) -> Tensor:
    return trait(points, "spare") > 0.5


class NamedForms(NamedTuple):
    """A word has one or several, and an object falls under the word if it falls under any."""

    prototypes: Tensor
    """[..., looks]: in each view a unit vector, or zeros. With no examples it is any direction that speaks for it."""
    gains: Tensor
    """[..., VIEWS]"""
    names: Tensor
    """[..., NAMED]: a unit vector, or zeros if the name cannot be seen."""
    trusts: Tensor
    """[...]: the name's gain."""
    weights: Tensor
    """[..., EVIDENCE]"""
    biases: Tensor
    counts: Tensor
    """[...]: how many examples each rests on."""

    @property
    def is_quality(self) -> Tensor:
        """[...]: whether it is an adjective's that has no examples. Its name is then part of its prototype."""
        return (self.counts == 0) & (self.trusts == 0)

    @staticmethod
    def unpack(rows: Tensor) -> "NamedForms":
        widths = [VIEWS, NAMED, 1, EVIDENCE, 1, 1]
        prototypes, gains, names, trusts, weights, biases, counts = rows.split(
            [rows.shape[-1] - sum(widths), *widths], -1
        )
        return NamedForms(prototypes, gains, names, trusts[..., 0], weights, biases[..., 0], counts[..., 0])

    def pack(self) -> Tensor:
        return torch.cat([part if part.ndim == self.names.ndim else part[..., None] for part in self], -1)


class NamedCones(nn.Module, LinearMeasure):
    """A concept is a packed form."""

    views: Tensor
    usual: Tensor
    """[NAMED]: the mean of the everyday names."""

    def __init__(self, views: Tensor) -> None:
        super().__init__()
        self.register_buffer("views", views)
        self.register_buffer("usual", views.new_zeros(NAMED))

    def looks(self, points: Tensor) -> Tensor:
        """Without the evidence, and each view at length 1."""
        return unit(points[..., :-EVIDENCE], self.views)

    def embed(self, features: Tensor) -> Tensor:
        return torch.cat([self.looks(features), features[..., -EVIDENCE:]], -1)

    def linear(self, concepts: Tensor) -> tuple[Tensor, Tensor]:
        """The weights [..., dim] and biases [...] of the log odds."""
        forms = NamedForms.unpack(concepts)
        named = pad(forms.trusts[..., None] * forms.names, (0, len(self.views) - NAMED))
        return torch.cat([forms.prototypes * (forms.gains @ self.views.T) + named, forms.weights], -1), forms.biases

    def typical(self, concepts: Tensor) -> Tensor:
        """A point for each form: its prototype or, with no examples, what its name leads one to expect."""
        forms = NamedForms.unpack(concepts)
        named = pad(NAME_LEAN * normalize(forms.names - self.usual, dim=-1), (0, len(self.views) - NAMED))
        return pad(forms.prototypes.where(forms.counts[..., None] > 0, named), (0, EVIDENCE))

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        return self.score(self.typical(specific), general)

    def prior(self, count: int, dim: int) -> Tensor:
        views, ones = self.views.cpu(), torch.ones(count)
        prototypes, nothing = unit(torch.randn(count, len(views)), views), torch.zeros(count, NAMED + EVIDENCE)
        names, weights = nothing.split([NAMED, EVIDENCE], -1)
        return NamedForms(prototypes, torch.full((count, VIEWS), 4.0), names, 0 * ones, weights, -4 * ones, ones).pack()
