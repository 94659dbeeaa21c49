"""Whole copies of a knowledge base: a backup, the file itself written anew, and someone else's made fit to read."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from blicket.common.lazy import importing
from blicket.common.saving import check_target, replacing
from blicket.errors import BlicketError, DamagedKnowledgeBase, KnowledgeBaseError
from blicket.ontology.database import Database
from blicket.ontology.history import History
from blicket.ontology.integrity import foreign_objects
from blicket.ontology.knowledge import KnowledgeBase


def back_up(database: Database, file: Path) -> None:
    # SQLite would take a journal that another file has left for the copy's own, and play it back.
    for taken in filter(os.path.lexists, [str(file), f"{file}-journal"]):
        raise BlicketError(f"{taken} exists, and a backup replaces nothing. Name a new file.")
    check_target(file)
    with replacing(file) as draft:
        if database.file:  # it holds crops, so it is no more public than the original
            draft.touch(database.file.stat().st_mode & 0o666 | 0o600)
        database.copy_to(draft)
        with closing(Database(draft)) as copy:
            copy.path = file  # for messages
            erase(copy, may_upgrade=False)


def erase(database: Database, may_upgrade: bool = True) -> int:
    """Remove what is left of forgotten pictures. Gives how many changes can no longer be undone."""
    with database.transaction(write=may_upgrade):
        changes = History(database).erase()
    database.compact()
    return changes


@contextmanager
def borrowed(file: Path) -> Iterator[KnowledgeBase]:
    """A private copy in today's format, which has passed `check`, within a transaction. The file is only read."""
    with importing:
        from blicket.upkeep.checking import problems  # only now, since a backup needs neither numpy nor Pillow

    if not os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises for a folder that is barred)
        raise KnowledgeBaseError(f"There is no knowledge base at {file}.", file)
    with TemporaryDirectory() as folder:
        with closing(Database(file, read_only=True)) as original:
            if original.is_blank():
                raise DamagedKnowledgeBase(f"{file} is empty, and no knowledge base.", file)
            with replacing(Path(folder) / file.name) as draft:
                original.copy_to(draft)
        copy = KnowledgeBase(Path(folder) / file.name)
        copy.database.path = file  # for messages
        with closing(copy.database):
            with copy.transaction():
                _refuse(file, [*foreign_objects(copy)])  # before an upgrade could run a trigger
            with copy.transaction(write=True):
                _refuse(file, problems(copy))
                yield copy


def _refuse(file: Path, found: list[str]) -> None:
    if found:
        raise DamagedKnowledgeBase(f"{file} is not sound, so nothing was taken from it. {found[0]}", file)
