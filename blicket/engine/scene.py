"""Scenes: the objects that a question is about, as seen in a picture or as given facts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from blicket.engine.layout import DERIVED, Layout
from blicket.engine.words import ADDS_UP, exact_value, value_name
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.operations import NEARNESS
from blicket.grammar.vocabulary import Lexicon, Role

MAX_OBJECTS = 4096
MAX_IN_PICTURE = 1000

Chances = dict[str, float]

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
        try:
            check_size(size := len(objects))
            known = {_word(kind): [*map(_value, _listed(values))] for kind, values in (kinds or {}).items()}
            things = [_thing(thing, known) for thing in objects]
            matrices: defaultdict[str, np.ndarray] = defaultdict(lambda: np.zeros((size, size), np.float32))
            for other, name, anchor, *chance in relations:
                pair = _object(anchor, size), _object(other, size)
                matrices[_word(name)][pair] = _chance(*chance) if chance else 1
        except (TypeError, AttributeError, ValueError) as error:
            raise BlicketError(
                "A scene's objects are lists of words, or mappings from attributes to values, and its relations are "
                f'triples such as (0, "left", 1). Here: {error}'
            ) from None
        numbers: defaultdict[str, np.ndarray] = defaultdict(lambda: np.full(size, np.nan))
        for thing, (_, own, _) in enumerate(things):
            for key, number in own.items():
                numbers[key][thing] = number
                known.get(key, []).append(number)
        held = [tuple(words) for words, *_ in things]
        doubts = {(thing, word): p for thing, (words, *_) in enumerate(things) for word, p in words.items() if p < 1}
        values = {kind: tuple(dict.fromkeys(words)) for kind, words in known.items() if words}
        quantities = {key: own for key, own in numbers.items() if key not in values}
        keyed = {(thing, key): own for thing, (*_, keys) in enumerate(things) for key, own in keys.items()}
        return FactScene(held, dict(matrices), values, {}, doubts=doubts, quantities=quantities, keyed=keyed)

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
    """`relations["left"][i, j]` is the probability that j is left of i."""
    kinds: Mapping[str, tuple[Any, ...]] = field(repr=False)
    synonyms: Mapping[str, tuple[str, ...]] = field(repr=False)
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


def check_size(objects: int, limit: int = MAX_OBJECTS) -> None:
    if objects > limit:
        raise BlicketError(f"A scene may have at most {limit:,} objects, not {objects:,}.")


def _thing(thing: Any, kinds: dict[str, list[Any]]) -> tuple[Chances, dict[str, float], dict[str, Chances]]:
    """An object's words, its plain numbers, and its words by attribute. The attributes' values are added to `kinds`."""
    words, numbers, keyed = Chances(), dict[str, float](), dict[str, Chances]()
    if not isinstance(thing, Mapping):
        pairs = [(word, 1) if isinstance(word, str) else word for word in _listed(thing)]
        return {_word(word): _chance(chance) for word, chance in pairs}, numbers, keyed
    for key, value in thing.items():
        if isinstance(value, bool | np.bool_):
            words[_word(key)] = float(value)
            continue
        chances = value if isinstance(value, Mapping) else {_value(value): 1}
        named = {value_name(_word(key), _value(own)): _chance(chance) for own, chance in chances.items()}
        if abs((whole := sum(named.values())) - 1) > ADDS_UP:
            raise ValueError(f'the probabilities of an object\'s "{key}" add up to {whole:g}, not to 1')
        if isinstance(value, str | Mapping):
            kinds.setdefault(key, []).extend(map(_value, chances))
        else:
            numbers[key] = _value(value)
        words |= named
        keyed[fold(key)] = {fold(name): chance for name, chance in named.items()}
    return words, numbers, keyed


def _plain(number: Any) -> Any:
    if getattr(number, "requires_grad", False):
        raise BlicketError("A scene of facts keeps no gradients. Give that tensor in the executor's `probabilities`.")
    return number.item() if hasattr(number, "item") else number


def _value(value: Any) -> Any:
    value = _plain(value)
    if isinstance(value, bool) or not isinstance(value, Real):
        return _word(value)
    if not isfinite(value):
        raise ValueError(f"{value!r} is no finite number")
    return exact_value(value)


def _chance(chance: Any) -> float:
    if isinstance(chance, str) or not 0 <= float(_plain(chance)) <= 1:
        raise ValueError(f"{chance!r} is no probability")
    return float(chance)


def _word(value: Any) -> str:
    if not isinstance(value, str) or not fold(value):
        raise ValueError(f"{value!r} is no word")
    return value


def _listed(words: Iterable[Any]) -> Iterable[Any]:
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
