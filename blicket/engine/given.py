"""Scores that no measure computes: those of facts, and those of a caller's own functions."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine.exact.inference import off_tape
from blicket.engine.exact.scopes import Block
from blicket.engine.exact.stated import Stated
from blicket.engine.scene import FactScene
from blicket.engine.segments import logarithm, pair_members
from blicket.engine.tape import Tape, once
from blicket.engine.words import ADDS_UP
from blicket.engine.world import NEVER
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.operations import NEARNESS, sameness

Function = Callable[..., object]
PAIRS_AT_ONCE = 2**15
LONGEST = 1000  # a scene's longest distance, so that soft comparisons of known distances are sharp


class Needs(NamedTuple):
    """The words that a tape's programs read, on the tape or off it."""

    concepts: set[int]
    relations: set[int]
    relations_by_scene: set[tuple[int, int]]
    quantities: set[str]


def needs_of(tape: Tape) -> Needs:
    return once(tape, _needs)


def _needs(tape: Tape) -> Needs:
    words, needs = tape.words, Needs({*tape.concepts_used}, {*tape.relations_used}, {*tape.relations_by_scene}, set())
    for group in off_tape(tape):
        for kind, word, _ in group.scope.reads:
            if kind == "concept":
                needs.concepts.add(words.concept_numbers[word])
            elif kind == "relation":
                needs.relations.add(words.relations[word])
                needs.relations_by_scene.update((words.relations[word], scene) for scene in group.scenes.tolist())
            elif kind == "quantity":
                needs.quantities.add(word)
    return needs


def fact_scores(tape: Tape, scenes: Sequence[FactScene], functions: Collection[str] = ()) -> tuple[Tensor, Tensor]:
    """[concepts, objects] and [relations, pairs], for all the words. What is not stated is not so.

    The relations named in `functions` are left for the caller to fill in.
    """
    concepts, relations, starts = list(tape.words.concepts), list(tape.words.relations), tape.code.pair_starts
    kinds, needs = {sameness(kind): values for kind, values in tape.words.kinds.items()}, needs_of(tape)
    members = np.zeros((len(concepts), tape.object_count))
    pairs = np.full((len(relations), tape.pair_count), NEVER, np.float32)
    for concept in needs.concepts:
        members[concept] = _members(scenes, concepts[concept])
    for relation, scene in needs.relations_by_scene:
        if (name := relations[relation]) not in functions:
            scores = fact_relation(scenes[scene], name, kinds.get(name, ()))
            pairs[relation, starts[scene] : starts[scene + 1]] = scores.ravel()
    return torch.from_numpy(_log(members).astype(np.float32)), torch.from_numpy(pairs)


def stated_facts(tape: Tape, scenes: Sequence[FactScene], like: Tensor, functions: Collection[str] = ()) -> Stated:
    """What `fact_scores` cannot say: the quantities, and which one value of each attribute an object has, if any."""
    words, needs = tape.words, needs_of(tape)
    quantities = {name: np.concatenate([scene.quantity(name) for scene in scenes]) for name in needs.quantities}
    has_doubts, chances, alike, partial = any(scene.has_doubts for scene in scenes), {}, [], []
    for kind, names in words.kinds.items():
        same = sameness(kind)
        is_needed = words.relations[same] in needs.relations or any(words.concepts[n] in needs.concepts for n in names)
        if not (scenes and is_needed) or any(name in functions for name in names):
            continue
        if not any(isinstance(value, str) for value in words.outcomes[kind]):
            _check_numbers(scenes, kind, names)
        if not has_doubts and words.shared.isdisjoint(names):
            partial += [kind] if any(scene.lacks(names) for scene in scenes) else []
        elif (table := np.concatenate([scene.values(kind, words.kinds) for scene in scenes])).sum(1).max(
            initial=0
        ) <= 1 + ADDS_UP:
            chances[Block("values", kind)] = torch.from_numpy(table).to(like)
            partial += [kind] if table.sum(1).min(initial=1) < 1 - ADDS_UP else []
            if not (same in functions or any(scene.stated(same) for scene in scenes)):
                alike.append((same, kind))
    return Stated(chances, quantities, tuple(alike), not (has_doubts or functions), like, partial=tuple(partial))


def _check_numbers(scenes: Sequence[FactScene], attribute: str, names: Sequence[str]) -> None:
    """A number that is not listed would drop out of a sum unnoticed."""
    key, known = fold(attribute), {*map(fold, names)}
    for scene in scenes:
        for (thing, own), chances in scene.keyed.items():
            if own == key and not known.issuperset(chances):
                raise BlicketError(f'Object {thing} has a "{attribute}" that is none of its numbers in `kinds`.')


def fact_relation(scene: FactScene, name: str, values: Sequence[str] = ()) -> np.ndarray:
    """[anchors, others]. Raises where the scene lacks the coordinates that would settle it."""
    return log_nearness(scene.distances()) if name == NEARNESS else _log(scene.related(name, values))


def _members(scenes: Sequence[FactScene], concept: str) -> np.ndarray:
    return np.concatenate([scene.members(concept) for scene in scenes])


def _log(chances: np.ndarray) -> np.ndarray:
    return np.log(chances, dtype=float, out=np.full(chances.shape, NEVER), where=chances > 0)


def log_nearness(distances: np.ndarray) -> np.ndarray:
    return -LONGEST * distances / (float(distances.max(initial=0)) or 1)


def concept_scores(tape: Tape, functions: Mapping[str, Function], data: Tensor, like: Tensor) -> Tensor:
    """[functions, objects]. A function that no program needs is not called."""
    scores = like.new_zeros(len(functions), tape.object_count)
    for row, (name, function) in enumerate(functions.items()):
        if tape.object_count and tape.words.concepts[name] in needs_of(tape).concepts:
            scores[row] = log_probabilities(name, function(data), len(data), like)
    return scores


def relation_scores(tape: Tape, functions: Mapping[str, Function], data: Tensor, like: Tensor) -> Tensor:
    """[functions, pairs]"""
    scores = like.new_zeros(len(functions), tape.pair_count)
    for row, (name, function) in enumerate(functions.items()):
        if tape.pair_count and tape.words.relations[name] in needs_of(tape).relations:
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
    return logarithm(chances).flatten()
