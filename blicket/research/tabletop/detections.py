"""Detected objects and their features, matched to a data set's labels."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_iou

from blicket.learners.attribute_training import UNLABELLED, Labels
from blicket.learners.relation_head import as_shares
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.perception.encoders.protocol import Encoder
from blicket.perception.pictures import read_picture
from blicket.perception.pretrained import digest
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.shots import Shot
from blicket.research.features import cached
from blicket.research.tabletop.augmentation import degraded

MATCH = 0.5  # the least IoU of a match


class Seen(NamedTuple):
    shot: Shot
    boxes: Tensor
    """[objects, 4], as fractions of the picture's size."""
    features: Tensor

    def labels(self, kinds: Mapping[str, Sequence[str]], relations: Sequence[str]) -> Labels:
        things, related = self.shot.objects, self.shot.record["relationships"]
        values = torch.full((len(self.boxes), len(kinds)), UNLABELLED)
        pairs = torch.zeros(len(self.boxes), len(self.boxes), len(relations), dtype=torch.bool)
        found = dict(matches(as_shares(self.shot.boxes, (WIDTH, HEIGHT)), self.boxes))
        for thing, box in found.items():
            values[box] = torch.tensor([own.index(things[thing][kind]) for kind, own in kinds.items()])
            for number, name in enumerate(relations):
                pairs[box, [found[other] for other in related[name][thing] if other in found], number] = True
        return Labels(values, pairs.flatten(0, 1))


def matches(true: Tensor, found: Tensor) -> Iterator[tuple[int, int]]:
    """Match true and found boxes one to one, greedily by IoU. Yields pairs of row numbers."""
    overlaps = box_iou(true, found)
    while overlaps.numel() and overlaps.max() >= MATCH:
        row, column = divmod(int(overlaps.argmax()), len(found))
        overlaps[row], overlaps[:, column] = 0, 0
        yield row, column


def see_all(shots: Sequence[Shot], detector: TabletopDetector, encoder: Encoder) -> list[Seen]:
    """Detect and encode the objects, with a cache. Using detected boxes needs no labels, and matches real use."""
    contents = {shot: hashlib.sha256(shot.picture.read_bytes()).hexdigest() for shot in shots}

    def see(batch: Sequence[Shot]) -> Iterator[np.ndarray]:
        for shot in batch:
            image = degraded(read_picture(shot.picture), np.random.default_rng(int(contents[shot], 16)))
            boxes = [thing.box for thing in detector(image)]
            yield np.concatenate([as_shares(boxes, image.size).numpy(), encoder(image, boxes)], 1)

    parts = encoder.fingerprint, digest(detector)
    keys = {shot: repr((*parts, content)) for shot, content in contents.items()}
    width = 4 + encoder(read_picture(shots[0].picture), []).shape[1]
    tables = (torch.from_numpy(row.reshape(-1, width)) for row in cached(keys, see).values())
    return [Seen(shot, table[:, :4], table[:, 4:]) for shot, table in zip(shots, tables, strict=True)]
