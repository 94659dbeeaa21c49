"""What sorting into folders gives back."""

from dataclasses import dataclass
from pathlib import Path

from blicket.collection.reports import Skipped
from blicket.common.serializing import Serializable
from blicket.common.tables import counted, one_line

MOST_LINES = 10  # of each kind


@dataclass(frozen=True)
class Sorting(Serializable):
    """Each mapping is from a picture to its copy or link."""

    folder: str
    link: bool
    added: dict[str, str]
    present: dict[str, str]
    """Those that were in their concepts' subfolders already."""
    elsewhere: dict[str, str]
    """Those that an earlier run or a person put in another subfolder, where they were left."""
    skipped: tuple[Skipped, ...]

    def __str__(self) -> str:
        moved = [f"{picture} is in another class already, as {file}." for picture, file in self.elsewhere.items()]
        advice = ["To sort those anew, delete them there or sort into a new folder."] if moved else []
        return "\n".join([*_some([file.reason for file in self.skipped]), *_some(moved), *advice, self.summary()])

    def summary(self) -> str:
        subfolders = {Path(file).parent for file in self.added.values()}
        place = f"{counted(len(subfolders), 'subfolder')} of {self.folder}" if subfolders else self.folder
        counts = {"already there": self.present, "left in another class": self.elsewhere, "skipped": self.skipped}
        others = ", ".join(f"{len(pictures):,} {what}" for what, pictures in counts.items() if pictures)
        done = f"{'Linked' if self.link else 'Copied'} {counted(len(self.added), 'picture')} into {place}"
        return f"{done} ({others})." if others else f"{done}."


def _some(lines: list[str]) -> list[str]:
    more = [f"And {len(lines) - MOST_LINES:,} more."] if len(lines) > MOST_LINES else []
    return [*map(one_line, lines[:MOST_LINES]), *more]
