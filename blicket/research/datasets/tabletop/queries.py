"""What a generated question says, apart from its English, and that as CLEVR's steps."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from blicket.engine.scene import CLEVR_KINDS

Word = tuple[str, str]
"""An attribute and its value."""
Step = dict[str, Any]
COMPARISONS = ("less_than", "greater_than", "equal_integer")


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
