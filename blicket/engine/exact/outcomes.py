"""The possible answers of a program, in the order of its distribution."""

from collections.abc import Collection
from math import isclose
from typing import Any

import numpy as np

from blicket.engine.exact.limits import MAX_OUTCOMES
from blicket.engine.exact.scopes import Scope
from blicket.engine.words import plain_value
from blicket.grammar.operations import BUILT_IN, NUMBER, TRUTH, Logic

NO_PLACE = -1  # of an answer that is well formed, and holds in no world
COUNTS = ("Count", "CountValues", "Difference")
PRECISION = 1e-6  # of an answer that is no whole number, since it may come from a tensor of floats


class Outcomes(dict[Any, int]):
    """From an answer, as a user gives it, to its place in a distribution. It raises KeyError for what is none."""

    def __init__(self, scope: Scope, size: int, possible: Collection[Any]) -> None:
        root = scope.root
        self.is_count = root.operation in COUNTS and not scope.has_numbers
        self.is_number, self._is_open = root.type is NUMBER, root.operation not in BUILT_IN
        self.results = _listed(scope, size, possible)
        """As the program's meaning gives them."""
        self.answers = np.array([_spoken(scope, result) for result in self.results], object)
        super().__init__({answer: place for place, answer in reversed([*enumerate(self.answers.tolist())])})
        if root.type is TRUTH:
            self.update(no=0, yes=1)

    def __missing__(self, answer: Any) -> int:
        if not self.is_number:
            if answer is None or (self._is_open and isinstance(answer, str) and "yes" not in self):
                return NO_PLACE
            raise KeyError(answer)
        if answer is None:
            return NO_PLACE
        number = answer if isinstance(answer, int) else float(answer)
        if self.is_count:
            if number < 0 or number != int(number):
                raise KeyError(answer)
            return min(int(number), len(self) - 1)
        if number != number:
            raise KeyError(answer)
        if number in self or isinstance(number, int):
            return self.get(number, NO_PLACE)
        nearest = min((own for own in self if own is not None), key=lambda own: abs(own - number), default=None)
        return self[nearest] if nearest is not None and isclose(nearest, number, rel_tol=PRECISION) else NO_PLACE


def _listed(scope: Scope, size: int, possible: Collection[Any]) -> list[Any]:
    root, words = scope.root, scope.words
    if root.type is TRUTH:
        return [False, True]
    none = [None] if None in possible or (root.traits.no_value and root.type is not NUMBER) else []
    if root.traits.logic is Logic.CHOICE:
        return [*range(len(root.inputs)), None]
    values = [value for value in possible if value is not None]
    if root.type is not NUMBER:
        own = words.outcomes.get(scope.attribute_of(root)) if root.operation in BUILT_IN else None
        return [*(own or sorted(values, key=lambda value: (isinstance(value, str), value))), *none]
    largest = size if root.operation in COUNTS else 0
    if root.operation in ("Sum", "Value", "Min", "Max") and root.word in words.outcomes:
        values += words.outcomes[root.word]
        largest = max(values if root.operation != "Sum" else [size * max(words.outcomes[root.word])])
    if all(isinstance(value, int) and value >= 0 for value in values) and max([largest, *values]) <= MAX_OUTCOMES:
        return [*range(max([largest, *values]) + 1), *none]
    return [*sorted({*values}), *none]


def _spoken(scope: Scope, result: Any) -> Any:
    root, words = scope.root, scope.words
    if result is not None and root.traits.logic is Logic.CHOICE:
        return root.inputs[result].word
    if isinstance(result, str) and root.operation in BUILT_IN:
        attribute = scope.attribute_of(root)
        return words.spoken_values[words.attributes[attribute]][words.outcomes[attribute].index(result)]
    return plain_value(result)
