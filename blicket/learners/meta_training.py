"""Meta-training: the learner learns from episodes how to learn a concept."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from blicket.learners.embeddings import logits
from blicket.learners.episodes import Task, batch, tasks
from blicket.learners.graph_learner import GraphLearner
from blicket.learners.projection import Projection
from blicket.learners.samples import QUESTIONS, Samples

FOLDS = 5
EPISODES = 32  # in a step
LEARNING_RATE = 0.01


def cross_fitted_tasks(
    samples: Samples, concepts: Sequence[str], fit: Callable[[np.ndarray], Projection]
) -> list[Task]:
    """Each concept's task, under a projection and among relatives that never saw its objects.

    A concept that had helped to make them would be easier than any that a user brings. `fit` makes a
    projection from the objects that a mask selects.
    """
    folds = filter(None, (concepts[fold::FOLDS] for fold in range(FOLDS)))
    return [task for new in folds for task in tasks(samples, fit(~np.isin(samples.names, new)), new)]


def meta_train(training: Sequence[Task], steps: int, random: np.random.Generator) -> GraphLearner:
    learner = GraphLearner()
    optimiser = torch.optim.AdamW(learner.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        predicted, answers = _answer(
            learner, [training[i] for i in random.integers(len(training), size=EPISODES)], random
        )
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(predicted, answers).backward()
        optimiser.step()
        schedule.step()
    return learner.eval()


@torch.no_grad()
def accuracy(learner: GraphLearner, validation: Sequence[Task], rounds: int, random: np.random.Generator) -> float:
    results = (_answer(learner, validation, random) for _ in range(rounds))
    return float(np.mean([((predicted > 0) == answers).float().mean() for predicted, answers in results]))


def _answer(learner: GraphLearner, chosen: Sequence[Task], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    *inputs, questions = batch([task.episode(random) for task in chosen])
    predicted = logits(questions, learner(*inputs)[:, None])
    return predicted, torch.tensor([1.0, 0.0]).repeat_interleave(QUESTIONS).expand_as(predicted)
