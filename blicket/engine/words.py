"""The numbering of the words that a tape may use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from blicket.errors import BlicketError
from blicket.grammar.operations import sameness
from blicket.grammar.vocabulary import Lexicon, Role

if TYPE_CHECKING:
    from blicket.grammar.rules import Rule, Rules

NOUNS = ""  # the attribute that Identify asks for, in place of the shape. No program can name it.
ADDS_UP = 1e-3  # what the probabilities of an attribute's values may lack of 1, or exceed it by

Number = int | Fraction


class Words:
    """Words whose scores are given, beside others that are embedded, are numbered last and in their own order.

    `spoken` gives the answer for a value whose own name is not fit to be one. A value that is a number is a concept
    too, such as "digit 3". `quantities` are attributes that are measured, so they have no list of values.
    Unless values are `exclusive`, a filter by one is a fact of its own, so that a thing can be red and white.
    """

    def __init__(
        self,
        concepts: Iterable[str],
        kinds: Mapping[str, Sequence[str | float | Number]],
        relations: Iterable[str],
        given_concepts: Collection[str] = (),
        given_relations: Collection[str] = (),
        spoken: Mapping[str, str] | None = None,
        metaconcepts: Iterable[str] = (),
        quantities: Iterable[str] = (),
        rules: Rules | None = None,
        exclusive: bool = True,
    ) -> None:
        self.outcomes = {kind: tuple(dict.fromkeys(map(exact_value, values))) for kind, values in kinds.items()}
        """Each attribute's values, as names or exact numbers. `kinds` has their concepts."""
        self.kinds = {kind: tuple(value_name(kind, value) for value in own) for kind, own in self.outcomes.items()}
        if empty := [kind for kind, values in self.kinds.items() if not values]:
            raise BlicketError(f'The attribute "{empty[0]}" has no values.')
        values = [value for values in self.kinds.values() for value in values]
        self.concepts = _numbered([*values, *concepts], given_concepts)
        self.relations = _numbered([*relations, *map(sameness, self.kinds)], given_relations)
        self.attributes, self.metaconcepts = _numbered(self.kinds), _numbered(metaconcepts)
        self.quantities, self.rules, self.exclusive = tuple(dict.fromkeys(quantities)), rules, exclusive
        self.derived = frozenset([*rules.concepts, *rules.relations] if rules else ())
        """The heads of rules. One has a number only if it adds to a word that has scores."""
        self.concept_numbers = self._aliases() | self.concepts
        self.embedded_count = len(self.concepts) - len(given_concepts)
        # Attribute k's concepts are values[value_starts[k] : value_starts[k + 1]].
        self.values = np.array([self.concepts[value] for value in values], np.int64)
        self.value_starts = np.cumsum([0, *map(len, self.kinds.values())])
        self.spoken_values = [[(spoken or {}).get(v, plain_value(v)) for v in own] for own in self.outcomes.values()]
        self.templates: dict[str, bytes] = {}
        """The steps that engine/lowering.py has lowered in these words."""
        names = self.concepts, self.relations, self.kinds.items(), self.metaconcepts, self.quantities
        self._identity = (*map(tuple, names), *map(tuple, self.spoken_values), exclusive, rules)

    def __getstate__(self) -> dict[str, Any]:
        """A copy may get other rules, and a pickle may be read with other instructions."""
        own = {name: value for name, value in vars(self).items() if not hasattr(Words, name)}  # not the cached ones
        return own | {"templates": {}}

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Words) and self._identity == other._identity)

    def __hash__(self) -> int:
        return hash(self._identity)

    def checked_rules(self, rules: str | Iterable[Rule]) -> Rules:
        """Raises at the line of a rule that is wrong in these words."""
        from blicket.grammar.rules import Rules  # Lark takes a while to import

        return Rules(rules, self.concepts, self.relations, {**self.outcomes, **dict.fromkeys(self.quantities)})

    def owner(self, concept: str) -> tuple[str | None, int]:
        """The first attribute of which it is a value, and its place among the values."""
        return self._owners.get(self.concept_numbers[concept], (None, 0))

    @cached_property
    def shared(self) -> frozenset[str]:
        """The names that are values of several attributes, as brown is of hair and of eyes."""
        uses = Counter(name for names in self.kinds.values() for name in names)
        return frozenset(name for name, count in uses.items() if count > 1)

    @cached_property
    def without_rules(self) -> Words:
        """With the same numbers. A word to which rules add is then its own scores alone."""
        return self._with(self.exclusive, None)

    @cached_property
    def inclusive(self) -> Words:
        """With the same numbers, and values that are not `exclusive`."""
        return self._with(False, self.rules)

    def _with(self, exclusive: bool, rules: Rules | None) -> Words:
        words = copy(self)
        words.exclusive, words.rules, words._identity = exclusive, rules, (*self._identity[:-2], exclusive, rules)
        words.derived = self.derived if rules else frozenset()
        return words

    @cached_property
    def _owners(self) -> dict[int, tuple[str, int]]:
        kinds = reversed(self.kinds.items()) if self.exclusive else ()
        return {self.concepts[name]: (kind, place) for kind, names in kinds for place, name in enumerate(names)}

    def lexicon(self) -> Lexicon:
        lexicon, rules = Lexicon(), self.rules
        roles = {
            Role.CONCEPT: [*self.concept_numbers, *(rules.concepts if rules else ())],
            Role.ATTRIBUTE: [*self.attributes, *self.quantities],
            Role.RELATION: [*self.relations, *(rules.relations if rules else ())],
        }
        for role, names in roles.items():
            for name in dict.fromkeys(names):
                lexicon.add(name, role)
        return lexicon

    def _aliases(self) -> dict[str, int]:
        """A number is a name by itself, where only one attribute has it."""
        numbers = [(kind, value) for kind, own in self.outcomes.items() for value in own if not isinstance(value, str)]
        uses = Counter(value for _, value in numbers)
        return {str(plain_value(v)): self.concepts[value_name(kind, v)] for kind, v in numbers if uses[v] == 1}


def exact_value(value: Any) -> Any:
    """A number as it was typed, so that 0.1 + 0.2 is 0.3. Anything else stays."""
    if isinstance(value, float | np.floating):
        value = Fraction(str(value))
    if isinstance(value, np.integer) or (isinstance(value, Fraction) and value.denominator == 1):
        return int(value)
    return value


def plain_value(value: Any) -> Any:
    """As an answer gives it."""
    return float(value) if isinstance(value, Fraction) else value


def value_name(kind: str, value: str | Number) -> str:
    return value if isinstance(value, str) else f"{kind} {plain_value(value)}"


def _numbered(names: Iterable[str], last: Collection[str] = ()) -> dict[str, int]:
    ordered = dict.fromkeys([*(name for name in names if name not in last), *last])
    return {name: number for number, name in enumerate(ordered)}
