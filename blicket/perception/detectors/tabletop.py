"""The detector for objects on a table: a small network, each of whose cells votes for the box of what it shows.

Votes that agree make an object, and their cells its mask. So it also finds objects that are mostly hidden, and shapes
that it never saw.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor, nn
from torch.nn.functional import interpolate

from blicket.common.lazy import lazy_imports
from blicket.errors import NoTabletop
from blicket.perception.detectors.protocol import Detection

with lazy_imports(__name__):
    from torchvision import ops

    from blicket.perception import pretrained

SIDE = 480  # a picture's longer side is brought to this, and the lengths below are in it
CELL, COARSEST = 4, 16  # pixels
REACH = 32  # pixels from a cell to a box's side, for an output of 1
AGREEMENT, DUPLICATE = 0.5, 0.75  # the overlaps of two votes that back each other, and of two that are one
MIN_SUPPORT = 1.75  # votes, each counted by its weight. CLEVR shows 200 pixels of every object, which is 12 cells.
SAME_OBJECT = 0.25  # the overlap of a user's box with the one that is found there

BUNDLED = "5080b48f7b44a978"  # the digest of the detector that the limits below were measured for
BLANK = 4  # levels, between a blank picture's darkest and brightest cells
EVEN, GRAY, LEVELS = 6, 16, (70, 170)  # the ground's range among neighbours and among channels, and its brightness
MIN_GROUND = 0.35  # of the picture. Tabletops have about half or more, and few photographs a quarter.
MIN_QUALITY = 0.75  # the votes' mean. It is 0.83 or more on tabletops, and up to 0.69 on photographs.


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Sequential):
    def forward(self, maps: Tensor) -> Tensor:
        return torch.add(maps, super().forward(maps))


class Votes(NamedTuple):
    """For each cell [..., rows, columns]."""

    presence: Tensor
    """The log odds that it shows an object."""
    quality: Tensor
    """The log odds of its box's overlap with the true one."""
    boxes: Tensor
    """[..., 4]: that object's whole box, with what others hide."""


class Found(NamedTuple):
    boxes: Tensor
    """[objects, 4], in the picture's pixels."""
    support: Tensor
    """[objects]"""
    masks: Tensor
    """[objects, rows, columns]: how surely each cell shows the object."""


class _Outlined(tuple[float, ...]):
    """A box that was found here. It brings its mask to `outline`, so that the network need not run again."""

    mask: Tensor


class TabletopDetector(nn.Module):
    """It knows no classes. Since any visible part can vote, it finds what is mostly hidden, and rings too."""

    exhaustive = True

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(3, 16, 2), _layer(16, 32, 2))
        self.middle = nn.Sequential(_layer(32, 48, 2), _Residual(_layer(48, 48), _layer(48, 48)))
        self.coarse = nn.Sequential(
            _layer(48, 80, 2),
            *(_Residual(_layer(80, 80, dilation=dilation), _layer(80, 80)) for dilation in (1, 2)),
            nn.Conv2d(80, 48, 1),
        )
        self.middle_again = nn.Sequential(_Residual(_layer(48, 48), _layer(48, 48)), nn.Conv2d(48, 32, 1))
        self.fine_again = nn.Sequential(_Residual(_layer(32, 32)), nn.Conv2d(32, 6, 1))

    def vote(self, pixels: Tensor) -> Votes:
        """`pixels` is [pictures, 3, height, width], in multiples of COARSEST."""
        fine = self.fine(pixels.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        middle = self.middle_again(middle + interpolate(self.coarse(middle), scale_factor=2))
        outputs = self.fine_again(fine + interpolate(middle, scale_factor=2)).permute(0, 2, 3, 1)
        axes = ((torch.arange(count, device=pixels.device) + 0.5) * CELL for count in outputs.shape[2:0:-1])
        centres = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1) + REACH * outputs[..., 2:4]
        halves = REACH * outputs[..., 4:].clamp(-4, 4).exp()
        return Votes(outputs[..., 0], outputs[..., 1], torch.cat([centres - halves, centres + halves], -1))

    def check(self, image: Image.Image) -> None:
        """Raises if the picture lacks the gray ground, and the network is also unsure of what it shows.

        A detector that a user trained may know another ground, so it refuses nothing.
        """
        if _ground_share(cells := _cells(image)) >= MIN_GROUND or _is_blank(cells) or self._digest() != BUNDLED:
            return
        presence, quality, _ = self._votes(image)
        if not (presence > 0).any() or quality[presence > 0].sigmoid().mean() < MIN_QUALITY:
            raise NoTabletop

    def forward(self, image: Image.Image, /) -> list[Detection]:
        if _is_blank(_cells(image)):
            return []
        self.check(image)
        boxes, support, masks = self._find(image)
        outlined = [*map(_Outlined, boxes.tolist())]
        for box, mask in zip(outlined, masks, strict=True):
            box.mask = mask
        return [*map(Detection, outlined, (1 - 0.5 ** (support / MIN_SUPPORT)).tolist())]

    def outline(self, image: Image.Image, boxes: Sequence[Sequence[float]]) -> tuple[Tensor, Tensor]:
        """The tight box [boxes, 4] and the mask [boxes, rows, columns] of the object that each box is round.

        Where no object is found, they are the box itself.
        """
        given = torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4)
        if boxes and len(known := [box.mask for box in boxes if isinstance(box, _Outlined)]) == len(boxes):
            return given, torch.stack(known)
        found = self._find(image)
        rows, columns = ((torch.arange(count) + 0.5) / count for count in found.masks.shape[1:])
        x0, y0, x1, y1 = (given / torch.tensor(image.size * 2)).T[..., None]
        masks = (((y0 <= rows) & (rows <= y1))[:, :, None] & ((x0 <= columns) & (columns <= x1))[:, None]).float()
        overlaps = ops.box_iou(given, found.boxes)
        while overlaps.numel() and overlaps.max() > SAME_OBJECT:
            number, match = divmod(int(overlaps.argmax()), len(found.boxes))
            given[number], masks[number] = found.boxes[match], found.masks[match]
            overlaps[number], overlaps[:, match] = 0, 0
        return given, masks

    def _digest(self) -> str:
        """Of the first layer's weights, which any training changes."""
        return hashlib.sha256(next(self.parameters()).numpy(force=True).tobytes()).hexdigest()[:16]

    @torch.no_grad()
    def _votes(self, image: Image.Image) -> Votes:
        device = next(self.parameters()).device
        with pretrained.full_precision(device):
            votes = self.vote(pretrained.as_batch([image], working_size(image)).to(device))
        return Votes(*(part[0].cpu() for part in votes))

    def _find(self, image: Image.Image) -> Found:
        size, (presence, quality, votes) = working_size(image), self._votes(image)
        voting = presence > 0
        votes, weights = votes[voting], (presence.sigmoid() * quality.sigmoid() ** 2)[voting]
        with pretrained.full_precision(votes.device):
            boxes, support = _elect(votes, weights)
        masks = torch.zeros(len(boxes), *voting.shape)
        if len(boxes):
            overlaps = ops.box_iou(boxes, votes)
            masks[:, voting] = (overlaps == overlaps.amax(0)) * overlaps * presence[voting].sigmoid()
        limits = torch.tensor(image.size * 2)
        return Found((boxes / torch.tensor(size * 2)).clamp(0, 1) * limits, support, masks)


def working_size(image: Image.Image) -> tuple[int, int]:
    width, height = (COARSEST * max(1, round(side * SIDE / max(image.size) / COARSEST)) for side in image.size)
    return width, height


def _cells(image: Image.Image) -> Image.Image:
    """Each cell's mean colour, in which a renderer's noise evens out."""
    width, height = working_size(image)
    return image.resize((width // CELL, height // CELL), Image.Resampling.BOX)


def _is_blank(cells: Image.Image) -> bool:
    return bool(np.ptp(np.asarray(cells), (0, 1)).max() <= BLANK)


def _ground_share(cells: Image.Image) -> float:
    """How much of the picture is an even middle gray."""
    levels = cells.convert("L")
    darkest, brightest = (np.asarray(levels.filter(rank(3))) for rank in (ImageFilter.MinFilter, ImageFilter.MaxFilter))
    is_gray = (np.ptp(np.asarray(cells), -1) < GRAY) & (darkest > LEVELS[0]) & (brightest < LEVELS[1])
    return float(np.mean(is_gray & (brightest - darkest < EVEN)))


def _elect(votes: Tensor, weights: Tensor) -> tuple[Tensor, Tensor]:
    """Votes [cells, 4] to boxes [objects, 4] and their support. The best supported takes its voters, and so on."""
    candidates = votes[ops.nms(votes, weights, DUPLICATE)]
    overlaps = ops.box_iou(candidates, votes)
    backing = (overlaps > AGREEMENT) * overlaps * weights
    boxes, supports = [votes[:0]], []
    while len(backing) and (support := backing.sum(1)).max() >= MIN_SUPPORT:
        shares = backing[support.argmax()] ** 4
        boxes.append((shares @ votes / shares.sum())[None])
        supports.append(float(support.max()))
        # A cell on the border of two objects votes for a box between theirs, which is no third one.
        backing *= (1 - ops.box_iou(boxes[-1], votes) / DUPLICATE).clamp(min=0) ** 2
        backing[support.argmax()] = 0
    return torch.cat(boxes), torch.tensor(supports)
