"""What a user says of a picture, and what is learned from it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from blicket.collection.reports import Skipped
from blicket.common.serializing import Serializable
from blicket.common.tables import counted
from blicket.ontology.definitions import shortened

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.perception.pictures import Picture

MOST_REASONS = 10  # in the text. A COCO file may list thousands of pictures that are not there.


@dataclass(frozen=True)
class Label:
    """What an object in a picture is, or is not. Names are taken as they are, and not parsed.

    Args:
        picture: A picture, or a scene from `see`.
        concept: The word that the object is an example of. It may be new.
        box: The object's (x0, y0, x1, y1). The default is what the picture is of, as `classify` judges it.
        is_not: One or more words that the object is not. With no concept and no box, the picture holds none of them.

    Example:
        blicket.Label("a.jpg", "lime", is_not="lemon")
    """

    picture: Picture | PictureScene
    concept: str | None = None
    box: Sequence[float] | None = None
    is_not: str | Collection[str] | None = None

    @property
    def denied(self) -> tuple[str, ...]:
        """`is_not`, as a tuple."""
        if self.is_not is None:
            return ()
        is_several = isinstance(self.is_not, Collection) and not isinstance(self.is_not, str)
        return tuple(self.is_not) if is_several else (cast(str, self.is_not),)

    @property
    def is_absence(self) -> bool:
        """Whether it says that the whole picture holds none of the denied words."""
        return self.concept is None and self.box is None


@dataclass(frozen=True)
class LabelLesson(Serializable):
    examples: dict[str, int]
    """How many each word gained, as in `counter_examples`."""
    counter_examples: dict[str, int]
    new_words: tuple[str, ...]
    repeated: int
    """The examples and counter-examples that were stored already."""
    facts: tuple[str, ...]
    """What followed, in words, such as the earlier labels that no longer stand."""
    skipped: tuple[Skipped, ...]

    def __str__(self) -> str:
        gains = [
            f"{counted(sum(counts.values()), noun)} of {quoted([*counts])}"
            for counts, noun in ((self.examples, "example"), (self.counter_examples, "counter-example"))
            if counts
        ]
        lines = [file.reason for file in self.skipped[:MOST_REASONS]]
        if len(self.skipped) > MOST_REASONS:
            lines.append(f"{len(self.skipped) - MOST_REASONS:,} more were left out.")
        lines += (f"Noted that {fact}." for fact in self.facts)
        if self.new_words:
            lines.append(f"New words: {', '.join(self.new_words)}.")
        if gains:
            lines.append(f"Learned {', and '.join(gains)}.")
        elif not self.facts:
            lines.append("There was nothing new to learn.")
        return "\n".join(lines)


def quoted(words: Sequence[str], conjunction: str = "and") -> str:
    """
    >>> print(quoted(["wug", "dax", "toma"], "or"))
    "wug", "dax" or "toma"
    """
    *others, last = (f'"{word}"' for word in words)
    return f"{shortened(others, ', ')} {conjunction} {last}" if others else last
