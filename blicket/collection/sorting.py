"""Copying or linking pictures into a subfolder for each concept. No file is ever moved, replaced or deleted."""

import errno
import filecmp
import os
import shutil
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from blicket.collection.folder_names import folder_names, numbered, word_of
from blicket.collection.loading import cannot_read
from blicket.collection.picture_files import SUFFIXES, is_passed_over
from blicket.collection.reports import Progress, Skipped
from blicket.collection.seeing import visible_entries
from blicket.collection.sorting_report import Sorting
from blicket.collection.stamps import Stamp
from blicket.common.saving import copy_new, draft_in, reported
from blicket.errors import BlicketError

BAD_NAME = (errno.EINVAL, errno.EILSEQ, errno.ENAMETOOLONG)  # such as a colon on a memory card


def check_destination(folder: Path, into: Path, link: bool) -> None:
    """Call it before long work. It leaves nothing behind."""
    with reported(into):
        nearest = into if os.path.lexists(into) else into.parent
        if not nearest.is_dir():
            raise BlicketError(f"Cannot sort into {into}. Name a folder, or a new one in a folder that exists.")
        if _is_within(into, folder):
            raise BlicketError(
                f"{into} is within {folder}, so the sorted pictures would be classified and indexed again. "
                "Sort into a folder outside it."
            )
        if _is_within(folder, into):
            raise BlicketError(f"{folder} is within {into}, so it would pass for a class. Sort into another folder.")
        probe = draft_in(nearest)
        probe.touch()
        probe.unlink()
        if link:
            try:
                probe.symlink_to(folder)
            except OSError as error:
                raise BlicketError(f"Cannot make links in {nearest}: {error.strerror}. Sort by copies.") from None
            probe.unlink()


def sort_into(
    folder: Path, concepts: Mapping[Path, str | None], into: Path, link: bool, progress: Progress | None
) -> Sorting:
    """`concepts` has the concept of each picture of `folder`."""
    check_destination(folder, into, link)
    with reported(into):
        for parent in {picture.parent for picture in concepts}:
            if _is_within(parent, into):
                raise BlicketError(f"{parent} leads into {into} by a link. Sort into another folder.")
        sorter = _Sorter(into, _subfolders(into, {*concepts.values()}), link)
        checked = _reporting([*concepts], progress if into.exists() else None)
        new = [picture for picture in checked if sorter.lacks(picture, concepts[picture])]
        if not link:
            _check_room(into, new)
        into.mkdir(exist_ok=True)
    for picture in _reporting(new, progress):
        sorter.add(picture, concepts[picture])
    return sorter.result()


def _reporting(pictures: list[Path], progress: Progress | None) -> Iterator[Path]:
    for done, picture in enumerate(pictures, 1):
        yield picture
        if progress:
            progress(done, len(pictures))


def _is_within(inner: Path, outer: Path) -> bool:
    """By the folders themselves, since a link, a mount or another letter case gives one of them two paths."""
    inner = Path(os.path.realpath(inner))
    return outer.is_dir() and any(path.exists() and path.samefile(outer) for path in (inner, *inner.parents))


def _subfolders(into: Path, concepts: set[str | None]) -> dict[str | None, Path]:
    """One that is there in another spelling, such as 156.White_eyed_Vireo, is used."""
    entries = visible_entries(into) if into.exists() else []
    existing = {word_of(entry.name): into / entry.name for entry in entries if entry.is_dir()}
    names = folder_names(concept for concept in concepts if concept is not None)
    subfolders = {concept: existing.get(word_of(names[concept]), into / names[concept]) for concept in concepts}
    for path in subfolders.values():
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            raise BlicketError(f"{path} is a file or a link, where a folder must go. Move it away. Nothing was sorted.")
    return subfolders


def _check_room(into: Path, pictures: list[Path]) -> None:
    needed = sum(stamp.size for stamp in map(Stamp.at, pictures) if stamp)
    disk = shutil.disk_usage(into if into.exists() else into.parent)
    if disk.total and needed > disk.free:  # some network drives tell no size
        raise BlicketError(
            f"The copies take {needed / 1e6:,.1f} MB, and {into} has room for {disk.free / 1e6:,.1f} MB. "
            "Make room, or sort by links. Nothing was sorted."
        )


class _Sorter:
    def __init__(self, into: Path, subfolders: Mapping[str | None, Path], link: bool) -> None:
        self._into, self._subfolders, self._link = into, subfolders, link
        files = [*_sorted_files(into)]
        self._earlier = _Earlier(files)
        self._taken = {*map(_caseless, files)}
        self._namesakes = Counter[str]()
        self._added: dict[str, str] = {}
        self._present: dict[str, str] = {}
        self._elsewhere: dict[str, str] = {}
        self._skipped: list[Skipped] = []

    def lacks(self, picture: Path, concept: str | None) -> bool:
        """If not, it notes where the picture is. It may have been moved there by hand, so it gets no second class."""
        subfolder = self._subfolders[concept]
        if (file := self._earlier.take(picture, subfolder)) is None:
            return True
        if not file.is_relative_to(subfolder):
            self._elsewhere[str(picture)] = str(file)
        elif file.is_symlink() and not self._link:  # or the user might take it for a copy, and delete the original
            self._skip(picture, f"{picture} was not copied, since the link {file} stands for it.")
        else:
            self._present[str(picture)] = str(file)
        return False

    def add(self, picture: Path, concept: str | None) -> None:
        if Stamp.at(picture) is None:
            self._skip(picture, f"{picture} is gone, so it was not sorted.")
            return
        subfolder = self._subfolders[concept]
        try:
            subfolder.mkdir(exist_ok=True)
            self._place(picture, subfolder)
        except OSError as error:
            if error.filename == str(picture) and error.filename2 is None:
                self._skip(picture, cannot_read(picture, error))
            elif error.errno in BAD_NAME:
                self._skip(picture, f"Cannot put {picture} in {subfolder}: {error.strerror}.")
            else:
                raise BlicketError(
                    f"Cannot put {picture} in {subfolder}: {error.strerror}. "
                    f"What was sorted is kept ({len(self._added):,} new), and sorting again goes on from there."
                ) from None

    def result(self) -> Sorting:
        return Sorting(str(self._into), self._link, self._added, self._present, self._elsewhere, tuple(self._skipped))

    def _place(self, picture: Path, subfolder: Path) -> None:
        while True:
            file = self._free_name(subfolder / picture.name)
            try:
                if self._link:
                    file.symlink_to(picture.resolve())
                else:
                    copy_new(picture, file)
            except FileExistsError:
                if file.is_file() and filecmp.cmp(picture, file, shallow=False):  # another run was quicker
                    self._present[str(picture)] = str(file)
                    return
            else:
                self._added[str(picture)] = str(file)
                return

    def _free_name(self, wanted: Path) -> Path:
        key = _caseless(wanted)
        while True:
            self._namesakes[key] += 1
            file = wanted.with_name(numbered(wanted.name, self._namesakes[key]))
            if _caseless(file) not in self._taken:
                self._taken.add(_caseless(file))
                return file

    def _skip(self, picture: Path, reason: str) -> None:
        self._skipped.append(Skipped(str(picture), reason))


class _Earlier:
    """Links by their targets and copies by their content, so that renaming one does not hide it."""

    def __init__(self, files: list[Path]) -> None:
        self._links = defaultdict[str, list[Path]](list)
        self._unread = defaultdict[int, list[tuple[Path, Stamp]]](list)
        """Copies by size. They are read once a picture has that size."""
        self._copies: dict[int, dict[int, list[Path]]] = {}
        """By size and digest."""
        for file in files:
            if file.is_symlink():
                self._links[os.path.realpath(file)].append(file)
            elif stamp := Stamp.at(file):
                self._unread[stamp.size].append((file, stamp))

    def take(self, picture: Path, subfolder: Path) -> Path | None:
        """The picture's copy or link, if possible in the subfolder. Each stands for one picture only."""
        files = self._copies_of(picture) or self._links.get(os.path.realpath(picture))
        if not files:
            return None
        best = next((file for file in files if file.is_relative_to(subfolder)), files[0])
        files.remove(best)
        return best

    def _copies_of(self, picture: Path) -> list[Path]:
        if (stamp := Stamp.at(picture)) is None:
            return []
        for file, its_stamp in self._unread.pop(stamp.size, ()):
            if digest := its_stamp.with_digest(file).digest:
                self._copies.setdefault(stamp.size, {}).setdefault(digest, []).append(file)
        same_size = self._copies.get(stamp.size)
        return same_size.get(stamp.with_digest(picture).digest, []) if same_size else []


def _sorted_files(into: Path) -> Iterator[Path]:
    """The pictures in its subfolders. Links to folders are not followed, since they may lead to the originals."""
    for place, folders, names in os.walk(into):
        folders[:] = sorted(name for name in folders if not is_passed_over(name, ""))
        if Path(place) != into:
            yield from (Path(place, name) for name in sorted(names) if name.lower().endswith(SUFFIXES))


def _caseless(file: Path) -> str:
    return unicodedata.normalize("NFC", str(file)).casefold()
