"""Where a page draws boxes and their numbers, in units of which the picture's longer side has SIDE."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from blicket.answers.grounds import Backdrop
from blicket.answers.records import Box
from blicket.ontology.examples import Pair

if TYPE_CHECKING:
    from blicket.perception.pictures import Picture

SIDE = 1000
LARGEST_TYPE, SMALLEST_TYPE = 28, 9
CROWD = 20  # objects, past which their numbers shrink


class Frame(NamedTuple):
    x: float
    y: float
    width: float
    height: float


class Figure(NamedTuple):
    width: float
    height: float
    frames: list[Frame]
    type_size: float
    jpeg: bytes | None = None
    note: str | None = None

    def label(self, number: int, letters: int) -> Frame:
        """Over the object's top left corner, and within the picture."""
        frame, width, height = self.frames[number], self.type_size * (0.62 * letters + 0.5), self.type_size * 1.25
        x, y = max(0, min(frame.x, self.width - width)), max(0, frame.y - height)
        return Frame(*(round(length, 1) for length in (x, y, width, height)))


def figure(boxes: Sequence[Box], backdrop: Backdrop | None, picture: Picture | None) -> Figure:
    """An answer that was copied field by field has its boxes, but no backdrop."""
    from blicket.answers.backdrops import drawn, given  # an answer about words needs no torch

    if picture is not None and not (backdrop and backdrop.file and backdrop.stamp is None):  # a pipe is read once
        backdrop = given(picture, backdrop)
    if backdrop is None:
        return _framed(boxes, (max(box[2] for box in boxes), max(box[3] for box in boxes)))
    jpeg, note = drawn(backdrop, boxes)
    return _framed(boxes, backdrop.size)._replace(jpeg=jpeg, note=note)


def sketch(pair: Pair) -> Figure:
    """The two boxes alone."""
    boxes = pair.subject, pair.anchor
    x0, y0, x1, y1 = (pick(box[side] for box in boxes) for side, pick in enumerate((min, min, max, max)))
    return _framed([(box[0] - x0, box[1] - y0, box[2] - x0, box[3] - y0) for box in boxes], (x1 - x0, y1 - y0))


def _framed(boxes: Sequence[Box], size: tuple[float, float]) -> Figure:
    def scaled(*lengths: float) -> list[float]:
        return [round(length * SIDE / max(size), 1) for length in lengths]

    frames = [Frame(*scaled(x0, y0, x1 - x0, y1 - y0)) for x0, y0, x1, y1 in boxes]
    width, height = scaled(*size)
    return Figure(
        width, height, frames, max(SMALLEST_TYPE, round(LARGEST_TYPE * (CROWD / max(CROWD, len(boxes))) ** 0.4))
    )
