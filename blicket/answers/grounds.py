"""What an answer keeps so that it can be explained later, with the knowledge base changed or closed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from blicket.answers.records import AnswerData
from blicket.ontology.examples import Pair


class Telling(NamedTuple):
    """The lesson, the file or the model that something came from."""

    origin: str
    text: str
    time: str


class Stated(NamedTuple):
    fact: str
    """Empty for the word itself, or its definition."""
    telling: Telling


class Shown(NamedTuple):
    """An example, a counter-example, or two related objects, of which only the boxes are stored."""

    holds: bool
    look: bytes | Pair
    file: str | None
    telling: Telling


class Source(NamedTuple):
    """Where a word came from. The lists are cut short, and `summary` has the whole counts."""

    word: str
    summary: str
    shown: tuple[Shown, ...] = ()
    facts: tuple[Stated, ...] = ()
    kinds: tuple["Source", ...] = ()
    """The seen words that stand in for it: a hypernym's kinds, or an attribute's values."""
    more_kinds: int = 0
    is_built_in: bool = False
    """Whether it is as the model brought it."""


class Match(NamedTuple):
    """The kind of a hypernym that is the likeliest for an object."""

    word: str
    object: int
    kind: str
    decides: bool
    """If not, the hypernym was seen in its own right, and that fits better."""

    def __str__(self) -> str:
        if self.decides:
            return f'The kind of "{self.word}" that fits object {self.object} best is "{self.kind}".'
        return f'Object {self.object} fits "{self.word}" itself better than its likeliest kind, "{self.kind}".'


@dataclass(frozen=True)
class Backdrop:
    """What the objects are shown on. No decoded picture is kept: a file is read again when it is needed."""

    size: tuple[int, int]
    file: Path | None = None
    stamp: tuple[int, int] | None = None
    """The file's length and time then."""
    preview: bytes | None = None
    crops: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Grounds:
    question: str | None = None
    sources: tuple[Source, ...] = ()
    backdrop: Backdrop | None = None
    objects: Sequence[tuple[str, ...]] = ()
    """For a scene of facts, each object's words."""
    matches: tuple[Match, ...] = ()


def attach(grounds: Grounds, answer: AnswerData) -> None:
    """They are no field, so they take no part in an answer's equality, its `asdict` or its JSON."""
    object.__setattr__(answer, "_grounds", grounds)


def grounds_of(answer: AnswerData) -> Grounds:
    """An answer that no reasoner gave has only its fields."""
    return getattr(answer, "_grounds", Grounds())
