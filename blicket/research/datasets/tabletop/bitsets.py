"""A scene's facts as sets of bits, on which a query is answered in microseconds."""

import operator
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

from blicket.engine.result import Value
from blicket.engine.scene import CLEVR_KINDS, CLEVR_RELATIONS, Scene
from blicket.research.datasets.tabletop.queries import Phrase, Query, Word

COMPARE = {"less_than": operator.lt, "greater_than": operator.gt, "equal_integer": operator.eq}


class _NotOne(Exception):
    """A "the" fits no object, or several."""


@dataclass(frozen=True)
class Bitsets:
    """Bit i of a set stands for object i."""

    objects: list[Mapping[str, str]]
    holds: dict[Word, int]
    linked: dict[str, list[int]]
    """For each anchor: the others that are in a relation to it, or share an attribute with it."""

    @classmethod
    def from_clevr(cls, record: Mapping[str, Any]) -> "Bitsets":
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

    def supposing(self, word: Word, members: int) -> "Bitsets":
        """As the scene seems to someone who takes the word to pick out these objects."""
        return replace(self, holds=self.holds | {word: members})

    def members(self, phrase: Phrase) -> int:
        members = self.everything
        for word in phrase.words:
            members &= self.holds.get(word, 0)
        for name, anchor in phrase.links:
            members &= self.linked[name][self._the(anchor)]
        return members

    def answer(self, query: Query) -> Value:
        """None where the query presumes what is not so."""
        function, phrases, attribute = query
        try:
            if attribute:
                values = [self.objects[self._the(phrase)][attribute] for phrase in phrases]
                return values[0] if function == "query" else values[0] == values[1]
            sets = [*map(self.members, phrases)]
        except _NotOne:
            return None
        if function in COMPARE:
            return bool(COMPARE[function](*map(int.bit_count, sets)))
        count = reduce(operator.or_, sets).bit_count()
        return count if function == "count" else count > 0

    def _the(self, phrase: Phrase) -> int:
        members = self.members(phrase)
        if members.bit_count() != 1:
            raise _NotOne
        return members.bit_length() - 1
