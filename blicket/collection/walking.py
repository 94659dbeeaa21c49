"""Finding a folder's pictures, without opening them."""

import os
import stat
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from blicket.collection.shards import Stamp
from blicket.errors import BlicketError

SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".jp2", ".png", ".webp", ".avif", ".heic", ".heif", ".hif"),
    *(".tif", ".tiff", ".bmp", ".gif", ".tga", ".ppm", ".pgm", ".pbm", ".pnm"),
)
SYSTEM_FILES = {
    "thumbs.db",
    "desktop.ini",
    "__macosx",
    "@eadir",
    "$recycle.bin",
    "system volume information",
    "lost+found",
}


@dataclass
class Listing:
    """Names are paths from the folder, with forward slashes."""

    pictures: dict[str, Stamp] = field(default_factory=dict)
    """In the order of their names."""
    others: list[str] = field(default_factory=list)
    """The files that are not named as pictures are."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Files and subfolders, each with a message that says why."""

    def hides(self, name: str) -> bool:
        """Whether a picture of that name may be there, though it could not be listed."""
        return name in self.unreadable or ("/" in name and self.hides(name.rpartition("/")[0]))


def list_pictures(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> Listing:
    """At any depth, but nothing hidden. Links are followed, and each folder is entered once."""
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
    listing.pictures = dict(sorted(listing.pictures.items()))
    return listing


def visible_entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if entry.name[0] != "." and entry.name.lower() not in SYSTEM_FILES]
    except FileNotFoundError:
        raise BlicketError(f"There is no folder {folder}.") from None
    except NotADirectoryError:
        raise BlicketError(f"{folder} is a file. Name a folder of pictures.") from None
    except OSError as error:
        raise BlicketError(cannot_read(folder, error)) from None
    return sorted(visible, key=lambda entry: entry.name)


def cannot_read(path: str | Path, error: OSError) -> str:
    return f"Cannot read {path}: {error.strerror}."
