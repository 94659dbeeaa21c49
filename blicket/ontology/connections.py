"""The SQLite connections to one knowledge base. Each transaction has one to itself, so threads do not take turns.

With a rollback journal, a commit waits for every reader, and new readers wait for the commit. So one slow reader would
hold up all the others. Such a reader is moved to a private copy of the file instead, where it goes on undisturbed.
"""

from __future__ import annotations

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from blicket.common.saving import sqlite_uri
from blicket.ontology import migrations

KEPT = 4  # idle connections, each with its cache of pages
# A reader is moved once it has held others up for this long, times the number of readers, who share the CPU...
PATIENCE_SECONDS = 0.03
COPIED_BYTES_PER_SECOND = 2**29  # ...and for as long again as the copy will take.

Connect = Callable[[str], sqlite3.Connection]
"""From a URI. The empty one gives a temporary file, which has no name and goes when it is closed."""


class Connection:
    """One thread has it at a time. Any other may only `move` it."""

    def __init__(self, own: sqlite3.Connection) -> None:
        self.own = self.current = own
        """Statements run on `current`, which is a copy after a move."""
        self.lock = threading.RLock()
        """Held for each statement, so that none runs during a move."""
        self.is_set_up = self.is_inside = self.is_writing = False
        self.reading_since: float | None = None
        """While it has a reader's lock on the file."""
        self.serial = 0
        """It and what follows are of the transaction."""
        self.stamp: object = None
        """It tells the state of the file."""
        self.changes_before = 0
        self.memo: dict[Hashable, Any] | None = None

    def has_changes(self) -> bool:
        with self.lock:
            return self.current.total_changes != self.changes_before

    def move(self, connect: Connect) -> None:
        """Go on in a copy and let go of the file. It stays where it is if that cannot be done just now."""
        if not self.lock.acquire(blocking=False):
            return
        try:
            if self.reading_since is not None and not self.has_changes():
                with suppress(sqlite3.Error):  # there is no room for it
                    self.current = _copy_of(self.own, connect)
                    self.changes_before, self.reading_since = self.current.total_changes, None
                    self.own.rollback()
        finally:
            self.lock.release()

    def end(self) -> None:
        """Take back whatever was not committed."""
        with self.lock:
            self.is_inside = self.is_writing = False
            self.reading_since = self.memo = None
            copy, self.current = self.current, self.own
            if copy is not self.own:
                copy.close()
            self.own.rollback()


def _copy_of(original: sqlite3.Connection, connect: Connect) -> sqlite3.Connection:
    copy = connect("")
    original.backup(copy)
    copy.execute("BEGIN")
    migrations.update_overlay(copy)
    copy.execute("PRAGMA query_only = ON")
    return copy


class Pool:
    """A knowledge base in memory has one connection, for which threads wait."""

    def __init__(self, file: Path | None, read_only: bool, connect: Connect) -> None:
        self._connect, self._changed = connect, threading.Condition()
        self._mode = "ro" if read_only else "rw"
        first = ":memory:" if file is None else f"{sqlite_uri(file)}?mode={'ro' if read_only else 'rwc'}"
        self.idle, self._busy = [Connection(connect(first))], set[Connection]()
        self._file = file and Path(os.path.realpath(file))
        self._status = self._file and self._file.stat()

    @contextmanager
    def lease(self) -> Iterator[Connection]:
        """The one that was used last, so that one thread only ever has one."""
        with self._changed:
            while (connection := self.idle.pop() if self.idle else self._another()) is None:
                self._changed.wait()
            self._busy.add(connection)
        try:
            yield connection
        finally:
            with self._changed:
                self._busy.remove(connection)
                self.idle.append(connection)
                if len(self.idle) > KEPT:
                    self.idle.pop(0).own.close()
                self._changed.notify_all()

    def readers(self) -> list[Connection]:
        return [connection for connection in self._busy.copy() if connection.reading_since is not None]

    def make_way(self, waiting_since: float) -> None:
        """Move the readers that have held the caller up for long enough."""
        if not (readers := self.readers()):
            return
        size = 0
        with suppress(OSError):
            size = self._file.stat().st_size if self._file else 0
        latest = time.monotonic() - PATIENCE_SECONDS * len(readers) - size / COPIED_BYTES_PER_SECOND
        for reader in readers:
            if max(waiting_since, reader.reading_since or latest) < latest:
                reader.move(self._connect)

    def is_changed_elsewhere(self) -> bool:
        """Whether another process is in the middle of a change."""
        if self._file is None or any(connection.is_writing for connection in self._busy.copy()):
            return False
        return os.path.exists(f"{self._file}-journal")  # noqa: PTH110 (never raises)

    @contextmanager
    def closing(self, wait: bool) -> Iterator[sqlite3.Connection | None]:
        """Gives one for a last statement, and then closes all. Without `wait`, it gives None if any is in use."""
        with self._changed:
            self._status = None  # so no other is opened
            if not self._changed.wait_for(lambda: not self._busy, None if wait else 0):
                yield None
                return
            try:
                yield self.idle[-1].own
            finally:
                for connection in self.idle:
                    connection.own.close()

    def _another(self) -> Connection | None:
        """None if the file can no longer be opened, or another has taken its name."""
        with suppress(OSError, sqlite3.Error):
            if self._file and self._status and os.path.samestat(self._file.stat(), self._status):
                return Connection(self._connect(f"{sqlite_uri(self._file)}?mode={self._mode}"))
        return None
