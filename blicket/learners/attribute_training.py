"""Training an attribute space: all its concepts as one network, its losses, and NS-CL's curriculum.

The curriculum has objects' looks in small scenes, then relations, then longer questions and fuller scenes.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, normalize

from blicket.engine import backends
from blicket.engine.compiler import compile_tape
from blicket.engine.result import Result, Value
from blicket.engine.segments import pair_members
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.grammar.programs import Program, steps
from blicket.learners.attributes import (
    GAIN,
    REACH,
    UNRELATED,
    WIDTH,
    AttributeSpace,
    Sameness,
    by_attribute,
    competed,
    value_embedding,
)
from blicket.learners.relation_head import RelationHead

UNLABELLED = -1


class Labels(NamedTuple):
    values: Tensor
    """[objects, attributes]: each value's place among its attribute's, or UNLABELLED."""
    relations: Tensor
    """[anchors * others, relations]"""


class Batch(NamedTuple):
    """Scenes end to end."""

    features: Tensor
    boxes: Tensor
    """[objects, 4], as shares of their pictures."""
    sizes: list[int]


class SceneConcepts(nn.Module):
    def __init__(self, features: int, kinds: Mapping[str, Sequence[str]], relations: Sequence[str]) -> None:
        super().__init__()
        self.words, self._counts = Words((), kinds, relations), [*map(len, kinds.values())]
        self.space = AttributeSpace(features, len(kinds))
        self.centres = nn.ParameterList(torch.randn(count, WIDTH) / WIDTH**0.5 for count in self._counts)
        self.relations = RelationHead(len(relations), len(kinds) * WIDTH)
        self.sameness = Sameness(len(kinds))
        self.gain, self.reach = GAIN, REACH

    def forward(self, batch: Batch) -> tuple[list[Tensor], Tensor]:
        """Log probabilities [objects, values] for each attribute, and log odds [pairs, relations, then samenesses]."""
        points = self.space(batch.features)
        pairs = [torch.from_numpy(ends).to(points.device) for ends in pair_members(np.array(batch.sizes))]
        related = torch.cat([self.relations(points, batch.boxes, *pairs), self.sameness(points, *pairs)], -1)
        return self._values(points), related

    def label_loss(self, batch: Batch, labels: Sequence[Labels]) -> Tensor:
        values, relations = (torch.cat(part).to(batch.boxes.device) for part in zip(*labels, strict=True))
        chances, related = self(batch)
        known = values[:, 0] != UNLABELLED
        loss = -sum(
            own[known].gather(1, right[known, None]).sum() for own, right in zip(chances, values.T, strict=True)
        )
        anchors, others = pair_members(np.array(batch.sizes))
        judged = known[anchors] & known[others] & torch.from_numpy(anchors != others).to(known)
        truths = torch.cat([relations, values[anchors] == values[others]], -1).float()
        pair_loss = binary_cross_entropy_with_logits(related[judged], truths[judged], reduction="sum")
        return loss / known.sum().clamp(min=1) + pair_loss / judged.sum().clamp(min=1)

    def answer_loss(self, batch: Batch, questions: Sequence[Sequence[tuple[Program, Value]]]) -> Tensor:
        """`questions` has some for each scene. The gradient comes back through the executor."""
        scenes = [scene for scene, own in enumerate(questions) for _ in own]
        programs, answers = zip(*(question for own in questions for question in own), strict=True)
        tape = compile_tape(programs, self.words, batch.sizes, scenes)
        chances, related = self(batch)
        world = World.given(torch.cat(chances, -1).T.contiguous(), logsigmoid(related).T.contiguous())
        return Result(tape, backends.run(tape, world, soft=True)).loss(answers)

    @torch.no_grad()
    def judge(self, features: Tensor) -> Tensor:
        """[objects, attributes]: the likeliest values."""
        return torch.stack([own.argmax(-1) for own in self._values(self.space(features))], -1)

    @torch.no_grad()
    def settle(self, features: Tensor, values: Tensor) -> None:
        """Fit the space to objects' `values` [objects, attributes]."""
        self.space.discriminate(features, values)
        self.centre(features, values)

    @torch.no_grad()
    def centre(self, features: Tensor, values: Tensor) -> None:
        """Put each value at its objects' mean."""
        points = by_attribute(self.space(features)).unbind(-2)
        for centres, own, column in zip(self.centres, points, values.T, strict=True):
            centres.copy_(normalize((1e-3 * centres).index_add(0, column, own), dim=-1))

    @torch.no_grad()
    def embeddings(self) -> dict[str, Tensor]:
        attributes = torch.eye(len(self.centres), dtype=torch.bool)
        rows = [
            value_embedding(centre.repeat(len(attributes)), narrow)
            for centres, narrow in zip(self.centres, attributes, strict=True)
            for centre in normalize(centres.cpu(), dim=-1)
        ]
        return dict(zip(self.words.concepts, rows, strict=True))

    def _values(self, points: Tensor) -> list[Tensor]:
        return [
            competed(self.gain * (self.reach - torch.cdist(own, normalize(centres, dim=-1), p=1) / UNRELATED))
            for own, centres in zip(by_attribute(points).unbind(-2), self.centres, strict=True)
        ]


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
