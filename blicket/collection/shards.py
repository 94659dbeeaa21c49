"""A run of pictures as columns, in memory or mapped from a shard's files. docs/index-format.md describes them."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib import recfunctions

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
    ]
)
FIRST_PICTURE = np.dtype(PICTURE.descr[:-1])  # of format 1, which has no spare regions
OF_OBJECTS = {"boxes": "<f8", "features": "<f2", "points": "<i2", "scales": "<f4"}
WITH_OWN_ENCODER = OF_OBJECTS | {"features": "<f4"}
LARGEST = float(np.finfo(np.float16).max)
LENGTH = 32_000  # of a stored point. The dot product of two such fits 32 bits.

Embed = Callable[[np.ndarray], np.ndarray]
"""Features [objects, features] to points [objects, dim]."""


class Stamp(NamedTuple):
    """A file is taken to be unchanged while this is."""

    size: int
    modified: int
    """In nanoseconds."""

    @classmethod
    def of(cls, status: os.stat_result) -> Stamp:
        return cls(status.st_size, status.st_mtime_ns)


Entry = tuple[str, Stamp, "engine_scene.PictureScene"]


@dataclass(frozen=True, eq=False, repr=False)
class Shard:
    """The pictures' objects lie end to end. A picture may have none."""

    names: list[str]
    pictures: np.ndarray
    """[pictures] of PICTURE. "objects" counts its rows, of which the last "spare" are spare regions. "prominent" is
    among the picture's own, and "size" is in pixels."""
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
            (*stamp, len(s), s.prominent, s.size, s.picture_hash.encode(), len(s) - len(own))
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

    def stamps(self) -> Iterator[Stamp]:
        return map(Stamp, self.pictures["bytes"].tolist(), self.pictures["modified"].tolist())

    def scene(self, row: int, encoder: str) -> engine_scene.PictureScene:
        """It has no crops."""
        picture, objects = self.pictures[row], slice(*self.starts[row : row + 2])
        scene = engine_scene.PictureScene(
            boxes=tuple(map(tuple, self.boxes[objects].tolist())),
            prominent=int(picture["prominent"]),
            features=self.features[objects].astype(np.float32),
            encoder=encoder,
            crops=(),
            picture_hash=picture["hash"].decode(),
            size=tuple(picture["size"].tolist()),
        )
        return scene.split(len(scene) - int(picture["spare"]), scene.prominent) if picture["spare"] else scene

    def write(self, stem: Path) -> None:
        with replacing(stem.with_suffix(".names.json")) as draft:
            draft.write_text(json.dumps(self.names))
        for name in ("pictures", *OF_OBJECTS):
            with replacing(stem.with_suffix(f".{name}.npy")) as draft, draft.open("wb") as file:
                np.save(file, getattr(self, name), allow_pickle=False)

    @classmethod
    def read(cls, stem: Path) -> Shard:
        """Raises OSError, EOFError or ValueError if its files are not whole."""

        def column(name: str) -> np.ndarray:
            mapped = name in ("features", "points")  # no more, since each map holds a file open
            return np.asarray(np.load(stem.with_suffix(f".{name}.npy"), mmap_mode="r" if mapped else None))

        if (pictures := column("pictures")).dtype == FIRST_PICTURE:
            pictures = recfunctions.require_fields(pictures, PICTURE)
        shard = cls(json.loads(stem.with_suffix(".names.json").read_bytes()), pictures, *map(column, OF_OBJECTS))
        if not shard._is_whole():
            raise ValueError(f"the columns of {stem.name} do not fit each other")
        return shard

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


def quantised(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[rows, dim] as whole numbers, and the scales [rows] that bring them back."""
    scales = (np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) / LENGTH).clip(min=1e-30).astype(OF_OBJECTS["scales"])
    return np.rint(vectors / scales[:, None]).astype(OF_OBJECTS["points"]), scales


def _projected(features: np.ndarray, embed: Embed) -> tuple[np.ndarray, np.ndarray]:
    return quantised(embed(features.astype(np.float32)))
