"""The encoder for photographs, where an object is what its box holds."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
import torch
from PIL import Image

from blicket.perception.encoders.backbones import shared_backbone
from blicket.perception.encoders.colours import COLOUR_BINS, colours
from blicket.perception.encoders.protocol import BATCH
from blicket.perception.pictures import crop
from blicket.perception.pretrained import as_batch, fastest_dtype

CROP_SIDE = 224
RIM = 3 / 16  # of a map's side


def crop_fingerprint(checkpoint: str, coloured: bool = False) -> str:
    return f"{checkpoint} class+patches{'+colours' * coloured} {CROP_SIDE}px"


def view_columns(features: int) -> dict[str, slice]:
    """Where each view lies among a coloured encoder's features."""
    width = (features - COLOUR_BINS) // 2
    return {"class": slice(width), "patches": slice(width, 2 * width), "colours": slice(2 * width, None)}


def is_of_crops(fingerprint: str) -> bool:
    return " class+patches" in fingerprint


class CropEncoder:
    """A crop, stretched to a square so that none of it is cut off, as two views of the backbone's, end to end.

    Its summary, DINOv2's class token, tells near relatives apart. The mean of its last map, in which the middle counts
    for more, is far better at everyday categories. With `coloured`, the crop's colours follow.
    """

    def __init__(self, checkpoint: str, device: torch.device, coloured: bool = False) -> None:
        self.fingerprint, self._coloured = crop_fingerprint(checkpoint, coloured), coloured
        self._device, self._dtype = device, fastest_dtype(device)
        self._backbone = shared_backbone(checkpoint, device, self._dtype)

    def __call__(self, image: Image.Image, boxes: Sequence[Sequence[float]], /) -> np.ndarray:
        return self.encode_all(crop(image, box) for box in boxes)

    def encode_all(self, crops: Iterable[Image.Image]) -> np.ndarray:
        """A batch at a time, since large crops fill the memory."""
        waiting = iter(crops)
        if parts := [*map(self.encode, iter(lambda: [*islice(waiting, BATCH)], []))]:
            return np.concatenate(parts)
        return self.encode([Image.new("RGB", (1, 1))])[:0]  # the number of features is the backbone's to tell

    @torch.inference_mode()
    def encode(self, crops: Sequence[Image.Image]) -> np.ndarray:
        """[crops, features]"""
        summary, (*_, last) = self._backbone(as_batch(crops, (CROP_SIDE, CROP_SIDE)).to(self._device, self._dtype))
        rim = round(RIM * last.shape[1])
        middle = last[:, rim:-rim, rim:-rim]
        features = torch.cat([summary, (last.mean((1, 2)) + middle.mean((1, 2))) / 2], -1).cpu().numpy()
        return np.hstack([features, [*map(colours, crops)]]) if self._coloured else features
