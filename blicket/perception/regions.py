"""Seeing for a model that knows words by name: a scene's objects, and the spare regions that a question may name.

The spare regions are the detector's doubtful boxes, segments, people's parts, and last the whole picture. A picture
takes at most three passes of the encoder: for itself, for its most prominent objects, and for small regions.

Spare regions are found whatever will be asked, so that an index serves any word that is taught later.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import NamedTuple, cast

import numpy as np
import torch
from PIL import Image

from blicket.common.lazy import lazy_imports
from blicket.engine.scene import PictureScene
from blicket.perception.detectors.choice import WHOLE_PICTURES
from blicket.perception.detectors.protocol import Detection
from blicket.perception.encoders.region_features import CROWD, Traits
from blicket.perception.encoders.tiles import Box, Region, Tile, TileEncoder, share
from blicket.perception.geometry import overlaps
from blicket.perception.pictures import Boxes, sides
from blicket.perception.scenes import Perception, prominence

with lazy_imports(__name__):
    from blicket.perception import segments
    from blicket.perception.detectors import detr, proposals

SURE = 0.7  # the confidence from which a detection is an object, whatever is asked
MOST_DOUBTFUL, DOUBTFUL_OF_A_CLASS, MOST_SEGMENTS, MOST_PEOPLE = 8, 2, 14, 3
PICTURE_GROUPS, OBJECT_GROUPS = (4, 9), (3,)  # how many segments the picture and a prominent object are cut into
REPEATED = 0.6  # intersection over union, above which a region adds nothing to an earlier one
PROMINENT_TILES, SMALL_TILES = 4, 9
SMALL, LARGE = 0.06, 0.25  # of the picture. From the second on, the picture's own patches are as many as a tile's.
BLANK_SIDE, BLANK_RANGE = 128, 10  # pixels; levels of 255


class Candidate(NamedTuple):
    detection: Detection
    classes: torch.Tensor | None = None
    """The probabilities of the detector's classes, if it has looked for them there."""


@dataclass(frozen=True)
class RegionPerception(Perception):
    def see(self, image: Image.Image, boxes: Boxes | None = None) -> PictureScene:
        return self._see(image, thumbnails=True) if boxes is None else super().see(image, boxes)

    def see_all(self, images: Iterable[Image.Image], thumbnails: bool) -> list[PictureScene]:
        return [self._see(image, thumbnails) for image in images]

    def _see(self, image: Image.Image, thumbnails: bool) -> PictureScene:
        if not isinstance(self.detector, str):  # the user's own detector decides what there is
            return super().see_all([image], thumbnails)[0]
        encoder, everything = cast(TileEncoder, self.encoder()), (0.0, 0.0, *map(float, image.size))
        if _is_blank(image):
            return replace(self._unencoded(image, [], thumbnails), features=encoder(image, []))
        objects, doubtful = self._candidates(image)
        whole = encoder.whole(image)
        regions = _placed(encoder, image, whole, [candidate.detection for candidate in objects])
        spare = [Region.boxed(candidate.detection.box, whole) for candidate in doubtful]
        parts = [] if self.detector == WHOLE_PICTURES else _segments(whole, regions, [*regions, *spare])
        regions = _magnified(encoder, image, whole, [*regions, *spare, *parts])
        worn = _body_parts(image, objects, regions)
        parts, regions = [*parts, *worn], [*regions, *worn]

        nothing = torch.zeros(1) if any(candidate.classes is not None for candidate in (*objects, *doubtful)) else None
        candidates = [*objects, *doubtful, *(Candidate(Detection(tuple(part.box), 0), nothing) for part in parts)]
        traits = [
            _traits(candidate, image, len(objects), row >= len(objects)) for row, candidate in enumerate(candidates)
        ]
        # Without other objects the whole picture is the one object: a close-up, or something that no detector knows.
        place, count = (len(candidates), len(objects)) if objects else (0, 1)
        candidates.insert(place, Candidate(Detection(everything)))
        regions.insert(place, Region.boxed(everything, whole))
        traits.insert(place, Traits.of(everything, image.size, 1)._replace(spare=float(bool(objects))))

        features = encoder.features(image, regions, traits, [candidate.classes for candidate in candidates])
        scene = replace(
            self._unencoded(image, [candidate.detection for candidate in candidates], thumbnails), features=features
        )
        ranks = [prominence(candidate.detection, image) for candidate in candidates[:count]]
        return scene.split(count, prominent=ranks.index(max(ranks)))

    def _candidates(self, image: Image.Image) -> tuple[list[Candidate], list[Candidate]]:
        """The objects, and the doubtful ones."""
        if self.detector == WHOLE_PICTURES:
            apart = proposals.Proposals()(image)
            return [*map(Candidate, apart)] if all(share(thing.box, image.size) < LARGE for thing in apart) else [], []
        detector = self._detector
        trained = detector.trained if isinstance(detector, proposals.Combined) else detector
        if not isinstance(trained, detr.Detr):
            return [*map(Candidate, detector(image))], []
        detections, queries = trained.candidates(image)
        objects, doubtful = _by_confidence([Candidate(*found) for found in detections])
        pooled = _pooled([*objects, *doubtful], queries)
        objects, doubtful = pooled[: len(objects)], pooled[len(objects) :]
        if isinstance(detector, proposals.Combined):
            classes = dict(objects)
            objects = [
                Candidate(thing, classes.get(thing)) for thing in proposals.merge([*classes], detector.proposer(image))
            ]
        return objects, doubtful


def _by_confidence(candidates: Sequence[Candidate]) -> tuple[list[Candidate], list[Candidate]]:
    """A thing that the detector has no class for is torn between several. It is an object unless it repeats one."""
    objects, doubtful, counts = list[Candidate](), list[Candidate](), Counter[str]()
    for candidate in (candidate for candidate in candidates if min(sides(candidate.detection.box)) >= 1):
        (box, confidence, label), others = candidate.detection, [other.detection.box for other in objects]
        if _likeliest(candidate) >= SURE or (confidence >= SURE and not _repeats(box, others)):
            objects.append(candidate)
        elif counts[label] < DOUBTFUL_OF_A_CLASS:
            doubtful.append(candidate)
            counts[label] += 1
    found = {candidate.detection.label for candidate in objects}  # a class that is not there yet matters more
    return objects, sorted(doubtful, key=lambda candidate: candidate.detection.label in found)[:MOST_DOUBTFUL]


def _pooled(candidates: Sequence[Candidate], queries: torch.Tensor) -> list[Candidate]:
    """Each class's best candidate gets the probability that any query is of that class, since doubtful ones add up."""
    if not candidates:
        return []
    classes = torch.stack([cast(torch.Tensor, candidate.classes) for candidate in candidates]).double()
    classes.scatter_(0, classes.argmax(0, keepdim=True), 1 - (1 - queries.double()).prod(0, keepdim=True))
    return [candidate._replace(classes=own) for candidate, own in zip(candidates, classes, strict=True)]


def _placed(encoder: TileEncoder, image: Image.Image, whole: Tile, objects: Sequence[Detection]) -> list[Region]:
    """The most prominent objects get tiles, unless the picture shows them as well. The others stay in the picture."""
    regions = [Region.boxed(thing.box, whole) for thing in objects]
    ranked = sorted(range(len(objects)), key=lambda row: -prominence(objects[row], image))
    rows = [row for row in ranked if not ranked[1:] or share(objects[row].box, image.size) < LARGE][:PROMINENT_TILES]
    tiled = encoder.regions(image, [objects[row].box for row in rows], PROMINENT_TILES, whole)
    for row, region in zip(rows, tiled, strict=True):
        regions[row] = region
    return regions


def _segments(whole: Tile, objects: Sequence[Region], earlier: Sequence[Region]) -> list[Region]:
    """Those of the picture and those of its magnified objects by turns, without repeats."""
    of_picture = segments.segments(whole, whole.mask(whole.frame), PICTURE_GROUPS)
    of_objects = (
        part
        for thing in objects
        if thing.tile is not whole
        for part in segments.segments(thing.tile, thing.mask, OBJECT_GROUPS)
    )
    boxes, kept = [whole.frame, *(region.box for region in earlier)], list[Region]()
    for part in chain.from_iterable(zip_longest(of_picture, of_picture, of_objects)):
        if part and len(kept) < MOST_SEGMENTS and min(sides(part.box)) >= 2 and not _repeats(part.box, boxes):
            kept.append(part)
            boxes.append(part.box)
    return kept


def _body_parts(image: Image.Image, objects: Sequence[Candidate], regions: Sequence[Region]) -> list[Region]:
    """Of the most prominent people. `regions` begin with the objects'."""
    people = [row for row, candidate in enumerate(objects) if candidate.detection.label == "person"]
    people.sort(key=lambda row: -prominence(objects[row].detection, image))
    parts = (part for row in people[:MOST_PEOPLE] for part in segments.body_parts(regions[row], image.height))
    return [part for part in parts if not _repeats(part.box, [region.box for region in regions])]


def _magnified(encoder: TileEncoder, image: Image.Image, whole: Tile, regions: list[Region]) -> list[Region]:
    """Small regions get tiles. Segments go first, since nothing but their looks tells what they are."""
    small = [
        row for row, region in enumerate(regions) if region.tile is whole and share(region.box, image.size) < SMALL
    ]
    rows = small[::-1][:SMALL_TILES]
    tiled = dict(zip(rows, encoder.regions(image, [regions[row].box for row in rows], SMALL_TILES), strict=True))
    return [tiled.get(row, region) for row, region in enumerate(regions)]


def _traits(candidate: Candidate, image: Image.Image, objects: int, is_spare: bool) -> Traits:
    return Traits.of(candidate.detection.box, image.size, CROWD if is_spare else objects)._replace(
        whole=0,
        spare=float(is_spare),
        segment=float(not candidate.detection.confidence),
        searched=float(candidate.classes is not None),
        confidence=_likeliest(candidate),
    )


def _likeliest(candidate: Candidate) -> float:
    return 0.0 if candidate.classes is None else float(candidate.classes.max())


def _repeats(box: Box, others: Sequence[Box]) -> bool:
    return bool((overlaps(np.array(box), np.reshape(others, (-1, 4)))[0] > REPEATED).any())


def _is_blank(image: Image.Image) -> bool:
    small = np.asarray(image.resize((BLANK_SIDE, BLANK_SIDE), Image.Resampling.BOX))
    return bool(np.ptp(small, axis=(0, 1)).max() <= BLANK_RANGE)
