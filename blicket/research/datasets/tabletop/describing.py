"""Random phrases and referring expressions for a scene. Each "the" fits one object, and no relation is redundant."""

from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from random import Random
from typing import Any, NamedTuple

from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.research.datasets.tabletop.catalogue import Kinds
from blicket.research.datasets.tabletop.queries import Bitsets, Link, Phrase, Word, phrase_steps
from blicket.research.datasets.tabletop.wording import Wording

WORD_ORDER = ("size", "color", "material", "shape")
NEAR_MISSES = 0.4  # the share of plain phrases that get one word swapped, to make near misses
DRAWS = 100  # attempts for one form and one object
PATIENCE = 20  # failures in a row before moving to the next scene


class Form(Enum):
    PLAIN = "the cube"
    ONE_HOP = "the cube left of the ball"
    TWO_HOPS = "the cube left of the ball behind the cone"
    THREE_HOPS = "the cube left of the ball behind the cone right of the torus"
    ALIKE = "the cube of the same color as the ball"
    BOTH = "the cube left of the ball and behind the cone"


PLAIN, ONE_HOP, TWO_HOPS, THREE_HOPS, ALIKE, BOTH = Form
ANCHORS = {
    PLAIN: (),
    ONE_HOP: (PLAIN,),
    TWO_HOPS: (ONE_HOP,),
    THREE_HOPS: (TWO_HOPS,),
    ALIKE: (PLAIN,),
    BOTH: (PLAIN, PLAIN),
}


class DeadEnd(Exception):
    """The random choices so far allow no phrase, so the caller should sample again."""


class _Naming(NamedTuple):
    words: tuple[Word, ...]
    attributes: tuple[str, ...]
    members: int


class _Constraint(NamedTuple):
    name: str
    anchor: int
    members: int


def checked_kinds(kinds: Kinds) -> dict[str, list[str]]:
    for attribute, values in kinds.items():
        if attribute not in CLEVR_KINDS:
            raise BlicketError(f'A CLEVR scene has no attribute "{attribute}". It has: {", ".join(CLEVR_KINDS)}.')
        if isinstance(values, str) or not all(isinstance(value, str) and value.strip() for value in values):
            raise BlicketError(f'The values of "{attribute}" must be a list of words, not {values!r}.')
    return {attribute: [*dict.fromkeys(values)] for attribute, values in kinds.items()}


class Describer:
    """Samples phrases about a scene, using only the words of `kinds`.

    The argument `taken` holds the objects that the sentence has already mentioned. Mentioning one again would be
    circular, or would give its attributes away.
    """

    def __init__(self, scene: Bitsets, kinds: Kinds, random: Random) -> None:
        self._scene, self._kinds, self._random = scene, kinds, random
        self._relations = [name for name in CLEVR_RELATIONS if name in scene.linked]
        self._namings = [self._all_namings(thing) for thing in scene.objects]

    def pick(self, taken: set[int], attribute: str = "") -> int:
        """Choose an unmentioned object. With `attribute`, its value of that must be a known word."""
        free = [index for index in range(len(self._namings)) if index not in taken]
        if not free:
            raise DeadEnd
        index = self._random.choice(free)
        if attribute and not self._knows(index, attribute):
            raise DeadEnd
        taken.add(index)
        return index

    def one(self, index: int, form: Form, taken: set[int], unsaid: str = "") -> Phrase:
        """A phrase that fits this object alone, and does not state the attribute `unsaid`."""
        constraints = [self._constraint(form, taken, unsaid, index) for _ in ANCHORS[form]]
        scope = self._scope(constraints)
        namings = [naming for naming in self._namings[index] if naming.members & scope == 1 << index]
        return self._phrase(namings, constraints, form, taken, unsaid)

    def group(self, form: Form, taken: set[int]) -> Phrase:
        """A phrase that fits any number of objects."""
        constraints = [self._constraint(form, taken) for _ in ANCHORS[form]]
        phrase = self._phrase(self._namings[self.pick(set())], constraints, form, taken)
        if constraints or not phrase.words or self._random.random() > NEAR_MISSES:
            return phrase
        swapped, _ = self._random.choice(phrase.words)
        value = self._random.choice(self._kinds[swapped])
        return Phrase(tuple((swapped, value) if word[0] == swapped else word for word in phrase.words))

    def _constraint(self, form: Form, taken: set[int], unsaid: str = "", member: int | None = None) -> _Constraint:
        anchor, linked = self.pick(taken), self._scene.linked
        names = self._relations
        if form is ALIKE:
            names = [name for name in WORD_ORDER if name != unsaid and self._knows(anchor, name)]
        if member is not None:
            names = [name for name in names if linked[name][anchor] >> member & 1]
        if not names:
            raise DeadEnd
        name = self._random.choice(names)
        return _Constraint(name, anchor, linked[name][anchor])

    def _phrase(
        self, namings: list[_Naming], constraints: list[_Constraint], form: Form, taken: set[int], unsaid: str = ""
    ) -> Phrase:
        if unsaid:
            namings = [naming for naming in namings if unsaid not in naming.attributes]
        for constraint in constraints:
            # A link must exclude an object that the rest of the phrase admits. Its own anchor does not count.
            ruled_out = (
                self._scope([other for other in constraints if other is not constraint])
                & ~constraint.members
                & ~(1 << constraint.anchor)
            )
            namings = [
                naming for naming in namings if naming.members & ruled_out and constraint.name not in naming.attributes
            ]
        if not namings:
            raise DeadEnd
        # Take the shorter of two samples, since each word of a long phrase tells a learner little.
        words = min(self._random.choice(namings).words, self._random.choice(namings).words, key=len)
        links = [
            Link(name, self.one(anchor, inner, taken, name if form is ALIKE else ""))
            for (name, anchor, _), inner in zip(constraints, ANCHORS[form], strict=True)
        ]
        return Phrase(words, tuple(links))

    def _scope(self, constraints: list[_Constraint]) -> int:
        scope = self._scene.everything
        for constraint in constraints:
            scope &= constraint.members
        return scope

    def _knows(self, index: int, attribute: str) -> bool:
        return self._scene.objects[index][attribute] in self._kinds.get(attribute, ())

    def _all_namings(self, thing: Mapping[str, str]) -> list[_Naming]:
        namings = [_Naming((), (), self._scene.everything)]
        for attribute in WORD_ORDER:
            if thing[attribute] in self._kinds.get(attribute, ()):
                word = attribute, thing[attribute]
                namings += [
                    _Naming((*words, word), (*attributes, attribute), members & self._scene.holds[word])
                    for words, attributes, members in namings
                ]
        return namings


SHARES = {PLAIN: 35, ONE_HOP: 35, BOTH: 10, ALIKE: 10, TWO_HOPS: 10}  # percentages, the simplest form first


class Expression(NamedTuple):
    picture: str
    """The picture's file name."""
    text: str
    program: Program
    """It gives a set of one object."""
    referent: int
    """That object's index."""


def refer(scene: Mapping[str, Any], index: int, kinds: Kinds, random: Random) -> tuple[str, Program] | None:
    """A phrase of the simplest form that fits just this object of a CLEVR scene, in the words of `kinds`."""
    known, facts = checked_kinds(kinds), Bitsets.from_clevr(scene)
    if index not in range(len(facts.objects)):
        raise BlicketError(f"There is no object {index!r} among the scene's {len(facts.objects)}.")
    describer = Describer(facts, known, random)
    for form in SHARES:
        if phrase := _describe(describer, int(index), form):
            return _expressed(phrase, Wording(known, random))
    return None


def referring_expressions(
    scenes: Iterable[Mapping[str, Any]], kinds: Kinds, per_scene: int, seed: int
) -> Iterator[Expression]:
    """Up to `per_scene` distinct referring expressions for each CLEVR scene, of all forms."""
    if per_scene < 0:
        raise BlicketError(f"The number of expressions for each scene cannot be {per_scene}.")
    known, random = checked_kinds(kinds), Random(seed)
    wording = Wording(known, random)
    for record in scenes:
        facts = Bitsets.from_clevr(record)
        if "image_filename" not in record:
            raise BlicketError('A scene has no "image_filename", which its expressions need to name their picture.')
        describer, said, failures = Describer(facts, known, random), set[Phrase](), 0
        while facts.objects and len(said) < per_scene and failures < PATIENCE:
            index, (form,) = describer.pick(set()), random.choices([*SHARES], [*SHARES.values()])
            failures += 1
            if (phrase := _describe(describer, index, form)) and phrase not in said:
                said.add(phrase)
                failures = 0
                yield Expression(record["image_filename"], *_expressed(phrase, wording), index)


def _describe(describer: Describer, index: int, form: Form) -> Phrase | None:
    for _ in range(DRAWS):
        try:
            return describer.one(index, form, {index})
        except DeadEnd:
            continue
    return None


def _expressed(phrase: Phrase, wording: Wording) -> tuple[str, Program]:
    return wording.the(phrase), Program.from_clevr(phrase_steps(phrase))
