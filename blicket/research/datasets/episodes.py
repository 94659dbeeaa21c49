"""FALCON's episodes on CUB, CLEVR and GQA (Tables 6, 8 and 10).

An episode teaches one concept from one picture and a supplementary sentence, and then asks about it.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, reduce
from itertools import combinations
from random import Random
from typing import NamedTuple

from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.engine.result import Value
from blicket.grammar.programs import SCENE, Program, steps
from blicket.research.datasets import clevr
from blicket.research.datasets.corpus import Corpus, Region, SceneGraph, by_name, lineage
from blicket.research.datasets.gqa import is_tested
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.describing import refer
from blicket.research.datasets.tabletop.generation import generate_questions
from blicket.research.datasets.tabletop.placement import Record
from blicket.research.datasets.tabletop.shots import Shot
from blicket.research.datasets.tabletop.wording import article

EPISODES, QUESTIONS = 5, 15  # episodes per concept; questions per answer in an episode
DROPPED = 0.2  # the dropout rate of related concepts in training (C.1)
STANDARD = "accuracy"  # the key of the paper's own questions, and of the accuracy on them

Relatives = Mapping[str, Sequence[str]]
"""Known concepts, under "hypernym", "hyponym" and "same_kind"."""

PICTURES = 20  # per species, so that two cores can encode them in an hour
HELD_OUT = 5  # every base species holds out one picture in 5 for evaluation
SIBLINGS = 8  # the most that a supplement names
NEGATIVES = (STANDARD, "nearest_relatives", "untrained_relatives")

# CLEVR's (validation, test) concepts. The first split is the paper's; the rest test the other colours and shapes.
SPLITS = (
    (("red", "green"), ("purple", "cyan", "cylinder")),
    (("blue", "yellow"), ("red", "green", "sphere")),
    (("gray", "brown"), ("blue", "yellow", "cube")),
    (("purple", "cyan"), ("gray", "brown", "cylinder")),
)
DRAWN, DRAWN_ABOUT = 40, 4  # questions per scene: general ones, and ones about a given concept
DECISIVE = "decisive"  # questions whose answers depend on the new concept
TRIES = 20


class Question(NamedTuple):
    text: str
    program: Program
    scene: int
    answer: Value


class Episode(NamedTuple):
    concept: str
    lesson: str
    referent: Program
    """It picks the example out of its scene."""
    scene: int
    relatives: Relatives
    questions: Mapping[str, Sequence[Question]]
    """The questions, grouped by kind."""

    @property
    def all_questions(self) -> list[Question]:
        return [question for questions in self.questions.values() for question in questions]

    def keeping(self, share: float, random: Random) -> "Episode":
        """A copy that keeps each related concept with probability `share`."""
        kept = {kind: [name for name in names if random.random() < share] for kind, names in self.relatives.items()}
        return self._replace(relatives=kept)


class Task(ABC):
    scenes: list[SceneGraph]
    training: list[int]
    """The scenes of pretraining and of the base concepts' episodes."""
    splits: Mapping[str, list[str]]
    kinds: Mapping[str, Sequence[str]]
    """Each attribute's values."""

    @abstractmethod
    def episode(self, concept: str, random: Random, known: Collection[str]) -> Episode | None:
        """Sample an episode, or None if there are too few pictures. Its supplement names only `known` concepts."""

    @abstractmethod
    def supplement(self, episode: Episode) -> str: ...

    def episodes(self, split: str, seed: int, count: int = EPISODES) -> list[Episode]:
        random, known = Random(f"{split} {seed}"), set(self.splits["base"])
        drawn = (self.episode(concept, random, known) for concept in self.splits[split] for _ in range(count))
        return [episode for episode in drawn if episode]

    def split_of(self, concept: str) -> str:
        return next(split for split, concepts in self.splits.items() if concept in concepts)

    def attribute_of(self, concept: str) -> str | None:
        return next((kind for kind, values in self.kinds.items() if concept in values), None)

    def sibling_values(self, concept: str, known: Collection[str]) -> Relatives:
        values = self.kinds.get(self.attribute_of(concept) or "", ())
        return {"same_kind": [value for value in values if value in known and value != concept]}


def filtered(words: Iterable[str]) -> Program:
    """The program that selects the scene's objects to which all the words apply."""
    return reduce(lambda objects, word: Program("Filter", (objects,), word), words, SCENE)


class CubTask(Task):
    """CUB's episodes, with two harder kinds of negatives besides the paper's.

    `species` limits the base concepts to that many species and their ancestors.
    """

    def __init__(self, corpus: Corpus, species: int | None = None) -> None:
        self.hypernyms, self.kinds = corpus.hypernyms, {}
        pictures = {name: regions[:PICTURES] for name, regions in by_name(corpus.regions).items()}
        trained = [name for name in corpus.splits["base"] if name in pictures]
        trained = Random(0).sample(trained, min(species or len(trained), len(trained)))
        base = {concept for name in trained for concept in lineage(name, corpus.hypernyms)}
        self.splits = {**corpus.splits, "base": [concept for concept in corpus.splits["base"] if concept in base]}
        self.regions: list[Region] = []
        self._pools: dict[str, dict[str, list[int]]] = {"base": {}, "val": {}, "test": {}}
        for name, regions in pictures.items():
            numbers = [*range(len(self.regions), len(self.regions) + len(regions))]
            self.regions += regions
            if name in base:
                cut = len(numbers) - len(numbers) // HELD_OUT
                self._pools["base"][name], numbers = numbers[:cut], numbers[cut:]
            for split in ("test",) if name in corpus.splits["test"] else ("val", "test"):
                if numbers:
                    self._pools[split][name] = numbers
        self.scenes = [SceneGraph((0, 0), [region], []) for region in self.regions]
        self.training = [number for numbers in self._pools["base"].values() for number in numbers]
        held_out = {*self.regions} - {self.regions[number] for number in self.training}
        self.base_regions = [region for region in corpus.regions if region.name in base and region not in held_out]
        """All that a backbone may be trained on: the base species' photographs that no test asks about."""
        self._others = cache(self._find_others)

    def episode(self, concept: str, random: Random, known: Collection[str]) -> Episode | None:
        if not (drawn := self.draw(concept, 1, random)):
            return None
        (example,), yes, no = drawn
        text, program = f"Is there {article(concept)}?", Program("Exist", (Program("Filter", (SCENE,), concept),))
        questions = {
            kind: [Question(text, program, scene, scene in yes) for scene in (*yes, *scenes)]
            for kind, scenes in no.items()
        }
        relatives = self.relatives(concept, random, known)
        return Episode(concept, f"There is {article(concept)}.", SCENE, example, relatives, questions)

    def draw(
        self, concept: str, shots: int, random: Random
    ) -> tuple[list[int], list[int], dict[str, list[int]]] | None:
        """Sample scene numbers: the examples, the positives, and equally many negatives of each kind."""
        pool = self._pools[self.split_of(concept)]
        own, others = self._others(concept)
        if len(own) <= shots or not others[STANDARD]:
            return None
        chosen = random.sample(own, min(len(own), shots + QUESTIONS))
        no = {
            kind: [random.choice(pool[name]) for name in random.choices(species, k=len(chosen) - shots)]
            for kind, species in others.items()
            if species
        }
        return chosen[:shots], chosen[shots:], no

    def relatives(self, concept: str, random: Random, known: Collection[str]) -> Relatives:
        parent, usable = self.hypernyms.get(concept), [name for name in self.hypernyms if name in known]
        siblings = [name for name in usable if self.hypernyms[name] == parent and name != concept]
        return {
            "hypernym": [parent] if parent and parent in known else [],
            "same_kind": random.sample(siblings, min(len(siblings), SIBLINGS)),
        }

    def supplement(self, episode: Episode) -> str:
        names = [*episode.relatives["same_kind"], episode.concept]
        if not names[1:] and not episode.relatives["hypernym"]:
            return ""
        return f"{', '.join(names)} {'are' if names[1:] else 'is'} a kind of {self.hypernyms[episode.concept]}."

    def known_ancestor(self, concept: str) -> str:
        return next(name for name in lineage(concept, self.hypernyms)[1:] if name in self.splits["base"])

    def hops(self, concept: str) -> int:
        """The distance in the taxonomy to the nearest ancestor that is a base concept."""
        return lineage(concept, self.hypernyms).index(self.known_ancestor(concept))

    def _find_others(self, concept: str) -> tuple[list[int], dict[str, list[str]]]:
        """The concept's pictures, and the species that each kind of negatives is drawn from."""
        pool = self._pools[self.split_of(concept)]
        above = {name: lineage(name, self.hypernyms) for name in pool}
        others = [name for name in pool if concept not in above[name]]

        def nearest(species: list[str]) -> list[str]:
            under = ([name for name in species if parent in above[name]] for parent in lineage(concept, self.hypernyms))
            return next(filter(None, under), [])

        kinds = others, nearest(others), nearest([name for name in others if name not in self._pools["base"]])
        own = [number for name in pool if concept in above[name] for number in pool[name]]
        return own, dict(zip(NEGATIVES, kinds, strict=True))


class ClevrTask(Task):
    """CLEVR's episodes for one of `SPLITS`. `shots` has the pictures of "base", "val" and "test"."""

    def __init__(self, shots: Mapping[str, Sequence[Shot]], split: int) -> None:
        val, test = SPLITS[split]
        base = [value for values in CLEVR_KINDS.values() for value in values if value not in (*val, *test)]
        self.splits, self.kinds = {"base": base, "val": [*val], "test": [*test]}, CLEVR_KINDS
        self.shots = [shot for part in shots.values() for shot in part]
        self._numbers = {shot.picture.name: number for number, shot in enumerate(self.shots)}
        self._pools = {part: [self._numbers[shot.picture.name] for shot in own] for part, own in shots.items()}
        self.scenes, self.training = [*map(_graph, self.shots)], self._pools["base"]
        self._asked, self._questions = cache(self._generate), cache(self._find_questions)

    def episode(self, concept: str, random: Random, known: Collection[str], also: str | None = None) -> Episode | None:
        """With `also`, the example must have that concept too."""
        pool = self._pools[self.split_of(concept)]
        things = [
            (scene, index)
            for scene in pool
            for index, region in enumerate(self.scenes[scene].regions)
            if region.concepts >= {concept, also or concept}
        ]
        for scene, index in random.sample(things, min(len(things), TRIES)):
            pools = {kind: [q for q in own if q.scene != scene] for kind, own in self._questions(concept).items()}
            if all(pools.values()) and (lesson := self.lesson(concept, self.shots[scene].record, index, random)):
                questions = {kind: random.choices(own, k=2 * QUESTIONS) for kind, own in pools.items()}
                return Episode(concept, *lesson, scene, self.sibling_values(concept, known), questions)
        return None

    def lesson(self, concept: str, scene: Record, index: int, random: Random) -> tuple[str, Program] | None:
        """A sentence that teaches the concept on this object, and its referent, if other base concepts can name it."""
        if not (found := refer(scene, index, self.words({*self.splits["base"]} - {concept}), random)):
            return None
        label = article(concept if self.attribute_of(concept) == "shape" else f"{concept} object")
        return f"There is {article(found[0].removeprefix('the '))}; it is {label}.", found[1]

    def biased_episodes(self, split: str, seed: int, count: int) -> list[Episode]:
        """Episodes whose example has a second new concept, so that the picture alone is ambiguous (C.2)."""
        random, new, drawn = Random(f"biased {seed}"), self.splits[split], []
        for concept in new:
            others = [*self.splits["test"], *new]
            also = next(other for other in others if self.attribute_of(other) != self.attribute_of(concept))
            drawn += [self.episode(concept, random, self.splits["base"], also) for _ in range(count)]
        return [episode for episode in drawn if episode]

    def supplement(self, episode: Episode) -> str:
        others = episode.relatives["same_kind"]
        return f"{', '.join(others)} and {episode.concept} are {self.attribute_of(episode.concept)}s." if others else ""

    def words(self, concepts: Collection[str]) -> dict[str, list[str]]:
        """The concepts, by attribute."""
        kinds = {kind: [value for value in values if value in concepts] for kind, values in self.kinds.items()}
        return {kind: values for kind, values in kinds.items() if values}

    def _find_questions(self, concept: str) -> dict[str, list[Question]]:
        """As in the paper, a question names the concept once, and otherwise only base concepts."""
        split = self.split_of(concept)
        asked = self._asked(split, frozenset({*self.splits["base"], concept}), None)
        named = {STANDARD: [q for q in asked if [step.word for step in steps(q.program)].count(concept) == 1]}
        if split == "test":
            named[DECISIVE] = self._asked(split, frozenset(self.splits["base"]), concept)
        return named

    def _generate(self, split: str, concepts: frozenset[str], about: str | None) -> list[Question]:
        records = [self.shots[scene].record for scene in self._pools[split]]
        generated = generate_questions(records, self.words(concepts), DRAWN_ABOUT if about else DRAWN, 0, about)
        read = (clevr.asked(record, program=True) for record in generated)
        return [Question(q.text, q.program, self._numbers[q.picture], q.answer) for q in read if q.program]


def _graph(shot: Shot) -> SceneGraph:
    regions = [
        Region(shot.picture, (x0, y0, x1, y1), thing["shape"], frozenset(thing[kind] for kind in CLEVR_KINDS))
        for thing, (x0, y0, x1, y1) in zip(shot.objects, shot.boxes, strict=True)
    ]
    related = shot.record["relationships"]
    links = [
        (other, name, anchor) for name in CLEVR_RELATIONS for anchor, own in enumerate(related[name]) for other in own
    ]
    return SceneGraph((WIDTH, HEIGHT), regions, links)


class Thing(NamedTuple):
    scene: int
    words: tuple[str, ...]

    @property
    def referent(self) -> Program:
        return filtered(self.words)


class GqaTask(Task):
    def __init__(self, corpus: Corpus) -> None:
        self.scenes, self.splits = [graph for graph in corpus.graphs if graph.regions], corpus.splits
        self.training = [number for number, graph in enumerate(self.scenes) if not is_tested(graph)]
        attributes = corpus.attributes
        self.kinds = {
            kind: [v for v in attributes if attributes[v] == kind] for kind in dict.fromkeys(attributes.values())
        }
        self._things = cache(self._find_things)

    def episode(self, concept: str, random: Random, known: Collection[str]) -> Episode | None:
        """Both answers' questions are about the same photographs, or being familiar would give the answer away.

        For a new concept, these are the ones held out of training. They are few, so its example may come from any.
        """
        positives, negatives = self._things(concept)
        if not positives:
            return None
        example, asked = random.choice(positives), set(self.training)
        if self.split_of(concept) != "base":
            asked = set(range(len(self.scenes))) - asked
        asked.discard(example.scene)
        sides = [[thing for thing in side if thing.scene in asked] for side in (positives, negatives)]
        if not all(sides):
            return None
        label = f"{article(concept)} object"
        questions = [
            Question(
                f"Is the {' '.join(thing.words)} object {label}?",
                Program("Exist", (Program("Filter", (thing.referent,), concept),)),
                thing.scene,
                answer,
            )
            for answer, side in zip((True, False), sides, strict=True)
            for thing in random.choices(side, k=QUESTIONS)
        ]
        lesson = f"The {' '.join(example.words)} object is {label}."
        return Episode(
            concept, lesson, example.referent, example.scene, self.sibling_values(concept, known), {STANDARD: questions}
        )

    def supplement(self, episode: Episode) -> str:
        names = [*episode.relatives["same_kind"], episode.concept]
        return f"{', '.join(names)} describes the same property of an object." if len(names) > 1 else ""

    def _find_things(self, concept: str) -> tuple[list[Thing], list[Thing]]:
        """The positives, and the negatives, which have another value of the concept's attribute if it has one.

        No description names such a value, since "Is the red object a white object?" needs no picture.
        """
        split, training = self.split_of(concept), set(self.training)
        base = set(self.splits["base"]) - {concept}
        named = {
            *base,
            *(self.splits["val"] if split != "base" else ()),
            *(self.splits["test"] if split == "test" else ()),
        }
        sibling_values = {*self.sibling_values(concept, named)["same_kind"]}
        positives, negatives = [], []
        for number, graph in enumerate(self.scenes):
            held = [region.concepts for region in graph.regions]
            for own in held if number in training or split != "base" else ():
                if words := _description(own, held, base - sibling_values):
                    if concept in own:
                        positives.append(Thing(number, words))
                    elif own & sibling_values or not sibling_values:
                        negatives.append(Thing(number, words))
        return positives, negatives


def _description(own: frozenset[str], scene: Sequence[frozenset[str]], words: set[str]) -> tuple[str, ...]:
    usable = sorted(own & words)
    choices = (*combinations(usable, 1), *combinations(usable, 2))
    return next((choice for choice in choices if sum(other.issuperset(choice) for other in scene) == 1), ())
