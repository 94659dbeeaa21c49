"""Crops to feature vectors."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image

from blicket.perception.pretrained import as_batch, fastest_dtype, load_network

DINOV2_SMALL = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
CROP_SIDE = 224
RIM = 3  # patches
BATCH = 16


class Encoder:
    """A crop, stretched to a square so that none of it is cut off, as two views of DINOv2's, end to end.

    The class token tells near relatives apart. The mean of the patches, in which the middle ones count
    for more, is far better at everyday categories. A model's projection weighs the two.
    """

    def __init__(self, checkpoint: str, device: torch.device) -> None:
        self._device, self._dtype = device, fastest_dtype(device)
        self._network = load_network("Dinov2Model", checkpoint).to(device, self._dtype)

    @torch.inference_mode()
    def __call__(self, crops: Sequence[Image.Image]) -> np.ndarray:
        """[crops, features]"""
        config = self._network.config
        side = CROP_SIDE // config.patch_size
        features = np.empty((len(crops), 2 * config.hidden_size), np.float32)
        for start in range(0, len(crops), BATCH):
            pixels = as_batch(crops[start : start + BATCH], (CROP_SIDE, CROP_SIDE))
            tokens = self._network(pixels.to(self._device, self._dtype)).last_hidden_state.float()
            patches = tokens[:, 1:].unflatten(1, (side, side))
            middle = patches[:, RIM:-RIM, RIM:-RIM]
            views = tokens[:, 0], (patches.mean((1, 2)) + middle.mean((1, 2))) / 2
            features[start : start + BATCH] = torch.cat(views, -1).cpu().numpy()
        return features


def fingerprint(checkpoint: str) -> str:
    """Features can be compared only if this is the same."""
    return f"{checkpoint} class+patches {CROP_SIDE}px"


load_encoder = cache(Encoder)
