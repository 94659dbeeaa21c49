"""Evaluating rules bottom-up and semi-naively, where each fact holds in a set of worlds."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from fractions import Fraction
from typing import Any, NamedTuple, Protocol

from blicket.engine.exact.joins import Getter, Row, Step, getter, plan
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.rule_clauses import Clause, Goal, Predicate, Source, substituted
from blicket.grammar.rule_syntax import Atom, Comparison, Rule, Value, Variable, leaves, simplest
from blicket.grammar.rules import Rules

MAX_ROWS = 1_500_000  # in all tables together, and in one join's result
BATCH = 500  # join steps between two calls of `spend`
OVERHEAD = 5  # what it costs to begin a join, in steps

Event = Any
"""A set of worlds. It has `&`, `|`, `~`, `==` and a hash."""
Matches = Iterable[tuple[Row, Event]]


class Facts(Protocol):
    """The base facts. Those that hold in no world are left out."""

    @property
    def true(self) -> Event: ...
    @property
    def false(self) -> Event: ...
    @property
    def size(self) -> int: ...
    def concept(self, name: str) -> Mapping[Any, Event]: ...
    def relation(self, name: str) -> Mapping[Any, Event]: ...
    def attribute(self, name: str) -> Mapping[Any, Event]: ...


class Firing(NamedTuple):
    """How a fact was derived."""

    rule: Rule
    bindings: dict[str, Value]
    """The value of each named variable."""
    body: tuple[Atom | Comparison, ...]
    """The rule's conditions, with values in place of the variables. A `_` under `not` stays."""


class _Table:
    """Rows with their events, and the hash indexes that have been asked for."""

    def __init__(self, rows: dict[Row, Event]) -> None:
        self.rows = rows
        self.born: dict[Row, int] = {}
        """When each derived row first became possible."""
        self._indexes: dict[tuple[int, ...], tuple[Getter, dict[Row, dict[Row, Event]]]] = {}

    def index(self, places: tuple[int, ...]) -> dict[Row, dict[Row, Event]]:
        if not places:
            return {(): self.rows}
        if places not in self._indexes:
            key, index = self._indexes[places] = getter(places), {}
            for row, event in self.rows.items():
                index.setdefault(key(row), {})[row] = event
        return self._indexes[places][1]

    def put(self, row: Row, event: Event, time: int) -> None:
        self.rows[row] = event
        self.born.setdefault(row, time)
        for key, index in self._indexes.values():
            index.setdefault(key(row), {})[row] = event


class Derivation:
    """What rules derive from facts. `spend(n)` is called for every n steps of work, and may raise to stop it."""

    def __init__(self, rules: Rules, facts: Facts, spend: Callable[[int], object]) -> None:
        self._rules, self._facts, self._spend = rules, facts, spend
        self._true, self._false = facts.true, facts.false
        self._tables: dict[Predicate, _Table] = {}
        self._results: dict[str, dict[Row, Event]] = {}
        self._time = self._derived_rows = 0

    def table(self, predicate: str) -> dict[Row, Event]:
        """The possible rows of a head, each with the worlds in which it holds. Do not change the result."""
        head = self._rules.head(predicate)
        if head not in self._results:
            for stratum in self._rules.strata(head):
                if Predicate(stratum[0], Source.RULES) not in self._tables:
                    self._evaluate(stratum)
            rows = self._tables[Predicate(head, Source.RULES)].rows
            if head in self._rules.concepts or head in self._rules.relations:
                # A fact such as `goal(15).` may be about an object that this scene lacks.
                rows = {row: event for row, event in rows.items() if max(row) < self._facts.size}
            self._results[head] = rows
        return self._results[head]

    def explain(self, predicate: str, row: Row) -> Firing | None:
        """On certain facts: a rule that derives the row from earlier rows. None if it is a base fact, or is false."""
        self.table(predicate)
        head = Predicate(self._rules.head(predicate), Source.RULES)
        if row in self._tables[head].rows:
            for clause in self._rules.clauses[head.name]:
                if (values := self._witness(clause, row, self._tables[head].born[row])) is not None:
                    return _firing(clause, clause.rule, values) if clause.rule else None
        return None

    def _evaluate(self, stratum: tuple[str, ...]) -> None:
        own = {Predicate(head, Source.RULES): _Table({}) for head in stratum}
        self._tables |= own
        try:
            self._fixpoint([clause for head in stratum for clause in self._rules.clauses[head]], own)
        except BaseException:
            for predicate in own:  # half a table must not pass for the whole
                del self._tables[predicate]
            raise

    def _fixpoint(self, clauses: list[Clause], own: Collection[Predicate]) -> None:
        def rows(predicate: Predicate) -> int:
            if predicate in own:
                return int(self._facts.size ** self._rules.places[predicate.name])
            return len(self._table(predicate).rows)

        changed: dict[Predicate, dict[Row, Event]] = {}
        readers: dict[Predicate, list[tuple[Clause, int, list[Step]]]] = {predicate: [] for predicate in own}
        for clause in clauses:
            recursive = [n for n, goal in enumerate(clause.body) if isinstance(goal, Goal) and goal.predicate in own]
            for number in recursive:
                self._spend(len(clause.body) ** 2)
                readers[clause.body[number][0]].append((clause, number, plan(clause, rows, number)))  # type: ignore[index]
            if not recursive:
                self._spend(len(clause.body) ** 2)
                self._add(clause.head.predicate, self._run(clause, plan(clause, rows)), changed)
        while changed:
            # A changed row is joined with its whole event: that is as right as the difference, and a smaller diagram.
            predicate = next(iter(changed))
            delta = _Table(changed.pop(predicate))
            for clause, number, steps in readers[predicate]:
                self._add(clause.head.predicate, self._run(clause, steps, {number: delta}), changed)

    def _add(self, head: Predicate, rows: dict[Row, Event], changed: dict[Predicate, dict[Row, Event]]) -> None:
        table, true = self._tables[head], self._true
        self._time += 1
        for count, (row, event) in enumerate(rows.items(), 1):
            if count % BATCH == 0:
                self._spend(BATCH)
            old = table.rows.get(row)
            if old is None:
                self._derived_rows += 1
            elif old is true or (event := old | event) == old:
                continue
            changed.setdefault(head, {})[row] = event = true if event == true else event
            table.put(row, event, self._time)
        _check_rows(self._derived_rows)

    def _run(self, clause: Clause, steps: list[Step], deltas: Mapping[int, _Table] | None = None) -> dict[Row, Event]:
        bindings = {(): self._true}
        for step in steps:
            delta = deltas.get(step.literal) if deltas else None
            if not (bindings := self._join(bindings, self._matcher(clause, step, delta), step.keep)):
                break
        return bindings

    def _join(self, bindings: dict[Row, Event], matches: Callable[[Row], Matches], keep: Getter) -> dict[Row, Event]:
        true, false = self._true, self._false
        joined: dict[Row, Event] = {}
        work = OVERHEAD
        for binding, event in bindings.items():
            for row, other in matches(binding):
                kept = keep(binding + row)
                old = joined.get(kept)
                if old is not true:
                    both = other if event is true else event if other is true else event & other
                    if both is true:
                        joined[kept] = true
                    elif both != false:
                        joined[kept] = both if old is None else old | both
                work += 1
                if work >= BATCH:
                    self._spend(work)
                    _check_rows(len(joined))
                    work = 0
            work += 1
            if work >= BATCH:
                self._spend(work)
                work = 0
        self._spend(work)
        return joined

    def _matcher(self, clause: Clause, step: Step, delta: _Table | None = None) -> Callable[[Row], Matches]:
        goal, true, key = clause.body[step.literal], self._true, step.key
        if compute := step.compute:
            return lambda binding: () if (row := compute(binding)) is None else ((row, true),)
        assert isinstance(goal, Goal)
        rows = self._lookup(delta or self._table(goal.predicate), step)
        if not step.is_test or (len(step.places) == len(goal.terms) and not goal.negated):
            return lambda binding: rows(key(binding))
        tested: dict[Row, Matches] = {}

        def test(binding: Row) -> Matches:
            if (known := key(binding)) not in tested:
                event = self._union(rows(known))
                event = ~event if goal.negated else event
                # The blanks are for variables that no later step reads.
                blank = (None,) * len(goal.terms)
                tested[known] = () if event == self._false else ((blank, true if event == true else event),)
            return tested[known]

        return test

    def _lookup(self, table: _Table, step: Step) -> Callable[[Row], Matches]:
        if len(step.places) == len(step.found):
            rows = table.rows
            return lambda key: ((key, rows[key]),) if key in rows else ()
        index = table.index(step.places)
        return lambda key: index[key].items() if key in index else ()

    def _union(self, matches: Matches) -> Event:
        union = self._false
        for count, (_, event) in enumerate(matches, 1):
            if event is self._true:
                return event
            union |= event
            if count % OVERHEAD == 0:
                self._spend(OVERHEAD)
        return union

    def _table(self, predicate: Predicate) -> _Table:
        if predicate not in self._tables:
            rows = self._base_rows(predicate)
            self._spend(len(rows))
            self._tables[predicate] = _Table({row: self._true if e == self._true else e for row, e in rows})
        return self._tables[predicate]

    def _base_rows(self, predicate: Predicate) -> list[tuple[Row, Event]]:
        """By their last object. Later objects lie nearer a diagram's root, so each union then only adds on top."""
        name, source = predicate
        if source is Source.OBJECT:
            return [((number,), self._true) for number in range(self._facts.size)]
        if source is Source.ATTRIBUTE:
            rows = [((number, self._value(value)), e) for (number, value), e in self._facts.attribute(name).items()]
            return sorted(rows, key=lambda entry: entry[0][0])
        facts = self._facts.concept(name) if source is Source.CONCEPT else self._facts.relation(name)
        return sorted(facts.items(), key=lambda entry: max(entry[0]))

    def _value(self, value: Value | float) -> Value:
        if isinstance(value, str):
            return self._rules.names.get(fold(value), value)
        return value if isinstance(value, int) else simplest(Fraction(str(value)))

    def _witness(self, clause: Clause, row: Row, before: int) -> dict[Variable, Value] | None:
        """Values for which the clause gives this row from rows that were derived earlier."""
        found = {row: dict(zip(clause.head.terms, row, strict=True))}
        for step in plan(clause, lambda predicate: len(self._table(predicate).rows), given=clause.head.terms):
            goal = clause.body[step.literal]
            is_positive = isinstance(goal, Goal) and not goal.negated
            born = self._table(goal.predicate).born if isinstance(goal, Goal) and is_positive else {}
            matches = self._matcher(clause, step._replace(is_test=not is_positive))
            extended: dict[Row, dict[Variable, Value]] = {}
            for binding, values in found.items():
                for match, _ in matches(binding):
                    self._spend(1)
                    if born.get(match, 0) < before and (kept := step.keep(binding + match)) not in extended:
                        pairs = zip(step.found, match, strict=True)
                        extended[kept] = values | {variable: value for variable, value in pairs if value is not None}
            found = extended
        return found.get(row)


def _firing(clause: Clause, rule: Rule, values: Mapping[Variable, Value]) -> Firing:
    body: list[Atom | Comparison] = []
    for literal in clause.body[: len(rule.body)]:
        terms = [substituted(term, lambda leaf: _ground(leaf, values)) for term in literal.terms]
        if isinstance(literal, Goal):
            body.append(Atom(literal.predicate.name, tuple(terms), literal.negated))
        else:
            body.append(Comparison(literal.operator, (terms[0], terms[1])))
    written = (leaf for literal in (rule.head, *rule.body) for leaf in leaves(*literal.terms))
    return Firing(
        rule,
        {leaf.name: values[leaf] for leaf in written if isinstance(leaf, Variable) and leaf in values},
        tuple(body),
    )


def _ground(leaf: Value | Variable, values: Mapping[Variable, Value]) -> Value | Variable:
    return values.get(leaf, Variable("_")) if isinstance(leaf, Variable) else leaf


def _check_rows(count: int) -> None:
    if count > MAX_ROWS:
        raise BlicketError(f"The rules derive more than {MAX_ROWS:,} rows. Does a recursion not end?")
