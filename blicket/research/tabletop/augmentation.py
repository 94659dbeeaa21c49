"""Data augmentation for tabletop pictures: random outlines for objects, and loss of image quality."""

from io import BytesIO

import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates

ROOM = 1.3  # the table is stretched to fill the gap, up to this many half-widths from the object's axis
THINNEST = 0.03  # the narrowest row, as a share of the object's width

DEGRADED = 0.3  # the share of pictures that are degraded
SMALLEST, LOWEST_QUALITY = 0.45, 50


def reshaped(
    image: Image.Image, mask: Image.Image, number: int, random: np.random.Generator
) -> tuple[Image.Image, Image.Image, list[int]] | None:
    """Narrow each row of an object. Returns the new picture, mask and box, or None if another object is too close.

    Without this, the detector knows so few shapes that it takes the tip of a new one for a second object.
    """
    pixels, owners = np.array(image), np.array(mask)
    if not (box := Image.fromarray(owners == number).getbbox()):
        return None
    x0, y0, x1, y1 = box
    axis, half = (x0 + x1 - 1) / 2, (x1 - x0) / 2 + 1
    rows, columns = np.arange(y0, y1), np.flatnonzero(abs(np.arange(image.width) - axis) < ROOM * half)
    region = np.ix_(rows, columns)
    if not np.isin(owners[region], (0, number)).all():
        return None
    control_points = random.uniform(-0.4, 1, random.integers(2, 5)).clip(THINNEST)
    control_points[random.integers(len(control_points))] = 1
    widths = np.interp(rows, np.linspace(y0, y1, len(control_points)), control_points)
    ends = np.array([-ROOM, -1, 1, ROOM]) * half
    sources = np.array([np.interp(columns - axis, ends * (1, width, width, 1), ends + axis) for width in widths])
    places = np.broadcast_arrays(rows[:, None], sources)
    for channel in np.moveaxis(pixels, -1, 0):
        channel[region] = map_coordinates(channel, places, order=1, mode="nearest")
    owners[region] = map_coordinates(owners, places, order=0, mode="nearest")
    return Image.fromarray(pixels), Image.fromarray(owners), [*(Image.fromarray(owners == number).getbbox() or box)]


def degraded(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """Randomly downscale the picture, compress it as JPEG, or both, and restore its size.

    A model that is trained only on sharp pictures takes blurred objects for small ones.
    """
    if random.random() > DEGRADED:
        return image
    shrunk, compressed = [(True, False), (False, True), (True, True)][random.integers(3)]
    scale, file = random.uniform(SMALLEST, 1) if shrunk else 1, BytesIO()
    copy = image.resize((round(image.width * scale), round(image.height * scale)))
    copy.save(file, "JPEG" if compressed else "BMP", quality=int(random.integers(LOWEST_QUALITY, 100)))
    return Image.open(file).resize(image.size)
