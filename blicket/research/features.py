"""An encoder's features, kept in the user's cache folder."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from PIL import Image, ImageOps
from platformdirs import user_cache_path

from blicket.common.devices import find_device
from blicket.common.display import progress
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.models.model import PhotoModel
from blicket.models.parts import Settings
from blicket.perception.encoders.crops import CropEncoder, colours, crop_fingerprint, is_of_crops
from blicket.perception.encoders.protocol import BATCH
from blicket.perception.pictures import crop, read_picture
from blicket.research.datasets.corpus import Region, SceneGraph

Item = TypeVar("Item")


def cached(
    keys: Mapping[Item, str], encode: Callable[[Sequence[Item]], Iterable[np.ndarray]]
) -> dict[Item, np.ndarray]:
    """Each item's flat feature vector, from the cache or from `encode`. An interrupted run keeps its progress."""
    with closing(sqlite3.connect(user_cache_path("blicket", ensure_exists=True) / "features.db", 60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS feature (key TEXT PRIMARY KEY, vector BLOB)")
        known = {key for (key,) in store.execute("SELECT key FROM feature")}
        missing = [item for item, key in keys.items() if key not in known]
        for start in progress(range(0, len(missing), BATCH), "Encoding"):
            batch = missing[start : start + BATCH]
            rows = [(keys[item], features.tobytes()) for item, features in zip(batch, encode(batch), strict=True)]
            with store:
                store.executemany("REPLACE INTO feature VALUES (?, ?)", rows)
        blobs = (
            store.execute("SELECT vector FROM feature WHERE key = ?", [key]).fetchone()[0] for key in keys.values()
        )
        return {item: np.frombuffer(blob, np.float32).copy() for item, blob in zip(keys, blobs, strict=True)}


def cached_features(regions: Sequence[Region], checkpoint: str, coloured: bool = False) -> torch.Tensor:
    """[regions, features], as from a `CropEncoder`."""
    digest, read = cache(_digest), lru_cache(maxsize=1)(read_picture)  # a picture's regions are consecutive

    def cut(region: Region) -> Image.Image:
        image = crop(read(region.picture), region.box)
        return ImageOps.mirror(image) if region.mirrored else image

    def encode(batch: Sequence[Region]) -> Iterator[np.ndarray]:
        yield from CropEncoder(checkpoint, find_device(None)).encode([*map(cut, batch)])

    def keys(fingerprint: str) -> dict[Region, str]:
        return {region: repr((fingerprint, digest(region.picture), region.box, region.mirrored)) for region in regions}

    parts = [cached(keys(crop_fingerprint(checkpoint)), encode)]
    if coloured:
        parts.append(cached(keys("colours"), lambda batch: map(colours, map(cut, batch))))
    return torch.from_numpy(np.stack([np.concatenate([part[region] for part in parts]) for region in regions]))


def require_photo_model(settings: Settings) -> None:
    if not is_of_crops(settings.get("features", "")):
        raise BlicketError("This model is not made for photographs, so it cannot be measured on them.")


def cached_scenes(graphs: Sequence[SceneGraph], settings: Settings) -> list[PictureScene]:
    """The scenes that `Reasoner.see` would give for the ground-truth boxes, without the crops."""
    require_photo_model(settings)
    regions, coloured = [region for graph in graphs for region in graph.regions], PhotoModel.sees_colours(settings)
    features = cached_features(regions, settings["encoder"], coloured).split([len(graph.regions) for graph in graphs])
    return [
        PictureScene(
            tuple(r.box for r in own),
            0,
            rows.numpy(),
            settings["features"],
            (b"",) * len(own),
            str(own[0].picture),
            size,
        )
        for (size, own, _), rows in zip(graphs, features, strict=True)
    ]


def _digest(picture: Path) -> str:
    try:
        return hashlib.sha256(picture.read_bytes()).hexdigest()
    except OSError as error:
        raise BlicketError(f"Cannot read the picture {picture}: {error.strerror}") from None
