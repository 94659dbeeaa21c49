"""The history of a knowledge base, and undoing its last change. Callers hold a transaction.

Triggers on every table write the undo log to the table `journal`. They are temporary, so they belong to the connection
and not to the file. A row needs no entry if it names one of the change's own events, or if its rowid is higher than any
before the change, because undoing deletes all such rows. So an import writes almost no entries.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby
from typing import NamedTuple

from blicket.common.serializing import Serializable
from blicket.errors import BlicketError, KnowledgeBaseError
from blicket.ontology.database import Database

# Conditions on a row, by the origin of the event that stated it.
BY_MODEL = "event IN (SELECT id FROM event WHERE origin = 'bundled')"
BY_USER = "event IN (SELECT id FROM event WHERE origin NOT IN ('bundled', 'imported'))"
NOT_IMPORTED = "event IN (SELECT id FROM event WHERE origin != 'imported')"

KEPT_CHANGES = 1000
CHANGE = "(SELECT max(event) FROM change)"
LAST_TO_DROP_A_PICTURE = """
    SELECT max(change) FROM journal WHERE NOT was_added AND (
        name = 'picture' AND NOT EXISTS (SELECT 1 FROM picture WHERE hash = c0)
        OR name IN ('example', 'counter_example')
        AND NOT EXISTS (SELECT 1 FROM example WHERE (picture_hash, box) = (c5, c4))
        AND NOT EXISTS (SELECT 1 FROM counter_example WHERE (picture_hash, box) = (c5, c4)))"""


class Origin(StrEnum):
    BUNDLED = "bundled"
    TAUGHT = "taught"
    IMPORTED = "imported"
    FORGOTTEN = "forgotten"
    RENAMED = "renamed"
    MERGED = "merged"
    RELEARNED = "relearned"
    UNDONE = "undone"


@dataclass(frozen=True)
class Event(Serializable):
    number: int
    time: str
    """In UTC, as ISO 8601."""
    kind: str
    """The value of an `Origin`."""
    text: str

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


def summary(change: Sequence[Event]) -> str:
    if len(change) == 1:
        return str(change[0])
    return f"{change[0]} (and {len(change) - 1:,} more with it)"


class History:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._transaction = self._change = 0
        self.after_undo: Callable[[], None] | None = None
        """Called in the transaction of each undo, to store again what was no part of the change."""

    def record(self, origin: Origin, text: str, time: str | None = None) -> int:
        """Add an event, and return its number. Call this before writing any row that names the event.

        The events of one transaction are one change, and are undone together.
        """
        event = self._insert(origin, text)
        if time:
            self._database.rows("UPDATE event SET time = ? WHERE id = ?", time, event)
        if self._transaction != self._database.serial and origin is not Origin.BUNDLED:
            self._transaction, self._change = self._database.serial, event
        if self._transaction == self._database.serial:
            with self._database.starting_change():
                _begin_journal(self._database, self._change)
        return event

    def configure(self) -> int:
        """Call this before writing rows that are no change of the user's. Returns the model's event, for them to name.

        They join the last change's undo log, since that log fits only the rows as they were without them.
        """
        with self._database.starting_change():
            _install_triggers(self._database)
        return int(self._database.column("SELECT min(id) FROM event")[0])

    def texts(self, origin: Origin) -> set[str]:
        return set(self._database.column("SELECT text FROM event WHERE origin = ?", origin))

    def event(self, number: int) -> Event:
        return self._events("WHERE id = ?", number)[0]

    def events(self, limit: int | None = None) -> list[Event]:
        """The newest `limit` of them, the oldest first."""
        return self._events("ORDER BY id DESC LIMIT ?", -1 if limit is None else min(limit, 2**62))[::-1]

    def undo(self) -> list[Event]:
        """Revert the last change, and replace its events by one that says so. Foreign keys must be off."""
        (change,) = self._database.column("SELECT max(event) FROM change")
        if change is None:
            raise self._nothing_to_undo()
        events = self._events("WHERE id >= ? AND origin != 'undone' ORDER BY id", change)
        self._insert(Origin.UNDONE, summary(events))  # first, so that no number is used again
        _revert(self._database, change, events[-1].number)
        if self.after_undo:
            self.after_undo()
        return events

    def erase(self) -> int:
        """Make the last change that dropped a picture final, and so those before it. Gives how many that are.

        Their journal is all that still holds such a picture's crop, features and path.
        """
        erased = self._database.optional_rows(f"SELECT event FROM change WHERE event <= ({LAST_TO_DROP_A_PICTURE})")
        if erased:
            self._database.many("DELETE FROM change WHERE event = ?", erased)
        return len(erased)

    def _nothing_to_undo(self) -> BlicketError:
        last = self._events("WHERE origin NOT IN ('undone', 'bundled') ORDER BY id DESC LIMIT 1")
        if not last:
            return BlicketError("There is nothing to undo.")
        return BlicketError(
            f"The last change ({last[0]}) cannot be undone: an earlier release made it, more than "
            f"{KEPT_CHANGES:,} changes followed it, or `erase` or a backup made it final to drop a forgotten picture. "
            "You can still forget a word, an example or a fact."
        )

    def _insert(self, origin: Origin, text: str) -> int:
        return self._database.insert("INSERT INTO event (origin, text) VALUES (?, ?)", origin, text)

    def _events(self, which: str, *parameters: int) -> list[Event]:
        rows = self._database.rows(f"SELECT id, time, origin, text FROM event {which}", *parameters)
        return [Event(*row) for row in rows]


class Table(NamedTuple):
    name: str
    key: list[str]
    others: list[str]
    has_rowid: bool

    @property
    def columns(self) -> list[str]:
        return self.key + self.others

    @property
    def event(self) -> str | None:
        """The column that tells which change added a row."""
        if self.name == "event":
            return "id"
        return "event" if "event" in self.columns else None

    def is_older(self, row: str) -> str:
        """An SQL condition that holds of every row that existed before the newest change."""
        if self.event:
            return f"{row}.{self.event} < {CHANGE}"
        highest = f"(SELECT highest FROM mark WHERE change = {CHANGE} AND name = '{self.name}')"
        return f"{row}.[{self.key[0]}] <= {highest}" if self.has_rowid else f"{CHANGE} IS NOT NULL"


def _begin_journal(database: Database, event: int) -> None:
    """From now on, keep entries for the change that starts with this event."""
    _install_triggers(database)
    database.rows("INSERT OR IGNORE INTO change VALUES (?)", event)
    database.rows(
        "DELETE FROM change WHERE event <= (SELECT event FROM change ORDER BY 1 DESC LIMIT 1 OFFSET ?)", KEPT_CHANGES
    )


def _revert(database: Database, change: int, last: int) -> None:
    """Restore each row as it was before the newest change, whose events end with `last`. Foreign keys must be off."""
    for trigger in _installed_triggers(database):
        database.rows(f"DROP TRIGGER temp.{trigger}")
    for table in _tables(database):
        if table.name == "event":
            database.rows("DELETE FROM event WHERE id BETWEEN ? AND ? AND origin != 'undone'", change, last)
        else:
            database.rows(f"DELETE FROM {table.name} WHERE NOT {table.is_older(table.name)}")
        delete = f"DELETE FROM {table.name} WHERE ({_column_list(table.key)}) = ({_placeholders(table.key)})"
        insert = f"INSERT INTO {table.name} ({_column_list(table.columns)}) VALUES ({_placeholders(table.columns)})"
        sql = f"""SELECT was_added, {_journal_columns(table.columns)} FROM journal
                  WHERE change = ? AND name = ? ORDER BY id DESC"""
        for was_added, entries in groupby(database.each(sql, change, table.name), lambda entry: entry[0]):
            width = len(table.key if was_added else table.columns)
            database.many(delete if was_added else insert, (entry[1 : 1 + width] for entry in entries))
    for name in ("journal", "mark"):
        database.rows(f"DELETE FROM {name} WHERE change = ?", change)
    database.rows("DELETE FROM change WHERE event = ?", change)


def _tables(database: Database) -> Iterator[Table]:
    """The tables to journal. The rowid is part of a row's key, since the order of rows has meaning."""
    for name, sql in database.rows("SELECT name, sql FROM sqlite_schema WHERE type = 'table'"):
        if name in ("change", "journal", "mark", "seal") or name.startswith("sqlite_"):
            continue
        columns = database.rows("SELECT name, type, pk FROM pragma_table_info(?, 'main')", name)
        if not all(word.isidentifier() for word in [name, *(column for column, *_ in columns)]):
            message = f"{database.path} has the table {name!r}, which is not Blicket's. Drop it."
            raise KnowledgeBaseError(message, database.path)
        key = [column for column, _, in_key in columns if in_key]
        has_rowid = "WITHOUT ROWID" not in sql
        if has_rowid and [kind for _, kind, in_key in columns if in_key] != ["INTEGER"]:
            key = ["rowid"]
        yield Table(name, key, [column for column, *_ in columns if column not in key], has_rowid)


def _install_triggers(database: Database) -> None:
    if not _installed_triggers(database):  # a rollback removes the triggers
        for table in _tables(database):
            for trigger in _triggers(table):
                database.rows(trigger)


def _installed_triggers(database: Database) -> list[str]:
    return database.column("SELECT name FROM temp.sqlite_schema WHERE type = 'trigger' AND name GLOB 'journal_*'")


def _triggers(table: Table) -> Iterator[str]:
    def entry(row: str, columns: list[str]) -> str:
        values = ", ".join(f"{row}.[{column}]" for column in columns)
        return f"""INSERT INTO journal (change, name, was_added, {_journal_columns(columns)})
                   SELECT {CHANGE}, '{table.name}', {row == "NEW"}, {values} WHERE {table.is_older(row)};"""

    deleted, added = entry("OLD", table.columns), entry("NEW", table.key)
    bodies = {"DELETE": deleted, "UPDATE": deleted + added, "INSERT": added}
    for action, body in bodies.items():
        when = f"WHEN {table.is_older('NEW')}" if action == "INSERT" else ""  # quicker than the body's own test
        yield f"""CREATE TEMP TRIGGER journal_{table.name}_{action} AFTER {action} ON main.{table.name} {when}
                  BEGIN {body} END"""
    if table.has_rowid and not table.event:
        yield f"""CREATE TEMP TRIGGER journal_{table.name}_mark AFTER INSERT ON main.change BEGIN INSERT INTO mark
                  SELECT NEW.event, '{table.name}', coalesce(max(rowid), 0) FROM {table.name}; END"""


def _column_list(columns: list[str]) -> str:
    return ", ".join(f"[{column}]" for column in columns)


def _journal_columns(columns: list[str]) -> str:
    return ", ".join(f"c{number}" for number in range(len(columns)))


def _placeholders(columns: list[str]) -> str:
    return ", ".join("?" * len(columns))
