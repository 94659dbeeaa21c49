"""The pictures whose labels would teach a word the most. Callers hold a transaction."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from blicket.collection.found import Found
from blicket.collection.shards import Shard
from blicket.errors import BlicketError
from blicket.grammar.programs import SCENE, Program
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.grounding import Grounding

# Chosen on CUB's validation species. An example teaches more than a counter-example, so doubt is worth most at 80%.
LEAN = 4
VARIETY = 0.5  # the power of an object's distance from all that were labelled or picked
POOL = 1000  # pictures, beyond those that are asked for, among which variety counts


class _Doubt(NamedTuple):
    worth: float
    """Its logarithm."""
    point: np.ndarray
    found: Found


def most_instructive(
    knowledge: KnowledgeBase, model: Model, concept: int, shards: Iterable[tuple[Path, Shard]], limit: int
) -> list[Found]:
    name, grounding = knowledge.name(concept), Grounding(knowledge, model)
    if knowledge.is_defined(concept):
        raise BlicketError(f'"{name}" has a definition, so it is not learned from pictures. Name a word that it uses.')
    grounding.include(Program("Filter", (SCENE,), name))  # raises if none has been seen
    kinds, lineage = knowledge.seen_under([concept]), Neighbourhoods(knowledge).lineage(concept)
    labelled = _labelled(knowledge, kinds, lineage)

    pool: dict[str, _Doubt] = {}
    for folder, shard in shards:
        if not len(shard.boxes):
            continue
        points = model.embed(shard.features.astype(np.float32))
        for picture_hash, doubt in _doubts(folder, shard, points, grounding.logits(points, [name])[:, 0]):
            if picture_hash not in labelled:
                pool.setdefault(picture_hash, doubt)  # a copy of a picture teaches nothing more
        pool = dict(sorted(pool.items(), key=lambda item: -item[1].worth)[: limit + POOL])
    if not pool:
        return []

    features = [row for kind in kinds for row in knowledge.examples.features(kind)]
    features += knowledge.examples.counter_features(lineage)
    known = normalize(model.embed(np.stack(features))).numpy(force=True) if features else None
    return [*_varied([*pool.values()], known, limit)]


def _labelled(knowledge: KnowledgeBase, shown: Iterable[int], denied: Iterable[int]) -> set[str]:
    """The hashes of the pictures that hold an example of the ones, or a counter-example of the others."""
    sql, database = "SELECT picture_hash FROM {} WHERE concept IN (SELECT value FROM json_each(?))", knowledge.database
    rows = database.rows(sql.format("example"), json.dumps([*shown]))
    rows += database.rows_since(3, sql.format("counter_example"), json.dumps([*denied]))
    return {picture_hash for (picture_hash,) in rows}


def _doubts(folder: Path, shard: Shard, points: Tensor, logits: Tensor) -> Iterator[tuple[str, _Doubt]]:
    """Each picture's hash, with its likeliest object."""
    worths = (LEAN * logsigmoid(logits) + logsigmoid(-logits)).tolist()
    directions, odds, chances = normalize(points).numpy(force=True), logits.numpy(force=True), logits.sigmoid().tolist()
    for row in np.flatnonzero(shard.pictures["objects"]).tolist():
        best = shard.starts[row] + odds[shard.starts[row] : shard.starts[row + 1]].argmax()
        chance, box = chances[best], tuple(shard.boxes[best].tolist())
        found = Found(str(folder / shard.names[row]), chance, (box,), (chance,))
        yield shard.pictures["hash"][row].decode(), _Doubt(worths[best], directions[best].copy(), found)


def _varied(pool: list[_Doubt], known: np.ndarray | None, limit: int) -> Iterator[Found]:
    points, worths = np.stack([doubt.point for doubt in pool]), np.array([doubt.worth for doubt in pool])
    nearest = np.zeros(len(pool)) if known is None else (points @ known.T).max(-1)
    for _ in range(min(limit, len(pool))):
        best = (worths + VARIETY * np.log((1 - nearest).clip(min=1e-6))).argmax()
        worths[best], nearest = -np.inf, np.maximum(nearest, points @ points[best])
        yield pool[best].found
