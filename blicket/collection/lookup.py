"""Looking a picture's file up in the indexes, which spares a question or a lesson the networks."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from blicket.collection.freshness import are_fresh
from blicket.collection.index import Index
from blicket.collection.reusing import lacks_body_parts
from blicket.collection.stamps import Stamp
from blicket.collection.store import Store
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError
from blicket.perception.detectors.choice import CUSTOM_PREFIX, WHOLE_PICTURES, detector_name
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.perception import pictures, scenes

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene


class IndexedScenes(NamedTuple):
    """`store` gives None where there can be no index."""

    state: State
    store: Callable[[], Store | None]

    def current(self, picture: object) -> PictureScene | None:
        """What the reasoner would see in a file, without crops. None unless an index has it sound and current."""
        return next(self._scenes(picture, partial(_is_current, self.state)), None)

    def seen(self, picture: object) -> PictureScene | None:
        """As `current`, with the crops. The file is read, but no network runs."""
        if not isinstance(picture, str | os.PathLike) or (scene := self.current(picture)) is None:
            return None
        if (image := pictures.read_picture(picture)).size != scene.size:  # it has changed just now
            return None
        return self.state.remember_file(scenes.with_crops(scene, image), picture)

    def of(self, picture: object, whole_pictures: bool = False) -> Iterator[PictureScene]:
        """As `find` has the file, whichever detector made its index. `whole_pictures` admits indexes with none."""
        encoder = self.state.settings.get("features")
        return self._scenes(
            picture, lambda index: index.encoder == encoder and (whole_pictures or index.detector != WHOLE_PICTURES)
        )

    def _scenes(self, picture: object, is_wanted: Callable[[Index], bool]) -> Iterator[PictureScene]:
        """Those of the searchable indexes first."""
        if not isinstance(picture, str | os.PathLike) or Stamp.at(picture) is None or (store := self.store()) is None:
            return
        with suppress(BlicketError, OSError):  # the picture itself can still be seen
            indexes = {index.folder: index for index in store.readable() if is_wanted(index)}
            places = [(indexes[folder], name) for folder, name in _names(Path(picture)) if folder in indexes]
            for index, name in sorted(places, key=lambda place: not place[0].searchable):
                if (scene := _scene(index, name)) is not None:
                    self.state.model().check_dim(scene.features.shape[1])
                    yield scene


def _names(file: Path) -> Iterator[tuple[Path, str]]:
    """Each folder above the file, with the file's name from there. An index may know it by a link or by its target."""
    for path in dict.fromkeys([file.absolute(), file.resolve()]):
        for folder in path.parents:
            yield folder.resolve(), path.relative_to(folder).as_posix()


def _is_current(state: State, index: Index) -> bool:
    """A detector of the user's own may have changed under its name, so it always runs."""
    detector = detector_name(state.parts.detector or state.settings["detector"])
    same_networks = (index.encoder, index.detector) == (state.settings.get("features"), detector)
    return index.searchable and same_networks and not detector.startswith(CUSTOM_PREFIX)


def _scene(index: Index, name: str) -> PictureScene | None:
    if name not in index.places:
        return None
    part, row = index.places[name]
    if (scene := part.scene(row, index.encoder)) is None:
        return None
    if part.shard.is_outdated(row):
        has_same_pixels = scenes.picture_hash(pictures.read_picture(index.folder / name)) == scene.picture_hash
        return scene if has_same_pixels and not lacks_body_parts(scene) else None
    return scene if are_fresh([(index, name)])[0] else None
