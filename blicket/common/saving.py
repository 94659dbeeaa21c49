"""Writing a result to the file that a user names: whole or not at all, and never over a knowledge base."""

import os
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from blicket.errors import BlicketError


def as_path(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).expanduser()
    except (TypeError, RuntimeError):  # the second is for ~someone unknown
        raise BlicketError(f"{path!r} is not the path of a file.") from None


def check_target(file: Path) -> None:
    """Call it before long work, whose result would be lost."""
    with _reported(file):
        if file.is_dir() or not file.parent.is_dir():
            raise BlicketError(f"Cannot write to {file}. Name a file in a folder that exists.")
        if file.is_file() and _is_database(file):
            raise BlicketError(f"{file} is a knowledge base or another database, so it was left as it is.")


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A draft to write, which takes the file's place once it is whole and on disk."""
    target = file.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    with _reported(file):
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
            _sync_folder(target.parent)
        finally:
            draft.unlink(missing_ok=True)


def save(file: Path, content: str | bytes) -> None:
    check_target(file)
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if file.exists() and not file.is_file():  # a pipe or a device, such as /dev/stdout
        with _reported(file):
            file.write_bytes(data)
        return
    with replacing(file) as draft:
        draft.write_bytes(data)


def _sync_folder(folder: Path) -> None:
    """So that a new name outlasts a power cut. Windows and some network drives cannot, and the file is whole anyway."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _is_database(file: Path) -> bool:
    """Asked of SQLite, since closing any other handle on a database drops this process's locks on it."""
    with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as connection:
        try:
            return bool(connection.execute("PRAGMA schema_version").fetchone()[0])
        except sqlite3.DatabaseError as error:
            return error.sqlite_errorname != "SQLITE_NOTADB"


@contextmanager
def _reported(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise BlicketError(f"Cannot write to {file}: {getattr(error, 'strerror', None) or error}.") from None
