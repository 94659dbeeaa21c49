"""FALCON's end-to-end baselines (A.8). They store no concepts: the lesson is an extra input to each question.

They are trained on answers alone: first on questions about base concepts by name, from short ones to long ones, and
then on episodes, in which one concept's name is masked.
"""

import math
import re
import sys
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm, pad
from torch.optim.lr_scheduler import LambdaLR, LRScheduler

from blicket.engine.clevr import CLEVR_SYNONYMS
from blicket.engine.result import Value
from blicket.learners.falcon.graph_network import Nodes
from blicket.perception.pretrained import fastest_dtype
from blicket.research.datasets.episodes import STANDARD, ClevrTask, Episode, Task
from blicket.research.falcon.meta_learning import EpisodeModel, with_dropout
from blicket.research.falcon.recombination import Layout
from blicket.research.falcon.task_features import TaskFeatures
from blicket.research.networks import MacCells, Reader, attend, mean, perceptron

WIDTH = 64
MAX_COUNT = 10
START, NEW = range(2)  # tokens
QUESTIONS = 8  # per episode and step
# Shares of the steps: until the longest questions come in, until episodes begin, and in which the rates fall to 0.
CURRICULUM, PRETRAINING, DECAY = 0.2, 0.45, 0.4
WARMUP = 50  # steps
MUON_RATE, ADAM_RATE, WEIGHT_DECAY = 0.015, 0.008, 0.05
NOISE = 0.3  # added in training to features of variance 1
CENTRE_SCALE, COSINE_SCALE = 3, 6  # so that these few inputs are not lost among a hundred features


class Vocabulary:
    """The words of the training episodes. A concept is one token, and CLEVR's synonyms are one, as in a program."""

    def __init__(self, task: Task, training: Sequence[Episode]) -> None:
        self._names = {name.lower(): name for own in task.splits.values() for name in own}
        if isinstance(task, ClevrTask):
            self._names |= {other: name for name, others in CLEVR_SYNONYMS.items() for other in others}
        names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        self._pattern = re.compile(rf"\b({names})s?\b|(\w+)")
        self._words = cache(self._split)
        texts = {text for e in training for text in (e.lesson, task.supplement(e), *(q.text for q in e.all_questions))}
        words = sorted({word for text in texts for word in self._words(text)})
        self._numbers = {word: number for number, word in enumerate(words, NEW + 1)}
        self.size = len(words) + NEW + 1

    def tokens(self, text: str, new: str | None) -> list[int]:
        """The last mention of the concept `new` becomes NEW. Words that training never had are left out."""
        words = self._words(text)
        numbers = [*map(self._numbers.get, words)]
        if new in words:
            numbers[-1 - words[::-1].index(new)] = NEW
        return [START, *(number for number in numbers if number is not None)]

    def _split(self, text: str) -> list[str]:
        return [self._names[name] if name else sys.intern(word) for name, word in self._pattern.findall(text.lower())]


class Inputs(NamedTuple):
    """A batch of texts, each about a scene."""

    tokens: Nodes
    features: Nodes
    boxes: Tensor

    @property
    def objects(self) -> Nodes:
        return self.features._replace(rows=torch.cat([self.features.rows, self.boxes], -1))


class Lessons(NamedTuple):
    inputs: Inputs
    supplements: Tensor
    """[lessons, WIDTH], encoded."""
    owners: Tensor
    """[questions]: the lesson of each."""


class EndToEnd(EpisodeModel):
    """Uses the same frozen features as the concept learners. The new concept is one token, in text and as an answer."""

    episodes_per_step = 32

    def __init__(self, seen: TaskFeatures, training: Sequence[Episode], layouts: Sequence[Layout] = ()) -> None:
        """`layouts` are further scenes, numbered after those of `seen`."""
        super().__init__()
        self._task, self._views, self.vocabulary = seen.task, seen.space.views, Vocabulary(seen.task, training)
        self._layouts = [*(Layout(rows.tolist(), rows.tolist()) for rows in seen.objects), *layouts]
        points = seen.space(seen.features)
        self._features = points / points[seen.trained].std()
        lower, upper = seen.boxes.nan_to_num(posinf=1).chunk(2, -1)
        boxes = torch.cat([lower + upper, upper - lower], -1)
        self._boxes = (boxes - boxes[seen.trained].mean(0)) / boxes[seen.trained].std(0).clamp(min=0.01)
        self._boxes[:, :2] *= CENTRE_SCALE
        self._answers: list[Value] = [None, False, True, *range(MAX_COUNT + 1), *seen.task.splits["base"]]
        self._places = {repr(answer): place for place, answer in enumerate(self._answers)}
        self.words, self.reader = nn.Embedding(self.vocabulary.size, WIDTH // 2), Reader(nn.LSTM, WIDTH)

    def schedules(self, steps: int) -> list[LRScheduler]:
        """Muon trains the hidden layers, and Adam the embeddings, the output layers and the biases."""
        hidden: list[Tensor] = []
        rest: list[Tensor] = []
        for weight in self.parameters():
            is_hidden = weight.ndim == 2 and len(weight) not in (1, len(self._answers))
            (hidden if is_hidden and weight is not self.words.weight else rest).append(weight)
        optimisers = (
            torch.optim.Muon(hidden, MUON_RATE, WEIGHT_DECAY, momentum=0.9),
            torch.optim.Adam(rest, ADAM_RATE, fused=True),
        )
        return [
            LambdaLR(optimiser, lambda step: min((step + 1) / WARMUP, 1, (1 - step / steps) / DECAY))
            for optimiser in optimisers
        ]

    def loss(self, training: Sequence[Episode], done: float, random: Random) -> Tensor:
        # A batch has questions of about one length, which saves padding. Long ones are let in gradually.
        quantile = random.random() * min(1, 0.2 + 0.8 * done / CURRICULUM)
        drawn = random.choices(training, k=self.episodes_per_step)
        episodes = [with_dropout(_of_length(episode, quantile, random), random) for episode in drawn]
        masked = done >= PRETRAINING
        truths = [
            0 if masked and q.answer == e.concept else self._places.get(repr(q.answer), -100)
            for e in episodes
            for q in e.all_questions
        ]
        with torch.autocast("cpu", enabled=fastest_dtype(torch.device("cpu")) == torch.bfloat16):
            return cross_entropy(self._logits(episodes, masked, NOISE), torch.tensor(truths))

    def answers(self, episodes: Sequence[Episode]) -> list[Value]:
        concepts = [episode.concept for episode in episodes for _ in episode.all_questions]
        places = self._logits(episodes).argmax(-1).tolist()
        return [self._answers[place] if place else new for place, new in zip(places, concepts, strict=True)]

    @abstractmethod
    def _reason(self, questions: Inputs, lessons: Lessons | None) -> Tensor:
        """Logits [questions, answers]. Pretraining has no lessons."""

    def _logits(self, episodes: Sequence[Episode], masked: bool = True, noise: float = 0) -> Tensor:
        tokens = self.vocabulary.tokens
        asked = [(n, e.concept if masked else None, q) for n, e in enumerate(episodes) for q in e.all_questions]
        questions = self._inputs([(tokens(q.text, new), q.scene) for _, new, q in asked], noise)
        if not masked:
            return self._reason(questions, None)
        lessons = self._inputs([(tokens(e.lesson, e.concept), e.scene) for e in episodes], noise)
        _, supplements = self._read(_padded([tokens(self._task.supplement(e), e.concept) for e in episodes]))
        return self._reason(questions, Lessons(lessons, supplements, torch.tensor([n for n, _, _ in asked])))

    def _inputs(self, texts: Sequence[tuple[list[int], int]], noise: float) -> Inputs:
        """From each text's tokens and its scene's number."""
        layouts = [self._layouts[scene] for _, scene in texts]
        objects, places = _padded([own.objects for own in layouts]), _padded([own.places for own in layouts])
        features = self._features[objects.rows]
        if noise:
            features += noise * torch.randn_like(features)
        return Inputs(_padded([own for own, _ in texts]), objects._replace(rows=features), self._boxes[places.rows])

    def _read(self, tokens: Nodes, new: Tensor | None = None) -> tuple[Nodes, Tensor]:
        """A vector for each word and for each text. `new` [texts, WIDTH / 2] is added to the embedding of NEW."""
        embedded = self.words(tokens.rows)
        if new is not None:
            embedded = embedded + (tokens.rows == NEW)[..., None] * new[:, None]
        words, text = self.reader(tokens._replace(rows=embedded))
        # The skip connection lets attention find a word before the LSTM has learned to pass it on.
        return words._replace(rows=_normalised(words.rows + pad(embedded, (0, WIDTH // 2)))), _normalised(text)


class CnnLstm(EndToEnd):
    """A perceptron on the three texts and on the mean object of both pictures."""

    def __init__(self, seen: TaskFeatures, training: Sequence[Episode], layouts: Sequence[Layout] = ()) -> None:
        super().__init__(seen, training, layouts)
        picture = self._features.shape[1] + self._boxes.shape[1]
        self.perceptron = perceptron(3 * WIDTH + 2 * picture, len(self._answers))

    def _reason(self, questions: Inputs, lessons: Lessons | None) -> Tensor:
        asked = self._pooled(questions)
        if lessons is None:
            taught = asked.new_zeros(len(asked), asked.shape[1] + WIDTH)
        else:
            taught = torch.cat([self._pooled(lessons.inputs), lessons.supplements], -1)[lessons.owners]
        logits: Tensor = self.perceptron(torch.cat([asked, taught], -1))
        return logits

    def _pooled(self, inputs: Inputs) -> Tensor:
        rows, present = inputs.objects
        return torch.cat([self._read(inputs.tokens)[1], mean(Nodes(rows * present[..., None], present))], -1)


class Mac(EndToEnd):
    """MAC, run twice with the same weights: on the lesson, to find the example, and then on the question.

    The example is what the last cell attends to. The paper stacks the two pictures' feature maps. Here each object is
    given its cosines with the example, one for each view of the feature space.
    """

    def __init__(self, seen: TaskFeatures, training: Sequence[Episode], layouts: Sequence[Layout] = ()) -> None:
        super().__init__(seen, training, layouts)
        inputs = self._features.shape[1] + self._boxes.shape[1] + self._views.shape[1]
        self.stem = nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.cells, self.supplement = MacCells(len(self._answers), WIDTH), nn.Linear(WIDTH, WIDTH // 2)
        self.background = nn.Parameter(torch.randn(WIDTH))
        # Both attentions start as scaled dot products, and the memory is not 0, since the read unit multiplies by it.
        nn.init.normal_(self.cells.first_memory)
        for attention in (self.cells.word_attention, self.cells.object_attention):
            nn.init.constant_(attention.weight, 2 / math.sqrt(WIDTH))

    def _reason(self, questions: Inputs, lessons: Lessons | None) -> Tensor:
        new = example = None
        if lessons is not None:
            _, attention = self.cells.reason(*self._read(lessons.inputs.tokens), self._knowledge(lessons.inputs))
            example = attend(lessons.inputs.features, attention[:, 1:])[lessons.owners]
            new = self.supplement(lessons.supplements)[lessons.owners]
        logits: Tensor = self.cells(*self._read(questions.tokens, new), self._knowledge(questions, example))
        return logits

    def _knowledge(self, inputs: Inputs, example: Tensor | None = None) -> Nodes:
        """The knowledge base: a background, and the objects.

        Attention sums to 1, so over objects alone it cannot tell one match from two or none. A feature map has empty
        cells for that.
        """
        (features, present), views = inputs.features, self._views
        if example is None:
            cosines = features.new_zeros(*present.shape, views.shape[1])
        else:
            cosines = features @ (example[..., None] * views) * views.shape[1] / len(views)
        objects = _normalised(self.stem(torch.cat([features, inputs.boxes, COSINE_SCALE * cosines], -1)))
        background = self.background.to(objects.dtype).expand(len(objects), 1, -1)
        return Nodes(torch.cat([background, objects], 1), pad(present, (1, 0), value=True))


BASELINES: dict[str, type[CnnLstm | Mac]] = {"cnn-lstm": CnnLstm, "mac": Mac}


def _of_length(episode: Episode, quantile: float, random: Random) -> Episode:
    """The episode with only those questions that are at this quantile of length."""
    questions = sorted(episode.questions[STANDARD], key=lambda question: len(question.text) + random.random())
    start = QUESTIONS * int(quantile * math.ceil(len(questions) / QUESTIONS))
    return episode._replace(questions={STANDARD: questions[start : start + QUESTIONS]})


def _padded(lists: Sequence[list[int]]) -> Nodes:
    lengths = np.array([*map(len, lists)])
    present = np.arange(lengths.max()) < lengths[:, None]
    rows = np.zeros(present.shape, np.int64)
    rows[present] = [number for own in lists for number in own]
    return Nodes(torch.from_numpy(rows), torch.from_numpy(present))


def _normalised(vectors: Tensor) -> Tensor:
    return layer_norm(vectors, vectors.shape[-1:])
