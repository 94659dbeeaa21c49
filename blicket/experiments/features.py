"""The encoder's features of a data set's regions, kept in the user's cache folder."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np
import torch
from platformdirs import user_cache_path
from rich.console import Console
from rich.progress import track

from blicket.datasets.corpus import Region
from blicket.perception.encoder import BATCH, load_encoder
from blicket.perception.pictures import read_picture

Item = TypeVar("Item")


def progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    return track(items, description, console=Console(stderr=True))


def cached_features(regions: Sequence[Region], checkpoint: str) -> torch.Tensor:
    """[regions, features]"""
    read = lru_cache(maxsize=1)(read_picture)  # a picture's regions come in a row
    identity = repr([checkpoint, [(r.picture.name, r.picture.stat().st_size, r.box) for r in regions]])
    path = (
        user_cache_path("blicket", ensure_exists=True)
        / f"{hashlib.sha256(identity.encode()).hexdigest()}.npy"
    )
    if not path.exists():
        encode = load_encoder(checkpoint, torch.device("cuda" if torch.cuda.is_available() else "cpu"))
        batches = [
            encode([read(region.picture).crop(region.box) for region in regions[start : start + BATCH]])
            for start in progress(range(0, len(regions), BATCH), "Encoding")
        ]
        partial = path.with_suffix(f".{os.getpid()}.npy")  # so that a killed run leaves no half file
        np.save(partial, np.concatenate(batches))
        partial.replace(path)
    return torch.from_numpy(np.load(path))
