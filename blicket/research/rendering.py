"""`blicket render`: a data set in CLEVR's layout."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from platformdirs import user_cache_path

from blicket.common.display import progress
from blicket.errors import BlicketError
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH, Camera
from blicket.research.datasets.tabletop.catalogue import find_split
from blicket.research.datasets.tabletop.describing import referring_expressions
from blicket.research.datasets.tabletop.generation import generate_questions
from blicket.research.datasets.tabletop.placement import Record, random_scene
from blicket.research.datasets.tabletop.raytracing import render
from blicket.research.datasets.tabletop.shots import Shot


def rendered_scene(folder: Path, split: str, index: int, seed: int) -> Record:
    """Render a scene's picture and mask, unless they exist. Each scene has its own seed, so a run can resume."""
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


def rendered_shots(folder: Path, split: str, count: int, seed: int) -> list[Shot]:
    with _writing(folder):
        records = [rendered_scene(folder, split, index, seed) for index in progress(range(count), f"Rendering {split}")]
    return [Shot(folder / "images" / split / record["image_filename"], record) for record in records]


def cached_shots(split: str, count: int, seed: int) -> list[Shot]:
    """Like `rendered_shots`, in the user's cache folder, so that they are rendered only once."""
    return rendered_shots(user_cache_path("blicket") / f"tabletop-{seed}", split, count, seed)


def render_data_set(folder: Path, split: str, count: int, questions: int, seed: int) -> dict[str, object]:
    """Write `count` pictures, each with `questions` questions and as many referring expressions."""
    kinds, split = find_split(split).kinds, split.lower()
    shots = rendered_shots(folder, split, count, seed)
    scenes = [shot.record for shot in shots]
    expressions = (
        {"image_filename": picture, "refexp": text, "program": str(program), "object": referent}
        for picture, text, program, referent in referring_expressions(scenes, kinds, questions, seed)
    )
    parts = {"scenes": scenes, "questions": generate_questions(scenes, kinds, questions, seed), "refexps": expressions}
    report: dict[str, object] = {"folder": str(folder), "split": split}
    with _writing(folder):
        for name, records in parts.items():
            report[name] = _write(folder / name / f"CLEVR_{split}_{name}.json", name, records, info={"split": split})
        images = [
            {"id": number, "file_name": f"images/{split}/{shot.picture.name}", "width": WIDTH, "height": HEIGHT}
            for number, shot in enumerate(shots)
        ]
        annotations = (record | {"id": number} for number, record in enumerate(_annotations(shots), 1))
        categories = [{"id": 1, "name": "object"}]
        _write(folder / f"coco_{split}.json", "annotations", annotations, images=images, categories=categories)
    return report


def _annotations(shots: Iterable[Shot]) -> Iterator[Record]:
    for picture, shot in enumerate(shots):
        columns = shot.mask().T.ravel()
        for number, (x0, y0, x1, y1) in enumerate(shot.boxes, 1):
            shown = columns == number
            changes = np.flatnonzero(np.diff(shown, prepend=False))
            yield {
                "image_id": picture,
                "category_id": 1,
                "bbox": [x0, y0, round(x1 - x0, 1), round(y1 - y0, 1)],
                "area": int(shown.sum()),
                "iscrowd": 0,
                "segmentation": {"size": [HEIGHT, WIDTH], "counts": np.diff([0, *changes, len(shown)]).tolist()},
            }


def _write(path: Path, key: str, records: Iterable[Record], **head: Any) -> int:
    """Stream the records to a JSON file, since they may not fit in memory. Returns their number."""
    path.parent.mkdir(exist_ok=True)
    partial, count = path.with_suffix(".partial"), 0
    with partial.open("w", encoding="utf-8") as file:
        file.write(json.dumps(head | {key: []}).removesuffix("]}"))
        for count, record in enumerate(records, 1):
            file.write(("\n" if count == 1 else ",\n") + json.dumps(record))
        file.write("\n]}\n")
    partial.replace(path)
    return count


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise BlicketError(f"Cannot write to {folder}: {error.strerror or error}.") from None
