"""The encoder for photographs, where an object is what its box holds."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from blicket.common.lazy import lazy_imports
from blicket.perception.encoders.backbones import shared_backbone
from blicket.perception.encoders.protocol import Boxed, Encoder, batches
from blicket.perception.pictures import crop

SIDE = 24  # pixels
FOCUS = 0.3  # of a side: the spread of the weights, since a box's corners mostly show other things
LIGHTNESSES = np.linspace(20, 235, 5)
# Chroma is compressed, so that a pale tint is as far from gray as it is from a strong one.
TINTS = np.linspace(-2.2, 2.2, 5)
COLOUR_BINS = len(LIGHTNESSES) * len(TINTS) ** 2


def colours(crop: Image.Image) -> np.ndarray:
    """[COLOUR_BINS]: the square root of a soft histogram, so that a dot product compares two of them."""
    small = crop.resize((SIDE, SIDE), Image.Resampling.BOX).convert("YCbCr")
    light, *chroma = np.asarray(small, np.float32).transpose(2, 0, 1)
    weights = np.exp(-0.5 * (np.linspace(-0.5, 0.5, SIDE) / FOCUS) ** 2)
    shares = _spread(light, LIGHTNESSES), *(_spread(np.arcsinh((part - 128) / 10), TINTS) for part in chroma)
    histogram = np.einsum("y,x,yxl,yxb,yxr->lbr", weights, weights, *shares, optimize=True).ravel()
    return np.asarray(np.sqrt(histogram / histogram.sum()), np.float32)


def _spread(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """Each value's share [..., centres] in its two nearest bins."""
    gaps = np.abs(values.clip(centres[0], centres[-1])[..., None] - centres) / (centres[1] - centres[0])
    return np.asarray((1 - gaps).clip(min=0))


with lazy_imports(__name__):
    from blicket.perception import pretrained

CROP_SIDE = 224
RIM = 3 / 16  # of a map's side


def crop_fingerprint(checkpoint: str, coloured: bool = False) -> str:
    views = "class+patches+colours" if coloured else "class+patches"
    return f"{checkpoint} {views} {CROP_SIDE}px"


def view_columns(features: int) -> dict[str, slice]:
    """Where each view lies among a coloured encoder's features."""
    width = (features - COLOUR_BINS) // 2
    return {"class": slice(width), "patches": slice(width, 2 * width), "colours": slice(2 * width, None)}


def is_of_crops(fingerprint: str) -> bool:
    return " class+patches" in fingerprint


class CropEncoder(Encoder):
    """A crop, stretched to a square so that none of it is cut off, as two views of the backbone's, end to end.

    Its summary, DINOv2's class token, tells near relatives apart. The mean of its last map, in which the middle counts
    for more, is far better at everyday categories. With `coloured`, the crop's colours follow.
    """

    def __init__(self, checkpoint: str, device: torch.device, coloured: bool = False) -> None:
        self.fingerprint, self._coloured = crop_fingerprint(checkpoint, coloured), coloured
        self._device, self._dtype = device, pretrained.fastest_dtype(device)
        self._backbone = shared_backbone(checkpoint, device, self._dtype)

    def encode_pictures(self, pictures: Iterable[Boxed]) -> np.ndarray:
        return self.encode(crop(image, box) for image, boxes in pictures for box in boxes)

    def encode(self, crops: Iterable[Image.Image]) -> np.ndarray:
        """[crops, features]"""
        if parts := [*map(self._features, batches(map(self._reduced, crops)))]:
            return np.concatenate(parts)
        return self.encode([Image.new("RGB", (1, 1))])[:0]  # the number of features is the backbone's to tell

    def _reduced(self, crop: Image.Image) -> tuple[Tensor, np.ndarray]:
        """Its pixels and colours, at once, since a batch of large crops would fill the memory."""
        return pretrained.as_batch([crop], (CROP_SIDE, CROP_SIDE)), colours(crop) if self._coloured else np.empty(
            0, np.float32
        )

    @torch.inference_mode()
    def _features(self, crops: Sequence[tuple[Tensor, np.ndarray]]) -> np.ndarray:
        pixels, histograms = zip(*crops, strict=True)
        with pretrained.full_precision(self._device):
            summary, (*_, last) = self._backbone(torch.cat(pixels).to(self._device, self._dtype))
        rim = round(RIM * last.shape[1])
        middle = last[:, rim:-rim, rim:-rim]
        features = torch.cat([summary, (last.mean((1, 2)) + middle.mean((1, 2))) / 2], -1).cpu().numpy()
        return np.hstack([features, histograms])
