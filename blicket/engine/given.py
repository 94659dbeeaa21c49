"""Scores that no measure computes: those of facts, and those of a caller's own functions."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from blicket.engine.scene import FactScene
from blicket.engine.segments import pair_members
from blicket.engine.tape import Tape
from blicket.engine.words import sameness
from blicket.engine.world import NEVER
from blicket.errors import BlicketError

Function = Callable[..., object]
PAIRS_AT_ONCE = 2**15


def fact_scores(tape: Tape, scenes: Sequence[FactScene]) -> tuple[Tensor, Tensor]:
    """[concepts, objects] and [relations, pairs], for all the words. What is not stated is not so."""
    concepts, relations = list(tape.words.concepts), list(tape.words.relations)
    kinds = {sameness(kind): values for kind, values in tape.words.kinds.items()}
    members = np.zeros((len(concepts), tape.object_count), bool)
    pairs = np.zeros((len(relations), tape.pair_count), bool)
    for concept in tape.concepts_used:
        members[concept] = np.concatenate([scene.members(concepts[concept]) for scene in scenes])
    for relation in tape.relations_used:
        name = relations[relation]
        pairs[relation] = np.concatenate([scene.related(name, kinds.get(name, ())).ravel() for scene in scenes])
    return torch.where(torch.from_numpy(members), 0.0, NEVER), torch.where(torch.from_numpy(pairs), 0.0, NEVER)


def concept_scores(tape: Tape, functions: Mapping[str, Function], data: Tensor, like: Tensor) -> Tensor:
    """[functions, objects]. A function that no program needs is not called."""
    scores = like.new_zeros(len(functions), tape.object_count)
    for row, (name, function) in enumerate(functions.items()):
        if tape.object_count and tape.words.concepts[name] in tape.concepts_used:
            scores[row] = _log_probabilities(name, function(data), len(data), like)
    return scores


def relation_scores(tape: Tape, functions: Mapping[str, Function], data: Tensor, like: Tensor) -> Tensor:
    """[functions, pairs]"""
    scores = like.new_zeros(len(functions), tape.pair_count)
    for row, (name, function) in enumerate(functions.items()):
        if tape.pair_count and tape.words.relations[name] in tape.relations_used:
            members = torch.from_numpy(np.stack(pair_members(tape.scene_sizes))).to(data.device)
            parts = members.split(PAIRS_AT_ONCE, 1)
            scores[row] = torch.cat(
                [
                    _log_probabilities(name, function(data[others], data[anchors]), len(others), like)
                    for anchors, others in parts
                ]
            )
    return scores


def _log_probabilities(name: str, result: object, count: int, like: Tensor) -> Tensor:
    problem = f'The function for "{name}" must give a bool or a probability for each of its {count} rows'
    try:
        chances = torch.as_tensor(result).to(like)
    except (TypeError, ValueError, RuntimeError):
        raise BlicketError(f"{problem}, not {type(result).__name__}.") from None
    if chances.shape not in ((count,), (count, 1)):
        raise BlicketError(f"{problem}, not the shape {list(chances.shape)}.")
    if not ((chances >= 0) & (chances <= 1)).all():
        raise BlicketError(f"{problem}. It gave NaN, or a number outside 0 to 1.")
    return torch.where(chances > 0, chances.clamp(min=torch.finfo(like.dtype).tiny).log(), NEVER).flatten()
