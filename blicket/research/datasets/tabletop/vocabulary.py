"""What the renderer can draw, and which of it each split holds."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from blicket.engine.scene import CLEVR_KINDS
from blicket.errors import BlicketError
from blicket.research.datasets.tabletop.shapes import SOLIDS

Kinds = Mapping[str, tuple[str, ...]]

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
# What a model practises on, so that it has room for more than CLEVR's values.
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
    """The two always go together, so pictures alone cannot tell which word means which (FALCON, C.2)."""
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
