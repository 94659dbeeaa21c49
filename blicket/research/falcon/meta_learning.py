"""FALCON's second stage: meta-train a model that learns a concept from an episode and answers its questions."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from random import Random
from typing import cast

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import CosineAnnealingLR, LRScheduler

from blicket.common.display import progress
from blicket.engine.measures import Box
from blicket.engine.result import Result, Value
from blicket.learners.falcon import NsclLstm, PaperLearner
from blicket.learners.falcon.graph_network import EXAMPLE, VALUE, batch
from blicket.learners.lookup import find_learner
from blicket.research.datasets.clevr import same_answer
from blicket.research.datasets.episodes import DROPPED, STANDARD, Episode
from blicket.research.falcon.base_concepts import Pretrained

STEPS = 500
NO_SUPPLEMENT = 0.25  # the share of episodes trained without one, so that one model serves both conditions
CHECKS = 3  # how often validation runs during training


class EpisodeModel(nn.Module, ABC):
    episodes_per_step: int

    @abstractmethod
    def schedules(self, steps: int) -> list[LRScheduler]:
        """The schedules of the learning rates, each with its optimiser."""

    @abstractmethod
    def loss(self, training: Sequence[Episode], done: float, random: Random) -> Tensor:
        """The loss on a batch drawn from `training`, when the share `done` of the steps has been taken."""

    @abstractmethod
    def answers(self, episodes: Sequence[Episode]) -> list[Value]:
        """The answers to the episodes' questions, in the order of `all_questions`."""

    @torch.no_grad()
    def accuracies(self, episodes: Sequence[Episode]) -> list[dict[str, float]]:
        """Each episode's accuracy on each kind of question."""
        parts = (
            episodes[start : start + self.episodes_per_step]
            for start in range(0, len(episodes), self.episodes_per_step)
        )
        return episode_accuracies(episodes, [answer for part in parts for answer in self.answers(part)])


class ConceptModel(EpisodeModel):
    """A concept learner. With `type_two`, an attribute's values are linked through one node (C.2, graph type II)."""

    def __init__(self, pretrained: Pretrained, learner: str, type_two: bool = False) -> None:
        super().__init__()
        self.pretrained, self._type_two = pretrained, type_two
        self.learner = cast(PaperLearner, find_learner(learner, pretrained.measure, pretrained.points.shape[1]))
        self.learner.settle(torch.stack([*pretrained.embeddings.values()]))
        # The LSTM must learn to copy its input, which needs more episodes. The box networks are tiny.
        is_lstm = isinstance(self.learner, NsclLstm)
        self.episodes_per_step, self.questions_per_step = (32, 6) if is_lstm else (8, 16)
        self.rate = 0.004 if is_lstm else 0.01 if isinstance(pretrained.measure, Box) else 0.002
        self.known: Mapping[str, Tensor] = pretrained.embeddings

    def learn(self, episodes: Sequence[Episode]) -> Tensor:
        """The new concepts' embeddings [episodes, width]. The example is the object that best fits the lesson."""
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

    def schedules(self, steps: int) -> list[LRScheduler]:
        return [CosineAnnealingLR(torch.optim.Adam(self.parameters(), self.rate, fused=True), steps)]

    def loss(self, training: Sequence[Episode], done: float, random: Random) -> Tensor:
        drawn = [
            e._replace(questions={STANDARD: random.choices(e.questions[STANDARD], k=self.questions_per_step)})
            for e in random.choices(training, k=self.episodes_per_step)
        ]
        episodes = [with_dropout(episode, random) for episode in drawn]
        truths = [question.answer for episode in episodes for question in episode.all_questions]
        known = torch.stack([self.known[episode.concept] for episode in episodes])
        return self.run(episodes, self.learn(episodes), soft=True).loss(truths) + self.learner.loss(known)

    def answers(self, episodes: Sequence[Episode]) -> list[Value]:
        return self.run(episodes, self.learn(episodes)).values()

    def run(self, episodes: Sequence[Episode], embeddings: Tensor, soft: bool = False) -> Result:
        asked = [(n, q) for n, episode in enumerate(episodes) for q in episode.all_questions]
        owners, programs = [n for n, _ in asked], [(q.program, q.scene) for _, q in asked]
        return self.pretrained.run(programs, [episodes[n].concept for n in owners], embeddings[owners], soft)


def episode_accuracies(episodes: Sequence[Episode], answers: Sequence[Value]) -> list[dict[str, float]]:
    given = iter(answers)
    return [
        {kind: sum(same_answer(next(given), q.answer) for q in own) / len(own) for kind, own in e.questions.items()}
        for e in episodes
    ]


def with_dropout(episode: Episode, random: Random) -> Episode:
    """The episode as it is trained on: without some of its related concepts, or without all."""
    return episode.keeping(1 - DROPPED if random.random() > NO_SUPPLEMENT else 0, random)


def meta_train(
    model: EpisodeModel, training: Sequence[Episode], validation: Sequence[Episode], steps: int, seed: int
) -> float:
    """Train, keep the weights with the best validation accuracy, and return that accuracy."""
    random, best, weights = Random(seed), -1.0, model.state_dict()
    validation = [episode._replace(questions={STANDARD: episode.questions[STANDARD]}) for episode in validation]
    schedules = model.schedules(steps)
    for step in progress(range(steps), "Meta-training"):
        loss = model.loss(training, step / steps, random)
        model.zero_grad()
        if loss.requires_grad:  # a prototype has no weights
            loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        for schedule in schedules:
            schedule.optimizer.step()
            schedule.step()
        if (steps - 1 - step) % math.ceil(steps / CHECKS) == 0:
            accuracy = sum(score[STANDARD] for score in model.accuracies(validation)) / max(len(validation), 1)
            if accuracy >= best:
                best, weights = accuracy, copy.deepcopy(model.state_dict())
    model.load_state_dict(weights)
    model.eval()
    return best
