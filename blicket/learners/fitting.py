"""A learner for any measure: gradient descent on the measure's own `score`."""

from __future__ import annotations

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from blicket.common.lazy import lazy_imports
from blicket.engine.measures import Measure, find_measure
from blicket.engine.segments import complement
from blicket.errors import BlicketError
from blicket.learners.calibrated import Calibrated, logit_table, uncalibrated
from blicket.learners.exemplars import prior_radius
from blicket.learners.nearest import NearestLearner

with lazy_imports(__name__):
    import networkx as nx

STEPS, LEARNING_RATE = 150, 0.3  # the rate is in units of a point's typical coordinate
NOISE_POINTS, CALIBRATION_POINTS = 32, 256
# Distances of noisy copies, in prior radii. The near ones have NEAR_LOGIT, and those at the edge even odds.
NEAR, EDGE = 0.85, 1.15
NEAR_LOGIT = 6.0
LEAST_SLOPE = 1e-3  # a measure whose log odds fall by less from NEAR to EDGE is left as it is


class FittingLearner(NearestLearner):
    """Fits one embedding, by noise-contrastive estimation. It needs no training, and does not read the graph.

    The embedding starts as a draw from the measure's `prior`. It must accept the examples and noisy copies of them,
    and refuse noise that is as long as they are. Its log odds are then calibrated, so it ends with a scale and a bias.

    Args:
        measure: A `blicket.engine.Measure` whose `score` has a gradient, its class or its name.
        dim: The length of an object's point.

    >>> learner, (wug, dax) = FittingLearner("hypercone", 50), torch.eye(50)[:2]
    >>> embeddings = learner.predict(wug[None], nx.DiGraph(concept="wug"))
    >>> [bool(learner.measure.score(thing, embeddings[0]).exp() > 0.5) for thing in (wug, dax)]
    [True, False]
    """

    name = "fitting"

    def __init__(self, measure: str | Measure | type[Measure] = "hypercone", dim: int = 100) -> None:
        super().__init__(Calibrated(find_measure(measure)), dim)

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        # It has a seed of its own, so that a lesson gives the same embedding each time and leaves the host's alone.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            examples = examples.detach().clone()
            return self._calibrated(examples, self._fit(examples))[None]

    def _fit(self, examples: Tensor) -> Tensor:
        measure, dim = uncalibrated(self.measure), examples.shape[1]
        length = examples.norm(dim=-1).mean()
        embedding = measure.prior(1, dim)[0].to(examples).requires_grad_()
        optimiser = torch.optim.Adam([embedding], LEARNING_RATE * float(length) / dim**0.5)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
        for _ in range(STEPS):
            yes = measure.score(torch.cat([examples, _copies(examples, NEAR, NOISE_POINTS)]), embedding)
            noise = length * _directions(examples, NOISE_POINTS)
            no = measure.score(noise, embedding)
            if not yes.requires_grad:
                raise BlicketError("This measure's `score` has no gradient, so it needs a learner of its own.")
            (embedding.grad,) = torch.autograd.grad(-yes.mean() - complement(no).mean(), embedding)
            optimiser.step()
            schedule.step()
        return embedding.detach()

    @torch.no_grad()
    def _calibrated(self, examples: Tensor, fitted: Tensor) -> Tensor:
        """With a scale and a bias. Many measures are too soft to be sure of anything after one example.

        A measure of fixed reach, such as a cone, may accept the examples without being centred on them. So their mean
        takes the fitted embedding's place if it can, and better tells near copies from those at the edge.
        """
        mean = examples.mean(0)
        candidates = torch.stack([fitted, mean] if fitted.shape == mean.shape else [fitted])
        copies = (_copies(examples, distance, CALIBRATION_POINTS) for distance in (NEAR, EDGE))
        near, edge = (logit_table(uncalibrated(self.measure), points, candidates) for points in copies)
        best = int((near[:, None] > edge).sum((0, 1)).argmax())
        slope = float((near - edge)[:, best].mean())
        scale = NEAR_LOGIT / max(slope, LEAST_SLOPE)
        scale, bias = (scale, -scale * float(edge[:, best].mean())) if slope >= LEAST_SLOPE else (1.0, 0.0)
        least = float(logit_table(uncalibrated(self.measure), examples, candidates)[:, best].min())
        bias = max(bias, NEAR_LOGIT - scale * least)  # every example holds, even where its copies fit better
        return torch.cat([candidates[best], fitted.new_tensor([scale, bias])])


def _copies(examples: Tensor, distance: float, count: int) -> Tensor:
    """Noisy ones that are about as long as the examples, and `distance` times the prior radius away from them."""
    chosen = examples[torch.randint(len(examples), (count,))]
    angle = 2 * math.asin(distance * prior_radius(examples.shape[1]) / 2)
    noise: Tensor = chosen.norm(dim=-1, keepdim=True) * _directions(examples, count)
    return math.cos(angle) * chosen + math.sin(angle) * noise


def _directions(like: Tensor, count: int) -> Tensor:
    return normalize(torch.randn(count, like.shape[1]).to(like), dim=-1)
