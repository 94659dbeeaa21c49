"""Meta-training: the default learner learns from episodes how to learn a concept, and how rivals bear on it."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from blicket.learners.episodes import Episodes, Fold
from blicket.learners.form_learner import FormLearner
from blicket.learners.rivals import RivalCosines
from blicket.learners.samples import QUESTIONS, Samples
from blicket.learners.views import View, cosines, fit_space

CONCEPT_FOLDS, PICTURE_FOLDS = 5, 3
EPISODES = 48  # in a step
LEARNING_RATE, WEIGHT_DECAY = 0.01, 0.05
ANSWERS = torch.tensor([1.0, 0.0]).repeat_interleave(QUESTIONS)


def cross_fitted_folds(samples: Samples, views: Sequence[View], relative_share: float) -> list[Fold]:
    """Each concept is taught in a space, and among relatives, that never saw its objects nor those asked about.

    A concept that had helped to make them would be easier than any that a user brings.
    """
    folds = []
    for first in range(CONCEPT_FOLDS):
        new = samples.leaves[first::CONCEPT_FOLDS]
        for part in range(PICTURE_FOLDS):
            asked = samples.pictures % PICTURE_FOLDS == part
            seen = samples.in_domain & ~asked & ~np.isin(samples.names, new)
            if new and seen.any():
                space = fit_space(samples.features[seen], samples.classes[seen], views)
                folds.append(Fold(samples, space, new, asked, relative_share))
    return [fold for fold in folds if fold.concepts]


def meta_train(learner: FormLearner, folds: Sequence[Fold], steps: int) -> None:
    weights = [*learner.parameters()]
    optimiser = torch.optim.AdamW(weights, LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in range(steps if folds else 0):
        fold = folds[step % len(folds)]
        predicted = _answer(learner, fold, fold.draw(EPISODES))
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(predicted, ANSWERS.expand_as(predicted)).backward()
        torch.nn.utils.clip_grad_norm_(weights, 1)
        optimiser.step()
        schedule.step()


@torch.no_grad()
def accuracy(learner: FormLearner, folds: Sequence[Fold], episodes: int) -> float | None:
    """None if the folds allow no episode."""
    predicted = [_answer(learner, fold, fold.draw(episodes)) for fold in folds if fold.concepts]
    return float(((torch.cat(predicted) > 0) == ANSWERS).float().mean()) if predicted else None


def _answer(learner: FormLearner, fold: Fold, episodes: Episodes) -> Tensor:
    """The log odds [episodes, questions]."""
    inputs = fold.points[episodes.examples], episodes.present, episodes.relatives, episodes.known
    forms = torch.func.functional_call(learner, {"cohort": fold.cohort}, inputs)
    asked, views, both = fold.points[episodes.questions], learner.views, (episodes.rivals, episodes.own_rivals)
    rivals = RivalCosines(
        torch.cat([cosines(asked, part, views) for part in both], 2),
        torch.cat([forms.cosines(part, views) for part in both], 1),
        episodes.counts,
        episodes.kinds,
    )
    logits: Tensor = learner.rivals(forms, forms.cosines(asked, views), rivals)
    return logits.masked_fill(~episodes.present[:, None], -1e4).amax(-1)
