"""A task's pictures as features, with the labels and the first space that pretraining starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from random import Random

import numpy as np
import torch
from torch import Tensor

from blicket.learners.relation_head import as_shares
from blicket.learners.views import View, ViewSpace, fit_space
from blicket.models.folder import ModelFolder
from blicket.models.model import load_model
from blicket.perception.detectors.tabletop import TabletopDetector
from blicket.research.datasets.corpus import Region, SceneGraph, augmented
from blicket.research.datasets.episodes import ClevrTask, Task
from blicket.research.datasets.tabletop.camera import HEIGHT, WIDTH
from blicket.research.datasets.tabletop.shots import Shot
from blicket.research.features import cached_features
from blicket.research.photo_training import views_of
from blicket.research.tabletop.seeing import Seen as SeenShot
from blicket.research.tabletop.seeing import matches, see_all

DIM = 100
AUGMENTED = 4  # one training picture of CUB in so many has an augmented copy
CLEVR_WHITENING = 0.7


@dataclass(frozen=True, eq=False)
class Seen:
    task: Task
    scenes: Sequence[SceneGraph]
    """The task's own, with the objects that were found, and then any augmented copies."""
    features: Tensor
    """[objects, features]: the scenes end to end."""
    training: Sequence[int]
    """Scenes."""

    @cached_property
    def regions(self) -> list[Region]:
        return [region for scene in self.scenes for region in scene.regions]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(scene.regions) for scene in self.scenes])

    @cached_property
    def objects(self) -> list[np.ndarray]:
        """The numbers of each scene's."""
        return np.split(np.arange(len(self.features)), [*accumulate(self.sizes)][:-1])

    @cached_property
    def boxes(self) -> Tensor:
        """[objects, 4], as shares of their pictures."""
        return torch.cat([as_shares([region.box for region in scene.regions], scene.size) for scene in self.scenes])

    @cached_property
    def trained(self) -> Tensor:
        """[objects]: those of the training scenes."""
        return torch.from_numpy(np.repeat(np.isin(np.arange(len(self.scenes)), self.training), self.sizes))

    @cached_property
    def labels(self) -> Tensor:
        """[base concepts, objects]: all that training may read of the objects' concepts."""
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
        return fit_space(self.features[named], classes[named], views_of(views, self.features))

    def values(self, attribute: str) -> Tensor:
        """[objects]: which base concept each has of the attribute, and -1 for none."""
        own = torch.tensor([name in self.task.kinds[attribute] for name in self.task.splits["base"]])
        has, value = (self.labels & own[:, None]).max(0)
        return value.where(has, -1)

    def _attribute_space(self) -> ViewSpace:
        """A view for each attribute, which damps all that varies among the objects of one base value."""
        count = len(self.task.kinds)
        view, space = View(slice(None), CLEVR_WHITENING, DIM // count), ViewSpace(self.features.shape[1], DIM, count)
        parts = [fit_space(self.features[own >= 0], own[own >= 0], [view]) for own in map(self.values, self.task.kinds)]
        space.sources[:, 0], space.mean = 1, torch.stack([part.mean for part in parts]).mean(0)
        space.weight = torch.cat([part.weight for part in parts], 1)
        space.views = torch.block_diag(*(part.views for part in parts))
        return space


def see_boxes(task: Task, encoder: str) -> Seen:
    """The data set's own. Where a picture is one object, some are augmented."""
    random = Random(0)
    copied = [task.scenes[number] for number in task.training[::AUGMENTED] if not task.kinds]
    scenes = [*task.scenes, *(scene._replace(regions=[augmented(scene.regions[0], random)]) for scene in copied)]
    features = cached_features([region for scene in scenes for region in scene.regions], encoder, coloured=True)
    return Seen(task, scenes, features, [*task.training, *range(len(task.scenes), len(scenes))])


def see_shots(shots: Sequence[Shot]) -> list[SeenShot]:
    """With the detector and the frozen encoder of `tabletop`, which know no concept."""
    folder = ModelFolder.read("tabletop")
    perception = load_model(folder.settings, folder.heads, None).perception
    assert isinstance(perception.detector, TabletopDetector)
    return see_all(shots, perception.detector, perception.encoder())


def see_tables(task: ClevrTask) -> Seen:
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
    return Seen(task, scenes, (features - known.mean(0)) / (known.std(0) + 1e-3), task.training)
