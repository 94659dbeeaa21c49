"""A picture's regions, as the objects of labels and marks."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from blicket.engine.scene import PictureScene
from blicket.errors import BadPicture, BlicketError
from blicket.perception import pictures
from blicket.perception.encoders.region_features import traits_of
from blicket.perception.scenes import thumbnail
from blicket.reasoning.state import State

if TYPE_CHECKING:
    from PIL import Image

ROUNDING = 0.51  # pixels. A printed box has whole numbers.


class Regions:
    """A scene's objects and spare regions. An index has no crops, so those are cut from the file when needed."""

    def __init__(self, state: State, picture: pictures.Picture | PictureScene, scene: PictureScene) -> None:
        self._state, self._picture = state, picture
        self.scene = scene.with_spare() if state.model().has_regions else replace(scene, spare=None)
        self.is_spare = np.arange(len(self.scene)) >= len(scene)
        self.file = Path(picture) if isinstance(picture, str | os.PathLike) else None
        if isinstance(picture, PictureScene):
            self.file = state.files.get(picture)

    def at(self, box: Sequence[float]) -> int | None:
        """The region that has this box, up to rounding. Of two alike, the later, which may be the whole picture."""
        errors = abs(np.reshape(self.scene.boxes, (-1, 4)) - box).max(-1)
        return int(np.flatnonzero(errors == errors.min())[-1]) if len(errors) and errors.min() <= ROUNDING else None

    def subject(self, is_noun: bool) -> int:
        """What `classify` goes by: the prominent object or, for a noun in a photograph, the whole of it."""
        if not len(self.scene):
            raise BlicketError(f"No object was found in {self.file or 'the picture'}.")
        if is_noun and self.is_spare.any() and traits_of(self.scene.features[self.scene.prominent]).searched:
            return len(self.scene) - 1
        return self.scene.prominent

    def example(self, place: int) -> PictureScene:
        """A scene of that one region, with its crop."""
        scene = self.scene.only([place])
        if not scene.crops:
            scene = replace(scene, crops=(thumbnail(self.image, scene.boxes[0]),))
        return self._state.remember_file(scene, self.file)

    @cached_property
    def image(self) -> Image.Image:
        picture = self.file if isinstance(self._picture, PictureScene) else self._picture
        if picture is None:
            raise BadPicture("This scene has no crops to learn from. Give the picture itself.")
        if (image := pictures.read_picture(picture)).size != self.scene.size:
            raise BadPicture(f"{self.file} changed while it was being read. Try again.", self.file)
        return image


def to_deny(chances: np.ndarray, remaining: float) -> np.ndarray:
    """The places of the likeliest, until the sum of the rest is at most `remaining`."""
    order = np.argsort(-chances, kind="stable")
    return order[chances[order][::-1].cumsum()[::-1] > remaining]
