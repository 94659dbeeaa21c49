"""Two tables of embeddings to [first, second, channels]. The channels begin with VCML's g2, and its g1 both ways."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from blicket.engine.measures import Measure
from blicket.engine.metaconcepts import entailment_features
from blicket.learners.forms import Forms, experience
from blicket.learners.views import unit

SCALE = 4  # brings squashed log odds to the range of a cosine


def compare_by_measure(measure: Measure, first: Tensor, second: Tensor) -> Tensor:
    return entailment_features(measure, first[:, None], second[None]).flip(-1).asinh() / SCALE


def compare_forms(views: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """The lift of two cones grows with their cosine, and a form's log odds at another's mean are their mean there.

    Further channels tell whether the two care about the same views, and on how many objects each rests.
    """
    ones, others = Forms.unpack(first, views), Forms.unpack(second, views)
    cosines = others.cosines(unit(ones.means, views), views)
    cares = ones.gains[:, None] * others.gains
    channels = (
        (cosines * cares).sum(-1) / cares.sum(-1),
        others.logits(ones.means, views).asinh() / SCALE,
        ones.logits(others.means, views).T.asinh() / SCALE,
        normalize(ones.gains, dim=-1) @ normalize(others.gains, dim=-1).T,
        experience(ones.counts)[:, None] / 2,
        experience(others.counts) / 2,
    )
    return torch.stack(torch.broadcast_tensors(*channels), -1)
