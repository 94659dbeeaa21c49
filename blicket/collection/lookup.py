"""Looking a picture's file up in the indexes, which spares a question the networks."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from blicket.collection.index import Index
from blicket.collection.shards import Shard, Stamp
from blicket.collection.store import Store
from blicket.errors import BlicketError
from blicket.perception.detectors.choice import CUSTOM_PREFIX, detector_name
from blicket.reasoning.state import State

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene

_places: WeakKeyDictionary[Index, dict[str, tuple[Shard, int]]] = WeakKeyDictionary()


def indexed_scene(state: State, store: Store, file: str | os.PathLike[str]) -> PictureScene | None:
    """What the reasoner would see in the file, without crops. None unless a sound and current index has it."""
    try:
        stamp = Stamp.of(Path(file).stat())
    except (OSError, ValueError):
        return None
    for folder, name in _names(Path(file)):
        with suppress(BlicketError, OSError):  # the picture itself can still be seen
            index = store.index(folder)
            if index is not None and _is_current(state, index) and (scene := _scene(index, name, stamp)) is not None:
                state.model().check_dim(scene.features.shape[1])
                return scene
    return None


def _names(file: Path) -> Iterator[tuple[Path, str]]:
    """Each folder above the file, with the file's name from there. An index may know it by a link or by its target."""
    for path in dict.fromkeys([file.absolute(), file.resolve()]):
        for folder in path.parents:
            yield folder, path.relative_to(folder).as_posix()


def _is_current(state: State, index: Index) -> bool:
    """A detector of the user's own may have changed under its name, so it always runs."""
    detector = detector_name(state.parts.detector or state.settings["detector"])
    same_networks = (index.encoder, index.detector) == (state.settings.get("features"), detector)
    return index.searchable and same_networks and not detector.startswith(CUSTOM_PREFIX)


def _scene(index: Index, name: str, stamp: Stamp) -> PictureScene | None:
    if index not in _places:
        _places[index] = {
            part.shard.names[row]: (part.shard, row) for part in index.parts for row in part.live.nonzero()[0].tolist()
        }
    if (place := _places[index].get(name)) is None:
        return None
    shard, row = place
    if Stamp(*shard.pictures[["bytes", "modified"]][row].tolist()) != stamp:
        return None
    return shard.scene(row, index.encoder)
