"""A run of pictures as columns, in memory or mapped from the files of a shard (docs/reference/formats.md)."""

from __future__ import annotations

import io
import json
import mmap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tokenize import TokenError

import numpy as np
import xxhash
from numpy.lib import recfunctions

from blicket.collection.stamps import Stamp
from blicket.common.lazy import lazy_imports
from blicket.common.saving import replacing
from blicket.perception.detectors.choice import CUSTOM_PREFIX

with lazy_imports(__name__):
    from blicket.engine import scene as engine_scene


PICTURE = np.dtype(
    [
        ("bytes", "<i8"),
        ("modified", "<i8"),
        ("objects", "<i4"),
        ("prominent", "<i4"),
        ("size", "<i4", 2),
        ("hash", "S64"),
        ("spare", "<i4"),
        ("changed", "<i8"),
        ("digest", "<u8"),
        ("revision", "<i4"),
        ("checksum", "<u8"),
    ]
)
OLDER_PICTURES = np.dtype(PICTURE.descr[:6]), np.dtype(PICTURE.descr[:7])  # of formats 1 and 2
REVISION = 1
"""Of the way in which pictures are decoded and their regions are found. Raise it with either: see `reusing.py`."""
OF_OBJECTS = {"boxes": "<f8", "features": "<f2", "points": "<i2", "scales": "<f4"}
WITH_OWN_ENCODER = OF_OBJECTS | {"features": "<f4"}
FILES = {"names": ".names.json"} | {column: f".{column}.npy" for column in ("pictures", *OF_OBJECTS)}
MAPPED = ("features", "points")  # no more, since each map holds a file open
HEADER_BYTES = 4096
# What reading a damaged file raises. numpy reads a file's header as Python.
DAMAGE = (FileNotFoundError, EOFError, SyntaxError, TokenError, ValueError, TypeError, LookupError, AttributeError)
LARGEST = float(np.finfo(np.float16).max)
LENGTH = 32_000  # of a stored point. The dot product of two such fits 32 bits.

Embed = Callable[[np.ndarray], np.ndarray]
"""Features [objects, features] to points [objects, dim]."""


Content = bytearray | mmap.mmap
Entry = tuple[str, Stamp, "engine_scene.PictureScene"]


@dataclass(frozen=True, eq=False, repr=False)
class Shard:
    """The pictures' objects lie end to end. A picture may have none."""

    names: list[str]
    pictures: np.ndarray
    """[pictures] of PICTURE. "objects" counts its rows, of which the last "spare" are spare regions. "prominent" is
    among the picture's own, and "size" is in pixels. "bytes", "modified", "changed" and "digest" are the file's
    `Stamp`. "hash" is of the pixels. "checksum" covers the name, the rest of the record, the boxes and the features."""
    boxes: np.ndarray
    """[objects, 4]"""
    features: np.ndarray
    """[objects, features], in half precision, or in single if they are of a user's encoder, which has any scale."""
    points: np.ndarray
    """[objects, dim]. Times `scales` [objects], they are the model's projection of the features."""
    scales: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def starts(self) -> np.ndarray:
        """[pictures + 1]: where each one's objects start, then the total."""
        return np.concatenate([[0], self.pictures["objects"].cumsum()])

    @classmethod
    def of(cls, entries: Sequence[Entry], embed: Embed) -> Shard:
        names, scenes = [name for name, *_ in entries], [scene.with_spare() for *_, scene in entries]
        rows = [
            (
                *stamp[:2],
                len(s),
                s.prominent,
                s.size,
                s.picture_hash.encode(),
                len(s) - len(own),
                *stamp[2:],
                REVISION,
                0,
            )
            for (_, stamp, own), s in zip(entries, scenes, strict=True)
        ]
        boxes = np.array([box for scene in scenes for box in scene.boxes], OF_OBJECTS["boxes"]).reshape(-1, 4)
        features = np.concatenate([scene.features for scene in scenes])
        if not scenes[0].encoder.startswith(CUSTOM_PREFIX):
            features = features.clip(-LARGEST, LARGEST).astype(OF_OBJECTS["features"])
        return cls([*names], np.array(rows, PICTURE), boxes, features, *_projected(features, embed))

    @classmethod
    def joined(cls, shards: Sequence[Shard]) -> Shard:
        columns = (np.concatenate([getattr(shard, name) for shard in shards]) for name in ("pictures", *OF_OBJECTS))
        return cls([name for shard in shards for name in shard.names], *columns)

    def projected(self, embed: Embed) -> Shard:
        """With another model's points."""
        points, scales = _projected(self.features, embed)
        return replace(self, points=points, scales=scales)

    def objects_of(self, rows: np.ndarray) -> np.ndarray:
        counts = self.pictures["objects"][rows]
        return np.asarray(np.arange(counts.sum()) + (self.starts[rows] - (counts.cumsum() - counts)).repeat(counts))

    def take(self, rows: np.ndarray) -> Shard:
        """A copy of these pictures, in memory."""
        objects = self.objects_of(rows)
        columns = (getattr(self, name)[objects] for name in OF_OBJECTS)
        return Shard([self.names[row] for row in rows.tolist()], self.pictures[rows], *columns)

    def view(self, rows: np.ndarray) -> Shard:
        """These ascending pictures. If they are consecutive, their objects are not copied."""
        first, end = int(rows[0]), int(rows[-1]) + 1
        if end - first != len(rows):
            return self.take(rows)
        columns = (getattr(self, name)[self.starts[first] : self.starts[end]] for name in OF_OBJECTS)
        return Shard(self.names[first:end], self.pictures[first:end], *columns)

    def only(self, kept: np.ndarray) -> Shard:
        """With only these [objects] of the spare regions."""
        owners = np.arange(len(self)).repeat(self.pictures["objects"])
        kept = kept | (np.arange(len(owners)) < (self.starts[1:] - self.pictures["spare"])[owners])
        if kept.all():
            return self
        pictures, dropped = self.pictures.copy(), np.bincount(owners[~kept], minlength=len(self))
        for column in ("objects", "spare"):
            pictures[column] -= dropped
        return Shard(self.names, pictures, *(getattr(self, name)[kept] for name in OF_OBJECTS))

    @cached_property
    def _stamps(self) -> np.ndarray:
        return self.pictures[["bytes", "modified", "changed", "digest"]]

    def stamp(self, row: int) -> Stamp:
        return Stamp._make(self._stamps.item(row))

    def picture_hash(self, row: int) -> str:
        return str(self.pictures["hash"][row].decode())

    def is_outdated(self, row: int) -> bool:
        return bool(self.pictures["revision"][row] != REVISION)

    def is_sound(self, row: int) -> bool:
        """Whether the picture has the checksum that it was written with."""
        return bool(self.pictures["checksum"][row] == self._checksum(row))

    def _checksum(self, row: int) -> int:
        """Of all that only the networks could make again."""
        record = self.pictures[row].tobytes()[: -PICTURE["checksum"].itemsize]
        checksum = xxhash.xxh3_64(json.dumps(self.names[row]).encode() + record)
        for column in (self.boxes, self.features):
            checksum.update(f"{column.dtype.str}{column.shape[1:]}".encode())
            checksum.update(column[self.starts[row] : self.starts[row + 1]].tobytes())
        return checksum.intdigest()

    def scene(self, row: int, encoder: str) -> engine_scene.PictureScene:
        """It has no crops."""
        picture, objects = self.pictures[row], slice(*self.starts[row : row + 2])
        scene = engine_scene.PictureScene(
            boxes=tuple(map(tuple, self.boxes[objects].tolist())),
            prominent=int(picture["prominent"]),
            features=self.features[objects].astype(np.float32),
            encoder=encoder,
            crops=(),
            picture_hash=self.picture_hash(row),
            size=tuple(picture["size"].tolist()),
        )
        return scene.split(len(scene) - int(picture["spare"]), scene.prominent) if picture["spare"] else scene

    def write(self, stem: Path) -> dict[str, str]:
        """Returns the checksum of each column's file."""
        pictures = self.pictures.copy()
        pictures["checksum"] = np.fromiter(map(self._checksum, range(len(self))), np.uint64)
        for column, suffix in FILES.items():
            with replacing(stem.with_suffix(suffix)) as draft, draft.open("wb") as file:
                if column == "names":
                    file.write(json.dumps(self.names).encode())
                else:
                    np.save(file, pictures if column == "pictures" else getattr(self, column), allow_pickle=False)
        return {column: checksum_of(content_of(stem, column)) for column in FILES}

    @classmethod
    def parse(cls, contents: Mapping[str, Content]) -> Shard:
        """From each column's file. Raises one of DAMAGE if they are not whole."""
        if (pictures := _array(contents["pictures"])).dtype in OLDER_PICTURES:
            pictures = recfunctions.require_fields(pictures, PICTURE)
        shard = cls(json.loads(contents["names"][:]), pictures, *(_array(contents[column]) for column in OF_OBJECTS))
        if not shard._is_whole():
            raise ValueError("the columns of a shard do not fit each other")
        return shard

    @classmethod
    def salvaged(cls, stem: Path, removed: Sequence[int]) -> Shard:
        """The sound pictures of a damaged shard, yet to be `projected`. Raises one of DAMAGE if none can be read."""
        names = json.loads(content_of(stem, "names")[:].decode(errors="replace"), strict=False)
        pictures, boxes, features = (_array(content_of(stem, column)) for column in ("pictures", "boxes", "features"))
        if pictures.dtype != PICTURE:
            raise ValueError("its pictures have no checksums")
        shard = cls(names, pictures, boxes, features, np.empty((len(boxes), 0)), np.empty(len(boxes)))
        rows = {*range(len(pictures))} - {*removed}
        return shard.take(np.array(sorted(filter(shard.is_sound, rows)), int))

    def _is_whole(self) -> bool:
        columns = [getattr(self, name) for name in OF_OBJECTS]
        return (
            isinstance(self.names, list)
            and (self.pictures.dtype, self.pictures.shape) == (PICTURE, (len(self),))
            and [column.dtype for column in columns] in ([*OF_OBJECTS.values()], [*WITH_OWN_ENCODER.values()])
            and [column.ndim for column in columns] == [2, 2, 2, 1]
            and all(len(column) == self.starts[-1] for column in columns)
            and bool(((self.pictures["objects"] >= self.pictures["spare"]) & (self.pictures["spare"] >= 0)).all())
        )


def content_of(stem: Path, column: str) -> Content:
    with stem.with_suffix(FILES[column]).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if column in MAPPED else bytearray(file.read())


def checksum_of(content: Content) -> str:
    return xxhash.xxh3_64_hexdigest(content)


def _array(content: Content) -> np.ndarray:
    """As `np.load`, but over the very bytes whose checksum is taken."""
    header = io.BytesIO(content[:HEADER_BYTES])
    np.lib.format.read_magic(header)
    shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(header)
    return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape, order="F" if is_fortran else "C")


def quantised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[rows, dim] as whole numbers, and the scales [rows] that bring them back."""
    scales = (np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) / LENGTH).clip(min=1e-30).astype(OF_OBJECTS["scales"])
    return np.rint(vectors / scales[:, None]).astype(OF_OBJECTS["points"]), scales


def _projected(features: np.ndarray, embed: Embed) -> tuple[np.ndarray, np.ndarray]:
    return quantised(embed(features.astype(np.float32)))
