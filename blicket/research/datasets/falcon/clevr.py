"""CLEVR's episodes (Table 8), in four splits of its concepts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from random import Random
from typing import Any

from blicket.engine.scene import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.grammar.programs import Program, steps
from blicket.research.datasets.corpus import Region, SceneGraph
from blicket.research.datasets.falcon.task import PAPERS, QUESTIONS, Episode, Question, Task, article
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.questions import generate_questions
from blicket.research.datasets.tabletop.referring import refer
from blicket.research.datasets.tabletop.shots import Shot

# For validation, and for testing. The first is the paper's; in the others, each remaining colour and shape has a turn.
SPLITS = (
    (("red", "green"), ("purple", "cyan", "cylinder")),
    (("blue", "yellow"), ("red", "green", "sphere")),
    (("gray", "brown"), ("blue", "yellow", "cube")),
    (("purple", "cyan"), ("gray", "brown", "cylinder")),
)
DRAWN, DRAWN_ABOUT = 40, 4  # questions, for each scene
DECISIVE = "decisive"  # questions whose answers turn on the concept
TRIES = 20


class ClevrTask(Task):
    """`shots` has the pictures of "base", "val" and "test"."""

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
        """The example has the concept `also` too."""
        pool, words = self._pools[self.split_of(concept)], self._words({*self.splits["base"]} - {concept})
        things = [
            (scene, index)
            for scene in pool
            for index, region in enumerate(self.scenes[scene].regions)
            if region.concepts >= {concept, also or concept}
        ]
        for scene, index in random.sample(things, min(len(things), TRIES)):
            pools = {kind: [q for q in own if q.scene != scene] for kind, own in self._questions(concept).items()}
            if all(pools.values()) and (found := refer(self.shots[scene].record, index, words, random)):
                label = article(concept) + " object" * (self.attribute_of(concept) != "shape")
                lesson = f"There is {article(found[0].removeprefix('the '))}; it is {label}."
                questions = {kind: random.choices(own, k=2 * QUESTIONS) for kind, own in pools.items()}
                return Episode(concept, lesson, found[1], scene, self.covalues(concept, known), questions)
        return None

    def biased_episodes(self, split: str, seed: int, count: int) -> list[Episode]:
        """Each example has another new concept too, so that a picture cannot tell which is meant (C.2)."""
        random, new, drawn = Random(f"biased {seed}"), self.splits[split], []
        for concept in new:
            others = [*self.splits["test"], *new]
            also = next(other for other in others if self.attribute_of(other) != self.attribute_of(concept))
            drawn += [self.episode(concept, random, self.splits["base"], also) for _ in range(count)]
        return [episode for episode in drawn if episode]

    def supplement(self, episode: Episode) -> str:
        others = episode.relatives["same_kind"]
        return f"{', '.join(others)} and {episode.concept} are {self.attribute_of(episode.concept)}s." * bool(others)

    def _words(self, concepts: Collection[str]) -> dict[str, list[str]]:
        kinds = {kind: [value for value in values if value in concepts] for kind, values in self.kinds.items()}
        return {kind: values for kind, values in kinds.items() if values}

    def _find_questions(self, concept: str) -> dict[str, list[Question]]:
        """As in the paper, a question names the concept once, and otherwise only base concepts."""
        split = self.split_of(concept)
        asked = self._asked(split, frozenset({*self.splits["base"], concept}), None)
        named = {PAPERS: [q for q in asked if [step.word for step in steps(q.program)].count(concept) == 1]}
        return named | (
            {DECISIVE: self._asked(split, frozenset(self.splits["base"]), concept)} if split == "test" else {}
        )

    def _generate(self, split: str, concepts: frozenset[str], about: str | None) -> list[Question]:
        records = [self.shots[scene].record for scene in self._pools[split]]
        asked: Iterable[dict[str, Any]] = generate_questions(
            records, self._words(concepts), DRAWN_ABOUT if about else DRAWN, 0, about
        )
        return [
            Question(
                q["question"], Program.from_clevr(q["program"]), self._numbers[q["image_filename"]], _value(q["answer"])
            )
            for q in asked
        ]


def _value(answer: str) -> bool | int | str:
    return int(answer) if answer.isdigit() else {"yes": True, "no": False}.get(answer, answer)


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
