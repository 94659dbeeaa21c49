"""An episode teaches one concept from one picture and a supplement, and then asks about it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from random import Random
from typing import NamedTuple

from blicket.engine.result import Value
from blicket.grammar.programs import Program
from blicket.research.datasets.corpus import SceneGraph

EPISODES, QUESTIONS = 5, 15  # for each concept, and of each answer in an episode
DROPPED = 0.2  # of the related concepts, in training (C.1)
PAPERS = "accuracy"  # the kind of questions that the paper asks

Relatives = Mapping[str, Sequence[str]]
"""Known concepts, under "hypernym", "hyponym" and "same_kind"."""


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
    """Of each kind."""

    def keeping(self, share: float, random: Random) -> "Episode":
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
        """None where the pictures allow none. The supplement names only `known` concepts."""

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

    def covalues(self, concept: str, known: Collection[str]) -> Relatives:
        values = self.kinds.get(self.attribute_of(concept) or "", ())
        return {"same_kind": [value for value in values if value in known and value != concept]}


def article(word: str) -> str:
    return f"{'an' if word[0].lower() in 'aeiou' else 'a'} {word}"
