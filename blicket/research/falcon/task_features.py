"""The features and labels of a task's objects, and the initial embedding space for pretraining."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from random import Random

import numpy as np
import torch
from torch import Tensor

from blicket.learners.relation_head import as_shares
from blicket.learners.views import View, ViewSpace, fit_space
from blicket.models.folder import ModelFolder
from blicket.models.model import load_model
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.perception.encoders.crops import view_columns
from blicket.research.datasets.corpus import Region, SceneGraph, augmented
from blicket.research.datasets.episodes import ClevrTask, Task
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.shots import Shot
from blicket.research.features import cached_features
from blicket.research.tabletop.detections import Seen, matches, see_all

DIM = 100
AUGMENTED = 4  # every 4th training picture of CUB gets an augmented copy
CLEVR_WHITENING = 0.7


@dataclass(frozen=True, eq=False)
class TaskFeatures:
    task: Task
    scenes: Sequence[SceneGraph]
    """The task's scenes with the detected objects, followed by any augmented copies."""
    features: Tensor
    """[objects, features], for all scenes concatenated."""
    training: Sequence[int]
    """The numbers of the training scenes."""

    @cached_property
    def regions(self) -> list[Region]:
        return [region for scene in self.scenes for region in scene.regions]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(scene.regions) for scene in self.scenes])

    @cached_property
    def objects(self) -> list[np.ndarray]:
        """For each scene, its objects' rows in `features`."""
        return np.split(np.arange(len(self.features)), [*accumulate(self.sizes)][:-1])

    @cached_property
    def boxes(self) -> Tensor:
        """[objects, 4], as fractions of the picture's size."""
        return torch.cat([as_shares([region.box for region in scene.regions], scene.size) for scene in self.scenes])

    @cached_property
    def trained(self) -> Tensor:
        """[objects]: whether each is in a training scene."""
        return torch.from_numpy(np.repeat(np.isin(np.arange(len(self.scenes)), self.training), self.sizes))

    @cached_property
    def labels(self) -> Tensor:
        """[base concepts, objects]: the only labels that training may use."""
        return (
            torch.tensor([[name in r.concepts for r in self.regions] for name in self.task.splits["base"]])
            & self.trained
        )

    @cached_property
    def space(self) -> ViewSpace:
        if isinstance(self.task, ClevrTask):
            return self._attribute_space()
        named = self.trained & torch.tensor([region.name in self.task.splits["base"] for region in self.regions])
        classes = torch.from_numpy(np.unique([region.name for region in self.regions], return_inverse=True)[1])
        views = (
            {"class": (0.1, 20), "patches": (0.1, 50), "colours": (0.3, 30)}
            if self.task.kinds
            else {"class": (0.2, DIM)}
        )
        columns = view_columns(self.features.shape[1])
        wanted = [View(columns[name], *settings) for name, settings in views.items()]
        return fit_space(self.features[named], classes[named], wanted)

    def values(self, attribute: str) -> Tensor:
        """[objects]: which base concept each has of the attribute, and -1 for none."""
        own = torch.tensor([name in self.task.kinds[attribute] for name in self.task.splits["base"]])
        has, value = (self.labels & own[:, None]).max(0)
        return value.where(has, -1)

    def _attribute_space(self) -> ViewSpace:
        """One subspace per attribute, whitened by the within-class variance of its base values."""
        count = len(self.task.kinds)
        view, space = View(slice(None), CLEVR_WHITENING, DIM // count), ViewSpace(self.features.shape[1], DIM, count)
        parts = [fit_space(self.features[own >= 0], own[own >= 0], [view]) for own in map(self.values, self.task.kinds)]
        space.sources[:, 0], space.mean = 1, torch.stack([part.mean for part in parts]).mean(0)
        space.weight = torch.cat([part.weight for part in parts], 1)
        space.views = torch.block_diag(*(part.views for part in parts))
        return space


def box_features(task: Task, encoder: str, weights: Path | None = None) -> TaskFeatures:
    """Encode the ground-truth boxes. In CUB, where a picture is one object, some get an augmented copy."""
    random = Random(0)
    copied = [task.scenes[number] for number in task.training[::AUGMENTED] if not task.kinds]
    scenes = [*task.scenes, *(scene._replace(regions=[augmented(scene.regions[0], random)]) for scene in copied)]
    features = cached_features([region for scene in scenes for region in scene.regions], encoder, True, weights)
    return TaskFeatures(task, scenes, features, [*task.training, *range(len(task.scenes), len(scenes))])


def see_shots(shots: Sequence[Shot]) -> list[Seen]:
    """Detect and encode with the `tabletop` model's detector and frozen encoder, which saw no concept labels."""
    folder = ModelFolder.read("tabletop")
    perception = load_model(folder.settings, folder.heads, None).perception
    assert isinstance(perception.detector, TabletopDetector)
    return see_all(shots, perception.detector, perception.encoder())


def detected_features(task: ClevrTask) -> TaskFeatures:
    seen, scenes = see_shots(task.shots), []
    for graph, (shot, boxes, _) in zip(task.scenes, seen, strict=True):
        found = dict(matches(as_shares(shot.boxes, graph.size), boxes))
        labels = {box: graph.regions[thing] for thing, box in found.items()}
        nothing = Region(shot.picture, (0, 0, 0, 0), "", frozenset())
        corners = (boxes * torch.tensor([WIDTH, HEIGHT] * 2)).tolist()
        regions = [replace(labels.get(place, nothing), box=tuple(box)) for place, box in enumerate(corners)]
        links = [(found[a], name, found[b]) for a, name, b in graph.links if a in found and b in found]
        scenes.append(SceneGraph(graph.size, regions, links))
    features = torch.cat([own.features for own in seen])
    known = torch.cat([seen[number].features for number in task.training])
    return TaskFeatures(task, scenes, (features - known.mean(0)) / (known.std(0) + 1e-3), task.training)
