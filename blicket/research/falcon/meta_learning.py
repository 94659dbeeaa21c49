"""What takes an episode's lesson and answers its questions, and the second stage, which trains one."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from random import Random
from typing import cast

import torch
from torch import Tensor, nn

from blicket.common.display import progress
from blicket.engine.measures import Box
from blicket.engine.result import Result, Value
from blicket.learners.falcon import NsclLstm, PaperLearner
from blicket.learners.falcon.graph_network import EXAMPLE, VALUE, batch
from blicket.learners.lookup import find_learner
from blicket.research.datasets.clevr import same_answer
from blicket.research.datasets.episodes import DROPPED, PAPERS, Episode
from blicket.research.falcon.base_concepts import Pretrained

STEPS = 500
NO_SUPPLEMENT = 0.25  # of the episodes, so that one training serves with a supplement and without
CHECKS = 3  # of the validation accuracy


class Pupil(nn.Module, ABC):
    rate: float
    episodes_in_a_step: int
    questions_in_a_step: int
    """Of each episode."""

    @abstractmethod
    def loss(self, episodes: Sequence[Episode]) -> Tensor: ...

    @abstractmethod
    def answers(self, episodes: Sequence[Episode]) -> list[Value]:
        """To all their questions, kind after kind."""

    @torch.no_grad()
    def marks(self, episodes: Sequence[Episode]) -> list[dict[str, float]]:
        """The share of each episode's questions of each kind that it gets right."""
        parts = (
            episodes[start : start + self.episodes_in_a_step]
            for start in range(0, len(episodes), self.episodes_in_a_step)
        )
        return marked(episodes, [answer for part in parts for answer in self.answers(part)])


class ConceptPupil(Pupil):
    """One of the learners. With `type_two`, the values of an attribute are joined through a node for it (C.2)."""

    def __init__(self, pretrained: Pretrained, learner: str, type_two: bool = False) -> None:
        super().__init__()
        self.pretrained, self._type_two = pretrained, type_two
        self.learner = cast(PaperLearner, find_learner(learner, pretrained.measure, pretrained.points.shape[1]))
        self.learner.settle(torch.stack([*pretrained.embeddings.values()]))
        # An LSTM has to learn to copy, which takes more episodes than to correct does. Boxes' networks are tiny.
        is_lstm = isinstance(self.learner, NsclLstm)
        self.episodes_in_a_step, self.questions_in_a_step = (32, 6) if is_lstm else (8, 16)
        self.rate = 0.004 if is_lstm else 0.01 if isinstance(pretrained.measure, Box) else 0.002
        self.known: Mapping[str, Tensor] = pretrained.embeddings

    def learn(self, episodes: Sequence[Episode]) -> Tensor:
        """[episodes, width]. The example is whichever object the lesson's description seems to fit best."""
        pretrained, supports = self.pretrained, []
        places = pretrained.run([(episode.referent, episode.scene) for episode in episodes]).values()
        for episode, place in zip(episodes, places, strict=True):
            support = {EXAMPLE: pretrained.points[pretrained.seen.objects[episode.scene][[int(place or 0)]]]}
            for kind, names in episode.relatives.items():
                if rows := [self.known[name] for name in names if name in self.known]:
                    support[VALUE if self._type_two else kind] = torch.stack(rows)
            supports.append(support)
        embeddings: Tensor = self.learner(batch(supports))
        return embeddings

    def loss(self, episodes: Sequence[Episode]) -> Tensor:
        truths = [question.answer for episode in episodes for question in episode.all_questions]
        known = torch.stack([self.known[episode.concept] for episode in episodes])
        return self.run(episodes, self.learn(episodes), soft=True).loss(truths) + self.learner.loss(known)

    def answers(self, episodes: Sequence[Episode]) -> list[Value]:
        return self.run(episodes, self.learn(episodes)).values()

    def run(self, episodes: Sequence[Episode], embeddings: Tensor, soft: bool = False) -> Result:
        asked = [(n, q) for n, episode in enumerate(episodes) for q in episode.all_questions]
        owners, programs = [n for n, _ in asked], [(q.program, q.scene) for _, q in asked]
        return self.pretrained.run(programs, [episodes[n].concept for n in owners], embeddings[owners], soft)


def marked(episodes: Sequence[Episode], answers: Sequence[Value]) -> list[dict[str, float]]:
    given = iter(answers)
    return [
        {kind: sum(same_answer(next(given), q.answer) for q in own) / len(own) for kind, own in e.questions.items()}
        for e in episodes
    ]


def meta_train(
    pupil: Pupil, training: Sequence[Episode], validation: Sequence[Episode], steps: int, seed: int
) -> float:
    """Keeps the weights that did best on the validation concepts, and gives that accuracy."""
    random, best, weights = Random(seed), -1.0, pupil.state_dict()
    validation = [episode._replace(questions={PAPERS: episode.questions[PAPERS]}) for episode in validation]
    optimiser = torch.optim.Adam(pupil.parameters(), pupil.rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for step in progress(range(steps), "Meta-training"):
        drawn = [
            episode._replace(questions={PAPERS: random.choices(episode.questions[PAPERS], k=pupil.questions_in_a_step)})
            for episode in random.choices(training, k=pupil.episodes_in_a_step)
        ]
        loss = pupil.loss([e.keeping(1 - DROPPED if random.random() > NO_SUPPLEMENT else 0, random) for e in drawn])
        optimiser.zero_grad()
        if loss.requires_grad:  # a prototype has no weights
            loss.backward()
        nn.utils.clip_grad_norm_(pupil.parameters(), 1)
        optimiser.step()
        schedule.step()
        if (steps - 1 - step) % math.ceil(steps / CHECKS) == 0:
            accuracy = sum(score[PAPERS] for score in pupil.marks(validation)) / max(len(validation), 1)
            if accuracy >= best:
                best, weights = accuracy, copy.deepcopy(pupil.state_dict())
    pupil.load_state_dict(weights)
    pupil.eval()
    return best
