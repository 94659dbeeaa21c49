"""A picture file's pixels, where `PIL.Image.open` would refuse them or give only a part.

Pillow's switches for such files belong to the whole process, and so to the host. None of them is touched.
"""

import io
import os
import re
import struct
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import numpy as np
from pi_heif import register_heif_opener
from PIL import ExifTags, Image, ImageFile

from blicket.perception.strips import picture_hash
from blicket.perception.tones import eight_bits

MAX_PIXELS = 500_000_000  # phones take 200 million, and cameras that shift their sensor 400 million
PILLOWS_DEFAULT = 89_478_485  # of MAX_IMAGE_PIXELS. It warns above that, and refuses above twice as many.
NATIVE = "L" if sys.byteorder == "little" else "B"
OTHER_ORDER = {"L": "B", "B": "L"}

START_OF_IMAGE, END_OF_IMAGE, START_OF_SCAN = b"\xff\xd8", b"\xff\xd9", b"\xff\xda"
RESTARTS = [bytes([0xFF, code]) for code in range(0xD0, 0xD8)]
FILLER_BYTES = 4096  # more than any group of blocks takes, some of which may lie outside the picture
METADATA = [bytes([0xFF, code]) for code in (*range(0xE0, 0xF0), 0xFE)]  # APP0 to APP15, and COM
EXIF = b"Exif\0\0"
PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"eXIf", b"IDAT")
MAX_PROFILE_BYTES = 2**26
PHOTOMETRIC, WHITE_IS_ZERO = ExifTags.Base.PhotometricInterpretation, 0
PADDING = bytes(256)

register_heif_opener()
_replacing_check = threading.Lock()
if hasattr(os, "register_at_fork"):  # or a decoding process could start with the lock held, and wait for ever
    os.register_at_fork(
        before=_replacing_check.acquire,
        after_in_parent=_replacing_check.release,
        after_in_child=_replacing_check.release,
    )


class TooLarge(Exception):
    """More pixels than `most_pixels`."""


def most_pixels() -> int:
    """Pillow's limit holds only if the host has lowered it."""
    pillows = Image.MAX_IMAGE_PIXELS
    return MAX_PIXELS if pillows is None or pillows >= PILLOWS_DEFAULT else min(MAX_PIXELS, 2 * pillows)


def check_pixels(width: int, height: int) -> None:
    if width * height > most_pixels():
        raise TooLarge


@contextmanager
def own_limit() -> Iterator[None]:
    """On this thread, `check_pixels` stands in for Pillow's check. The host's other threads keep theirs.

    Raising MAX_IMAGE_PIXELS would unguard them, and the formats' classes call the check themselves.
    """
    with _replacing_check:
        pillows, thread = Image._decompression_bomb_check, threading.get_ident()

        def check(size: tuple[int, int], **options: bool) -> None:
            if threading.get_ident() == thread:
                check_pixels(*size)
            else:
                pillows(size, **options)

        Image._decompression_bomb_check = check
        try:
            yield
        finally:
            Image._decompression_bomb_check = pillows


def decode(file: IO[bytes]) -> Image.Image:
    """Loaded, but neither turned nor converted."""
    file = _without_padding(file)
    try:
        return _load(file)
    except (OSError, ValueError, SyntaxError):
        file.seek(0)
        start = file.read(8)
        if start == PNG_SIGNATURE:
            return _bare_png(start + file.read())
        if start.startswith(START_OF_IMAGE) and (image := _repaired_jpeg(start + file.read())):
            return image
        raise


def _without_padding(file: IO[bytes]) -> IO[bytes]:
    """A JPEG whose download was cut off may end in zeros, which would be decoded as its pixels."""
    file.seek(max(0, file.seek(0, io.SEEK_END) - len(PADDING)))
    is_padded = file.read() == PADDING
    file.seek(0)
    if is_padded and file.read(2) == START_OF_IMAGE:
        return io.BytesIO(START_OF_IMAGE + file.read().rstrip(b"\0"))
    return file


def _load(file: IO[bytes]) -> Image.Image:
    image = _open(file)
    if image.mode in ("RGB", "RGBA") and image.tile and _has_16_bits(image):
        return _deep_colour(file, is_managed="icc_profile" in image.info)
    image.load()
    if image.format == "TIFF" and image.mode.startswith("I;16") and image.getexif().get(PHOTOMETRIC) == WHITE_IS_ZERO:
        image.frombytes((~np.asarray(image)).tobytes())  # Pillow does so only for 8 bits
    return image


def _open(file: IO[bytes]) -> ImageFile.ImageFile:
    image = Image.open(file)
    check_pixels(*image.size)
    if image.format == "PPM" and image.tile[0].codec_name == "ppm" and image.tile[0].args == ("RGB", 65535):
        image.tile = [image.tile[0]._replace(codec_name="raw", args="RGB;16B")]  # as a PNG's samples are read
    return image


def _has_16_bits(image: ImageFile.ImageFile) -> bool:
    if image.format == "TIFF":
        return 16 in np.ravel(image.getexif().get(ExifTags.Base.BitsPerSample, 8))
    return image.format in ("PNG", "PPM") and image.tile[0].args in ("RGB;16B", "RGBA;16B", "LA;16B")


def _deep_colour(file: IO[bytes], is_managed: bool) -> Image.Image:
    """Pillow keeps only a sample's high byte, which is nearly empty where a camera fills 10 to 14 of the 16 bits."""
    high = _one_byte(file, low=False)
    if is_managed or max(top for _, top in high.getextrema()[:3]) >= 2**6:  # type: ignore[misc]
        return high
    # libtiff gives no low bytes of a picture that is compressed a colour at a time.
    tags = high.getexif() if high.format == "TIFF" else {}
    has_low = tags.get(ExifTags.Base.PlanarConfiguration) != 2 or high.info["compression"] == "raw"
    samples = np.asarray(high).astype(np.uint16) << 8 | (np.asarray(_one_byte(file, low=True)) if has_low else 255)
    # Opacity may fill all 16 bits, though the colours do not.
    parts = [eight_bits(part) for part in (samples[..., :3], samples[..., 3:]) if part.size]
    high.frombytes(np.concatenate(parts, -1).tobytes())
    return high


def _one_byte(file: IO[bytes], low: bool) -> Image.Image:
    """The picture that the high or the low bytes make. The low ones are read by naming the other byte order."""
    image = _open(file)
    file.seek(0)
    stored = "L" if file.read(2) == b"II" else "B"
    for place, tile in enumerate(image.tile):
        mode, *others = (tile.args,) if isinstance(tile.args, str) else tile.args or ()
        bands, _, form = mode.partition(";")
        order = NATIVE if form == "16N" else stored
        if bands != "LA":
            mode = f"{bands};16{OTHER_ORDER[order] if low else order}"
        elif low:  # it has one order only, but RGBA has as many bytes
            mode = "RGBA"
        image.tile[place] = tile._replace(args=(mode, *others))
    image.load()
    return Image.merge("RGBA", [image.getchannel(band) for band in "GGGA"]) if low and bands == "LA" else image


def _repaired_jpeg(content: bytes) -> Image.Image | None:
    """The picture, if nothing is wrong but its end marker or its EXIF, which Pillow reads as it opens a file."""
    exif, start = b"", len(START_OF_IMAGE)
    while content[start : start + 2] in METADATA and not exif:
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        if content.startswith(EXIF, start + 4):
            exif, content = content[start + 4 : end], content[:start] + content[end:]
        start = end
    with suppress(OSError, ValueError, SyntaxError):
        if image := _whole_jpeg(content):
            image.info["exif"] = exif
            image._exif = None  # Pillow has noted that there is none
            return image
    return None


def _whole_jpeg(content: bytes) -> Image.Image | None:
    """A picture that lacks only its end marker comes out the same whatever is put after its last byte.

    The marker alone would not tell, since libjpeg paints grey all that is missing before it.
    """
    components = len(_open(file := io.BytesIO(content)).getbands())
    first_scan = content.rfind(START_OF_SCAN, 0, file.tell())
    if content.find(END_OF_IMAGE, first_scan) >= 0:
        return _load(file)
    if sum(_scans(content, first_scan)) < 64 * components:
        return None

    def continued(filler: bytes) -> Image.Image:
        rest = b"".join(filler * FILLER_BYTES + marker for marker in [*RESTARTS, END_OF_IMAGE])
        return _load(io.BytesIO(content.rstrip(b"\xff") + rest))

    return image if picture_hash(continued(b"\x00")) == picture_hash(image := continued(b"\xaa")) else None


def _scans(content: bytes, start: int) -> Iterator[int]:
    """For each scan of a JPEG, how many of its components' 64 coefficients get their last bit there."""
    for marker in re.compile(START_OF_SCAN).finditer(content, start):
        with suppress(struct.error):
            length, components = struct.unpack_from(">HB", content, marker.end())
            first, last, bits = struct.unpack_from("3B", content, marker.end() + length - 3)
            yield 0 if bits & 0xF else components * (last - first + 1)


def _bare_png(content: bytes) -> Image.Image:
    """Without its metadata, for which Pillow refuses the whole file if it is damaged or over 1 MB."""
    kept, profile, start = [PNG_SIGNATURE], b"", len(PNG_SIGNATURE)
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        chunk, start = content[start : start + length + 12], start + length + 12
        if kind == b"IEND":
            break
        if kind in PIXEL_CHUNKS:
            kept.append(chunk)
        elif kind == b"iCCP":
            with suppress(zlib.error):
                packed = chunk[8:-4].partition(b"\0")[2][1:]  # after its name and its method of compression
                profile = zlib.decompressobj().decompress(packed, MAX_PROFILE_BYTES)
    image = _load(io.BytesIO(b"".join(kept)))
    image.info["icc_profile"] = profile
    return image
