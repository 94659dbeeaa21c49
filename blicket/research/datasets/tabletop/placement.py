"""Random scenes by CLEVR's rules, as records in its format."""

import math
from random import Random
from typing import Any

import numpy as np

from blicket.research.datasets.tabletop.camera import HOME, Camera, Thing
from blicket.research.datasets.tabletop.catalogue import RADII, Split

Record = dict[str, Any]

OBJECTS = (3, 10)
TABLE = 3  # half the side of the table
CAMERA_JITTER = 0.5
GAP = 0.25  # between two objects
MARGIN = 0.4  # between two centres in each direction, so that no relation is in doubt
MIN_PIXELS = 200  # the least visible area of an object
TRIES = 50  # attempts to place an object before the scene is restarted
RIGHT, BEHIND = np.array([0.6563, 0.7545, 0]), np.array([-0.7545, 0.6563, 0])
DIRECTIONS = {"left": -RIGHT, "right": RIGHT, "front": -BEHIND, "behind": BEHIND}


def random_scene(split: Split, draw: Random) -> Record:
    count = draw.randint(*OBJECTS)
    camera = Camera(HOME + [draw.uniform(-CAMERA_JITTER, CAMERA_JITTER) for _ in range(3)])
    while True:
        things = _arranged([_random_thing(split, draw) for _ in range(count)], draw)
        if things and np.bincount(camera.mask(things).ravel(), minlength=count + 1).min() >= MIN_PIXELS:
            return described(things, camera)


def described(things: list[Record], camera: Camera) -> Record:
    """Complete a scene record. The objects must have their attributes, `3d_coords` and `rotation`."""
    centres = np.array([thing["3d_coords"] for thing in things]).reshape(-1, 3)
    objects = [
        thing | {"pixel_coords": [round(x), round(y), depth], "box": camera.box(thing)}
        for thing, (x, y, depth) in zip(things, camera.project(centres).tolist(), strict=True)
    ]
    relationships = {
        name: [np.flatnonzero((centres - anchor) @ direction > MARGIN / 2).tolist() for anchor in centres]
        for name, direction in DIRECTIONS.items()
    }
    directions = {name: direction.tolist() for name, direction in DIRECTIONS.items()}
    directions |= {"above": [0.0, 0.0, 1.0], "below": [0.0, 0.0, -1.0]}
    return {"objects": objects, "relationships": relationships, "directions": directions}


def _random_thing(split: Split, draw: Random) -> Record:
    shape = draw.choice(split.kinds["shape"])
    color = draw.choice([color for color in split.kinds["color"] if split.allows(color, shape)])
    others = {kind: draw.choice(split.kinds[kind]) for kind in ("size", "material")}
    return {"shape": shape, "color": color, **others, "rotation": draw.uniform(0, 360)}


def _arranged(things: list[Record], draw: Random) -> list[Record] | None:
    for number, thing in enumerate(things):
        for _ in range(TRIES):
            thing["3d_coords"] = [draw.uniform(-TABLE, TABLE), draw.uniform(-TABLE, TABLE), RADII[thing["size"]]]
            if all(_apart(thing, other) for other in things[:number]):
                break
        else:
            return None
    return things


def _apart(thing: Thing, other: Thing) -> bool:
    offset = np.subtract(thing["3d_coords"], other["3d_coords"])
    gap = math.hypot(*offset[:2]) - RADII[thing["size"]] - RADII[other["size"]]
    return gap >= GAP and bool(min(abs(offset @ RIGHT), abs(offset @ BEHIND)) >= MARGIN)
