"""Boxes that come from outside."""

from collections.abc import Sequence

import numpy as np
import torch

from blicket.engine.scene import check_size
from blicket.errors import BlicketError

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
