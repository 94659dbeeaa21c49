"""Whole folders of pictures: teaching from them, and indexing them."""

from __future__ import annotations

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.collection.reports import FolderLesson, IndexedFolder, IndexReport, Progress
from blicket.common.devices import check_device
from blicket.common.saving import as_path
from blicket.errors import BlicketError
from blicket.reasoner.lessons import Lessons

if TYPE_CHECKING:
    from blicket.collection.eyes import Eyes
    from blicket.collection.store import Index, Store
    from blicket.engine.scene import PictureScene


class Folders(Lessons):
    def teach_folder(self, folder: str | os.PathLike[str], *, progress: Progress | None = None) -> FolderLesson:
        """Learn a word from each subfolder, by the most prominent object in each of its pictures. All or nothing."""
        from blicket.collection.classes import LAYOUT, list_classes
        from blicket.collection.folder_lessons import see_classes, teach_classes, words_for

        folder = as_path(folder)
        classes, skipped = list_classes(folder)
        if not classes:
            raise BlicketError(f"{folder} has no subfolder with pictures. {LAYOUT}")
        with self._knowledge.transaction():
            words_for(classes, self._vocabulary(), self._knowledge)  # so that a wrong name is told before the wait
        shown: dict[str, list[PictureScene]] = {}
        with self._one_model():
            for name, file, scene in see_classes(self._perception, classes, skipped, progress):
                shown.setdefault(name, []).append(self._remember_file(scene, file))
        if not shown:
            raise BlicketError(f"No picture in {folder} can be learned from. {skipped[-1].reason}")
        with self._knowledge.transaction(write=True):
            lesson = teach_classes(self._knowledge, self._vocabulary(), shown, self._teach)
        return replace(lesson, skipped=tuple(skipped))

    def index(
        self, folder: str | os.PathLike[str], *, scheduler: str | None = None, progress: Progress | None = None
    ) -> IndexReport:
        """See the folder's new and changed pictures, at any depth, for `find`. What is done is kept if it is stopped.

        `scheduler` is the address of a Dask cluster, whose workers then do the seeing.
        """
        from blicket.collection.indexing import index_folder

        folder = Path(os.path.realpath(as_path(folder)))
        with self._one_model():
            return index_folder(self._store, folder, self._eyes(scheduler), progress, searchable=True)[1]

    def indexes(self) -> list[IndexedFolder]:
        """The folders that have an index."""
        from blicket.collection.presence import is_missing

        def listed(index: Index) -> IndexedFolder:
            counts, stale = (len(index), index.objects, len(index.broken)), index.encoder != self._store.encoder()
            return IndexedFolder(str(index.folder), *counts, index.searchable, stale, is_missing(index))

        return [*map(listed, self._store.indexes())]

    def drop_index(self, folder: str | os.PathLike[str]) -> None:
        """Delete a folder's index, and none of its pictures. The folder need not exist any more."""
        if not self._store.drop(as_path(folder)):
            raise BlicketError(f"{folder} has no index. `blicket index --list` names the folders that have one.")

    @cached_property
    def _store(self) -> Store:
        """Kept, so that the indexes stay open from search to search."""
        from blicket.collection.store import Store

        return Store(self._knowledge, lambda: self._model)

    def _eyes(self, scheduler: str | None = None) -> Eyes:
        from blicket.collection.eyes import Eyes

        check_device(self._device)  # before an index is made or emptied
        device = None if self._device is None else str(self._device)
        return Eyes(self._knowledge, lambda: self._perception, self._detector, scheduler, device)
