"""A form as the steps that the decoder takes: each node before its parts, and END after a list of parts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from blicket.grammar.forms import FRAMES, Form, Kind
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence
from blicket.grammar.tokens import Token

END = "end"
NOTHING = 0  # the place before the first token, which a form that holds none points at
HOLDABLE = {kind for frame in FRAMES.values() for kind in frame.holds}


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
