"""Programs that give sets, as English noun phrases."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from blicket.grammar.names import IRREGULAR_PLURALS, plurals
from blicket.grammar.operations import Logic
from blicket.grammar.programs import SCENE, Program

PREPOSITIONS = {
    "left": "left of",
    "right": "right of",
    "front": "in front of",
    "near": "next to",
    "larger": "larger than",
    "smaller": "smaller than",
    "hidden": "partly hidden by",
    "hiding": "partly hiding",
    "has": "with",
    "worn": "worn by",
    "held": "held by",
    "prominent": "more prominent than",
}
SUPERLATIVES = {
    "left": "leftmost",
    "right": "rightmost",
    "front": "frontmost",
    "behind": "rearmost",
    "above": "highest",
    "below": "lowest",
    "larger": "largest",
    "smaller": "smallest",
    "prominent": "most prominent",
}
HALVES = {"behind": "back", "above": "upper", "below": "lower", "prominent": "more prominent"}


@dataclass(frozen=True)
class Describer:
    is_adjective: Callable[[str], bool]

    def __call__(self, objects: Program, plural: bool = False) -> str:
        """A noun phrase without its article.

        >>> describe = Describer(lambda word: word == "red")
        >>> describe(Program.parse("Filter(Relate(Extreme(Filter(Scene(), red), larger), left), cube)"), plural=True)
        'cubes left of the largest red object'
        """
        words: list[str] = []
        while objects.traits.logic in (Logic.FILTER, Logic.IDENTITY):
            if objects.concept:
                words.insert(0, objects.concept)
            objects = objects.inputs[0]
        noun = " ".join([*words, "object"] if all(map(self.is_adjective, words)) else words)
        if plural:
            noun = _plural(noun)
        if objects == SCENE:
            return noun
        has_superlative = objects.word in SUPERLATIVES
        template = next(each for each in objects.traits.wording if has_superlative or "{superlative}" not in each)
        if "{members}" not in template:
            return f"{noun} {self.filled(template, objects, plural)}"
        if not words:
            return self.filled(template, objects, plural)
        return f"{noun} among the {self.filled(template, objects, plural=True)}"

    def filled(self, template: str, program: Program, plural: bool = False) -> str:
        """A template from the table of operations, with its fields filled in. `a` and `b` are the program's inputs."""
        word, inputs = program.word or "", program.inputs
        fields: dict[str, Callable[[], str]] = {
            "program": lambda: str(program),
            "word": lambda: word,
            "preposition": lambda: PREPOSITIONS.get(word, word),
            "superlative": lambda: SUPERLATIVES[word],
            "half": lambda: HALVES.get(word, word),
            "that_is": lambda: "that are" if plural else "that is",
            "it": lambda: "them" if plural else "it",
            "members": lambda: self(inputs[0], plural),
            "a": lambda: self(inputs[0]),
            "b": lambda: self(inputs[1]),
            "a_plural": lambda: self(inputs[0], plural=True),
            "b_plural": lambda: self(inputs[1], plural=True),
            "a_predicate": lambda: self(inputs[0]).removeprefix("object "),
            "b_predicate": lambda: self(inputs[1]).removeprefix("object "),
            "a_listed": lambda: self._listed(inputs[0]),
        }
        return re.sub(r"\{(\w+)\}", lambda field: fields[field[1]](), template)

    def _listed(self, objects: Program) -> str:
        """Several objects: "cube and the sphere", or "cubes"."""
        if objects.traits.logic is Logic.OR:
            return " and the ".join(map(self, objects.inputs))
        return self(objects, plural=True)


def _plural(noun: str) -> str:
    *before, last = noun.split(" ")
    return " ".join([*before, IRREGULAR_PLURALS.get(last) or next(iter(plurals(last)), last)])
