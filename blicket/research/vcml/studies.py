"""The training and test questions of VCML's experiments. Validation and test hold out different words."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import combinations, cycle, islice
from random import Random
from typing import NamedTuple, TypeVar

from blicket.grammar.programs import Program
from blicket.research.datasets.episodes import Question, filtered
from blicket.research.datasets.tabletop.wording import article
from blicket.research.vcml.domains import Domain, Pair

NO_SCENE = -1
QUALIFIED = 0.75  # the share of descriptions with a second word, in domains where words combine
TEMPLATES = {
    "synonym": "Is {} a synonym of {}?",
    "same_kind": "Do {} and {} describe the same property of objects?",
    "hypernym": "Is {} a hypernym of {}?",
    "meronym": "Is {} a meronym of {}?",
}

Description = tuple[str, ...]
Item = TypeVar("Item")

TRAINING_QUESTIONS, TEST_QUESTIONS = 100_000, 4000
TRAINING_PAIRS, TEST_PAIRS = 1000, 500  # the least per answer, if enough pairs exist
HELD_SYNONYMS = 30  # but at most half of the labels with a synonym, which is three on CLEVR
FEW_SHOT_SHARE, SHOTS = 91 / 366, 5


def visual_questions(
    domain: Domain, part: str, about: Sequence[str], count: int, random: Random, qualifiers: Collection[str] = ()
) -> list[Question]:
    """Up to `count` existence questions, divided evenly among the words of `about`.

    Each is asked of a positive and a negative scene. Training also asks about words that have no negative scene.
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
        text, program = f"Is there {article(_phrase(domain, words))}?", Program("Exist", (filtered(words),))
        yes, no = ([n for n in domain.pools[part] if (n in shown) == a and n not in unasked] for a in (True, False))
        usable = yes and (no or part == "train")
        return [[Question(text, program, n, n in shown) for n in side] for side in (yes, no) if usable and side]

    descriptions = (_described(domain, word, qualifiers, random) for word in _cycled(about, count // 2, random))
    return [random.choice(side) for words in descriptions for side in sides(words)]


def word_questions(metaconcept: str, facts: Mapping[Pair, bool], least: int, random: Random) -> list[Question]:
    """Balanced questions: one per true pair, or up to `least` of each answer. The smaller side is repeated."""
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
        for pair in _cycled(side, count, random)
    ]


def referring_expressions(domain: Domain, part: str, random: Random) -> Iterator[Question]:
    """A shortest unique description of each object that has one."""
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
                    yield Question(f"the {_phrase(domain, chosen)}", filtered(chosen), scene, index)
                    break


def _cycled(items: Sequence[Item], count: int, random: Random) -> Iterable[Item]:
    return islice(cycle(random.sample(items, len(items))), count)


def _described(domain: Domain, word: str, qualifiers: Collection[str], random: Random) -> Description:
    others = [other for slot in domain.slots if word not in slot for other in slot if other in qualifiers]
    if not others or random.random() > QUALIFIED:
        return (word,)
    chosen = word, random.choice(others)
    return tuple(own for slot in domain.slots for own in slot if own in chosen)


def _phrase(domain: Domain, words: Description) -> str:
    needs_noun = domain.slots and words[-1] not in domain.slots[-1]
    return " ".join((*words, "object") if needs_noun else words)


class Study(NamedTuple):
    visual: Sequence[Question]
    verbal: Sequence[Question]
    """The questions about words that training may read."""
    test: Sequence[Question]
    held_out: Collection[str] = ()
    tests_words: bool = False
    """Whether the test is about words, and not about pictures."""


def zero_shot(domain: Domain, split: str, seed: int) -> Study:
    """No visual question of training names the held-out synonyms, and each of the test names one (4.3.1)."""
    random = Random(seed)
    others = [random.choice(group[1:]) for group in domain.synonyms() if group[1:]]
    held = _held_out(others, min(HELD_SYNONYMS, len(others) // 2), split, random)
    known = [word for word in domain.meanings if word not in held]
    return Study(
        visual_questions(domain, "train", known, TRAINING_QUESTIONS, random, known),
        _verbal(domain, ["synonym"], random),
        visual_questions(domain, split, held, TEST_QUESTIONS, random, known),
        held,
    )


def biased(domain: Domain, split: str, seed: int) -> Study:
    """The bias is in the domain's pictures (4.3.2)."""
    random, words = Random(seed), [*domain.meanings]
    return Study(
        visual_questions(domain, "train", words, TRAINING_QUESTIONS, random, words),
        _verbal(domain, ["same_kind"], random),
        visual_questions(domain, split, words, TEST_QUESTIONS, random, words),
    )


def few_shot(domain: Domain, split: str, seed: int) -> Study:
    """Training names a held-out taxon on five pictures, and has no other pictures of a held-out species (4.3.3)."""
    random, words = Random(seed), [*domain.meanings]
    held = _held_out(words, round(FEW_SHOT_SHARE * len(words)), split, random)
    by_species, dropped = ({s: domain.scenes[s].regions[0].name for s in domain.pools["train"]}, set[int]())
    for word in held:
        dropped |= _beyond_shots([scene for scene, name in by_species.items() if name == word], random)
    kept = replace(domain, pools={"train": [scene for scene in by_species if scene not in dropped]})
    kept = replace(kept, unasked={word: _beyond_shots(_showing(kept, word), random) for word in held})
    return Study(
        visual_questions(kept, "train", words, TRAINING_QUESTIONS, random),
        _verbal(domain, ["hypernym"], random),
        visual_questions(domain, split, held, TEST_QUESTIONS, random),
        held,
    )


def referring(domain: Domain, split: str, seed: int, questions: int) -> Study:
    """Train on `questions` questions and no referring expression, and test on referring expressions (4.3.4)."""
    random, words = Random(seed), [*domain.meanings]
    return Study(
        visual_questions(domain, "train", words, 2 * questions, random, words)[:questions],
        _verbal(domain, ["synonym", "same_kind"], random),
        [*referring_expressions(domain, split, random)],
    )


def generalisation(domain: Domain, split: str, seed: int, metaconcept: str) -> Study:
    """Hold a third of the words out of all metaconcept questions, and test on pairs of them (4.4)."""
    random, words, facts = Random(seed), [*domain.meanings], domain.facts[metaconcept]
    first, second, third = _thirds(domain, metaconcept, random)
    taught, held = (first, second) if split == "val" else (first | second, third)
    unasked = dict(domain.unasked)
    if metaconcept == "meronym":  # visual questions about a held-out species' parts would leak the test's answers
        scenes = {scene for scene in domain.pools["train"] if domain.scenes[scene].regions[0].name in held}
        unasked |= {part: {*unasked[part], *scenes} for part in held if part in unasked}
    if metaconcept == "synonym" and not domain.slots:  # as in GQA's own labels, each scene uses one synonym
        for group in domain.synonyms():
            shown = _showing(domain, group[0])
            unasked |= {word: {*shown} - {*shown[place :: len(group)]} for place, word in enumerate(group)}
    return Study(
        visual_questions(replace(domain, unasked=unasked), "train", words, TRAINING_QUESTIONS, random, words),
        word_questions(metaconcept, _among(facts, taught), TRAINING_PAIRS, random),
        word_questions(metaconcept, _among(facts, held), TEST_PAIRS, random),
        held,
        tests_words=True,
    )


def _verbal(domain: Domain, metaconcepts: Iterable[str], random: Random) -> list[Question]:
    return [q for name in metaconcepts for q in word_questions(name, domain.facts[name], TRAINING_PAIRS, random)]


def _held_out(words: Sequence[str], count: int, split: str, random: Random) -> list[str]:
    both = random.sample(words, 2 * count)
    return both[1::2] if split == "test" else both[::2]


def _showing(domain: Domain, word: str) -> list[int]:
    label, scenes = domain.meanings[word], domain.scenes
    return [scene for scene in domain.pools["train"] if any(label in r.concepts for r in scenes[scene].regions)]


def _beyond_shots(scenes: Sequence[int], random: Random) -> set[int]:
    return {*random.sample(scenes, len(scenes))[SHOTS:]}


def _thirds(domain: Domain, metaconcept: str, random: Random) -> list[set[str]]:
    """Split the words in three, each with true pairs: synonyms stay together, and a kind is spread over all three."""
    groups = domain.synonyms() if metaconcept == "synonym" else [[word] for word in domain.meanings]
    random.shuffle(groups)
    if metaconcept == "same_kind":
        facts = domain.facts[metaconcept]
        groups.sort(key=lambda group: min(w for w in domain.meanings if facts.get((group[0], w)) or w in group))
    groups.sort(key=len)
    return [{word for group in groups[start::3] for word in group} for start in random.sample(range(3), 3)]


def _among(facts: Mapping[Pair, bool], words: Collection[str]) -> dict[Pair, bool]:
    return {(a, b): truth for (a, b), truth in facts.items() if a in words and b in words}
