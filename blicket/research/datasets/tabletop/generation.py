"""Questions about scenes, with balanced answers, in the format of CLEVR's release."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import accumulate, count, tee
from random import Random
from typing import Any, NamedTuple

from blicket.engine.clevr import CLEVR_KINDS
from blicket.engine.result import Value
from blicket.errors import BlicketError
from blicket.research.datasets.tabletop.catalogue import Kinds
from blicket.research.datasets.tabletop.describing import (
    ALIKE,
    BOTH,
    ONE_HOP,
    PLAIN,
    THREE_HOPS,
    TWO_HOPS,
    DeadEnd,
    Describer,
    Form,
    checked_kinds,
)
from blicket.research.datasets.tabletop.queries import COMPARISONS, Bitsets, Query, Word, query_steps
from blicket.research.datasets.tabletop.wording import Wording

Groups = Mapping[Hashable, int]
"""For each group that a question belongs to: how many of its most frequent answers must be equally frequent."""

# Percentages of all questions. A third are plain, because the curriculum starts from those.
OF_ONE_PHRASE = {PLAIN: 34, ONE_HOP: 14, TWO_HOPS: 7, THREE_HOPS: 4, ALIKE: 10, BOTH: 6}
OF_TWO_PHRASES = {(PLAIN, PLAIN): 4.5, (PLAIN, ONE_HOP): 1.5, (ONE_HOP, PLAIN): 1.5, (ONE_HOP, ONE_HOP): 0.8}

Record = Mapping[str, Any]
PICTURE_KEYS = ("split", "image_index", "image_filename")
DRAWS = 40  # attempts with one family before another is tried
DRAWS_ABOUT = 150  # the same with `about`, since few samples name a given word
PATIENCE = 20  # failed families in a row before moving to the next scene


class Balance:
    """Balances answers by rejection sampling.

    Only the most frequent answers are balanced, since waiting for a rare one would stall its whole group.

    >>> balance = Balance()
    >>> [balance.admit(answer, {"exist": 2}) for answer in (True, True, False, True)]
    [True, False, True, True]
    """

    def __init__(self) -> None:
        self._tallies: defaultdict[Hashable, Counter[Value]] = defaultdict(Counter)

    def admit(self, answer: Value, groups: Groups) -> bool:
        """Accept and count the answer, unless it is already too frequent in one of the groups."""
        for group, level in groups.items():
            tally = self._tallies[group]
            if (own := tally[answer]) and sum(count >= own for count in tally.values()) < level:
                return False
        for group in groups:
            self._tallies[group][answer] += 1
        return True


class Family(NamedTuple):
    function: str
    forms: tuple[Form, ...]
    attribute: str
    share: float

    def draw(self, describer: Describer) -> Query:
        """May raise `DeadEnd`."""
        taken: set[int] = set()
        if self.attribute:
            subjects = [(describer.pick(taken, self.attribute), form) for form in self.forms]
            phrases = [describer.one(index, form, taken, self.attribute) for index, form in subjects]
            return Query(self.function, tuple(phrases), self.attribute)
        phrases = [describer.group(form, taken) for form in self.forms]
        # Reject questions that need no picture, such as "is there a thing" or "more red cubes than cubes".
        if self.function == "exist" and phrases[0] == ((), ()):
            raise DeadEnd
        for wide, narrow in (phrases, phrases[::-1]) if phrases[1:] else ():
            if not wide.links and {*wide.words} <= {*narrow.words}:
                raise DeadEnd
        return Query(self.function, tuple(phrases))


def _families(functions: tuple[str, ...], forms: tuple[Form, ...], share: float) -> list[Family]:
    attributes = CLEVR_KINDS if functions[0] in ("query", "equal") else [""]
    each = share / len(functions) / len(attributes)
    return [Family(function, forms, attribute, each) for function in functions for attribute in attributes]


FAMILIES = [
    family
    for form, share in OF_ONE_PHRASE.items()
    for family in _families(("query",), (form,), share / 2) + _families(("exist", "count"), (form,), share / 2)
] + [
    family
    for forms, share in OF_TWO_PHRASES.items()
    for functions in (("equal",), tuple(COMPARISONS), ("exist", "count"))
    for family in _families(functions, forms, share)
]
"""A question's `question_family_index` is its family's place here."""


def generate_questions(
    scenes: Iterable[Record], kinds: Kinds, per_scene: int, seed: int, about: str | None = None
) -> Iterator[dict[str, Any]]:
    """Up to `per_scene` distinct questions about each CLEVR scene.

    Questions and answers use only the words of `kinds`. With `about`, every answer depends on the meaning of that
    word, which need not be in `kinds`.
    """
    if per_scene < 0:
        raise BlicketError(f"The number of questions for each scene cannot be {per_scene}.")
    known, word = checked_kinds(kinds), None
    if about is not None:
        attribute = next((attribute for attribute, values in known.items() if about in values), None)
        if attribute is None:
            attribute, scenes = _attribute_in(scenes, about)
            known.setdefault(attribute, []).append(about)
        word = attribute, about
    random, numbers = Random(seed), count()
    generator, wording = _QueryGenerator(known, word, random), Wording(known, random)
    for record in scenes:
        scene = Bitsets.from_clevr(record)
        if lacking := [key for key in PICTURE_KEYS if key not in record]:
            raise BlicketError(f'A scene has no "{lacking[0]}", which its questions need to name their picture.')
        for query, (family, answer) in generator.ask(scene, per_scene).items():
            yield {key: record[key] for key in PICTURE_KEYS} | {
                "question_index": next(numbers),
                "question_family_index": family,
                "question": wording.question(query),
                "program": query_steps(query),
                "answer": ("yes" if answer else "no") if isinstance(answer, bool) else str(answer),
            }


def _attribute_in(scenes: Iterable[Record], word: str) -> tuple[str, Iterator[Record]]:
    """The attribute that the word is a value of, and the scenes again from their start."""
    ahead, again = tee(scenes)
    for record in ahead:
        for attribute, value in Bitsets.from_clevr(record).holds:
            if value == word:
                return attribute, again
    raise BlicketError(f'No question can be about "{word}": no object in the scenes has that value.')


class _QueryGenerator:
    """Generates queries, and keeps their answers balanced across scenes."""

    def __init__(self, kinds: Kinds, about: Word | None, random: Random) -> None:
        self._kinds, self._about, self._random, self._balance = kinds, about, random, Balance()
        # An attribute with one value leaves nothing to ask.
        shares = [0 if f.attribute and len(kinds.get(f.attribute, ())) < 2 else f.share for f in FAMILIES]
        self._shares = [*accumulate(shares)]

    def ask(self, scene: Bitsets, wanted: int) -> dict[Query, tuple[int, Value]]:
        """Each query with its family's index and its answer."""
        describer, failures = Describer(scene, self._kinds, self._random), 0
        asked: dict[Query, tuple[int, Value]] = {}
        while len(asked) < wanted and failures < PATIENCE:
            (index,) = self._random.choices(range(len(FAMILIES)), cum_weights=self._shares)
            failures += 1
            for query in self._draws(FAMILIES[index], describer):
                answer = scene.answer(query)
                fits = query not in asked and (not self._about or self._depends_on(self._about, scene, query, answer))
                if fits and self._balance.admit(answer, self._groups(index, query)):
                    asked[query], failures = (index, answer), 0
                    break
        return asked

    def _draws(self, family: Family, describer: Describer) -> Iterator[Query]:
        for _ in range(DRAWS_ABOUT if self._about else DRAWS):
            try:
                yield family.draw(describer)
            except DeadEnd:
                continue

    def _depends_on(self, word: Word, scene: Bitsets, query: Query, answer: Value) -> bool:
        """Whether the answer depends on what the word means.

        It must change if the word is confused with some sibling. It must also change if the word applies to everything
        or if it applies to nothing. One of those two is enough, since no "is there" question is changed by both.
        """
        attribute, value = word
        places = _places(word, query)
        if len(places) != 1:
            return not places and answer == value

        def supposing(members: int) -> Value:
            return scene.supposing(word, members).answer(query)

        siblings = [scene.holds.get((attribute, other), 0) for other in self._kinds[attribute] if other != value]
        # "The X" fails whenever X holds of nothing, even where the other words single the object out.
        needed = supposing(scene.everything) != answer or supposing(0) not in (answer, None)
        return needed and (not siblings or any(supposing(members) != answer for members in siblings))

    def _groups(self, index: int, query: Query) -> Groups:
        function, forms, attribute, _ = FAMILIES[index]
        if function == "query":
            # "What color is the cube?" depends on a color only when that color is the answer. So it is balanced
            # together with the other color questions, where that is one answer among many.
            pooled = self._about and self._about[0] == attribute
            return {attribute if pooled else index: len(self._kinds[attribute]) // 2 + 1}
        level = 2 if function != "count" else 4 if forms == (PLAIN,) and not self._about else 3
        # Also balance by phrase length and by the word's position, either of which could give the answer away.
        surface_form = (
            *(len(phrase.words) for phrase in query.phrases),
            *(_places(self._about, query) if self._about else ()),
        )
        return {index: level, (index, surface_form): 2}


def _places(word: Word, query: Query) -> list[int]:
    """Which of the query's phrases have the word."""
    phrases = [inner for phrase in query.phrases for inner in phrase.nested()]
    return [place for place, phrase in enumerate(phrases) if word in phrase.words]
