"""The table of operations. Other code reads an operation's traits here, and does not test its name."""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from fractions import Fraction
from functools import reduce
from typing import Any, Protocol

from blicket.grammar.vocabulary import Role

NEARNESS = "nearness"  # the relation whose log probability is minus the distance
CIRCUIT = "circuit"  # the lowering of an operation that no instruction computes


def sameness(attribute: str) -> str:
    """The relation that AERelate uses: "same colour" is a relation like any other (FALCON, A.7)."""
    return f"same_{attribute}"


def half(direction: str) -> str:
    """The concept that Half uses: it holds of what is in that half of its picture."""
    return f"{direction}_half"


class Type(Enum):
    OBJECTS = "a set of objects"
    TRUTH = "yes or no"
    NUMBER = "a number"
    VALUE = "an attribute's value"
    OPTION = "an option"
    WORD = "a word"
    WORDS = "a list of words"
    TIMES = "a number of times"


OBJECTS, TRUTH, NUMBER, VALUE, OPTION, WORD, WORDS, TIMES = Type


class Logic(Enum):
    """What an operation is in logic, whether on sets or on truths. Inference, bounds and explanations use it."""

    OTHER = auto()  # nothing is assumed, which is always safe
    EVERYTHING = auto()
    IDENTITY = auto()
    FILTER = auto()  # the members of its input of which its concept holds
    AND = auto()
    OR = auto()
    NOT = auto()
    AND_NOT = auto()
    EXISTS = auto()
    COUNT = auto()
    RELATED_TO_ANY = auto()  # the objects in its relation to some member of its input
    CHOICE = auto()  # the word of the one input that holds


class Size(Enum):
    """How many members a set is presumed to have."""

    ONE = auto()
    ANY_ONE = auto()  # one is picked, and any will do
    AT_LEAST_ONE = auto()
    AT_LEAST_TWO = auto()
    AS_STATED = auto()  # the operation's word is the number


class Emitter(Protocol):
    """What a lowering needs of the compiler. An instruction's result is known by a number."""

    def emit(self, instruction: str, a: int = -1, b: int = -1, word: str = "") -> int:
        """Append the instruction of that name in engine/instructions.py, with the inputs `a` and `b`."""

    def nouns(self, hypernym: str | None = None) -> str:
        """The attribute whose values are the kinds of `hypernym`, or else all nouns."""

    def embedding(self, concept: str) -> int:
        """Append what stands for a concept's embedding."""

    def verify(self, first: int, second: int, metaconcept: str) -> int:
        """Append the test of a metaconcept on two embeddings."""


@dataclass(frozen=True, slots=True)
class Operation:
    """It takes programs of the types `inputs`, then a word in the role `word`, if any. The defaults claim nothing."""

    inputs: tuple[Type, ...]
    word: Role | None
    result: Type
    lowering: str | Callable[..., int] | None
    """The name of one instruction, which gets the inputs and the word. Or a function of an `Emitter`, the word and the
    inputs' results. Or `CIRCUIT`. None if only a `Reasoner` can answer."""
    function: Callable[..., Any] | None = None
    """Its result in one world, from its inputs' results there, or from the list of its set's values."""
    repeats: bool = False
    """Whether further inputs like the last may follow."""
    presumes: Mapping[int, Size] = field(default_factory=dict)
    """By the place of each input. A question that presumes what is not so has no answer."""
    logic: Logic = Logic.OTHER
    subset: bool = False
    """Whether it gives a subset of its first input."""
    picks: bool = False
    """Whether it gives the one object that it presumes, so that nothing is left to presume of its result."""
    implies_some: bool = False
    """Whether a yes implies that its first input is not empty or 0. It is not relied on if the word is the number 0."""
    exact: bool = False
    """Whether it only counts or compares its inputs, and so adds no uncertainty to theirs."""
    gives_noun: bool = False
    """Whether its answer is a noun: a kind of its word, or any noun if it has no word."""
    relation: Callable[[str], str] = str
    """For `Logic.RELATED_TO_ANY`: from its word to the relation's name."""
    in_search: str | None = None
    """The operation that replaces it in a search of many pictures."""
    wording: tuple[str, ...] = ("in {program}",)
    """For a set: templates of its description, whose fields are listed in answers/. The first that can be filled is
    used. One with {members} is a whole noun phrase, and any other follows a noun."""
    claim: str = "in its set"
    """For a set: what it says of a member, after "object 3 is"."""
    no_value: str | None = None
    """For a value that may not exist: the template of the reason."""

    @property
    def is_about_words(self) -> bool:
        return WORD in self.inputs


def _unchanged(_: Emitter, word: str, a: int) -> int:
    return a


def _relate(e: Emitter, relation: str, a: int) -> int:
    return e.emit("relate", e.emit("pick", a), word=relation)


def _query(e: Emitter, attribute: str, a: int) -> int:
    return e.emit("query", e.emit("pick", a), word=attribute)


def _compare_counts(e: Emitter, comparison: str, a: int, b: int) -> int:
    return e.emit(comparison, e.emit("count", a), e.emit("count", b))


def _by_nearness(e: Emitter, selection: str, a: int, b: int) -> int:
    anchor = e.emit("pick", b)
    return e.emit(selection, e.emit("exclude", a, anchor), e.emit("relate", anchor, word=NEARNESS))


def _choose(e: Emitter, _: str, *truths: int) -> int:
    return e.emit("choose", reduce(lambda joined, truth: e.emit("join", joined, truth), truths))


ONE_SET, TWO_SETS, TWO_NUMBERS = (OBJECTS,), (OBJECTS, OBJECTS), (NUMBER, NUMBER)

# Each record starts with its signature and its lowering. The traits follow, a few to a line.
# fmt: off
FALCON_OPERATIONS = {
    "Scene": Operation((), None, OBJECTS, "all", logic=Logic.EVERYTHING),
    "Filter": Operation(ONE_SET, Role.CONCEPT, OBJECTS, "filter", logic=Logic.FILTER, subset=True, claim='"{word}"'),
    "Relate": Operation(
        ONE_SET, Role.RELATION, OBJECTS, _relate,
        presumes={0: Size.ONE}, in_search="RelateAny",
        wording=("{preposition} the {a}",), claim="{preposition} object {anchor}",
    ),
    "AERelate": Operation(
        ONE_SET, Role.ATTRIBUTE, OBJECTS, lambda e, word, a: _relate(e, sameness(word), a),
        presumes={0: Size.ONE}, in_search="AERelateAny",
        wording=("of the same {word} as the {a}",), claim="of the same {word} as object {anchor}",
    ),
    "Intersection": Operation(
        TWO_SETS, None, OBJECTS, "and",
        logic=Logic.AND, subset=True, wording=("{that_is} {a_predicate} and {b_predicate}",),
    ),
    "Union": Operation(
        TWO_SETS, None, OBJECTS, "or",
        logic=Logic.OR, wording=("{that_is} {a_predicate} or {b_predicate}",),
    ),
    "Query": Operation(ONE_SET, Role.ATTRIBUTE, VALUE, _query, presumes={0: Size.ONE}),
    "AEQuery": Operation(
        TWO_SETS, Role.ATTRIBUTE, TRUTH, lambda e, word, a, b: e.emit("same", _query(e, word, a), _query(e, word, b)),
        presumes={0: Size.ONE, 1: Size.ONE},
    ),
    "Exist": Operation(ONE_SET, None, TRUTH, "exist", logic=Logic.EXISTS, implies_some=True),
    "Count": Operation(ONE_SET, None, NUMBER, "count", logic=Logic.COUNT, exact=True),
    "CountLessThan": Operation(TWO_SETS, None, TRUTH, lambda e, _, a, b: _compare_counts(e, "less", a, b), exact=True),
    "CountGreaterThan": Operation(
        TWO_SETS, None, TRUTH, lambda e, _, a, b: _compare_counts(e, "less", b, a),
        exact=True, implies_some=True,
    ),
    "CountEqual": Operation(TWO_SETS, None, TRUTH, lambda e, _, a, b: _compare_counts(e, "same", a, b), exact=True),
}
OPERATIONS = FALCON_OPERATIONS | {
    "Exclude": Operation(
        TWO_SETS, None, OBJECTS, "exclude",
        logic=Logic.AND_NOT, subset=True, wording=("{members} other than the {b_plural}",),
    ),
    "RelateAny": Operation(
        ONE_SET, Role.RELATION, OBJECTS, "relate_any",
        logic=Logic.RELATED_TO_ANY, wording=("{preposition} any {a}",),
    ),
    "AERelateAny": Operation(
        ONE_SET, Role.ATTRIBUTE, OBJECTS, lambda e, word, a: e.emit("relate_any", a, word=sameness(word)),
        logic=Logic.RELATED_TO_ANY, relation=sameness, wording=("of the same {word} as any other {a}",),
    ),
    "RelateAtLeast": Operation(
        (OBJECTS, TIMES), Role.RELATION, OBJECTS, "relate_at_least",
        wording=("{preposition} at least {b_number} {a_plural}",),
    ),
    "Unique": Operation(
        ONE_SET, None, OBJECTS, "pick",
        presumes={0: Size.ONE}, picks=True, in_search="Some", wording=("{members}",),
    ),
    "Any": Operation(
        ONE_SET, None, OBJECTS, "pick",
        presumes={0: Size.ANY_ONE}, picks=True, in_search="Some", wording=("{members}",),
    ),
    "Object": Operation(
        ONE_SET, Role.NUMBER, OBJECTS, lambda e, word, _: e.emit("nth", word=word), wording=("{members}",),
    ),
    "Half": Operation(
        ONE_SET, Role.RELATION, OBJECTS, lambda e, word, a: e.emit("filter", a, word=half(word)),
        subset=True, wording=("{members} in the {half} half",), claim="in that half of the picture",
    ),
    "Extreme": Operation(
        ONE_SET, Role.RELATION, OBJECTS, "extreme",
        subset=True, wording=("{superlative} {members}", "{members} with no other {preposition} {it}"),
    ),
    "Side": Operation(ONE_SET, Role.RELATION, OBJECTS, "side", subset=True, wording=("{members} in the {half} half",)),
    "Nearest": Operation(
        TWO_SETS, None, OBJECTS, lambda e, _, a, b: _by_nearness(e, "highest", a, b),
        presumes={1: Size.ONE}, subset=True, wording=("{members} nearest to the {b}",),
    ),
    "Farthest": Operation(
        TWO_SETS, None, OBJECTS, lambda e, _, a, b: _by_nearness(e, "lowest", a, b),
        presumes={1: Size.ONE}, subset=True, wording=("{members} farthest from the {b}",),
    ),
    "Middle": Operation(
        ONE_SET, None, OBJECTS, lambda e, _, a: e.emit("middle", a, word=NEARNESS),
        subset=True, wording=("{members} in the middle",),
    ),
    "Between": Operation(
        ONE_SET, None, OBJECTS, lambda e, _, a: e.emit("between", a, word=NEARNESS),
        presumes={0: Size.AT_LEAST_TWO}, wording=("between the {a_listed}",),
    ),
    "Some": Operation(
        ONE_SET, None, OBJECTS, _unchanged,
        presumes={0: Size.AT_LEAST_ONE}, logic=Logic.IDENTITY, subset=True,
    ),
    "Exactly": Operation(
        ONE_SET, Role.NUMBER, OBJECTS, _unchanged,
        presumes={0: Size.AS_STATED}, logic=Logic.IDENTITY, subset=True,
    ),
    "CountValues": Operation(
        ONE_SET, Role.ATTRIBUTE, NUMBER, lambda e, word, a: e.emit("count", e.emit("firsts", a, word=word)),
    ),
    "Times": Operation((), Role.NUMBER, TIMES, "number", exact=True),
    "Difference": Operation((NUMBER, NUMBER), None, NUMBER, "difference", exact=True),
    "AtLeast": Operation((NUMBER,), Role.NUMBER, TRUTH, "at_least", exact=True, implies_some=True),
    "Equals": Operation((NUMBER,), Role.NUMBER, TRUTH, "equals", exact=True, implies_some=True),
    "Not": Operation((TRUTH,), None, TRUTH, lambda e, _, a: e.emit("equals", a, word="0"), logic=Logic.NOT),
    "And": Operation((TRUTH, TRUTH), None, TRUTH, "both", logic=Logic.AND),
    "Or": Operation((TRUTH, TRUTH), None, TRUTH, "either", logic=Logic.OR),
    "Shared": Operation(ONE_SET, Role.ATTRIBUTE, VALUE, "shared", no_value="the {a_plural} have no {word} in common"),
    "MostCommon": Operation(
        ONE_SET, Role.ATTRIBUTE, VALUE, "most_common",
        no_value="no one {word} is the most common among the {a_plural}",
    ),
    "LeastCommon": Operation(
        ONE_SET, Role.ATTRIBUTE, VALUE, "least_common",
        no_value="no one {word} is the least common among the {a_plural}",
    ),
    "Identify": Operation(
        ONE_SET, None, VALUE, lambda e, _, a: _query(e, e.nouns(), a),
        presumes={0: Size.ONE}, gives_noun=True,
    ),
    "Classify": Operation(
        ONE_SET, Role.CONCEPT, VALUE, lambda e, word, a: _query(e, e.nouns(word), a),
        presumes={0: Size.ONE}, gives_noun=True,
    ),
    "List": Operation(ONE_SET, None, WORDS, None, gives_noun=True),
    "Option": Operation((TRUTH,), Role.ANY, OPTION, _unchanged, logic=Logic.IDENTITY),
    "Choose": Operation((OPTION, OPTION), None, VALUE, _choose, repeats=True, logic=Logic.CHOICE, exact=True),
    "Word": Operation((), Role.ANY, WORD, lambda e, word: e.embedding(word)),
    "MetaVerify": Operation((WORD, WORD), Role.METACONCEPT, TRUTH, lambda e, word, a, b: e.verify(a, b, word)),
    "Kinds": Operation((WORD,), None, WORDS, None),
    "Holds": Operation((), Role.PROPOSITION, TRUTH, CIRCUIT),
    "Number": Operation((), Role.CONSTANT, NUMBER, CIRCUIT, exact=True),
    "Value": Operation(ONE_SET, Role.ATTRIBUTE, NUMBER, CIRCUIT, presumes={0: Size.ONE}),
    "Sum": Operation(ONE_SET, Role.ATTRIBUTE, NUMBER, CIRCUIT),
    "Min": Operation(ONE_SET, Role.ATTRIBUTE, NUMBER, CIRCUIT, presumes={0: Size.AT_LEAST_ONE}),
    "Max": Operation(ONE_SET, Role.ATTRIBUTE, NUMBER, CIRCUIT, presumes={0: Size.AT_LEAST_ONE}),
    "Digits": Operation(ONE_SET, Role.ATTRIBUTE, NUMBER, CIRCUIT),
    "Digit": Operation((NUMBER,), Role.NUMBER, NUMBER, CIRCUIT, exact=True),
    "Add": Operation(TWO_NUMBERS, None, NUMBER, CIRCUIT, operator.add, exact=True),
    "Subtract": Operation(TWO_NUMBERS, None, NUMBER, CIRCUIT, operator.sub, exact=True),
    "Multiply": Operation(TWO_NUMBERS, None, NUMBER, CIRCUIT, operator.mul, exact=True),
    "Divide": Operation(TWO_NUMBERS, None, NUMBER, CIRCUIT, Fraction, exact=True, no_value="it divides by zero"),
    "Modulo": Operation(TWO_NUMBERS, None, NUMBER, CIRCUIT, operator.mod, exact=True, no_value="it divides by zero"),
    "LessThan": Operation(TWO_NUMBERS, None, TRUTH, CIRCUIT, operator.lt, exact=True),
    "GreaterThan": Operation(TWO_NUMBERS, None, TRUTH, CIRCUIT, operator.gt, exact=True),
    "EqualTo": Operation(TWO_NUMBERS, None, TRUTH, CIRCUIT, operator.eq, exact=True),
}
BUILT_IN = frozenset(OPERATIONS)  # users add their own to OPERATIONS
# fmt: on


def usage(name: str) -> str:
    """How an operation is written, such as "Filter(objects, concept)"."""
    operation = OPERATIONS[name]
    arguments = [kind.name.lower() for kind in operation.inputs]
    if operation.repeats:
        arguments.append("...")
    if operation.word:
        arguments.append(operation.word.value)
    return f"{name}({', '.join(arguments)})"
