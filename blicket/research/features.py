"""An encoder's features, kept in the user's cache folder."""

import copy
import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from PIL import Image, ImageOps
from platformdirs import user_cache_path
from safetensors.torch import load_file

from blicket.common.devices import find_device
from blicket.common.display import progress
from blicket.common.saving import digest_of
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.models.model import photo_encoder
from blicket.models.parts import Settings
from blicket.perception.encoders.crops import CropEncoder, colours, crop_fingerprint, is_of_crops
from blicket.perception.encoders.protocol import BATCH
from blicket.perception.encoders.tiles import is_of_tiles
from blicket.perception.pictures import crop, read_picture
from blicket.perception.regions import RegionPerception
from blicket.research.datasets.corpus import Region, SceneGraph

Item = TypeVar("Item")
REGIONS_VERSION = 2  # of the choice of spare regions, so that cached scenes follow a change


def cached(
    keys: Mapping[Item, str], encode: Callable[[Sequence[Item]], Iterable[np.ndarray]]
) -> dict[Item, np.ndarray]:
    """Each item's flat feature vector, from the cache or from `encode`. An interrupted run keeps its progress."""
    with closing(sqlite3.connect(user_cache_path("blicket", ensure_exists=True) / "features.db", 60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS feature (key TEXT PRIMARY KEY, vector BLOB)")
        known = {key for (key,) in store.execute("SELECT key FROM feature")}
        missing = [item for item, key in keys.items() if key not in known]
        for start in progress(range(0, len(missing), BATCH), "Encoding") if missing else ():
            batch = missing[start : start + BATCH]
            rows = [(keys[item], features.tobytes()) for item, features in zip(batch, encode(batch), strict=True)]
            with store:
                store.executemany("REPLACE INTO feature VALUES (?, ?)", rows)
        blobs = (
            store.execute("SELECT vector FROM feature WHERE key = ?", [key]).fetchone()[0] for key in keys.values()
        )
        return {item: np.frombuffer(blob, np.float32).copy() for item, blob in zip(keys, blobs, strict=True)}


class TunedEncoder(CropEncoder):
    """A `CropEncoder` whose backbone has the weights in a file."""

    def __init__(self, checkpoint: str, device: torch.device, weights: Path) -> None:
        super().__init__(checkpoint, device)
        self._backbone = copy.deepcopy(self._backbone)  # the original is shared by the whole process
        self._backbone.load_state_dict(load_file(weights))


def cut_out(picture: Image.Image, region: Region) -> Image.Image:
    image = crop(picture, region.box)
    return ImageOps.mirror(image) if region.mirrored else image


def cached_features(
    regions: Sequence[Region], checkpoint: str, coloured: bool = False, weights: Path | None = None
) -> torch.Tensor:
    """[regions, features], as from a `CropEncoder`. `weights` replace the checkpoint's own."""
    digest, read = cache(_digest), lru_cache(maxsize=1)(read_picture)  # a picture's regions are consecutive

    def cut(region: Region) -> Image.Image:
        return cut_out(read(region.picture), region)

    @cache
    def encoder() -> CropEncoder:
        device = find_device(None)
        return TunedEncoder(checkpoint, device, weights) if weights else CropEncoder(checkpoint, device)

    def keys(fingerprint: str) -> dict[Region, str]:
        return {region: repr((fingerprint, digest(region.picture), region.box, region.mirrored)) for region in regions}

    backbone = f"{checkpoint} {digest_of(weights)}" if weights else checkpoint
    parts = [cached(keys(crop_fingerprint(backbone)), lambda batch: encoder().encode(map(cut, batch)))]
    if coloured:
        parts.append(cached(keys("colours"), lambda batch: map(colours, map(cut, batch))))
    return torch.from_numpy(np.stack([np.concatenate([part[region] for part in parts]) for region in regions]))


def require_photo_model(settings: Settings) -> None:
    if not (is_of_crops(fingerprint := settings.get("features", "")) or is_of_tiles(fingerprint)):
        raise BlicketError("This model is not made for photographs, so it cannot be measured on them.")


def cached_scenes(graphs: Sequence[SceneGraph], settings: Settings) -> list[PictureScene]:
    """The scenes that `Reasoner.see` would give for the ground-truth boxes, without the crops."""
    require_photo_model(settings)
    boxes = [tuple(region.box for region in graph.regions) for graph in graphs]
    pictures = [(graph.regions[0].picture, own) for graph, own in zip(graphs, boxes, strict=True)]
    encoder, digest = cache(lambda: photo_encoder(settings, find_device(None))), cache(_digest)
    keys = {(file, own): repr((settings["features"], digest(file), own)) for file, own in pictures}
    features = cached(keys, lambda batch: (encoder()(read_picture(file), own) for file, own in batch))
    return [
        _scene(own, features[file, own].reshape(len(own), -1), settings, file, graph.size)
        for graph, (file, own) in zip(graphs, pictures, strict=True)
    ]


def seen_scenes(files: Sequence[Path], settings: Settings, whole: bool = False) -> list[PictureScene]:
    """The scenes that a model which knows names sees, with their spare regions as objects, or each picture as one."""
    sizes = [Image.open(file).size for file in files]
    if whole:
        pictures = zip(files, sizes, strict=True)
        graphs = [SceneGraph(size, [Region(file, (0, 0, *size), "", frozenset())], []) for file, size in pictures]
        return cached_scenes(graphs, settings)
    device = find_device(None)
    perception = RegionPerception(settings["detector"], cache(lambda: photo_encoder(settings, device)), None, device)

    def see(batch: Sequence[Path]) -> Iterator[np.ndarray]:
        for scene in map(PictureScene.with_spare, perception.see_all(map(read_picture, batch), thumbnails=False)):
            rows = np.hstack([np.reshape(scene.boxes, (-1, 4)), scene.features], dtype=np.float32)
            yield np.append(np.float32(rows.shape[1]), rows)

    seeing = settings["features"], settings["detector"], REGIONS_VERSION
    seen = cached({file: repr((*seeing, _digest(file))) for file in files}, see)
    tables = (seen[file][1:].reshape(-1, int(seen[file][0])) for file in files)
    return [
        _scene(tuple(map(tuple, table[:, :4].tolist())), table[:, 4:], settings, file, size)
        for table, file, size in zip(tables, files, sizes, strict=True)
    ]


def _scene(boxes: tuple[Any, ...], features: np.ndarray, settings: Settings, file: Path, size: Any) -> PictureScene:
    return PictureScene(boxes, 0, features, settings["features"], (b"",) * len(boxes), str(file), size)


def _digest(picture: Path) -> str:
    try:
        return hashlib.sha256(picture.read_bytes()).hexdigest()
    except OSError as error:
        raise BlicketError(f"Cannot read the picture {picture}: {error.strerror}") from None
