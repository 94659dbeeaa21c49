"""Numbered scenes of a split, rendered into a folder."""

import json
import os
from pathlib import Path
from random import Random

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from blicket.errors import BlicketError
from blicket.research.datasets.tabletop.camera import Camera
from blicket.research.datasets.tabletop.layout import Record, random_scene
from blicket.research.datasets.tabletop.render import render
from blicket.research.datasets.tabletop.vocabulary import find_split


def rendered_scene(folder: Path, split: str, index: int, seed: int) -> Record:
    """Writes its picture and its mask, unless they are there. It depends on no other scene, so a run can resume."""
    draw, name = Random(f"{split} {index} {seed}"), f"CLEVR_{split}_{index:06}.png"
    record = {"split": split, "image_index": index, "image_filename": name, **random_scene(find_split(split), draw)}
    picture, mask = (folder / part / split / name for part in ("images", "masks"))
    signature = json.dumps([split, index, seed])
    if not picture.exists():
        _save(Image.fromarray(Camera.of(record["objects"]).mask(record["objects"])), mask, signature)
        _save(render(record["objects"], draw), picture, signature)
    with Image.open(picture) as image:
        if image.info.get("scene") != signature:
            raise BlicketError(f"{picture} was not rendered with --seed {seed}. Choose another folder.")
    return record


def _save(image: Image.Image, path: Path, signature: str) -> None:
    notes, partial = PngInfo(), path.with_suffix(f".{os.getpid()}.partial")  # two runs may share the cache
    notes.add_text("scene", signature)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(partial, "PNG", pnginfo=notes)
    partial.replace(path)
