"""A crop's colours. Pretrained networks learn to ignore them, since their training pictures are tinted at random."""

import numpy as np
from PIL import Image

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
