"""Forms as the decoder's steps, and sentences and steps as the network's tensors.

The steps list each node before its parts, with END after a list of parts. A parser's file lists its symbols, so forms
can be added later.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.grammar.forms import FRAMES, Form, Kind
from blicket.grammar.phrases import RELATIONS
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence, detail
from blicket.grammar.tokens import Token

END = "end"
NOTHING = 0  # the place before the first token, which a form that holds none points at
HOLDABLE = {kind for frame in FRAMES.values() for kind in frame.holds}

CLOSE = "CLOSE"


class Step(NamedTuple):
    name: str
    place: int = NOTHING


class Slot(NamedTuple):
    """A part that is yet to be written."""

    kind: Kind
    repeats: bool
    name: str
    around: tuple[str, str]
    """The names of the two slots that it lies in, the nearer first."""

    def takes(self, name: str) -> bool:
        if name in FRAMES:
            return FRAMES[name].kind is self.kind
        return self.repeats if name == END else self.name == "whole"


class Draft(NamedTuple):
    """Some steps, and what they leave to be done. Only steps that fit the next slot can follow, so forms are typed."""

    steps: tuple[Step, ...]
    slots: tuple[Slot, ...]
    free: tuple[int, ...]
    """The places of the tokens that are yet to be held, then the place after the last token."""
    last_held: int = NOTHING

    @classmethod
    def start(cls, sentence: Sentence) -> Draft:
        free = [place for place, token in enumerate(sentence.tokens, 1) if token.kind in HOLDABLE]
        return cls((), (Slot(sentence.kind, False, "whole", ("", "")),), (*free, len(sentence.tokens) + 1))

    def then(self, step: Step) -> Draft:
        slot, parts = self.slots[0], []
        if frame := FRAMES.get(step.name):
            kinds = [frame.repeats] if frame.repeats else frame.slots
            around = (slot.name, slot.around[0])
            parts = [Slot(kind, bool(frame.repeats), f"{step.name} {n}", around) for n, kind in enumerate(kinds)]
        rest = self.slots if slot.repeats and step.name != END else self.slots[1:]
        free = tuple(place for place in self.free if place != step.place)
        return Draft((*self.steps, step), (*parts, *rest), free, step.place or self.last_held)

    def context(self) -> tuple[str, ...]:
        """What the decoder is told before its next step."""
        slot = self.slots[0]
        before = self.steps[-1].name if self.steps else ""
        return f"after {before}", f"for {slot.name}", f"in {slot.around[0]}", f"within {slot.around[1]}"


def steps_of(form: Form, tokens: Sequence[Token]) -> Iterator[Step]:
    yield Step(form.name, tokens.index(form.held) + 1 if form.held else NOTHING)
    for part in form.parts:
        yield from steps_of(part, tokens)
    if form != REFUSED and FRAMES[form.name].repeats:
        yield Step(END)


def form_of(steps: Sequence[Step], tokens: Sequence[Token]) -> Form:
    remaining = iter(steps)

    def take() -> Form:
        name, place = next(remaining)
        if name not in FRAMES:
            return Form(name)
        parts = iter(take, Form(END)) if FRAMES[name].repeats else (take() for _ in FRAMES[name].slots)
        return Form(name, tokens[place - 1] if place else None, tuple(parts))

    return take()


class Sentences(NamedTuple):
    tokens: Tensor
    """[sentences, places, (kind, detail)], padded with 0."""
    holdable: Tensor
    """[sentences, places, groups]"""


class Drafts(NamedTuple):
    """Each is [rows, steps, ...]."""

    context: Tensor
    cursors: Tensor
    fitting: Tensor
    """Which names the slot takes."""
    free: Tensor
    """Which places may still be pointed at."""


class Coded(NamedTuple):
    """A sentence and its steps, in little memory."""

    tokens: np.ndarray
    drafts: np.ndarray
    steps: np.ndarray


class Symbols:
    def __init__(self, inputs: Sequence[str], names: Sequence[str]) -> None:
        self.inputs, self.names = list(inputs), list(names)
        self.number = {symbol: number for number, symbol in enumerate(inputs, 1)}
        self._name_number = {name: number for number, name in enumerate(names)}
        holds = [FRAMES[name].holds if name in FRAMES else () for name in names]
        groups = list(dict.fromkeys(holds))  # names that hold the same kinds of token share a pointer
        self.group_of_name = np.array([*map(groups.index, holds)])
        self._holdable = np.array(
            [
                [symbol in group or (symbol in Kind.__members__ and not group) for group in groups]
                for symbol in ["", *inputs]
            ]
        )
        self._slots = [(kind, repeats, name) for kind in Kind for repeats in (False, True) for name in ("", "whole")]
        self._fitting = np.array([[Slot(*slot, ("", "")).takes(name) for name in names] for slot in self._slots])
        self._slot_number = {slot: number for number, slot in enumerate(self._slots)}

    @classmethod
    def of(cls, sentences: Iterable[Sentence]) -> Symbols:
        words = sorted({token.kind for sentence in sentences for token in sentence.tokens})
        details = [f"={word}" for word in (*sorted(RELATIONS), "1", "several")]
        names = [*FRAMES, END, REFUSED.name]
        slots = ["whole", *(f"{name} {n}" for name, frame in FRAMES.items() for n in range(len(frame.slots) or 1))]
        contexts = [f"{where} {slot}" for where in ("for", "in", "within") for slot in slots]
        return cls([*Kind.__members__, CLOSE, *words, *details, *(f"after {name}" for name in names), *contexts], names)

    def unknown(self, sentence: Sentence) -> Token | None:
        return next((token for token in sentence.tokens if token.kind not in self.number), None)

    def tokens(self, sentence: Sentence) -> np.ndarray:
        words = [(self.number[token.kind], self.number.get(f"={detail(token)}", 0)) for token in sentence.tokens]
        return np.array([(self.number[sentence.kind.name], 0), *words, (self.number[CLOSE], 0)], np.int16)

    def draft(self, draft: Draft) -> list[int]:
        slot = draft.slots[0]
        fitting = self._slot_number[slot.kind, slot.repeats, "whole" if slot.name == "whole" else ""]
        return [*(self.number.get(symbol, 0) for symbol in draft.context()), draft.last_held, draft.free[0], fitting]

    def coded(self, sentence: Sentence, steps: Iterable[Step]) -> Coded:
        draft, drafts = Draft.start(sentence), []
        for step in steps:
            drafts.append(self.draft(draft))
            draft = draft.then(step)
        taken = [(self._name_number[name], place) for name, place in draft.steps]
        return Coded(self.tokens(sentence), np.array(drafts, np.int16), np.array(taken, np.int16))

    def sentences(self, tokens: Sequence[np.ndarray]) -> Sentences:
        padded = _padded(tokens)
        return Sentences(torch.from_numpy(padded), torch.from_numpy(self._holdable[padded[..., 0]]))

    def drafts(self, coded: np.ndarray, free: np.ndarray) -> Drafts:
        free[..., NOTHING] = True
        return Drafts(*map(torch.from_numpy, (coded[..., :4], coded[..., 4:6], self._fitting[coded[..., 6]], free)))

    def batch(self, examples: Sequence[Coded]) -> tuple[Sentences, Drafts, Tensor]:
        tokens, drafts, steps = zip(*examples, strict=True)
        sentences, taken = self.sentences(tokens), _padded(steps, -1)
        pointed = taken[..., 1:] == np.arange(sentences.tokens.shape[1])
        return sentences, self.drafts(_padded(drafts), pointed.cumsum(1) == pointed), torch.from_numpy(taken)


def _padded(arrays: Sequence[np.ndarray], padding: int = 0) -> np.ndarray:
    padded = np.full((len(arrays), max(map(len, arrays)), arrays[0].shape[1]), padding, np.int64)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded
