"""What an encoder is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image

BATCH = 16  # crops

Item = TypeVar("Item")
Boxed: TypeAlias = "tuple[Image.Image, Sequence[Sequence[float]]]"
"""An upright RGB picture, and boxes in its pixels."""


class EncoderLike(Protocol):
    """All that an encoder of one's own must have.

    Example:
        class MeanColour:
            name = "mean colour"

            def __call__(self, image, boxes):
                return [np.mean(image.crop(box), (0, 1)) for box in boxes]
    """

    @property
    def name(self) -> str:
        """A knowledge base stores it. Change it whenever the features change."""

    def __call__(self, image: Image.Image, boxes: Any, /) -> Any:
        """Features [boxes, dim], as a tensor or an array of any scale and dtype.

        Args:
            image: An upright RGB picture.
            boxes: A list of one or more (x0, y0, x1, y1), in its pixels.
        """


class Encoder(ABC):
    """An encoder as a model uses it: on many pictures at once, in single precision."""

    fingerprint: str
    """Features can be compared only if this is the same."""

    @property
    def name(self) -> str:
        return self.fingerprint

    def __call__(self, image: Image.Image, boxes: Sequence[Sequence[float]], /) -> np.ndarray:
        """[boxes, features]"""
        return self.encode_pictures([(image, boxes)])

    @abstractmethod
    def encode_pictures(self, pictures: Iterable[Boxed]) -> np.ndarray:
        """[boxes, features], the pictures' end to end. They share batches, but are held only one at a time."""


def batches(crops: Iterable[Item]) -> Iterator[list[Item]]:
    waiting = iter(crops)
    return iter(lambda: [*islice(waiting, BATCH)], [])
