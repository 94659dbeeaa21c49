"""The relations that follow from a CLEVR record's sizes and coordinates. Each is [anchors, others]."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from blicket.errors import BlicketError

SIZES = ("small", "medium", "large")
# CLEVR's camera, in the pixels of its 480 x 320 pictures.
CENTRE, FOCAL_LENGTH = np.array([240, 160]), 525
# An outline is taken for a disc. Corners make it larger than the ball that fits inside the object.
OUTLINES = {"cube": 1.25, "cylinder": 1.15}
# Gaps on the ground, where a large object is 1.4 wide. Between these two, an object is near if it is about the nearest.
CLOSE, FAR, ABOUT = 0.7, 2.8, 1.25


class Layout:
    """Nothing is checked or worked out until a question needs it."""

    def __init__(self, things: Sequence[Mapping[str, Any]]) -> None:
        self._things = [*map(dict, things)]

    @cached_property
    def distances(self) -> np.ndarray:
        """Between the objects' centres, on the ground."""
        return _distances(self._places[:, :2])

    def larger(self) -> np.ndarray:
        if unranked := [thing["size"] for thing in self._things if thing["size"] not in SIZES]:
            raise BlicketError(f'The size "{unranked[0]}" cannot be compared. These can: {", ".join(SIZES)}.')
        return _greater(np.array([SIZES.index(thing["size"]) for thing in self._things]))

    def looks_larger(self) -> np.ndarray:
        """Within one size, by the outline in the picture."""
        larger = self.larger()
        return np.asarray(larger | (~larger.T & _greater(self._outlines)))

    def below(self) -> np.ndarray:
        return _greater(self._pixels[:, 1])

    def near(self) -> np.ndarray:
        least = self._gaps.min(1, keepdims=True, initial=FAR)
        return np.asarray(self._gaps <= (ABOUT * least).clip(CLOSE, FAR))

    def touching(self) -> np.ndarray:
        """CLEVR keeps its objects apart, so this is how they look."""
        return np.asarray(self._overlapping() & (self._gaps <= CLOSE))

    def hidden(self) -> np.ndarray:
        return np.asarray(self._overlapping() & _greater(self._pixels[:, 2]))

    def prominent(self) -> np.ndarray:
        """Large and central, as in a picture. The earlier object wins a tie."""
        off_centre = np.square(self._pixels[:, :2] / CENTRE - 1).sum(1)
        return _greater(-np.argsort(-(self._outlines**2) * np.exp(-off_centre), kind="stable").argsort())

    def _overlapping(self) -> np.ndarray:
        return np.asarray(_distances(self._pixels[:, :2]) < self._outlines + self._outlines[:, None])

    @cached_property
    def _gaps(self) -> np.ndarray:
        radii = self._places[:, 2]  # an object rests on the ground
        return np.where(np.eye(len(radii), dtype=bool), np.inf, self.distances - radii - radii[:, None])

    @cached_property
    def _outlines(self) -> np.ndarray:
        """Their radii, in pixels."""
        corners = np.array([OUTLINES.get(thing["shape"], 1) for thing in self._things])
        return np.asarray(FOCAL_LENGTH * corners * self._places[:, 2] / self._pixels[:, 2].clip(min=0.1))

    @cached_property
    def _places(self) -> np.ndarray:
        return self._coordinates("3d_coords")

    @cached_property
    def _pixels(self) -> np.ndarray:
        """Across, down, and the depth."""
        return self._coordinates("pixel_coords")

    def _coordinates(self, key: str) -> np.ndarray:
        try:
            coordinates = np.array([thing[key] for thing in self._things], float).reshape(len(self._things), 3)
            if (np.abs(coordinates) < 1e9).all():
                return coordinates
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        raise BlicketError(f"This question needs to know where objects are. Give each one '{key}': three numbers.")


DERIVED: dict[str, Callable[[Layout], np.ndarray]] = {
    "above": lambda layout: layout.below().T,
    "below": Layout.below,
    "near": Layout.near,
    "larger": Layout.larger,
    "smaller": lambda layout: layout.larger().T,
    "looks larger": Layout.looks_larger,
    "looks smaller": lambda layout: layout.looks_larger().T,
    "hidden": Layout.hidden,
    "hiding": lambda layout: layout.hidden().T,
    "touching": Layout.touching,
    "prominent": Layout.prominent,
}


def _distances(points: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(points - points[:, None], axis=-1))


def _greater(amounts: np.ndarray) -> np.ndarray:
    return amounts > amounts[:, None]
