"""A reasoner's indexes, which are opened at their first use and then stay open from search to search."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from blicket.common.lazy import lazy_imports
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.collection import lookup
    from blicket.collection import store as stores

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene


class OpenIndexes:
    def __init__(self, state: State) -> None:
        self._state, self._opening = state, threading.Lock()
        self._store: stores.Store | None = None

    def store(self) -> stores.Store:
        with self._opening:  # so that two threads get the same one
            if self._store is None:
                self._store = stores.Store(self._state.knowledge, self._state.model)
        return self._store

    def scenes(self) -> lookup.IndexedScenes:
        """For a knowledge base in memory it opens no store, since that would make a temporary folder."""
        has_none = self._store is None and self._state.knowledge.database.file is None
        return lookup.IndexedScenes(self._state, lambda: None if has_none else self.store())

    def current(self, picture: object) -> PictureScene | None:
        """As in `IndexedScenes`, whose module is imported only if there is a picture to look up."""
        return self.scenes().current(picture)

    def seen(self, picture: object) -> PictureScene | None:
        return self.scenes().seen(picture)

    def close(self) -> None:
        if self._store is not None:
            self._store.close()
