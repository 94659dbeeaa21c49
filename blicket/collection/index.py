"""One folder's index: its manifest and shards as they were when it was opened, and the writer that changes it."""

from __future__ import annotations

import json
import math
import os
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from tokenize import TokenError  # numpy reads a file's header as Python
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from blicket.collection.shards import Embed, Entry, Shard, Stamp
from blicket.common.saving import replacing
from blicket.errors import BlicketError

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
SHARD_ID = re.compile("[0-9a-f]{32}")
DAMAGE = (FileNotFoundError, EOFError, TokenError, ValueError, TypeError, LookupError, AttributeError)


class DamagedIndex(BlicketError):
    """Indexing the folder again repairs it."""

    kind = "damaged_index"


class Broken(NamedTuple):
    """A file that could not be read as a picture."""

    stamp: Stamp
    reason: str


@dataclass(eq=False)
class Part:
    """A shard, as the manifest lists it."""

    id: str
    heads: str
    """The digest of the model that made its points."""
    shard: Shard
    live: np.ndarray
    """[pictures]: False for one that has since been removed or replaced."""


@dataclass(eq=False, repr=False)
class Index:
    """A picture's name is its path from `folder`, with forward slashes. A writer does not disturb an open index."""

    directory: Path
    folder: Path
    encoder: str
    detector: str
    searchable: bool = False
    """Whether `find` looks here. If not, it only spares `classify` the networks."""
    parts: list[Part] = field(default_factory=list)
    broken: dict[str, Broken] = field(default_factory=dict)

    def __len__(self) -> int:
        """How many pictures it has."""
        return sum(int(part.live.sum()) for part in self.parts)

    @property
    def objects(self) -> int:
        """Without the spare regions."""
        lists = (part.shard.pictures[part.live] for part in self.parts)
        return sum(int((pictures["objects"] - pictures["spare"]).sum()) for pictures in lists)

    def stamps(self) -> dict[str, Stamp]:
        """Of the pictures. Those of the files that are none are in `broken`."""
        return {
            name: stamp
            for part in self.parts
            for name, stamp, live in zip(part.shard.names, part.shard.stamps(), part.live.tolist(), strict=True)
            if live
        }

    def chunks(self, pictures: int = 1024) -> Iterator[Shard]:
        """All the pictures as arrays, at most so many at a time, in no particular order."""
        for part in self.parts:
            rows = np.flatnonzero(part.live)
            for start in range(0, len(rows), pictures):
                yield part.shard.take(rows[start : start + pictures])

    def scenes(self) -> Iterator[tuple[str, PictureScene]]:
        """Each picture's name and scene, in no particular order. The scenes have no crops."""
        for part in self.parts:
            for row in np.flatnonzero(part.live).tolist():
                yield part.shard.names[row], part.shard.scene(row, self.encoder)

    def save(self) -> None:
        """The shards are on disk already. This is the one step that changes what readers see."""
        manifest = {
            "format": FORMAT_VERSION,
            "folder": str(self.folder),
            "encoder": self.encoder,
            "detector": self.detector,
            "searchable": self.searchable,
            "shards": [{"id": p.id, "heads": p.heads, "removed": np.flatnonzero(~p.live).tolist()} for p in self.parts],
            "broken": {name: [*stamp, reason] for name, (stamp, reason) in self.broken.items()},
        }
        with replacing(self.directory / MANIFEST) as draft:
            draft.write_text(json.dumps(manifest))

    @classmethod
    def open(cls, directory: Path, salvage: bool = False) -> Index | None:
        """None if there is none. With `salvage`, what is damaged is left out."""
        while (text := manifest_of(directory)) is not None:
            folder = "FOLDER"
            try:
                manifest = json.loads(text)
                _check_format(directory, manifest["format"])
                folder = manifest["folder"]
                return cls._listed(directory, manifest, salvage)
            except DAMAGE as error:
                if manifest_of(directory) != text:
                    continue  # a writer merged its shards meanwhile
                if salvage:
                    break
                raise DamagedIndex(
                    f"The index in {directory} is damaged ({error}). "
                    f"Delete that directory or, to mend it, run: blicket index {folder}"
                ) from None
            except OSError as error:
                raise _unreadable(directory, error) from None
        return None

    @classmethod
    def _listed(cls, directory: Path, manifest: dict[str, Any], salvage: bool) -> Index:
        index = cls(directory, Path(manifest["folder"]), *(manifest[k] for k in ("encoder", "detector", "searchable")))
        index.broken = {name: Broken(Stamp(*stamp), reason) for name, (*stamp, reason) in manifest["broken"].items()}
        for listed in manifest["shards"]:
            try:
                index.parts.append(_part(directory, listed))
            except DAMAGE:
                if not salvage:
                    raise
        return index


def manifest_of(directory: Path) -> bytes | None:
    """It changes whenever the index does."""
    try:
        return (directory / MANIFEST).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise _unreadable(directory, error) from None


def _unreadable(directory: Path, error: OSError) -> BlicketError:
    return BlicketError(f"Cannot read the index in {directory}: {error.strerror}.")


def _check_format(directory: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise BlicketError(
            f"The index in {directory} has format {version}, and this Blicket reads up to {FORMAT_VERSION}. "
            "Upgrade Blicket."
        )


def _part(directory: Path, listed: dict[str, Any]) -> Part:
    if not SHARD_ID.fullmatch(listed["id"]):
        raise ValueError("a shard has a wrong name")
    shard = Shard.read(directory / listed["id"])
    live = np.ones(len(shard), bool)
    live[listed["removed"]] = False
    return Part(listed["id"], listed["heads"], shard, live)


FULL_SHARD = 2**15  # pictures and objects. A shard this large is merged no further, which bounds a merge's memory.
MERGE_FACTOR = (
    8  # shards of about one size are merged when there are so many, so a picture is rewritten only a few times
)
MAX_SMALL_SHARDS = 3  # shards that are not full, once a writer has finished. A reader holds files open for each shard.


class Writer:
    """From `Store.writing`, which holds the lock. `index` is always up to date."""

    def __init__(self, index: Index, heads: str, embed: Embed) -> None:
        self.index, self._heads, self._embed = index, heads, embed
        self._places: dict[str, tuple[Part, int]] = {}
        for part in index.parts:
            self._enter(part)
        self._delete_unlisted()

    def stamps(self) -> dict[str, Stamp]:
        """Of every file that it knows, the broken ones too."""
        return self.index.stamps() | {name: broken.stamp for name, broken in self.index.broken.items()}

    def add(self, pictures: Sequence[Entry], broken: Mapping[str, Broken] | None = None) -> None:
        """Store each (name, stamp, scene), and note the broken files. Both replace whatever had their names."""
        latest = {entry[0]: entry for entry in pictures}
        part = self._written(Shard.of([*latest.values()], self._embed)) if latest else None
        self._forget([*latest, *(broken or ())])
        self.index.broken.update(broken or {})
        if part:
            self.index.parts.append(part)
            self._enter(part)
        self.index.save()
        while mergeable := next((tier for tier in self._tiers() if len(tier) >= MERGE_FACTOR), None):
            self._merge(mergeable)

    def remove(self, names: Iterable[str]) -> None:
        """Pictures or broken files. A name that it lacks is passed over."""
        self._forget(names)
        self.index.save()

    def compact(self) -> None:
        """Give back the room of removed pictures, project anew if the heads changed, and merge what is small."""
        for part in [*self.index.parts]:
            if part.heads != self._heads or part.live.mean() <= 0.5:
                self._merge([part])
        while len(small := [part for tier in self._tiers() for part in tier]) > MAX_SMALL_SHARDS:
            self._merge(small)

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.index.broken.pop(name, None)
            if name in self._places:
                part, row = self._places.pop(name)
                part.live[row] = False

    def _enter(self, part: Part) -> None:
        self._places.update((part.shard.names[row], (part, row)) for row in np.flatnonzero(part.live).tolist())

    def _tiers(self) -> Iterable[list[Part]]:
        tiers = defaultdict(list)
        for part in self.index.parts:
            if (size := len(part.shard) + len(part.shard.boxes)) < FULL_SHARD:
                tiers[int(math.log(FULL_SHARD / size, MERGE_FACTOR))].append(part)
        return tiers.values()

    def _merge(self, parts: Sequence[Part]) -> None:
        """As many of them as fill a shard."""
        kept: dict[Part, Shard] = {}
        for part in parts:
            if sum(len(shard) + len(shard.boxes) for shard in kept.values()) < FULL_SHARD:
                shard = part.shard.take(np.flatnonzero(part.live))
                kept[part] = shard.projected(self._embed) if part.heads != self._heads and len(shard) else shard
        filled = [shard for shard in kept.values() if len(shard)]
        merged = [self._written(Shard.joined(filled))] if filled else []
        self.index.parts = [part for part in self.index.parts if part not in kept] + merged
        for part in merged:
            self._enter(part)
        self.index.save()
        self._delete_unlisted()

    def _written(self, shard: Shard) -> Part:
        stem = self.index.directory / uuid.uuid4().hex
        shard.write(stem)
        return Part(stem.name, self._heads, Shard.read(stem), np.ones(len(shard), bool))

    def _delete_unlisted(self) -> None:
        """Delete the shards that the manifest does not list, and the drafts of a writer that was killed."""
        listed = {part.id for part in self.index.parts}
        for file in self.index.directory.iterdir():
            stem = file.name.partition(".")[0]
            if file.suffix == ".draft" or (SHARD_ID.fullmatch(stem) and stem not in listed):
                with suppress(OSError):  # Windows keeps what a reader has mapped, until a later run
                    file.unlink()


def is_missing(index: Index) -> bool:
    """Whether its folder has nothing of what was indexed, as when it has moved or its drive is not mounted."""
    names = [part.shard.names for part in index.parts]
    if not names or os.path.lexists(index.folder / names[0][0]):  # which spares reading a large folder
        return False
    try:
        entries = {*os.listdir(index.folder)}  # noqa: PTH208 (only the names are wanted)
    except OSError:
        return True
    return entries.isdisjoint(name.partition("/")[0] for name in chain(*names))
