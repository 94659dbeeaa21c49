"""A checksum of a knowledge base's whole file, so that damage to any row or index is noticed when it is opened.

It is written when a connection that changed the file closes, since it takes a pass over the file. It holds only
for the change counter that it names. So a file that is in use, or that another program has edited, counts as unsealed
and not as damaged.
"""

import os
import sqlite3
import threading
import zlib
from collections import Counter
from io import FileIO
from pathlib import Path

SEALED_SINCE = 6  # a format
MAX_BYTES = 2**28  # above it, a pass would hold up every command
CHUNK = 2**18
# In SQLite's header: https://sqlite.org/fileformat.html
HEADER_BYTES, WRITE_VERSION, ROLLBACK_JOURNAL = 100, 18, b"\1"
CHANGE_COUNTER, SCHEMA_COOKIE, LAST_WRITER = slice(24, 28), slice(40, 44), slice(92, 100)

# Closing any handle on a file drops all of a process's locks on it. So connections share one, and the last closes it.
_handles: dict[tuple[int, int], FileIO] = {}
_users: Counter[tuple[int, int]] = Counter()
_lock = threading.RLock()


class Seal:
    """Each opening of a file has one. Callers of all but `release` hold a transaction."""

    def __init__(self, file: Path) -> None:
        status = file.stat()
        self._key = status.st_dev, status.st_ino
        self.is_due = False
        """Whether the file was written to through this opening."""
        with _lock:
            if self._key not in _handles:
                _handles[self._key] = FileIO(file)
            _users[self._key] += 1
            self._handle = _handles[self._key]

    def release(self) -> None:
        with _lock:
            _users[self._key] -= 1
            if not _users[self._key]:
                del _users[self._key]
                _handles.pop(self._key).close()

    def is_broken(self, connection: sqlite3.Connection) -> bool:
        if self._page(connection) is None:
            return bool(connection.execute("PRAGMA user_version").fetchone()[0] >= SEALED_SINCE)
        match connection.execute("SELECT * FROM seal LIMIT 2").fetchall():
            case [(int(counter), int(cookie), int(checksum))]:
                return (counter, cookie) == self._stamp() and checksum != self._checksum(connection)
        return True

    def renew(self, connection: sqlite3.Connection) -> None:
        """It must be the transaction's only change."""
        if self._size() > MAX_BYTES or self.counters() is None:
            return
        if connection.execute("SELECT counter, cookie FROM seal").fetchone() != self._stamp():
            counter, cookie = self._stamp()
            row = counter + 1, cookie, self._checksum(connection)  # the commit will count
            connection.execute("UPDATE seal SET counter = ?, cookie = ?, checksum = ?", row)

    def lift(self, connection: sqlite3.Connection) -> None:
        connection.execute("DELETE FROM seal")
        connection.execute("INSERT INTO seal VALUES (0, 0, 0)")

    def counters(self) -> bytes | None:
        """They differ after every commit, by any process. None if another program gave the file a write-ahead log."""
        header = self._read(0, HEADER_BYTES)
        has_journal = header[WRITE_VERSION : WRITE_VERSION + 1] == ROLLBACK_JOURNAL
        return header[CHANGE_COUNTER.start : SCHEMA_COOKIE.stop] if has_journal else None

    def _stamp(self) -> tuple[int, int]:
        """A copy that SQLite makes starts counting again, but has another cookie."""
        header = self._read(0, HEADER_BYTES)
        return int.from_bytes(header[CHANGE_COUNTER]), int.from_bytes(header[SCHEMA_COOKIE])

    def _page(self, connection: sqlite3.Connection) -> int | None:
        row = connection.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'seal'").fetchone()
        return int(row[0]) if row else None

    def _checksum(self, connection: sqlite3.Connection) -> int:
        """Of all but what writing the seal changes: its own page, and the header's counters."""
        page_size = connection.execute("PRAGMA page_size").fetchone()[0]
        own = ((self._page(connection) or 0) - 1) * page_size
        parts = [(0, CHANGE_COUNTER.start), (CHANGE_COUNTER.stop, LAST_WRITER.start), (LAST_WRITER.stop, own)]
        checksum = 0
        for start, stop in [*parts, (own + page_size, self._size())]:
            for offset in range(start, stop, CHUNK):
                checksum = zlib.crc32(self._read(offset, min(CHUNK, stop - offset)), checksum)
        return checksum

    def _size(self) -> int:
        return os.fstat(self._handle.fileno()).st_size

    def _read(self, offset: int, length: int) -> bytes:
        with _lock:
            self._handle.seek(offset)
            return self._handle.read(length)
