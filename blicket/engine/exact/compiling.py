"""From a scope, and the pattern of its possible facts, to a circuit. Each is compiled once.

Independent numbers never meet in a diagram: the circuit convolves their distributions. A shape that has proved too
large is not tried again on a larger scene that is as uncertain.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import count, product
from math import prod
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from oxidd.util import DDMemoryError

from blicket.engine.circuits import ONE, ZERO, Circuit
from blicket.engine.exact.diagrams import Diagrams, check_variables
from blicket.engine.exact.facts import Facts
from blicket.engine.exact.limits import MAX_NODES, Budget, TooLarge
from blicket.engine.exact.meanings import Meanings
from blicket.engine.exact.ordering import variable_order
from blicket.engine.exact.outcomes import Outcomes
from blicket.engine.exact.sampling import SampledBlock, meanings_in
from blicket.engine.exact.scopes import Block, Scope
from blicket.engine.exact.values import Applied, Cases, Lazy, Term, Total, exact_sum
from blicket.engine.words import Number
from blicket.grammar.operations import OBJECTS

ANSWER = Block("answer")
FEW_NODES = 2**15  # most diagrams fit, and a small manager is quick to make
KEPT_RUNS = 10_000_000  # of all cached circuits, at 16 bytes each
NEARLY_AS_MANY = 0.9

Distribution = dict[Any, int]
"""The slot for the probability of each value."""


class Problem(NamedTuple):
    scope: Scope
    size: int
    patterns: Mapping[Block, np.ndarray]
    """Which outcomes are possible: [variables, listed + 1] for each block. With `ANSWER`, the goal is that answer."""
    quantities: Mapping[str, tuple[Number | None, ...]]
    most_nodes: int = MAX_NODES


class Compiled(NamedTuple):
    circuit: Circuit
    outcomes: Outcomes | None = None
    places: int = 0
    """Of a long number."""


_circuits: LRUCache[Hashable, Compiled] = LRUCache(KEPT_RUNS, lambda each: 1000 + len(each.circuit.wiring.left))
_failures: LRUCache[Hashable, list[tuple[int, np.ndarray, str]]] = LRUCache(10_000)
_lock = Lock()


class BatchTooVaried(TooLarge):
    """The batch's scenes leave far more open together than each does, so a large circuit was not tried."""


def compiled(problem: Problem, is_too_varied: Callable[[], bool] = bool) -> Compiled:
    """Raises `TooLarge`: at once, if the shape has failed with no more objects and no more doubt in any word."""
    scope, size, patterns, quantities, most_nodes = problem
    key = scope.shape, size, most_nodes, *map(np.ndarray.tobytes, patterns.values()), *quantities.values()
    with _lock:
        if found := _circuits.get(key):
            return found
        failures = _failures.setdefault((scope.shape, ANSWER in patterns, most_nodes), [])
    doubts = np.array([own.sum() / len(own) - 1 if len(own) else 0 for own in patterns.values()])
    for failed_size, failed_doubts, reason in failures:
        if size >= failed_size and (doubts >= NEARLY_AS_MANY * failed_doubts).all():
            raise TooLarge(reason)
    try:
        found = _compile(problem, is_too_varied)
    except TooLarge as error:
        if not isinstance(error, BatchTooVaried):
            failures.append((size, doubts, str(error)))
        raise TooLarge(str(error)) from None  # without the frames that hold the diagrams
    with _lock:
        _circuits[key] = found
    return found


def _compile(problem: Problem, is_too_varied: Callable[[], bool]) -> Compiled:
    scope, size, patterns, quantities, most_nodes = problem
    check_variables(patterns.values())
    order, budget = variable_order(scope, patterns, size, _places(problem)), Budget()
    for nodes in sorted({FEW_NODES, most_nodes}):
        try:
            diagrams = Diagrams(patterns, order, nodes, budget)
            meanings = Meanings(Facts(scope, size, diagrams.true, diagrams.outcomes, quantities), budget)
            return _Compiler(diagrams, meanings, budget).compile(problem)
        except DDMemoryError:
            if is_too_varied():
                raise BatchTooVaried from None
    raise TooLarge(f"needs decision diagrams of more than {most_nodes:,} nodes")


def _places(problem: Problem) -> dict[int, int]:
    """The place of each object that is a digit of some number, in one possible world."""
    scope, size, patterns, quantities, _ = problem
    numbers = [step for step in scope.steps if step.operation == "Digits"]
    if not numbers:
        return {}
    world = {
        block: SampledBlock(pattern, pattern[pattern.sum(1) > 1].argmax(1)[None]) for block, pattern in patterns.items()
    }
    meanings, places = meanings_in(scope, size, world, quantities), dict[int, int]()
    for number in numbers:
        digits = [thing for thing, event in enumerate(meanings.members(number.inputs[0])) if event]
        places |= {thing: place for place, thing in enumerate(reversed(digits))}
    return places


class _Compiler:
    """Independent inputs are combined in the circuit, and only the others in the diagrams."""

    def __init__(self, diagrams: Diagrams, meanings: Meanings, budget: Budget) -> None:
        self.diagrams, self.meanings, self.builder, self.spend = diagrams, meanings, diagrams.builder, budget.spend

    def compile(self, problem: Problem) -> Compiled:
        root, finish = problem.scope.root, self.builder.finish
        if root.type is OBJECTS:
            return Compiled(finish([*map(self.diagrams.probability, self.meanings.members(root))]))
        value = self.meanings.value(root)
        if isinstance(value, Total) and ANSWER in problem.patterns:
            return Compiled(finish([self._is_answer(value, len(problem.patterns[ANSWER]) - 1)]))
        if isinstance(value, Total) and value.is_long:
            return self._digit_by_digit(value)
        slots = self.distribution(value)
        outcomes = Outcomes(problem.scope, problem.size, slots)
        return Compiled(finish([slots.get(result, ZERO) for result in outcomes.results]), outcomes)

    def distribution(self, value: Lazy) -> Distribution:
        if isinstance(value, Total):
            return self._sum([self.distribution(self.meanings.cases(part)) for part in self._independent(value)])
        if isinstance(value, Applied) and self._are_independent(value.inputs):
            return self._table(value.function, [*map(self.distribution, value.inputs)])
        return {own: self.diagrams.probability(event) for own, event in self.meanings.cases(value).items()}

    def _digit_by_digit(self, total: Total) -> Compiled:
        largest = max(map(abs, total.bounds))
        places = next(places for places in count(1) if 10**places > largest)
        *digits, carries = map(self.distribution, self.meanings.digits(total, places))
        digits.append({-carry: slot for carry, slot in carries.items()})
        return Compiled(
            self.builder.finish([own.get(digit, ZERO) for own in digits for digit in range(10)]), None, places
        )

    def _is_answer(self, total: Total, places: int) -> int:
        digits: list[Cases] = [{} for _ in range(places + 1)]
        for (place, digit), event in self.diagrams.outcomes(ANSWER).items():
            digits[place][digit if place < places else -digit] = event
        answer = Total([Term(cases, place) for place, cases in enumerate(digits)])
        return self.diagrams.probability(self.meanings.event(self.meanings.compared(int.__eq__, total, answer)))

    def _support(self, value: Lazy) -> set[int]:
        if isinstance(value, Applied):
            return set().union(*map(self._support, value.inputs))
        parts = [term.cases for term in value.terms] if isinstance(value, Total) else [value]
        return self.diagrams.support(event for cases in parts for event in cases.values())

    def _are_independent(self, values: Sequence[Lazy]) -> bool:
        supports = [*map(self._support, values)] if len(values) > 1 else []
        return sum(map(len, supports)) == len(set().union(*supports))

    def _independent(self, total: Total) -> list[Total]:
        """Its terms, in as many groups as share no variable. The certain ones are one group."""
        groups: dict[int, tuple[set[int], list[Term]]] = {}
        owners: dict[int, int] = {}
        for number, term in enumerate(total.terms):
            support, terms = self._support(term.cases) or {-1}, [term]
            for other in sorted({owners[variable] for variable in support if variable in owners}):
                variables, earlier = groups.pop(other)
                support, terms = support | variables, [*earlier, *terms]
            groups[number] = support, terms
            owners |= dict.fromkeys(support, number)
        return [Total(terms) for _, terms in sorted(groups.values(), key=lambda group: group[1][0].place)]

    def _sum(self, parts: list[Distribution]) -> Distribution:
        """In a balanced tree, so that few partial sums are kept."""
        if len(parts) < 2:
            return parts[0] if parts else {0: ONE}
        first, second = self._sum(parts[: len(parts) // 2]), self._sum(parts[len(parts) // 2 :])
        if not (_is_dense(first) and _is_dense(second)):
            return self._table(exact_sum, [first, second])
        self.spend(len(first) + len(second))
        a, b = ([own.get(value, ZERO) for value in range(min(own), max(own) + 1)] for own in (first, second))
        return dict(enumerate(self.builder.convolution(a, b), min(first) + min(second)))

    def _table(self, function: Callable[..., Any], inputs: list[Distribution]) -> Distribution:
        """The function's distribution, from every combination of its independent inputs."""
        self.spend(3 * prod(map(len, inputs)))  # beforehand, for a quick refusal
        *firsts, last = inputs
        combinations: dict[tuple[Any, ...], int] = {(): ONE}
        for own in firsts:
            pairs = product(combinations.items(), own.items())
            combinations = {(*before, v): self.builder.sum_of_products([(a, b)]) for (before, a), (v, b) in pairs}
        products = defaultdict(list)
        for before, a in combinations.items():
            for value, b in last.items():
                products[function(*before, value)].append((a, b))
        return {result: self.builder.sum_of_products(own) for result, own in products.items()}


def _is_dense(distribution: Distribution) -> bool:
    whole = all(isinstance(value, int) for value in distribution)
    return whole and max(distribution) - min(distribution) < 4 * len(distribution)
