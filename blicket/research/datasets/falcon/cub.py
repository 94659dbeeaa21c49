"""CUB's episodes (Table 6), with two harder kinds of wrong answers beside the paper's."""

from collections.abc import Collection
from functools import cache
from random import Random

from blicket.grammar.programs import SCENE, Program
from blicket.research.datasets.corpus import Corpus, Region, SceneGraph, by_name, lineage
from blicket.research.datasets.falcon.task import PAPERS, QUESTIONS, Episode, Question, Relatives, Task, article

PICTURES = 20  # of each species, so that two cores encode them within the hour
HELD_OUT = 5  # one in so many, of a base species' pictures, is asked about and never trained on
SIBLINGS = 8  # at most, in a supplement
NEGATIVES = (PAPERS, "nearest_relatives", "untrained_relatives")


class CubTask(Task):
    """`species` narrows the base concepts to so many species, and what they are kinds of."""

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
                self._pools[split] |= {name: numbers} if numbers else {}
        self.scenes = [SceneGraph((0, 0), [region], []) for region in self.regions]
        self.training = [number for numbers in self._pools["base"].values() for number in numbers]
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
        """The examples, as many other pictures of the concept as of each kind of wrong answers, and those."""
        pool = self._pools[self.split_of(concept)]
        own, others = self._others(concept)
        if len(own) <= shots or not others[PAPERS]:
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
        """To the nearest base concept. Those are closed upwards, so it is an ancestor."""
        return lineage(concept, self.hypernyms).index(self.known_ancestor(concept))

    def _find_others(self, concept: str) -> tuple[list[int], dict[str, list[str]]]:
        """The concept's pictures, and for each kind of wrong answers, the species that they show."""
        pool = self._pools[self.split_of(concept)]
        above = {name: lineage(name, self.hypernyms) for name in pool}
        others = [name for name in pool if concept not in above[name]]

        def nearest(species: list[str]) -> list[str]:
            under = ([name for name in species if parent in above[name]] for parent in lineage(concept, self.hypernyms))
            return next(filter(None, under), [])

        kinds = others, nearest(others), nearest([name for name in others if name not in self._pools["base"]])
        own = [number for name in pool if concept in above[name] for number in pool[name]]
        return own, dict(zip(NEGATIVES, kinds, strict=True))
