"""The shapes and colours that the renderer can draw, and which of them each split has.

A shape is a profile swept around a polygon or a circle, standing on z = -1.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from blicket.engine.clevr import CLEVR_KINDS
from blicket.errors import BlicketError

ROUND = 40  # sides of the polygon that approximates a circle
BEVEL = 0.13


class Mesh(NamedTuple):
    vertices: np.ndarray
    """[vertices, 3]"""
    faces: np.ndarray
    """[faces, 3]"""


def _arc(radius: float, centre: tuple[float, float], start: int, stop: int) -> np.ndarray:
    angles = np.radians(np.linspace(start, stop, (stop - start) // 10 + 1))
    return centre + radius * np.stack([np.cos(angles), np.sin(angles)], -1)


def _bevelled(corners: np.ndarray) -> np.ndarray:
    """Round the path's inner corners. An extra point on either side keeps the shading of the faces flat."""
    t = np.linspace(0, 1, 6)[:, None]
    points = []
    for before, corner, after in zip(corners, corners[1:], corners[2:], strict=False):
        back, on = (BEVEL * (other - corner) / np.linalg.norm(other - corner) for other in (before, after))
        points += [corner + 1.1 * back, *(corner + (1 - t) ** 2 * back + t**2 * on), corner + 1.1 * on]
    return np.array(points)


def _straight(*corners: tuple[float, float]) -> np.ndarray:
    """A profile of (radius, height), closed at the axis."""
    path = np.array([(0, corners[0][1]), *corners, (0, corners[-1][1])], float)
    return np.concatenate([path[:1], _bevelled(path), path[-1:]])


# The number of sides, and the profile from the bottom up.
SOLIDS = {
    "cube": (4, _straight((1, -1), (1, 1))),
    "sphere": (ROUND, _arc(1, (0, 0), -90, 90)),
    "cylinder": (ROUND, _straight((1, -1), (1, 1))),
    "cone": (ROUND, np.concatenate([_straight((1.1, -1), (0, 1.1), (1, 2))[:9], [(0.03, 1.04), (0, 1.06)]])),
    "torus": (ROUND, _arc(0.35, (0.8, -0.65), -180, 180)),
    "prism": (3, _straight((0.7, -1), (0.7, 1))),
    "slab": (4, _straight((1, -1), (1, -0.4))),
    "disc": (ROUND, _straight((1.1, -1), (1.1, -0.5))),
    "pillar": (6, _straight((0.55, -1), (0.55, 1.2))),
    "dome": (ROUND, np.concatenate([[(0, -1), (1.05, -1), (1.1, -0.98)], _arc(1.1, (0, -0.9), 0, 90)])),
    "capsule": (ROUND, np.concatenate([_arc(0.6, (0, -0.4), -90, 0), _arc(0.6, (0, 0.6), 0, 90)])),
    "spool": (ROUND, _straight((1, -1), (0.35, 0), (1, 1))),
    "gem": (4, _straight((0.3, -1), (0.95, 0), (0.3, 1))),
    "bowl": (ROUND, np.concatenate([_arc(1.1, (0, 0.1), -90, 0), [(1.05, 0.13)], _arc(1, (0, 0.1), -90, 0)[::-1]])),
}


@cache
def mesh(shape: str) -> Mesh:
    sides, profile = SOLIDS[shape]
    angles = (np.arange(sides + 2) + 0.5) * 2 * np.pi / sides
    corners = np.stack([np.cos(angles), np.sin(angles)], -1) / np.cos(np.pi / sides)
    section = corners[:sides] if sides == ROUND else _bevelled(corners)
    across = profile[:, :1, None].clip(min=1e-3) * section  # a face without area has no normal
    vertices = np.concatenate([across, np.broadcast_to(profile[:, 1:, None], (*across.shape[:2], 1))], -1)
    here = np.arange(len(profile) * len(section)).reshape(len(profile), -1)
    beside = np.roll(here, -1, 1)
    faces = np.stack([(here[:-1], beside[:-1], beside[1:]), (here[:-1], beside[1:], here[1:])]).transpose(0, 2, 3, 1)
    return Mesh(vertices.reshape(-1, 3), faces.reshape(-1, 3))


Kinds = Mapping[str, Sequence[str]]

RADII = {"large": 0.7, "small": 0.35}
# Linear light, out of 255. The first eight are CLEVR's.
COLORS = {
    "gray": (87, 87, 87),
    "red": (173, 35, 35),
    "blue": (42, 75, 215),
    "green": (29, 105, 20),
    "brown": (129, 74, 25),
    "purple": (129, 38, 192),
    "cyan": (41, 208, 208),
    "yellow": (255, 238, 51),
    "orange": (255, 90, 5),
    "pink": (255, 105, 165),
    "white": (245, 245, 245),
    "black": (14, 14, 14),
    "lime": (110, 245, 25),
    "navy": (8, 12, 85),
    "maroon": (60, 4, 10),
    "olive": (70, 75, 6),
    "mint": (120, 245, 160),
    "lavender": (150, 135, 250),
    "teal": (4, 70, 75),
}
# No bundled model has seen these, so that they stay a fair test of learning a word.
NOVEL: Kinds = {"color": ("orange", "pink"), "shape": ("cone", "torus")}
# Extra values for training, so that a model's space generalises beyond CLEVR's values.
PRACTICE: Kinds = {
    "color": ("white", "black", "lime", "navy", "maroon", "olive", "mint", "lavender", "teal"),
    "shape": ("prism", "slab", "disc", "pillar", "dome", "capsule", "spool", "gem", "bowl"),
}
COGENT_CUBES = {"gray", "blue", "brown", "yellow"}  # in condition A; cylinders have the other colours


class Split(NamedTuple):
    kinds: Kinds
    allows: Callable[[str, str], bool] = lambda color, shape: True


def extended(more: Kinds) -> Kinds:
    return {kind: tuple(dict.fromkeys([*values, *more.get(kind, ())])) for kind, values in CLEVR_KINDS.items()}


def _cogent(cubes_as_in_a: bool) -> Split:
    return Split(
        CLEVR_KINDS,
        lambda color, shape: shape == "sphere" or ((color in COGENT_CUBES) == (shape == "cube")) == cubes_as_in_a,
    )


def _biased(tied_color: str, tied_shape: str) -> Split:
    """A split in which the colour and the shape always occur together, so pictures confound them (FALCON, C.2)."""
    return Split(
        extended({"color": (tied_color,), "shape": (tied_shape,)}),
        lambda color, shape: (color == tied_color) == (shape == tied_shape),
    )


SPLITS = {
    "clevr": Split(CLEVR_KINDS),
    "novel": Split(extended(NOVEL)),
    "practice": Split(extended(PRACTICE)),
    "cogent-a": _cogent(True),
    "cogent-b": _cogent(False),
    "biased": _biased("purple", "cylinder"),
}


def find_split(name: str) -> Split:
    match name.lower().split("-"):
        case ["biased", color, shape] if color in COLORS and shape in SOLIDS:
            return _biased(color, shape)
        case _ if name.lower() in SPLITS:
            return SPLITS[name.lower()]
    raise BlicketError(
        f'There is no split "{name}". There are: {", ".join(SPLITS)}, and biased-COLOR-SHAPE, such as biased-pink-cone.'
    )
