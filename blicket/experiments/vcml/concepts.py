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


class Vcml(Pupil):
    measure = "halfspace"
    operator: type[nn.Module] = Operator
    steps, visual_in_a_step, noise = 500, 256, 0.5
    map_rate, map_decay, concept_rate, operator_rate = 0.003, 1.0, 0.02, 0.001

    def __init__(self, sights: Sights, study: Study) -> None:
        super().__init__(sights, study)
        self.projection = nn.Linear(sights.objects[0].shape[1], DIM, bias=False)
        self.executor = Executor(self.measure, DIM, concepts=[*sights.domain.meanings], metaconcepts=METACONCEPTS)
        self.executor.metaconcept_operators = nn.ModuleList(map(self.operator, METACONCEPTS))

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

    @torch.no_grad()
    def members(self, features: Tensor) -> Tensor:
        """[concepts, objects]: whether each falls under each."""
        objects, measure = self._embedded(features), self.executor.measure
        return torch.stack([measure.score(objects, own).exp() > 0.5 for own in self.executor.concept_embeddings])

    def _embedded(self, features: Tensor) -> Tensor:
        return DIM**0.5 * normalize(self.projection(features), dim=-1)

    def _run(self, questions: Sequence[Question]) -> Result:
        places: dict[int, int] = {}
        scenes = [places.setdefault(question.scene, len(places)) for question in questions]
        objects = [self.sights.objects[scene] for scene in places]
        tape = self.executor.compile([q.program for q in questions], [own.shape[0] for own in objects], scenes)
        result: Result = self.executor(tape, self._embedded(self.jittered(torch.cat(objects))))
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
