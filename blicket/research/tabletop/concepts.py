"""Pretraining a domain's concepts, from labels or from questions and answers alone."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn

from blicket.engine.clevr import CLEVR_RELATIONS
from blicket.errors import BlicketError
from blicket.learners.attribute_training import UNLABELLED, Batch, Curriculum, Question, SceneConcepts
from blicket.perception.encoders.context import ContextEncoder
from blicket.perception.pictures import read_picture
from blicket.research.checkpoints import Stages
from blicket.research.datasets.tabletop.catalogue import Kinds
from blicket.research.tabletop.detections import Seen

STEPS = 3000  # of each stage
SCENES, TUNING_SCENES = 32, 4  # in a step
RATE, SPACE_RATE, BACKBONE_RATE = 3e-3, 1e-4, 1e-5
FIRST_RATE, FIRST_GAIN, FIRST_REACH = 1e-3, 8.0, 3.0  # for the curriculum: soft scores, and wide concepts
LOOSE, LOOSEST = 0.3, 1.6  # the share of scenes whose boxes are enlarged, as a user's may be; the largest factor
MAX_FITTED = 50_000  # the most objects that the initial space is fitted to


class Supervision(Protocol):
    def loss(self, concepts: SceneConcepts, done: float, random: np.random.Generator) -> Tensor: ...

    def values(self, stages: Stages, steps: int) -> Tensor:
        """[objects, attributes]: each object's values, labelled or estimated."""


class Scenes:
    """Batches of detected objects. If `encoder` is set, features are recomputed with gradients."""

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
    """Supervision by questions and answers only. It never reads the scenes' labels."""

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
    scenes: Scenes, supervision: Supervision, stages: Stages, steps: int, tuned: ContextEncoder | None = None
) -> SceneConcepts:
    """Initialise the space from the objects' values, then train everything on the supervision's loss.

    With `tuned`, a last short stage also fine-tunes that encoder's backbone.
    """
    values = supervision.values(stages, steps)
    torch.manual_seed(stages.seed)
    labelled = (values[:, 0] != UNLABELLED).nonzero()[:, 0]
    if not len(labelled):
        raise BlicketError("The detector finds none of the labelled objects. Train it for longer.")
    chosen = labelled[torch.randperm(len(labelled))[:MAX_FITTED]]
    concepts = scenes.new_concepts()
    features = scenes.features[chosen].to(concepts.space.mean.device)
    concepts.settle(features, values[chosen].to(features.device))

    def loss(done: float, random: np.random.Generator) -> Tensor:
        return supervision.loss(concepts, 1, random)

    stages.fit("concepts", _rates(concepts, SPACE_RATE), loss, steps)
    # Training pushes embeddings past their objects. Move them back, so that they compete fairly with taught ones.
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
