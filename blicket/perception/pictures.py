"""Any ordinary picture as an upright RGB image."""

import os
from typing import TypeAlias

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError

from blicket.errors import BlicketError

Picture: TypeAlias = str | os.PathLike[str] | Image.Image | np.ndarray | torch.Tensor
OVERSHOOT = 0.05  # resampling takes floats a little past black and white


def read_picture(picture: Picture) -> Image.Image:
    if isinstance(picture, np.ndarray | torch.Tensor):
        return _upright_rgb(_from_array(picture))
    try:
        if isinstance(picture, Image.Image):
            name = getattr(picture, "filename", "")
            return _upright_rgb(picture)
        if isinstance(picture, str | os.PathLike):
            name = os.fspath(picture)
            with Image.open(name) as image:
                return _upright_rgb(image)
    except UnidentifiedImageError:
        raise BlicketError(f"{name} is not a picture that can be read. Use JPEG, PNG, WebP or TIFF.") from None
    # Pillow's decoders report damage as any of these.
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise BlicketError(f"Cannot read the picture {name}: {cause}") from None
    raise BlicketError(f"A picture is a path, a PIL image, an array or a tensor, not {type(picture).__name__}.")


def _upright_rgb(image: Image.Image) -> Image.Image:
    if 0 in image.size:
        raise BlicketError("The picture has no pixels.")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to 255 instead of scaling them
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(array: np.ndarray | torch.Tensor) -> Image.Image:
    if isinstance(array, torch.Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    channels = (1, 3, 4)
    if array.ndim == 3 and array.shape[2] not in channels and array.shape[0] in channels:
        array = array.transpose(1, 2, 0)
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in channels)
    if not shaped or array.size == 0 or array.dtype.kind not in "buif":
        raise BlicketError(
            "A picture's array holds numbers in the shape [height, width], [height, width, channels] or "
            f"[channels, height, width], with 1, 3 or 4 channels. This is {array.dtype} {list(array.shape)}."
        )
    pixels = np.rint(array.astype(np.float32) * (255 / _white_level(array))).clip(0, 255).astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _white_level(array: np.ndarray) -> int:
    """The value that stands for white: the first that the type allows and that no pixel exceeds."""
    levels, slack = ((1, 255, 65535), OVERSHOOT) if array.dtype.kind in "bf" else ((255, 65535), 0.0)
    low, high = float(array.min()), float(array.max())
    for level in levels:
        if low >= -slack and high <= (1 + slack) * level:
            return level
    raise BlicketError(
        f"The picture's values run from {low:g} to {high:g}. "
        "Give pixels from 0 to 1, 255 or 65535, without normalisation."
    )
