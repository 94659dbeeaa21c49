"""VCML's end-to-end baselines. They store no concepts, and classify a question's text as yes or no."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from blicket.common.devices import find_device
from blicket.engine.result import Value
from blicket.learners.falcon.graph_network import Nodes
from blicket.perception.pretrained import fastest_dtype, load_network
from blicket.research.datasets.episodes import Question
from blicket.research.features import cached
from blicket.research.networks import WIDTH, MacCells, Reader, mean, perceptron, stem
from blicket.research.vcml.domains import DomainFeatures
from blicket.research.vcml.qa_models import QaModel
from blicket.research.vcml.studies import Study

CHECKPOINT = "google-bert/bert-base-uncased@86b5e0934494bd15c9632b12f734a8a67f723594"


def encodings(texts: Sequence[str]) -> Tensor:
    """[texts, features]: the mean of frozen BERT's last layer."""

    def encode(batch: Sequence[str]) -> np.ndarray:
        tokenizer, network = _bert()
        tokens = tokenizer([*batch], padding=True, return_tensors="pt").to(network.device)
        states, present = network(**tokens).last_hidden_state.float(), tokens["attention_mask"][..., None]
        return np.asarray(((states * present).sum(1) / present.sum(1)).cpu())

    rows = cached({text: repr((CHECKPOINT, text)) for text in texts}, encode)
    return torch.from_numpy(np.stack([rows[text] for text in texts]))


def word_vectors(words: Sequence[str]) -> Tensor:
    """[words, features]: the mean input embedding of each word's pieces. They stand in for GloVe's."""
    tokenizer, network = _bert()
    table = network.get_input_embeddings().weight.cpu()
    return torch.stack([table[own].float().mean(0) for own in tokenizer([*words], add_special_tokens=False).input_ids])


@cache
def _bert() -> tuple[Any, Any]:
    network = load_network("BertModel", CHECKPOINT)  # first, since it reports an unreachable hub clearly
    from transformers import AutoTokenizer

    name, revision = CHECKPOINT.split("@")
    device = find_device(None)
    return AutoTokenizer.from_pretrained(name, revision=revision), network.to(device, fastest_dtype(device))


class Classifier(QaModel):
    rate, decay = 0.003, 0.1

    @abstractmethod
    def logits(self, questions: Sequence[Question]) -> Tensor:
        """[questions, 2]: no and yes."""

    def loss(self, questions: Sequence[Question]) -> Tensor:
        return cross_entropy(self.logits(questions), torch.tensor([q.answer for q in questions]).long())

    def answers(self, questions: Sequence[Question]) -> list[Value]:
        return [*self.logits(questions).argmax(-1).bool().tolist()]


class QuestionType(Classifier):
    """The best guess from the kind of question alone."""

    is_visual, steps, verbal_per_step = False, 50, 256

    def __init__(self, inputs: DomainFeatures, study: Study) -> None:
        super().__init__(inputs, study)
        self.guess = nn.Parameter(torch.zeros(2))

    def logits(self, questions: Sequence[Question]) -> Tensor:
        return self.guess.expand(len(questions), 2)


class Gru(Classifier):
    """Language only. A concept's name is one token, with a fixed vector."""

    is_visual, steps, verbal_per_step = False, 300, 128

    def __init__(self, inputs: DomainFeatures, study: Study) -> None:
        super().__init__(inputs, study)
        names = "|".join(map(re.escape, sorted(inputs.domain.meanings, key=len, reverse=True)))
        token = re.compile(rf"(?:{names})(?![\w-])|\w+")
        texts = {text: token.findall(text) for text in _texts(study)}
        numbers = {word: n for n, word in enumerate(sorted({word for own in texts.values() for word in own}))}
        self._places = {text: place for place, text in enumerate(texts)}
        self._tokens = Nodes.padded([torch.tensor([numbers[word] for word in own]) for own in texts.values()])
        self._vectors = _standardised(word_vectors([*numbers])) / 4
        self.words, self.reader = nn.Linear(self._vectors.shape[1], WIDTH // 2), Reader(nn.GRU)
        self.output = self._output()

    def logits(self, questions: Sequence[Question]) -> Tensor:
        logits: Tensor = self.output(self._read(questions)[1])
        return logits

    def _output(self) -> nn.Module:
        return perceptron(WIDTH, 2)

    def _read(self, questions: Sequence[Question]) -> tuple[Nodes, Tensor]:
        texts, places = torch.tensor([self._places[question.text] for question in questions]).unique(False, True)
        tokens = _trimmed(self._tokens, texts)
        words, text = self.reader(tokens._replace(rows=self.words(self._vectors)[tokens.rows]))
        return _trimmed(words, places), text[places]


class GruCnn(Gru):
    """A scene is the mean of its objects, which is 0 for a question about words."""

    is_visual, steps, visual_per_step, verbal_per_step = True, 1000, 192, 64

    def __init__(self, inputs: DomainFeatures, study: Study) -> None:
        super().__init__(inputs, study)
        self._scenes = mean(Nodes.padded(inputs.objects))

    def logits(self, questions: Sequence[Question]) -> Tensor:
        scenes = self.jittered(self._scenes[[question.scene for question in questions]])
        logits: Tensor = self.output(torch.cat([self._read(questions)[1], scenes], -1))
        return logits

    def _output(self) -> nn.Module:
        return perceptron(WIDTH + self.inputs.objects[0].shape[1], 2)


class Mac(Gru):
    """MAC, with the objects as its knowledge base. A question about words has no objects."""

    is_visual, steps, visual_per_step, verbal_per_step = True, 1000, 128, 16

    def __init__(self, inputs: DomainFeatures, study: Study) -> None:
        super().__init__(inputs, study)
        self._objects, self.stem = Nodes.padded(inputs.objects), stem(inputs.objects[0].shape[1])

    def logits(self, questions: Sequence[Question]) -> Tensor:
        scenes, places = torch.tensor([question.scene for question in questions]).unique(False, True)
        rows, present = _trimmed(self._objects, scenes)
        base = rows.new_zeros(*present.shape, WIDTH).index_put((present,), self.stem(self.jittered(rows[present])))
        logits: Tensor = self.output(*self._read(questions), Nodes(base[places], present[places]))
        return logits

    def _output(self) -> nn.Module:
        return MacCells(2)


class BertOfQuestion(Classifier):
    """Variant I: a perceptron on the encoded question."""

    is_visual, steps, verbal_per_step, rate = False, 300, 128, 0.001

    def __init__(self, inputs: DomainFeatures, study: Study) -> None:
        super().__init__(inputs, study)
        parts = {q.text: self._parts(q) for q in (*study.verbal, *study.test)}
        self._places = {text: place for place, text in enumerate(parts)}
        rows = encodings([part for own in parts.values() for part in own]).view(len(parts), -1)
        self._rows = _standardised(rows, len({question.text for question in study.verbal}))
        self.output = perceptron(rows.shape[1], 2)

    def logits(self, questions: Sequence[Question]) -> Tensor:
        logits: Tensor = self.output(self._rows[[self._places[question.text] for question in questions]])
        return logits

    def _parts(self, question: Question) -> list[str]:
        return [question.text]


class BertOfWords(BertOfQuestion):
    """Variant II: a perceptron on the program's two words, each encoded alone."""

    def _parts(self, question: Question) -> list[str]:
        return [word.word or "" for word in question.program.inputs]


def _texts(study: Study) -> list[str]:
    return [*dict.fromkeys(q.text for own in (study.visual, study.verbal, study.test) for q in own)]


def _standardised(rows: Tensor, known: int | None = None) -> Tensor:
    """Standardise by the statistics of the first `known` rows, or of all."""
    return (rows - rows[:known].mean(0)) / rows[:known].std(0).mean()


def _trimmed(nodes: Nodes, chosen: Tensor) -> Nodes:
    """The chosen rows, with their common padding removed."""
    longest = max(1, int(nodes.present[chosen].sum(1).max()))
    return Nodes(nodes.rows[chosen, :longest], nodes.present[chosen, :longest])
