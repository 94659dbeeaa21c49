"""CLEVR's camera, which looks at the origin from a slightly different place in each picture."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from blicket.research.datasets.tabletop.catalogue import RADII, mesh

Thing = Mapping[str, Any]

WIDTH, HEIGHT, FOCAL_LENGTH = 480, 320, 525  # pixels
HOME = np.array([7.48, -6.51, 5.34])


class Camera(NamedTuple):
    position: np.ndarray

    @staticmethod
    def of(things: Sequence[Thing]) -> "Camera":
        """Recover the camera's position by Gauss-Newton from the objects' `pixel_coords`. CLEVR does not record it."""
        points, seen = (
            np.array([thing[key] for thing in things]).reshape(-1, 3) for key in ("3d_coords", "pixel_coords")
        )
        weights, nudge, position = np.array([1, 1, 50]), 1e-4, HOME  # depths are exact, but pixels are rounded

        def errors(position: np.ndarray) -> np.ndarray:
            return np.asarray(((Camera(position).project(points) - seen) * weights).ravel())

        for _ in range(4):
            slopes = np.stack([errors(position + step) - errors(position) for step in nudge * np.eye(3)], -1) / nudge
            position = position - np.linalg.lstsq(slopes, errors(position))[0]
        return Camera(position)

    def project(self, points: np.ndarray) -> np.ndarray:
        """Project [points, 3] in the world to [points, 3] of column, row and depth."""
        forward = -self.position / np.linalg.norm(self.position)
        right = np.cross(forward, (0, 0, 1))
        right /= np.linalg.norm(right)
        x, y, depth = np.stack([right, np.cross(forward, right), forward]) @ (points - self.position).T
        return np.stack([WIDTH / 2 + FOCAL_LENGTH * x / depth, HEIGHT / 2 + FOCAL_LENGTH * y / depth, depth], -1)

    def box(self, thing: Thing) -> list[float]:
        """The object's box (x0, y0, x1, y1), including occluded parts, clipped to the picture."""
        pixels = self.project(placed(thing))[:, :2]
        corners: list[float] = np.clip([pixels.min(0), pixels.max(0)], 0, (WIDTH, HEIGHT)).round(1).ravel().tolist()
        return corners

    def mask(self, things: Sequence[Thing]) -> np.ndarray:
        """[rows, columns]: the number of the visible object, counted from 1, or 0 for the table."""
        image = Image.new("L", (2 * WIDTH, 2 * HEIGHT))  # double size, since polygons are drawn with their edges
        pen = ImageDraw.Draw(image)
        distances = [np.linalg.norm((thing["3d_coords"] - self.position)[:2]) for thing in things]
        for number in np.argsort(distances)[::-1].tolist():
            pixels = 2 * self.project(placed(things[number]))[:, :2]
            for triangle in pixels[mesh(things[number]["shape"]).faces].reshape(-1, 6).tolist():
                pen.polygon(triangle, number + 1)
        return np.asarray(image)[1::2, 1::2]


def placed(thing: Thing) -> np.ndarray:
    """The object's vertices [vertices, 3]. CLEVR draws its rotation up to 360, and then uses it as radians."""
    cos, sin = np.cos(thing["rotation"]), np.sin(thing["rotation"])
    turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return np.asarray(RADII[thing["size"]] * mesh(thing["shape"]).vertices @ turn + thing["3d_coords"])
