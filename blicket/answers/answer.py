"""What parsing, asking and teaching give back."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from blicket.common.saving import as_path, save
from blicket.grammar.programs import Program

if TYPE_CHECKING:
    from rich.text import Text

    from blicket.perception.pictures import Picture

Box = tuple[float, ...]
Value = bool | int | str | tuple[str, ...] | None


def spoken(value: Value) -> str:
    if isinstance(value, tuple):
        return ", ".join(value) or "none is known"
    return ("no", "yes")[value] if isinstance(value, bool) else str(value)


@dataclass(frozen=True)
class Reading:
    """What a question or a lesson was taken to mean."""

    program: Program | None
    """None for a lesson, which has `statements`."""
    parser: str
    """Which made it: "grammar", "neural", or "notation" for what was a program already."""
    confidence: float
    statements: tuple[str, ...] = ()

    def __str__(self) -> str:
        meaning = [str(self.program)] if self.program else self.statements
        return "\n".join([*meaning, f"parser: {self.parser}", f"confidence: {self.confidence:.1%}"])


@dataclass(frozen=True)
class Step:
    """One operation of a program. `objects` is each object's probability of being in the set that it gave."""

    operation: str
    word: str | None
    objects: tuple[float, ...] | None
    """None for a step that gives no set. It has a `value` and a `probability` instead, as an answer has."""
    value: Value = None
    probability: float | None = None


@dataclass(frozen=True)
class Answer:
    value: Value
    """None, with a `reason`, where there is no answer."""
    probability: float
    """That `value` is right."""
    program: Program | None = None
    trace: tuple[Step, ...] = field(default=(), repr=False)
    boxes: tuple[Box, ...] = field(default=(), repr=False)
    """Where the trace's objects are in the picture."""
    reason: str | None = None
    parser: str | None = field(default=None, compare=False)
    confidence: float = field(default=1.0, compare=False)
    """That `program` is what the question means. `probability` includes it."""
    source: str | None = field(default=None, compare=False)
    """For an answer about words: "stated" or "predicted"."""
    facts: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """The chain that it follows from, or what the prediction rests on."""

    def __str__(self) -> str:
        if self.value is None:
            return f"no answer: {self.reason}"
        if isinstance(self.value, tuple):
            return spoken(self.value)
        return f"{spoken(self.value)} ({self.probability:.1%}{', predicted' * (self.source == 'predicted')})"

    def tree(self) -> str:
        """The steps as a tree of text, with the weakest marked."""
        from blicket.answers.text import tree_text

        return tree_text(self)

    def to_html(self, picture: Picture | None = None) -> str:
        """One self-contained page that explains the answer. `picture` is for a scene, which keeps only its crops."""
        from blicket.answers.page import page

        return page([(self, picture)])

    def explain(self, file: str | os.PathLike[str], picture: Picture | None = None) -> None:
        """Write the page of `to_html`."""
        save(as_path(file), self.to_html(picture))

    def _repr_html_(self) -> str:
        from blicket.answers.page import fragment

        return fragment(self)

    def __rich__(self) -> Text:
        from rich.text import Text

        return Text(self.tree())


@dataclass(frozen=True)
class Suggestion:
    name: str
    probability: float
    lesson: str
    """To accept the suggestion, teach this."""


@dataclass(frozen=True)
class Doubt:
    fact: str
    probability: float
    """That the pictures alone give it, if it is not taken for plausible."""
    instead: Suggestion | None


@dataclass(frozen=True)
class Suggestions:
    """The likeliest, or the most doubtful, come first."""

    parents: tuple[Suggestion, ...] = ()
    siblings: tuple[Suggestion, ...] = ()
    duplicates: tuple[Suggestion, ...] = ()
    contradicted: tuple[Doubt, ...] = ()


@dataclass(frozen=True)
class Learned:
    """`name` gained an example: the object of that number, in the lesson's picture of that number."""

    name: str
    picture: int
    object: int
    box: Box
    holds: bool = True
    """False for a counter-example."""
    anchor: int | None = None
    """For a relation, the object that `object` bears it to."""


@dataclass(frozen=True)
class Lesson:
    learned: tuple[Learned, ...]
    facts: tuple[str, ...]
    """The facts that were stored, in words."""
    new_words: tuple[str, ...]
    """The names that were not known before, so that a misspelt one is noticed."""
    reading: Reading | None = field(default=None, compare=False)

    def __str__(self) -> str:
        examples = [
            f'Learned {"what is not " * (not example.holds)}"{example.name}" from picture {example.picture + 1}, '
            f"the object at ({', '.join(f'{side:.0f}' for side in example.box)})."
            for example in self.learned
        ]
        words = [f'"{word}" is a new word.' for word in self.new_words]
        if self.reading and self.reading.parser == "neural":
            read = "; ".join(self.reading.statements)
            words.insert(0, f"The neural parser read that {read} (confidence {self.reading.confidence:.1%}).")
        return "\n".join([*words, *examples, *(f"Noted that {fact}." for fact in self.facts)])


@dataclass(frozen=True)
class Tuning:
    questions: int
    learned_from: int
    """Those for which some reading gave the answer."""
    skipped: tuple[str, ...]
    """Why each of the others was of no use."""

    def __str__(self) -> str:
        return "\n".join([*self.skipped, f"Learned from {self.learned_from} of {self.questions} questions."])
