"""The numbering of the words that a tape may use."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from blicket.errors import BlicketError
from blicket.grammar.operations import sameness
from blicket.grammar.vocabulary import Lexicon, Role

NOUNS = ""  # the attribute that Identify asks for, in place of the shape. No program can name it.


class Words:
    """Words whose scores are given, beside others that are embedded, are numbered last and in their own order.

    `spoken` gives the answer for a value whose own name is not fit to be one.
    """

    def __init__(
        self,
        concepts: Iterable[str],
        kinds: Mapping[str, Sequence[str]],
        relations: Iterable[str],
        given_concepts: Collection[str] = (),
        given_relations: Collection[str] = (),
        spoken: Mapping[str, str] | None = None,
        metaconcepts: Iterable[str] = (),
    ) -> None:
        self.kinds = {kind: tuple(dict.fromkeys(values)) for kind, values in kinds.items()}
        if empty := [kind for kind, values in self.kinds.items() if not values]:
            raise BlicketError(f'The attribute "{empty[0]}" has no values.')
        values = [value for values in self.kinds.values() for value in values]
        self.concepts = _numbered([*values, *concepts], given_concepts)
        self.relations = _numbered([*relations, *map(sameness, self.kinds)], given_relations)
        self.attributes, self.metaconcepts = _numbered(self.kinds), _numbered(metaconcepts)
        self.embedded_count = len(self.concepts) - len(given_concepts)
        # Attribute k's concepts are values[value_starts[k] : value_starts[k + 1]].
        self.values = np.array([self.concepts[value] for value in values], np.int64)
        self.value_starts = np.cumsum([0, *map(len, self.kinds.values())])
        self.spoken_values = [[(spoken or {}).get(value, value) for value in values] for values in self.kinds.values()]
        self._identity = (tuple(self.concepts), tuple(self.relations), tuple(self.kinds.items()), *self.metaconcepts)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Words) and self._identity == other._identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    def lexicon(self) -> Lexicon:
        lexicon = Lexicon()
        roles = {Role.CONCEPT: self.concepts, Role.ATTRIBUTE: self.attributes, Role.RELATION: self.relations}
        for role, names in roles.items():
            for name in names:
                lexicon.add(name, role)
        return lexicon


def _numbered(names: Iterable[str], last: Collection[str] = ()) -> dict[str, int]:
    ordered = dict.fromkeys([*(name for name in names if name not in last), *last])
    return {name: number for number, name in enumerate(ordered)}
