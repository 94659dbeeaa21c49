"""A picture's scene: its objects' boxes and features, and which of them stands out."""

import hashlib
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image

from blicket.engine.scene import PictureScene, check_size
from blicket.errors import BlicketError
from blicket.perception.detectors.choice import load_detector
from blicket.perception.detectors.protocol import Detection, Detector, is_exhaustive
from blicket.perception.encoder import BATCH, CROP_SIDE, fingerprint, load_encoder
from blicket.perception.pictures import Picture, read_picture

Boxes = Sequence[Sequence[float]] | np.ndarray | torch.Tensor


@dataclass(frozen=True)
class Perception:
    """The networks are loaded when a picture first needs them, and shared within the process."""

    detector: str | Detector
    """A stored setting, or a detector that is ready."""
    encoder: str
    subject: str | None
    """The detector's class that "this" prefers: a bird, though the hand that holds it is larger."""
    device: torch.device

    def see(self, picture: Picture, boxes: Boxes | None = None) -> PictureScene:
        image = read_picture(picture)
        found = self._detect(image) if boxes is None else [Detection(box) for box in _checked(boxes, image)]

        encode = load_encoder(self.encoder, self.device)
        features = [encode([])]
        thumbnails: list[bytes] = []
        for start in range(0, len(found), BATCH):  # a large picture's crops are large too
            crops = [image.crop(thing.box) for thing in found[start : start + BATCH]]  # type: ignore[arg-type]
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

    def _detect(self, image: Image.Image) -> list[Detection]:
        detector = load_detector(self.detector, self.device) if isinstance(self.detector, str) else self.detector
        found = [thing for thing in detector(image) if min(_sides(thing.box)) >= 1]
        if found or is_exhaustive(detector):
            return found
        return [Detection((0.0, 0.0, float(image.width), float(image.height)))]


def _sides(box: Sequence[float]) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def _prominence(thing: Detection, image: Image.Image) -> float:
    """Large, central and surely there."""
    x0, y0, x1, y1 = thing.box
    off_centre = math.hypot((x0 + x1) / image.width - 1, (y0 + y1) / image.height - 1)
    return thing.confidence * math.prod(_sides(thing.box)) * math.exp(-(off_centre**2))


def _thumbnail(crop: Image.Image) -> bytes:
    crop.thumbnail((CROP_SIDE, CROP_SIDE))
    crop.info.clear()  # a photograph's comments do not belong in a knowledge base
    file = io.BytesIO()
    crop.save(file, "JPEG", quality=90)
    return file.getvalue()


def _checked(boxes: Boxes, image: Image.Image) -> list[tuple[float, ...]]:
    """The boxes, cut to the picture."""
    form = "`boxes` is a list of (x0, y0, x1, y1), in pixels"
    try:
        corners = np.array(boxes.tolist() if isinstance(boxes, torch.Tensor) else boxes, float, ndmin=2)
    except (TypeError, ValueError):
        raise BlicketError(f"{form}.") from None
    if corners.size == 0:
        return []
    if corners.shape[1:] != (4,) or not np.isfinite(corners).all():
        raise BlicketError(f"{form}, all finite.")
    check_size(len(corners))
    clipped = [tuple(box) for box in corners.clip(0, image.size * 2).tolist()]
    for given, box in zip(corners.tolist(), clipped, strict=True):
        if min(_sides(box)) < 2:
            raise BlicketError(
                f"The box {given} covers next to nothing of this {image.width} x {image.height} picture. {form}."
            )
    return clipped
