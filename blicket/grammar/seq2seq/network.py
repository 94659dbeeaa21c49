"""An LSTM encoder and decoder, with beam search. Each step names a form and points at the token that it holds.

It may choose only a form of the type that is due, and each token once, so no program that it writes is broken. It has
no pretrained encoder, which would need a download and would see how concepts are spelt.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from blicket.common.blank import blank_weights
from blicket.errors import BlicketError
from blicket.grammar.forms import Form
from blicket.grammar.seq2seq.sentences import Sentence
from blicket.grammar.seq2seq.symbols import DecoderInputs, EncoderInputs, PartialForm, Step, Symbols, form_of

FORMAT = "1"
MASKED = -1e4  # the log probability of a masked choice; finite, so that no gradient is NaN

BEAM_WIDTH = 5
MIN_PROBABILITY = 1e-3  # less likely hypotheses are pruned, so an unambiguous sentence needs only one
BATCH = 64


State = tuple[Tensor, Tensor]


class Encoded(NamedTuple):
    """Each is [sentences, places, ...]."""

    states: Tensor
    keys: Tensor
    present: Tensor
    holdable: Tensor

    def rows(self, rows: Tensor) -> Encoded:
        return Encoded(*(tensor[rows] for tensor in self))


class Network(nn.Module):
    def __init__(self, symbols: Symbols, width: int = 128) -> None:
        super().__init__()
        self.symbols, self.width = symbols, width
        self.embedding = nn.Embedding(len(symbols.inputs) + 1, width, padding_idx=0)
        nn.init.normal_(self.embedding.weight[1:].detach(), std=0.5)
        self.encoder = nn.ModuleList(_BidirectionalLSTM(width) for _ in range(2))
        self.decoder = nn.LSTM(width, width, batch_first=True)
        self.cursors = nn.Linear(2 * width, width, bias=False)
        self.keys = nn.Linear(width, width, bias=False)
        self.mix = nn.Linear(3 * width, 2 * width)
        self.names = nn.Linear(2 * width, len(symbols.names))
        self.pointer = nn.Linear(2 * width, width + 1)

    def encode(self, sentences: EncoderInputs) -> Encoded:
        states = self.embedding(sentences.tokens).sum(2)
        present = sentences.tokens[..., 0] > 0
        for layer in self.encoder:
            states = states + layer(states, present)
        return Encoded(states, self.keys(states) / self.width**0.5, present, sentences.holdable)

    def forward(
        self, encoded: Encoded, decoder_inputs: DecoderInputs, state: State | None = None
    ) -> tuple[Tensor, Tensor, State]:
        """Log probabilities of names, [rows, steps, names], and of places, [rows, steps, groups, places].

        The decoder gets the last token that was held and the first that is not as inputs. So it need not learn to
        track its position in the sentence, which is what fails on clauses in an unseen order.
        """
        rows = torch.arange(len(encoded.states))[:, None, None]
        embedded = self.embedding(decoder_inputs.context).sum(2) + self.cursors(
            encoded.states[rows, decoder_inputs.cursors].flatten(2)
        )
        hidden, state = self.decoder(embedded, state)
        attention = (hidden @ encoded.keys.mT).masked_fill(~encoded.present[:, None], MASKED).softmax(-1)
        mixed = self.mix(torch.cat([hidden, embedded, attention @ encoded.states], -1)).relu()
        query = self.pointer(mixed)
        is_next = torch.arange(encoded.states.shape[1]) == decoder_inputs.cursors[..., 1:]
        places = query[..., 1:] @ encoded.keys.mT + query[..., :1] * is_next
        open_places = encoded.holdable.mT[:, None] & decoder_inputs.free[:, :, None]
        return (
            _masked_log_softmax(self.names(mixed), decoder_inputs.allowed_names),
            _masked_log_softmax(places[:, :, None], open_places),
            state,
        )

    def save(self, path: Path) -> None:
        about = {"width": self.width, "inputs": self.symbols.inputs, "names": self.symbols.names}
        weights = {name: tensor.half() for name, tensor in self.state_dict().items()}
        try:
            path.write_bytes(safetensors.torch.save(weights, {"parser": json.dumps({"format": FORMAT, **about})}))
        except OSError as error:
            raise BlicketError(f"Cannot write {path}: {error.strerror}.") from None

    @classmethod
    def load(cls, path: Path) -> Network:
        try:
            with safe_open(path, "pt") as file:
                about = json.loads(file.metadata()["parser"])
            if about["format"] != FORMAT:
                raise BlicketError(f"{path} is a parser of format {about['format']}. Upgrade Blicket to read it.")
            with blank_weights():
                network = cls(Symbols(about["inputs"], about["names"]), about["width"])
            network.load_state_dict(safetensors.torch.load_file(path), assign=True)
        except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
            raise BlicketError(f"{path} is not a parser that `blicket train` wrote: {error}") from None
        return network.float().eval()


def _masked_log_softmax(scores: Tensor, allowed: Tensor) -> Tensor:
    """Log-softmax over the allowed entries. The second mask is for rows in which none is allowed."""
    return torch.where(allowed, torch.where(allowed, scores, MASKED).log_softmax(-1), MASKED)


class _BidirectionalLSTM(nn.Module):
    """A bidirectional LSTM over padded rows. Packing them would lose the CPU's fused kernel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.onwards, self.backwards = (nn.LSTM(width, width // 2, batch_first=True) for _ in range(2))

    def forward(self, inputs: Tensor, present: Tensor) -> Tensor:
        rows, places = torch.arange(len(inputs))[:, None], torch.arange(inputs.shape[1])
        reverse = torch.where(present, present.sum(1, keepdim=True) - 1 - places, places)
        return torch.cat([self.onwards(inputs)[0], self.backwards(inputs[rows, reverse])[0][rows, reverse]], -1)


def log_likelihoods(network: Network, sentences: EncoderInputs, decoder_inputs: DecoderInputs, steps: Tensor) -> Tensor:
    """The log likelihood of each row of `steps`, which is [rows, steps, (name, place)] and padded with -1."""
    names, places, _ = network(network.encode(sentences), decoder_inputs)
    name, place = steps.clamp(min=0).unbind(-1)
    rows, times = torch.arange(len(steps))[:, None], torch.arange(steps.shape[1])
    group = torch.as_tensor(network.symbols.group_of_name)[name]
    return ((names[rows, times, name] + places[rows, times, group, place]) * (steps[..., 0] >= 0)).sum(1)


class Candidate(NamedTuple):
    form: Form
    probability: float


class _Hypothesis(NamedTuple):
    sentence: int
    partial: PartialForm
    score: float
    parent: int = 0


def decode(
    network: Network, sentences: Sequence[Sentence], width: int = BEAM_WIDTH, min_probability: float = MIN_PROBABILITY
) -> list[list[Candidate]]:
    """Each sentence's candidate forms, the likeliest first. A sentence with an unseen token kind has none."""
    found: list[list[Candidate]] = [[] for _ in sentences]
    readable = [number for number, sentence in enumerate(sentences) if not network.symbols.unknown(sentence)]
    readable.sort(key=lambda number: len(sentences[number].tokens))
    for start in range(0, len(readable), BATCH):
        numbers = readable[start : start + BATCH]
        for row in _beam_search(network, [sentences[number] for number in numbers], width, math.log(min_probability)):
            number = numbers[row.sentence]
            found[number].append(Candidate(form_of(row.partial.steps, sentences[number].tokens), math.exp(row.score)))
    return found


@torch.inference_mode()
def _beam_search(network: Network, sentences: Sequence[Sentence], width: int, floor: float) -> list[_Hypothesis]:
    symbols = network.symbols
    encoded = network.encode(symbols.sentences([*map(symbols.tokens, sentences)]))
    places = encoded.states.shape[1]
    rows = [_Hypothesis(number, PartialForm.start(sentence), 0.0) for number, sentence in enumerate(sentences)]
    finished: list[_Hypothesis] = []
    state: State | None = None
    while rows:
        free = np.zeros((len(rows), 1, places), bool)
        for index, row in enumerate(rows):
            free[index, 0, row.partial.free] = True
        decoder_inputs = symbols.decoder_inputs(np.array([[symbols.decoder_input(row.partial)] for row in rows]), free)
        names, pointers, state = network(
            encoded.rows(torch.tensor([row.sentence for row in rows])), decoder_inputs, state
        )
        scores = names.numpy()[:, 0, :, None] + pointers.numpy()[:, 0, symbols.group_of_name]
        scores += np.array([row.score for row in rows])[:, None, None]
        choices = np.argwhere(scores > floor)
        taken = [0] * len(sentences)
        longer = []
        for parent, name, place in choices[np.argsort(-scores[tuple(choices.T)], kind="stable")].tolist():
            number, partial, *_ = rows[parent]
            if taken[number] < width and len(partial.steps) < _max_steps(sentences[number]):
                taken[number] += 1
                step = Step(symbols.names[name], place)
                longer.append(_Hypothesis(number, partial.after(step), float(scores[parent, name, place]), parent))
        finished += [row for row in longer if not row.partial.slots]
        rows = [row for row in longer if row.partial.slots]
        parents = [row.parent for row in rows]
        assert state
        state = state[0][:, parents], state[1][:, parents]
    return sorted(finished, key=lambda row: -row.score)


def _max_steps(sentence: Sentence) -> int:
    return 3 * len(sentence.tokens) + 10
