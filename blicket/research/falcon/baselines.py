"""FALCON's end-to-end baselines (A.8). They store no concepts: the lesson is an extra input to each question."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from blicket.engine.result import Value
from blicket.learners.falcon.graph_network import Nodes
from blicket.research.datasets.episodes import Episode, Question
from blicket.research.falcon.meta_learning import EpisodeModel
from blicket.research.falcon.task_features import TaskFeatures
from blicket.research.networks import WIDTH, MacCells, Reader, mean, perceptron, stem

MAX_COUNT = 10
PADDING, SEPARATOR, NEW, RARE = range(4)


class EndToEnd(EpisodeModel):
    """Uses the same frozen features as the concept learners. The new concept is one token, in text and as an answer."""

    rate, episodes_per_step, questions_per_step = 0.004, 32, 4

    def __init__(self, seen: TaskFeatures, training: Sequence[Episode]) -> None:
        super().__init__()
        self._seen = seen
        points = seen.space(seen.features)
        self._objects = torch.cat([points / points.std(), 4 * seen.boxes.nan_to_num(posinf=1) - 2], -1)
        names = sorted((name for own in seen.task.splits.values() for name in own), key=len, reverse=True)
        self._token = re.compile(rf"\b(?:{'|'.join(map(re.escape, names))})(?=s?\b)|\w+", re.IGNORECASE)
        texts = {
            text for e in training for text in (e.lesson, seen.task.supplement(e), *(q.text for q in e.all_questions))
        }
        words = sorted({word.lower() for text in texts for word in self._token.findall(text)})
        self._numbers = {word: number for number, word in enumerate(words, RARE + 1)}
        self._read = cache(self._tokenise)
        self._answers: list[Value] = [None, False, True, *range(MAX_COUNT + 1), *seen.task.splits["base"]]
        self._places = {repr(answer): place for place, answer in enumerate(self._answers)}
        self.words = nn.Embedding(len(words) + RARE + 1, WIDTH // 2, PADDING)
        self.reader = Reader(nn.LSTM)

    def loss(self, episodes: Sequence[Episode]) -> Tensor:
        asked = [(e, question) for e in episodes for question in e.all_questions]
        truths = [0 if q.answer == e.concept else self._places.get(repr(q.answer), -100) for e, q in asked]
        return cross_entropy(self._logits(asked), torch.tensor(truths))

    def answers(self, episodes: Sequence[Episode]) -> list[Value]:
        asked = [(episode, question) for episode in episodes for question in episode.all_questions]
        places = self._logits(asked).argmax(-1).tolist()
        return [self._answers[place] if place else e.concept for place, (e, _) in zip(places, asked, strict=True)]

    @abstractmethod
    def _reason(self, words: Nodes, text: Tensor, example: Tensor, objects: Nodes) -> Tensor:
        """Logits [questions, answers], from the text, the mean of the lesson's objects, and the question's objects."""

    def _logits(self, asked: Sequence[tuple[Episode, Question]]) -> Tensor:
        tokens = Nodes.padded([self._tokens(episode, question) for episode, question in asked])
        words, text = self.reader(tokens._replace(rows=self.words(tokens.rows)))
        example, objects = (
            Nodes.padded([self._objects[self._seen.objects[one.scene]] for one in side])
            for side in zip(*asked, strict=True)
        )
        return self._reason(words, text, mean(example), objects)

    def _tokens(self, episode: Episode, question: Question) -> Tensor:
        texts = episode.lesson, self._seen.task.supplement(episode), question.text
        return torch.tensor([token for text in texts for token in self._read(text, episode.concept.lower())])

    def _tokenise(self, text: str, new: str) -> list[int]:
        words = map(str.lower, self._token.findall(text))
        return [SEPARATOR, *(NEW if word == new else self._numbers.get(word, RARE) for word in words)]


class CnnLstm(EndToEnd):
    def __init__(self, seen: TaskFeatures, training: Sequence[Episode]) -> None:
        super().__init__(seen, training)
        self.perceptron = perceptron(WIDTH + 2 * self._objects.shape[1], len(self._answers))

    def _reason(self, words: Nodes, text: Tensor, example: Tensor, objects: Nodes) -> Tensor:
        logits: Tensor = self.perceptron(torch.cat([text, example, mean(objects)], -1))
        return logits


class Mac(EndToEnd):
    """MAC. Its knowledge base is the question's objects, each concatenated with the example."""

    def __init__(self, seen: TaskFeatures, training: Sequence[Episode]) -> None:
        super().__init__(seen, training)
        self.stem, self.cells = stem(2 * self._objects.shape[1]), MacCells(len(self._answers))

    def _reason(self, words: Nodes, text: Tensor, example: Tensor, objects: Nodes) -> Tensor:
        base = objects._replace(rows=self.stem(torch.cat([objects.rows, example[:, None].expand_as(objects.rows)], -1)))
        logits: Tensor = self.cells(words, text, base)
        return logits


BASELINES: dict[str, Callable[[TaskFeatures, Sequence[Episode]], EndToEnd]] = {"cnn-lstm": CnnLstm, "mac": Mac}
