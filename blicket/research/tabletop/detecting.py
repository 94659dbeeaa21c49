"""Training the tabletop detector. It learns from boxes and masks only, without class labels."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torchvision.ops import distance_box_iou_loss

from blicket.perception.detectors.tabletop import CELL, TabletopDetector
from blicket.perception.pictures import read_picture
from blicket.perception.pretrained import as_batch
from blicket.research.checkpoints import Stages
from blicket.research.datasets.tabletop.shots import Shot
from blicket.research.tabletop.augmentation import degraded, reshaped

STEPS, WINDOWS, LEARNING_RATE = 12_000, 8, 4e-3
WINDOW = (192, 160)  # pixels. Most of a picture is empty table, so crops around objects train faster.
ZOOM = 0.2  # the largest log scale factor
ANYWHERE, RESHAPED, FRAMED, BLANK = 0.15, 0.35, 0.08, 0.02  # shares of the windows; reshaping often fails
WIDEST_FRAME = 64  # pixels
CACHED = 2500  # pictures cached in memory

Window = tuple[Tensor, Tensor, Tensor]


class Windows:
    """Random training crops: the pixels [3, height, width], and each cell's target box and weight."""

    def __init__(self, groups: Sequence[Sequence[Shot]]) -> None:
        """Groups are sampled by the square root of their size, so that a few official pictures still matter."""
        self._groups = groups
        self._shares = np.sqrt([*map(len, groups)])
        self._load: Callable[[Shot], tuple[Image.Image, Image.Image, np.ndarray]] = lru_cache(CACHED)(_load)

    def draw(self, random: np.random.Generator) -> Window:
        group = self._groups[random.choice(len(self._groups), p=self._shares / self._shares.sum())]
        shot = group[int(random.integers(len(group)))]
        image, mask, sampling_weights = self._load(shot)
        boxes, size = np.array([[0, 0, 1, 1], *shot.boxes]), np.array(WINDOW) * np.exp(random.uniform(-ZOOM, ZOOM))
        centre = random.uniform(0, image.size)
        if len(sampling_weights) and random.random() > ANYWHERE:
            chosen = boxes[1 + random.choice(len(sampling_weights), p=sampling_weights / sampling_weights.sum())]
            number = 1 + random.choice(len(sampling_weights))  # uniformly, since an occluded object cannot be reshaped
            if random.random() < RESHAPED and (changed := reshaped(image, mask, number, random)):
                image, mask, boxes[number] = changed
                chosen = boxes[number]
            centre = (chosen[:2] + chosen[2:]) / 2 + random.uniform(-size / 3, size / 3)
        corner = (centre - size / 2).clip(0, image.size - size)
        extent = (*corner, *np.minimum(corner + size, image.size))
        image = degraded(image.resize(WINDOW, Image.Resampling.BILINEAR, extent), random)
        cells = np.array(mask.resize((WINDOW[0] // CELL, WINDOW[1] // CELL), Image.Resampling.NEAREST, extent))
        boxes = (boxes - np.tile(corner, 2)) * WINDOW[0] / size[0]
        if random.random() < 0.5:
            image, cells = image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), cells[:, ::-1]
            boxes[:, [0, 2]] = WINDOW[0] - boxes[:, [2, 0]]
        if random.random() < FRAMED:
            image, cells = _framed(image, cells, random)
        if random.random() < BLANK:
            image, cells = Image.new("RGB", WINDOW, tuple(random.integers(256, size=3).tolist())), np.zeros_like(cells)
            image = image.convert("L").point(lambda level: 2 * level - 128) if random.random() < 0.5 else image
        pixels = as_batch([image.convert("RGB")], WINDOW)[0]
        light = random.uniform(0.8, 1.25) * pixels + torch.randn(3, 1, 1) / 20 + random.normal(0, 0.2)
        # Weight cells by inverse area, so that small and occluded objects count too.
        weights = np.where(cells > 0, np.bincount(cells.ravel()).clip(min=8)[cells] ** -0.75, 0)
        noisy = light + torch.randn_like(light) * random.uniform(0, 0.2) ** 2
        return noisy, torch.from_numpy(boxes[cells]).float(), torch.from_numpy(weights).float()


def _framed(image: Image.Image, cells: np.ndarray, random: np.random.Generator) -> tuple[Image.Image, np.ndarray]:
    """With a border on some of its sides, as in a screenshot or a paper's figure."""
    left, top, right, bottom = (WIDEST_FRAME ** random.random() * random.integers(2, size=4)).astype(int).tolist()
    colour = [(255, 255, 255), (0, 0, 0), tuple(random.integers(256, size=3).tolist())][random.integers(3)]
    inside = ImageOps.crop(image, (left, top, right, bottom))
    shown = ImageOps.expand(Image.new("1", inside.size, 1), (left, top, right, bottom)).resize(cells.shape[::-1])
    return ImageOps.expand(inside, (left, top, right, bottom), colour), cells * np.array(shown)


def _load(shot: Shot) -> tuple[Image.Image, Image.Image, np.ndarray]:
    """The picture, its mask, and each object's sampling weight, which is higher the less of its box is visible."""
    mask, boxes = shot.mask(), np.reshape(shot.boxes, (-1, 2, 2))
    seen = np.bincount(mask.ravel(), minlength=len(boxes) + 1)[1:]
    return read_picture(shot.picture), Image.fromarray(mask), (np.diff(boxes, axis=1).prod((1, 2)) / (seen + 50)) ** 1.5


def train_detector(detector: TabletopDetector, groups: Sequence[Sequence[Shot]], stages: Stages, steps: int) -> None:
    windows = Windows(groups)
    stages.fit("detector", {detector: LEARNING_RATE}, lambda _, random: _loss(detector, windows, random), steps)


def _loss(detector: TabletopDetector, windows: Windows, random: np.random.Generator) -> Tensor:
    device = next(detector.parameters()).device
    drawn = zip(*(windows.draw(random) for _ in range(WINDOWS)), strict=True)
    pixels, boxes, weights = (torch.stack(part).to(device) for part in drawn)
    votes, shown = detector.vote(pixels), weights > 0
    presence = binary_cross_entropy_with_logits(votes.presence, shown.float(), 1 + 20 * weights)
    box_loss = distance_box_iou_loss(votes.boxes[shown], boxes[shown])
    quality = binary_cross_entropy_with_logits(
        votes.quality[shown], (1 - box_loss.detach()).clamp(0, 1), reduction="none"
    )
    return 3 * presence + (2 * box_loss + quality) @ weights[shown] / weights.sum().clamp(min=1)
