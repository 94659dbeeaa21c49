"""A picture at a small size, for showing it."""

import os
from contextlib import suppress
from typing import NamedTuple

from PIL import Image

from blicket.perception.pictures import Picture, read_picture, small_jpeg

QUALITY = 85


class Preview(NamedTuple):
    jpeg: bytes
    size: tuple[int, int]
    """The upright original's, in whose pixels boxes are given."""


def preview(picture: Picture, side: int) -> Preview:
    image, size = read_reduced(picture, side)
    return Preview(small_jpeg(image, side, QUALITY), size)


def read_reduced(picture: Picture, side: int) -> tuple[Image.Image, tuple[int, int]]:
    """The upright picture, perhaps scaled down to no less than `side`, and its full size.

    A JPEG file is decoded at up to an eighth of its size, which is several times as fast.
    """
    if isinstance(picture, str | os.PathLike):
        with suppress(Exception), Image.open(picture, formats=["JPEG"]) as jpeg:  # `read_picture` repairs, or says why
            width, height = jpeg.size
            jpeg.draft(None, (side, side))
            if jpeg.width != jpeg.height or width == height:  # or else the sizes could not tell whether it was turned
                upright = read_picture(jpeg)
                return upright, (width, height) if upright.size == jpeg.size else (height, width)
    image = read_picture(picture)
    return image, image.size
