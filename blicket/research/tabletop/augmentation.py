"""Objects squeezed into random outlines. Knowing few shapes, a detector takes a new one's tip for a second object."""

from io import BytesIO

import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates  # type: ignore[import-untyped]

ROOM = 1.3  # half-widths from the object's axis, up to which the table is stretched to make up for it
THINNEST = 0.03  # of its width

WORN = 0.3  # of the pictures
SMALLEST, LOWEST_QUALITY = 0.45, 50


def reshaped(
    image: Image.Image, mask: Image.Image, number: int, random: np.random.Generator
) -> tuple[Image.Image, Image.Image, list[int]] | None:
    """The picture, its mask and the object's box, each row of it narrowed. None if another object is in the way."""
    pixels, owners = np.array(image), np.array(mask)
    if not (box := Image.fromarray(owners == number).getbbox()):
        return None
    x0, y0, x1, y1 = box
    axis, half = (x0 + x1 - 1) / 2, (x1 - x0) / 2 + 1
    rows, columns = np.arange(y0, y1), np.flatnonzero(abs(np.arange(image.width) - axis) < ROOM * half)
    region = np.ix_(rows, columns)
    if not np.isin(owners[region], (0, number)).all():
        return None
    knots = random.uniform(-0.4, 1, random.integers(2, 5)).clip(THINNEST)
    knots[random.integers(len(knots))] = 1
    widths = np.interp(rows, np.linspace(y0, y1, len(knots)), knots)
    ends = np.array([-ROOM, -1, 1, ROOM]) * half
    sources = np.array([np.interp(columns - axis, ends * (1, width, width, 1), ends + axis) for width in widths])
    places = np.broadcast_arrays(rows[:, None], sources)
    for channel in np.moveaxis(pixels, -1, 0):
        channel[region] = map_coordinates(channel, places, order=1, mode="nearest")
    owners[region] = map_coordinates(owners, places, order=0, mode="nearest")
    return Image.fromarray(pixels), Image.fromarray(owners), [*(Image.fromarray(owners == number).getbbox() or box)]


def worn(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Now and then shrunk, saved as JPEG, or both. It comes back in its own size."""
    if random.random() > WORN:
        return image
    shrunk, compressed = [(True, False), (False, True), (True, True)][random.integers(3)]
    scale, file = random.uniform(SMALLEST, 1) if shrunk else 1, BytesIO()
    copy = image.resize((round(image.width * scale), round(image.height * scale)))
    copy.save(file, "JPEG" if compressed else "BMP", quality=int(random.integers(LOWEST_QUALITY, 100)))
    return Image.open(file).resize(image.size)
