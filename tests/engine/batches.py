"""Executors and inputs whose probabilities are neither 0 nor 1."""

import torch
from torch.nn.functional import logsigmoid

from blicket import Program
from blicket.engine import Executor
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS

RED, CUBE = "Filter(Scene(), red)", "Filter(Scene(), cube)"
EVERY_OPERATION = [
    Program.parse(text)
    for text in (
        f"Count(Filter(Relate({RED}, left), cube))",
        f"Exist(Intersection({RED}, AERelate({CUBE}, size)))",
        f"Query(Union({RED}, {CUBE}), shape)",
        f"AEQuery({RED}, Relate({CUBE}, left), material)",
        f"CountLessThan({RED}, {CUBE})",
        f"CountGreaterThan({RED}, Relate({RED}, behind))",
        f"CountEqual({RED}, Scene())",
        RED,
    )
]


class Ball(torch.nn.Module):
    """A plug-in measure with a weight of its own. A concept is a centre and the log of a radius."""

    def __init__(self):
        super().__init__()
        self.sharpness = torch.nn.Parameter(torch.tensor(6.0))

    def embed(self, features):
        return features.tanh()

    def score(self, objects, concepts):
        return logsigmoid(self.sharpness * (concepts[..., -1].exp() - (objects - concepts[..., :-1]).square().mean(-1)))

    def entailment(self, specific, general):
        return self.score(specific[..., :-1], general)

    def prior(self, count, dim):
        return torch.cat([torch.randn(count, dim) / 2, torch.full((count, 1), -1.0)], -1)


def clevr_executor(measure="box", dim=12, seed=0, **options):
    torch.manual_seed(seed)
    return Executor(measure, dim, kinds=CLEVR_KINDS, relations=CLEVR_RELATIONS, **options)


def embedded(executor, programs, sizes, scenes=None, dense=False, scale=1):
    """A tape, objects and pairs."""
    like = executor.concept_embeddings.detach()
    scale *= like[:, : executor.dim].std() * 1.3
    shape = (sum(size * size for size in sizes),) if dense else (sum(sizes), 2)
    objects, pairs = (scale * torch.randn(*rows, executor.dim).to(like) for rows in ((sum(sizes),), shape))
    return executor.compile(programs, sizes, scenes), objects.requires_grad_(), (0.7 * pairs).requires_grad_()


def distributions(result):
    return [result.distribution(index) for index in range(len(result))]


def outcomes_and_gradients(executor, backend, tape, objects, pairs):
    executor.backend = backend
    outcomes = torch.cat(distributions(executor(tape, objects, pairs)))
    total = outcomes @ torch.arange(len(outcomes)).to(outcomes).cos()
    return outcomes, torch.autograd.grad(total, [objects, pairs, *executor.parameters()], materialize_grads=True)
