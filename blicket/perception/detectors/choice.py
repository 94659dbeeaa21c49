"""The detector that a user or a stored setting names. Only loading one needs torch."""

from __future__ import annotations

import os
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from blicket.errors import BlicketError
from blicket.perception.detectors.protocol import Detection, Detector, is_exhaustive

if TYPE_CHECKING:
    import torch
    from PIL import Image

Source: TypeAlias = str | Path | Detector
"""A setting that can be stored, a file of Mask R-CNN's weights, or a detector that is ready."""

DETR = "facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
PROPOSALS = "proposals"
SETTINGS = {"detr": DETR, PROPOSALS: PROPOSALS, f"detr+{PROPOSALS}": f"{DETR}+{PROPOSALS}"}


def choose_detector(choice: str | os.PathLike[str] | Detector) -> Source:
    """Nothing is loaded yet."""
    if isinstance(choice, str | os.PathLike):
        if isinstance(choice, str) and (name := "".join(choice.lower().split())) in SETTINGS:
            return SETTINGS[name]
        if os.path.isfile(file := os.path.expanduser(choice)):  # noqa: PTH111, PTH113 (Path's raise for odd names)
            return Path(file).resolve()
    elif callable(choice) and not isinstance(choice, type):
        return Plugged(choice)
    raise BlicketError(
        f'There is no detector "{choice}". Choose {", ".join(SETTINGS)}, a file of Mask R-CNN\'s weights or, '
        "in Python, an object that takes a picture and returns detections."
    )


def detector_name(source: Source) -> str:
    """What tells its results from another's."""
    if isinstance(source, Path):
        return f"{source} of {datetime.fromtimestamp(source.stat().st_mtime, UTC):%F %T.%f}"
    return str(source)


def load_detector(source: Source, device: torch.device) -> Detector:
    if isinstance(source, Path):  # not shared, since the file can change
        from blicket.perception.detectors.mask_rcnn import MaskRcnn

        return MaskRcnn(source, device)
    return _shared(source, device) if isinstance(source, str) else source


@cache
def _shared(setting: str, device: torch.device) -> Detector:
    from blicket.perception.detectors.detr import Detr
    from blicket.perception.detectors.proposals import Together

    if setting == PROPOSALS:
        from blicket.perception.detectors.proposals import Proposals  # SciPy is slow to import

        return Proposals()
    if setting.endswith(f"+{PROPOSALS}"):
        return Together(_shared(setting.removesuffix(f"+{PROPOSALS}"), device), _shared(PROPOSALS, device))
    if "@" not in setting:
        raise BlicketError(f'This knowledge base\'s detector, "{setting}", is not in this Blicket. Upgrade Blicket.')
    return Detr(setting, device)


PLUGGED = "Python's "
"""How such a detector's name begins."""


class Plugged:
    """Checks what it returns, so that a mistake is named here and not met later as a wrong answer."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self.exhaustive = detector, is_exhaustive(detector)

    def __str__(self) -> str:
        return PLUGGED + str(getattr(self._detector, "__qualname__", type(self._detector).__qualname__))

    def __call__(self, image: Image.Image) -> list[Detection]:
        from blicket.perception.boxes import checked_boxes  # which imports torch

        output = self._detector(image.copy())  # it may draw on the picture, or shrink it
        try:
            found = [_plain(*thing) for thing in output]
        except (TypeError, ValueError):
            raise BlicketError(
                f"The detector must return a list of Detection(box, confidence, label), not {output!r:.200}"
            ) from None
        if odd := [thing.confidence for thing in found if not 0 <= thing.confidence <= 1]:
            raise BlicketError(f"The detector's confidences must run from 0 to 1, and one is {odd[0]:g}.")
        try:
            boxes = checked_boxes([thing.box for thing in found], image.size)
        except BlicketError as error:
            raise BlicketError(f"The detector's boxes cannot be used. {error}") from None
        return [thing._replace(box=box) for thing, box in zip(found, boxes, strict=True)]


def _plain(box: Any, confidence: Any, label: Any) -> Detection:
    x0, y0, x1, y1 = map(float, box)
    return Detection((x0, y0, x1, y1), float(confidence), str(label))
