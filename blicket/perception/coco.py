"""COCO's annotation files, as a stream: the boxes of a few pictures, or all that a detector is trained on."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from blicket.common.streams import stream_json
from blicket.errors import BlicketError
from blicket.perception.addresses import as_uploaded, name_before_upload, paths_of

Box = tuple[float, float, float, float]
NAME_KEYS = ("file_name", "coco_url", "flickr_url")


@dataclass(frozen=True)
class Thing:
    box: Box
    """(x0, y0, x1, y1)"""
    category: str = ""
    polygons: Sequence[np.ndarray] = ()
    runs: np.ndarray | None = None
    """Lengths of ground and thing in turn, down the columns."""

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """[height, width]: the thing's outline or, without one, its box."""
        if self.runs is not None:
            return np.repeat(np.arange(len(self.runs)) % 2 == 1, self.runs).reshape(size).T
        mask = Image.new("1", size)
        x0, y0, x1, y1 = self.box
        x1, y1 = max(x0, x1 - 1), max(y0, y1 - 1)  # Pillow draws the last row and column too
        for polygon in self.polygons or [np.array([x0, y0, x1, y0, x1, y1, x0, y1])]:
            ImageDraw.Draw(mask).polygon(polygon.tolist(), 1)
        return np.asarray(mask)


@dataclass(frozen=True)
class Entry:
    """A picture that the file lists."""

    name: str
    size: tuple[int, int] | None
    things: list[Thing] = field(default_factory=list)
    paths: Sequence[str] = ()
    """All that its names and addresses may stand for."""

    def check_size(self, size: tuple[int, int]) -> None:
        if self.size not in (None, size):
            raise BlicketError(
                "The boxes of {} are for {} x {} pixels, but the upright picture has {} x {}. Use the picture that "
                "was annotated, or correct the COCO file.".format(self.name, *self.size or (), *size)
            )


@dataclass(frozen=True)
class Coco:
    entries: list[Entry]
    categories: dict[str, str]
    """Names by id."""
    crowds: int
    """Annotations of many things at once, which are left out."""


def read_boxes(file: Path, pictures: Sequence[Path]) -> list[Entry | BlicketError]:
    """Each picture's entry, with boxes alone, or why it has none.

    Every annotation is an object, a crowd too, and a picture without annotations is an empty scene. A picture may be
    named by "file_name", "coco_url" or "flickr_url". No address is ever fetched.
    """
    entries = _entries(file)
    names = _Names(file, entries)
    matches = [names.match(picture) for picture in pictures]
    wanted = set(matches)
    for place, key, record in _annotations(file, entries):
        if key in wanted:
            entries[key].things.append(Thing(_box(place, record)))
    return [entries[match] if isinstance(match, str) else match for match in matches]


def read_coco(file: Path, outlines: bool = True) -> Coco:
    entries, crowds = _entries(file), 0
    categories = {
        _id(place, record, "id"): str(record.get("name", record["id"]))
        for place, record in _records(file, "categories")
    }
    for place, key, record in _annotations(file, entries):
        if (category := _id(place, record, "category_id")) not in categories:
            raise BlicketError(f'{place} has the "category_id" {category}, which "categories" lacks.')
        if record.get("iscrowd") in (1, "1"):
            crowds += 1
        else:
            outline = _outline(place, record.get("segmentation"), entries[key].size) if outlines else ([], None)
            entries[key].things.append(Thing(_box(place, record), category, *outline))
    return Coco(list(entries.values()), categories, crowds)


def locate(file: Path, entries: Sequence[Entry], pictures: Iterable[Path]) -> dict[int, Path]:
    """Which of the pictures each entry names, by the entry's place. One that may be several is left out."""
    names = _Names(file, {str(place): entry for place, entry in enumerate(entries)})
    candidates: dict[int, list[tuple[int, Path]]] = defaultdict(list)
    for picture in pictures:
        if names.has(picture) and isinstance(key := names.match(picture), str):
            parts = _parts(picture.absolute().as_posix())
            agreement = max(_agreement(parts, _parts(path)) for path in entries[int(key)].paths)
            candidates[int(key)].append((agreement, picture))
    ranked = {place: sorted(found, reverse=True) for place, found in candidates.items()}
    return {place: found[0][1] for place, found in ranked.items() if not found[1:] or found[0][0] > found[1][0]}


def _records(file: Path, key: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of a list, each with its place for a message."""
    for number, record in enumerate(stream_json(file, key), 1):
        place = f'{file}: item {number} of "{key}"'
        if not isinstance(record, dict):
            raise BlicketError(f"{place} must be a JSON object, as in COCO's format.")
        yield place, record


def _entries(file: Path) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for place, record in _records(file, "images"):
        key = _id(place, record, "id")
        if key in entries:
            raise BlicketError(f'{place} repeats the "id" {key}. Give each picture its own.')
        names = [name for name in map(record.get, NAME_KEYS) if isinstance(name, str) and name.strip()]
        if not names:
            raise BlicketError(f'{place} needs a "file_name".')
        size = None
        if record.get("width") and record.get("height"):  # some tools write 0 or null where they do not know
            width, height = _numbers(place, '"width" and "height"', [record["width"], record["height"]], 2)
            size = round(width), round(height)
        paths = [path for name in names for path in paths_of(name)]
        entries[key] = Entry(paths[0], size, paths=paths)
    return entries


def _annotations(file: Path, entries: dict[str, Entry]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for place, record in _records(file, "annotations"):
        if (key := _id(place, record, "image_id")) not in entries:
            raise BlicketError(f'{place} has the "image_id" {key}, which "images" lacks. Correct or remove it.')
        yield place, key, record


def _id(place: str, record: dict[str, Any], key: str) -> str:
    """7, 7.0 and "7" are one id."""
    value = record.get(key)
    if not isinstance(value, int | float | str):
        raise BlicketError(f'{place} needs an "{key}": a number or a text.')
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _numbers(place: str, what: str, values: Any, count: int) -> list[float]:
    try:
        numbers = [float(value) for value in values if not isinstance(value, bool)]
        if isinstance(values, list) and len(values) == len(numbers) == count and all(map(math.isfinite, numbers)):
            return numbers
    except (TypeError, ValueError):
        pass
    raise BlicketError(f"{place} needs {count} numbers as {what}, and has {values!r:.80}.")


def _box(place: str, record: dict[str, Any]) -> Box:
    x, y, width, height = _numbers(place, '"bbox" (x, y, width, height)', record.get("bbox"), 4)
    if min(width, height) < 0:
        raise BlicketError(f'{place} has a "bbox" of negative size. It is [x, y, width, height].')
    return x, y, x + width, y + height


def _outline(place: str, outline: Any, size: tuple[int, int] | None) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Polygons or runs. Compressed runs are a text, and give neither."""
    if not outline or (isinstance(outline, dict) and isinstance(outline.get("counts"), str)):
        return [], None
    try:
        if isinstance(outline, dict):
            runs, (height, width) = np.array(outline["counts"], np.int32), map(int, outline["size"])
            if size == (width, height) and runs.ndim == 1 and runs.min() >= 0 and runs.sum() == width * height:
                return [], runs
        else:
            polygons = [np.array(polygon, np.float32).reshape(-1, 2) for polygon in outline]
            if all(np.isfinite(polygon).all() for polygon in polygons):
                return [polygon.ravel() for polygon in polygons if len(polygon) >= 3], None
    except (KeyError, TypeError, ValueError, OverflowError):
        pass
    raise BlicketError(
        f'{place} has a "segmentation" that is neither a list of polygons [[x, y, ...]] nor runs whose "counts" fill '
        'their "size", which is the picture\'s ["height", "width"].'
    )


def _parts(name: str) -> list[str]:
    """From the file's name up through its folders. Accents and spaces can be spelt in several ways."""
    return unicodedata.normalize("NFKC", name).split("/")[::-1]


def _agreement(parts: list[str], others: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, parts, others)))


class _Names:
    """Finds a picture's entry by its file's name."""

    def __init__(self, file: Path, entries: dict[str, Entry]) -> None:
        self._file, self._entries = file, entries
        self._first: dict[str, list[tuple[str, str]]] = {}
        """The ids and paths of each file name, from each entry's likeliest path."""
        self._others: dict[str, list[tuple[str, str]]] = {}
        self._uploads: dict[str, list[tuple[str, str]]] = {}
        for key, entry in entries.items():
            for place, path in enumerate(entry.paths):
                (self._others if place else self._first).setdefault(_parts(path)[0], []).append((key, path))
                if original := name_before_upload(path):
                    self._uploads.setdefault(as_uploaded(_parts(original)[0]), []).append((key, path))

    def has(self, picture: Path) -> bool:
        return bool(self._listed(_parts(picture.name)[0]))

    def _listed(self, name: str) -> list[tuple[str, str]] | None:
        return self._first.get(name) or self._others.get(name) or self._uploads.get(as_uploaded(name))

    def match(self, picture: Path) -> str | BlicketError:
        """The entry's id. Among several with the picture's file name, the folders decide."""
        parts = _parts(picture.absolute().as_posix())
        name = parts[0]
        if not (found := self._listed(name)):
            alike = [other for other in self._first if Path(other).stem.casefold() == Path(name).stem.casefold()]
            hint = f' It lists "{alike[0]}".' if alike else ""
            return BlicketError(f'{self._file} has no picture whose "file_name" is "{name}".{hint}')
        shared = [(_agreement(parts, _parts(path)), key) for key, path in found]
        longest, _ = max(shared)
        best = [*dict.fromkeys(key for length, key in shared if length == longest)]
        if len(best) > 1:
            names = ", ".join(self._entries[key].name for key in best[:3])
            return BlicketError(
                f"{self._file} lists {picture} more than once: {names}. Keep one, or put their folders in the names."
            )
        return best[0]
