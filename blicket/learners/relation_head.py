"""The head that scores relations between two objects, and its training on partly labelled scene graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

RANK = 8  # of each object's looks. Labelled pairs are few, and more would learn them by heart.
WIDTH = 64
GEOMETRY_SIZE = 28
PAIRS_AT_ONCE = 2**13  # so that they stay in the cache; a scene of 1,000 objects has a million
THINNEST = 1e-3  # a box's side, as a share of the picture's


class RelationHead(nn.Module):
    """Embeds a pair of objects. Each relation is a half-space of such pairs: a row of `embeddings`, with its bias."""

    def __init__(self, relations: int, dim: int) -> None:
        super().__init__()
        self.looks = nn.Linear(dim, RANK, bias=False)
        self.perceptron = nn.Sequential(
            nn.Linear(GEOMETRY_SIZE + 2 * RANK, WIDTH), nn.SiLU(), nn.Linear(WIDTH, WIDTH), nn.SiLU()
        )
        self.embeddings = nn.Linear(WIDTH, relations)

    def forward(self, points: Tensor, boxes: Tensor, anchors: Tensor, others: Tensor) -> Tensor:
        """The log odds [pairs, relations] that "other RELATION anchor" holds.

        `points` is [objects, dim], and `boxes` [objects, 4]: (x0, y0, x1, y1) as shares of the picture's width and
        height. `anchors` and `others` are [pairs], and index the objects, which may be those of several scenes.
        """
        looks, corners = self.looks(points), boxes.T.contiguous()

        def described(anchors: Tensor, others: Tensor) -> Tensor:
            geometry = pair_geometry(corners.index_select(1, anchors), corners.index_select(1, others))
            return torch.cat([geometry.T, looks.index_select(0, anchors), looks.index_select(0, others)], -1)

        pairs = map(described, anchors.split(PAIRS_AT_ONCE), others.split(PAIRS_AT_ONCE))
        return torch.cat([self.embeddings(self.perceptron(chunk)) for chunk in pairs])


def as_shares(boxes: Sequence[Sequence[float]], size: tuple[int, int]) -> Tensor:
    """[objects, 4], from boxes in the pixels of a picture of this width and height."""
    return torch.tensor(boxes, dtype=torch.float32).reshape(-1, 4) / torch.tensor(size).repeat(2)


def pair_geometry(anchors: Tensor, others: Tensor) -> Tensor:
    """Two lists of boxes [4, pairs] to [GEOMETRY_SIZE, pairs], each of them about as large as 1."""
    corners = torch.stack([anchors, others])
    low, high = corners.chunk(2, 1)
    sides = (high - low).clamp(min=THINNEST)
    shift, logs = (low + high).diff(dim=0)[0] / 2, sides.log()
    overlap = torch.minimum(*high) - torch.maximum(*low)  # negative where there is a gap
    inside = overlap.clamp(min=0).prod(0) / sides.prod(1)
    # asinh keeps the slope near 0, where a direction turns, and tames far pairs.
    return torch.cat(
        [
            *(4 * corners - 2),
            *(logs + 2),
            _asinh(torch.cat([20 * (others - anchors), 20 * shift, *(2 * shift / sides)])),
            logs[1] - logs[0],
            _asinh(2 * overlap / torch.minimum(*sides)),
            2 * inside,
        ]
    )


def _asinh(values: Tensor) -> Tensor:
    """Torch's own takes one number at a time on a CPU."""
    return (values.abs() + (values.square() + 1).sqrt()).log().copysign(values)


LEARNING_RATE, WEIGHT_DECAY = 0.005, 3.0
DROPOUT = 0.9  # of the looks, by which a few hundred pairs are soon learned by heart
JITTER, SHIFT = 0.1, 0.1  # of a box's sides, and of the picture's
EXAMPLES = 16  # of each kind, for each relation in a step
# Of labelled pairs, then of the negatives: any pair, one whose boxes overlap, and a labelled one moved elsewhere.
WEIGHTS = (1.5, 0.5, 0.5, 0.5)
# A question asks about many pairs at once, whose doubts would add up to a yes. So a pair needs these log odds.
THRESHOLD, SHARPNESS = 0.75, 3.0


@dataclass(frozen=True)
class Pairs:
    """The objects of many pictures, and every ordered pair of objects in one picture."""

    points: Tensor
    """[objects, dim]"""
    boxes: Tensor
    """[objects, 4], as shares of the picture."""
    anchors: Tensor
    others: Tensor
    labelled: Tensor
    """[relations, pairs]: whether "other RELATION anchor" was said."""

    @cached_property
    def overlapping(self) -> Tensor:
        """[pairs]"""
        first, second = self.boxes[self.anchors], self.boxes[self.others]
        return (first[:, 2:].minimum(second[:, 2:]) > first[:, :2].maximum(second[:, :2])).all(-1)


def train_relations(pairs: Pairs, steps: int, random: np.random.Generator) -> RelationHead:
    """Each relation needs a labelled pair, and an unlabelled one, and must hold in a mirror too.

    Few unlabelled pairs are related, so they serve as negatives. But at their true share the answer would always be
    no, and against any pairs alone a man would wear whatever he touches, or any hat. So labelled pairs are weighed
    evenly against negatives of which most have their boxes or their looks.
    """
    pools = []
    for labelled in pairs.labelled:
        close = ~labelled & pairs.overlapping
        kinds = labelled, ~labelled, close if close.any() else ~labelled, ~labelled
        pools.append([random.choice(np.flatnonzero(kind), (steps, EXAMPLES)) for kind in kinds])
    placed = torch.from_numpy(np.array(pools)).movedim(2, 0)  # [steps, relations, kinds, examples]
    looking = placed[:, :, [0, 1, 2, 0]]
    relations = torch.arange(len(pools)).repeat_interleave(len(WEIGHTS) * EXAMPLES)
    rows = torch.arange(len(relations))
    answers = (rows // EXAMPLES % len(WEIGHTS) == 0).float()
    weights = torch.tensor(WEIGHTS).repeat_interleave(EXAMPLES).repeat(len(pools))
    ends = torch.stack([pairs.anchors, pairs.others])

    head = RelationHead(len(pools), pairs.points.shape[1])
    optimiser = torch.optim.AdamW(head.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for for_boxes, for_looks in zip(placed.flatten(1), looking.flatten(1), strict=True):
        points = dropout(pairs.points[ends[:, for_looks].flatten()], DROPOUT)
        logits = head(points, _varied(pairs.boxes[ends[:, for_boxes]]).flatten(0, 1), rows, rows + len(rows))
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits[rows, relations], answers, weights).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        head.embeddings.weight.mul_(SHARPNESS)
        head.embeddings.bias.sub_(THRESHOLD).mul_(SHARPNESS)
    return head


def _varied(boxes: Tensor) -> Tensor:
    """[2, pairs, 4]: each pair is shifted and may be mirrored, and each box is as loose as a detector's."""
    corners = boxes.unflatten(-1, (2, 2))
    corners = corners + JITTER * corners.diff(dim=-2) * torch.randn_like(corners)
    boxes = (corners + SHIFT * torch.randn(boxes.shape[1], 1, 2)).flatten(-2)
    mirrored = boxes[..., [2, 1, 0, 3]] * torch.tensor([-1, 1, -1, 1]) + torch.tensor([1, 0, 1, 0])
    return boxes.where(torch.rand(boxes.shape[1], 1) < 0.5, mirrored)
