"""The data that an answer keeps, so that it can be explained after the knowledge base has changed or closed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from blicket.answers.records import AnswerData
from blicket.ontology.examples import Pair


class SourceEvent(NamedTuple):
    """The event that stored something: a lesson, an import or a model's installation."""

    origin: str
    text: str
    time: str


class SourceFact(NamedTuple):
    """A fact about a word, and the event that stored it."""

    fact: str
    """Empty if the event introduced or defined the word itself."""
    event: SourceEvent


class SourceExample(NamedTuple):
    """An example or a counter-example of a word, and the event that stored it."""

    holds: bool
    content: bytes | Pair
    """The object's crop as a JPEG or, for a relation, the two boxes."""
    file: str | None
    event: SourceEvent


class Source(NamedTuple):
    """The examples and facts that a word came from. The lists are truncated, and `summary` has the full counts."""

    word: str
    summary: str
    shown: tuple[SourceExample, ...] = ()
    facts: tuple[SourceFact, ...] = ()
    kinds: tuple["Source", ...] = ()
    """The words with embeddings that are scored for it: a hypernym's kinds, or an attribute's values."""
    more_kinds: int = 0
    is_built_in: bool = False
    """Whether it came with the model and has no taught examples."""


class Match(NamedTuple):
    """The kind of a hypernym that fits an object best."""

    word: str
    object: int
    kind: str
    decides: bool
    """False if the hypernym has an embedding of its own, which fits the object better than `kind` does."""

    def __str__(self) -> str:
        if self.decides:
            return f'The kind of "{self.word}" that fits object {self.object} best is "{self.kind}".'
        return f'Object {self.object} fits "{self.word}" itself better than its likeliest kind, "{self.kind}".'


@dataclass(frozen=True)
class Background:
    """The picture that the boxes are drawn on. It is never kept decoded: a file is read again when needed."""

    size: tuple[int, int]
    file: Path | None = None
    stamp: tuple[int, int] | None = None
    """The file's size and modification time when the question was asked."""
    preview: bytes | None = None
    crops: tuple[bytes, ...] = ()


@dataclass(frozen=True)
class Explanation:
    """All that an explanation needs beyond the answer's own fields."""

    question: str | None = None
    sources: tuple[Source, ...] = ()
    background: Background | None = None
    objects: Sequence[tuple[str, ...]] = ()
    """For a scene of facts, each object's words."""
    matches: tuple[Match, ...] = ()


def attach(grounds: Explanation, answer: AnswerData) -> None:
    """Store the data on the answer, but not as a field, so that it is left out of equality, `asdict` and JSON."""
    object.__setattr__(answer, "_explanation", grounds)


def explanation_of(answer: AnswerData) -> Explanation:
    """The data that was attached to the answer. It is empty if no reasoner gave the answer."""
    return getattr(answer, "_explanation", Explanation())
