"""Layers shared by the end-to-end baselines of FALCON and VCML."""

import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from blicket.learners.falcon.graph_network import Nodes

WIDTH = 96
CELLS = 4  # MAC's reasoning steps


class Reader(nn.Module):
    """A bidirectional RNN. Two unidirectional ones are several times faster than one on packed sequences."""

    def __init__(self, kind: type[nn.LSTM] | type[nn.GRU], width: int = WIDTH) -> None:
        super().__init__()
        self.forwards, self.backwards = (kind(width // 2, width // 2, batch_first=True) for _ in range(2))

    def forward(self, words: Nodes) -> tuple[Nodes, Tensor]:
        """Encode [texts, words, width / 2] as contextual word vectors, and one vector per text [texts, width]."""
        lengths, longest = words.present.sum(1), words.rows.shape[1]
        mirror = ((lengths[:, None] - 1 - torch.arange(longest)) % longest)[..., None].expand_as(words.rows)
        ahead, behind = self.forwards(words.rows)[0], self.backwards(words.rows.gather(1, mirror))[0]
        texts = torch.cat([ahead, behind], -1)[torch.arange(len(lengths)), lengths - 1]
        return words._replace(rows=torch.cat([ahead, behind.gather(1, mirror)], -1)), texts


class MacCells(nn.Module):
    """Hudson and Manning's control, read and write units."""

    def __init__(self, answers: int, width: int = WIDTH) -> None:
        super().__init__()
        self.first_memory = nn.Parameter(torch.zeros(width))
        self.stages = nn.ModuleList(nn.Linear(width, width) for _ in range(CELLS))
        self.recall, self.knowledge = (nn.Linear(width, width) for _ in range(2))
        self.control, self.read, self.write = (nn.Linear(2 * width, width) for _ in range(3))
        self.word_attention, self.object_attention = (nn.Linear(width, 1) for _ in range(2))
        self.output = nn.Sequential(nn.Linear(2 * width, width), nn.ELU(), nn.Linear(width, answers))

    def forward(self, words: Nodes, text: Tensor, base: Nodes) -> Tensor:
        """Logits [questions, answers], from a `Reader`'s outputs and the objects encoded by a `stem`."""
        memory, _ = self.reason(words, text, base)
        logits: Tensor = self.output(torch.cat([memory, text], -1))
        return logits

    def reason(self, words: Nodes, text: Tensor, base: Nodes) -> tuple[Tensor, Tensor]:
        """The last cell's memory [questions, width], and the logits of its attention [questions, objects, 1]."""
        control, memory, known = text, self.first_memory.expand_as(text), self.knowledge(base.rows)
        for stage in self.stages:
            wanted = self.control(torch.cat([control, stage(text)], -1))
            control = attend(words, self.word_attention(wanted[:, None] * words.rows))
            relevant = elu(self.read(torch.cat([self.recall(memory)[:, None] * known, base.rows], -1)))
            attention = self.object_attention(control[:, None] * relevant)
            memory = self.write(torch.cat([attend(base, attention), memory], -1))
        return memory, attention


def stem(features: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, 4 * WIDTH), nn.ELU(), nn.Linear(4 * WIDTH, WIDTH), nn.ELU())


def perceptron(features: int, answers: int) -> nn.Module:
    return nn.Sequential(nn.Linear(features, 512), nn.ReLU(), nn.Linear(512, answers))


def mean(nodes: Nodes) -> Tensor:
    return nodes.rows.sum(1) / nodes.present.sum(1, keepdim=True).clamp(min=1)


def attend(nodes: Nodes, logits: Tensor) -> Tensor:
    return (logits.masked_fill(~nodes.present[..., None], -1e4).softmax(1) * nodes.rows).sum(1)
