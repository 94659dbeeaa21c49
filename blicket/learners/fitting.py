"""A learner for any measure: gradient descent on the measure's own `score`."""

import networkx as nx
import torch
from torch import Tensor
from torch.nn.functional import normalize

from blicket.engine.segments import complement
from blicket.errors import BlicketError
from blicket.learners.learner import BaseLearner

STEPS, LEARNING_RATE = 150, 0.3  # the rate is in units of a point's typical coordinate
NOISE_POINTS = 32


class FittingLearner(BaseLearner):
    """Fits one embedding, by noise-contrastive estimation. It needs no training, and does not read the graph.

    The embedding starts as a draw from the measure's `prior`. It must accept the examples and noisy copies of them,
    and refuse noise that is as long as they are.

    Args:
        measure: A `blicket.engine.Measure` whose `score` has a gradient, its class or its name.
        dim: The length of an object's point.

    >>> learner, (wug, dax) = FittingLearner("hypercone", 50), torch.eye(50)[:2]
    >>> embeddings = learner.predict(wug[None], nx.DiGraph(concept="wug"))
    >>> [bool(learner.measure.score(thing, embeddings[0]).exp() > 0.5) for thing in (wug, dax)]
    [True, False]
    """

    name = "fitting"

    def predict(self, examples: Tensor, graph: nx.DiGraph) -> Tensor:
        # It has a seed of its own, so that a lesson gives the same embedding each time and leaves the host's alone.
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
            torch.default_generator.manual_seed(0)
            return self._fit(examples.detach().clone())[None]

    def _fit(self, examples: Tensor) -> Tensor:
        measure, (count, dim) = self.measure, examples.shape
        length = examples.norm(dim=-1).mean()
        embedding = measure.prior(1, dim)[0].to(examples).requires_grad_()
        optimiser = torch.optim.Adam([embedding], LEARNING_RATE * float(length) / dim**0.5)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)
        for _ in range(STEPS):
            noise = length * normalize(torch.randn(NOISE_POINTS, dim).to(examples), dim=-1)
            copies = (examples[torch.randint(count, (NOISE_POINTS,))] + noise) / 2**0.5
            yes = measure.score(torch.cat([examples, copies]), embedding)
            no = complement(measure.score(noise, embedding))
            if not yes.requires_grad:
                raise BlicketError("This measure's `score` has no gradient, so it needs a learner of its own.")
            (embedding.grad,) = torch.autograd.grad(-yes.mean() - no.mean(), embedding)
            optimiser.step()
            schedule.step()
        return embedding.detach()
