"""An encoder's features, kept in the user's cache folder."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import lru_cache
from typing import TypeVar

import numpy as np
import torch
from platformdirs import user_cache_path

from blicket.datasets.corpus import Region
from blicket.errors import BlicketError
from blicket.experiments.display import progress
from blicket.models.model import find_device
from blicket.perception.encoders.crops import CropEncoder, crop_fingerprint
from blicket.perception.encoders.protocol import BATCH
from blicket.perception.pictures import crop, read_picture

Item = TypeVar("Item")


def cached(
    keys: Mapping[Item, str], encode: Callable[[Sequence[Item]], Iterable[np.ndarray]]
) -> dict[Item, np.ndarray]:
    """Each item's numbers, flat. A run that is interrupted keeps what it had encoded."""
    with closing(sqlite3.connect(user_cache_path("blicket", ensure_exists=True) / "features.db", 60)) as cache:
        cache.execute("CREATE TABLE IF NOT EXISTS feature (key TEXT PRIMARY KEY, vector BLOB)")
        known = {key for (key,) in cache.execute("SELECT key FROM feature")}
        missing = [item for item, key in keys.items() if key not in known]
        for start in progress(range(0, len(missing), BATCH), "Encoding"):
            batch = missing[start : start + BATCH]
            rows = [(keys[item], features.tobytes()) for item, features in zip(batch, encode(batch), strict=True)]
            with cache:
                cache.executemany("REPLACE INTO feature VALUES (?, ?)", rows)
        blobs = (
            cache.execute("SELECT vector FROM feature WHERE key = ?", [key]).fetchone()[0] for key in keys.values()
        )
        return {item: np.frombuffer(blob, np.float32).copy() for item, blob in zip(keys, blobs, strict=True)}


def cached_features(regions: Sequence[Region], checkpoint: str) -> torch.Tensor:
    """[regions, features]"""
    read = lru_cache(maxsize=1)(read_picture)  # a picture's regions come in a row

    def encode(batch: Sequence[Region]) -> Iterator[np.ndarray]:
        yield from CropEncoder(checkpoint, find_device(None)).encode([crop(read(r.picture), r.box) for r in batch])

    features = cached({region: _key(region, checkpoint) for region in regions}, encode)
    return torch.from_numpy(np.stack([features[region] for region in regions]))


def _key(region: Region, checkpoint: str) -> str:
    try:
        return repr((crop_fingerprint(checkpoint), region.picture.name, region.picture.stat().st_size, region.box))
    except OSError as error:
        raise BlicketError(f"Cannot read the picture {region.picture}: {error.strerror}") from None
