"""Training a relation head on scene graphs, which label only some of the pairs that a relation holds of."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, dropout

from blicket.learners.relations import RelationHead

LEARNING_RATE, WEIGHT_DECAY, DROPOUT = 0.005, 0.3, 0.5
EXAMPLES = 16  # of each kind, for each relation in a step
# Of labelled pairs, then of the negatives: any pair, one whose boxes overlap, and a labelled one moved elsewhere.
WEIGHTS = (1.0, 0.5, 0.5, 0.5)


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
    """Each relation needs a labelled pair, and an unlabelled one.

    Few unlabelled pairs are related, so they serve as negatives. But at their true share the answer would always be
    no, and against any pairs alone a man would wear whatever he touches, or any hat. So labelled pairs are weighed
    about evenly against negatives of which most have their boxes or their looks.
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
        logits = head(points, pairs.boxes[ends[:, for_boxes].flatten()], rows, rows + len(rows))
        optimiser.zero_grad()
        binary_cross_entropy_with_logits(logits[rows, relations], answers, weights).backward()
        optimiser.step()
        schedule.step()
    return head
