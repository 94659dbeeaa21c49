"""Which of a scene's spare regions a word claims, and which region "this" points at."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from blicket.engine.scene import PictureScene
from blicket.engine.segments import pair_members
from blicket.engine.world import NEVER
from blicket.perception.encoders.region_features import traits_of
from blicket.perception.encoders.tiles import share
from blicket.perception.geometry import overlaps
from blicket.reasoning.relation_scores import Seen

NEGLIGIBLE = -7.0  # log odds, below which a region is compared with no other
SAME, INSIDE = 0.4, 0.7  # two boxes show one thing above this intersection over their union, or over either
VAGUE = 1.5  # log odds by which the whole picture must beat a part, since it does not say where a thing is
SUBJECT = 0.05  # of a photograph. If its most prominent object is smaller, "this" is the whole picture.
FITS, BETTER = -1.5, 2.5  # log odds: from which a name fits a region, and by which that must beat the subject


def without_repeats(logits: Tensor, seen: Seen, spare: np.ndarray) -> Tensor:
    """One noun's log odds [regions], so that one thing is one object.

    A spare region gives way to an overlapping one that fits better. It also gives way to any object that holds, and the
    whole picture to any part that holds.
    """
    odds = logits.numpy(force=True)
    live = np.flatnonzero(odds > NEGLIGIBLE)
    ones, others = (live[end] for end in pair_members(np.bincount(seen.owners[live], minlength=len(seen.sizes))))
    ones, others = (end[spare[ones] & (ones != others)] for end in (ones, others))
    union, inside = overlaps(seen.boxes[ones], seen.boxes[others])
    is_same = (union > SAME) | (inside > INSIDE) | (overlaps(seen.boxes[others], seen.boxes[ones])[1] > INSIDE)
    holds, is_whole = odds > 0, seen.is_whole
    ranks = odds - VAGUE * (is_whole & spare)
    is_better = (ranks[others] > ranks[ones]) | ((ranks[others] == ranks[ones]) & (others < ones))
    yields = (holds[others] & (~spare[others] | is_whole[ones])) | (
        is_better & ~(is_whole[others] & spare[others] & holds[ones])
    )
    return logits.index_fill(0, torch.from_numpy(ones[is_same & yields]).to(logits.device), NEVER)


def claimed(logits: Tensor, seen: Seen) -> np.ndarray:
    """[regions]: those that some word [regions, words] more likely holds of than not, and each word's best."""
    odds = logits.numpy(force=True)
    best = np.full((len(seen.sizes), odds.shape[1]), -np.inf, odds.dtype)
    np.maximum.at(best, seen.owners, odds)
    return np.asarray(((odds > 0) | (odds == best[seen.owners])).any(1))


def subject(scene: PictureScene, name_fits: Callable[[PictureScene], np.ndarray | None] = lambda _: None) -> int:
    """The place in `scene.with_spare()` of what the picture is an example of.

    That is its prominent object, unless this is a detail of a photograph or the name plainly fits another region.
    """
    if not scene.spare:
        return scene.prominent
    regions, place = scene.with_spare(), scene.prominent
    if traits_of(regions.features[place]).searched and share(regions.boxes[place], scene.size) < SUBJECT:
        place = len(regions) - 1
    if (fits := name_fits(regions)) is not None and fits.max() > max(FITS, fits[place] + BETTER):
        return int(fits.argmax())
    return place
