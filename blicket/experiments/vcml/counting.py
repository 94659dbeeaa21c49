"""VCML with one change: its operators read how concepts entail each other among the objects seen in training.

The paper measures that under a normal distribution, where two colours overlap although no object has both.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from blicket.datasets.falcon.task import Question
from blicket.datasets.vcml.studies import Study
from blicket.engine import Executor, Result
from blicket.engine.result import Value
from blicket.experiments.vcml.concepts import Vcml
from blicket.experiments.vcml.pupils import Pupil
from blicket.experiments.vcml.seeing import Sights
from blicket.grammar.programs import METACONCEPTS

UNSEEN = 0.1  # added to a count of objects, so that no entailment is certain or impossible


class Extension:
    """A measure in which a concept is the set of known objects that fall under it, as a row of 0 and 1."""

    def embed(self, features: Tensor) -> Tensor:
        return features.softmax(-1)

    def score(self, objects: Tensor, concepts: Tensor) -> Tensor:
        return self.entailment(objects, concepts)

    def entailment(self, specific: Tensor, general: Tensor) -> Tensor:
        return (((specific * general).sum(-1) + UNSEEN) / (specific.sum(-1) + 2 * UNSEEN)).log()

    def marginal(self, concepts: Tensor) -> Tensor:
        return self.entailment(torch.ones_like(concepts), concepts)

    def prior(self, count: int, dim: int) -> Tensor:
        return torch.rand(count, dim).round()


class Counting(Pupil):
    """It learns its concepts as `Vcml` does, and then new operators. It answers questions about words only."""

    sees = False
    steps, verbal_in_a_step = 300, 128

    def __init__(self, sights: Sights, study: Study) -> None:
        super().__init__(sights, study)
        self._objects = torch.cat([sights.objects[scene] for scene in sights.domain.pools["train"]])
        words = [*sights.domain.meanings]
        self.executor = Executor(Extension(), len(self._objects), concepts=words, metaconcepts=METACONCEPTS)

    def groups(self) -> list[dict[str, object]]:
        return [{"params": self.executor.metaconcept_operators.parameters()}]

    def learn(self, study: Study, steps: int | None, seed: int) -> None:
        vision = Vcml(self.sights, study)
        vision.learn(study, steps, seed)
        self.executor.concept_embeddings.requires_grad_(False).copy_(vision.members(self._objects))
        super().learn(study, steps, seed)

    def loss(self, questions: Sequence[Question]) -> Tensor:
        return self._run(questions).loss([question.answer for question in questions])

    def answers(self, questions: Sequence[Question]) -> list[Value]:
        return self._run(questions).values()

    def _run(self, questions: Sequence[Question]) -> Result:
        tape = self.executor.compile([q.program for q in questions], [0], [0] * len(questions))
        result: Result = self.executor(tape, torch.zeros(0, len(self._objects)))
        return result
