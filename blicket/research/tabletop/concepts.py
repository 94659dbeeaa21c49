"""Pretraining a domain's concepts, from labels or from questions and answers alone."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from blicket.engine.scene import CLEVR_RELATIONS
from blicket.errors import BlicketError
from blicket.learners.attribute_training import UNLABELLED, Batch, Curriculum, Question, SceneConcepts
from blicket.perception.encoders.context import ContextEncoder
from blicket.perception.pictures import read_picture
from blicket.research.datasets.tabletop.vocabulary import Kinds
from blicket.research.tabletop.seeing import Seen
from blicket.research.tabletop.stages import Stages

STEPS = 3000  # of each stage
SCENES, TUNING_SCENES = 32, 4  # in a step
RATE, SPACE_RATE, BACKBONE_RATE = 3e-3, 1e-4, 1e-5
FIRST_RATE, FIRST_GAIN, FIRST_REACH = 1e-3, 8.0, 3.0  # while nothing is known: soft, and every object has a value
LOOSE, LOOSEST = 0.3, 1.6  # the share of scenes whose boxes are as loose as a user's may be, and how loose
MOST_TO_SETTLE = 50_000  # objects


class Teacher(Protocol):
    def loss(self, concepts: SceneConcepts, done: float, random: np.random.Generator) -> Tensor: ...

    def values(self, stages: Stages, steps: int) -> Tensor:
        """[objects, attributes], as well as it can tell."""


class Scenes:
    """What was seen, in batches. With `encoder`, the features are computed anew, with a gradient."""

    def __init__(self, seen: Sequence[Seen], kinds: Kinds, device: torch.device) -> None:
        self.seen, self.kinds, self._device = seen, kinds, device
        self.features = torch.cat([own.features for own in seen])
        self.encoder: ContextEncoder | None = None
        if len(self.features) < 2:
            raise BlicketError("The detector finds no objects in the pictures. Train it for longer.")

    @property
    def per_step(self) -> int:
        return TUNING_SCENES if self.encoder else SCENES

    def new_concepts(self) -> SceneConcepts:
        concepts = SceneConcepts(self.features.shape[1], self.kinds, CLEVR_RELATIONS)
        concepts.space.standardise(self.features)
        return concepts.to(self._device)

    def batch(self, numbers: Sequence[int], random: np.random.Generator) -> Batch:
        chosen = [self.seen[number] for number in numbers]
        features = torch.cat([self._features(own) for own in chosen])
        boxes = torch.cat([_loosened(own.boxes, random) for own in chosen])
        return Batch(features.to(self._device), boxes.to(self._device), [len(own.boxes) for own in chosen])

    def _features(self, seen: Seen) -> Tensor:
        if self.encoder is None:
            return seen.features
        image = read_picture(seen.shot.picture)
        return self.encoder.encode(image, (seen.boxes * torch.tensor(image.size * 2)).tolist())


class ByLabels:
    def __init__(self, scenes: Scenes) -> None:
        self._scenes = scenes
        self._labels = [own.labels(scenes.kinds, CLEVR_RELATIONS) for own in scenes.seen]
        self._filled = [number for number, own in enumerate(scenes.seen) if len(own.boxes)]

    def loss(self, concepts: SceneConcepts, done: float, random: np.random.Generator) -> Tensor:
        numbers = random.choice(self._filled, self._scenes.per_step).tolist()
        return concepts.label_loss(self._scenes.batch(numbers, random), [self._labels[n] for n in numbers])

    def values(self, stages: Stages, steps: int) -> Tensor:
        return torch.cat([own.values for own in self._labels])


class ByAnswers:
    """It reads nothing of the scenes' records."""

    def __init__(self, scenes: Scenes, questions: Sequence[Sequence[Question]]) -> None:
        self._scenes, self._curriculum = scenes, Curriculum([len(own.boxes) for own in scenes.seen], questions)
        if not self._curriculum:
            raise BlicketError("No question with an answer is about these pictures.")

    def loss(self, concepts: SceneConcepts, done: float, random: np.random.Generator) -> Tensor:
        numbers, questions = self._curriculum.draw(done, self._scenes.per_step, random)
        return concepts.answer_loss(self._scenes.batch(numbers, random), questions)

    def values(self, stages: Stages, steps: int) -> Tensor:
        concepts = self._scenes.new_concepts()
        concepts.gain, concepts.reach = FIRST_GAIN, FIRST_REACH
        rates = _rates(concepts, FIRST_RATE)
        stages.fit("curriculum", rates, lambda done, random: self.loss(concepts, done, random), steps)
        return concepts.cpu().judge(self._scenes.features)


def pretrain(
    scenes: Scenes, teacher: Teacher, stages: Stages, steps: int, tuned: ContextEncoder | None = None
) -> SceneConcepts:
    """The space is fitted to what the teacher can tell of each object, and then all is trained on the teacher's loss.

    A last, short stage trains the backbone of `tuned` too.
    """
    values = teacher.values(stages, steps)
    torch.manual_seed(stages.seed)
    labelled = (values[:, 0] != UNLABELLED).nonzero()[:, 0]
    if not len(labelled):
        raise BlicketError("The detector finds none of the labelled objects. Train it for longer.")
    chosen = labelled[torch.randperm(len(labelled))[:MOST_TO_SETTLE]]
    concepts = scenes.new_concepts()
    features = scenes.features[chosen].to(concepts.space.mean.device)
    concepts.settle(features, values[chosen].to(features.device))

    def loss(done: float, random: np.random.Generator) -> Tensor:
        return teacher.loss(concepts, 1, random)

    stages.fit("concepts", _rates(concepts, SPACE_RATE), loss, steps)
    # Training pushes the values apart, past their objects. A taught value is at its example, and must meet its equals.
    concepts.centre(features, concepts.judge(features))
    if tuned:
        scenes.encoder = tuned
        rates = {module: rate / 10 for module, rate in _rates(concepts, SPACE_RATE).items()}
        stages.fit("backbone", rates | {tuned.backbone.requires_grad_(): BACKBONE_RATE}, loss, max(1, steps // 10))
    return concepts.cpu()


def _rates(concepts: SceneConcepts, space_rate: float) -> dict[nn.Module, float]:
    return {
        concepts.space: space_rate,
        concepts.centres: 3 * space_rate,
        concepts.relations: RATE,
        concepts.sameness: RATE,
    }


def _loosened(boxes: Tensor, random: np.random.Generator) -> Tensor:
    if random.random() > LOOSE:
        return boxes
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    halves = halves * (random.uniform(0.95, LOOSEST) + torch.randn_like(halves) / 15)
    return torch.cat([centres - halves, centres + halves], 1).clamp(0, 1)
