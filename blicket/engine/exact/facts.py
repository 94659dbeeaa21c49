"""A scene's facts as events. An event is a set of worlds, with `&`, `|`, `~` and `==`."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from blicket.engine.exact.datalog import Event
from blicket.engine.exact.scopes import Block, Scope
from blicket.engine.words import Number

Outcomes = Mapping[tuple[int, int], Event]
"""By variable and listed outcome. The impossible ones are left out."""


class Facts:
    """The base words of a scope, as rules and programs read them. `outcomes` gives the events of each block."""

    def __init__(
        self,
        scope: Scope,
        size: int,
        true: Event,
        outcomes: Callable[[Block], Outcomes],
        quantities: Mapping[str, Sequence[Number | None]],
    ) -> None:
        self.scope, self.size, self.true, self.false = scope, size, true, ~true
        self.outcomes, self._quantities = cache(outcomes), quantities

    def concept(self, name: str) -> dict[tuple[int], Event]:
        attribute, place = self.scope.words.owner(name)
        if attribute is None:
            return {(thing,): event for (thing, _), event in self.outcomes(Block("concept", name)).items()}
        wanted, outcomes = [*self.scope.values[attribute]].index(place), self.outcomes(Block("values", attribute))
        return {(thing,): event for (thing, outcome), event in outcomes.items() if outcome == wanted}

    def attribute(self, name: str) -> dict[tuple[int, Any], Event]:
        if name in self._quantities:
            return {
                (thing, value): self.true for thing, value in enumerate(self._quantities[name]) if value is not None
            }
        values = self.scope.words.outcomes[name]
        return {(thing, values[k]): event for (thing, k), event in self.outcomes(Block("values", name)).items()}

    def relation(self, name: str) -> dict[tuple[int, int], Event]:
        """By the other object and the anchor: `left(X, Y)` has X left of Y."""
        if name not in self.scope.alike:
            return self.pairs(Block("relation", name))
        having: dict[Any, list[tuple[int, Event]]] = {}
        for (thing, value), event in self.attribute(self.scope.alike[name]).items():
            having.setdefault(value, []).append((thing, event))
        alike: dict[tuple[int, int], Event] = {}
        for things in having.values():
            for place, (one, event) in enumerate(things):
                for other, same in things[:place]:
                    alike[one, other] = alike[other, one] = alike.get((one, other), self.false) | (event & same)
        return alike

    def pairs(self, block: Block) -> dict[tuple[int, int], Event]:
        return {(pair % self.size, pair // self.size): event for (pair, _), event in self.outcomes(block).items()}
