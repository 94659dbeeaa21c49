"""Scenes: the objects that a question is about, as seen in a picture or as given facts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from blicket.errors import BlicketError
from blicket.grammar.vocabulary import Lexicon, Role

MAX_OBJECTS = 1000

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


class Scene(ABC):
    """A picture's objects, from `Reasoner.see`, or certain facts about objects. `len` counts them."""

    @abstractmethod
    def __len__(self) -> int: ...

    @staticmethod
    def from_clevr(record: Mapping[str, Any]) -> Scene:
        """Read one entry of a CLEVR file's `scenes`."""
        try:
            things, relationships = record["objects"], record["relationships"]
            check_size(len(things))
            objects = [frozenset(_word(thing[kind]) for kind in CLEVR_KINDS) for thing in things]
            kinds = {
                kind: tuple(dict.fromkeys([*values, *(thing[kind] for thing in things)]))
                for kind, values in CLEVR_KINDS.items()
            }
            relations = {_word(name): _adjacency(rows, len(objects)) for name, rows in relationships.items()}
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise BlicketError(
                "A CLEVR scene has 'objects', each with a color, size, shape and material, and 'relationships' "
                f"that list other objects' numbers for each object. Here: {type(error).__name__} {error}"
            ) from None
        return FactScene(objects, relations, kinds, CLEVR_SYNONYMS)


@dataclass(frozen=True, eq=False)
class FactScene(Scene):
    objects: Sequence[frozenset[str]]
    """The concepts that hold of each object."""
    relations: Mapping[str, np.ndarray] = field(repr=False)
    """`relations["left"][i, j]` says that j is left of i."""
    kinds: Mapping[str, tuple[str, ...]] = field(repr=False)
    synonyms: Mapping[str, tuple[str, ...]] = field(repr=False)

    def __len__(self) -> int:
        return len(self.objects)

    @cached_property
    def vocabulary(self) -> Lexicon:
        lexicon = Lexicon()
        concepts = dict.fromkeys(value for values in self.kinds.values() for value in values)
        for role, names in (
            (Role.CONCEPT, concepts),
            (Role.ATTRIBUTE, self.kinds),
            (Role.RELATION, self.relations),
        ):
            for name in names:
                attributes = [kind for kind, values in self.kinds.items() if name in values]
                lexicon.add(name, role, self.synonyms.get(name, ()), attributes)
        return lexicon

    def members(self, concepts: Sequence[str]) -> np.ndarray:
        """[objects, concepts]"""
        rows = [[concept in held for concept in concepts] for held in self.objects]
        return np.array(rows, bool).reshape(len(self), len(concepts))


@dataclass(frozen=True, eq=False)
class PictureScene(Scene):
    boxes: tuple[tuple[float, ...], ...]
    """(x0, y0, x1, y1) in the upright picture's pixels."""
    prominent: int
    """The object that "this" points at."""
    features: np.ndarray = field(repr=False)
    """[objects, features], from the checkpoint that `encoder` names."""
    encoder: str = field(repr=False)
    crops: tuple[bytes, ...] = field(repr=False)
    """A small JPEG of each object."""
    picture_hash: str = field(repr=False)

    def __len__(self) -> int:
        return len(self.boxes)


def check_size(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise BlicketError(f"A scene may have at most {MAX_OBJECTS:,} objects, not {objects:,}.")


def _word(value: Any) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError(f"{value!r} is no word")
    return value


def _adjacency(rows: Sequence[Sequence[int]], size: int) -> np.ndarray:
    if len(rows) != size or not all(j in range(size) for row in rows for j in row):
        raise ValueError(f"a relationship does not fit {size} objects")
    matrix = np.zeros((size, size), bool)
    for i, row in enumerate(rows):
        matrix[i, [*map(int, row)]] = True
    return matrix
