"""GQA's episodes (Table 10). Each names an object by one or two base concepts that fit it alone."""

from collections.abc import Collection, Sequence
from functools import cache, reduce
from itertools import combinations
from random import Random
from typing import NamedTuple

from blicket.grammar.programs import SCENE, Program
from blicket.research.datasets.corpus import Corpus
from blicket.research.datasets.falcon.task import PAPERS, QUESTIONS, Episode, Question, Task, article
from blicket.research.datasets.gqa_relations import is_tested


class Thing(NamedTuple):
    scene: int
    words: tuple[str, ...]

    @property
    def referent(self) -> Program:
        return reduce(lambda objects, word: Program("Filter", (objects,), word), self.words, SCENE)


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
        positives, negatives = self._things(concept)
        if not positives:
            return None
        example = random.choice(positives)
        sides = [[thing for thing in side if thing.scene != example.scene] for side in (positives, negatives)]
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
            concept, lesson, example.referent, example.scene, self.covalues(concept, known), {PAPERS: questions}
        )

    def supplement(self, episode: Episode) -> str:
        names = [*episode.relatives["same_kind"], episode.concept]
        return f"{', '.join(names)} describes the same property of an object." * (len(names) > 1)

    def _find_things(self, concept: str) -> tuple[list[Thing], list[Thing]]:
        """Those that it holds of, and those that have another value of its attribute, if it has one.

        A new concept's wrong answers show base concepts, so they are from photographs that were not trained on.
        """
        split, training = self.split_of(concept), set(self.training)
        base = set(self.splits["base"]) - {concept}
        named = {
            *base,
            *(self.splits["val"] if split != "base" else ()),
            *(self.splits["test"] if split == "test" else ()),
        }
        covalues = {*self.covalues(concept, named)["same_kind"]}
        positives, negatives = [], []
        for number, graph in enumerate(self.scenes):
            held = [region.concepts for region in graph.regions]
            for own in held if number in training or split != "base" else ():
                if words := _description(own, held, base):
                    if concept in own:
                        positives.append(Thing(number, words))
                    elif (own & covalues or not covalues) and (number in training) == (split == "base"):
                        negatives.append(Thing(number, words))
        return positives, negatives


def _description(own: frozenset[str], scene: Sequence[frozenset[str]], words: set[str]) -> tuple[str, ...]:
    usable = sorted(own & words)
    choices = (*combinations(usable, 1), *combinations(usable, 2))
    return next((choice for choice in choices if sum(other.issuperset(choice) for other in scene) == 1), ())
