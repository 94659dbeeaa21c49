"""What a detector is."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from PIL import Image


class Detection(NamedTuple):
    box: tuple[float, ...]
    """(x0, y0, x1, y1) in the picture's pixels."""
    confidence: float = 1.0
    """That something is there, from 0 to 1."""
    label: str = ""
    """The detector's own class, where it has classes."""


class Detector(Protocol):
    """Finds the objects in an upright RGB picture.

    Where it finds none, the whole picture is the one object: it may be a close-up, or of something that the
    detector does not know. A detector that knows all that its pictures can hold has an attribute
    `exhaustive = True`, and then the scene is empty.

    The boxes are clipped to the picture. The confidences help to choose the object that "this" points at.

    Example:
        def halves(image):
            width, height = image.size
            return [Detection((0, 0, width / 2, height)), Detection((width / 2, 0, width, height))]
    """

    def __call__(self, image: "Image.Image", /) -> list[Detection]: ...


def is_exhaustive(detector: Detector) -> bool:
    return bool(getattr(detector, "exhaustive", False))
