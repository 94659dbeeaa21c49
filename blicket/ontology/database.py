"""The knowledge base as a SQLite file: the connection, its transactions and its errors."""

from __future__ import annotations

import logging
import os
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from blicket.common.saving import sqlite_uri
from blicket.errors import BlicketError, BusyKnowledgeBase, DamagedKnowledgeBase, KnowledgeBaseError, ReadOnly
from blicket.ontology import migrations
from blicket.ontology.migrations import APPLICATION_ID, FORMAT_VERSION
from blicket.ontology.seal import Seal

if TYPE_CHECKING:
    import numpy as np

MEMORY = ":memory:"
VECTOR, NUMBER_BYTES, CHECKSUM_BYTES = "<f4", 4, 5
AMONG = "IN (SELECT value FROM json_each(?))"  # a list of any length, as one parameter
# SQLite alone tries ever more rarely, so that a busy writer starves the others, and it ignores Ctrl-C meanwhile.
LOCK_TRY_SECONDS, LOCK_NOTICE_SECONDS, LOCK_WAIT_SECONDS = 0.01, 10, 300
SEAL_WAIT_MILLISECONDS = 500
# The journal stays SQLite's default. With a write-ahead log, the file alone would be no whole copy, and a reader
# would have to write beside it.
PRAGMAS = (
    "foreign_keys = ON",
    "synchronous = EXTRA",  # also syncs the folder after deleting the journal, which is what commits
    "fullfsync = ON",  # macOS's plain fsync stops at the drive's cache
    "cache_size = -131072",  # KiB at most, or a large change pushes out all the pages that it reads
    "cache_spill = 100000",  # pages: a long change locks readers out only while it commits
    "recursive_triggers = ON",  # so that a row which REPLACE deletes is kept for undoing
    "secure_delete = ON",  # or a crop would stay in the free pages
    "trusted_schema = OFF",
)
PRIMARY = 0xFF  # the bits of a result code
FULL = "The disk is full or failing. Nothing was changed: make room, and try again."
DAMAGED = "The file is damaged. Go back to a backup."
ALTERED = (
    "The file is damaged: it fails its checksum. Go back to a backup. If you have none, `blicket check --accept` goes "
    "on with the file as it is."
)
UNFINISHED = (
    "A change to it was cut off, and taking that back needs the right to write. Run `blicket check` on it with that "
    "right, or on a copy that has its -journal file beside it."
)
BUSY = "Another process has been using it for minutes. Try again when that has finished."
ADVICE = {  # by SQLite's extended result code, or else its primary one
    sqlite3.SQLITE_BUSY: BUSY,
    sqlite3.SQLITE_CANTOPEN: "Check its path, and your rights to it, to its folder and to any -journal file beside it.",
    sqlite3.SQLITE_CORRUPT: DAMAGED,
    sqlite3.SQLITE_FULL: FULL,
    sqlite3.SQLITE_IOERR: FULL,
    sqlite3.SQLITE_IOERR_DELETE: UNFINISHED,
    sqlite3.SQLITE_READONLY: "Changing it takes the right to write to the file and to its folder.",
    sqlite3.SQLITE_READONLY_ROLLBACK: UNFINISHED,
}
ERRORS: dict[str, type[KnowledgeBaseError]] = {BUSY: BusyKnowledgeBase, DAMAGED: DamagedKnowledgeBase}


class Rollback(Exception):
    """Leaves a savepoint as if it had never been entered."""


def packed(vector: np.ndarray) -> bytes:
    """A vector as it is stored."""
    return _with_checksum(vector.astype(VECTOR).tobytes())


def _with_checksum(numbers: bytes) -> bytes:
    """The checksum has an odd length, which tells it from the last number of a vector that an older format stored."""
    return numbers + zlib.crc32(numbers).to_bytes(CHECKSUM_BYTES, "little")


def vector_size(length: int) -> int:
    """How many numbers a stored vector of so many bytes has."""
    return (length - CHECKSUM_BYTES if length % NUMBER_BYTES else length) // NUMBER_BYTES


def is_intact(blob: bytes) -> bool:
    return len(blob) % NUMBER_BYTES == 0 or blob == _with_checksum(blob[:-CHECKSUM_BYTES])


def vectors(blobs: list[bytes]) -> list[np.ndarray]:
    import numpy as np  # only now, since it would double a light command's time

    if not all(map(is_intact, blobs)):
        raise DamagedKnowledgeBase("A vector in the knowledge base is damaged. `blicket check` says which.", None)
    return [np.frombuffer(blob, VECTOR, vector_size(len(blob))) for blob in blobs]


class Database:
    """One connection, which threads take turns with. With no path, it lives in memory."""

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self.path, self.read_only = path, read_only
        self.serial = 0
        """It differs from one outermost transaction to the next."""
        self.is_altered = False
        """Whether `is_blank` found that the file fails its checksum. It then refuses to be used."""
        self.problems: Callable[[], list[str]] = list
        """What `check` finds. It is asked when a transaction fails in a way that damage may explain."""
        self._lock, self._is_inside = threading.RLock(), False
        with self._reported():
            self.file = path.absolute() if path else None
            """It stays right if the working directory changes."""
            file = self.file or MEMORY
            target = f"{sqlite_uri(Path(file))}?mode=ro" if read_only else file
            self._connection = sqlite3.connect(
                target, LOCK_TRY_SECONDS, isolation_level=None, check_same_thread=False, uri=read_only
            )
            self._seal = Seal(self._connection, self.file) if self.file else None
            self._close = weakref.finalize(self, _close, self._connection, self._seal, self._lock, os.getpid())
            try:
                self._connection.create_function("with_checksum", 1, _with_checksum)
                for pragma in PRAGMAS:
                    self._retrying(f"PRAGMA {pragma}")
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        """It also happens when the object is collected, or the program ends."""
        with self._lock:
            self._close()

    def check_writable(self) -> None:
        """Every write transaction does this. Call it sooner, before slow work towards a change."""
        if self.read_only:
            raise ReadOnly(f"{self.path} is open read-only, so nothing can be changed.", self.path)

    def is_blank(self) -> bool:
        """Whether the file is new. If it is not, it is a knowledge base that this release can read."""
        with self.transaction():
            if self.file is None:
                return self.version() == 0
            if self.file.stat().st_size == 0:  # SQLite would take any one byte for blank too
                return True
            self._refuse_foreign()
            self.is_altered = bool(self._seal and self._seal.is_broken())
        return False

    @contextmanager
    def despite_damage(self) -> Iterator[None]:
        """A transaction that is allowed on a file which fails its checksum."""
        with self._lock, self._reported(), self._outermost(write=False):
            yield

    def accept_damage(self) -> None:
        """Go on with the file as it is."""
        if self._seal and self.is_altered:
            with self._lock, self._reported(), self._outermost(write=True):
                self._seal.lift()
            self.is_altered = False

    def version(self) -> int:
        """The file's format, or 0 if it is blank. Another process may raise it between two transactions."""
        return migrations.version(self._connection)

    def revision(self) -> tuple[int, int]:
        """It differs after any change, by this connection or another."""
        return self.column("PRAGMA data_version")[0], self._connection.total_changes

    def create_tables(self, version: int = FORMAT_VERSION) -> None:
        migrations.upgrade(self._connection, version)

    @contextmanager
    def starting_change(self) -> Iterator[None]:
        """Around the start of a change's undo log. What an older file needs is then stored as part of that change."""
        had_overlay = migrations.drop_overlay(self._connection)
        yield
        if had_overlay:
            migrations.add_vision(self._connection)

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """All or nothing, and one consistent view. Inside another transaction, it is part of that one."""
        with self._lock, self._diagnosed(), self._reported():
            if self.is_altered and not self._is_inside:
                raise DamagedKnowledgeBase(f"Cannot use the knowledge base {self.path}. {ALTERED}", self.path)
            with self._outermost(write):
                # Only with a change, so that an older file can be read where it cannot be written.
                if write and 0 < self.version() < FORMAT_VERSION:
                    migrations.upgrade(self._connection)
                yield

    @contextmanager
    def unchecked_transaction(self) -> Iterator[None]:
        """A write transaction on the file's own rows. They may come and go in any order, and nothing cascades."""
        with self._lock, self._reported():
            assert not self._is_inside, "SQLite would ignore the pragma"
            self._connection.execute("PRAGMA foreign_keys = OFF")
            try:
                with self.transaction(write=True):
                    migrations.drop_overlay(self._connection)
                    yield
            finally:
                self._connection.execute("PRAGMA foreign_keys = ON")

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a write transaction that an error, or `Rollback`, takes back alone."""
        self.rows("SAVEPOINT part")
        try:
            yield
        except BaseException as error:
            if self._connection.in_transaction:
                self.rows("ROLLBACK TO part")
            if not isinstance(error, Rollback):
                raise
        finally:
            if self._connection.in_transaction:
                self.rows("RELEASE part")

    def refuse_ended(self) -> None:
        """Before going on from an error within a transaction. At a full disk, SQLite may have ended that."""
        if not self._connection.in_transaction:
            raise self._unusable("the transaction has ended", FULL)

    def copy_from(self, original: Database) -> None:
        with original.transaction():
            original._connection.backup(self._connection)

    def compact(self) -> None:
        """Write the file anew, so that nothing deleted remains in it."""
        self.check_writable()
        with self._lock, self._reported():
            self._retrying("VACUUM")
            if self._seal:
                self._seal.is_due = True

    def copy_to(self, file: Path) -> None:
        """The state of one moment, whatever others are writing. Raises OSError if it cannot be written."""
        with self.transaction():
            try:
                with closing(sqlite3.connect(file)) as copy:
                    copy.execute("PRAGMA journal_mode = OFF")
                    self._connection.backup(copy)
            except sqlite3.OperationalError as error:
                raise OSError(error) from None

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        assert self._connection.in_transaction, "every statement runs in a transaction"
        return self._connection.execute(sql, parameters).fetchall()

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Run a statement once for each row of parameters. Gives how many rows it changed."""
        assert self._connection.in_transaction, "every statement runs in a transaction"
        return self._connection.executemany(sql, rows).rowcount

    def each(self, sql: str, *parameters: Any) -> Iterator[Any]:
        """As `rows`, for more than should be in memory at once."""
        assert self._connection.in_transaction, "every statement runs in a transaction"
        return self._connection.execute(sql, parameters)

    def optional_rows(self, sql: str, *parameters: Any) -> list[Any]:
        """As `rows`, for a table that an older file lacks until it is first changed. Such a file gives no rows."""
        return [*self.optional_each(sql, *parameters)]

    def optional_each(self, sql: str, *parameters: Any) -> Iterator[Any]:
        try:
            return self.each(sql, *parameters)
        except sqlite3.OperationalError as error:
            if migrations.is_table_of_later_format(self._connection, error):
                return iter(())
            raise

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def insert(self, sql: str, *parameters: Any) -> int:
        return self._connection.execute(sql, parameters).lastrowid or 0

    @contextmanager
    def _outermost(self, write: bool) -> Iterator[None]:
        if write:
            self.check_writable()
        if self._is_inside:
            self.refuse_ended()
            yield
            return
        try:
            self._is_inside, self.serial = True, self.serial + 1
            self._retrying("BEGIN IMMEDIATE" if write else "BEGIN")
            (version,) = self._retrying("PRAGMA user_version")[0]  # a reader's lock comes with its first read
            if version > FORMAT_VERSION:
                self._refuse_foreign()
                raise KnowledgeBaseError(
                    f"{self.path} has format {version}, and this Blicket reads up to {FORMAT_VERSION}. "
                    "Upgrade Blicket.",
                    self.path,
                )
            changes = self._connection.total_changes
            migrations.update_overlay(self._connection)
            yield
            if write or self._connection.total_changes != changes:
                self._retrying("COMMIT")
            if write and self._seal:
                self._seal.is_due = True
        finally:
            self._is_inside = False
            self._connection.rollback()

    def _retrying(self, sql: str) -> list[Any]:
        """Run a statement that takes a lock, as soon as other processes let it."""
        start, is_noticed = time.monotonic(), False
        while True:
            try:
                return self._connection.execute(sql).fetchall()
            except UnicodeDecodeError:  # of SQLite's message, which quotes the schema
                raise self._unusable("malformed database schema", DAMAGED) from None
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - start
                if _code(error) & PRIMARY != sqlite3.SQLITE_BUSY or waited > LOCK_WAIT_SECONDS:
                    raise
            if waited > LOCK_NOTICE_SECONDS and not is_noticed:
                logging.getLogger("blicket").warning("Waiting for another process to finish with %s.", self.path)
                is_noticed = True
            time.sleep(LOCK_TRY_SECONDS / 10)

    def _refuse_foreign(self) -> None:
        if self.column("PRAGMA application_id")[0] != APPLICATION_ID:
            raise self._foreign()

    def _foreign(self) -> KnowledgeBaseError:
        message = f"{self.path} is not a Blicket knowledge base, or a damaged one. It was left as it is."
        return DamagedKnowledgeBase(f"{message} Name another file, or a backup.", self.path)

    @contextmanager
    def _diagnosed(self) -> Iterator[None]:
        """An unsealed file may hold anything, and the code that reads its rows trusts them."""
        try:
            yield
        except Exception as error:
            if self._is_inside or isinstance(error, BlicketError | OSError):
                raise
            with self.despite_damage():
                problems = self.problems()
            if problems:
                raise self._unusable(problems[0].rstrip("."), DAMAGED) from error
            raise

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if _code(error) == sqlite3.SQLITE_NOTADB:
                raise self._foreign() from None
            advice = ADVICE.get(_code(error)) or ADVICE.get(_code(error) & PRIMARY, "")
            if str(error).startswith("Could not decode"):  # Python's own, which has no code and quotes the whole text
                raise self._unusable("a text in it is not UTF-8", DAMAGED) from error
            raise self._unusable(error, advice) from error

    def _unusable(self, cause: object, advice: str) -> KnowledgeBaseError:
        name = f" {self.path}" if self.path else ""
        error = ERRORS.get(advice, KnowledgeBaseError)
        return error(f"Cannot use the knowledge base{name}: {cause}. {advice}".strip(), self.path)


def _close(connection: sqlite3.Connection, seal: Seal | None, lock: threading.RLock, process: int) -> None:
    """A file that cannot be sealed just now is whole anyway, and the next to change it seals it."""
    if os.getpid() != process or not lock.acquire(blocking=False):  # a fork's copy, or a daemon thread is still at work
        return
    if seal and seal.is_due:
        with suppress(sqlite3.Error, OSError):
            connection.execute(f"PRAGMA busy_timeout = {SEAL_WAIT_MILLISECONDS}")
            connection.execute("BEGIN IMMEDIATE")
            if migrations.version(connection) == FORMAT_VERSION:
                seal.renew()
            connection.execute("COMMIT")
    connection.close()
    if seal:
        seal.release()
    lock.release()


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0)
