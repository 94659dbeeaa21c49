"""SQLite's errors as Blicket's own, each with what to do about it."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blicket.errors import BusyKnowledgeBase, DamagedKnowledgeBase, KnowledgeBaseError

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


@contextmanager
def reported(path: Path | None) -> Iterator[None]:
    """Turn an error of SQLite's into a `KnowledgeBaseError` about this file."""
    try:
        yield
    except sqlite3.Error as error:
        if _code(error) == sqlite3.SQLITE_NOTADB:
            raise foreign(path) from None
        advice = ADVICE.get(_code(error)) or ADVICE.get(_code(error) & PRIMARY, "")
        if str(error).startswith("Could not decode"):  # Python's own, which has no code and quotes the whole text
            raise unusable(path, "a text in it is not UTF-8", DAMAGED) from error
        raise unusable(path, error, advice) from error


def unusable(path: Path | None, cause: object, advice: str) -> KnowledgeBaseError:
    name = f" {path}" if path else ""
    error = ERRORS.get(advice, KnowledgeBaseError)
    return error(f"Cannot use the knowledge base{name}: {cause}. {advice}".strip(), path)


def foreign(path: Path | None) -> KnowledgeBaseError:
    message = f"{path} is not a Blicket knowledge base, or a damaged one. It was left as it is."
    return DamagedKnowledgeBase(f"{message} Name another file, or a backup.", path)


def is_busy(error: sqlite3.Error) -> bool:
    return _code(error) & PRIMARY == sqlite3.SQLITE_BUSY


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0)
