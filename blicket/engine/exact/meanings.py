"""What programs mean in each world. It is written once over events, be they decision diagrams or sampled worlds."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cache, partial
from typing import Any

from blicket.engine.exact.datalog import Derivation, Event
from blicket.engine.exact.facts import Facts
from blicket.engine.exact.limits import MAX_STEPS, Budget, TooLarge
from blicket.engine.exact.scopes import MOST_WEIGHED, Block
from blicket.engine.exact.values import Applied, Arithmetic, Cases, Lazy, Term, Total
from blicket.engine.words import exact_value
from blicket.grammar.operations import BUILT_IN, NEARNESS, OBJECTS, TRUTH, half
from blicket.grammar.programs import Program

Members = list[Event]
MOST_LOOSE_DIGITS = 5  # in diagrams, which would need a case for each number. Sampled worlds have no such limit.
COMPARISONS = {"CountLessThan": operator.lt, "CountGreaterThan": operator.gt, "CountEqual": operator.eq}


class Meanings(Arithmetic):
    """A set is the event of each object's being in it. Anything else is `Lazy`."""

    def __init__(self, facts: Facts, budget: Budget) -> None:
        super().__init__(facts.true, budget)
        self.facts, self.scope, self.things = facts, facts.scope, range(facts.size)
        rules = self.scope.words.rules
        self._derived = Derivation(rules, facts, budget.spend).table if rules else lambda _: {}
        self.members, self.related, self.values_of = cache(self._members), cache(self._related), cache(self._values_of)

    def _members(self, program: Program) -> Members:
        word, inputs = program.word or "", program.inputs
        match program.operation:
            case "Scene":
                return [self.true] * len(self.things)
            case "Object":
                return self.listed({(int(word),): self.true})
            case "Unique" | "Any":
                return self.fresh(Block("picked", "", inputs[0]))
            case "Relate" | "AERelate":
                return self.related_to_pick(Block("row", self.scope.relation_of(program), inputs[0]))
        members = self.members(inputs[0])
        match program.operation:
            case "Some" | "Exactly":
                return members
            case "Filter" | "Half":
                return [*map(operator.and_, members, self.holds(word if program.concept else half(word)))]
            case "Intersection":
                return [*map(operator.and_, members, self.members(inputs[1]))]
            case "Union":
                return [*map(operator.or_, members, self.members(inputs[1]))]
            case "Exclude":
                return _without(members, self.members(inputs[1]))
            case "Nearest" | "Farthest":
                others = _without(members, self.fresh(Block("picked", "", inputs[1])))
                return self.unbeaten(others, self.facts.pairs(Block("closer", NEARNESS, program)))
            case "Middle" | "Between":
                return self.central(members, Block("central", NEARNESS, program))
        pairs = self.related(self.scope.relation_of(program))
        match program.operation:
            case "RelateAny" | "AERelateAny":
                return [*map(self.any, self.links(members, pairs))]
            case "RelateAtLeast":
                least = int(inputs[1].word or 0)
                return [
                    self.event(self.compared(operator.ge, self.count(own), self.number(least)))
                    for own in self.links(members, pairs)
                ]
            case "Extreme":
                return self.unbeaten(members, pairs)
            case "Side":
                tallies = zip(self.links(members, pairs), self.links(members, _reversed(pairs)), strict=True)
                ahead = [self.event(self.compared(operator.gt, *map(self.count, both))) for both in tallies]
                return [*map(operator.and_, members, ahead)]
        raise NotImplementedError(program.operation)

    def value(self, program: Program) -> Lazy:
        word, inputs, traits = program.word or "", program.inputs, program.traits
        match program.operation:
            case "Exist":
                return self.truth(self.any(self.members(inputs[0])))
            case "Count":
                return self.count(self.members(inputs[0]))
            case "CountLessThan" | "CountGreaterThan" | "CountEqual":
                return self.compared(COMPARISONS[program.operation], *(self.count(self.members(p)) for p in inputs))
            case "Query" | "Value" | "Identify" | "Classify":
                return self.value_of_pick(Block("value", self.scope.attribute_of(program), inputs[0]))
            case "AEQuery":
                both = [self.value_of_pick(Block("value", word, objects)) for objects in inputs]
                return Applied(partial(_where_defined, operator.eq, False), [*both])
            case "MetaVerify":
                return self.truth(self.facts.outcomes(Block("verdict", "", program)).get((0, 0), self.false))
            case "Holds":
                return self.truth(self._derived(word).get((), self.false))
            case "Number":
                return self.number(exact_value(Fraction(word)))
            case "Option":
                return self.value(inputs[0])
            case "Not" | "And" | "Or" | "Choose":
                return Applied(_connective(program), [*map(self.value, inputs)])
            case "AtLeast" | "Equals":
                comparison = operator.ge if program.operation == "AtLeast" else operator.eq
                return self.compared(comparison, self.value(inputs[0]), self.number(int(word)))
            case "LessThan" | "GreaterThan" | "EqualTo" if traits.function:
                return self.compared(traits.function, *map(self.value, inputs))
            case "Digit":
                return self.digit(self.value(inputs[0]), int(word))
        if inputs[0].type is OBJECTS:
            return self.aggregate(program, self.members(inputs[0]), self.values_of(word))
        return self.calculated(program, [*map(self.value, inputs)])

    def aggregate(self, program: Program, members: Members, values: list[Cases]) -> Lazy:
        """The operations on the values of a set's members. An object that has no value counts for nothing."""
        having = [{v: member & has for v, has in own.items()} for member, own in zip(members, values, strict=True)]
        kinds = [*dict.fromkeys(value for own in values for value in own)]

        def holders(value: Any) -> Members:
            self._spend(len(having))
            return [own.get(value, self.false) for own in having]

        match program.operation:
            case "Sum":
                return Total([Term(self.or_else(own.items(), 0), thing=thing) for thing, own in enumerate(having)])
            case "Min" | "Max":
                return self.or_else(self.first_of(sorted(kinds, reverse=program.operation == "Max"), holders))
            case "CountValues":
                return self.count(self.any(holders(value)) for value in kinds)
            case "Shared":
                others = ((value, self.any(_without(members, holders(value)))) for value in kinds)
                return self.or_else((value, self.any(members) & ~differs) for value, differs in others)
            case "MostCommon" | "LeastCommon":
                return self.or_else(self.commonest({value: holders(value) for value in kinds}, program.operation))
        listed = [cases for own in having if [*(cases := self.or_else(own.items()))] != [None]]
        is_fixed = not any(None in cases for cases in listed)
        if program.operation == "Digits" and is_fixed:
            return Total([Term(cases, place) for place, cases in enumerate(reversed(listed))])
        if program.operation == "Digits" and len(listed) > MOST_LOOSE_DIGITS and not isinstance(self.true, int):
            raise TooLarge(f"reads a number of more than {MOST_LOOSE_DIGITS} digits from an uncertain set")
        function = self.function(program) or _in_base_ten
        return Applied(partial(_of_present, function, _undefined(program)), listed or [{None: self.true}])

    def calculated(self, program: Program, inputs: list[Lazy]) -> Lazy:
        totals = [total for value in inputs if (total := self.total(value))]
        match program.operation, totals:
            case "Add", [first, second]:
                return Total([*first.terms, *second.terms])
            case "Subtract", [first, second]:
                return self.difference(first, second)
            case "Difference", [first, second]:
                return Applied(partial(max, 0), [self.difference(first, second)])
            case "Modulo", [first, second] if first.has_digits and second.bounds[0] == second.bounds[1] != 0:
                modulus = second.bounds[0]  # each digit's remainder first, which keeps a long number's cases few
                rests = (
                    [(value % modulus, event) for value, event in term.written_out().items()] for term in first.terms
                )
                return Applied(
                    lambda total: exact_value(total % modulus), [Total([*map(Term, map(self.gathered, rests))])]
                )
            case "Multiply", [first, second]:
                for total, factor in (first, second), (second, first):
                    low, high = factor.bounds
                    if low == high != 0:
                        return Total([term.times(low) for term in total.terms])
        function = self.function(program) or (lambda first, second: max(first - second, 0))
        return Applied(partial(_where_defined, function, _undefined(program)), inputs)

    def function(self, program: Program) -> Callable[..., Any] | None:
        function = self.scope.functions[program.operation]
        if function is None or program.operation in BUILT_IN:
            return function

        def charged(*arguments: Any) -> Any:
            self._spend(0)  # a user's function may be slow
            return function(*arguments)

        return charged

    def compared(self, comparison: Callable[[Any, Any], bool], *sides: Lazy) -> Lazy:
        first, second = map(self.total, sides)
        if first and second:
            return Applied(lambda sign: comparison(sign, 0), [self.sign(self.difference(first, second))])
        return Applied(partial(_where_defined, comparison, False), [*sides])

    def digit(self, number: Lazy, place: int) -> Lazy:
        if place > MAX_STEPS // 1000:
            raise TooLarge(f"asks for a digit past place {MAX_STEPS // 1000:,}")
        if isinstance(number, Total) and number.has_digits:
            return self.digits(number, place + 1)[place]
        return Applied(partial(_where_defined, lambda value: value // 10**place % 10, None), [number])

    def number(self, value: Any) -> Cases:
        return {value: self.true}

    def event(self, truth: Lazy) -> Event:
        return self.cases(truth).get(True, self.false)

    def listed(self, table: Mapping[Any, Event]) -> Members:
        return [table.get((thing,), self.false) for thing in self.things]

    def fresh(self, block: Block) -> Members:
        outcomes = self.facts.outcomes(block)
        return [outcomes.get((thing, 0), self.false) for thing in self.things]

    def holds(self, concept: str) -> Members:
        return self.listed(
            self._derived(concept) if concept in self.scope.words.derived else self.facts.concept(concept)
        )

    def _related(self, relation: str) -> dict[tuple[int, int], Event]:
        """By the other object and the anchor. In a program, no object is related to itself."""
        pairs = self._derived(relation) if relation in self.scope.words.derived else self.facts.relation(relation)
        return {(other, anchor): event for (other, anchor), event in pairs.items() if other != anchor}

    def _values_of(self, attribute: str) -> list[Cases]:
        values: list[Cases] = [{} for _ in self.things]
        for (thing, value), event in self.facts.attribute(attribute).items():
            values[thing][value] = event
        return values

    def anchors(self, objects: Program | None) -> dict[int, Event]:
        """The worlds in which each object is the one picked. In the others, fresh facts stand in for it."""
        assert objects
        if objects.operation == "Object":
            return {thing: self.true for thing in self.things if thing == int(objects.word or 0)}
        if (pick := Block("pick", "", objects)) not in self.scope.depths:
            return {}
        return {thing: event for (_, thing), event in self.facts.outcomes(pick).items()}

    def related_to_pick(self, read: Block) -> Members:
        anchors = self.anchors(read.step)
        picked = [anchors.get(thing, self.false) for thing in self.things]
        members = [*map(self.any, self.links(picked, self.related(read.word) if anchors else {}))]
        if read not in self.scope.depths:
            return members
        mixed = ~self.any(picked)
        return [member | (mixed & fresh) for member, fresh in zip(members, self.fresh(read), strict=True)]

    def value_of_pick(self, read: Block) -> Cases:
        anchors = self.anchors(read.step)
        cases = [(v, picked & has) for i, picked in anchors.items() for v, has in self.values_of(read.word)[i].items()]
        if read in self.scope.depths:
            mixed, values = ~self.any(anchors.values()), self.scope.words.outcomes[read.word]
            cases += [(values[place], mixed & has) for (_, place), has in self.facts.outcomes(read).items()]
        return self.or_else(cases)

    def links(self, anchors: Members, pairs: Mapping[tuple[int, int], Event]) -> list[list[Event]]:
        """For each object, and each of its possible anchors in order: that it is related to that member."""
        self._spend(len(pairs))
        links: list[list[Event]] = [[] for _ in self.things]
        for other, anchor in sorted(pairs):
            links[other].append(anchors[anchor] & pairs[other, anchor])
        return links

    def unbeaten(self, members: Members, beats: Mapping[tuple[int, int], Event]) -> Members:
        return _without(members, map(self.any, self.links(members, _reversed(beats))))

    def central(self, members: Members, block: Block) -> Members:
        if len(members) > MOST_WEIGHED:
            return self.fresh(block)
        subsets = self.folded(operator.add, 0, (self.truth(member, 2**k, 0) for k, member in enumerate(members)))
        outcomes, size = self.facts.outcomes(block), len(members)
        return [
            self.any(event & outcomes.get((subset * size + thing, 0), self.false) for subset, event in subsets.items())
            for thing in self.things
        ]

    def first_of(self, values: list[Any], holders: Callable[[Any], Members]) -> Iterator[tuple[Any, Event]]:
        none_before = self.true
        for value in values:
            occurs = self.any(holders(value))
            yield value, none_before & occurs
            none_before = none_before & ~occurs

    def commonest(self, holders: Mapping[Any, Members], operation: str) -> Iterator[tuple[Any, Event]]:
        """A value must occur, and beat every other that does."""
        comparison = operator.gt if operation == "MostCommon" else operator.lt
        for value, own in holders.items():
            rivals = (theirs for other, theirs in holders.items() if other != value)
            wins = (
                ~self.any(r) | self.event(self.compared(comparison, self.count(own), self.count(r))) for r in rivals
            )
            yield value, self.any(own) & self.all(wins)


def _without(members: Members, others: Iterable[Event]) -> Members:
    return [member & ~other for member, other in zip(members, others, strict=True)]


def _reversed(pairs: Mapping[tuple[int, int], Event]) -> dict[tuple[int, int], Event]:
    return {(anchor, other): event for (other, anchor), event in pairs.items()}


def _connective(program: Program) -> Callable[..., Any]:
    """Choose gives the place of its one option that holds."""
    if program.operation == "Choose":
        return lambda *truths: truths.index(True) if truths.count(True) == 1 else None
    return {"Not": operator.not_, "And": operator.and_, "Or": operator.or_}[program.operation]  # type: ignore[return-value]


def _undefined(program: Program) -> bool | None:
    """A question about a value that does not exist is answered no."""
    return False if program.type is TRUTH else None


def _where_defined(function: Callable[..., Any], otherwise: Any, *arguments: Any) -> Any:
    try:
        result = None if None in arguments else function(*arguments)
    except ZeroDivisionError:
        result = None
    return otherwise if result is None else exact_value(result)


def _of_present(function: Callable[[list[Any]], Any], otherwise: Any, *values: Any) -> Any:
    return _where_defined(function, otherwise, [value for value in values if value is not None])


def _in_base_ten(digits: list[Any]) -> Any:
    return sum(digit * 10**place for place, digit in enumerate(reversed(digits)))
