"""Scenes: the objects that a question is about, as seen in a picture or as given facts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np

from blicket.engine.clevr import CLEVR_LOOSE_SYNONYMS, CLEVR_SYNONYMS, read_clevr
from blicket.engine.layout import DERIVED, Layout
from blicket.engine.scene_input import read_facts
from blicket.engine.words import value_name
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.operations import NEARNESS
from blicket.grammar.vocabulary import Lexicon, Role


class Scene(ABC):
    """A picture's objects, from `Reasoner.see`, or stated facts about objects. `len` counts them.

    Pass one to `Reasoner.ask` in place of a picture.

    >>> len(Scene.from_facts([["red", "cube"]]))
    1
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @staticmethod
    def from_facts(
        objects: Sequence[Iterable[str | tuple[str, float]] | Mapping[str, Any]],
        relations: Iterable[tuple[int, str, int] | tuple[int, str, int, float]] = (),
        kinds: Mapping[str, Sequence[str | float]] | None = None,
    ) -> Scene:
        """A scene of stated facts, each certain or with its probability. What is not stated is not so.

        Args:
            objects: For each object, its words, or a dict from attributes to its values. A word may come with its
                probability, as `("ripe", 0.4)` or `{"ripe": 0.4}`. A value may be a number, or a dict from the possible
                values to their probabilities.
            relations: (0, "left", 1) says that object 0 is left of object 1. A probability may follow.
            kinds: Each attribute's values, including those that no object has.

        >>> len(Scene.from_facts([["cube", ("red", 0.9)], {"color": "blue", "width": 2.5}], [(0, "left", 1, 0.8)]))
        2
        """
        return FactScene(**read_facts(objects, relations, kinds)._asdict())

    @staticmethod
    def from_clevr(record: Mapping[str, Any]) -> Scene:
        """Read one entry of a CLEVR file's `scenes`.

        Further relations, such as `near` and `touching`, are worked out from its sizes, "3d_coords" and "pixel_coords"
        when a program needs them, unless the record states them.

        Args:
            record: It has "objects", each with a color, size, shape and material, and "relationships".

        >>> thing = {"color": "red", "size": "small", "shape": "cube", "material": "metal"}
        >>> len(Scene.from_clevr({"objects": [thing], "relationships": {"left": [[]]}}))
        1
        """
        facts, layout = read_clevr(record)
        return FactScene(**facts._asdict(), synonyms=CLEVR_SYNONYMS, loose_synonyms=CLEVR_LOOSE_SYNONYMS, layout=layout)


@dataclass(frozen=True, eq=False)
class FactScene(Scene):
    objects: Sequence[tuple[str, ...]]
    """The concepts that hold of each object."""
    relations: Mapping[str, np.ndarray] = field(repr=False)
    """`relations["left"][i, j]` is the probability that j is left of i."""
    kinds: Mapping[str, tuple[Any, ...]] = field(repr=False)
    synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    loose_synonyms: Mapping[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    layout: Layout | None = field(default=None, repr=False)
    doubts: Mapping[tuple[int, str], float] = field(default_factory=dict, repr=False)
    """The probability of each object and concept that is not certain."""
    quantities: Mapping[str, np.ndarray] = field(default_factory=dict, repr=False)
    """[objects], with NaN for none. One whose numbers are from 0 to 1 may stand for a concept's probabilities."""
    keyed: Mapping[tuple[int, str], Mapping[str, float]] = field(default_factory=dict, repr=False)
    """For each object and attribute that it names, its values' concepts with their probabilities. All are folded."""

    def __len__(self) -> int:
        return len(self.objects)

    @cached_property
    def concepts(self) -> tuple[str, ...]:
        values = [value_name(kind, value) for kind, own in self.kinds.items() for value in own]
        return tuple(dict.fromkeys([*values, *(word for words in self.objects for word in words), *self._likelihoods]))

    @cached_property
    def has_doubts(self) -> bool:
        """Whether any fact may be uncertain."""
        tables = [*self._likelihoods.values(), *self.relations.values()]
        return bool(self.doubts) or any(((table > 0) & (table < 1)).any() for table in tables)

    @cached_property
    def _likelihoods(self) -> dict[str, np.ndarray]:
        return {key: np.nan_to_num(own) for key, own in self.quantities.items() if not (abs(own - 0.5) > 0.5).any()}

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
        roles = {
            Role.CONCEPT: self.concepts,
            Role.ATTRIBUTE: [*self.kinds, *self.quantities],
            Role.RELATION: self.relations,
        }
        for role, names in roles.items():
            for name in {fold(name): name for name in reversed([*names])}.values():
                attributes = [kind for kind, values in self.kinds.items() if name in values]
                lexicon.add(name, role, self.synonyms.get(name, ()), attributes)
        return lexicon

    def members(self, concept: str) -> np.ndarray:
        """[objects]: the probabilities."""
        if fold(concept) not in self._members and not np.isnan(self.quantity(concept)).all():
            raise BlicketError(f'"{concept}" is a concept, so its numbers must be probabilities, from 0 to 1.')
        return self._members.get(fold(concept), self._members[""])

    def values(self, attribute: str, kinds: Mapping[str, Sequence[str]]) -> np.ndarray:
        """[objects, values]: the probabilities. What an object states of another of the `kinds` is not of this one."""
        table = np.stack([*map(self.members, kinds[attribute])], 1)
        names, others = [*map(fold, kinds[attribute])], {*map(fold, kinds)} - {fold(attribute)}
        for (thing, key), chances in self.keyed.items():
            if key in others:
                own = self.keyed.get((thing, fold(attribute)), {})
                for place in (place for place, name in enumerate(names) if name in chances):
                    table[thing, place] = own.get(names[place], 0)
        return table

    def lacks(self, values: tuple[str, ...]) -> bool:
        """Whether some object has none of them."""
        if values not in self._lacks:
            self._lacks[values] = not np.any([*map(self.members, values)], 0).all()
        return self._lacks[values]

    @cached_property
    def _lacks(self) -> dict[tuple[str, ...], bool]:
        return {}

    def quantity(self, name: str) -> np.ndarray:
        """[objects]"""
        stated = (numbers for key, numbers in self.quantities.items() if fold(key) == fold(name))
        return reduce(np.fmax, stated, np.full(len(self), np.nan))

    def related(self, relation: str, values: Sequence[str] = ()) -> np.ndarray:
        """[anchors, others]: as stated, else as the layout has it, else that the two share one of `values`."""
        if stated := self.stated(relation):
            return reduce(np.maximum, stated)
        if self.layout and fold(relation) in DERIVED:
            return DERIVED[fold(relation)](self.layout)
        members = np.array([*map(self.members, values)]).reshape(len(values), len(self))
        return np.asarray(members.T @ members).clip(max=1)

    def distances(self) -> np.ndarray:
        """[anchors, others]. Where nearness is stated, there are two: near and far."""
        if self.stated(NEARNESS):
            return 2.0 - self.related(NEARNESS)
        if not self.layout:
            raise BlicketError("This question needs distances, but the scene does not say where its objects are.")
        return self.layout.distances

    def stated(self, relation: str) -> list[np.ndarray]:
        return [matrix for name, matrix in self.relations.items() if fold(name) == fold(relation)]

    @cached_property
    def _members(self) -> dict[str, np.ndarray]:
        members = {key: np.zeros(len(self)) for key in ("", *map(fold, self.concepts))}
        members |= {fold(key): chances.copy() for key, chances in self._likelihoods.items()}
        for number, words in enumerate(self.objects):
            for word in words:
                members[fold(word)][number] = self.doubts.get((number, word), 1)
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
