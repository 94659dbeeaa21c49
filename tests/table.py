"""One scene that tests can know by heart.

back      blue cube      .      small gray ball      .
              .     small red cube     .       green cylinder
front     red ball       .             .       small red cylinder
"""

from blicket import Scene

THINGS = [
    ("large", "red", "metal", "sphere", -3.0, -3.0),
    ("large", "blue", "rubber", "cube", -2.5, 3.0),
    ("small", "red", "rubber", "cube", -1.0, 0.0),
    ("small", "gray", "metal", "sphere", 0.5, 2.5),
    ("large", "green", "rubber", "cylinder", 3.0, -0.5),
    ("small", "red", "rubber", "cylinder", 3.5, -2.5),
]


def record():
    objects = [
        dict(zip(("size", "color", "material", "shape"), words, strict=True))
        | {"3d_coords": [x, y, 0.7 if "large" in words else 0.35], "pixel_coords": [240 + 50 * x, 160 - 30 * y, 11 + y]}
        for *words, x, y in THINGS
    ]
    relationships = {
        name: [[j for j, other in enumerate(THINGS) if sign * (other[axis] - one[axis]) > 0] for one in THINGS]
        for name, axis, sign in (("left", 4, -1), ("right", 4, 1), ("front", 5, -1), ("behind", 5, 1))
    }
    return {"image_filename": "table.png", "objects": objects, "relationships": relationships}


TABLE = Scene.from_clevr(record())
