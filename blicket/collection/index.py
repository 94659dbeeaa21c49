"""One folder's index, as it stood when it was opened: its manifest and its shards."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from tokenize import TokenError  # numpy reads a file's header as Python
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from blicket.collection.shards import Shard, Stamp
from blicket.common.saving import replacing
from blicket.errors import BlicketError

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene

FORMAT_VERSION = 1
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
        return sum(int(part.shard.pictures["objects"][part.live].sum()) for part in self.parts)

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
