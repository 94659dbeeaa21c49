"""The encoder for words that are known by name: SigLIP 2 and DINOv2 on a picture, and on mosaics of its parts.

A pass of SigLIP costs as much for a speck as for a picture. So up to nine crops are laid out as tiles of one picture,
and each is pooled from its own patches. One of four tiles is named about as well as a crop alone. A smaller input is
not: SigLIP needs all of its 14 by 14 patches.

A picture's own patches name a region worse than a tile does. A histogram adds the colours, which DINOv2 mostly ignores.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from blicket.common.lazy import lazy_imports
from blicket.perception.encoders.crops import SIDE as COLOUR_SIDE
from blicket.perception.encoders.crops import colours
from blicket.perception.encoders.protocol import Boxed, Encoder
from blicket.perception.encoders.region_features import Traits, rows_of

with lazy_imports(__name__):
    from blicket.perception import pretrained
    from blicket.perception.encoders import backbones, towers

SIGLIP = "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
GRID, PATCH = 14, 16  # patches on a side of a mosaic, and pixels on a side of a patch
CLOSE_GRID = 16  # DINOv2's, where each object has a pass of its own
CUTS = {1: (0, 14), 2: (0, 7, 14), 3: (0, 5, 9, 14)}
MARGIN = 1.3  # a tile's side, for each of its box's
FILLING = 0.5  # a box with this share of its picture is seen in that picture, and needs no tile
SURROUNDINGS, FILLED = 0.4, 0.9  # the weight of the rest of a tile, unless a region has this share of it
EMPTY = (128, 128, 128)

Box = Sequence[float]


def tile_fingerprint(names: str, looks: str, close: bool) -> str:
    return f"{names} {looks} {'crops' if close else 'tiles'} 1"


def is_of_tiles(fingerprint: str) -> bool:
    return fingerprint.startswith(SIGLIP)


class Tile(NamedTuple):
    """A part of a picture, as the two networks saw it."""

    frame: Box
    """In the picture's pixels."""
    named: Tensor
    """[rows, columns, width]: SigLIP's patches."""
    looks: Tensor
    """[rows, columns, width]: DINOv2's patches, or for a close look its class token in every place."""

    def mask(self, box: Box) -> Tensor:
        """[rows, columns]: the share of each patch that the box covers."""
        sides = []
        for axis, count in ((1, self.named.shape[0]), (0, self.named.shape[1])):
            start, length = self.frame[axis], self.frame[axis + 2] - self.frame[axis]
            ends, edges = [(box[end] - start) / length * count for end in (axis, axis + 2)], torch.arange(count)
            sides.append(((edges + 1).clamp(max=ends[1]) - edges.clamp(min=ends[0])).clamp(min=0))
        return torch.outer(*sides)


class Region(NamedTuple):
    box: Box
    tile: Tile
    mask: Tensor
    """[rows, columns] of the tile."""

    @staticmethod
    def boxed(box: Box, tile: Tile) -> "Region":
        return Region(box, tile, tile.mask(box))


class ResNetSummary:
    """It stands in for DINOv2 in a close look, which reads only the class token."""

    def __init__(self, checkpoint: str, device: torch.device) -> None:
        self._backbone, self._device = backbones.shared_backbone(checkpoint, device, torch.float32), device
        self.width: int = self._backbone.get_submodule("network").num_features  # type: ignore[assignment]

    def __call__(self, image: Image.Image) -> Tensor:
        """[1, width]"""
        summary: Tensor = self._backbone(pretrained.as_batch([image], image.size).to(self._device)).summary
        return summary


class TileEncoder(Encoder):
    """With `close`, each object has a pass of its own, and DINOv2's class token, which tells near relatives apart."""

    def __init__(self, names: str, looks: str, close: bool, device: torch.device) -> None:
        self.fingerprint, self.close, self._device = tile_fingerprint(names, looks, close), close, device
        self._siglip = towers.picture_tower(names, device)
        self._dinov2 = (
            ResNetSummary(looks, device)
            if close and backbones.is_resnet(looks)
            else towers.dinov2_tower(looks, CLOSE_GRID if close else GRID, device)
        )

    def encode_pictures(self, pictures: Iterable[Boxed]) -> np.ndarray:
        parts = [self.features(Image.new("RGB", (1, 1)), [], [])]
        for image, boxes in pictures:
            traits = [Traits.of(box, image.size, len(boxes)) for box in boxes]
            parts.append(self.features(image, self.regions(image, boxes, 4), traits))
        return np.concatenate(parts)

    def encode(self, crops: Iterable[Image.Image]) -> np.ndarray:
        return self.encode_pictures((crop, [(0, 0, *crop.size)]) for crop in crops)

    def whole(self, image: Image.Image) -> Tile:
        return self._mosaic(image, [(0, 0, *image.size)])[0]

    def regions(self, image: Image.Image, boxes: Sequence[Box], most: int, whole: Tile | None = None) -> list[Region]:
        """Each box on a tile of its own, with at `most` so many tiles to a pass."""
        filling = [not self.close and share(box, image.size) >= FILLING for box in boxes]
        frames = [self._frame(box, image.size) for box, fills in zip(boxes, filling, strict=True) if not fills]
        tiles = self._tiles(image, frames, 1 if self.close else most)
        if any(filling):
            whole = whole or self.whole(image)
        return [
            Region.boxed(box, whole if whole and fills else next(tiles))
            for box, fills in zip(boxes, filling, strict=True)
        ]

    @torch.inference_mode()
    def features(
        self,
        image: Image.Image,
        regions: Sequence[Region],
        traits: Sequence[Traits],
        classes: Sequence[Tensor | None] = (),
    ) -> np.ndarray:
        """[regions, features], as `region_features` lays them out. `classes` are the detector's, where it has any."""
        named, looks = torch.empty(len(regions), self._siglip.width), torch.empty(len(regions), self._dinov2.width)
        for tile in {id(region.tile): region.tile for region in regions}.values():
            rows = [row for row, region in enumerate(regions) if region.tile is tile]
            masks = torch.stack([regions[row].mask.flatten() for row in rows]).to(self._device)
            with pretrained.full_precision(self._device):
                inside, outside = self._siglip.pooled(tile.named.flatten(0, 1), torch.cat([masks, 1 - masks])).chunk(2)
                # Attention has spread the surroundings into every patch.
                own = inside - SURROUNDINGS * outside * (masks.mean(1, keepdim=True) < FILLED)
                named[rows], looks[rows] = normalize(own).cpu(), normalize(masks @ tile.looks.flatten(0, 1)).cpu()
        small = (image.resize((COLOUR_SIDE,) * 2, Image.Resampling.BOX, _inside(r.box, image.size)) for r in regions)
        return rows_of(named.numpy(), looks.numpy(), [*map(colours, small)], classes, traits)

    def _frame(self, box: Box, size: tuple[int, int]) -> Box:
        """A thin box is widened, since a stretched one is hard to name."""
        if self.close:
            return box
        corners = np.reshape(box, (2, 2))
        sides = corners[1] - corners[0]
        reach = MARGIN * sides.clip(min=math.sqrt(sides.prod())) / 2
        return _inside([*corners.mean(0) - reach, *corners.mean(0) + reach], size)

    def _tiles(self, image: Image.Image, frames: Sequence[Box], most: int) -> Iterator[Tile]:
        for start in range(0, len(frames), most):
            yield from self._mosaic(image, frames[start : start + most])

    @torch.inference_mode()
    def _mosaic(self, image: Image.Image, frames: Sequence[Box]) -> list[Tile]:
        spans = [*pairwise(CUTS[math.isqrt(len(frames) - 1) + 1])]
        places = [*product(spans, spans)][: len(frames)]
        mosaic = Image.new("RGB", (GRID * PATCH,) * 2, EMPTY)
        for frame, ((top, bottom), (left, right)) in zip(frames, places, strict=True):
            size = (right - left) * PATCH, (bottom - top) * PATCH
            part = image.resize(size, Image.Resampling.BILINEAR, _inside(frame, image.size), reducing_gap=3)
            mosaic.paste(part, (left * PATCH, top * PATCH))
        with pretrained.full_precision(self._device):
            named, looks = self._siglip.tokens(mosaic), self._dinov2(mosaic)
        looks = looks[:1].expand(len(named), -1) if self.close else looks[1:]
        named, looks = (tokens.unflatten(0, (GRID, GRID)) for tokens in (named, looks))
        cells = [(slice(*rows), slice(*columns)) for rows, columns in places]
        return [Tile(frame, named[cell], looks[cell]) for frame, cell in zip(frames, cells, strict=True)]


def share(box: Box, size: tuple[int, int]) -> float:
    """Of the picture's area."""
    return (box[2] - box[0]) * (box[3] - box[1]) / math.prod(size)


def _inside(box: Box, size: tuple[int, int]) -> tuple[float, float, float, float]:
    return max(box[0], 0), max(box[1], 0), min(box[2], size[0]), min(box[3], size[1])
