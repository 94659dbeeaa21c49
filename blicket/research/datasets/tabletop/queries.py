"""The structure of a generated question, its CLEVR program, and its fast evaluation on a scene."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, NamedTuple

from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.engine.result import Value
from blicket.engine.scene import Scene

Word = tuple[str, str]
"""An attribute and its value."""
Step = dict[str, Any]

COMPARISONS = {"less_than": operator.lt, "greater_than": operator.gt, "equal_integer": operator.eq}


class Link(NamedTuple):
    name: str
    """A relation to the anchor, or an attribute that is shared with it."""
    anchor: Phrase


class Phrase(NamedTuple):
    """The objects of which all the words and links hold."""

    words: tuple[Word, ...]
    links: tuple[Link, ...] = ()

    def nested(self) -> Iterator[Phrase]:
        """This phrase and all those in it."""
        yield self
        for link in self.links:
            yield from link.anchor.nested()


class Query(NamedTuple):
    function: str
    """As CLEVR names it: exist, count, query, equal, or a comparison. The first two join their phrases by "or"."""
    phrases: tuple[Phrase, ...]
    attribute: str = ""
    """What "query" and "equal" ask about."""


def query_steps(query: Query) -> list[Step]:
    steps: list[Step] = []
    function, phrases, attribute = query
    if attribute:
        values = [_add(steps, f"query_{attribute}", [_unique(steps, phrase)]) for phrase in phrases]
        if function == "equal":
            _add(steps, f"equal_{attribute}", values)
    elif function in COMPARISONS:
        _add(steps, function, [_add(steps, "count", [_objects(steps, phrase)]) for phrase in phrases])
    else:
        sets = [_objects(steps, phrase) for phrase in phrases]
        _add(steps, function, [_add(steps, "union", sets)] if sets[1:] else sets)
    return steps


def phrase_steps(phrase: Phrase) -> list[Step]:
    steps: list[Step] = []
    _objects(steps, phrase)
    return steps


def _objects(steps: list[Step], phrase: Phrase) -> int:
    scopes = [
        _add(steps, f"same_{name}", [_unique(steps, anchor)])
        if name in CLEVR_KINDS
        else _add(steps, "relate", [_unique(steps, anchor)], name)
        for name, anchor in phrase.links
    ] or [_add(steps, "scene", [])]
    last = _add(steps, "intersect", scopes) if scopes[1:] else scopes[0]
    for attribute, value in phrase.words:
        last = _add(steps, f"filter_{attribute}", [last], value)
    return last


def _unique(steps: list[Step], phrase: Phrase) -> int:
    return _add(steps, "unique", [_objects(steps, phrase)])


def _add(steps: list[Step], function: str, inputs: list[int], *values: str) -> int:
    steps.append({"function": function, "inputs": inputs, "value_inputs": [*values]})
    return len(steps) - 1


class _NotOne(Exception):
    """A "the" fits no object, or several."""


@dataclass(frozen=True)
class Bitsets:
    """A scene's facts as bit sets, on which a query takes microseconds. Bit i stands for object i."""

    objects: list[Mapping[str, str]]
    holds: dict[Word, int]
    linked: dict[str, list[int]]
    """For each anchor: the others that are in a relation to it, or share an attribute with it."""

    @classmethod
    def from_clevr(cls, record: Mapping[str, Any]) -> Bitsets:
        Scene.from_clevr(record)  # refuses a malformed one
        objects, relationships = record["objects"], record["relationships"]
        holds: defaultdict[Word, int] = defaultdict(int)
        for index, thing in enumerate(objects):
            for attribute in CLEVR_KINDS:
                holds[attribute, thing[attribute]] |= 1 << index
        related = {
            name: [sum({1 << int(other) for other in others}) for others in relationships[name]]
            for name in CLEVR_RELATIONS
            if name in relationships
        }
        alike = {
            attribute: [holds[attribute, thing[attribute]] & ~(1 << index) for index, thing in enumerate(objects)]
            for attribute in CLEVR_KINDS
        }
        return cls(objects, dict(holds), related | alike)

    @property
    def everything(self) -> int:
        return (1 << len(self.objects)) - 1

    def supposing(self, word: Word, members: int) -> Bitsets:
        """A copy of the scene in which the word applies to exactly these objects."""
        return replace(self, holds=self.holds | {word: members})

    def members(self, phrase: Phrase) -> int:
        members = self.everything
        for word in phrase.words:
            members &= self.holds.get(word, 0)
        for name, anchor in phrase.links:
            members &= self.linked[name][self._the(anchor)]
        return members

    def answer(self, query: Query) -> Value:
        """The answer, or None if a "the" in the query does not fit exactly one object."""
        function, phrases, attribute = query
        try:
            if attribute:
                values = [self.objects[self._the(phrase)][attribute] for phrase in phrases]
                return values[0] if function == "query" else values[0] == values[1]
            sets = [*map(self.members, phrases)]
        except _NotOne:
            return None
        if function in COMPARISONS:
            return bool(COMPARISONS[function](*map(int.bit_count, sets)))
        count = reduce(operator.or_, sets).bit_count()
        return count if function == "count" else count > 0

    def _the(self, phrase: Phrase) -> int:
        members = self.members(phrase)
        if members.bit_count() != 1:
            raise _NotOne
        return members.bit_length() - 1
