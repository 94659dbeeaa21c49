"""Cached runs of the first two stages, for one data set, learner and seed, so that tables share their training."""

import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from random import Random

import torch

from blicket.errors import BlicketError
from blicket.learners.falcon import space
from blicket.research.datasets.cub import read_cub
from blicket.research.datasets.episodes import ClevrTask, CubTask, Episode, GqaTask
from blicket.research.datasets.gqa import read_gqa
from blicket.research.datasets.tabletop.shots import clevr_folder, read_shots
from blicket.research.falcon.base_concepts import Pretrained
from blicket.research.falcon.baselines import BASELINES
from blicket.research.falcon.fine_tuning import fine_tuned
from blicket.research.falcon.meta_learning import STEPS, ConceptModel, EpisodeModel, meta_train
from blicket.research.falcon.recombination import Layout, recombined
from blicket.research.falcon.task_features import TaskFeatures, box_features, detected_features

TRAINING_EPISODES, VALIDATION_EPISODES, TEST_EPISODES = 2000, 80, 300  # totals, divided evenly among the concepts
# On CLEVR, the end-to-end baselines must also learn to reason, which takes more steps and more scenes.
REASONING_STEPS, SCENES_PER_STEP, FEWEST_SCENES = 3500, 2, 100


@dataclass(frozen=True)
class Source:
    data: Path
    name: str
    """Either "cub", "clevr" or "gqa"."""
    encoder: str = ""
    split: int = 0
    """Which of CLEVR's concept splits."""
    species: int | None = None
    """How many of CUB's base species to use. None means all."""
    fine_tune: bool = False
    """Whether the encoder is first trained on those species."""


@cache
def seen(source: Source) -> TaskFeatures:
    if source.name == "clevr":
        parts = {"base": "train", "val": "val", "test": "test"}
        shots = {split: read_shots(clevr_folder(source.data), part) for split, part in parts.items()}
        return detected_features(ClevrTask(shots, source.split))
    if source.name == "cub":
        task = CubTask(read_cub(source.data / "cub"), source.species)
        weights = fine_tuned(source.encoder, task.base_regions) if source.fine_tune else None
        return box_features(task, source.encoder, weights)
    return box_features(GqaTask(read_gqa(source.data / "gqa")), source.encoder)


@cache
def pretrained(source: Source, measure: str, seed: int, steps: int | None = None) -> Pretrained:
    objects = seen(source)
    torch.manual_seed(seed)
    return Pretrained(objects, measure, steps or space.STEPS)


@cache
def episodes(source: Source, split: str, seed: int, total: int | None = None) -> list[Episode]:
    task = seen(source).task
    return task.episodes(split, seed, math.ceil((total or TEST_EPISODES) / max(len(task.splits[split]), 1)))


@cache
def trained(
    source: Source, learner: str, measure: str, seed: int, steps: int | None, type_two: bool = False
) -> EpisodeModel:
    training = _with_augmented(seen(source), episodes(source, "base", seed, TRAINING_EPISODES), Random(seed))
    if not training:
        raise BlicketError(f"There are too few pictures of the base concepts in {source.data / source.name}.")
    base = None if learner in BASELINES else pretrained(source, measure, seed, steps)
    layouts: list[Layout] = []
    if base is None and source.name == "clevr":
        steps = steps or REASONING_STEPS
        layouts, training = _recombined(source, max(SCENES_PER_STEP * steps, FEWEST_SCENES), seed)
    torch.manual_seed(seed)
    model = ConceptModel(base, learner, type_two) if base else BASELINES[learner](seen(source), training, layouts)
    meta_train(model, training, episodes(source, "val", seed + 1, VALIDATION_EPISODES), steps or STEPS, seed)
    return model


@cache
def _recombined(source: Source, count: int, seed: int) -> tuple[list[Layout], list[Episode]]:
    return recombined(seen(source), count, seed)


def _with_augmented(objects: TaskFeatures, training: list[Episode], random: Random) -> list[Episode]:
    """Replace each picture by its augmented copy, if it has one, with probability 0.5."""
    originals = objects.task.scenes
    numbers = {originals[number].regions[0].picture: number for number in objects.task.training}
    copies = {numbers[objects.scenes[n].regions[0].picture]: n for n in range(len(originals), len(objects.scenes))}

    def scene(number: int) -> int:
        return copies[number] if number in copies and random.random() < 0.5 else number

    return [
        episode._replace(
            scene=scene(episode.scene),
            questions={k: [q._replace(scene=scene(q.scene)) for q in own] for k, own in episode.questions.items()},
        )
        for episode in training
    ]
