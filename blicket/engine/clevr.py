"""CLEVR's words, and reading its scenes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from blicket.engine.layout import Layout
from blicket.engine.scene_input import SceneFacts, check_size, checked_word
from blicket.errors import BlicketError

# A scene without a purple object must still know the word.
CLEVR_KINDS = {
    "color": ("gray", "red", "blue", "green", "brown", "purple", "cyan", "yellow"),
    "size": ("small", "large"),
    "shape": ("cube", "sphere", "cylinder"),
    "material": ("rubber", "metal"),
}
CLEVR_RELATIONS = ("left", "right", "front", "behind")
CLEVR_SYNONYMS = {
    "sphere": ("ball",),
    "cube": ("block",),
    "large": ("big",),
    "small": ("tiny",),
    "metal": ("metallic", "shiny"),
    "rubber": ("matte",),
    "color": ("colour",),
    "gray": ("grey",),
}
# What people call these things, though the words do not mean the same.
CLEVR_LOOSE_SYNONYMS = {
    "sphere": ("round", "circle", "circular", "spherical", "orb", "globe"),
    "cube": ("square", "box", "cubic", "cubed"),
    "cylinder": ("cylindrical", "tube"),
    "yellow": ("gold", "golden"),
    "gray": ("silver",),
    "cyan": ("teal", "aqua", "turquoise", "light blue"),
    "blue": ("dark blue",),
    "purple": ("violet",),
    "brown": ("bronze", "copper"),
    "metal": ("reflective", "glossy", "chrome"),
    "rubber": ("dull", "matt", "rubbery"),
    "small": ("little",),
    "large": ("huge",),
    "material": ("finish", "texture", "surface", "surface texture"),
}


def read_clevr(record: Mapping[str, Any]) -> tuple[SceneFacts, Layout]:
    """From one entry of a CLEVR file's `scenes`."""
    try:
        things, relationships = record["objects"], record["relationships"]
        check_size(len(things))
        objects = [tuple(checked_word(thing[kind]) for kind in CLEVR_KINDS) for thing in things]
        kinds = {
            kind: tuple(dict.fromkeys([*values, *(thing[kind] for thing in things)]))
            for kind, values in CLEVR_KINDS.items()
        }
        relations = {checked_word(name): _adjacency(rows, len(objects)) for name, rows in relationships.items()}
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise BlicketError(
            "A CLEVR scene has 'objects', each with a color, size, shape and material, and 'relationships' "
            f"that list other objects' numbers for each object. Here: {type(error).__name__} {error}"
        ) from None
    return SceneFacts(objects, relations, kinds), Layout(things)


def _adjacency(rows: Sequence[Sequence[int]], size: int) -> np.ndarray:
    if len(rows) != size or not all(j in range(size) for row in rows for j in row):
        raise ValueError(f"a relationship does not fit {size} objects")
    matrix = np.zeros((size, size), bool)
    for i, row in enumerate(rows):
        matrix[i, [*map(int, row)]] = True
    return matrix
