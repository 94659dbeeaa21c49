"""A picture's scene: its objects' boxes and features, and which of them stands out."""

import hashlib
import io
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from blicket.engine.scene import PictureScene
from blicket.perception.boxes import Boxes, checked_boxes, sides
from blicket.perception.detectors.choice import Source, load_detector
from blicket.perception.detectors.protocol import Detection, Detector, is_exhaustive
from blicket.perception.encoder import BATCH, CROP_SIDE, fingerprint, load_encoder
from blicket.perception.pictures import Picture, crop, read_picture


@dataclass(frozen=True)
class Perception:
    """The networks are loaded when a picture first needs them, and shared within the process."""

    detector: Source
    encoder: str
    subject: str | None
    """The detector's class that "this" prefers: a bird, though the hand that holds it is larger."""
    device: torch.device

    def see(self, picture: Picture, boxes: Boxes | None = None) -> PictureScene:
        image = read_picture(picture)
        found = self._detect(image) if boxes is None else [Detection(box) for box in checked_boxes(boxes, image.size)]

        encode = load_encoder(self.encoder, self.device)
        features = [encode([])]
        thumbnails: list[bytes] = []
        for start in range(0, len(found), BATCH):  # a large picture's crops are large too
            crops = [crop(image, thing.box) for thing in found[start : start + BATCH]]
            features.append(encode(crops))
            thumbnails += map(_thumbnail, crops)

        ranks = [(thing.label == self.subject, _prominence(thing, image)) for thing in found]
        return PictureScene(
            boxes=tuple(thing.box for thing in found),
            prominent=ranks.index(max(ranks)) if ranks else 0,
            features=np.concatenate(features),
            encoder=fingerprint(self.encoder),
            crops=tuple(thumbnails),
            picture_hash=hashlib.sha256(repr(image.size).encode() + image.tobytes()).hexdigest(),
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


def _prominence(thing: Detection, image: Image.Image) -> float:
    """Large, central and surely there."""
    x0, y0, x1, y1 = thing.box
    off_centre = math.hypot((x0 + x1) / image.width - 1, (y0 + y1) / image.height - 1)
    return thing.confidence * math.prod(sides(thing.box)) * math.exp(-(off_centre**2))


def _thumbnail(image: Image.Image) -> bytes:
    image.thumbnail((CROP_SIDE, CROP_SIDE))
    image.info.clear()  # a photograph's comments do not belong in a knowledge base
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90)
    return file.getvalue()
