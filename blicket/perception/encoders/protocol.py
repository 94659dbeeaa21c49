"""What an encoder is."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PIL import Image

BATCH = 16  # crops


class Encoder(Protocol):
    @property
    def fingerprint(self) -> str:
        """Features can be compared only if this is the same."""

    def __call__(self, image: Image.Image, boxes: Sequence[Sequence[float]], /) -> np.ndarray:
        """[boxes, features], for boxes in the pixels of an upright RGB picture."""
