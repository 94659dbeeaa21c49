"""What merging and relearning did."""

from dataclasses import dataclass

from blicket.common.serializing import Serializable
from blicket.common.tables import counted


@dataclass(frozen=True)
class Merge(Serializable):
    added: dict[str, int]
    """How many words, examples, facts and so on are new here. Empty if nothing is."""
    conflicts: tuple[str, ...]
    """What was left out or kept apart, and why."""

    def __str__(self) -> str:
        counts = (counted(count, what.replace("_", "-").removesuffix("s")) for what, count in self.added.items())
        lines = [f"Added {', '.join(counts)}." if self.added else "There was nothing to add."]
        return "\n  ".join([*lines, *self.conflicts])


@dataclass(frozen=True)
class Relearning(Serializable):
    model: str
    words: int
    """How many were learned anew."""
    encoded: int = 0
    """How many examples and counter-examples were encoded anew, from their crops."""
    notes: tuple[str, ...] = ()
    """What could not be carried over."""

    def __str__(self) -> str:
        encoded = f", and encoded {counted(self.encoded, 'crop')} anew" if self.encoded else ""
        return "\n  ".join([f'Learned {counted(self.words, "word")} under "{self.model}"{encoded}.', *self.notes])
