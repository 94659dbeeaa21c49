"""What happens to a picture on its way to a user. Training on clean ones alone, a model takes blur for smallness."""

from io import BytesIO

import numpy as np
from PIL import Image

WORN = 0.3  # of the pictures
SMALLEST, LOWEST_QUALITY = 0.45, 50


def worn(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Now and then shrunk, saved as JPEG, or both. It comes back in its own size."""
    if random.random() > WORN:
        return image
    shrunk, compressed = [(True, False), (False, True), (True, True)][random.integers(3)]
    scale, file = random.uniform(SMALLEST, 1) if shrunk else 1, BytesIO()
    copy = image.resize((round(image.width * scale), round(image.height * scale)))
    copy.save(file, "JPEG" if compressed else "BMP", quality=int(random.integers(LOWEST_QUALITY, 100)))
    return Image.open(file).resize(image.size)
