"""Pretraining: embeddings for the concepts that a model starts with, from all their objects."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from blicket.learners.embeddings import SHAPE_SIZE, logits, shaped_embedding
from blicket.learners.samples import QUESTIONS, Samples

LEARNING_RATE = 0.05
RELATIVE_SHARE = 0.2  # of the negatives
SHRINKAGE = 0.3  # holds a concept's shape to the common one, the more firmly the fewer its pictures


def pretrain(
    samples: Samples, points: Tensor, concepts: Sequence[str], steps: int, random: np.random.Generator
) -> dict[str, Tensor]:
    """A box's centre is the mean of its objects' `points`; its shape is learned from yes and no questions.

    An object is always judged by the mean of the other pictures. With its own included, a rare concept
    would learn to accept its few examples and nothing else.
    """
    members = torch.from_numpy(np.stack([samples.members[concept] for concept in concepts]))
    sums, pictures = members.float() @ points, torch.from_numpy(samples.pictures)
    picture_counts = torch.tensor([samples.picture_count(concept) for concept in concepts])
    positives, negatives = (
        torch.from_numpy(
            np.stack([random.choice(len(points), (steps, QUESTIONS), p=row / row.sum()) for row in rows], 1)
        )
        for rows in (members.numpy(), (samples.negative_weights(concept, RELATIVE_SHARE) for concept in concepts))
    )
    answers = torch.tensor([1.0, 0.0]).repeat_interleave(QUESTIONS).expand(len(concepts), -1)
    judged = picture_counts > 1

    common = torch.zeros(SHAPE_SIZE, requires_grad=True)
    own = torch.zeros(len(concepts), SHAPE_SIZE, requires_grad=True)
    optimiser = torch.optim.Adam([common, own], LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for yes, no in zip(positives, negatives, strict=True):
        withheld = (pictures[yes][..., None] == pictures) & members[:, None]
        means = sums[:, None] - (withheld.flatten(0, 1).float().to_sparse() @ points).unflatten(0, yes.shape)
        embeddings = shaped_embedding(means.repeat(1, 2, 1), (common + own)[:, None])
        errors = binary_cross_entropy_with_logits(
            logits(points[torch.cat([yes, no], 1)], embeddings), answers, reduction="none"
        )
        loss = errors.mean(-1) * judged + SHRINKAGE / picture_counts * own.square().sum(-1)
        optimiser.zero_grad()
        loss.mean().backward()
        optimiser.step()
        schedule.step()
    return dict(zip(concepts, shaped_embedding(sums, (common + own).detach()), strict=True))
