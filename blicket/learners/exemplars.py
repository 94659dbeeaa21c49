"""The default measure and learner for a user's own encoder, of whose features nothing is known."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from blicket.common.lazy import lazy_imports
from blicket.engine.measures import Measure
from blicket.learners.calibrated import LogitMeasure
from blicket.learners.nearest import SHARPNESS, NearestLearner

with lazy_imports(__name__):
    import networkx as nx

LEAST_DISTANCE = 1e-3  # smaller ones are rounding
# A word's radius is a prior, and was not fitted. A few designed features vary little within a class, and a network's
# hundreds vary much, so it grows with their number. It is halfway between its bounds at HALFWAY_DIM.
LEAST_RADIUS, MOST_RADIUS, HALFWAY_DIM = 0.35, 0.9, 32
ENOUGH_EXEMPLARS = 16  # if they cover the other examples
COVERED = 0.95  # an example that is this likely still holds in a crowded scene


class RelativeDistance(LogitMeasure):
    """A concept is a point. An object falls under it if their distance, as a share of their mean length, is small.

    So the features' scale does not matter.
    """

    def embed(self, features: Tensor) -> Tensor:
        return features

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        return logsigmoid(_logits((objects - concepts).norm(dim=-1), objects, concepts))

    def logit_table(self, objects: Tensor, concepts: Tensor) -> Tensor:
        distances = torch.cdist(objects, concepts, compute_mode="donot_use_mm_for_euclid_dist")
        return _logits(distances, objects[:, None], concepts)

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        return self.score(specific, general)

    def prior(self, count: int, dim: int) -> Tensor:
        return torch.randn(count, dim)


def prior_radius(dim: int) -> float:
    """How far from an example a word is taken to reach, as a share of the example's length.

    It is about 0.4 for three features, and 0.86 for 384.
    """
    return LEAST_RADIUS + (MOST_RADIUS - LEAST_RADIUS) * dim / (dim + HALFWAY_DIM)


def _logits(distances: Tensor, objects: Tensor, concepts: Tensor) -> Tensor:
    lengths = (objects.norm(dim=-1) + concepts.norm(dim=-1)) / 2
    shares = distances / lengths.clamp(min=torch.finfo(lengths.dtype).tiny)
    logits: Tensor = SHARPNESS * (prior_radius(objects.shape[-1]) / shares.clamp(min=LEAST_DISTANCE)).log()
    return logits


class ExemplarLearner(NearestLearner):
    """A word is its examples, and their mean if that covers them all. Of many, it keeps the most unlike ones.

    Args:
        measure: One whose concepts are points among the objects.
        dim: The length of an object's point.

    >>> ExemplarLearner(dim=2).predict(torch.eye(2), nx.DiGraph(concept="wug"))
    tensor([[1., 0.],
            [0., 1.]])
    """

    name = "exemplars"

    def __init__(self, measure: str | Measure | type[Measure] = RelativeDistance, dim: int = 100) -> None:
        super().__init__(measure, dim)

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        mean = examples.mean(0)
        forms = [mean if self._covers(mean, examples).all() else examples[0]]
        covered = self._covers(forms[0], examples)
        distances = (examples - forms[0]).norm(dim=-1)
        while distances.max() > 0 and (len(forms) < min(len(examples), ENOUGH_EXEMPLARS) or not covered.all()):
            forms.append(examples[distances.argmax()])  # farthest-point sampling
            covered |= self._covers(forms[-1], examples)
            distances = distances.minimum((examples - forms[-1]).norm(dim=-1))
        return torch.stack(forms)

    def _covers(self, form: Tensor, examples: Tensor) -> Tensor:
        return self.measure.score(examples, form).exp() > COVERED
