"""The relations that boxes settle by themselves."""

from collections.abc import Sequence

import numpy as np

from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary

# The axis, and the side of the anchor. Pixel rows count downwards.
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "above": (1, -1), "below": (1, 1)}
# Centres this far apart, as a share of the boxes' size, make a direction a toss-up. Each further
# SOFTNESS adds one to the log odds. So two things side by side are not above each other.
MARGIN, SOFTNESS = 0.25, 0.05


def with_directions(vocabulary: Vocabulary) -> Vocabulary:
    lexicon = Lexicon(vocabulary)
    for direction in DIRECTIONS:
        lexicon.add(direction, Role.RELATION)
    return lexicon


def direction_logits(direction: str, boxes: Sequence[Sequence[float]]) -> np.ndarray:
    """[anchors, others]: the log odds that the other lies in that direction from the anchor."""
    axis, sign = DIRECTIONS[direction]
    low, high = np.array(boxes, np.float32).reshape(-1, 4)[:, axis::2].T
    centres, sizes = (low + high) / 2, high - low
    offsets = sign * (centres - centres[:, None]) / np.minimum(sizes, sizes[:, None])
    return np.asarray((offsets - MARGIN) / SOFTNESS)
