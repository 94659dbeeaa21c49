"""What learns from questions and their answers, and the training that all of them share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from random import Random

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.common.display import progress
from blicket.engine import Executor, Measure, Result
from blicket.engine.metaconcepts import Operator
from blicket.engine.result import Value
from blicket.grammar.programs import METACONCEPTS
from blicket.research.datasets.clevr import same_answer
from blicket.research.datasets.episodes import Question
from blicket.research.vcml.domains import Sights
from blicket.research.vcml.studies import Study

AT_ONCE = 1024  # questions, in a test

DIM = 64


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
    return sum(same_answer(a, q.answer) for a, q in zip(answers, questions, strict=True)) / len(questions)


class Vcml(Pupil):
    measure = "halfspace"
    steps = 500
    map_rate, map_decay, concept_rate, operator_rate = 0.003, 1.0, 0.02, 0.001

    def __init__(self, sights: Sights, study: Study) -> None:
        super().__init__(sights, study)
        self.projection = nn.Linear(sights.objects[0].shape[1], DIM, bias=False)
        self.executor = Executor(self.measure, DIM, concepts=[*sights.domain.meanings], metaconcepts=METACONCEPTS)
        self.executor.metaconcept_operators = nn.ModuleList(self.operator(name, study) for name in METACONCEPTS)
        self.visual_in_a_step = min(max(3 * len(sights.domain.meanings), 256), 1024)
        if study.tests_words:
            # If questions about words moved their embeddings, the held-out words would look unlike all the others.
            self.steps, self.operator_rate = 1000, 0.01
            for operator in self.executor.metaconcept_operators:
                operator.register_forward_pre_hook(lambda _, given: (given[0], *map(Tensor.detach, given[1:])))

    def operator(self, metaconcept: str, study: Study) -> nn.Module:
        return Operator(metaconcept)

    def groups(self) -> list[dict[str, object]]:
        return [
            {"params": self.projection.parameters(), "lr": self.map_rate, "weight_decay": self.map_decay},
            {"params": self.executor.concept_embeddings, "lr": self.concept_rate},
            {"params": self.executor.metaconcept_operators.parameters(), "lr": self.operator_rate},
        ]

    def loss(self, questions: Sequence[Question]) -> Tensor:
        return self._run(questions).loss([question.answer for question in questions])

    def answers(self, questions: Sequence[Question]) -> list[Value]:
        return [
            self.sights.found[question.scene].get(value) if type(value) is int else value
            for question, value in zip(questions, self._run(questions).values(), strict=True)
        ]

    def _embedded(self, features: Tensor) -> Tensor:
        return DIM**0.5 * normalize(self.projection(features), dim=-1)

    def _run(self, questions: Sequence[Question]) -> Result:
        places: dict[int, int] = {}
        scenes = [places.setdefault(question.scene, len(places)) for question in questions]
        objects = [self.sights.objects[scene] for scene in places]
        tape = self.executor.compile([q.program for q in questions], [own.shape[0] for own in objects], scenes)
        result: Result = self.executor(tape, self._embedded(self.jittered(torch.cat(objects))))
        return result


class RandomStart(Vcml):
    """As the paper has it: no operator starts from its metaconcept's definition."""

    def operator(self, metaconcept: str, study: Study) -> nn.Module:
        return Operator("")


class PairOperator(nn.Module):
    """It reads the two directions, times `gain`, and their cosine. It is not told how they entail each other."""

    def __init__(self, gain: float) -> None:
        super().__init__()
        self.gain, self.layers = gain, nn.Sequential(nn.Linear(2 * DIM + 1, 2 * DIM), nn.ReLU(), nn.Linear(2 * DIM, 1))

    def forward(self, measure: Measure, first: Tensor, second: Tensor) -> Tensor:
        both = normalize(torch.stack([first, second], -2), dim=-1)
        cosine = both.prod(-2).sum(-1, keepdim=True)
        logits: Tensor = self.layers(torch.cat([self.gain * both.flatten(-2), DIM**0.5 * cosine], -1))
        return logits[..., 0]


class Nscl(Vcml):
    measure = "hypercone"

    def operator(self, metaconcept: str, study: Study) -> nn.Module:
        return PairOperator(0.1 if study.tests_words else DIM**0.5)  # at a high gain it learns its words by heart
