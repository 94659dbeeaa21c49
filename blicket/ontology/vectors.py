"""How a vector is stored: as 32-bit floats, followed by their checksum."""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING

from blicket.errors import DamagedKnowledgeBase

if TYPE_CHECKING:
    import numpy as np

VECTOR, NUMBER_BYTES, CHECKSUM_BYTES = "<f4", 4, 5


def packed(vector: np.ndarray) -> bytes:
    """A vector as it is stored."""
    return with_checksum(vector.astype(VECTOR).tobytes())


def with_checksum(numbers: bytes) -> bytes:
    """The checksum has an odd length, which tells it from the last number of a vector that an older format stored."""
    return numbers + zlib.crc32(numbers).to_bytes(CHECKSUM_BYTES, "little")


def vector_size(length: int) -> int:
    """How many numbers a stored vector of so many bytes has."""
    return (length - CHECKSUM_BYTES if length % NUMBER_BYTES else length) // NUMBER_BYTES


def is_intact(blob: bytes) -> bool:
    return len(blob) % NUMBER_BYTES == 0 or blob == with_checksum(blob[:-CHECKSUM_BYTES])


def vectors(blobs: list[bytes]) -> list[np.ndarray]:
    import numpy as np  # only now, since it would double a light command's time

    if not all(map(is_intact, blobs)):
        raise DamagedKnowledgeBase("A vector in the knowledge base is damaged. `blicket check` says which.", None)
    return [np.frombuffer(blob, VECTOR, vector_size(len(blob))) for blob in blobs]
