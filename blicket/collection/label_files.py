"""Reading labels to learn from: a table or a COCO file, and the pictures that it names."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from blicket.collection.classification import COCO_DESCRIPTION
from blicket.collection.corrections import Label
from blicket.collection.label_tables import IsWord, name_in, read_table
from blicket.collection.labels import PictureNames
from blicket.collection.reports import Skipped
from blicket.collection.seeing import list_pictures
from blicket.collection.stamps import Stamp
from blicket.common.streams import stream_json_items
from blicket.errors import BlicketError, attempt
from blicket.ontology.examples import Box
from blicket.perception import coco


class LabelFile(NamedTuple):
    labels: list[Label]
    """Their pictures are paths."""
    skipped: list[Skipped]
    entries: dict[str, coco.Entry]
    """What a COCO file says of each picture."""
    erased: dict[str, Box]
    """The pictures whose answers were replaced by "none", each with the box that had the answer."""


def read_label_file(path: Path, folder: Path | None, is_word: IsWord) -> LabelFile:
    if Stamp.at(path) is None:
        advice = "For a folder of classes, use --folder alone." if path.is_dir() else "Name a CSV or a COCO file."
        raise BlicketError(f"There is no file {path}. {advice}")
    if folder is not None and not folder.is_dir():
        raise BlicketError(f"There is no folder {folder}.")
    reader = _Reader(path, folder, is_word)
    file = reader.coco() if path.suffix.lower() == ".json" else reader.table()
    if not file.labels and file.skipped:
        raise BlicketError(
            f'None of the pictures that {path} names was found, such as "{file.skipped[0].path}". '
            "Name their folder with --folder."
        )
    if not file.labels:
        raise BlicketError(f"{path} gives no picture a label.")
    return file


class _Reader:
    def __init__(self, path: Path, folder: Path | None, is_word: IsWord) -> None:
        self._path, self._folder, self._is_word = path, folder, is_word
        # CVAT and COCO itself have annotations/ beside images/.
        is_apart = path.absolute().parent.name.lower() == "annotations"
        self._root = (folder or (path.absolute().parents[1] if is_apart else path.parent)).absolute()

    @cached_property
    def _pictures(self) -> list[Path]:
        return [self._root / name for name in list_pictures(self._root).pictures]

    @cached_property
    def _names(self) -> PictureNames:
        return PictureNames(str(self._root), map(str, self._pictures))

    def _at(self, name: str) -> Path | None:
        """The file that the name is the path of. With a folder, it must lie there."""
        path = self._root / name.replace("\\", "/")
        return path if Stamp.at(path) and (self._folder is None or path.is_relative_to(self._root)) else None

    def _missing(self, name: str) -> Skipped:
        return Skipped(name, f'"{name}" is left out, since it is not found in {self._root}.')

    def coco(self) -> LabelFile:
        """A picture without annotations has not been labelled, unless `classify` wrote the file."""
        content = coco.read_coco(self._path, outlines=False)
        names = {key: name_in(name, self._is_word) for key, name in content.categories.items()}
        info = attempt(lambda: dict(stream_json_items(self._path, "info")))
        is_sorting = isinstance(info, dict) and info.get("description") == COCO_DESCRIPTION
        entries = [entry for entry in content.entries if entry.things or is_sorting]
        paths = {place: next(filter(None, map(self._at, entry.paths)), None) for place, entry in enumerate(entries)}
        located = {} if all(paths.values()) else coco.locate(self._path, entries, self._pictures)
        file, words = LabelFile([], [], {}, {}), tuple(names.values())
        for place, entry in enumerate(entries):
            if (picture := paths[place] or located.get(place)) is None:
                file.skipped.append(self._missing(entry.name))
                continue
            file.entries[str(picture)] = entry
            labels = [Label(picture, names[thing.category], thing.box) for thing in entry.things]
            file.labels.extend(labels or [Label(picture, is_not=words)])
        return file

    def table(self) -> LabelFile:
        table, file = read_table(self._path, self._is_word), LabelFile([], [], {}, {})
        for said in table.rows:
            if (picture := self._find(said.picture, said.place)) is None:
                file.skipped.append(self._missing(said.picture))
            elif said.concept or said.denied:
                file.labels.append(Label(picture, said.concept, said.box, said.denied))
            else:
                file.labels.append(Label(picture, is_not=table.words))
                if said.is_erased and said.box:
                    file.erased[str(picture)] = said.box
        return file

    def _find(self, name: str, place: str) -> Path | None:
        if picture := self._at(name):
            return picture
        match = self._names.match(name, f"{self._path}, {place}")
        return Path(match[0]) if match else None
