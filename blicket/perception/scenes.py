"""A picture's scene: its objects' boxes and features, and which of them stands out."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from blicket.engine.scene import PictureScene
from blicket.perception.detectors.choice import Source, load_detector
from blicket.perception.detectors.protocol import Detection, Detector, is_exhaustive
from blicket.perception.encoders.protocol import Boxed, Encoder
from blicket.perception.pictures import Boxes, checked_boxes, crop, sides, small_jpeg
from blicket.perception.strips import picture_hash

THUMBNAIL_SIDE = 224
RECENT = 8  # scenes


@dataclass(frozen=True)
class Perception:
    """The networks are loaded when a picture first needs them, and shared within the process."""

    detector: Source
    encoder: Callable[[], Encoder]
    subject: str | None
    """The detector's class that "this" prefers: a bird, though the hand that holds it is larger."""
    device: torch.device
    _recent: deque[PictureScene] = field(default_factory=lambda: deque(maxlen=RECENT), init=False)

    def recall(self, image: Image.Image) -> PictureScene:
        """As `see`, but a further question about a recent picture does not wait for the networks."""
        wanted = picture_hash(image)
        scene = next((scene for scene in self._recent.copy() if scene.picture_hash == wanted), None)
        if scene is None:
            self._recent.append(scene := self.see(image))
        return scene

    def see(self, image: Image.Image, boxes: Boxes | None = None) -> PictureScene:
        found = self._detect(image) if boxes is None else [Detection(box) for box in checked_boxes(boxes, image.size)]
        scene = self._unencoded(image, found, thumbnails=True)
        return replace(scene, features=self.encoder()(image, [thing.box for thing in found]))

    def see_all(self, images: Iterable[Image.Image], thumbnails: bool) -> list[PictureScene]:
        """As `see` does each, but their objects go through the encoder together. One picture is held at a time."""
        scenes: list[PictureScene] = []

        def boxed() -> Iterator[Boxed]:
            for image in images:
                found = self._detect(image)
                scenes.append(self._unencoded(image, found, thumbnails))
                yield image, [thing.box for thing in found]

        features = self.encoder().encode_pictures(boxed())
        shares = np.split(features, np.cumsum([*map(len, scenes)], dtype=int))
        return [replace(scene, features=share) for scene, share in zip(scenes, shares[:-1], strict=True)]

    def _unencoded(self, image: Image.Image, found: list[Detection], thumbnails: bool) -> PictureScene:
        corners = tuple(tuple(thing.box) for thing in found)
        ranks = [(thing.label == self.subject, prominence(thing, image)) for thing in found]
        return PictureScene(
            boxes=corners,
            prominent=ranks.index(max(ranks)) if ranks else 0,
            features=np.empty(0),
            encoder=self.encoder().fingerprint,
            crops=tuple(thumbnail(image, box) for box in corners) if thumbnails else (),
            picture_hash=picture_hash(image),
            size=image.size,
        )

    @cached_property
    def _detector(self) -> Detector:
        return load_detector(self.detector, self.device)

    def _detect(self, image: Image.Image) -> list[Detection]:
        found = [thing for thing in self._detector(image) if min(sides(thing.box)) >= 1]
        if found or is_exhaustive(self._detector):
            return found
        return [Detection((0.0, 0.0, float(image.width), float(image.height)))]


def prominence(thing: Detection, image: Image.Image) -> float:
    """Large, central and surely there."""
    x0, y0, x1, y1 = thing.box
    off_centre = math.hypot((x0 + x1) / image.width - 1, (y0 + y1) / image.height - 1)
    return thing.confidence * math.prod(sides(thing.box)) * math.exp(-(off_centre**2))


def with_crops(scene: PictureScene, image: Image.Image) -> PictureScene:
    """For a scene from an index, which has none."""
    crops = tuple(thumbnail(image, box) for box in scene.boxes)
    return replace(scene, crops=crops, spare=scene.spare and with_crops(scene.spare, image))


def thumbnail(image: Image.Image, box: Sequence[float]) -> bytes:
    """The crop that is stored with an example."""
    return small_jpeg(crop(image, box), THUMBNAIL_SIDE, quality=90)
