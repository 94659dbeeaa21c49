"""The pictures whose labels would teach a word the most. Callers hold a transaction."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor
from torch.nn.functional import logsigmoid, normalize

from blicket.collection.reports import Found
from blicket.collection.shards import Shard
from blicket.errors import BlicketError
from blicket.grammar.programs import SCENE, Program
from blicket.models.model import Model
from blicket.ontology.descriptions import is_judged_by_appearance
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.grounding import Grounding

# Chosen on CUB's validation species. An example teaches more than a counter-example, so the most useful object
# has a probability of 80%, where p ** 4 * (1 - p) peaks.
POSITIVE_EXPONENT = 4
DIVERSITY_EXPONENT = 0.5  # the power of an object's distance from all that were labelled or picked
POOL = 1000  # pictures, beyond those that are asked for, among which diversity counts


class _Candidate(NamedTuple):
    utility: float
    """Its logarithm."""
    point: np.ndarray
    found: Found


def most_instructive(
    knowledge: KnowledgeBase, model: Model, concept: int, shards: Iterable[tuple[Path, Shard]], limit: int
) -> list[Found]:
    name, grounding = knowledge.name(concept), Grounding(knowledge, model)
    if knowledge.is_defined(concept) and not (
        knowledge.embeddings.of(concept) or is_judged_by_appearance(knowledge, concept)
    ):
        raise BlicketError(f'"{name}" has a definition and no examples. Teach one, or name a word that it uses.')
    if grounding.is_computed(name):
        raise BlicketError(f'"{name}" is computed by a function or by rules, so it is not learned from pictures.')
    grounding.include(Program("Filter", (SCENE,), name))  # raises if none has been seen
    kinds, lineage = knowledge.hierarchy.seen_under([concept]), knowledge.hierarchy.lineage(concept)
    labelled = knowledge.examples.pictures(kinds, holds=True) | knowledge.examples.pictures(lineage, holds=False)

    pool: dict[str, _Candidate] = {}
    for folder, shard in shards:
        if not len(shard.boxes):
            continue
        points = model.embed(shard.features.astype(np.float32))
        for picture_hash, candidate in _candidates(folder, shard, points, grounding.logits(points, [name])[:, 0]):
            if picture_hash not in labelled:
                pool.setdefault(picture_hash, candidate)  # a copy of a picture teaches nothing more
        pool = dict(sorted(pool.items(), key=lambda item: -item[1].utility)[: limit + POOL])
    if not pool:
        return []

    features = [row for kind in kinds for row in knowledge.examples.features(kind)]
    features += knowledge.examples.counter_features(lineage)
    known = normalize(model.embed(np.stack(features))).numpy(force=True) if features else None
    return [*_diverse([*pool.values()], known, limit)]


def _candidates(folder: Path, shard: Shard, points: Tensor, logits: Tensor) -> Iterator[tuple[str, _Candidate]]:
    """Each picture's hash, with its likeliest object."""
    utilities = (POSITIVE_EXPONENT * logsigmoid(logits) + logsigmoid(-logits)).tolist()
    directions, odds, chances = normalize(points).numpy(force=True), logits.numpy(force=True), logits.sigmoid().tolist()
    for row in np.flatnonzero(shard.pictures["objects"]).tolist():
        best = shard.starts[row] + odds[shard.starts[row] : shard.starts[row + 1]].argmax()
        chance, box = chances[best], tuple(shard.boxes[best].tolist())
        found = Found(str(folder / shard.names[row]), chance, (box,), (chance,))
        yield shard.pictures["hash"][row].decode(), _Candidate(utilities[best], directions[best].copy(), found)


def _diverse(pool: list[_Candidate], known: np.ndarray | None, limit: int) -> Iterator[Found]:
    """Pick greedily, by utility and by the cosine distance from all that are `known` or were picked before."""
    points, utilities = (
        np.stack([candidate.point for candidate in pool]),
        np.array([candidate.utility for candidate in pool]),
    )
    nearest = np.zeros(len(pool)) if known is None else (points @ known.T).max(-1)
    for _ in range(min(limit, len(pool))):
        best = (utilities + DIVERSITY_EXPONENT * np.log((1 - nearest).clip(min=1e-6))).argmax()
        utilities[best], nearest = -np.inf, np.maximum(nearest, points @ points[best])
        yield pool[best].found
