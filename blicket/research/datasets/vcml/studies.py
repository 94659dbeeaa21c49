"""What each of VCML's experiments trains on and asks. Validation and testing hold out different words."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from blicket.research.datasets.falcon.task import Question
from blicket.research.datasets.vcml.domains import Domain, Pair
from blicket.research.datasets.vcml.questions import referring_expressions, visual_questions, word_questions

TRAINING_QUESTIONS, TEST_QUESTIONS = 100_000, 4000
TRAINING_PAIRS, TEST_PAIRS = 1000, 500  # at least, of each answer, where there are so many
HELD_SYNONYMS = 30  # or half of the labels that have one: three, on CLEVR
FEW_SHOT_SHARE, SHOTS = 91 / 366, 5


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
    """A held-out taxon is named on five of its pictures, and a held-out species has no others in training (4.3.3)."""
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
    """Training is on so many questions, and on no referring expression (4.3.4)."""
    random, words = Random(seed), [*domain.meanings]
    return Study(
        visual_questions(domain, "train", words, 2 * questions, random, words)[:questions],
        _verbal(domain, ["synonym", "same_kind"], random),
        [*referring_expressions(domain, split, random)],
    )


def generalisation(domain: Domain, split: str, seed: int, metaconcept: str) -> Study:
    """A third of the words are in no question about words until the test, which pairs them with each other (4.4)."""
    random, words, facts = Random(seed), [*domain.meanings], domain.facts[metaconcept]
    first, second, third = _thirds(domain, metaconcept, random)
    taught, held = (first, second) if split == "val" else (first | second, third)
    unasked = dict(domain.unasked)
    if metaconcept == "meronym":  # a picture's parts are its species', so those would give the test's answers away
        scenes = {scene for scene in domain.pools["train"] if domain.scenes[scene].regions[0].name in held}
        unasked |= {part: {*unasked[part], *scenes} for part in held if part in unasked}
    if metaconcept == "synonym" and not domain.slots:  # as in GQA's own labels, a thing has one of its names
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
    return random.sample(words, 2 * count)[split == "test" :: 2]


def _showing(domain: Domain, word: str) -> list[int]:
    label, scenes = domain.meanings[word], domain.scenes
    return [scene for scene in domain.pools["train"] if any(label in r.concepts for r in scenes[scene].regions)]


def _beyond_shots(scenes: Sequence[int], random: Random) -> set[int]:
    return {*random.sample(scenes, len(scenes))[SHOTS:]}


def _thirds(domain: Domain, metaconcept: str, random: Random) -> list[set[str]]:
    """Dealt so that each third has true pairs: synonyms stay together, and a kind's words go round."""
    groups = domain.synonyms() if metaconcept == "synonym" else [[word] for word in domain.meanings]
    random.shuffle(groups)
    if metaconcept == "same_kind":
        facts = domain.facts[metaconcept]
        groups.sort(key=lambda group: min(w for w in domain.meanings if facts.get((group[0], w)) or w in group))
    groups.sort(key=len)
    return [{word for group in groups[start::3] for word in group} for start in random.sample(range(3), 3)]


def _among(facts: Mapping[Pair, bool], words: Collection[str]) -> dict[Pair, bool]:
    return {(a, b): truth for (a, b), truth in facts.items() if a in words and b in words}
