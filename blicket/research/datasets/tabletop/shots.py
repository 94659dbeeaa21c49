"""Pictures with their scene records, from any folder in CLEVR's layout."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from blicket.engine.result import Value
from blicket.engine.scene import Scene
from blicket.errors import BlicketError
from blicket.reasoning.question_files import scene_records
from blicket.research.datasets.clevr import question_records
from blicket.research.datasets.tabletop.camera import Camera
from blicket.research.datasets.tabletop.placement import Record


@dataclass(frozen=True, eq=False)
class Shot:
    picture: Path
    record: Record

    @property
    def objects(self) -> list[Record]:
        objects: list[Record] = self.record["objects"]
        return objects

    @cached_property
    def boxes(self) -> list[list[float]]:
        """Computed from the objects' positions, since official scenes have no boxes."""
        return [*map(Camera.of(self.objects).box, self.objects)]

    def mask(self) -> np.ndarray:
        return Camera.of(self.objects).mask(self.objects)

    def serves(self, part: str) -> bool:
        """Whether the picture belongs to `part`. CLEVR's training set is split by index; rendered sets are in all."""
        split, index = self.record["split"], self.record["image_index"]
        if split.startswith("train"):
            return part == ("test" if index % 4 == 2 else "val" if index % 8 == 1 else "train")
        return part == "test" or not split.startswith(("val", "test"))


def clevr_folder(data: Path) -> Path:
    return data if (data / "scenes").is_dir() else data / "clevr"


def read_shots(folder: Path, part: str) -> list[Shot]:
    """The scenes of "train", "val" or "test" whose pictures exist."""
    shots = []
    for file in sorted(folder.glob("scenes/CLEVR_*_scenes.json")):
        split = file.name.removeprefix("CLEVR_").removesuffix("_scenes.json")
        for record in scene_records(file) if (folder / "images" / split).is_dir() else ():
            shot = Shot(folder / "images" / split / record["image_filename"], record | {"split": split})
            try:
                if shot.serves(part) and shot.picture.is_file():
                    _ = shot.boxes, Scene.from_clevr(record)  # fail now, and not hours into training
                    shots.append(shot)
            except (LookupError, TypeError, ValueError, BlicketError) as error:
                raise BlicketError(
                    f"{file}: the scene of {shot.picture.name} is not usable. Missing or unknown: {error}"
                ) from None
    if not shots:
        raise BlicketError(
            f"{folder} has no pictures for {part}. It needs scenes/CLEVR_SPLIT_scenes.json and images/SPLIT/."
        )
    return shots


def read_asked(folder: Path, shots: Iterable[Shot]) -> dict[Shot, list[tuple[str, Value]]]:
    """The folder's questions about the shots, with their answers."""
    named = {shot.picture.name: shot for shot in shots}
    asked: dict[Shot, list[tuple[str, Value]]] = {}
    for split in sorted({shot.record["split"] for shot in named.values()}):
        for picture, text, _, answer in question_records(folder / f"questions/CLEVR_{split}_questions.json"):
            if picture in named and answer is not None:
                asked.setdefault(named[picture], []).append((text, answer))
    return asked
