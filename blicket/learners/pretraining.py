"""Pretraining: a form for each concept that a model starts with, from all its objects."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from blicket.learners.cones import GAIN, THRESHOLD, Forms
from blicket.learners.samples import CLUTTER_SHARE, Samples
from blicket.learners.views import unit

STEPS, LEARNING_RATE = 300, 0.05
QUESTIONS = 128  # of each answer, for each concept
RELATIVE_SHARE = 0.2  # of the negatives
SHRINKAGE = 0.1  # holds a concept's gains and threshold to the common ones, the more firmly the fewer its pictures


def pretrain(samples: Samples, points: Tensor, views: Tensor, concepts: Sequence[str]) -> dict[str, Tensor]:
    """A form lies at the mean of its objects' `points`. Its gains and bias are learned from yes and no questions.

    An object is always judged by the mean of the other pictures. With its own included, a rare concept
    would learn to accept its few examples and nothing else.
    """
    table = torch.stack([_cosines(samples, points, views, concept) for concept in concepts])
    answers = torch.tensor([1.0, 0.0]).repeat_interleave(QUESTIONS).expand(len(concepts), -1)
    pictures = torch.tensor([samples.picture_count(concept) for concept in concepts])
    common = torch.zeros(views.shape[1] + 1, requires_grad=True)
    own = torch.zeros(len(concepts), len(common), requires_grad=True)

    def shapes() -> tuple[Tensor, Tensor]:
        gains = GAIN / views.shape[1] * softplus(2 * (common + own)[:, 1:] + 0.5) + 1e-3
        return gains, -gains.sum(-1) * (THRESHOLD + (common + own)[:, 0] / 5)

    optimiser = torch.optim.Adam([common, own], LEARNING_RATE)
    for _ in range(STEPS):
        gains, biases = shapes()
        logits = (table * gains[:, None]).sum(-1) + biases[:, None]
        errors = binary_cross_entropy_with_logits(logits, answers, reduction="none").mean(-1)
        optimiser.zero_grad()
        (errors * (pictures > 1) + SHRINKAGE / pictures * own.square().sum(-1)).mean().backward()
        optimiser.step()
    members = torch.from_numpy(np.stack([samples.members[concept] for concept in concepts])).float()
    counts = members.sum(1)
    return dict(
        zip(concepts, Forms(members @ points / counts[:, None], *shapes(), counts).pack().detach(), strict=True)
    )


def _cosines(samples: Samples, points: Tensor, views: Tensor, concept: str) -> Tensor:
    """[2 * QUESTIONS, views]: of members, and then of others."""
    members, others = np.flatnonzero(samples.members[concept]), samples.negative_weights(concept, RELATIVE_SHARE)
    yes, total = members[torch.randint(len(members), (QUESTIONS,))], points[members].sum(0)
    beside = torch.from_numpy(samples.pictures[yes, None] == samples.pictures[members]).float() @ points[members]
    no = points[torch.multinomial(torch.from_numpy(others + 1e-30), QUESTIONS, True)]
    if samples.in_domain.all():  # what is from another domain lies at right angles to all of this one
        no[: round(CLUTTER_SHARE * QUESTIONS) if others.any() else None] = 0
    return torch.cat([points[yes] * unit(total - beside, views), no * unit(total, views)]) @ views
