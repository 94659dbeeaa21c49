"""A knowledge base's indexes: one for each folder, under `<its file>-index/`. Only adding pictures needs torch.

store = Store(knowledge, lambda: model)
with store.writing(folder, detector="detr", searchable=True) as writer:
    known = writer.stamps()
    writer.remove(known.keys() - present)
    writer.add([("trip/a.jpg", Stamp.of(status), scene)], {"b.jpg": Broken(stamp, "It is cut short.")})
for name, scene in store.index(folder).scenes(): ...
"""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock, Timeout

from blicket.collection.index import MANIFEST, Index, Writer, manifest_of
from blicket.errors import BlicketError, ModelChanged
from blicket.ontology.knowledge import KnowledgeBase

if TYPE_CHECKING:
    from blicket.models.model import Model


class Store:
    """Call it outside transactions. A knowledge base in memory keeps its indexes in a temporary folder."""

    def __init__(self, knowledge: KnowledgeBase, model: Callable[[], Model]) -> None:
        self._knowledge, self._model = knowledge, model
        self._opened: dict[Path, tuple[bytes | None, Index | None]] = {}
        self._temporary: TemporaryDirectory[str] | None = None
        if knowledge.database.file is None:
            self._temporary = TemporaryDirectory(prefix="blicket-", ignore_cleanup_errors=True)
            self.root = Path(self._temporary.name) / "index"
        else:
            file = knowledge.database.file.resolve()
            self.root = file.with_name(f"{file.name}-index")

    def close(self) -> None:
        self._opened.clear()  # first, since Windows cannot delete a mapped file
        if self._temporary is not None:
            self._temporary.cleanup()

    def encoder(self) -> str:
        """The fingerprint of the model's features. An index that has another is stale."""
        with self._knowledge.transaction():
            fingerprint = self._knowledge.settings().get("features")
        return str(fingerprint or self._model().fingerprint)  # a file of words alone gains one as its model loads

    def heads(self) -> str:
        """Changes whenever the model's projection of features does."""
        with self._knowledge.transaction():
            assembly = self._knowledge.settings().get("assembly", "")  # a user's measure projects them too
            return hashlib.sha256(self._knowledge.heads() + assembly.encode()).hexdigest()[:16]

    def embed(self, features: np.ndarray) -> np.ndarray:
        return self._model().embed(features).cpu().numpy()

    def index(self, folder: Path) -> Index | None:
        """The folder's own index, even if it is stale or not searchable. Raises if it is damaged or too new."""
        return self._open(self._directory(folder))

    def indexes(self) -> list[Index]:
        """All of them, by folder. Raises as `index` does."""
        directories = {manifest.parent for manifest in self.root.glob(f"*/{MANIFEST}")}
        indexes = [self._open(directory) for directory in sorted(directories | self._opened.keys())]
        return sorted((index for index in indexes if index is not None), key=lambda index: index.folder)

    def searchable(self) -> list[Index]:
        """Those that `find` looks through. Raises if there is none, or if one is stale."""
        if not (indexes := [index for index in self.indexes() if index.searchable]):
            raise BlicketError("No folder has been indexed with this knowledge base. First run: blicket index FOLDER")
        encoder = self.encoder()
        if stale := next((index.folder for index in indexes if index.encoder != encoder), None):
            raise BlicketError(
                f"{stale} was indexed with another encoder than the knowledge base's model has now. "
                f"Run `blicket index {stale}` again, or add `--drop` to search without it."
            )
        return indexes

    @contextmanager
    def writing(self, folder: Path, detector: str, searchable: bool = True) -> Iterator[Writer]:
        """The folder's one writer. Raises at once if there is another. Readers go on meanwhile.

        An index of another encoder or `detector` starts empty, and a damaged one loses the damaged pictures, so that
        `stamps` always says what need not be done again. One that is searchable stays so.
        """
        directory, encoder, heads = self._directory(folder), self.encoder(), self.heads()

        def embed(features: np.ndarray) -> np.ndarray:
            points = self.embed(features)
            if self.heads() != heads:  # they would be stored as the old model's
                raise ModelChanged
            return points

        with self._locked(folder):
            index = Index.open(directory, salvage=True)
            searchable = searchable or (index is not None and index.searchable)
            if index is None or (index.encoder, index.detector) != (encoder, detector):
                index = Index(directory, folder.resolve(), encoder, detector)
            index.searchable = searchable
            index.save()
            writer = Writer(index, heads, embed)
            yield writer
            writer.compact()

    def drop(self, folder: Path) -> bool:
        """Delete the folder's index, and say whether it had one. The folder itself need not exist any more."""
        directory = self._directory(folder)
        if manifest_of(directory) is None:
            return False
        with self._locked(folder):
            Index.open(directory, salvage=True)  # refuses a newer format
            (directory / MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(directory, ignore_errors=True)
        return True

    def _directory(self, folder: Path) -> Path:
        return self.root / hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:16]

    def _open(self, directory: Path) -> Index | None:
        """Its files stay mapped for as long as it does not change."""
        manifest, opened = manifest_of(directory), self._opened.get(directory)
        if manifest is None:
            self._opened.pop(directory, None)
            return None
        if opened is None or opened[0] != manifest:
            opened = self._opened[directory] = manifest, Index.open(directory)
        return opened[1]

    @contextmanager
    def _locked(self, folder: Path) -> Iterator[None]:
        directory = self._directory(folder)
        lock = FileLock(directory.with_suffix(".lock"), blocking=False)
        try:
            self.root.mkdir(exist_ok=True)
            lock.acquire()
        except Timeout:
            raise BlicketError(f"{folder} is being indexed by another run. Try again when that has finished.") from None
        except OSError as error:
            raise BlicketError(f"Cannot keep an index in {self.root}: {error.strerror}.") from None
        try:
            directory.mkdir(exist_ok=True)
            yield
        finally:
            lock.release()
