"""Any ordinary picture as an upright RGB image."""

import io
import math
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from typing import IO, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import torch
from PIL import Image, ImageOps, UnidentifiedImageError
from pillow_heif import register_heif_opener

from blicket.engine.scene import check_size
from blicket.errors import BadPicture, BlicketError

PictureFile: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
Picture: TypeAlias = PictureFile | Image.Image | np.ndarray | torch.Tensor
MAX_PIXELS = 178_956_970  # where Pillow refuses a file, unless the host has told it otherwise
MAX_FILE_BYTES = 2**31  # more than MAX_PIXELS take uncompressed
CHUNK_BYTES = 2**20
BYTES, OPEN_FILE = "<bytes>", "<open file>"  # how messages name a picture that has no path
FORMATS = "JPEG, PNG, HEIC, WebP, TIFF or the like"
OVERSHOOT = 0.05  # resampling takes floats a little past black and white

# A pipe or a socket can be read only once, but a question and its explanation each read the picture.
_stream_contents: WeakKeyDictionary[IO[bytes], bytes] = WeakKeyDictionary()

register_heif_opener()


def read_picture(picture: Picture) -> Image.Image:
    if isinstance(picture, np.ndarray | torch.Tensor):
        return _upright_rgb(_from_array(picture))
    if isinstance(picture, Image.Image):
        with _decoding(name := getattr(picture, "filename", "")):
            return _upright_rgb(picture, name)
    if isinstance(picture, str | os.PathLike):
        with _decoding(name := os.fspath(picture)), Image.open(name) as image:
            return _upright_rgb(image, name)
    if isinstance(picture, bytes | bytearray | memoryview):
        content = bytes(picture)
        if not content:
            raise BadPicture("The picture's bytes are empty.")
        check_length(len(content), BYTES)
        return decode_picture(content, BYTES)
    if callable(getattr(picture, "read", None)):
        name = _file_name(picture)
        with _decoding(name):
            content = _file_content(picture, name)
        return decode_picture(content, name)
    raise BadPicture(
        "A picture is a path, bytes, an open binary file, a PIL image, an array or a tensor, "
        f"not {type(picture).__name__}."
    )


def decode_picture(content: bytes, name: str) -> Image.Image:
    """Decode a picture file's content. `name` is for error messages."""
    with _decoding(name), Image.open(io.BytesIO(content)) as image:
        return _upright_rgb(image, name)


def crop(image: Image.Image, box: Sequence[float]) -> Image.Image:
    x0, y0, x1, y1 = box
    # Warning filters are shared with the thread that decodes ahead, so they are touched only where it matters.
    large = image.width * image.height > (Image.MAX_IMAGE_PIXELS or math.inf)
    try:
        with _no_warnings() if large else nullcontext():
            return image.crop((x0, y0, x1, y1))
    except Image.DecompressionBombError:  # the host has lowered Pillow's limit, and the picture came from no file
        raise _too_large("", 2 * (Image.MAX_IMAGE_PIXELS or 0)) from None


def _file_name(file: IO[bytes]) -> str:
    name = getattr(file, "name", None)
    return os.fspath(name) if name and isinstance(name, str | os.PathLike) else OPEN_FILE


def _file_content(file: IO[bytes], name: str) -> bytes:
    """From the file's position to its end. The position is restored, so the same file can be passed again."""
    if getattr(file, "closed", False):
        raise _error(f"The picture {name} is closed. Pass it while it is open, or pass its path or its bytes.", name)
    is_readable = file.readable() if hasattr(file, "readable") else True
    if not is_readable or isinstance(file.read(0), str):
        problem = "in text mode" if is_readable else "only for writing"
        raise _error(f'The picture {name} is open {problem}. Open it with the mode "rb".', name)
    if not (hasattr(file, "seekable") and file.seekable()):
        return _stream_content(file, name)
    start = file.tell()
    try:
        file.seek(0, os.SEEK_END)
        end = file.tell()
        if end == 0:
            raise _error(f"The picture {name} is empty.", name)
        if start >= end:
            raise _error(f"The picture {name} was already read or written to its end. Call seek(0) on it first.", name)
        check_length(end - start, name)
        file.seek(start)
        return file.read(end - start)
    finally:
        file.seek(start)


def _stream_content(stream: IO[bytes], name: str) -> bytes:
    received = io.BytesIO()
    while chunk := stream.read(CHUNK_BYTES):
        received.write(chunk)
        check_length(received.tell(), name)
    content = received.getvalue()
    with suppress(TypeError):  # not every object can be a weak key
        if content:
            _stream_contents[stream] = content
        else:
            content = _stream_contents.get(stream, b"")
    if not content:
        raise _error(f"The picture {name} is empty, or was already read and is not seekable. Pass its bytes.", name)
    return content


def _error(message: str, name: str) -> BadPicture:
    return BadPicture(message, None if name in ("", BYTES, OPEN_FILE) else name)


def check_length(length: int, name: str) -> None:
    if length > MAX_FILE_BYTES:
        raise _error(f"{name} has more than the {MAX_FILE_BYTES:,} bytes that a picture may have.", name)


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        with _no_warnings():
            yield
    except UnidentifiedImageError:
        raise _error(f"{name} is not a picture that can be read: it is damaged, or not {FORMATS}.", name) from None
    except Image.DecompressionBombError:
        raise _too_large(name, min(MAX_PIXELS, 2 * (Image.MAX_IMAGE_PIXELS or 0))) from None
    except (BlicketError, MemoryError):
        raise
    except Exception as error:  # decoders report damage as errors of many classes, which share no base
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise _error(f"Cannot read the picture {name}: {cause}", name) from None


@contextmanager
def _no_warnings() -> Iterator[None]:
    """Pillow warns of damaged metadata without naming the file, and of a picture's size from half its limit on."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"PIL\.")
        yield


def _too_large(name: str, limit: float = MAX_PIXELS) -> BadPicture:
    picture = f"The picture {name}".rstrip()
    whose = " that PIL.Image.MAX_IMAGE_PIXELS allows here" if limit < MAX_PIXELS else " that a picture may have"
    return _error(f"{picture} has more than the {limit:,.0f} pixels{whose}. Scale it down, or cut it up.", name)


def _upright_rgb(image: Image.Image, name: str = "") -> Image.Image:
    if image.width * image.height > MAX_PIXELS:  # known from the header; turning the picture decodes it
        raise _too_large(name)
    if 0 in image.size:
        raise BadPicture("The picture has no pixels.")
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow would clip deep greys to 255 instead of scaling them
        image = _from_array(np.asarray(image))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _from_array(array: np.ndarray | torch.Tensor) -> Image.Image:
    channels = (1, 3, 4)
    channels_first = array.ndim == 3 and array.shape[2] not in channels and array.shape[0] in channels
    if math.prod(array.shape[1:] if channels_first else array.shape[:2]) > MAX_PIXELS:  # before any copy is made
        raise _too_large("")
    if isinstance(array, torch.Tensor):
        array = (array.float() if array.is_floating_point() else array).numpy(force=True)
    if channels_first:
        array = array.transpose(1, 2, 0)
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in channels)
    if not shaped or array.size == 0 or array.dtype.kind not in "buif":
        raise BadPicture(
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
    raise BadPicture(
        f"The picture's values run from {low:g} to {high:g}. "
        "Give pixels from 0 to 1, 255 or 65535, without normalisation."
    )


Boxes = Sequence[Sequence[float]] | np.ndarray | torch.Tensor


def sides(box: Sequence[float]) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def checked_boxes(boxes: Boxes, size: tuple[int, int]) -> list[tuple[float, ...]]:
    """The boxes, cut to a picture of this width and height."""
    form = "Give boxes as a list of (x0, y0, x1, y1), in pixels"
    try:
        corners = np.array(boxes.tolist() if isinstance(boxes, torch.Tensor) else boxes, float, ndmin=2)
    except (TypeError, ValueError):
        raise BlicketError(f"{form}.") from None
    if corners.size == 0:
        return []
    if corners.shape[1:] != (4,) or not np.isfinite(corners).all():
        raise BlicketError(f"{form}, all finite.")
    check_size(len(corners))
    clipped = [tuple(box) for box in corners.clip(0, size * 2).tolist()]
    for given, box in zip(corners.tolist(), clipped, strict=True):
        if min(sides(box)) < 2:
            raise BlicketError(
                f"The box {given} covers next to nothing of this {size[0]} x {size[1]} picture. "
                "Each of the boxes runs from its top left corner to its bottom right one, in pixels."
            )
    return clipped
