"""The encoder's features of a data set's regions, kept in the user's cache folder."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache

import numpy as np
import torch
from platformdirs import user_cache_path

from blicket.datasets.corpus import Region
from blicket.errors import BlicketError
from blicket.experiments.display import progress
from blicket.models.model import find_device
from blicket.perception.encoder import BATCH, fingerprint, load_encoder
from blicket.perception.pictures import read_picture


def cached_features(regions: Sequence[Region], checkpoint: str) -> torch.Tensor:
    """[regions, features]. A run that is interrupted keeps what it had encoded."""
    read = lru_cache(maxsize=1)(read_picture)  # a picture's regions come in a row
    keys = {region: _key(region, checkpoint) for region in regions}
    with closing(sqlite3.connect(user_cache_path("blicket", ensure_exists=True) / "features.db", 60)) as cache:
        cache.execute("CREATE TABLE IF NOT EXISTS feature (key TEXT PRIMARY KEY, vector BLOB)")
        known = {key for (key,) in cache.execute("SELECT key FROM feature")}
        missing = [region for region, key in keys.items() if key not in known]
        for start in progress(range(0, len(missing), BATCH), "Encoding"):
            batch = missing[start : start + BATCH]
            features = load_encoder(checkpoint, find_device(None))([read(r.picture).crop(r.box) for r in batch])
            with cache:
                cache.executemany(
                    "REPLACE INTO feature VALUES (?, ?)", zip(map(keys.get, batch), features, strict=True)
                )
        rows = [cache.execute("SELECT vector FROM feature WHERE key = ?", [keys[r]]).fetchone()[0] for r in regions]
    return torch.from_numpy(np.stack([np.frombuffer(row, np.float32) for row in rows]))


def _key(region: Region, checkpoint: str) -> str:
    try:
        return repr((fingerprint(checkpoint), region.picture.name, region.picture.stat().st_size, region.box))
    except OSError as error:
        raise BlicketError(f"Cannot read the picture {region.picture}: {error.strerror}") from None
