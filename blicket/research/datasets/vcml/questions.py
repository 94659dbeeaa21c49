"""Questions about scenes and about words. Yes and no are equally frequent."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import combinations, cycle, islice
from random import Random
from typing import TypeVar

from blicket.grammar.programs import SCENE, Program
from blicket.research.datasets.falcon.task import Question, article
from blicket.research.datasets.vcml.domains import Domain, Pair

NO_SCENE = -1
QUALIFIED = 0.75  # the share of descriptions that have a second word, where words combine
TEMPLATES = {
    "synonym": "Is {} a synonym of {}?",
    "same_kind": "Do {} and {} describe the same property of objects?",
    "hypernym": "Is {} a hypernym of {}?",
    "meronym": "Is {} a meronym of {}?",
}

Description = tuple[str, ...]
Item = TypeVar("Item")


def visual_questions(
    domain: Domain, part: str, about: Sequence[str], count: int, random: Random, qualifiers: Collection[str] = ()
) -> list[Question]:
    """Up to `count`, shared evenly among the words of `about`. Each "is there" comes with a yes and with a no.

    In training, a word that holds of every scene is asked about too.
    """
    objects = defaultdict(set)
    for scene in domain.pools[part]:
        for index, region in enumerate(domain.scenes[scene].regions):
            for label in region.concepts:
                objects[label].add((scene, index))

    @cache
    def sides(words: Description) -> list[list[Question]]:
        shown = {scene for scene, _ in set.intersection(*(objects[domain.meanings[word]] for word in words))}
        unasked = {scene for word in words for scene in domain.unasked.get(word, ())}
        text, program = f"Is there {article(_phrase(domain, words))}?", Program("Exist", (_filtered(words),))
        yes, no = ([n for n in domain.pools[part] if (n in shown) == a and n not in unasked] for a in (True, False))
        usable = yes and (no or part == "train")
        return [[Question(text, program, n, n in shown) for n in side] for side in (yes, no) if usable and side]

    descriptions = (_described(domain, word, qualifiers, random) for word in _dealt(about, count // 2, random))
    return [random.choice(side) for words in descriptions for side in sides(words)]


def word_questions(metaconcept: str, facts: Mapping[Pair, bool], least: int, random: Random) -> list[Question]:
    """All the true pairs, and as many false ones or `least`. The side that has too few pairs repeats them."""
    yes, no = ([pair for pair, truth in facts.items() if truth == answer] for answer in (True, False))
    count = max(len(yes), min(len(no), least)) if yes and no else 0
    return [
        Question(
            TEMPLATES[metaconcept].format(*pair),
            Program("MetaVerify", tuple(Program("Word", (), word) for word in pair), metaconcept),
            NO_SCENE,
            facts[pair],
        )
        for side in (yes, no)
        for pair in _dealt(side, count, random)
    ]


def referring_expressions(domain: Domain, part: str, random: Random) -> Iterator[Question]:
    """For each object that its attributes single out, one of the shortest descriptions that do."""
    for scene in domain.pools[part]:
        held = [region.concepts for region in domain.scenes[scene].regions]
        for index, own in enumerate(held):
            words = [random.choice([w for w in slot if domain.meanings[w] in own]) for slot in domain.slots]
            for length in range(1, len(words) + 1):
                if unique := [
                    some
                    for some in combinations(words, length)
                    if sum(other >= {domain.meanings[word] for word in some} for other in held) == 1
                ]:
                    chosen = random.choice(unique)
                    yield Question(f"the {_phrase(domain, chosen)}", _filtered(chosen), scene, index)
                    break


def _dealt(items: Sequence[Item], count: int, random: Random) -> Iterable[Item]:
    return islice(cycle(random.sample(items, len(items))), count)


def _described(domain: Domain, word: str, qualifiers: Collection[str], random: Random) -> Description:
    others = [other for slot in domain.slots if word not in slot for other in slot if other in qualifiers]
    if not others or random.random() > QUALIFIED:
        return (word,)
    chosen = word, random.choice(others)
    return tuple(own for slot in domain.slots for own in slot if own in chosen)


def _phrase(domain: Domain, words: Description) -> str:
    return " ".join(words) + " object" * bool(domain.slots and words[-1] not in domain.slots[-1])


def _filtered(words: Description) -> Program:
    return reduce(lambda objects, word: Program("Filter", (objects,), word), words, SCENE)
