"""The knowledge base as a SQLite file, and its transactions."""

from __future__ import annotations

import logging
import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from blicket.errors import BlicketError, DamagedKnowledgeBase, KnowledgeBaseError, ReadOnly
from blicket.ontology import migrations
from blicket.ontology.connections import Connection, Pool
from blicket.ontology.database_errors import ALTERED, DAMAGED, FULL, foreign, is_busy, reported, unusable
from blicket.ontology.memo import Memo, keep_if_small
from blicket.ontology.migrations import APPLICATION_ID, FORMAT_VERSION
from blicket.ontology.seal import Seal
from blicket.ontology.vectors import with_checksum

MEMORY = ":memory:"
AMONG = "IN (SELECT value FROM json_each(?))"  # a list of any length, as one parameter
# SQLite alone tries ever more rarely, so that a busy writer starves the others, and it ignores Ctrl-C meanwhile.
LOCK_TRY_SECONDS, LOCK_NOTICE_SECONDS, LOCK_WAIT_SECONDS = 0.01, 10, 300
SEAL_WAIT_MILLISECONDS = VACUUM_WAIT_MILLISECONDS = 500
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
OUTSIDE = "every statement runs in a transaction"


class Rollback(Exception):
    """Leaves a savepoint as if it had never been entered."""


class _Held(threading.local):
    connection: Connection | None = None


class Database:
    """Threads read at once, and take turns at writing. With no path it lives in memory, and they always take turns."""

    def __init__(self, path: Path | None, read_only: bool = False) -> None:
        self.path, self.read_only = path, read_only
        self.is_altered = False
        """Whether `is_blank` found that the file fails its checksum. It then refuses to be used."""
        self.problems: Callable[[], list[str]] = list
        """What `check` finds. It is asked when a transaction fails in a way that damage may explain."""
        self._held, self._writing, self._serials = _Held(), threading.Lock(), count(1)
        self._memo = Memo()
        with reported(self.path):
            self.file = path.absolute() if path else None
            """It stays right if the working directory changes."""
            self._pool = Pool(self.file, read_only, _connect)
            self._seal = Seal(self.file) if self.file else None
            self._close = partial(_close, self._pool, self._seal, os.getpid())
            self._finalizer = weakref.finalize(self, self._close, wait=False)
            try:
                with self._leased(write=False):
                    pass
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        """It waits for other threads' transactions. It also happens when the object is collected, or at the exit."""
        if self._finalizer.detach():
            self._close(wait=self._held.connection is None)

    @property
    def serial(self) -> int:
        """It differs from one outermost transaction to the next."""
        return self._connection.serial

    def check_writable(self) -> None:
        """Every write transaction does this. Call it sooner, before slow work towards a change."""
        if self.read_only:
            raise ReadOnly(f"{self.path} is open read-only, so nothing can be changed.", self.path)

    def is_blank(self) -> bool:
        """Whether the file is new. If it is not, it is a knowledge base that this release can read."""
        with self.transaction(), self._connection.lock:
            if self.file is None:
                return self.version() == 0
            if self.file.stat().st_size == 0:  # SQLite would take any one byte for blank too
                return True
            self._refuse_foreign()
            self.is_altered = bool(self._seal and self._seal.is_broken(self._connection.own))
        return False

    @contextmanager
    def despite_damage(self) -> Iterator[None]:
        """A transaction that is allowed on a file which fails its checksum."""
        with reported(self.path), self._outermost(write=False):
            yield

    def accept_damage(self) -> None:
        """Go on with the file as it is."""
        if self._seal and self.is_altered:
            with reported(self.path), self._outermost(write=True):
                self._seal.lift(self._connection.own)
            self.is_altered = False

    def version(self) -> int:
        """The file's format, or 0 if it is blank. Another process may raise it between two transactions."""
        return int(self.column("PRAGMA user_version")[0])

    def revision(self) -> object:
        """Two transactions, of any threads, have the same one only if they see the same rows."""
        held = self._connection
        return (held.serial, held.own.total_changes) if held.has_changes() else held.stamp

    def memo(self) -> dict[Hashable, Any] | None:
        """Shared by the readers of this revision. None for a change, or for a check."""
        held = self._connection
        return None if held.has_changes() else held.memo

    def create_tables(self, version: int = FORMAT_VERSION) -> None:
        migrations.upgrade(self._connection.own, version)

    @contextmanager
    def starting_change(self) -> Iterator[None]:
        """Around the start of a change's undo log. What an older file needs is then stored as part of that change."""
        had_overlay = migrations.drop_overlay(self._connection.own)
        yield
        if had_overlay:
            migrations.add_vision(self._connection.own)

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[None]:
        """All or nothing, and one consistent view. Inside another transaction, it is part of that one."""
        with self._diagnosed(), reported(self.path):
            if self.is_altered and not self._is_inside():
                raise DamagedKnowledgeBase(f"Cannot use the knowledge base {self.path}. {ALTERED}", self.path)
            with self._outermost(write, remembers=not write):
                # Only with a change, so that an older file can be read where it cannot be written.
                if write and 0 < self.version() < FORMAT_VERSION:
                    migrations.upgrade(self._connection.current)
                yield

    @contextmanager
    def unchecked_transaction(self) -> Iterator[None]:
        """A write transaction on the file's own rows. They may come and go in any order, and nothing cascades."""
        assert not self._is_inside(), "SQLite would ignore the pragma"
        with reported(self.path), self._leased(write=True) as held:
            held.own.execute("PRAGMA foreign_keys = OFF")
            try:
                with self.transaction(write=True):
                    migrations.drop_overlay(held.own)
                    yield
            finally:
                held.own.execute("PRAGMA foreign_keys = ON")

    def give_way(self) -> None:
        """A long read calls this now and then. If another process wants to commit, the read goes on in a copy."""
        if self._pool.is_changed_elsewhere():
            self._connection.move(_connect)

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """A part of a write transaction that an error, or `Rollback`, takes back alone."""
        self.rows("SAVEPOINT part")
        try:
            yield
        except BaseException as error:
            if self._connection.current.in_transaction:
                self.rows("ROLLBACK TO part")
            if not isinstance(error, Rollback):
                raise
        finally:
            if self._connection.current.in_transaction:
                self.rows("RELEASE part")

    def refuse_ended(self) -> None:
        """Before going on from an error within a transaction. At a full disk, SQLite may have ended that."""
        with (held := self._connection).lock:
            if not held.current.in_transaction:
                raise unusable(self.path, "the transaction has ended", FULL)

    def copy_from(self, original: Database) -> None:
        with self._leased(write=True) as own, original.transaction(), (theirs := original._connection).lock:
            theirs.current.backup(own.own)

    def compact(self) -> None:
        """Write the file anew, so that nothing deleted remains in it."""
        with reported(self.path), self._leased(write=True) as held:
            # It keeps new readers out only for as long as one try lasts.
            held.own.execute(f"PRAGMA busy_timeout = {VACUUM_WAIT_MILLISECONDS}")
            try:
                self._retrying("VACUUM")
            finally:
                held.own.execute(f"PRAGMA busy_timeout = {1000 * LOCK_TRY_SECONDS:.0f}")
            if self._seal:
                self._seal.is_due = True

    def copy_to(self, file: Path) -> None:
        """The state of one moment, whatever others are writing. Raises OSError if it cannot be written."""
        with self.transaction(), (held := self._connection).lock:
            try:
                with closing(sqlite3.connect(file)) as copy:
                    copy.execute("PRAGMA journal_mode = OFF")
                    held.current.backup(copy)
            except sqlite3.OperationalError as error:
                raise OSError(error) from None

    def rows(self, sql: str, *parameters: Any) -> list[Any]:
        if (memo := self.memo()) is not None and (kept := memo.get((sql, parameters))) is not None:
            return [*kept]
        with self._connection.lock:
            rows = self.each(sql, *parameters).fetchall()
        if memo is not None:
            keep_if_small(memo, sql, parameters, rows)
        return rows

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> int:
        """Run a statement once for each row of parameters. Gives how many rows it changed."""
        with (held := self._connection).lock:
            assert held.current.in_transaction, OUTSIDE
            return held.current.executemany(sql, rows).rowcount

    def each(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        """As `rows`, for more than should be in memory at once. Until the last, it keeps its lock on the file."""
        with (held := self._connection).lock:
            assert held.current.in_transaction, OUTSIDE
            return held.current.execute(sql, parameters)

    def optional_rows(self, sql: str, *parameters: Any) -> list[Any]:
        """As `rows`, for a table that an older file lacks until it is first changed. Such a file gives no rows."""
        try:
            return self.rows(sql, *parameters)
        except sqlite3.OperationalError as error:
            if self._lacks_later_table(error):
                return []
            raise

    def optional_each(self, sql: str, *parameters: Any) -> Iterator[Any]:
        try:
            return self.each(sql, *parameters)
        except sqlite3.OperationalError as error:
            if self._lacks_later_table(error):
                return iter(())
            raise

    def column(self, sql: str, *parameters: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def insert(self, sql: str, *parameters: Any) -> int:
        return self.each(sql, *parameters).lastrowid or 0

    @property
    def _connection(self) -> Connection:
        """This thread's."""
        connection = self._held.connection
        assert connection is not None, OUTSIDE
        return connection

    def _lacks_later_table(self, error: sqlite3.OperationalError) -> bool:
        with (held := self._connection).lock:
            return migrations.is_table_of_later_format(held.current, error)

    def _is_inside(self) -> bool:
        return self._held.connection is not None and self._held.connection.is_inside

    @contextmanager
    def _leased(self, write: bool) -> Iterator[Connection]:
        if write:
            self.check_writable()
        if self._held.connection is not None:
            yield self._held.connection
            return
        with self._writing if write else nullcontext(), self._pool.lease() as connection:
            try:
                self._held.connection = connection
                if not connection.is_set_up:
                    for pragma in PRAGMAS:
                        self._retrying(f"PRAGMA {pragma}")
                    connection.is_set_up = True
                yield connection
            finally:
                self._held.connection = None

    @contextmanager
    def _outermost(self, write: bool, remembers: bool = False) -> Iterator[None]:
        with self._leased(write) as held:
            if held.is_inside:
                self.refuse_ended()
                yield
                return
            try:
                self._begin(held, write)
                held.memo = self._memo.of(held.stamp) if remembers else None
                yield
                if write or held.has_changes():
                    self._retrying("COMMIT")
                if write and self._seal:
                    self._seal.is_due = True
            finally:
                held.end()

    def _begin(self, held: Connection, write: bool) -> None:
        # A process has one lock for all its readers. If they kept overlapping, no other could ever commit.
        start = time.monotonic()
        while self._pool.readers() and self._pool.is_changed_elsewhere():
            self._wait(start)
        held.is_inside, held.serial = True, next(self._serials)
        self._retrying("BEGIN IMMEDIATE" if write else "BEGIN")
        held.is_writing = write
        (version,) = self._retrying("PRAGMA user_version")[0]  # a reader's lock comes with its first read
        if version > FORMAT_VERSION:
            self._refuse_foreign()
            raise KnowledgeBaseError(
                f"{self.path} has format {version}, and this Blicket reads up to {FORMAT_VERSION}. Upgrade Blicket.",
                self.path,
            )
        held.changes_before = held.own.total_changes
        counters = self._seal and self._seal.counters()
        held.stamp = counters or (held.own, self.column("PRAGMA data_version")[0], held.changes_before)
        migrations.update_overlay(held.own)
        held.reading_since = None if write else time.monotonic()

    def _retrying(self, sql: str) -> list[Any]:
        """Run a statement that takes a lock, as soon as other threads and processes let it."""
        start, is_noticed = time.monotonic(), False
        while True:
            try:
                return self._connection.own.execute(sql).fetchall()
            except UnicodeDecodeError:  # of SQLite's message, which quotes the schema
                raise unusable(self.path, "malformed database schema", DAMAGED) from None
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - start
                if not is_busy(error) or waited > LOCK_WAIT_SECONDS:
                    raise
            if waited > LOCK_NOTICE_SECONDS and not is_noticed:
                logging.getLogger("blicket").warning("Waiting for another process to finish with %s.", self.path)
                is_noticed = True
            self._wait(start)

    def _wait(self, since: float) -> None:
        self._pool.make_way(since)
        time.sleep(LOCK_TRY_SECONDS / 10)

    def _refuse_foreign(self) -> None:
        if self.column("PRAGMA application_id")[0] != APPLICATION_ID:
            raise foreign(self.path)

    @contextmanager
    def _diagnosed(self) -> Iterator[None]:
        """An unsealed file may hold anything, and the code that reads its rows trusts them."""
        try:
            yield
        except Exception as error:
            if self._is_inside() or isinstance(error, BlicketError | OSError):
                raise
            with self.despite_damage():
                problems = self.problems()
            if problems:
                raise unusable(self.path, problems[0].rstrip("."), DAMAGED) from error
            raise


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, LOCK_TRY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
    connection.create_function("with_checksum", 1, with_checksum)
    return connection


def _close(pool: Pool, seal: Seal | None, process: int, wait: bool) -> None:
    """A file that cannot be sealed just now is whole anyway, and the next to change it seals it."""
    if os.getpid() != process:  # a fork's copy
        return
    with pool.closing(wait) as connection:
        if connection is None:  # a daemon thread is still at work
            return
        if seal and seal.is_due:
            with suppress(sqlite3.Error, OSError):
                connection.execute(f"PRAGMA busy_timeout = {SEAL_WAIT_MILLISECONDS}")
                connection.execute("BEGIN IMMEDIATE")
                if migrations.version(connection) == FORMAT_VERSION:
                    seal.renew(connection)
                connection.execute("COMMIT")
    if seal:
        seal.release()
