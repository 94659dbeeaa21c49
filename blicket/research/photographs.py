"""What `photos` is trained on: the development photographs as the model sees them, with their labels in its words."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from blicket.engine.scene import PictureScene
from blicket.grammar.names import singulars
from blicket.models.parts import Settings
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import reachable
from blicket.perception.encoders.region_features import traits_of
from blicket.research.datasets.coco import read_coco
from blicket.research.datasets.corpus import SceneGraph
from blicket.research.datasets.folders import halves
from blicket.research.datasets.gqa import is_tested, read_scene_graphs
from blicket.research.everyday import Everyday
from blicket.research.features import cached_scenes, seen_scenes

UNLABELLED = 0.5  # the weight of a word's absence from GQA's labels, which leave much out


class Labelled(NamedTuple):
    scene: PictureScene
    """With its spare regions as objects."""
    boxes: dict[str, np.ndarray]
    """[n, 4] for each word that the picture shows."""
    absences: dict[str, float]
    """How surely each word that is not labelled is absent, under "" for any other."""
    uncounted: frozenset[str] | None = None
    """The words of which some objects have no box. None for all."""

    def absence(self, word: str) -> float:
        return self.absences.get(word, self.absences[""])


@dataclass(frozen=True)
class Photographs:
    """Only the parts that are for development are read. Each picture is seen once, and kept in the user's cache."""

    data: Path
    settings: Settings
    everyday: Everyday

    @cached_property
    def graphs(self) -> list[SceneGraph]:
        return [graph for graph in read_scene_graphs(self.data / "gqa") if graph.regions and not is_tested(graph)]

    @cached_property
    def boxed(self) -> list[Labelled]:
        """GQA's, with its true boxes as the objects, each as if it were alone."""
        scenes = cached_scenes(self.graphs, self.settings)
        for scene in scenes:
            np.asarray(traits_of(scene.features).crowding).fill(0)
        return self._of_gqa(scenes)

    @cached_property
    def gqa(self) -> list[Labelled]:
        return self._of_gqa(seen_scenes([graph.regions[0].picture for graph in self.graphs], self.settings))

    @cached_property
    def coco(self) -> list[Labelled]:
        photographs, words = read_coco(self.data / "coco", "val"), self.everyday.classes
        absences, labelled = dict.fromkeys(words.values(), 1.0) | {"": 0.0}, []
        for own, scene in zip(photographs, seen_scenes([one.file for one in photographs], self.settings), strict=True):
            boxes = self._boxes((words[name], box) for name, box in own.boxes)
            crowds = None if own.crowds is None else frozenset(map(words.__getitem__, own.crowds))
            labelled.append(Labelled(scene, boxes, absences | dict.fromkeys(crowds or (), 0.0), crowds))
        return labelled

    @cached_property
    def domains(self) -> dict[str, dict[str, np.ndarray]]:
        """For each domain and class, the features of its whole pictures."""
        folders = sorted(path for path in (self.data / "domains").glob("*") if path.is_dir())
        return {
            folder.name: {name: self._wholes(files) for name, files in halves(folder)[0].items()} for folder in folders
        }

    @cached_property
    def wholes(self) -> np.ndarray:
        """The features of GQA's and COCO's whole pictures."""
        files = [graph.regions[0].picture for graph in self.graphs]
        return self._wholes(files + [one.file for one in read_coco(self.data / "coco", "val")])

    def _wholes(self, files: Sequence[Path]) -> np.ndarray:
        return np.concatenate([scene.features for scene in seen_scenes(files, self.settings, whole=True)])

    def word(self, name: str) -> str | None:
        """The noun that one of GQA's names stands for."""
        name = self.everyday.settings["nouns"].get(name, name)
        return next(filter(None, map(self._words.get, (name, *singulars(name)))), None)

    def lineage(self, word: str) -> set[str]:
        return reachable([word], self._parents.__getitem__)

    def _of_gqa(self, scenes: Iterable[PictureScene]) -> list[Labelled]:
        named = ([(self.word(region.name), region.box) for region in graph.regions] for graph in self.graphs)
        return [Labelled(scene, self._boxes(own), {"": UNLABELLED}) for scene, own in zip(scenes, named, strict=True)]

    def _boxes(self, objects: Iterable[tuple[str | None, Sequence[float]]]) -> dict[str, np.ndarray]:
        boxes = defaultdict(list)
        for word, box in objects:
            for above in self.lineage(word) if word else ():
                boxes[above].append(box)
        return {word: np.array(own, float) for word, own in boxes.items()}

    @cached_property
    def _words(self) -> dict[str, str]:
        nouns = {
            word: synonyms for word, synonyms in self.everyday.words.items() if word not in self.everyday.adjectives
        }
        return {label: word for word, synonyms in nouns.items() for label in (word, *synonyms)}

    @cached_property
    def _parents(self) -> defaultdict[str, list[str]]:
        parents = defaultdict(list)
        for kind, relation, parent in self.everyday.facts:
            if relation is Relation.KIND_OF:
                parents[kind].append(parent)
        return parents
