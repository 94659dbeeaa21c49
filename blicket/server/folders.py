"""The folders that are served. Every path from a request passes through here before anything opens it."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

from blicket.collection.classification import Classified
from blicket.collection.picture_files import SUFFIXES, is_passed_over
from blicket.collection.reports import Found
from blicket.collection.seeing import visible_entries
from blicket.common.saving import as_path, creating
from blicket.errors import BadPicture, BlicketError, Conflict, attempt
from blicket.reasoner import Reasoner
from blicket.server.errors import Forbidden, NotFound

ADVICE = "Give its full path. To serve another folder, name it when you start the server."

Row = TypeVar("Row", Found, Classified)


@dataclass(frozen=True)
class Contents:
    path: str
    pictures: int
    """How many are directly in it."""
    folders: list[str]


class Folders:
    """Those that were named at the start, those that `find` searches, and the one that holds uploads."""

    def __init__(self, reasoner: Reasoner, named: Iterable[Path], uploads: Path) -> None:
        self._reasoner, self.uploads = reasoner, uploads
        self._roots: dict[Path, Path] = {}
        """Each folder's real path, by itself and by the name that it was given."""
        for folder in named:
            visible_entries(folder := as_path(folder))  # which says why it cannot be read
            self._add(folder)

    def served(self) -> list[Path]:
        """The outermost ones, without that of the uploads."""
        self._add_indexed()
        roots = {root for root in self._roots.values() if not root.is_relative_to(self.uploads)}
        return sorted(root for root in roots if roots.isdisjoint(root.parents))

    def picture(self, name: str) -> Path:
        file = self.within(name)
        if not file.name.lower().endswith(SUFFIXES):
            raise Forbidden(f"{file} is not named as a picture is, so it is not served.")
        if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a long name, and a pipe must not be read)
            raise BadPicture(f"There is no picture {file}.", file)
        return file

    def contents(self, name: str) -> Contents:
        folder = self.within(name)
        entries = visible_entries(folder)
        folders = [entry.path for entry in entries if os.path.isdir(entry) and self.is_served(Path(entry))]  # noqa: PTH112
        return Contents(str(folder), sum(entry.name.lower().endswith(SUFFIXES) for entry in entries), folders)

    def within(self, name: str) -> Path:
        """The absolute path, unless it leads out of the served folders, by dots or by a link, or is hidden in one."""
        try:
            if b"\0" in os.fsencode(name):
                raise ValueError
        except ValueError:
            raise NotFound(f"{name!a} is not the path of a file.") from None
        path = Path(os.path.abspath(as_path(name)))  # noqa: PTH100 (it drops the dots, and asks no file system)
        if not self.is_served(path):
            self._add_indexed()  # another process may have indexed it since
            if not self.is_served(path):
                raise Forbidden(f"{path} is hidden, or lies or leads outside the folders that are served. {ADVICE}")
        return path

    def only_served(self, rows: Iterable[Row]) -> list[Row]:
        """Of an index's pictures. Each folder is judged once, since there may be thousands in it."""
        is_served = cache(lambda name: not isinstance(attempt(self.within, name), BlicketError))
        judged = ((row, row.picture if os.path.islink(row.picture) else os.path.dirname(row.picture)) for row in rows)  # noqa: PTH114, PTH120
        return [row for row, name in judged if is_served(name)]

    def add_upload(self, name: str, content: bytes) -> Path:
        """Keep a picture under a relative path. The same one may be sent again, but no file is replaced."""
        parts = PurePosixPath(name.replace("\\", "/")).parts
        if not parts or parts[0] == "/" or ".." in parts or not name.lower().endswith(SUFFIXES):
            raise BlicketError(f'An upload is named by a picture\'s relative path, such as "trip/a.jpg", not "{name}".')
        file = self.within(str(self.uploads.joinpath(*parts)))
        try:
            self.uploads.mkdir(mode=0o700, exist_ok=True)
            file.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError), creating(file) as new:
                new.write(content)
            if file.read_bytes() != content:
                raise Conflict(f"Another picture was uploaded as {name}, and was left as it is. Choose another name.")
        except OSError as error:
            raise BlicketError(f"Cannot keep {name} in {self.uploads}: {error.strerror}.") from None
        return file

    def is_served(self, path: Path) -> bool:
        """Its name is judged first, since on Windows even looking at a path can reach another host."""
        roots = self._roots | {self.uploads: self.uploads}
        if not any(_is_visible(path, root) for root in roots):
            return False
        real = Path(os.path.realpath(path))
        return any(real.is_relative_to(root) for root in roots.values())

    def _add_indexed(self) -> None:
        with suppress(BlicketError):  # a damaged index is reported by the calls that need it
            for index in self._reasoner.indexes():
                if index.searchable:
                    self._add(Path(index.folder))

    def _add(self, folder: Path) -> None:
        real = folder.resolve()
        self._roots = self._roots | {Path(os.path.abspath(folder)): real, real: real}  # noqa: PTH100


def _is_visible(path: Path, root: Path) -> bool:
    """Whether indexing `root` would reach it."""
    if not path.is_relative_to(root):
        return False
    names = path.relative_to(root).parts
    return not any(map(is_passed_over, names, (root.name, *names)))
