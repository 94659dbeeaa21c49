"""A detector for any things that lie apart on a plain ground, alone or beside a trained detector."""

import numpy as np
import torch
from PIL import Image
from scipy import ndimage  # type: ignore[import-untyped, unused-ignore]
from torchvision.ops import box_area, box_iou

from blicket.engine.scene_input import MAX_IN_PICTURE
from blicket.perception.detectors.protocol import Detection, Detector

SIDE = 512  # pixels; a larger picture is reduced to this, and the lengths below are in it
MIN_SIDE = 16
RIM = 0.06  # of the shorter side: the band round the picture that is taken to be mostly ground
BLUR = 1.0
# The least spread that a ground is credited with, in levels of Y, Cb and Cr. Shadows change the first and hardly
# the others, and so it takes far more brightness than hue to stand out.
LEAST_COLOUR_SPREAD = np.array([14.0, 1.5, 1.5])
LEAST_SLOPE_SPREAD = np.array([0.7, 0.35, 0.35])  # for each pixel
FAINT, CLEAR = 4.0, 8.0  # hysteresis thresholds, in standard deviations
MOST_COLOUR_SPREAD, MOST_SLOPE_SPREAD = np.array([16.0, 3.0, 3.0]), 4.0  # of a ground that is mildly textured
MAX_RIM_COVERED = 0.15
HALO = 0.4  # of a thing's mean contrast
TOUCHING = np.ones((3, 3))
MIN_AREA = 80
SPECK = 0.02  # of the largest thing's area


class Proposals:
    """Whatever differs from the ground in colour, or is enclosed by edges sharper than the ground's own.

    The ground is learned from the picture's rim. Where that is not one even surface, as in most photographs of rooms
    and streets, there are no proposals. Things that touch are one thing.

    A thing is missed if it is narrower than about 9 pixels or 2% of the picture's longer side, or if its area is less
    than `SPECK` of the largest thing's.
    """

    def __call__(self, image: Image.Image) -> list[Detection]:
        scale = min(1, SIDE / max(image.size))
        width, height = (round(side * scale) for side in image.size)
        if min(width, height) < MIN_SIDE:
            return []
        small = image.resize((width, height), Image.Resampling.BILINEAR, reducing_gap=3).convert("YCbCr")
        pixels = ndimage.gaussian_filter(np.asarray(small, np.float32), (BLUR, BLUR, 0))
        band = max(2, round(RIM * min(width, height)))
        rim = np.pad(np.zeros((height - 2 * band, width - 2 * band), bool), band, constant_values=True)

        colours = pixels - _background(pixels, rim)
        slopes = np.gradient(pixels, axis=(0, 1))
        grain = max(_spread(slope[rim]).max() for slope in slopes)
        if grain > MOST_SLOPE_SPREAD or (_spread(colours[rim]) > MOST_COLOUR_SPREAD).any():
            return []
        edges = np.hypot(*(_z_distance(slope, rim, LEAST_SLOPE_SPREAD) for slope in slopes))
        contrast = np.maximum(_z_distance(colours, rim, LEAST_COLOUR_SPREAD), edges)
        things = ndimage.binary_propagation(contrast > CLEAR, mask=contrast > FAINT)
        if things[rim].mean() > MAX_RIM_COVERED:
            return []
        return _detections(_without_halos(things, contrast), contrast, image.size)


def _background(pixels: np.ndarray, rim: np.ndarray) -> np.ndarray:
    """[height, width, 3]: a quadratic surface through the rim, which follows uneven light and ignores things."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in rim.shape), indexing="ij")
    terms = np.stack([np.ones_like(x), x, y, x * y, x * x, y * y], -1)
    places, colours = terms[rim][::7], pixels[rim][::7]
    misfit = colours - np.median(colours, 0)
    for _ in range(5):
        weights = 1 / (1 + np.square(misfit / (2 * _spread(misfit) + 1)).sum(-1, keepdims=True))
        surface = np.linalg.lstsq(places * weights, colours * weights)[0]
        misfit = colours - places @ surface
    return terms @ surface


def _spread(values: np.ndarray) -> np.ndarray:
    """[samples, 3] about 0, to [3]: a robust standard deviation, from the median absolute deviation."""
    return 1.48 * np.median(np.abs(values), 0)


def _z_distance(values: np.ndarray, rim: np.ndarray, least: np.ndarray) -> np.ndarray:
    """[height, width, 3] to [height, width]: the distance from 0, in units of the spread on the rim."""
    return np.linalg.norm(values / np.hypot(_spread(values[rim]), least), axis=-1)


def _without_halos(things: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """Blur and shadow round a vivid thing are faint beside it, and would join it to its neighbours."""
    labels, count = ndimage.label(things, TOUCHING)
    floors = HALO * ndimage.mean(contrast, labels, np.arange(count + 1))
    return ndimage.binary_fill_holes(things & (contrast > floors[labels]))


def _detections(things: np.ndarray, contrast: np.ndarray, size: tuple[int, int]) -> list[Detection]:
    labels, count = ndimage.label(things, TOUCHING)
    areas = np.bincount(labels.ravel(), minlength=count + 1)[1:]
    spans, found = ndimage.find_objects(labels), []
    for index in np.argsort(-areas, kind="stable")[:MAX_IN_PICTURE]:
        if areas[index] >= max(MIN_AREA, SPECK * areas.max()):
            rows, columns = spans[index]
            corners = np.array([[columns.start, rows.start], [columns.stop, rows.stop]]) / things.shape[::-1] * size
            strength = np.quantile(contrast[rows, columns][labels[rows, columns] == index + 1], 0.9)
            found.append(Detection(tuple(corners.ravel().tolist()), float(strength / (strength + FAINT / 2))))
    return found


INSIDE = 0.7  # of a box's area
SAME = 0.5  # intersection over union


class Combined:
    """A trained detector, which can separate objects that touch, with proposals for those outside its classes."""

    def __init__(self, trained: Detector, proposer: Detector) -> None:
        self.trained, self.proposer = trained, proposer

    def __call__(self, image: Image.Image) -> list[Detection]:
        return merge(self.trained(image), self.proposer(image))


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
