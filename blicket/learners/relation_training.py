"""Training a relation head on scene graphs, which label only some of the pairs that a relation holds of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from blicket.learners.relations import RelationHead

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
