"""Any ordinary picture as an upright image in sRGB."""

import io
import math
import os
import re
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, TypeAlias, cast
from weakref import WeakKeyDictionary

import numpy as np
import torch
from PIL import ExifTags, Image, UnidentifiedImageError

from blicket.engine.scene_input import MAX_IN_PICTURE, check_size
from blicket.errors import BadPicture, BlicketError
from blicket.perception import decoding, tones
from blicket.perception.raw import decode_raw

PictureFile: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
Picture: TypeAlias = PictureFile | Image.Image | np.ndarray | torch.Tensor
MAX_FILE_BYTES = 2**31  # more than MAX_PIXELS take uncompressed
CHUNK_BYTES = 2**20
CROP_PIXELS = 2**25
BYTES, OPEN_FILE = "<bytes>", "<open file>"  # how messages name a picture that has no path
FORMATS = "JPEG, PNG, HEIC, WebP, TIFF, a raw file or the like"
TURNS = {  # by EXIF's orientation
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# A pipe or a socket can be read only once, but a question and its explanation each read the picture.
_stream_contents: WeakKeyDictionary[IO[bytes], bytes] = WeakKeyDictionary()


def read_picture(picture: Picture) -> Image.Image:
    """The picture in 8-bit sRGB, turned upright by its EXIF orientation, with transparency as white.

    An ICC profile is applied, but HDR is not tone-mapped. Damaged metadata is ignored. A truncated file is an error,
    unless it is a JPEG that was then given an end marker, in which case its missing part is grey.
    """
    if isinstance(picture, np.ndarray | torch.Tensor):
        with _decoding(""):
            return _upright_rgb(_from_array(picture))
    if isinstance(picture, Image.Image):
        with _decoding(getattr(picture, "filename", "")):
            decoding.check_pixels(*picture.size)
            picture.load()
            return _upright_rgb(picture, keep=True)
    if isinstance(picture, str | os.PathLike):
        with _decoding(name := os.fspath(picture)), open(name, "rb") as file:  # noqa: PTH123 (a Path would lose a "./")
            return _decode(file if file.seekable() else io.BytesIO(_stream_content(file, name)))
    if isinstance(picture, bytes | bytearray | memoryview):
        content = bytes(picture)
        if not content:
            raise BadPicture("The picture's bytes are empty.")
        check_length(len(content), name := getattr(picture, "name", None) or BYTES)  # an upload has its file's name
        return decode_picture(content, name)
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
    with _decoding(name):
        return _decode(io.BytesIO(content))


def _decode(file: IO[bytes]) -> Image.Image:
    def decoded() -> Image.Image:
        return _upright_rgb(decode_raw(file) or decoding.decode(file))

    with suppress(Image.DecompressionBombError):
        return decoded()
    with decoding.own_limit():
        return decoded()


def crop(image: Image.Image, box: Sequence[float]) -> Image.Image:
    """For a network or a thumbnail, so a part with more than `CROP_PIXELS` is scaled down."""
    x0, y0, x1, y1 = map(round, box)
    pixels = (x1 - x0) * (y1 - y0)
    if pixels <= min(CROP_PIXELS, Image.MAX_IMAGE_PIXELS or CROP_PIXELS):  # Pillow's `crop` has the limit of its `open`
        return image.crop((x0, y0, x1, y1))
    inside = max(x0, 0), max(y0, 0), min(x1, image.width), min(y1, image.height)
    return image.reduce(math.ceil(math.sqrt(pixels / CROP_PIXELS)), inside)


def small_jpeg(image: Image.Image, longest_side: int, quality: int) -> bytes:
    image = image.resize(size_within(image.size, longest_side), reducing_gap=2)
    image.info.clear()  # pages and knowledge bases get shared, so drop the photograph's metadata
    file = io.BytesIO()
    image.save(file, "JPEG", quality=quality)
    return file.getvalue()


def size_within(size: tuple[int, int], longest_side: int) -> tuple[int, int]:
    """Unlike in Pillow's `thumbnail`, a sliver keeps a row of pixels."""
    width, height = (max(1, round(side * min(1, longest_side / max(size)))) for side in size)
    return width, height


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
def _without_pillows_warnings() -> Iterator[None]:
    """Pillow warns of damaged metadata without naming the file, and of a size from half its limit on.

    `catch_warnings` replaces the host's whole list of filters, and threads that overlap put back the wrong one.
    """
    filters, ignored = cast(list[object], warnings.filters), ("ignore", None, Warning, re.compile(r"PIL\."), 0)
    filters.insert(0, ignored)
    try:
        yield
    finally:
        with suppress(ValueError):  # the host has reset them meanwhile
            filters.remove(ignored)


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        with _without_pillows_warnings():
            yield
    except UnidentifiedImageError:
        raise _error(f"{name} is not a picture that can be read: it is damaged, or not {FORMATS}.", name) from None
    except decoding.TooLarge:
        raise _too_large(name, decoding.most_pixels()) from None
    except Image.DecompressionBombError:  # from loading an image that the caller opened
        raise _too_large(name, 2 * (Image.MAX_IMAGE_PIXELS or 0)) from None
    except (BlicketError, MemoryError):
        raise
    except Exception as error:  # decoders report damage as errors of many classes, which share no base
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())
        raise _error(f"Cannot read the picture {name}: {cause}", name) from None


def _too_large(name: str, limit: int) -> BadPicture:
    picture = f"The picture {name}".rstrip()
    whose = "a picture may have" if limit == decoding.MAX_PIXELS else "PIL.Image.MAX_IMAGE_PIXELS allows here"
    return _error(f"{picture} has more than the {limit:,} pixels that {whose}. Scale it down, or cut it up.", name)


def _upright_rgb(image: Image.Image, keep: bool = False) -> Image.Image:
    """Of a loaded image, without its metadata. Unless it must `keep` the image, it spares a copy by using it up."""
    if 0 in image.size:
        raise BadPicture("The picture has no pixels.")
    turn, profile = TURNS.get(_orientation(image)), tones.profile_of(image)
    # A file's own class may decode again, or hold on to the file.
    image = tones.in_srgb(image.copy() if keep else image._new(image.im), profile)
    image.info = {}
    return image if turn is None else image.transpose(turn)


def _orientation(image: Image.Image) -> int:
    """Pillow's `exif_transpose` writes all tags anew, and fails on any that has the wrong type."""
    with suppress(Exception):  # damaged EXIF raises errors of many classes
        if (orientation := image.getexif().get(ExifTags.Base.Orientation, 0)) in range(1, 9):
            return int(orientation)
    with suppress(struct.error):
        return _damaged_orientation((image.info.get("exif") or b"").removeprefix(decoding.EXIF))
    return 1


def _damaged_orientation(exif: bytes) -> int:
    """Whatever its type. Pillow also drops every tag after one whose value seems to lie past the end."""
    order = "<" if exif.startswith(b"II") else ">"
    (start,) = struct.unpack_from(f"{order}I", exif, 4)
    (count,) = struct.unpack_from(f"{order}H", exif, start)
    for place in range(count):
        tag, value = struct.unpack_from(f"{order}H6x4s", exif, start + 2 + 12 * place)
        if tag == ExifTags.Base.Orientation:
            return next(filter(None, value), 1) & 0xF  # as text, "6" is 0x36
    return 1


def _from_array(array: np.ndarray | torch.Tensor) -> Image.Image:
    channels = (1, 3, 4)
    channels_first = array.ndim == 3 and array.shape[2] not in channels and array.shape[0] in channels
    if array.ndim >= 2:  # before any copy is made
        decoding.check_pixels(*array.shape[1:] if channels_first else array.shape[:2])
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
    pixels = tones.eight_bits(array)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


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
    check_size(len(corners), MAX_IN_PICTURE)
    clipped = [tuple(box) for box in corners.clip(0, size * 2).tolist()]
    for given, box in zip(corners.tolist(), clipped, strict=True):
        if min(sides(box)) < 2:
            raise BlicketError(
                f"The box {given} covers next to nothing of this {size[0]} x {size[1]} picture. "
                "Each of the boxes runs from its top left corner to its bottom right one, in pixels."
            )
    return clipped
