"""NS-CL's curriculum: objects' looks in small scenes, then relations, then longer questions and fuller scenes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from blicket.engine.result import Value
from blicket.grammar.programs import Program, steps

Question = tuple[Program, Value]

QUESTIONS = 12  # about each scene of a step, at most
RELATING = ("Relate", "AERelate", "AEQuery")


class Lesson(NamedTuple):
    until: float
    """The share of the training at which it ends."""
    objects: float
    operations: float
    relations: bool


LESSONS = (
    Lesson(0.2, 3, 5, False),
    Lesson(0.4, 5, 6, False),
    Lesson(0.55, 5, 9, True),
    Lesson(0.75, 7, 14, True),
    Lesson(1.0, math.inf, math.inf, True),
)


class Curriculum:
    def __init__(self, sizes: Sequence[int], questions: Sequence[Sequence[Question]]) -> None:
        """Each scene's number of objects, and its questions."""
        self._pools: list[list[tuple[int, list[Question]]]] = [[] for _ in LESSONS]
        for scene, (size, own) in enumerate(zip(sizes, questions, strict=True)):
            operations = [[step.operation for step in steps(program)] for program, _ in own]
            for lesson, pool in zip(LESSONS, self._pools, strict=True):
                fitting = [
                    question
                    for question, used in zip(own, operations, strict=True)
                    if len(used) <= lesson.operations
                    and (lesson.relations or not any(operation.startswith(RELATING) for operation in used))
                ]
                if fitting and 0 < size <= lesson.objects:
                    pool.append((scene, fitting))

    def __bool__(self) -> bool:
        return any(self._pools)

    def draw(self, done: float, scenes: int, random: np.random.Generator) -> tuple[list[int], list[list[Question]]]:
        """Scenes and their questions, for when this share of the training is done. An empty lesson is passed over."""
        pool = next(pool for lesson, pool in zip(LESSONS, self._pools, strict=True) if pool and done <= lesson.until)
        drawn = [pool[place] for place in random.integers(len(pool), size=scenes)]
        chosen = [[own[place] for place in random.permutation(len(own))[:QUESTIONS]] for _, own in drawn]
        return [scene for scene, _ in drawn], chosen
