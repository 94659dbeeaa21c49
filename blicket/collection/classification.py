"""What sorting a folder gives back, and its files."""

import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blicket.answers.records import Box
from blicket.collection.confusion import NONE, Score
from blicket.collection.reports import Progress, Skipped
from blicket.collection.sorting_report import Sorting
from blicket.common.lazy import lazy_imports
from blicket.common.saving import as_path, save
from blicket.common.serializing import Serializable
from blicket.common.tables import columns, counted, csv_text, one_line
from blicket.errors import BlicketError

with lazy_imports(__name__):
    from blicket.collection import sorting

FORMATS = {".csv": "csv", ".json": "coco", ".txt": "table"}
COCO_DESCRIPTION = "Classified by Blicket"
CORNERS = ("x0", "y0", "x1", "y1")


@dataclass(frozen=True)
class Classified(Serializable):
    picture: str
    """The file's absolute path."""
    concept: str | None
    """None for "none of these"."""
    probability: float
    """That this answer is right."""
    box: Box | None
    """The object that the answer is about."""
    size: tuple[int, ...]
    """The upright picture's width and height."""
    label: str | None = None
    """The true one, if it was given."""
    correct: bool | None = None
    approximation: str | None = None
    """Why the probability of a defined word is not exact, if so."""


@dataclass(frozen=True)
class Classification(Serializable):
    """Iterating over it gives its `rows`."""

    folder: str
    rows: tuple[Classified, ...]
    """By the pictures' paths."""
    concepts: tuple[str, ...]
    """Those that the pictures were sorted among."""
    broken: tuple[Skipped, ...]
    score: Score | None = None
    """If labels were given."""

    def __iter__(self) -> Iterator[Classified]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Classification of {self.folder}: {self.summary()}>"

    def summary(self) -> str:
        counts = Counter(row.concept for row in self)
        return (
            f"{counted(len(self), 'picture')} among {counted(len(self.concepts), 'word')}: "
            f"{len(self) - counts[None]:,} named, {counts[None]:,} {NONE}"
        ) + (f", and {counted(len(self.broken), 'broken file')}." if self.broken else ".")

    def save(self, file: str | os.PathLike[str], format: str | None = None) -> None:
        """`format` is "csv", "coco", "json" or "table". By default the extension tells it, and .json is COCO."""
        save(as_path(file), self.text(format or format_of(as_path(file), FORMATS)))

    def sort_into(
        self, folder: str | os.PathLike[str], link: bool = False, *, progress: Progress | None = None
    ) -> Sorting:
        """Copy each picture into a subfolder for its concept. Nothing is moved, replaced or added twice.

        Args:
            folder: It is made if need be. It must lie apart from the pictures' own folder.
            link: Whether to make symbolic links in place of copies.
            progress: Called with the number of pictures done and the number in all, while looking and while adding.

        Example:
            print(reasoner.classify("pictures").sort_into("sorted", link=True))
        """
        concepts = {Path(row.picture): row.concept for row in self}
        return sorting.sort_into(Path(self.folder), concepts, as_path(folder).absolute(), link, progress)

    def to_json(self) -> list[Any]:
        """The rows."""
        return [row.to_json() for row in self]

    def text(self, format: str = "table") -> str:
        match format:
            case "table":
                return self._table()
            case "csv":
                return self._csv()
            case "json":
                return json.dumps(self.to_json(), indent=2) + "\n"
            case "coco":
                return json.dumps(self._coco()) + "\n"
        raise BlicketError(f'There is no format "{format}". Choose table, csv, json or coco.')

    def name_of(self, row: Classified) -> str:
        """The picture's path from the folder."""
        return row.picture[len(self.folder) :].lstrip(os.sep).replace(os.sep, "/")

    def _table(self) -> str:
        def verdict(row: Classified) -> str:
            return f"wrong: {row.label}" if row.correct is False else ""

        return table_text(
            [(row.concept or NONE, f"{row.probability:6.1%}", self.name_of(row), verdict(row)) for row in self]
        )

    def _csv(self) -> str:
        scored = ("label", "correct") if self.score else ()
        rows = (
            (
                row.picture,
                row.concept,
                round(row.probability, 6),
                *corners(row.box),
                *(vars(row)[key] for key in scored),
            )
            for row in self
        )
        return csv_text([("picture", "concept", "probability", *CORNERS, *scored), *rows])

    def _coco(self) -> dict[str, Any]:
        """A picture that is none of the words has no annotation."""
        names = sorted({*self.concepts, *(row.concept for row in self if row.concept)})
        categories = {name: number for number, name in enumerate(names, 1)}
        images, annotations = [], list[dict[str, Any]]()
        for number, row in enumerate(self, 1):
            images.append({"id": number, "file_name": self.name_of(row), "width": row.size[0], "height": row.size[1]})
            if row.concept and row.box:
                x0, y0, x1, y1 = (round(side, 2) for side in row.box)
                width, height = round(x1 - x0, 2), round(y1 - y0, 2)
                ids = {"id": len(annotations) + 1, "image_id": number, "category_id": categories[row.concept]}
                shape = {"bbox": [x0, y0, width, height], "area": round(width * height, 2), "segmentation": []}
                annotations.append(ids | shape | {"iscrowd": 0, "score": row.probability})
        return {
            "info": {"description": COCO_DESCRIPTION},
            "licenses": [],
            "images": images,
            "annotations": annotations,
            "categories": [{"id": number, "name": name, "supercategory": ""} for name, number in categories.items()],
        }


def format_of(file: Path, formats: dict[str, str]) -> str:
    if file.suffix.lower() not in formats:
        raise BlicketError(f"The name {file} does not tell a format. Let it end in {', '.join(formats)}.")
    return formats[file.suffix.lower()]


def corners(box: Box | None) -> list[float | None]:
    """As cells of a table."""
    return [round(side, 2) for side in box] if box else [None] * len(CORNERS)


def table_text(rows: list[tuple[str, ...]]) -> str:
    lines = columns([[*map(one_line, row)] for row in rows])
    return "".join(f"{line}\n" for line in lines)
