"""Models that learn from questions and answers: their shared training loop, VCML and NS-CL."""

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
from blicket.research.vcml.domains import DomainFeatures
from blicket.research.vcml.studies import Study

TEST_BATCH = 1024  # questions per batch in evaluation

DIM = 64


class QaModel(nn.Module, ABC):
    is_visual = True
    """Whether it learns from visual questions."""
    steps = 300
    rate, decay = 0.01, 0.0
    visual_per_step, verbal_per_step = 512, 64

    def __init__(self, inputs: DomainFeatures, study: Study) -> None:
        super().__init__()
        self.inputs = inputs

    @abstractmethod
    def loss(self, questions: Sequence[Question]) -> Tensor: ...

    @abstractmethod
    def answers(self, questions: Sequence[Question]) -> list[Value]: ...

    def jittered(self, features: Tensor) -> Tensor:
        return features + self.inputs.noise * torch.randn_like(features) if self.training else features

    def groups(self) -> list[dict[str, object]]:
        """The optimiser's parameter groups."""
        return [{"params": [*self.parameters()]}]

    def learn(self, study: Study, steps: int | None, seed: int) -> None:
        """Train. Each batch mixes visual questions and questions about words."""
        random, steps = Random(seed), steps or self.steps
        optimiser = torch.optim.AdamW(self.groups(), self.rate, weight_decay=self.decay, fused=True)
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        pools = (study.visual if self.is_visual else (), self.visual_per_step), (study.verbal, self.verbal_per_step)
        for _ in progress(range(steps), "Training"):
            optimiser.zero_grad()
            self.loss([q for pool, count in pools if pool for q in random.choices(pool, k=count)]).backward()
            nn.utils.clip_grad_norm_(self.parameters(), 1)
            optimiser.step()
            schedule.step()

    @torch.no_grad()
    def accuracy(self, questions: Sequence[Question]) -> float:
        self.eval()
        answers = (
            a for at in range(0, len(questions), TEST_BATCH) for a in self.answers(questions[at : at + TEST_BATCH])
        )
        return share_correct(questions, [*answers])


def share_correct(questions: Sequence[Question], answers: Sequence[object]) -> float:
    return sum(same_answer(a, q.answer) for a, q in zip(answers, questions, strict=True)) / len(questions)


class Vcml(QaModel):
    measure = "halfspace"
    steps = 500
    map_rate, map_decay, concept_rate, operator_rate = 0.003, 1.0, 0.02, 0.001

    def __init__(self, inputs: DomainFeatures, study: Study) -> None:
        super().__init__(inputs, study)
        self.projection = nn.Linear(inputs.objects[0].shape[1], DIM, bias=False)
        self.executor = Executor(self.measure, DIM, concepts=[*inputs.domain.meanings], metaconcepts=METACONCEPTS)
        self.executor.metaconcept_operators = nn.ModuleList(self.operator(name, study) for name in METACONCEPTS)
        self.visual_per_step = min(max(3 * len(inputs.domain.meanings), 256), 1024)
        if study.tests_words:
            # Detach the embeddings. Otherwise trained and held-out words would have different distributions.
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
            self.inputs.found[question.scene].get(value) if type(value) is int else value
            for question, value in zip(questions, self._run(questions).values(), strict=True)
        ]

    def _embedded(self, features: Tensor) -> Tensor:
        return DIM**0.5 * normalize(self.projection(features), dim=-1)

    def _run(self, questions: Sequence[Question]) -> Result:
        places: dict[int, int] = {}
        scenes = [places.setdefault(question.scene, len(places)) for question in questions]
        objects = [self.inputs.objects[scene] for scene in places]
        tape = self.executor.compile([q.program for q in questions], [own.shape[0] for own in objects], scenes)
        result: Result = self.executor(tape, self._embedded(self.jittered(torch.cat(objects))))
        return result


class RandomStart(Vcml):
    """VCML as in the paper: operators start at random, not from their metaconcepts' definitions."""

    def operator(self, metaconcept: str, study: Study) -> nn.Module:
        return Operator("")


class PairOperator(nn.Module):
    """An MLP on two normalised embeddings, scaled by `gain`, and their cosine. It gets no entailment scores."""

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
        return PairOperator(0.1 if study.tests_words else DIM**0.5)  # a high gain memorises the training words
