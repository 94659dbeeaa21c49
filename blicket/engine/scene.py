"""Scenes: the objects that a question is about, as seen in a picture or as given facts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from blicket.engine.layout import DERIVED, Layout
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.operations import NEARNESS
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


class Scene(ABC):
    """A picture's objects, from `Reasoner.see`, or certain facts about objects. `len` counts them.

    Pass one to `Reasoner.ask` in place of a picture.

    >>> len(Scene.from_facts([["red", "cube"]]))
    1
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @staticmethod
    def from_facts(
        objects: Sequence[Iterable[str] | Mapping[str, str]],
        relations: Iterable[tuple[int, str, int]] = (),
        kinds: Mapping[str, Sequence[str]] | None = None,
    ) -> Scene:
        """A scene whose facts are certain.

        Args:
            objects: For each object, its words, or a dict from attributes to its values.
            relations: Triples. (0, "left", 1) says that object 0 is left of object 1.
            kinds: Each attribute's values, including those that no object has.

        >>> len(Scene.from_facts([["red", "cube"], {"color": "blue"}], [(0, "left", 1)]))
        2
        """
        try:
            check_size(len(objects))
            known = {_word(kind): [*map(_word, _listed(values))] for kind, values in (kinds or {}).items()}
            held = []
            for thing in objects:
                for kind, value in thing.items() if isinstance(thing, Mapping) else ():
                    known.setdefault(_word(kind), []).append(value)
                held.append(tuple(map(_word, thing.values() if isinstance(thing, Mapping) else _listed(thing))))
            matrices: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros((len(held), len(held)), bool))
            for other, name, anchor in relations:
                matrices[_word(name)][_object(anchor, len(held)), _object(other, len(held))] = True
        except (TypeError, AttributeError, ValueError) as error:
            raise BlicketError(
                "A scene's objects are lists of words, or mappings from attributes to words, and its relations are "
                f'triples such as (0, "left", 1). Here: {error}'
            ) from None
        values = {kind: tuple(dict.fromkeys(words)) for kind, words in known.items() if words}
        return FactScene(held, dict(matrices), values, {})

    @staticmethod
    def from_clevr(record: Mapping[str, Any]) -> Scene:
        """Read one entry of a CLEVR file's `scenes`.

        Args:
            record: It has "objects", each with a color, size, shape and material, and "relationships".

        >>> thing = {"color": "red", "size": "small", "shape": "cube", "material": "metal"}
        >>> len(Scene.from_clevr({"objects": [thing], "relationships": {"left": [[]]}}))
        1
        """
        try:
            things, relationships = record["objects"], record["relationships"]
            check_size(len(things))
            objects = [tuple(_word(thing[kind]) for kind in CLEVR_KINDS) for thing in things]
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
        return FactScene(objects, relations, kinds, CLEVR_SYNONYMS, CLEVR_LOOSE_SYNONYMS, Layout(things))


@dataclass(frozen=True, eq=False)
class FactScene(Scene):
    objects: Sequence[tuple[str, ...]]
    """The concepts that hold of each object."""
    relations: Mapping[str, np.ndarray] = field(repr=False)
    """`relations["left"][i, j]` says that j is left of i."""
    kinds: Mapping[str, tuple[str, ...]] = field(repr=False)
    synonyms: Mapping[str, tuple[str, ...]] = field(repr=False)
    loose_synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    layout: Layout | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.objects)

    @cached_property
    def concepts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(word for words in (*self.kinds.values(), *self.objects) for word in words))

    @cached_property
    def relation_names(self) -> tuple[str, ...]:
        """Those that are stated, then those that follow from the layout."""
        return tuple(dict.fromkeys([*self.relations, *(DERIVED if self.layout else ())]))

    @cached_property
    def vocabulary(self) -> Lexicon:
        """The scene's own words go before loose synonyms and derived relations."""
        beneath = Lexicon()
        for name, synonyms in self.loose_synonyms.items():
            beneath.add(name, Role.ATTRIBUTE if name in self.kinds else Role.CONCEPT, synonyms)
        for name in DERIVED if self.layout else ():
            beneath.add(name, Role.RELATION)
        lexicon = Lexicon(beneath)
        roles = {Role.CONCEPT: self.concepts, Role.ATTRIBUTE: self.kinds, Role.RELATION: self.relations}
        for role, names in roles.items():
            for name in {fold(name): name for name in reversed([*names])}.values():
                attributes = [kind for kind, values in self.kinds.items() if name in values]
                lexicon.add(name, role, self.synonyms.get(name, ()), attributes)
        return lexicon

    def members(self, concept: str) -> np.ndarray:
        """[objects]"""
        return self._members.get(fold(concept), self._members[""])

    def related(self, relation: str, values: Sequence[str] = ()) -> np.ndarray:
        """[anchors, others]: as stated, else as the layout has it, else whether the two share one of `values`."""
        if stated := self._stated(relation):
            return np.asarray(np.logical_or.reduce(stated))
        if self.layout and fold(relation) in DERIVED:
            return DERIVED[fold(relation)](self.layout)
        members = np.array([*map(self.members, values)], bool).reshape(len(values), len(self))
        return np.asarray(members.T @ members)

    def distances(self) -> np.ndarray:
        """[anchors, others]. Where nearness is stated, there are two: near and far."""
        if self._stated(NEARNESS):
            return 1.0 + ~self.related(NEARNESS)
        if not self.layout:
            raise BlicketError("This question needs distances, but the scene does not say where its objects are.")
        return self.layout.distances

    def _stated(self, relation: str) -> list[np.ndarray]:
        return [matrix for name, matrix in self.relations.items() if fold(name) == fold(relation)]

    @cached_property
    def _members(self) -> dict[str, np.ndarray]:
        members = {key: np.zeros(len(self), bool) for key in ("", *map(fold, self.concepts))}
        for number, words in enumerate(self.objects):
            for word in words:
                members[fold(word)][number] = True
        return members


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
    size: tuple[int, int] = field(repr=False)
    """The upright picture's width and height."""
    spare: PictureScene | None = field(default=None, repr=False)
    """Regions that are objects only in a question that names them: a shirt, the sky, the whole picture."""

    def __len__(self) -> int:
        return len(self.boxes)

    def with_spare(self) -> PictureScene:
        """With all of its spare regions as further objects."""
        if not (spare := self.spare):
            return self
        features = np.concatenate([self.features, spare.features])
        return replace(
            self, boxes=self.boxes + spare.boxes, features=features, crops=self.crops + spare.crops, spare=None
        )

    def only(self, objects: Sequence[int], prominent: int = 0) -> PictureScene:
        """A scene of these objects, among which `prominent` counts."""
        boxes, crops = (
            tuple(self.boxes[row] for row in objects),
            tuple(self.crops[row] for row in objects if self.crops),
        )
        return replace(
            self, boxes=boxes, prominent=prominent, features=self.features[[*objects]], crops=crops, spare=None
        )

    def split(self, count: int, prominent: int) -> PictureScene:
        """With the objects after the first `count` as spare regions."""
        spare = self.only(range(count, len(self))) if count < len(self) else None
        return replace(self.only(range(count), prominent), spare=spare)


def check_size(objects: int) -> None:
    if objects > MAX_OBJECTS:
        raise BlicketError(f"A scene may have at most {MAX_OBJECTS:,} objects, not {objects:,}.")


def _word(value: Any) -> str:
    if not isinstance(value, str) or not fold(value):
        raise ValueError(f"{value!r} is no word")
    return value


def _listed(words: Iterable[str]) -> Iterable[str]:
    if isinstance(words, str):
        raise ValueError(f"{words!r} is no list")
    return words


def _object(number: int, size: int) -> int:
    if number not in range(size):
        raise ValueError(f"there is no object {number!r} among {size}")
    return int(number)


def _adjacency(rows: Sequence[Sequence[int]], size: int) -> np.ndarray:
    if len(rows) != size or not all(j in range(size) for row in rows for j in row):
        raise ValueError(f"a relationship does not fit {size} objects")
    matrix = np.zeros((size, size), bool)
    for i, row in enumerate(rows):
        matrix[i, [*map(int, row)]] = True
    return matrix
