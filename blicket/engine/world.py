"""What a tape runs against: embeddings for the measure to score, or scores that are given."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine.measures import Measure
from blicket.engine.scene import FactScene
from blicket.engine.tape import Tape
from blicket.engine.words import sameness
from blicket.errors import BlicketError

# Stand-ins for log 0 and log 1, so that no infinity reaches a sum or a gradient.
NEVER = -1e5
ALMOST_SURE = -1e-12
# When one object of a set is picked, all beyond either bound tie, so that rounding does not choose.
PICK_BOUNDS = (NEVER / 2, -1e-9)


class Embeddings(NamedTuple):
    measure: Measure
    objects: Tensor
    """[objects, dim]"""
    pairs: Tensor
    """[objects, 2, dim]: the pair (i, j) is pairs[i, 0] + pairs[j, 1]."""
    concepts: Tensor
    """[concepts, width]"""
    relations: Tensor
    """[relations, width]"""


class Scores(NamedTuple):
    """Log probabilities."""

    concepts: Tensor
    """[objects, concepts]"""
    relations: Tensor
    """[pairs, relations]: each scene's pairs (anchor, other), row by row."""


World = Embeddings | Scores


def fact_scores(tape: Tape, scenes: Sequence[FactScene]) -> Scores:
    concepts, names = list(tape.words.concepts), list(tape.words.relations)
    kinds = {sameness(kind): values for kind, values in tape.words.kinds.items()}

    def related(scene: FactScene, name: str) -> np.ndarray:
        if name in scene.relations:
            return scene.relations[name]
        if name not in kinds:
            raise BlicketError(f'A scene has no facts about the relation "{name}".')
        values = scene.members(kinds[name])
        return values @ values.T

    members = np.concatenate([np.empty((0, len(concepts)), bool), *(scene.members(concepts) for scene in scenes)])
    pairs = np.zeros(((tape.scene_sizes**2).sum(), len(names)), bool)
    for relation in tape.relations_used:
        pairs[:, relation] = np.concatenate([related(scene, names[relation]).ravel() for scene in scenes])
    return Scores(*(torch.where(torch.from_numpy(facts), 0.0, NEVER) for facts in (members, pairs)))
