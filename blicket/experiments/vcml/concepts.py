"""VCML and NS-CL: a linear map of the features, and an `Executor` with metaconcept operators."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from blicket.datasets.falcon.task import Question
from blicket.datasets.vcml.studies import Study
from blicket.engine import Executor, Measure, Result
from blicket.engine.metaconcepts import Operator
from blicket.engine.result import Value
from blicket.experiments.vcml.pupils import Pupil
from blicket.experiments.vcml.seeing import Sights
from blicket.grammar.programs import METACONCEPTS

DIM = 64


class Gentle(nn.Module):
    """An operator that passes only a share of its gradient on to the embeddings."""

    def __init__(self, operator: nn.Module, share: float) -> None:
        super().__init__()
        self.operator, self._share = operator, share

    def forward(self, measure: Measure, *pair: Tensor) -> Tensor:
        logits: Tensor = self.operator(measure, *(own.detach().lerp(own, self._share) for own in pair))
        return logits


class Vcml(Pupil):
    measure = "halfspace"
    op_rate = 0.01
    reach, pull = 8.0, 1.0
    operator: type[nn.Module] = Operator
    map_rate, map_decay, concept_rate, concept_decay, bias, start = 0.003, 1.0, 0.02, 0.0, True, 1.0

    def __init__(self, sights: Sights, study: Study) -> None:
        super().__init__(sights, study)
        self.projection = nn.Linear(sights.objects[0].shape[1], DIM, self.bias)
        self.executor = Executor(self.measure, DIM, concepts=[*sights.domain.meanings], metaconcepts=METACONCEPTS)
        self.executor.concept_embeddings.data *= self.start
        self.executor.metaconcept_operators = nn.ModuleList(Gentle(self.operator(m), self.pull) for m in METACONCEPTS)

    def groups(self) -> list[dict[str, object]]:
        return [
            {"params": self.projection.parameters(), "lr": self.map_rate, "weight_decay": self.map_decay},
            {"params": self.executor.concept_embeddings, "lr": self.concept_rate, "weight_decay": self.concept_decay},
            {"params": self.executor.metaconcept_operators.parameters(), "lr": self.op_rate},
        ]

    def loss(self, questions: Sequence[Question]) -> Tensor:
        return self._run(questions).loss([question.answer for question in questions])

    def answers(self, questions: Sequence[Question]) -> list[Value]:
        return [
            self.sights.found[question.scene].get(value) if type(value) is int else value
            for question, value in zip(questions, self._run(questions).values(), strict=True)
        ]

    def _run(self, questions: Sequence[Question]) -> Result:
        places: dict[int, int] = {}
        scenes = [places.setdefault(question.scene, len(places)) for question in questions]
        objects = [self.sights.objects[scene] for scene in places]
        tape = self.executor.compile([q.program for q in questions], [own.shape[0] for own in objects], scenes)
        features = self.jittered(torch.cat(objects))
        result: Result = self.executor(tape, self.reach * normalize(self.projection(features), dim=-1))
        return result


class PairOperator(nn.Module):
    """It reads the two embeddings themselves, and not how they entail each other."""

    def __init__(self, metaconcept: str) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(2 * DIM, 2 * DIM), nn.ReLU(), nn.Linear(2 * DIM, 1))

    def forward(self, measure: Measure, first: Tensor, second: Tensor) -> Tensor:
        logits: Tensor = self.layers(normalize(torch.stack([first, second], -2), dim=-1).flatten(-2) * DIM**0.5)
        return logits[..., 0]


class Nscl(Vcml):
    measure, operator = "hypercone", PairOperator
