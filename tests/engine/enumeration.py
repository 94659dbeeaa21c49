"""A program's distribution by going through every world."""

from collections import defaultdict
from fractions import Fraction
from itertools import permutations, product
from math import prod

import torch

from blicket import Program, operation
from blicket.engine import Executor
from blicket.grammar.operations import OPERATIONS, Type
from blicket.grammar.programs import SCENE, steps
from blicket.grammar.vocabulary import Role
from tests.engine.semantics import World

KINDS = {"color": ["red", "blue", "green"], "digit": [0, 1, 3]}
RULES = """
    reached(X) :- big(X).
    reached(Y) :- reached(X), on(X, Y).
    lone(X) :- object(X), not on(X, _), not red(X).
    above(X, Y) :- on(X, Y).
    above(X, Z) :- above(X, Y), on(Y, Z).
    more(X, Y) :- digit(X, A), digit(Y, B), A > B.
    wide(X) :- width(X, W), digit(X, D), W + D >= 2.5.
    circle :- above(X, X).
"""
READS = {
    **dict.fromkeys(["red", "blue", "green", "same_color"], ("color",)),
    **dict.fromkeys(["digit 1", "more", "wide", "same_digit"], ("digit",)),
    **dict.fromkeys(["above", "circle"], ("on",)),
    "reached": ("big", "on"),
    "lone": ("on", "color"),
}
WIDTHS = [2.5, 0.1, 1.75, 0.2]
WORDS = {
    Role.CONCEPT: ["big", "big", "red", "red", "blue", "digit 1", "reached", "lone", "wide"],
    Role.RELATION: ["on", "on", "on", "above", "more"],
    Role.NUMBER: "0112",
    Role.CONSTANT: ["0", "2", "-1", "0.5"],
    Role.ANY: ["this", "that", "other"],
    Role.PROPOSITION: ["circle"],
    None: [None],
}
LEFT_OUT = "Classify Identify Word MetaVerify Kinds List Half Nearest Farthest Middle Between"


@operation
def alternating(digits: list[int]) -> int:
    return sum(digits[::2]) - sum(digits[1::2])


@operation
def signed(number: float, is_negative: bool, color: str) -> float | None:
    return None if color == "green" else -number if is_negative else number


NAMES = [name for name in OPERATIONS if name[0].isupper() and name not in LEFT_OUT.split()] + ["alternating", "signed"]
ASKED = [name for name in NAMES if name not in ("Option", "Times")]


def executor_of(**options):
    return Executor(kinds=KINDS, concepts=["big"], relations=["on"], quantities=["width"], rules=RULES, **options)


def random_program(draw, name, depth, words=WORDS):
    def part(kind):
        if kind is Type.OBJECTS and (depth <= 0 or draw.random() < 0.4):
            return draw.choice([SCENE, *[Program("Filter", (SCENE,), draw.choice(words[Role.CONCEPT]))] * 4])
        if kind is Type.VALUE:
            return Program("Query", (part(Type.OBJECTS),), "color")
        names = [name for name in NAMES if OPERATIONS[name].result is kind]
        return random_program(draw, draw.choice(names) if depth > 0 else names[0], depth - 1, words)

    traits = OPERATIONS[name]
    attributes = ["digit"] if traits.result is Type.NUMBER and name != "CountValues" else [*KINDS]
    attributes += ["width"] * (name in ("Sum", "Min", "Max", "Value"))
    word = draw.choice(attributes if traits.word is Role.ATTRIBUTE else words[traits.word])
    inputs = tuple(map(part, traits.inputs))
    if name == "Choose":
        inputs = tuple(Program("Option", own.inputs, word) for own, word in zip(inputs, "ab", strict=True))
    return Program(name, inputs, word)


def variables(program, size):
    """Each as its word, its place in that word's tensor, and its outcomes."""
    words = {read for step in steps(program) for read in READS.get(step.word, (step.word,))}
    pairs = [anchor * size + other for anchor, other in permutations(range(size), 2)]
    places = {"big": range(size), "color": range(size), "digit": range(size), "on": pairs}
    return [(word, at, KINDS.get(word, [False, True])) for word in places if word in words for at in places[word]]


def count_worlds(program, size):
    return prod(len(outcomes) for *_, outcomes in variables(program, size))


def distribution(program, size, probabilities):
    """From each answer, or each object of a set, to its probability. A pick is the likeliest member of its set."""
    listed = variables(program, size)
    weights = torch.ones(1, dtype=torch.float64)
    for word, at, _ in listed:
        own = probabilities[word][at]
        weights = torch.outer(weights, own if word in KINDS else torch.stack([1 - own, own])).flatten()
    picks, worlds = {}, defaultdict(list)

    def pick(objects):
        if objects not in picks:
            members = distribution(objects, size, probabilities)
            picks[objects] = max(range(size), key=lambda thing: round(members.get(thing, weights[0] * 0).item(), 10))
        return picks[objects]

    for number, outcomes in enumerate(product(*(outcomes for *_, outcomes in listed))):
        facts = {(word, at): outcome for (word, at, _), outcome in zip(listed, outcomes, strict=True)}
        answer = Facts(facts, size, pick).evaluate(program)
        for own in answer if program.type is Type.OBJECTS else [float(answer) if type(answer) is Fraction else answer]:
            worlds[own].append(number)
    return {answer: weights[numbers].sum() for answer, numbers in worlds.items()}


class Facts(World):
    def __init__(self, facts, size, pick):
        self.facts, self.size, self.things, self._pick = facts, size, range(size), pick

    def pick(self, objects):
        return self._pick(objects)

    def value(self, word, thing):
        return Fraction(str(WIDTHS[thing])) if word == "width" else self.facts[word, thing]

    def is_related(self, word, x, y):
        if word == "on":
            return x != y and self.facts["on", y * self.size + x]
        if word == "above":
            return y in self.closure({z for z in self.things if self.is_related("on", x, z)})
        if word == "more":
            return self.value("digit", x) > self.value("digit", y)
        return self.value(word, x) == self.value(word, y)

    def closure(self, things):
        for _ in self.things:
            things = things | {y for x in things for y in self.things if self.is_related("on", x, y)}
        return things

    def holds(self, word, x):
        match word:
            case "big":
                return self.facts["big", x]
            case "digit 1":
                return self.value("digit", x) == 1
            case "reached":
                return x in self.closure({y for y in self.things if self.holds("big", y)})
            case "lone":
                return not self.holds("red", x) and not any(self.is_related("on", x, y) for y in self.things)
            case "wide":
                return self.value("width", x) + self.value("digit", x) >= 2.5
        return self.value("color", x) == word

    def value_of_pick(self, attribute, objects):
        if objects.operation == "Object" and int(objects.word) >= self.size:
            return None
        return super().value_of_pick(attribute, objects)

    def other_meanings(self, program, inputs):
        return {
            "Holds": lambda: any(self.is_related("above", x, x) for x in self.things),
            "alternating": lambda: alternating([self.value(program.word, x) for x in sorted(inputs[0])]),
            "signed": lambda: (own := signed(*inputs)) and Fraction(f"{float(own):.12g}"),
        }
