"""What a program means in one world, in Python's own sets and numbers. It shares no code with the engine."""

from abc import ABC, abstractmethod
from collections import Counter
from fractions import Fraction
from itertools import combinations
from statistics import fmean

from blicket.grammar.operations import Type

# The places of the inputs from which one object is picked.
PICKED = {name: [0] for name in ("Relate", "AERelate", "Query", "Value", "Identify", "Unique", "Any")}
PICKED |= {"AEQuery": [0, 1], "Nearest": [1], "Farthest": [1]}


class World(ABC):
    """A scene in which every fact is settled. `things` are its objects' numbers."""

    things: range

    @abstractmethod
    def holds(self, concept, x): ...

    @abstractmethod
    def value(self, attribute, x): ...

    @abstractmethod
    def is_related(self, word, x, anchor):
        """`word` is a relation, or an attribute in which the two are alike."""

    @abstractmethod
    def pick(self, objects):
        """The one object that a program of a set stands for."""

    def distance(self, anchor, x):
        raise NotImplementedError

    def presume(self, condition):
        """Called with what an operation takes for granted. The executor does not check it."""
        return

    def other_meanings(self, program, inputs):
        """Those of the operations that only this world has."""
        return {}

    def value_of_pick(self, attribute, objects):
        return self.value(attribute, self.pick(objects))

    def evaluate(self, program):
        name, word, parts, things = program.operation, program.word, program.inputs, {*self.things}
        if name == "Object":
            return {int(word)} & things
        if name in ("Query", "Value", "Identify"):
            return self.value_of_pick(word or "shape", parts[0])
        if name == "AEQuery":
            first, second = (self.value_of_pick(word, part) for part in parts)
            return first is not None and first == second
        inputs = [self.pick(part) if k in PICKED.get(name, ()) else self.evaluate(part) for k, part in enumerate(parts)]
        if None in inputs:
            return False if program.type is Type.TRUTH else None
        a, b = [*inputs, None, None][:2]

        def related(x, anchor):
            return x != anchor and self.is_related(word, x, anchor)

        def values():
            return [self.value(word, x) for x in sorted(a)]

        def presuming(condition, result):
            self.presume(condition)
            return result

        def sole(items):
            return presuming(len(items) == 1, next(iter(items)) if len(items) == 1 else None)

        def by_tally(sign):
            tally = Counter(values())
            return sole(least(tally, lambda value: sign * tally[value]))

        def between():
            self.presume(len(a) > 1)
            if len(a) < 2:
                return set()
            direct = fmean(self.distance(x, y) + self.distance(y, x) for x, y in combinations(a, 2)) / 2
            longest = direct * (len(a) - 1 + 0.2) * (1 - 2e-5)
            return {x for x in things - a if sum(self.distance(y, x) for y in a) < longest}

        meanings = {
            "Scene": lambda: things,
            "Filter": lambda: {x for x in a if self.holds(word, x)},
            "Intersection": lambda: a & b,
            "Union": lambda: a | b,
            "Exclude": lambda: a - b,
            "Unique": lambda: {a},
            "Any": lambda: {a},
            "Some": lambda: presuming(a, a),
            "Exactly": lambda: presuming(len(a) == int(word), a),
            "Relate": lambda: {x for x in things if related(x, a)},
            "RelateAny": lambda: {x for x in things if any(related(x, y) for y in a)},
            "RelateAtLeast": lambda: {x for x in things if sum(related(x, y) for y in a) >= b},
            "Extreme": lambda: {x for x in a if not any(related(y, x) for y in a)},
            "Side": lambda: {x for x in a if sum(related(x, y) for y in a) > sum(related(y, x) for y in a)},
            "Nearest": lambda: least(a - {b}, lambda x: self.distance(b, x)),
            "Farthest": lambda: least(a - {b}, lambda x: -self.distance(b, x)),
            "Middle": lambda: least(a, lambda x: sum(self.distance(y, x) ** 2 for y in a)),
            "Between": between,
            "Exist": lambda: bool(a),
            "Count": lambda: len(a),
            "CountLessThan": lambda: len(a) < len(b),
            "CountGreaterThan": lambda: len(a) > len(b),
            "CountEqual": lambda: len(a) == len(b),
            "CountValues": lambda: len({*values()}),
            "Times": lambda: int(word),
            "Difference": lambda: max(a - b, 0),
            "AtLeast": lambda: a >= int(word),
            "Equals": lambda: a == int(word),
            "Not": lambda: not a,
            "And": lambda: a and b,
            "Or": lambda: a or b,
            "Shared": lambda: sole({*values()}),
            "MostCommon": lambda: by_tally(-1),
            "LeastCommon": lambda: by_tally(1),
            "Option": lambda: a,
            "Choose": lambda: sole([part.word for part, holds in zip(parts, inputs, strict=True) if holds]),
            "Number": lambda: Fraction(word),
            "Sum": lambda: sum(values()),
            "Min": lambda: min(values(), default=None),
            "Max": lambda: max(values(), default=None),
            "Digits": lambda: int("".join(map(str, [0, *values()]))),
            "Digit": lambda: a // 10 ** int(word) % 10,
            "Add": lambda: a + b,
            "Subtract": lambda: a - b,
            "Multiply": lambda: a * b,
            "Divide": lambda: Fraction(a, b) if b else None,
            "Modulo": lambda: a % b if b else None,
            "LessThan": lambda: a < b,
            "GreaterThan": lambda: a > b,
            "EqualTo": lambda: a == b,
        }
        return (meanings.get(name.removeprefix("AE")) or self.other_meanings(program, inputs)[name])()


def least(members, cost):
    return {x for x in members if cost(x) < min(map(cost, members)) + 1e-9}
