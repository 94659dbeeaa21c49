"""Values that differ from world to world, and arithmetic on them.

Sums and functions stay unevaluated, because where their inputs are independent a circuit can combine the inputs'
distributions, which is far cheaper than combining their worlds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from operator import add
from typing import Any, NamedTuple

from blicket.engine.exact.datalog import Event
from blicket.engine.exact.limits import MAX_OUTCOMES, Budget
from blicket.engine.words import exact_value

Cases = dict[Any, Event]
"""The worlds of each possible value. None stands for no value."""


def exact_sum(first: Any, second: Any) -> Any:
    total = first + second
    return total if isinstance(total, int) else exact_value(total)


class Term(NamedTuple):
    """A number, times ten to the power of `place`."""

    cases: Cases
    place: int = 0
    thing: int = -1
    """The object that it is about. Terms are added in the objects' order, which keeps diagrams small."""

    def times(self, factor: Any) -> Term:
        return self._replace(cases={exact_value(factor * value): event for value, event in self.cases.items()})

    def written_out(self) -> Cases:
        return self.times(10**self.place).cases if self.place else self.cases


class Total(NamedTuple):
    terms: list[Term]

    @property
    def bounds(self) -> tuple[Any, Any]:
        low, high = (sum(end(t.cases) * 10**t.place for t in self.terms) for end in (min, max))
        return low, high

    @property
    def has_digits(self) -> bool:
        whole = all(isinstance(value, int) for term in self.terms for value in term.cases)
        return whole and any(term.place for term in self.terms)

    @property
    def is_long(self) -> bool:
        return self.has_digits and max(map(abs, self.bounds)) > MAX_OUTCOMES


class Applied(NamedTuple):
    function: Callable[..., Any]
    inputs: Sequence[Lazy]


Lazy = Cases | Total | Applied


class Arithmetic:
    def __init__(self, true: Event, budget: Budget) -> None:
        self.true, self.false, self._spend = true, ~true, budget.spend

    def truth(self, event: Event, yes: Any = True, no: Any = False) -> Cases:
        return self.gathered([(no, ~event), (yes, event)])

    def gathered(self, cases: Iterable[tuple[Any, Event]]) -> Cases:
        """With the worlds of each value united, and without the impossible ones."""
        united: Cases = {}
        for value, event in cases:
            if event != self.false:
                united[value] = united[value] | event if value in united else event
        return united

    def or_else(self, cases: Iterable[tuple[Any, Event]], value: Any = None) -> Cases:
        """With `value` in the remaining worlds."""
        listed = self.gathered(cases)
        return self.gathered([*listed.items(), (value, ~self.any(listed.values()))])

    def any(self, events: Iterable[Event]) -> Event:
        union = self.false
        for event in events:
            self._spend(1)
            union = union | event
        return union

    def all(self, events: Iterable[Event]) -> Event:
        return ~self.any(~event for event in events)

    def count(self, events: Iterable[Event]) -> Total:
        return Total([Term(self.truth(event, 1, 0), thing=thing) for thing, event in enumerate(events)])

    def combined(self, function: Callable[[Any, Any], Any], first: Cases, second: Cases) -> Cases:
        def pairs() -> Iterator[tuple[Any, Event]]:
            for a, one in first.items():
                self._spend(len(second))
                for b, other in second.items():
                    if (both := one & other) != self.false:
                        yield function(a, b), both

        return self.gathered(pairs())

    def folded(self, function: Callable[[Any, Any], Any], start: Any, parts: Iterable[Cases]) -> Cases:
        cases = {start: self.true}
        for part in parts:
            cases = self.combined(function, cases, part)
        return cases

    def cases(self, value: Lazy) -> Cases:
        if isinstance(value, Total):
            terms = sorted(value.terms, key=lambda term: (term.place, term.thing))
            return self.folded(exact_sum, 0, (term.written_out() for term in terms))
        if isinstance(value, Applied):
            *firsts, last = [*map(self.cases, value.inputs)]
            arguments = self.folded(lambda before, own: (*before, own), (), firsts)
            return self.combined(lambda before, own: value.function(*before, own), arguments, last)
        return value

    def total(self, value: Lazy) -> Total | None:
        """As a sum, if it has a value in every world."""
        if isinstance(value, Applied) or (isinstance(value, dict) and None in value):
            return None
        return value if isinstance(value, Total) else Total([Term(value)])

    def difference(self, first: Total, second: Total) -> Total:
        return Total([*first.terms, *(term.times(-1) for term in second.terms)])

    def sign(self, total: Total) -> Lazy:
        """A number with the total's sign."""
        if not total.has_digits:
            return total
        states = {(0, False): self.true}  # the carry, and whether any digit so far is not 0
        for column in self._columns(total):
            states = self.combined(lambda s, own: ((s[0] + own) // 10, s[1] or (s[0] + own) % 10 > 0), states, column)
        return self.gathered((carry or int(nonzero), event) for (carry, nonzero), event in states.items())

    def digits(self, total: Total, places: int) -> list[Cases]:
        """From the ones up, and then what is carried beyond them. A negative number is in ten's complement."""
        carries, digits, columns = {0: self.true}, [], self._columns(total)
        for _ in range(places):
            sums = self.combined(add, carries, next(columns, {0: self.true}))
            digits.append(self.gathered((value % 10, event) for value, event in sums.items()))
            carries = self.gathered((value // 10, event) for value, event in sums.items())
        return [*digits, carries]

    def _columns(self, total: Total) -> Iterator[Cases]:
        """The sum of each place's terms, from the ones up."""
        terms = sorted(total.terms, key=lambda term: (term.place, term.thing))
        places = {place: [term.cases for term in own] for place, own in groupby(terms, lambda term: term.place)}
        return (self.folded(add, 0, places.get(place, ())) for place in range(max(places) + 1))
