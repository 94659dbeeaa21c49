"""Finding the objects that labels speak of. It is slow where a picture is in no index, so hold no transaction."""

from __future__ import annotations

from collections.abc import Iterator, Sequence, Set
from itertools import product

from blicket.collection.corrections import Label
from blicket.collection.lookup import IndexedScenes
from blicket.collection.regions import Regions
from blicket.collection.teaching import glancing
from blicket.engine.scene import PictureScene, Scene
from blicket.errors import BlicketError, attempt
from blicket.ontology.examples import Box
from blicket.perception import pictures
from blicket.reasoning.state import State


class LabelledPicture:
    """One picture's labels. It keeps no pixels and nothing that an index has, so that thousands take little room.

    `qualities` are the words that are no nouns.
    """

    def __init__(self, state: State, indexed: IndexedScenes, labels: Sequence[Label], qualities: Set[str]) -> None:
        self._state, self._indexed, self._labels, self._qualities = state, indexed, labels, qualities
        self._picture = labels[0].picture
        self._seen: PictureScene | None = None

    def objects(self) -> list[PictureScene | BlicketError]:
        """Each label's, as a scene of its own. The networks run only for what no index has."""
        known = [*self._known()] if any(label.box for label in self._labels) else []
        boxed: dict[Box, PictureScene | BlicketError] = {}
        boxes = [*dict.fromkeys(tuple(label.box) for label in self._labels if label.box)]
        for regions, box in product(known, boxes):
            if box not in boxed and (place := regions.at(box)) is not None:
                boxed[box] = regions.example(place)
        if drawn := [box for box in boxes if box not in boxed]:
            boxed |= self._drawn(drawn)
        return [boxed[tuple(label.box)] if label.box else self._subject(label) for label in self._labels]

    def regions(self, label: Label) -> Regions:
        """Those among which a label without a box is meant. For a noun's example, the whole picture will do."""
        state, picture, is_noun = self._state, self._picture, self._is_noun(label)
        scene = self._seen or next(self._indexed.of(picture, whole_pictures=is_noun), None)
        if scene is None and is_noun and not label.is_absence and not isinstance(picture, Scene):
            scene = glancing(state).see(pictures.read_picture(picture))
        elif scene is None:
            scene = state.scene_of(picture)
            self._seen = scene if label.is_absence else None
        return Regions(state, picture, scene)

    def _subject(self, label: Label) -> PictureScene:
        regions = self.regions(label)
        return regions.example(regions.subject(self._is_noun(label)))

    def _is_noun(self, label: Label) -> bool:
        return self._qualities.isdisjoint([label.concept] if label.concept else label.denied)

    def _known(self) -> Iterator[Regions]:
        state, picture = self._state, self._picture
        scenes = (
            [state.scene_of(picture)] if isinstance(picture, Scene) else self._indexed.of(picture, whole_pictures=True)
        )
        return (Regions(state, picture, scene) for scene in scenes)

    def _drawn(self, boxes: Sequence[Box]) -> dict[Box, PictureScene | BlicketError]:
        state = self._state
        picture = state.files.get(self._picture) if isinstance(self._picture, PictureScene) else self._picture
        if picture is None:
            raise BlicketError(f"This scene has no object at {[*boxes[0]]}. Give the picture itself with that box.")
        image, outcomes = pictures.read_picture(picture), dict[Box, PictureScene | BlicketError]()
        for box in boxes:
            if isinstance(error := attempt(pictures.checked_boxes, [box], image.size), BlicketError):
                outcomes[box] = error
        if usable := [box for box in boxes if box not in outcomes]:
            scene = state.perception().see(image, usable)
            outcomes |= {box: state.remember_file(scene.only([row]), picture) for row, box in enumerate(usable)}
        return outcomes
