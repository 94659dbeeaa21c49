"""The detector that a user or a stored setting names. Only loading one needs torch."""

from __future__ import annotations

import os
import sys
import uuid
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from blicket.common.lazy import lazy_imports
from blicket.common.once import once
from blicket.errors import BlicketError, MissingPart
from blicket.perception.detectors.protocol import Detection, Detector, is_exhaustive

with lazy_imports(__name__):
    from blicket.perception import pictures
    from blicket.perception.detectors import detr, mask_rcnn, proposals

if TYPE_CHECKING:
    import torch
    from PIL import Image

Source: TypeAlias = str | Path | Detector
"""A setting that can be stored, a file of Mask R-CNN's weights, or a detector that is ready."""

DETR = "facebook/detr-resnet-50@1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"
PROPOSALS = "proposals"
WHOLE_PICTURES = "whole pictures"
"""No detector but for things that lie apart on a plain ground. A model that knows names sorts folders so."""
SETTINGS = {"detr": DETR, PROPOSALS: PROPOSALS, f"detr+{PROPOSALS}": f"{DETR}+{PROPOSALS}"}
CUSTOM_PREFIX = "Python's "
"""How the stored name of a user's own part begins."""
SERIAL_MARK = " #"
"""In an index's name for a detector that has none of its own, before what tells it from all others."""


def choose_detector(choice: str | os.PathLike[str] | Detector) -> Source:
    """Nothing is loaded yet."""
    if isinstance(choice, str | os.PathLike):
        if isinstance(choice, str) and (name := "".join(choice.lower().split())) in SETTINGS:
            return SETTINGS[name]
        if os.path.isfile(file := os.path.expanduser(choice)):  # noqa: PTH111, PTH113 (Path's raise for odd names)
            return Path(file).resolve()
    elif isinstance(choice, type):
        raise BlicketError(
            f'There is no detector "{choice.__name__}", only a class. Pass an instance, `{choice.__name__}(...)`, '
            f"or choose {', '.join(SETTINGS)}."
        )
    elif callable(choice):
        return CheckedDetector(choice)
    raise BlicketError(
        f'There is no detector "{choice}". Choose {", ".join(SETTINGS)}, a file of Mask R-CNN\'s weights or, '
        "in Python, an object that takes a picture and returns detections."
    )


def detector_name(source: Source) -> str:
    """Identifies the detector, so that an index can tell when it has changed."""
    if isinstance(source, Path):
        return f"{source} of {datetime.fromtimestamp(source.stat().st_mtime, UTC):%F %T.%f}"
    if isinstance(source, CheckedDetector) and source.serial:
        return f"{source}{SERIAL_MARK}{source.serial}"
    return str(source)


def load_detector(source: Source, device: torch.device) -> Detector:
    if isinstance(source, Path):  # not shared, since the file can change
        return mask_rcnn.MaskRcnn(source, device)
    return _shared(source, device) if isinstance(source, str) else source


@once
def _shared(setting: str, device: torch.device) -> Detector:
    if setting.startswith(CUSTOM_PREFIX):
        raise MissingPart.not_given("detector", setting.removeprefix(CUSTOM_PREFIX).rpartition(".")[2])
    if setting == PROPOSALS:
        return proposals.Proposals()
    if setting.endswith(f"+{PROPOSALS}"):
        return proposals.Combined(_shared(setting.removesuffix(f"+{PROPOSALS}"), device), _shared(PROPOSALS, device))
    if "@" not in setting:
        raise BlicketError(f'This knowledge base\'s detector, "{setting}", is not in this Blicket. Upgrade Blicket.')
    return detr.Detr(setting, device)


class CheckedDetector:
    """Wraps a user's detector and validates its output, so that a mistake gives an error and not a wrong answer."""

    def __init__(self, detector: Detector) -> None:
        self._detector, self.exhaustive = detector, is_exhaustive(detector)
        self.serial = None if _has_name(detector) else uuid.uuid4().hex[:12]

    def __str__(self) -> str:
        return CUSTOM_PREFIX + _name(self._detector)

    def __call__(self, image: Image.Image) -> list[Detection]:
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
            boxes = pictures.checked_boxes([thing.box for thing in found], image.size)
        except BlicketError as error:
            raise BlicketError(f"The detector's boxes cannot be used. {error}") from None
        return [thing._replace(box=box) for thing, box in zip(found, boxes, strict=True)]


def _name(detector: Detector) -> str:
    """Its `name`, or else its function's or its class's."""
    name = getattr(detector, "name", None)
    return name if isinstance(name, str) else str(getattr(detector, "__qualname__", type(detector).__qualname__))


def _has_name(detector: Detector) -> bool:
    """All lambdas share one, and so do all instances of a standard class such as `functools.partial`."""
    name, kind = _name(detector), type(detector)
    is_standard = name == kind.__qualname__ and kind.__module__.partition(".")[0] in sys.stdlib_module_names
    return not (is_standard or name.endswith("<lambda>"))


def _plain(box: Any, confidence: Any, label: Any) -> Detection:
    x0, y0, x1, y1 = map(float, box)
    return Detection((x0, y0, x1, y1), float(confidence), str(label))
