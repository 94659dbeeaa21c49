"""A detector that knows its classes, helped by proposals where the ground is plain."""

import torch
from PIL import Image
from torchvision.ops import box_area, box_iou

from blicket.perception.detectors.protocol import Detection, Detector

INSIDE = 0.7  # of a box's area
SAME = 0.5  # intersection over union


class Together:
    """Proposals miss nothing that lies apart, but cannot part things that touch. A trained detector can."""

    def __init__(self, trained: Detector, proposer: Detector) -> None:
        self._trained, self._proposer = trained, proposer

    def __call__(self, image: Image.Image) -> list[Detection]:
        return merge(self._trained(image), self._proposer(image))


def merge(known: list[Detection], proposed: list[Detection]) -> list[Detection]:
    if not known or not proposed:
        return known or proposed
    ours, theirs = (torch.tensor([thing.box for thing in things]) for things in (known, proposed))
    same, holds, lies_in = box_iou(ours, theirs) >= SAME, _inside(theirs, ours).T, _inside(ours, theirs)
    # A box round several things that lie apart is their tray, or their heap.
    kept = same.any(1) | (holds.sum(1) < 2)
    # A detector that meets a thing outside its classes often boxes a part of it too, under the same name.
    alike = torch.tensor([[one.label == other.label for other in known] for one in known])
    smaller = box_area(ours)[:, None] < box_area(ours)
    kept &= ~(lies_in.any(1) & (_inside(ours, ours) & alike & smaller & kept).any(1))
    explained = ((same | holds | lies_in) & kept[:, None]).any(0)
    return [thing for thing, keep in zip(known + proposed, torch.cat([kept, ~explained]), strict=True) if keep]


def _inside(boxes: torch.Tensor, others: torch.Tensor) -> torch.Tensor:
    """[boxes, others]"""
    starts, ends = torch.maximum(boxes[:, None, :2], others[:, :2]), torch.minimum(boxes[:, None, 2:], others[:, 2:])
    return (ends - starts).clamp(0).prod(-1) >= INSIDE * box_area(boxes)[:, None]
