"""Which of a scene's spare regions a word claims, and which region "this" points at."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from blicket.engine.cpu.compiling import cached, inlined
from blicket.engine.scene import PictureScene
from blicket.engine.world import NEVER
from blicket.perception.encoders.region_features import traits_of
from blicket.perception.encoders.tiles import share
from blicket.reasoning.relation_scores import Seen

NEGLIGIBLE = -7.0  # log odds, below which a region is compared with no other
SAME, INSIDE = 0.4, 0.7  # two boxes show one thing above this intersection over their union, or over either
VAGUE = 1.5  # log odds by which the whole picture must beat a part where neither holds: it has no place
SUBJECT = 0.05  # of a photograph. If its most prominent object is smaller, "this" is the whole picture.
FITS, BETTER = -1.5, 2.5  # log odds: from which a name fits a region, and by which that must beat the subject

Array = np.ndarray

Fits = Callable[[PictureScene], np.ndarray | None]
"""Gives a word's log odds [objects], if it has any yet."""


def without_repeats(logits: Tensor, seen: Seen, spare: np.ndarray) -> Tensor:
    """One noun's log odds [regions], so that one thing is one object.

    A spare region gives way to an overlapping one that fits better. It also gives way to any object that holds, and the
    whole picture to any part that holds.
    """
    odds, repeats = np.ascontiguousarray(logits.numpy(force=True), np.float32), np.zeros_like(spare)
    _mark_repeats(odds, seen.sizes, seen.boxes, spare, seen.is_whole, repeats)
    return logits.masked_fill(torch.from_numpy(repeats).to(logits.device), NEVER)


@cached
def _mark_repeats(odds: Array, sizes: Array, boxes: Array, spare: Array, is_whole: Array, repeats: Array) -> None:
    """A kernel, since a search asks this of millions of pairs."""
    end = 0
    for size in sizes:
        start, end = end, end + size
        for one in range(start, end):
            if not spare[one] or odds[one] <= NEGLIGIBLE:
                continue
            rank = odds[one] - VAGUE if is_whole[one] and odds[one] <= 0 else odds[one]
            for other in range(start, end):
                if other == one or odds[other] <= NEGLIGIBLE:
                    continue
                is_vague = is_whole[other] and spare[other]
                other_rank = odds[other] - VAGUE if is_vague and odds[other] <= 0 else odds[other]
                is_better = other_rank > rank or (other_rank == rank and other < one)
                if is_vague and not is_whole[one] and odds[one] > 0:  # a part that holds outlasts the whole picture
                    continue
                prevails = odds[other] > 0 and (not spare[other] or (is_whole[one] and not is_vague))
                if (prevails or is_better) and _is_same(boxes, one, other):
                    repeats[one] = True
                    break


@inlined
def _is_same(boxes: Array, one: int, other: int) -> bool:
    common = own = theirs = 1.0
    for low, high in (0, 2), (1, 3):
        common *= max(0, min(boxes[one, high], boxes[other, high]) - max(boxes[one, low], boxes[other, low]))
        own *= boxes[one, high] - boxes[one, low]
        theirs *= boxes[other, high] - boxes[other, low]
    return common > SAME * (own + theirs - common) or common > INSIDE * min(own, theirs)


def claimed(logits: Tensor, seen: Seen) -> np.ndarray:
    """[regions]: those that some word [regions, words] more likely holds of than not, and each word's best."""
    odds = logits.numpy(force=True)
    best = np.full((len(seen.sizes), odds.shape[1]), -np.inf, odds.dtype)
    np.maximum.at(best, seen.owners, odds)
    return np.asarray(((odds > 0) | (odds == best[seen.owners])).any(1))


def least_claim(logits: np.ndarray, is_whole: np.ndarray) -> np.ndarray:
    """From a word's log odds on some regions: those below which it claims no spare region of the same picture.

    Each of these regions gives way only to one that holds or that fits better, and so on.
    """
    return np.asarray(np.minimum(logits, 0) - VAGUE * is_whole)


def whole_of(regions: PictureScene) -> int:
    """The place of the whole picture among a scene's regions: the last or, where nothing was detected, the first."""
    return len(regions) - 1 if traits_of(regions.features[-1]).whole else 0


def subject(scene: PictureScene, word_fits: Fits = lambda _: None) -> int:
    """The place in `scene.with_spare()` of what the picture is an example of.

    That is its prominent object, unless this is a detail of a photograph or the word plainly fits another region.
    """
    if not scene.spare:
        return scene.prominent
    regions, place = scene.with_spare(), scene.prominent
    if traits_of(regions.features[place]).searched and share(regions.boxes[place], scene.size) < SUBJECT:
        place = len(regions) - 1
    if (fits := word_fits(regions)) is not None and fits.max() > max(FITS, fits[place] + BETTER):
        return int(fits.argmax())
    return place
