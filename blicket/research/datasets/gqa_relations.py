"""GQA's many names for relations, merged into a few, and the photographs that are kept for testing them."""

from collections.abc import Sequence
from zlib import crc32

import numpy as np

from blicket.research.datasets.corpus import SceneGraph

_POSES = ("", "sitting ", "standing ", "walking ", "running ", "lying ", "parked ", "hanging ", "resting ", "growing ")


def _posed(*prepositions: str) -> set[str]:
    """A pose is a concept of its own, so "sitting on" is "on"."""
    return {pose + preposition for pose in _POSES for preposition in prepositions}


LABELS = {
    "left": {"to the left of"},
    "right": {"to the right of"},
    "above": _posed("above", "over", "on top of"),
    "below": _posed("below", "under", "underneath", "beneath"),
    "near": _posed("near", "next to", "beside", "by", "close to"),
    "on": _posed("on", "on top of") | {"riding", "riding on", "grazing on", "mounted on"},
    "in": _posed("in", "inside"),
    "wearing": {"wearing", "dressed in"},
    "holding": {"holding", "carrying"},
    "riding": {"riding", "riding on"},
    "has": {"with"},
    "of": {"of"},
    "front": _posed("in front of"),
    "behind": _posed("behind"),
}
CONVERSES = {
    "on": "supporting",
    "in": "containing",
    "wearing": "worn",
    "holding": "held",
    "riding": "ridden",
    "has": "of",
    "front": "behind",
}
_TURNED = CONVERSES | {"left": "right", "right": "left", "above": "below", "below": "above", "near": "near"}
TESTED = 4  # one photograph in 4 is held out for testing


def labelled(graph: SceneGraph, relations: Sequence[str]) -> np.ndarray:
    """[relations, anchors, others]: whether "other RELATION anchor", or its converse, is labelled."""
    table = np.zeros((len(relations), len(graph.regions), len(graph.regions)), bool)
    for row, relation in enumerate(relations):
        own, turned = LABELS[relation], LABELS.get(_TURNED.get(relation, ""), set())
        for subject, name, target in graph.links:
            if name in own:
                table[row, target, subject] = True
            if name in turned:
                table[row, subject, target] = True
    return table


def is_tested(graph: SceneGraph) -> bool:
    """Whether a photograph is in the test set. It depends only on the file name, so a sample splits as the whole."""
    return bool(graph.regions) and crc32(graph.regions[0].picture.stem.encode()) % TESTED == 0
