"""The families of questions: what each asks, of phrases of which forms, and how often."""

from typing import NamedTuple

from blicket.engine.scene import CLEVR_KINDS
from blicket.research.datasets.tabletop.describing import (
    ALIKE,
    BOTH,
    ONE_HOP,
    PLAIN,
    THREE_HOPS,
    TWO_HOPS,
    DeadEnd,
    Describer,
    Form,
)
from blicket.research.datasets.tabletop.queries import COMPARISONS, Query

# Percentages of all questions. A curriculum starts from the plain ones, so they are a third.
OF_ONE_PHRASE = {PLAIN: 34, ONE_HOP: 14, TWO_HOPS: 7, THREE_HOPS: 4, ALIKE: 10, BOTH: 6}
OF_TWO_PHRASES = {(PLAIN, PLAIN): 4.5, (PLAIN, ONE_HOP): 1.5, (ONE_HOP, PLAIN): 1.5, (ONE_HOP, ONE_HOP): 0.8}


class Family(NamedTuple):
    function: str
    forms: tuple[Form, ...]
    attribute: str
    share: float

    def draw(self, describer: Describer) -> Query:
        """May raise `DeadEnd`."""
        taken: set[int] = set()
        if self.attribute:
            subjects = [(describer.pick(taken, self.attribute), form) for form in self.forms]
            phrases = [describer.one(index, form, taken, self.attribute) for index, form in subjects]
            return Query(self.function, tuple(phrases), self.attribute)
        phrases = [describer.group(form, taken) for form in self.forms]
        # The words alone settle "is there a thing", and "more red cubes than cubes".
        if self.function == "exist" and phrases[0] == ((), ()):
            raise DeadEnd
        for wide, narrow in (phrases, phrases[::-1]) if phrases[1:] else ():
            if not wide.links and {*wide.words} <= {*narrow.words}:
                raise DeadEnd
        return Query(self.function, tuple(phrases))


def _families(functions: tuple[str, ...], forms: tuple[Form, ...], share: float) -> list[Family]:
    attributes = CLEVR_KINDS if functions[0] in ("query", "equal") else [""]
    each = share / len(functions) / len(attributes)
    return [Family(function, forms, attribute, each) for function in functions for attribute in attributes]


FAMILIES = [
    family
    for form, share in OF_ONE_PHRASE.items()
    for family in _families(("query",), (form,), share / 2) + _families(("exist", "count"), (form,), share / 2)
] + [
    family
    for forms, share in OF_TWO_PHRASES.items()
    for functions in (("equal",), COMPARISONS, ("exist", "count"))
    for family in _families(functions, forms, share)
]
"""A question's `question_family_index` is its family's place here."""
