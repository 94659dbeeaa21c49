"""Programs that give sets, as English noun phrases."""

from collections.abc import Callable
from dataclasses import dataclass

from blicket.grammar.names import IRREGULAR_PLURALS, plurals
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
        while objects.operation in ("Filter", "Some", "Exactly"):
            if objects.operation == "Filter":
                words.insert(0, objects.word or "")
            objects = objects.inputs[0]
        noun = " ".join([*words, "object"] if all(map(self.is_adjective, words)) else words)
        noun, that_is = (_plural(noun), "that are") if plural else (noun, "that is")
        if objects == SCENE:
            return noun
        if modifier := self._modifier(objects, that_is):
            return f"{noun} {modifier}"
        if not words:
            return self._selection(objects, plural)
        return f"{noun} among the {self._selection(objects, plural=True)}"

    def _modifier(self, objects: Program, that_is: str) -> str | None:
        """What follows any noun, for an operation that does not select from its first input."""
        first, word = objects.inputs[0], objects.word or ""
        match objects.operation:
            case "Relate":
                return f"{PREPOSITIONS.get(word, word)} the {self(first)}"
            case "RelateAny":
                return f"{PREPOSITIONS.get(word, word)} any {self(first)}"
            case "AERelate":
                return f"of the same {word} as the {self(first)}"
            case "AERelateAny":
                return f"of the same {word} as any other {self(first)}"
            case "Between" if first.operation == "Union":
                return f"between the {' and the '.join(map(self, first.inputs))}"
            case "Between":
                return f"between the {self(first, plural=True)}"
            case "Intersection" | "Union":
                conjunction = " and " if objects.operation == "Intersection" else " or "
                return f"{that_is} {conjunction.join(self(part).removeprefix('object ') for part in objects.inputs)}"
        return None

    def _selection(self, objects: Program, plural: bool) -> str:
        members, word = self(objects.inputs[0], plural), objects.word or ""
        match objects.operation:
            case "Exclude":
                return f"{members} other than the {self(objects.inputs[1], plural=True)}"
            case "Extreme" if word in SUPERLATIVES:
                return f"{SUPERLATIVES[word]} {members}"
            case "Extreme":
                return f"{members} with no other {PREPOSITIONS.get(word, word)} {'them' if plural else 'it'}"
            case "Side":
                return f"{members} in the {HALVES.get(word, word)} half"
            case "Nearest":
                return f"{members} nearest to the {self(objects.inputs[1])}"
            case "Farthest":
                return f"{members} farthest from the {self(objects.inputs[1])}"
            case "Middle":
                return f"{members} in the middle"
        raise NotImplementedError(objects.operation)


def _plural(noun: str) -> str:
    *before, last = noun.split(" ")
    return " ".join([*before, IRREGULAR_PLURALS.get(last) or next(iter(plurals(last)), last)])
