"""Which `-index` directory is a knowledge base's. It is the one of its name, or the one from before it was renamed.

Reading moves nothing, so it works on a read-only disk. A writer always gets a directory of its own name first.
"""

from __future__ import annotations

import os
import shutil
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from blicket.collection.index import Index, Owner
from blicket.errors import BlicketError
from blicket.ontology.knowledge import KnowledgeBase

SUFFIX = "-index"
MINTED = "urn:uuid:"
FIRST = 1  # the number of a knowledge base's first event, and of its first concept


class Ownership:
    def __init__(self, knowledge: KnowledgeBase, file: Path) -> None:
        self._knowledge, self.file, self.own = knowledge, file, _root_of(file)

    def root(self) -> Path:
        """The directory to read, which need not exist."""
        if self.own.exists() or self._former is None or not self._former.exists():
            return self.own
        return self._former

    def owner(self) -> Owner:
        with self._knowledge.transaction():
            created, iri = self._knowledge.history.event(FIRST).time, ""
            with suppress(IndexError):  # it has no words yet, or has forgotten its first
                iri = next((iri for iri in self._knowledge.iris(FIRST) if iri.startswith(MINTED)), "")
        return Owner(_inode(self.file), created, iri)

    def claim(self) -> None:
        """Make `own` ready for writing. What another knowledge base may still need is copied. Raises OSError."""
        if (root := self.root()) != self.own:
            if not _namesake(root).exists() and self._heirs(root) in ([], [self.file]):
                root.rename(self.own)
            else:
                _copy(root, self.own)
        elif root.exists() and (inodes := _inodes(root)) and _inode(self.file) not in inodes:
            for renamed in self._without_root():  # this file has taken the name that the owner had
                if _inode(renamed) in inodes:
                    _copy(root, _root_of(renamed))
        self.own.mkdir(exist_ok=True)

    @cached_property
    def _former(self) -> Path | None:
        """Of several, one that this very file wrote, and then the latest."""
        roots = [root for root in self.file.parent.glob(f"*{SUFFIX}") if root.is_dir() and self._may_read(root)]
        return max(roots, key=lambda root: (_inode(self.file) in _inodes(root), root.stat().st_mtime), default=None)

    def _may_read(self, root: Path) -> bool:
        """While a file has the directory's name, no copy of that file gets it."""
        me, is_orphan = self.owner(), not _namesake(root).exists()
        indexes = _indexes(root)
        if owners := [index.owner for index in indexes if index.owner]:
            return any(_are_akin(owner, me) and (is_orphan or owner.inode == me.inode) for owner in owners)
        # Formats 1 and 2 name no owner, but it has their encoder and is older than they are.
        with self._knowledge.transaction():
            encoder = self._knowledge.model.settings().get("features")
        is_older = datetime.fromisoformat(me.created).timestamp() <= root.stat().st_mtime
        return is_orphan and is_older and any(index.encoder == encoder for index in indexes)

    def _heirs(self, root: Path) -> list[Path]:
        """The files that may have had the directory's name."""
        files, inodes = self._without_root(), _inodes(root)
        alike = [file for file in files if file.suffix in (self.file.suffix, _namesake(root).suffix)]
        return [file for file in files if _inode(file) in inodes] or alike

    def _without_root(self) -> list[Path]:
        return [file for file in self.file.parent.iterdir() if _inode(file) and not os.path.lexists(_root_of(file))]


def _are_akin(one: Owner, other: Owner) -> bool:
    return one.created == other.created and (one.iri == other.iri or not one.iri or not other.iri)


def _root_of(file: Path) -> Path:
    return file.with_name(file.name + SUFFIX)


def _namesake(root: Path) -> Path:
    return root.parent / root.name.removesuffix(SUFFIX)


def _inode(file: Path) -> int:
    """0 for what is no file."""
    try:
        return file.stat().st_ino if file.is_file() and not file.is_symlink() else 0
    except OSError:
        return 0


def _indexes(root: Path) -> list[Index]:
    indexes = []
    for directory in root.glob("*/"):
        with suppress(BlicketError):
            indexes.append(Index.open(directory))
    return [index for index in indexes if index is not None]


def _inodes(root: Path) -> set[int]:
    return {index.owner.inode for index in _indexes(root) if index.owner}


def _copy(root: Path, target: Path) -> None:
    """Whole or not at all."""
    with TemporaryDirectory(prefix=".", suffix=".draft", dir=target.parent) as draft:
        shutil.copytree(root, copy := Path(draft) / "copy", ignore=shutil.ignore_patterns("*.lock", "*.draft"))
        copy.rename(target)
