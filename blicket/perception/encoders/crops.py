"""The encoder for photographs, where an object is what its box holds."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image

from blicket.perception.encoders.backbones import shared_backbone
from blicket.perception.encoders.protocol import BATCH
from blicket.perception.pictures import crop
from blicket.perception.pretrained import as_batch, fastest_dtype

CROP_SIDE = 224
RIM = 3 / 16  # of a map's side


def crop_fingerprint(checkpoint: str) -> str:
    return f"{checkpoint} class+patches {CROP_SIDE}px"


class CropEncoder:
    """A crop, stretched to a square so that none of it is cut off, as two views of the backbone's, end to end.

    Its summary, DINOv2's class token, tells near relatives apart. The mean of its last map, in which the middle counts
    for more, is far better at everyday categories. A model's projection weighs the two.
    """

    def __init__(self, checkpoint: str, device: torch.device) -> None:
        self.fingerprint, self._device, self._dtype = crop_fingerprint(checkpoint), device, fastest_dtype(device)
        self._backbone = shared_backbone(checkpoint, device, self._dtype)

    def __call__(self, image: Image.Image, boxes: Sequence[Sequence[float]], /) -> np.ndarray:
        if not boxes:  # the number of features is the backbone's to tell
            return self.encode([Image.new("RGB", (1, 1))])[:0]
        batches = (boxes[start : start + BATCH] for start in range(0, len(boxes), BATCH))  # large crops fill the memory
        return np.concatenate([self.encode([crop(image, box) for box in batch]) for batch in batches])

    @torch.inference_mode()
    def encode(self, crops: Sequence[Image.Image]) -> np.ndarray:
        """[crops, features]"""
        summary, (*_, last) = self._backbone(as_batch(crops, (CROP_SIDE, CROP_SIDE)).to(self._device, self._dtype))
        rim = round(RIM * last.shape[1])
        middle = last[:, rim:-rim, rim:-rim]
        return torch.cat([summary, (last.mean((1, 2)) + middle.mean((1, 2))) / 2], -1).cpu().numpy()
