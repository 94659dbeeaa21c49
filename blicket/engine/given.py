"""Scores that no measure computes: those of facts, and those of a caller's own functions."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from blicket.engine.scene import FactScene
from blicket.engine.segments import pair_members
from blicket.engine.tape import Tape
from blicket.engine.world import NEVER
from blicket.errors import BlicketError
from blicket.grammar.operations import NEARNESS, sameness

Function = Callable[..., object]
PAIRS_AT_ONCE = 2**15
LONGEST = 1000  # a scene's longest distance, so that soft comparisons of known distances are sharp


def fact_scores(tape: Tape, scenes: Sequence[FactScene], functions: Collection[str] = ()) -> tuple[Tensor, Tensor]:
    """[concepts, objects] and [relations, pairs], for all the words. What is not stated is not so.

    The relations named in `functions` are left for the caller to fill in.
    """
    concepts, relations, starts = list(tape.words.concepts), list(tape.words.relations), tape.code.pair_starts
    kinds = {sameness(kind): values for kind, values in tape.words.kinds.items()}
    members = np.zeros((len(concepts), tape.object_count), bool)
    pairs = np.full((len(relations), tape.pair_count), NEVER, np.float32)
    for concept in tape.concepts_used:
        members[concept] = np.concatenate([scene.members(concepts[concept]) for scene in scenes])
    for relation, scene in tape.relations_by_scene:
        if (name := relations[relation]) not in functions:
            scores = fact_relation(scenes[scene], name, kinds.get(name, ()))
            pairs[relation, starts[scene] : starts[scene + 1]] = scores.ravel()
    return torch.where(torch.from_numpy(members), 0.0, NEVER), torch.from_numpy(pairs)


def fact_relation(scene: FactScene, name: str, values: Sequence[str] = ()) -> np.ndarray:
    """[anchors, others]. Raises where the scene lacks the coordinates that would settle it."""
    return log_nearness(scene.distances()) if name == NEARNESS else np.where(scene.related(name, values), 0, NEVER)


def log_nearness(distances: np.ndarray) -> np.ndarray:
    return -LONGEST * distances / (float(distances.max(initial=0)) or 1)


def concept_scores(tape: Tape, functions: Mapping[str, Function], data: Tensor, like: Tensor) -> Tensor:
    """[functions, objects]. A function that no program needs is not called."""
    scores = like.new_zeros(len(functions), tape.object_count)
    for row, (name, function) in enumerate(functions.items()):
        if tape.object_count and tape.words.concepts[name] in tape.concepts_used:
            scores[row] = log_probabilities(name, function(data), len(data), like)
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
                    log_probabilities(name, function(data[others], data[anchors]), len(others), like)
                    for anchors, others in parts
                ]
            )
    return scores


def log_probabilities(name: str, result: object, count: int, like: Tensor) -> Tensor:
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
