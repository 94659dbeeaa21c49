"""Linearising forms into the decoder's steps, and encoding sentences and steps as tensors.

The steps list a form's nodes in pre-order, with END after a list of parts. A parser's file lists its own symbols, so it
still loads after new forms are added.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.grammar.forms import FRAMES, Form, Kind
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence, token_feature
from blicket.grammar.tokens import RELATIONS, Token

END = "end"
NO_TOKEN = 0  # the position before the first token; a form that holds no token points at it
HOLDABLE = {kind for frame in FRAMES.values() for kind in frame.holds}

CLOSE = "CLOSE"


class Step(NamedTuple):
    """One output of the decoder: a form's name, and the position of the token that it holds."""

    name: str
    place: int = NO_TOKEN


class Slot(NamedTuple):
    """A part of the form that the decoder has yet to produce."""

    kind: Kind
    repeats: bool
    name: str
    ancestors: tuple[str, str]
    """The names of its parent and grandparent slots."""

    def takes(self, name: str) -> bool:
        if name in FRAMES:
            return FRAMES[name].kind is self.kind
        return self.repeats if name == END else self.name == "whole"


class PartialForm(NamedTuple):
    """The steps so far, and the slots still open. A step must fit the next slot, so every form is well typed."""

    steps: tuple[Step, ...]
    slots: tuple[Slot, ...]
    free: tuple[int, ...]
    """The positions of the tokens that no node holds yet, then the position after the last token."""
    last_held: int = NO_TOKEN

    @classmethod
    def start(cls, sentence: Sentence) -> PartialForm:
        free = [place for place, token in enumerate(sentence.tokens, 1) if token.kind in HOLDABLE]
        return cls((), (Slot(sentence.kind, False, "whole", ("", "")),), (*free, len(sentence.tokens) + 1))

    def after(self, step: Step) -> PartialForm:
        slot, parts = self.slots[0], []
        if frame := FRAMES.get(step.name):
            kinds = [frame.repeats] if frame.repeats else frame.slots
            ancestors = (slot.name, slot.ancestors[0])
            parts = [Slot(kind, bool(frame.repeats), f"{step.name} {n}", ancestors) for n, kind in enumerate(kinds)]
        rest = self.slots if slot.repeats and step.name != END else self.slots[1:]
        free = tuple(place for place in self.free if place != step.place)
        return PartialForm((*self.steps, step), (*parts, *rest), free, step.place or self.last_held)

    def context(self) -> tuple[str, ...]:
        """The decoder's input symbols for its next step: the previous step, the open slot and its ancestors."""
        slot = self.slots[0]
        before = self.steps[-1].name if self.steps else ""
        return f"after {before}", f"for {slot.name}", f"in {slot.ancestors[0]}", f"within {slot.ancestors[1]}"


def steps_of(form: Form, tokens: Sequence[Token]) -> Iterator[Step]:
    yield Step(form.name, tokens.index(form.held) + 1 if form.held else NO_TOKEN)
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


class EncoderInputs(NamedTuple):
    tokens: Tensor
    """[sentences, places, (kind, detail)], padded with 0."""
    holdable: Tensor
    """[sentences, places, groups]"""


class DecoderInputs(NamedTuple):
    """Each is [rows, steps, ...]."""

    context: Tensor
    cursors: Tensor
    """The positions of the last token that was held, and of the first that is not held yet."""
    allowed_names: Tensor
    """A mask of the form names that fit the open slot."""
    free: Tensor
    """A mask of the positions that may still be pointed at."""


class EncodedExample(NamedTuple):
    """A sentence and its steps as compact arrays."""

    tokens: np.ndarray
    decoder_inputs: np.ndarray
    steps: np.ndarray


class Symbols:
    """The network's input and output vocabularies."""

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
        self._allowed_names = np.array([[Slot(*slot, ("", "")).takes(name) for name in names] for slot in self._slots])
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
        """The first token of a kind that the network was not trained on, if any."""
        return next((token for token in sentence.tokens if token.kind not in self.number), None)

    def tokens(self, sentence: Sentence) -> np.ndarray:
        words = [(self.number[token.kind], self.number.get(f"={token_feature(token)}", 0)) for token in sentence.tokens]
        return np.array([(self.number[sentence.kind.name], 0), *words, (self.number[CLOSE], 0)], np.int16)

    def decoder_input(self, partial: PartialForm) -> list[int]:
        slot = partial.slots[0]
        allowed_names = self._slot_number[slot.kind, slot.repeats, "whole" if slot.name == "whole" else ""]
        return [
            *(self.number.get(symbol, 0) for symbol in partial.context()),
            partial.last_held,
            partial.free[0],
            allowed_names,
        ]

    def encode(self, sentence: Sentence, steps: Iterable[Step]) -> EncodedExample:
        partial, decoder_inputs = PartialForm.start(sentence), []
        for step in steps:
            decoder_inputs.append(self.decoder_input(partial))
            partial = partial.after(step)
        taken = [(self._name_number[name], place) for name, place in partial.steps]
        return EncodedExample(self.tokens(sentence), np.array(decoder_inputs, np.int16), np.array(taken, np.int16))

    def sentences(self, tokens: Sequence[np.ndarray]) -> EncoderInputs:
        padded = _padded(tokens)
        return EncoderInputs(torch.from_numpy(padded), torch.from_numpy(self._holdable[padded[..., 0]]))

    def decoder_inputs(self, encoded: np.ndarray, free: np.ndarray) -> DecoderInputs:
        free[..., NO_TOKEN] = True
        return DecoderInputs(
            *map(torch.from_numpy, (encoded[..., :4], encoded[..., 4:6], self._allowed_names[encoded[..., 6]], free))
        )

    def batch(self, examples: Sequence[EncodedExample]) -> tuple[EncoderInputs, DecoderInputs, Tensor]:
        tokens, decoder_inputs, steps = zip(*examples, strict=True)
        sentences, taken = self.sentences(tokens), _padded(steps, -1)
        pointed = taken[..., 1:] == np.arange(sentences.tokens.shape[1])
        free = pointed.cumsum(1) == pointed  # no earlier step has pointed at the position
        return sentences, self.decoder_inputs(_padded(decoder_inputs), free), torch.from_numpy(taken)


def _padded(arrays: Sequence[np.ndarray], padding: int = 0) -> np.ndarray:
    padded = np.full((len(arrays), max(map(len, arrays)), arrays[0].shape[1]), padding, np.int64)
    for row, array in zip(padded, arrays, strict=True):
        row[: len(array)] = array
    return padded
