"""The columns of a `TileEncoder`'s features: a region's looks, the detector's classes, and its traits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from blicket.perception.encoders.crops import COLOUR_BINS

if TYPE_CHECKING:
    from torch import Tensor

NAMED = 768  # the width of SigLIP's embeddings
CLASSES = 91  # DETR's, of which 11 are never given
SUREST = 8.0  # log odds of a class, either way
CROWD = 10  # objects; beyond this, a scene's size no longer lowers each one's prior
WHOLE = 0.98  # of the picture
CLEAR_SIDE, LEAST_SIDE = 128, 4  # pixels


class Traits(NamedTuple):
    """What bears on how far a region's looks can be trusted. All are 0 for one clear object that a user boxed."""

    crowding: float = 0
    """The log odds against it that keep "is there one" at even odds among the scene's objects."""
    smallness: float = 0
    """How many times its side would have to double to be seen clearly."""
    whole: float = 0
    """1 for the whole picture."""
    spare: float = 0
    """1 for a region that is an object only in a question that names it."""
    segment: float = 0
    """1 for a region that no detector found."""
    searched: float = 0
    """1 if the detector has looked for its classes there."""
    confidence: float = 0
    """The probability of the detector's likeliest class."""

    @staticmethod
    def of(box: Sequence[float], size: tuple[int, int], objects: int) -> Traits:
        side = math.sqrt((box[2] - box[0]) * (box[3] - box[1]))
        smallness = math.log2(CLEAR_SIDE / min(max(side, LEAST_SIDE), CLEAR_SIDE))
        is_whole = side**2 >= WHOLE * math.prod(size)
        return Traits(-math.log(2 ** (1 / min(objects, CROWD)) - 1), smallness, float(is_whole))


TRAITS = len(Traits._fields)


def traits_of(features: np.ndarray) -> Traits:
    """Of one region or, as columns, of several."""
    return Traits(*features[..., -TRAITS:].T)


def widths(features: int) -> tuple[int, int, int, int, int]:
    """Of SigLIP's view, DINOv2's, the colours, the detector's log odds and the traits."""
    return NAMED, features - NAMED - COLOUR_BINS - CLASSES - TRAITS, COLOUR_BINS, CLASSES, TRAITS


def rows_of(
    named: np.ndarray,
    looks: np.ndarray,
    colours: Sequence[np.ndarray],
    classes: Sequence[Tensor | None],
    traits: Sequence[Traits],
) -> np.ndarray:
    """[regions, features]. A class's log odds count from the least, so 0 is no evidence."""
    evidence = np.zeros((len(named), CLASSES))
    for row, chances in enumerate(classes):
        if chances is not None:
            evidence[row] = chances.double().logit().clamp(-SUREST, SUREST).numpy() + SUREST
    columns = named, looks, np.reshape(colours, (-1, COLOUR_BINS)), evidence, np.reshape(traits, (-1, TRAITS))
    return np.hstack(columns, dtype=np.float32)
