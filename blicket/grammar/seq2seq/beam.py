"""The likeliest forms of a batch of sentences."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from blicket.grammar.forms import Form
from blicket.grammar.seq2seq.network import Network, State
from blicket.grammar.seq2seq.sentences import Sentence
from blicket.grammar.seq2seq.steps import Draft, Step, form_of

WIDTH = 5
LEAST = 1e-3  # a draft less likely than this is dropped, so a clear sentence costs one row
BATCH = 64


class Candidate(NamedTuple):
    form: Form
    probability: float


class _Row(NamedTuple):
    sentence: int
    draft: Draft
    score: float
    parent: int = 0


def decode(
    network: Network, sentences: Sequence[Sentence], width: int = WIDTH, least: float = LEAST
) -> list[list[Candidate]]:
    """For each sentence, from the likeliest down. One with a word that the network never saw has none."""
    found: list[list[Candidate]] = [[] for _ in sentences]
    readable = [number for number, sentence in enumerate(sentences) if not network.symbols.unknown(sentence)]
    readable.sort(key=lambda number: len(sentences[number].tokens))
    for start in range(0, len(readable), BATCH):
        numbers = readable[start : start + BATCH]
        for row in _search(network, [sentences[number] for number in numbers], width, math.log(least)):
            number = numbers[row.sentence]
            found[number].append(Candidate(form_of(row.draft.steps, sentences[number].tokens), math.exp(row.score)))
    return found


@torch.inference_mode()
def _search(network: Network, sentences: Sequence[Sentence], width: int, floor: float) -> list[_Row]:
    symbols = network.symbols
    encoded = network.encode(symbols.sentences([*map(symbols.tokens, sentences)]))
    places = encoded.states.shape[1]
    rows = [_Row(number, Draft.start(sentence), 0.0) for number, sentence in enumerate(sentences)]
    finished: list[_Row] = []
    state: State | None = None
    while rows:
        free = np.zeros((len(rows), 1, places), bool)
        for index, row in enumerate(rows):
            free[index, 0, row.draft.free] = True
        drafts = symbols.drafts(np.array([[symbols.draft(row.draft)] for row in rows]), free)
        names, pointers, state = network(encoded.rows(torch.tensor([row.sentence for row in rows])), drafts, state)
        scores = names.numpy()[:, 0, :, None] + pointers.numpy()[:, 0, symbols.group_of_name]
        scores += np.array([row.score for row in rows])[:, None, None]
        choices = np.argwhere(scores > floor)
        taken = [0] * len(sentences)
        longer = []
        for parent, name, place in choices[np.argsort(-scores[tuple(choices.T)], kind="stable")].tolist():
            number, draft, *_ = rows[parent]
            if taken[number] < width and len(draft.steps) < _most_steps(sentences[number]):
                taken[number] += 1
                step = Step(symbols.names[name], place)
                longer.append(_Row(number, draft.then(step), float(scores[parent, name, place]), parent))
        finished += [row for row in longer if not row.draft.slots]
        rows = [row for row in longer if row.draft.slots]
        parents = [row.parent for row in rows]
        assert state
        state = state[0][:, parents], state[1][:, parents]
    return sorted(finished, key=lambda row: -row.score)


def _most_steps(sentence: Sentence) -> int:
    return 3 * len(sentence.tokens) + 10
