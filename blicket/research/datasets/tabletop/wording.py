"""Queries and phrases in varied English."""

from random import Random

from blicket.engine.clevr import CLEVR_SYNONYMS
from blicket.grammar.names import plurals
from blicket.research.datasets.tabletop.catalogue import Kinds
from blicket.research.datasets.tabletop.queries import Link, Phrase, Query

RELATIONS = {
    "left": ("left of", "to the left of", "on the left side of"),
    "right": ("right of", "to the right of", "on the right side of"),
    "front": ("in front of",),
    "behind": ("behind",),
}
# A slot is "the" and a phrase, "a" and a phrase, or a phrase in the plural ("many"). Those of a second phrase end in 2.
TEMPLATES = {
    "exist": ("is there {a}?", "are there any {many}?", "can you see {a}?", "do you see any {many}?"),
    "count": (
        "how many {many} are there?",
        "how many {many} can you see?",
        "what is the number of {many}?",
        "what number of {many} do you see?",
    ),
    "exist either": (
        "are there any things that are either {many} or {many2}?",
        "do you see any objects that are either {many} or {many2}?",
    ),
    "count either": (
        "how many things are either {many} or {many2}?",
        "what number of objects are either {many} or {many2}?",
    ),
    "query": (
        "what {attribute} is {the}?",
        "what is the {attribute} of {the}?",
        "which {attribute} does {the} have?",
        "{the} has which {attribute}?",
        "there is {a}; what is its {attribute}?",
    ),
    "equal": (
        "does {the} have the same {attribute} as {the2}?",
        "is the {attribute} of {the} the same as the {attribute} of {the2}?",
        "do {the} and {the2} share the same {attribute}?",
    ),
    "less_than": (
        "are there fewer {many} than {many2}?",
        "do you see fewer {many} than {many2}?",
        "is the number of {many} lower than the number of {many2}?",
    ),
    "greater_than": (
        "are there more {many} than {many2}?",
        "do you see more {many} than {many2}?",
        "is the number of {many} higher than the number of {many2}?",
    ),
    "equal_integer": (
        "are there as many {many} as {many2}?",
        "is the number of {many} equal to the number of {many2}?",
    ),
}
ONLY_FOR = {("query", "size"): ("how big is {the}?",), ("query", "material"): ("what is {the} made of?",)}


def article(phrase: str) -> str:
    """The phrase with "a" or "an" before it."""
    return f"{'an' if phrase[0].lower() in 'aeiou' else 'a'} {phrase}"


class Wording:
    def __init__(self, kinds: Kinds, random: Random) -> None:
        self._choice = random.choice
        values = [value for values in kinds.values() for value in values]
        # If "ball" is a shape of its own, it must not be used as a synonym of "sphere".
        self._labels = {
            value: [value, *(label for label in CLEVR_SYNONYMS.get(value, ()) if label not in values)]
            for value in values
        }
        nouns = ["thing", "object", *(label for shape in kinds.get("shape", ()) for label in self._labels[shape])]
        self._plurals = {noun: (plurals(noun) or [noun])[0] for noun in nouns}

    def question(self, query: Query) -> str:
        function, phrases, attribute = query
        key = f"{function} either" if function in ("exist", "count") and phrases[1:] else function
        templates = TEMPLATES[key] + ONLY_FOR.get((function, attribute), ())
        if key == "exist either" and not phrases[0].links:  # after a link, this "or" would be read as part of it
            templates += ("is there {a} or {a2}?",)
        template = self._choice(templates)
        slots = {"attribute": attribute}
        for suffix, phrase in zip(("", "2"), phrases, strict=False):
            text = self._phrase(phrase, plural="{many" in template)
            slots |= {f"the{suffix}": f"the {text}", f"a{suffix}": article(text), f"many{suffix}": text}
        text = template.format_map(slots)
        return text[0].upper() + text[1:]

    def the(self, phrase: Phrase) -> str:
        return f"the {self._phrase(phrase)}"

    def _phrase(self, phrase: Phrase, plural: bool = False) -> str:
        labels = {attribute: self._choice(self._labels[value]) for attribute, value in phrase.words}
        noun = labels.pop("shape", None) or self._choice(("thing", "object"))
        parts = [*labels.values(), self._plurals[noun] if plural else noun]
        if phrase.links:
            parts.append(self._links(phrase.links, *(("are", "have") if plural else ("is", "has"))))
        return " ".join(parts)

    def _links(self, links: tuple[Link, ...], be: str, have: str) -> str:
        name, anchor = links[0]
        if name not in RELATIONS:
            opening = self._choice(("of", "with", f"that {have}", f"that {be}"))
            return f"{opening} the same {name} as {self.the(anchor)}"
        openings = (f"that {be} both ", f"that {be} ") if links[1:] else ("", "", f"that {be} ")
        places = [f"{self._choice(RELATIONS[name])} {self.the(anchor)}" for name, anchor in links]
        return self._choice(openings) + " and ".join(places)
