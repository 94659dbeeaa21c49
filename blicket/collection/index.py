"""One folder's index: its manifest and shards as they were when it was opened."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from blicket.collection.manifest import MANIFEST, SPARE, manifest_of, parse_manifest, unreadable, write_manifest
from blicket.collection.shards import DAMAGE, FILES, MAPPED, REVISION, Content, Shard, checksum_of, content_of
from blicket.collection.stamps import Stamp
from blicket.errors import BlicketError, with_command

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene

SHARD_ID = re.compile("[0-9a-f]{32}")


class DamagedIndex(BlicketError):
    """Indexing the folder again repairs it."""

    kind = "damaged_index"


class Broken(NamedTuple):
    """A file that could not be read as a picture."""

    stamp: Stamp
    reason: str


class Owner(NamedTuple):
    """The knowledge base that last wrote an index. Its copies differ from it only in the inode."""

    inode: int
    created: str
    iri: str
    """Of its first concept, if it had one."""


@dataclass(eq=False)
class Part:
    """A shard, as the manifest lists it."""

    id: str
    heads: str
    """The digest of the model that made its points."""
    shard: Shard
    live: np.ndarray
    """[pictures]: False for one that has since been removed or replaced."""
    checksums: dict[str, str]
    """Of each column's file. Formats 1 and 2 have none."""
    unverified: dict[str, Content]
    """The mapped files, which are large, until their checksums have been compared."""

    @classmethod
    def open(cls, directory: Path, listed: dict[str, Any], known: Part | None = None) -> Part:
        """`known` is the same shard under an earlier manifest, which spares reading it. Raises one of DAMAGE."""
        if known is not None and known.checksums == listed.get("checksums"):
            return replace(known, heads=listed["heads"], live=_live(known.shard, listed))
        contents = {column: content_of(directory / listed["id"], column) for column in FILES}
        checksums = listed.get("checksums", {})
        for column in checksums.keys() - MAPPED:
            if checksum_of(contents[column]) != checksums[column]:
                raise ValueError(_wrong_checksum(listed["id"], column))
        shard = Shard.parse(contents)
        unverified = {column: contents[column] for column in MAPPED if checksums}
        return cls(listed["id"], listed["heads"], shard, _live(shard, listed), checksums, unverified)

    def listed(self) -> dict[str, Any]:
        removed = np.flatnonzero(~self.live).tolist()
        return {"id": self.id, "heads": self.heads, "removed": removed, "checksums": self.checksums}

    def damage(self, *columns: str) -> str | None:
        """What is wrong with these of the mapped files. A sound one is read only once."""
        for column in columns:
            if (content := self.unverified.get(column)) is not None and checksum_of(content) != self.checksums[column]:
                return _wrong_checksum(self.id, column)
            self.unverified.pop(column, None)
        return None

    def scene(self, row: int, encoder: str) -> PictureScene | None:
        """None if it is damaged. Only this picture's features are read."""
        return self.shard.scene(row, encoder) if not self.checksums or self.shard.is_sound(row) else None


def _live(shard: Shard, listed: dict[str, Any]) -> np.ndarray:
    live = np.ones(len(shard), bool)
    live[listed["removed"]] = False
    return live


def _wrong_checksum(shard: str, column: str) -> str:
    return f"{shard}{FILES[column]} has a wrong checksum"


@dataclass(eq=False, repr=False)
class Index:
    """A picture's name is its path from `folder`, with forward slashes. A writer does not disturb an open index."""

    directory: Path
    folder: Path
    encoder: str
    detector: str
    searchable: bool = False
    """Whether `find` looks here. If not, it only spares `classify` the networks."""
    relative: str | None = None
    """The folder's path from that of the knowledge base, when the index was last written."""
    owner: Owner | None = None
    parts: list[Part] = field(default_factory=list)
    broken: dict[str, Broken] = field(default_factory=dict)
    revision: int = REVISION
    """Of the decoding that found those files broken."""
    damage: str | None = None
    """What was found wrong on opening it."""
    unopened: list[dict[str, Any]] = field(default_factory=list)
    """The shards that were too damaged to be among `parts`, as the manifest lists them."""
    compared: dict[tuple[str, Stamp], bool] = field(default_factory=dict)
    """Whether each file that had to be read, by its name and its new stamp, still holds the indexed picture."""

    def __len__(self) -> int:
        """How many pictures it has."""
        return sum(int(part.live.sum()) for part in self.parts)

    @property
    def objects(self) -> int:
        """Without the spare regions."""
        lists = (part.shard.pictures[part.live] for part in self.parts)
        return sum(int((pictures["objects"] - pictures["spare"]).sum()) for pictures in lists)

    @property
    def is_outdated(self) -> bool:
        """Whether another release, which saw pictures in another way, made any of it."""
        revisions = (part.shard.pictures["revision"][part.live] for part in self.parts)
        return self.revision != REVISION or any((column != REVISION).any() for column in revisions)

    @cached_property
    def places(self) -> dict[str, tuple[Part, int]]:
        """Each picture's shard and row, by its name."""
        return {part.shard.names[row]: (part, row) for part in self.parts for row in np.flatnonzero(part.live).tolist()}

    def stamps(self) -> dict[str, Stamp]:
        """Of the pictures. Those of the files that are none are in `broken`."""
        return {name: part.shard.stamp(row) for name, (part, row) in self.places.items()}

    def chunks(self, pictures: int = 1024) -> Iterator[Shard]:
        """All the pictures as arrays, at most so many at a time, in no particular order."""
        self.verify(*MAPPED)
        for part in self.parts:
            rows = np.flatnonzero(part.live)
            for start in range(0, len(rows), pictures):
                yield part.shard.view(rows[start : start + pictures])

    def scenes(self) -> Iterator[tuple[str, PictureScene]]:
        """Each picture's name and scene, in no particular order. The scenes have no crops."""
        self.verify("features")
        for name, (part, row) in self.places.items():
            yield name, part.shard.scene(row, self.encoder)

    def verify(self, *columns: str, parts: Sequence[Part] | None = None) -> None:
        """Raises if it is damaged. Of the mapped files, it reads those of these columns, so name them before use."""
        waiting = [part for part in parts or self.parts if not part.unverified.keys().isdisjoint(columns)]
        with ThreadPoolExecutor() as threads:
            damage = self.damage or next(filter(None, threads.map(lambda part: part.damage(*columns), waiting)), None)
        if damage:
            raise self.damaged(damage)

    def damaged(self, how: str) -> DamagedIndex:
        problem = f"The index of {self.folder} in {self.directory} is damaged ({how}). Updating it mends that."
        return DamagedIndex(with_command(problem, f"blicket index {shlex.quote(str(self.folder))}"))

    def move_to(self, folder: Path) -> None:
        """Its pictures are there now. Nothing is written."""
        old, new = (f"{path}{os.sep}" for path in (self.folder, folder))
        self.broken = {name: Broken(stamp, reason.replace(old, new)) for name, (stamp, reason) in self.broken.items()}
        self.folder = folder

    def save(self) -> None:
        """The shards are on disk already. This is the one step that changes what readers see."""
        manifest = {
            "folder": str(self.folder),
            "relative": self.relative,
            "owner": self.owner,
            "encoder": self.encoder,
            "detector": self.detector,
            "searchable": self.searchable,
            "revision": self.revision,
            "shards": [part.listed() for part in self.parts],
            "broken": {name: [stamp.size, stamp.modified, reason] for name, (stamp, reason) in self.broken.items()},
        }
        write_manifest(self.directory, manifest)

    @classmethod
    def open(cls, directory: Path, known: Mapping[str, Part] | None = None) -> Index | None:
        """None if there is none. What is damaged is left out, and `verify` tells of it. Raises if nothing is left.

        `known` has shards that are open already, by their ids.
        """
        while (text := manifest_of(directory)) is not None or manifest_of(directory, SPARE) is not None:
            try:
                index = cls._from_either(directory, text, known or {})
            except OSError as error:
                raise unreadable(directory, error) from None
            if not index.damage or manifest_of(directory) == text:  # or else a writer merged its shards meanwhile
                return index
        return None

    @classmethod
    def _from_either(cls, directory: Path, text: bytes | None, known: Mapping[str, Part]) -> Index:
        try:
            return cls._listed(directory, parse_manifest(directory, text), known)
        except DAMAGE:
            damage = f"{MANIFEST} is {'missing' if text is None else 'not as it was written'}"
        try:
            index = cls._listed(directory, parse_manifest(directory, manifest_of(directory, SPARE)), known)
        except DAMAGE:
            problem = f"The index in {directory} is damaged ({damage}). Delete that directory, and index again."
            raise DamagedIndex(with_command(problem, "blicket index FOLDER")) from None
        index.damage = damage
        return index

    @classmethod
    def _listed(cls, directory: Path, manifest: dict[str, Any], known: Mapping[str, Part]) -> Index:
        index = cls(directory, Path(manifest["folder"]), *(manifest[k] for k in ("encoder", "detector", "searchable")))
        index.relative, index.revision = manifest.get("relative"), manifest.get("revision", 0)
        index.owner = Owner(*manifest["owner"]) if manifest.get("owner") else None
        index.broken = {name: Broken(Stamp(*stamp), reason) for name, (*stamp, reason) in manifest["broken"].items()}
        for listed in manifest["shards"]:
            if not SHARD_ID.fullmatch(listed["id"]):
                raise ValueError("a shard has a wrong name")
            try:
                index.parts.append(Part.open(directory, listed, known.get(listed["id"])))
            except DAMAGE:
                index.damage = f"a file of the shard {listed['id']} is missing or not as it was written"
                index.unopened.append(listed)
        return index
