"""The relations that boxes settle by themselves. Each gives log odds that "other RELATION anchor" holds."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy

import numpy as np

from blicket.errors import BlicketError
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary, Word

# The axis, and the side of the anchor. Pixel rows count downwards.
DIRECTIONS = {"left": (0, -1), "right": (0, 1), "above": (1, -1), "below": (1, 1)}
# Centres this far apart, as a share of the boxes' size, make a direction 50% likely. Each further
# SOFTNESS adds one to the log odds. So two things side by side are not above each other.
MARGIN, SOFTNESS = 0.25, 0.05
# Gaps that make "near" and "touching" 50% likely, as shares of the boxes' size.
NEAR, TOUCHING = 0.75, 0.03
# Likewise for how much longer a larger box's sides are, and for the share of the smaller box that hiding covers.
LARGER, COVERED = 0.05, 0.05
FINE_SOFTNESS = 0.005  # for these small margins
HALF_SOFTNESS = 0.03  # of a picture's side
INSIDE = 0.9  # a box with this share of it in another stands before that one, or it would not be seen
SURE = 50.0


class Boxes:
    """Results are [anchors, others] or, with `pairs` (anchors, others), one for each pair.

    Listed pairs may come from many pictures, and then `prominent` lists each picture's object.
    """

    def __init__(
        self,
        boxes: Sequence[Sequence[float]] | np.ndarray,
        prominent: int | np.ndarray = 0,
        pairs: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        corners = np.array(boxes, np.float32).reshape(-1, 4).T
        self._low, self._high, self._prominent = corners[:2], corners[2:], prominent
        self._centres, self._sides = (self._low + self._high) / 2, self._high - self._low
        self._areas = self._sides.prod(0)
        self._pairs = pairs or tuple(np.indices((len(self._areas),) * 2))

    def logits(self, relation: str) -> np.ndarray:
        return self._direction(*DIRECTIONS[relation]) if relation in DIRECTIONS else FURTHER[relation](self)

    def swapped(self) -> "Boxes":
        """With each pair the other way round."""
        swapped = copy(self)
        swapped._pairs = self._pairs[::-1]
        return swapped

    def distances(self) -> np.ndarray:
        """Between the centres, in pixels."""
        return np.asarray(np.linalg.norm(np.subtract(*self._both(self._centres)), axis=0))

    def near(self) -> np.ndarray:
        return (NEAR - self._gaps()) / SOFTNESS

    def touching(self) -> np.ndarray:
        return (TOUCHING - self._gaps()) / FINE_SOFTNESS

    def larger(self) -> np.ndarray:
        return np.asarray((np.sqrt(np.divide(*self._both(self._areas))) - 1 - LARGER) / FINE_SOFTNESS)

    def hidden(self) -> np.ndarray:
        """Of two that overlap, the one whose foot is lower is nearer to the camera."""
        areas, feet = self._both(self._areas), self._both(self._high[1])
        covered = self._overlaps().clip(min=0).prod(0) / np.minimum(*areas)
        behind = np.where(covered > INSIDE, np.greater(*areas), np.less(*feet))
        return np.where(behind, (covered - COVERED) / FINE_SOFTNESS, -SURE)

    def prominent(self) -> np.ndarray:
        """The scene's own choice, then the others from large to small."""
        ranks = np.lexsort((-self._areas, ~np.isin(np.arange(len(self._areas)), self._prominent))).argsort()
        return np.where(np.less(*self._both(ranks)), SURE, -SURE)

    def _both(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[..., objects] to those of each pair's other, and of its anchor."""
        anchors, others = self._pairs
        return values.take(others, -1), values.take(anchors, -1)

    def _direction(self, axis: int, sign: int) -> np.ndarray:
        offsets = sign * np.subtract(*self._both(self._centres[axis])) / np.minimum(*self._both(self._sides[axis]))
        return np.asarray((offsets - MARGIN) / SOFTNESS)

    def _overlaps(self) -> np.ndarray:
        """Along each axis, and negative where there is a gap."""
        return np.asarray(np.minimum(*self._both(self._high)) - np.maximum(*self._both(self._low)))

    def _gaps(self) -> np.ndarray:
        sizes = np.sqrt(np.multiply(*self._both(np.sqrt(self._areas))))
        return np.asarray(np.linalg.norm(self._overlaps().clip(max=0), axis=0) / sizes)


# Boxes do not tell front from behind: what is higher in a picture may be farther away, or on a shelf.
FURTHER: dict[str, Callable[[Boxes], np.ndarray]] = {
    "near": Boxes.near,
    "larger": Boxes.larger,
    "smaller": lambda boxes: boxes.swapped().larger(),
    "hidden": Boxes.hidden,
    "hiding": lambda boxes: boxes.swapped().hidden(),
    "touching": Boxes.touching,
    "prominent": Boxes.prominent,
}


def half_logits(direction: str, boxes: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """[objects]: that each centre lies in that half of its picture, whose sides are `frames` [objects, 2]."""
    if direction not in DIRECTIONS:
        raise BlicketError(f'A picture\'s halves are {", ".join(DIRECTIONS)}, and not "{direction}".')
    axis, sign = DIRECTIONS[direction]
    return np.asarray(sign * (boxes[:, axis::2].mean(1) / frames[:, axis] - 0.5) / HALF_SOFTNESS)


def measured(quantity: str, boxes: np.ndarray) -> np.ndarray:
    """[objects], in pixels: each box's "width", "height" or "area", or its centre's "x" or "y"."""
    x0, y0, x1, y1 = boxes.astype(float).T
    width, height = x1 - x0, y1 - y0
    values = {"width": width, "height": height, "area": width * height, "x": (x0 + x1) / 2, "y": (y0 + y1) / 2}
    return np.asarray(values[quantity].round(2))  # or float32's error would decide `W >= 10.1`


def overlaps(boxes: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of boxes [..., 4]: the intersection over the union, and over the first one's area."""
    common = (
        (np.minimum(boxes[..., 2:], others[..., 2:]) - np.maximum(boxes[..., :2], others[..., :2])).clip(0).prod(-1)
    )
    own, theirs = ((corners[..., 2:] - corners[..., :2]).prod(-1) for corners in (boxes, others))
    return common / (own + theirs - common), common / own


def with_directions(vocabulary: Vocabulary) -> Vocabulary:
    lexicon = Lexicon(vocabulary)
    for direction in DIRECTIONS:
        lexicon.add(direction, Role.RELATION)
    return lexicon


def with_geometry(vocabulary: Vocabulary) -> Vocabulary:
    """With the directions, and each further relation for as long as no word has its name."""
    return _WithFurtherRelations(with_directions(vocabulary))


class _WithFurtherRelations(Lexicon):
    def labelled(self, key: str) -> list[tuple[str, Word]]:
        found = super().labelled(key)
        if not found and key in FURTHER:
            return [(key, Word(key, Role.RELATION))]
        return found

    def is_fallback_relation(self, relation: str) -> bool:
        return relation in FURTHER

    def labels(self) -> Iterable[str]:
        return [*super().labels(), *FURTHER]

    def attributes(self, name: str) -> list[str]:
        return [] if name in FURTHER and not super().labelled(name) else super().attributes(name)
