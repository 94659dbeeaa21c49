"""Crops to feature vectors."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image

from blicket.perception.pretrained import as_batch, fastest_dtype, load_network

DINOV2_SMALL = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
CROP_SIDE = 224
BATCH = 16


class Encoder:
    """DINOv2's class token of a crop, stretched to a square so that no part of the object is cut off."""

    def __init__(self, checkpoint: str, device: torch.device) -> None:
        self._device, self._dtype = device, fastest_dtype(device)
        self._network = load_network("Dinov2Model", checkpoint).to(device, self._dtype)

    @torch.inference_mode()
    def __call__(self, crops: Sequence[Image.Image]) -> np.ndarray:
        """[crops, features]"""
        features = np.empty((len(crops), self._network.config.hidden_size), np.float32)
        for start in range(0, len(crops), BATCH):
            pixels = as_batch(crops[start : start + BATCH], (CROP_SIDE, CROP_SIDE))
            tokens = self._network(pixels.to(self._device, self._dtype)).pooler_output
            features[start : start + BATCH] = tokens.float().cpu().numpy()
        return features


load_encoder = cache(Encoder)
