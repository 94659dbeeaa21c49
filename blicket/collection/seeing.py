"""Listing a folder's pictures, and encoding them a batch at a time."""

from __future__ import annotations

import os
import stat
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from blicket.collection.loading import File, cannot_read, decoded
from blicket.collection.picture_files import SUFFIXES, is_passed_over, raw_twins
from blicket.collection.stamps import Stamp
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError, NoTabletop, attempt

with lazy_imports(__name__):
    from blicket.perception.detectors import tabletop

if TYPE_CHECKING:
    from PIL import Image

    from blicket.engine.scene import PictureScene
    from blicket.perception.scenes import Perception

BATCH_PICTURES, BATCH_BYTES = 8, 2**25


@dataclass
class Listing:
    """Names are paths from the folder, with forward slashes."""

    pictures: dict[str, Stamp] = field(default_factory=dict)
    """In the order of their names."""
    others: list[str] = field(default_factory=list)
    """The files that are not named as pictures are, and raw files that repeat a picture."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Files and subfolders, each with a message that says why."""

    def hides(self, name: str) -> bool:
        """Whether a picture of that name may be there, though it could not be listed."""
        return name in self.unreadable or ("/" in name and self.hides(name.rpartition("/")[0]))


def list_pictures(
    folder: Path, suffixes: tuple[str, ...] = SUFFIXES, may_follow: Callable[[Path], bool] | None = None
) -> Listing:
    """At any depth, but nothing hidden. Links are followed, if they may be, and each folder is entered once."""
    listing, waiting = Listing(), deque([""])
    entered = {*Path(os.path.realpath(folder)).parents}  # a link that leads up would bring in the folder's neighbours
    while waiting:
        place = waiting.popleft()
        if (real := Path(os.path.realpath(folder / place))) in entered:
            continue
        entered.add(real)
        try:
            entries = visible_entries(folder / place)
        except BlicketError as error:
            if not place:
                raise
            listing.unreadable[place] = str(error)
            continue
        for entry in entries:
            name = f"{place}/{entry.name}" if place else entry.name
            if may_follow and entry.is_symlink() and not may_follow(Path(entry)):
                listing.unreadable[name] = f"{entry.path} is a link that leads out of the folders that are served."
                continue
            try:
                status = entry.stat()
            except OSError as error:
                listing.unreadable[name] = cannot_read(entry.path, error)
                continue
            if stat.S_ISDIR(status.st_mode):  # links last, so that a picture goes by its own name
                (waiting.append if entry.is_symlink() else waiting.appendleft)(name)
            elif not name.lower().endswith(suffixes):
                listing.others.append(name)
            elif stat.S_ISREG(status.st_mode):
                listing.pictures[name] = Stamp.of(status)
            else:  # reading a pipe would wait for ever
                listing.unreadable[name] = f"{entry.path} is a pipe or a device, and no picture."
    twins = raw_twins(listing.pictures)
    listing.pictures = {name: stamp for name, stamp in sorted(listing.pictures.items()) if name not in twins}
    listing.others += sorted(twins)
    return listing


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if not is_passed_over(entry.name, folder.name)]
    except FileNotFoundError:
        raise BlicketError(f"There is no folder {folder}.") from None
    except NotADirectoryError:
        raise BlicketError(f"{folder} is a file. Name a folder of pictures.") from None
    except OSError as error:
        raise BlicketError(cannot_read(folder, error)) from None
    return sorted(visible, key=lambda entry: entry.name)


Outcomes: TypeAlias = "dict[File, PictureScene | BlicketError]"
"""Of one batch."""
EncodeFiles = Callable[[Sequence[File]], Iterator[Outcomes]]
"""Gives each file's outcome once, in any order."""


def see_files(perception: Perception, files: Sequence[File], thumbnails: bool = False) -> Iterator[Outcomes]:
    with closing(decoded(files)) as images:
        for batch in batched(files):
            outcomes = see_batch(perception, islice(images, len(batch)), thumbnails)
            yield {
                file: NoTabletop(file.path) if isinstance(outcome, NoTabletop) else outcome
                for file, outcome in zip(batch, outcomes, strict=True)
            }


def see_batch(
    perception: Perception, images: Iterable[Image.Image | BlicketError], thumbnails: bool = False
) -> list[PictureScene | BlicketError]:
    errors: list[BlicketError | None] = []

    def readable() -> Iterator[Image.Image]:
        for image in images:
            errors.append(image if isinstance(image, BlicketError) else _refusal(perception, image))
            if not isinstance(image, BlicketError) and errors[-1] is None:
                yield image

    scenes = iter(perception.see_all(readable(), thumbnails))
    return [error or next(scenes) for error in errors]


def _refusal(perception: Perception, image: Image.Image) -> BlicketError | None:
    """Asked beforehand, since an error of the detector would end the whole batch."""
    detector = perception.detector
    return attempt(detector.check, image) if isinstance(detector, tabletop.TabletopDetector) else None


def batched(files: Iterable[File]) -> Iterator[list[File]]:
    """A cluster gets the same batches as one machine, so that even their rounding agrees."""
    batch: list[File] = []
    for file in files:
        batch.append(file)
        if len(batch) == BATCH_PICTURES or sum(member.stamp.size for member in batch) >= BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch
