"""Solids as meshes: a profile, swept round a polygon or a circle. Each stands on z = -1."""

from functools import cache
from typing import NamedTuple

import numpy as np

ROUND = 40  # the sides that pass for a circle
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
    """The path's inner corners, rounded. A further point on either side keeps the shading of its faces flat."""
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
