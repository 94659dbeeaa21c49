"""A knowledge base's indexes: one for each folder, under `<its file>-index/`. Only adding pictures needs torch.

store = Store(knowledge, lambda: model)
with store.writing(folder, detector="detr", searchable=True) as writer:
    known = writer.index.stamps()
    writer.remove(known.keys() - present)
    writer.add([("trip/a.jpg", Stamp.of(status), scene)], {"b.jpg": Broken(stamp, "It is cut short.")})
for name, scene in store.index(folder).scenes(): ...
"""

from __future__ import annotations

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock, Timeout

from blicket.collection.index import DamagedIndex, Index
from blicket.collection.locating import located, relative_path
from blicket.collection.manifest import MANIFEST, SPARE, manifest_of, parse_manifest
from blicket.collection.ownership import Ownership
from blicket.collection.shards import DAMAGE, FILES, MAPPED
from blicket.collection.stamps import Stamp
from blicket.collection.writer import Writer
from blicket.common.turns import Turns
from blicket.errors import BlicketError, ModelChanged, attempt, with_command
from blicket.ontology.knowledge import KnowledgeBase

if TYPE_CHECKING:
    from blicket.models.model import Model


class BeingIndexed(BlicketError):
    """Another thread or process is writing the folder's index."""


@dataclass(frozen=True)
class Opened:
    """An index, with what tells whether its files have changed since."""

    index: Index
    manifest: bytes | None
    stamps: dict[str, list[Stamp | None]]
    """Of each shard's mapped files."""


class Store:
    """Threads may share it. A knowledge base in memory keeps its indexes in a temporary folder."""

    def __init__(self, knowledge: KnowledgeBase, model: Callable[[], Model]) -> None:
        self._knowledge, self._model = knowledge, model
        self._opened: dict[Path, Opened] = {}
        self.turns = Turns(max(2, (os.cpu_count() or 1) // 4))
        """For each batch of a search. More at once are no faster, take memory, and leave questions no time."""
        self.may_follow: Callable[[Path], bool] | None = None
        """A server sets it, so that a link leads indexing to no picture that it could not show."""
        self._surveying = threading.RLock()
        self._heads: tuple[object, str] = None, ""
        file = knowledge.database.file
        self._ownership = None if file is None else Ownership(knowledge, file.resolve())
        self._temporary = _temporary_folder() if file is None else None

    @property
    def root(self) -> Path:
        if self._temporary is not None:
            return Path(self._temporary.name)
        assert self._ownership is not None
        return self._ownership.root()

    def close(self) -> None:
        self._opened.clear()  # first, since Windows cannot delete a mapped file
        if self._temporary is not None:
            self._temporary.cleanup()

    def encoder(self) -> str:
        """The fingerprint of the model's features. An index that has another is stale."""
        with self._knowledge.transaction():
            fingerprint = self._knowledge.model.settings().get("features")
        return str(fingerprint or self._model().fingerprint)  # a file of words alone gains one as its model loads

    def heads(self) -> str:
        """Changes whenever the model's projection of features does."""
        with self._knowledge.transaction():
            stamp, (known, digest) = self._knowledge.model.stamp(), self._heads
            if known != stamp:
                assembly = self._knowledge.model.settings().get("assembly", "")  # a user's measure projects them too
                digest = hashlib.sha256(self._knowledge.model.heads() + assembly.encode()).hexdigest()[:16]
                self._heads = stamp, digest
        return digest

    def embed(self, features: np.ndarray) -> np.ndarray:
        return self._model().embed(features).cpu().numpy()

    def index(self, folder: Path) -> Index | None:
        """The folder's own index, even if it is stale, partly damaged or not searchable. Raises if it is too new."""
        found = self._survey()
        index = found.get(self._directory(folder, found))
        if isinstance(index, DamagedIndex):
            return None
        if isinstance(index, BlicketError):
            raise index
        return index

    def readable(self) -> list[Index]:
        """Those of which anything can be read."""
        return [index for index in self._survey().values() if isinstance(index, Index)]

    def indexes(self) -> list[Index]:
        """All of them, by folder. Raises if one cannot be read at all."""
        indexes = []
        for index in self._survey().values():
            if isinstance(index, BlicketError):
                raise index
            indexes.append(index)
        return sorted(indexes, key=lambda index: index.folder)

    def problems(self) -> list[str]:
        """A sentence for each index that is damaged or cannot be read. It reads every file of them anew."""
        with self._surveying:
            self._opened.clear()
        found = self._survey().values()
        outcomes = (attempt(_verify_all, index) if isinstance(index, Index) else index for index in found)
        return [str(error) for error in outcomes if error is not None]

    def searchable(self) -> list[Index]:
        """Those that `find` looks through. Raises if there is none, or if one is stale or plainly damaged."""
        if not (indexes := [index for index in self.indexes() if index.searchable]):
            problem = "No folder has been indexed with this knowledge base. Index one first."
            raise BlicketError(with_command(problem, "blicket index FOLDER"))
        for index in indexes:
            index.verify()
        encoder = self.encoder()
        if stale := next((index.folder for index in indexes if index.encoder != encoder), None):
            problem = f"{stale} was indexed with another encoder than the knowledge base's model has now."
            advice = "Update its index, or delete that to search without it."
            raise BlicketError(with_command(f"{problem} {advice}", f"blicket index {stale} [--drop]"))
        return indexes

    @contextmanager
    def writing(self, folder: Path, detector: str, searchable: bool = True) -> Iterator[Writer]:
        """The folder's one writer. Raises at once if there is another. Readers go on meanwhile.

        An index of another encoder or `detector` starts empty, and a damaged one loses the damaged pictures, so that
        `stamps` always says what need not be done again. One that is searchable stays so.
        """
        folder, encoder, heads = folder.resolve(), self.encoder(), self.heads()

        def embed(features: np.ndarray) -> np.ndarray:
            points = self.embed(features)
            if self.heads() != heads:  # they would be stored as the old model's
                raise ModelChanged
            return points

        with self._locked(folder) as directory:
            index = _salvaged(directory)
            searchable = searchable or (index is not None and index.searchable)
            if index is None or (index.encoder, index.detector) != (encoder, detector):
                index = Index(directory, folder, encoder, detector)
            index.move_to(folder)
            index.searchable = searchable
            if self._ownership is not None:
                index.relative = relative_path(folder, self._ownership.file.parent)
                index.owner = self._ownership.owner()
            writer = Writer(index, heads, embed)
            yield writer
            writer.compact()

    def drop(self, folder: Path) -> bool:
        """Delete the folder's index, and say whether it had one. The folder itself need not exist any more."""
        self._knowledge.database.check_writable()
        found = self._survey()
        if self._directory(folder, found) not in found:
            return False
        with self._locked(folder) as directory:
            _salvaged(directory)  # refuses a newer format
            for name in (SPARE, MANIFEST):
                (directory / name).unlink(missing_ok=True)
            self._opened.pop(directory, None)  # a mapped file keeps its room on the disk
            shutil.rmtree(directory, ignore_errors=True)
        return True

    def is_writable(self) -> bool:
        own = self.root if self._ownership is None else self._ownership.own
        return not self._knowledge.database.read_only and os.access(own if own.exists() else own.parent, os.W_OK)

    @contextmanager
    def scratch(self, folder: Path) -> Iterator[Store]:
        """A temporary store that starts with the folder's index. Shards never change, so it links to them."""
        store = copy(self)
        store._opened, store._temporary = {}, _temporary_folder()
        try:
            if (index := self.index(folder)) is not None:
                (directory := store.root / index.directory.name).mkdir()
                for name in (part.id + suffix for part in index.parts for suffix in FILES.values()):
                    _link(index.directory / name, directory / name)
                replace(index, directory=directory).save()
            yield store
        finally:
            store.close()

    def _directory(self, folder: Path, found: dict[Path, Index | BlicketError]) -> Path:
        """That of the folder's index, or else a name that no other folder's index has."""
        folder, indexes = folder.resolve(), {path: one for path, one in found.items() if isinstance(one, Index)}
        if own := next((path for path, index in indexes.items() if index.folder == folder), None):
            return own
        name = os.fsencode(folder)
        while (directory := self.root / hashlib.sha256(name).hexdigest()[:16]) in indexes:
            name += b"/"
        return directory

    def _survey(self) -> dict[Path, Index | BlicketError]:
        """What each directory holds. An index stays open, and verified, for as long as its files do not change."""
        root = self.root  # it may take a transaction, for which no thread should wait with the lock
        found: dict[Path, Index | BlicketError] = {}
        opened: dict[Path, Opened] = {}
        new = []
        with self._surveying:
            for directory in sorted(root.glob("*/")):
                now = attempt(_reopened, directory, before := self._opened.get(directory))
                if isinstance(now, BlicketError):
                    found[directory] = now
                elif now is not None:
                    found[directory], opened[directory] = now.index, now
                    if now is not before:
                        new.append(now.index)
            for index in new:
                folder = located(index, self._ownership.file.parent) if self._ownership else index.folder
                if all(other.index.folder != folder for other in opened.values()):
                    index.move_to(folder)
            self._opened = opened
        return found

    @contextmanager
    def _locked(self, folder: Path) -> Iterator[Path]:
        """The directory of the folder's index."""
        try:
            if self._ownership and not self._temporary:
                self._knowledge.database.check_writable()
                self._ownership.claim()
            directory = self._directory(folder, self._survey())
            if os.name == "nt":  # it cannot delete a mapped file
                self._opened.pop(directory, None)
            lock = FileLock(directory.with_suffix(".lock"), blocking=False)
            lock.acquire()
        except Timeout:
            raise BeingIndexed(f"{folder} is being indexed by another run. Try again when that has finished.") from None
        except OSError as error:
            raise BlicketError(f"Cannot keep an index in {self.root}: {error.strerror or error}.") from None
        try:
            directory.mkdir(exist_ok=True)
            yield directory
        finally:
            lock.release()


def _temporary_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="blicket-", ignore_cleanup_errors=True)


def _link(file: Path, link: Path) -> None:
    try:
        link.symlink_to(file)
    except OSError:  # Windows allows few users that
        shutil.copyfile(file, link)


def _reopened(directory: Path, before: Opened | None) -> Opened | None:
    """While a folder is being indexed, only its new shards are read and verified."""
    manifest, unchanged = manifest_of(directory), {}
    if before is not None:
        stamps = _mapped_stamps(before.index)
        if (manifest, stamps) == (before.manifest, before.stamps) and not before.index.damage:
            return before
        unchanged = {part.id: part for part in before.index.parts if stamps[part.id] == before.stamps[part.id]}
    index = Index.open(directory, unchanged)
    return None if index is None else Opened(index, manifest, _mapped_stamps(index))


def _mapped_stamps(index: Index) -> dict[str, list[Stamp | None]]:
    stems = {part.id: f"{index.directory}/{part.id}" for part in index.parts}
    return {id: [Stamp.at(stem + FILES[column]) for column in MAPPED] for id, stem in stems.items()}


def _salvaged(directory: Path) -> Index | None:
    """An index of which nothing can be read counts as none."""
    try:
        return Index.open(directory)
    except DamagedIndex:
        return None


def _verify_all(index: Index) -> None:
    index.verify(*MAPPED)
    if (spare := manifest_of(index.directory, SPARE)) is not None:
        try:
            parse_manifest(index.directory, spare)
        except (*DAMAGE, BlicketError):
            raise index.damaged(f"{SPARE} is not as it was written") from None
