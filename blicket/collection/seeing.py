"""Decoding and encoding many picture files, a batch at a time."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from blicket.collection.shards import Stamp
from blicket.collection.walking import cannot_read
from blicket.common.lazy import lazy_imports
from blicket.errors import BadPicture, BlicketError, attempt

with lazy_imports(__name__):
    from blicket.perception import pictures

if TYPE_CHECKING:
    from PIL import Image

    from blicket.engine.scene import PictureScene
    from blicket.perception.scenes import Perception

BATCH_PICTURES, BATCH_BYTES = 8, 2**25
PREFETCH = 2  # decoded pictures


class File(NamedTuple):
    path: Path
    name: str
    stamp: Stamp


class Unreachable(BadPicture):
    """The file could not be opened. That may be temporary, so the index does not record it as broken."""


Outcomes: TypeAlias = "dict[File, PictureScene | BlicketError]"
"""Of one batch."""
EncodeFiles = Callable[[Sequence[File]], Iterator[Outcomes]]
"""Gives each file's outcome once, in any order."""


def see_files(perception: Perception, files: Sequence[File], thumbnails: bool = False) -> Iterator[Outcomes]:
    images = decoded(files)
    for batch in batched(files):
        yield dict(zip(batch, see_batch(perception, islice(images, len(batch)), thumbnails), strict=True))


def see_batch(
    perception: Perception, images: Iterable[Image.Image | BlicketError], thumbnails: bool = False
) -> list[PictureScene | BlicketError]:
    errors: list[BlicketError | None] = []

    def readable() -> Iterator[Image.Image]:
        for image in images:
            errors.append(image if isinstance(image, BlicketError) else None)
            if not isinstance(image, BlicketError):
                yield image

    scenes = iter(perception.see_all(readable(), thumbnails))
    return [error or next(scenes) for error in errors]


def batched(files: Iterable[File]) -> Iterator[list[File]]:
    """A cluster gets the same batches as one machine, so that even their rounding agrees."""
    batch: list[File] = []
    for file in files:
        batch.append(file)
        if len(batch) == BATCH_PICTURES or sum(member.stamp.size for member in batch) >= BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def decoded(files: Sequence[File]) -> Iterator[Image.Image | BlicketError]:
    """The files' pictures, in order. A thread decodes the next few meanwhile."""

    def decode(file: File) -> Image.Image | BlicketError:
        return attempt(lambda: pictures.decode_picture(content_of(file), str(file.path)))

    with ThreadPoolExecutor(1) as thread:
        jobs = (thread.submit(decode, file) for file in files)
        started = deque(islice(jobs, PREFETCH))
        while started:
            image = started.popleft().result()
            started.extend(islice(jobs, 1))
            yield image


def content_of(file: File) -> bytes:
    pictures.check_length(file.stamp.size, str(file.path))
    try:
        return file.path.read_bytes()
    except OSError as error:
        raise Unreachable(cannot_read(file.path, error), file.path) from None
