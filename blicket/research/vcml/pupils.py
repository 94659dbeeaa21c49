"""What learns from questions and their answers, and the training that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor, nn

from blicket.common.display import progress
from blicket.engine.result import Value
from blicket.research.datasets.falcon.task import Question
from blicket.research.datasets.vcml.studies import Study
from blicket.research.vcml.seeing import Sights

AT_ONCE = 1024  # questions, in a test


class Pupil(nn.Module, ABC):
    sees = True
    """Whether it learns from visual questions."""
    steps = 300
    rate, decay = 0.01, 0.0
    visual_in_a_step, verbal_in_a_step = 512, 64

    def __init__(self, sights: Sights, study: Study) -> None:
        super().__init__()
        self.sights = sights

    @abstractmethod
    def loss(self, questions: Sequence[Question]) -> Tensor: ...

    @abstractmethod
    def answers(self, questions: Sequence[Question]) -> list[Value]: ...

    def jittered(self, features: Tensor) -> Tensor:
        return features + self.sights.noise * torch.randn_like(features) if self.training else features

    def groups(self) -> list[dict[str, object]]:
        """For the optimiser."""
        return [{"params": [*self.parameters()]}]

    def learn(self, study: Study, steps: int | None, seed: int) -> None:
        """Each step has one batch, of both kinds of questions."""
        random, steps = Random(seed), steps or self.steps
        optimiser = torch.optim.AdamW(self.groups(), self.rate, weight_decay=self.decay, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        pools = (study.visual if self.sees else (), self.visual_in_a_step), (study.verbal, self.verbal_in_a_step)
        for _ in progress(range(steps), "Training"):
            optimiser.zero_grad()
            self.loss([q for pool, count in pools if pool for q in random.choices(pool, k=count)]).backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1)
            optimiser.step()
            schedule.step()

    @torch.no_grad()
    def accuracy(self, questions: Sequence[Question]) -> float:
        self.eval()
        answers = (a for at in range(0, len(questions), AT_ONCE) for a in self.answers(questions[at : at + AT_ONCE]))
        return share_right(questions, [*answers])


def share_right(questions: Sequence[Question], answers: Sequence[object]) -> float:
    return sum(repr(a) == repr(q.answer) for a, q in zip(answers, questions, strict=True)) / len(questions)
