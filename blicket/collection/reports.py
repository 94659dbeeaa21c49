"""What a search, indexing a folder, and teaching from one give back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from blicket.answers.records import Box
from blicket.common.serializing import Serializable
from blicket.common.tables import counted
from blicket.grammar.programs import Program

Progress = Callable[[int, int], None]
"""It is told how many pictures are done, and how many there are to do."""


@dataclass(frozen=True)
class Skipped(Serializable):
    path: str
    reason: str
    """A whole message, with the path in it."""


@dataclass(frozen=True)
class IndexReport(Serializable):
    folder: str
    pictures: int
    """In the index now, as are the `objects`."""
    objects: int
    encoded: int
    """The new and changed pictures that went through the networks."""
    reused: int
    """Those that did not have to, since they were only moved, copied or touched."""
    unchanged: int
    removed: int
    ignored: int
    """The files that are not named as pictures are."""
    broken: tuple[Skipped, ...]
    """All that cannot be read, whichever run found it."""

    def __str__(self) -> str:
        counts = {
            "encoded": self.encoded,
            "reused": self.reused,
            "unchanged": self.unchanged,
            "removed": self.removed,
            "broken": len(self.broken),
        }
        tally = [f"{count:,} {what}" for what, count in counts.items() if count or what == "encoded"]
        tally += [f"{counted(self.ignored, 'file')} of other types ignored"] if self.ignored else []
        size = f"{counted(self.pictures, 'picture')} with {counted(self.objects, 'object')}"
        summary = f"The index of {self.folder} has {size}: {', '.join(tally)}."
        return "\n".join([*(file.reason for file in self.broken), summary])


@dataclass(frozen=True)
class IndexedFolder(Serializable):
    folder: str
    pictures: int
    objects: int
    broken: int
    searchable: bool
    """Whether `find` looks here. If not, `classify` made it."""
    stale: bool
    """Whether the model's encoder has changed since, so that it must be indexed again."""
    missing: bool
    """Whether all its pictures are gone, as when it was moved or its drive is not mounted."""
    outdated: bool = False
    """Whether another release made it, which saw pictures in another way. Indexing it again brings it up to date."""
    damaged: bool = False
    """Whether damage shows without reading all of it, as `check` does."""


@dataclass(frozen=True)
class FolderLesson(Serializable):
    examples: dict[str, int]
    """How many each word gained."""
    new_words: tuple[str, ...]
    repeated: int
    """The pictures that were examples of their words already."""
    facts: tuple[str, ...]
    """What followed from the examples, in words."""
    skipped: tuple[Skipped, ...]

    def __str__(self) -> str:
        words = sum(map(bool, self.examples.values()))
        summary = f"Learned {counted(words, 'word')} from {counted(sum(self.examples.values()), 'picture')}."
        lines = [
            *(file.reason for file in self.skipped),
            *(f"Noted that {fact}." for fact in self.facts),
            *([f"New words: {', '.join(self.new_words)}."] if self.new_words else []),
            *([f"{counted(self.repeated, 'picture')} had been taught before."] if self.repeated else []),
        ]
        return "\n".join([*lines, summary if words else "There was nothing new to learn."])


@dataclass(frozen=True)
class Found(Serializable):
    picture: str
    """The file's absolute path."""
    probability: float
    """That the picture holds what was described."""
    boxes: tuple[Box, ...]
    """The objects that fit the description, the likeliest first."""
    box_probabilities: tuple[float, ...]
    approximation: str | None = None
    """Why these probabilities are not exact, if so."""


class Findings(list[Found]):
    """The best first.

    Args:
        found: The pictures.
        best_probability: The best picture's, even if a threshold left it out, or None if there is no picture.
        program: What was run on each picture. None for a search by an example.
        notes: Sentences on what the index no longer shows rightly, such as pictures that were left out as changed.
        words: Those that `Reasoner.mark` can teach from these results: what the boxed object must be.
        needs_word: Whether a wrong result may be wrong for several reasons, so that its mark must name the word.
    """

    def __init__(
        self,
        found: Iterable[Found] = (),
        best_probability: float | None = None,
        program: Program | None = None,
        notes: Iterable[str] = (),
        words: Iterable[str] = (),
        needs_word: bool = False,
    ) -> None:
        super().__init__(found)
        self.best_probability, self.program, self.notes = best_probability, program, tuple(notes)
        self.words, self.needs_word = tuple(words), needs_word
