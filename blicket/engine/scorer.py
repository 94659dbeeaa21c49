"""Scoring listed objects and pairs under listed words in torch, a chunk at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor

from blicket.engine.measures import Measure, is_built_in
from blicket.engine.world import NEVER, World
from blicket.errors import BlicketError

# Numbers in a chunk: on a CPU, what stays in the cache.
CPU_CHUNK, DEVICE_CHUNK = 2**17, 2**24


def _score_rows(measure: Measure, points: Tensor, rows: Tensor, concepts: Tensor, words: Tensor) -> Tensor:
    """Entry e is the sum of points[rows[:, e]], under concepts[words[e]]. `rows` is [1 or 2, entries]."""
    if is_built_in(measure):
        scores: Tensor = _Recomputed.apply(measure, points, rows, concepts, words)
        return scores
    return _score(measure, points, rows, concepts, words)  # another measure may have weights that autograd must see


def check_first_order() -> None:
    """For a backward pass. torch's `once_differentiable` lets second derivatives come out wrong without a word."""
    if torch.is_grad_enabled():
        raise BlicketError("The executor gives first derivatives only, so it cannot take create_graph=True.")


def _chunks(concepts: Tensor, entries: int) -> Iterator[slice]:
    length = max(1, (CPU_CHUNK if concepts.is_cpu else DEVICE_CHUNK) // concepts.shape[1])
    return (slice(start, start + length) for start in range(0, entries, length))


def _gather(points: Tensor, rows: Tensor) -> Tensor:
    first = points.index_select(0, rows[0])
    return first if len(rows) == 1 else first + points.index_select(0, rows[1])


def _score(measure: Measure, points: Tensor, rows: Tensor, concepts: Tensor, words: Tensor) -> Tensor:
    scores = points.new_empty(len(words))
    for part in _chunks(concepts, len(words)):
        found = measure.score(_gather(points, rows[:, part]), concepts.index_select(0, words[part]))
        if getattr(found, "shape", None) != words[part].shape:
            raise BlicketError("A measure's `score` must give a tensor [...] for objects [..., dim].")
        scores[part] = found
    return scores


class _Recomputed(torch.autograd.Function):
    """Scores each chunk again on the way back, so that entries * dim numbers are never kept."""

    @staticmethod
    def forward(context: Any, measure: Measure, *tensors: Tensor) -> Tensor:
        context.measure = measure
        context.save_for_backward(*tensors)
        return _score(measure, *tensors)

    @staticmethod
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        check_first_order()
        points, rows, concepts, words = context.saved_tensors
        to_points, to_concepts = points.new_zeros(points.shape), concepts.new_zeros(concepts.shape)
        for part in _chunks(concepts, len(words)):
            inputs = _gather(points, rows[:, part]).requires_grad_(), concepts[words[part]].requires_grad_()
            with torch.enable_grad():
                by_points, by_concepts = torch.autograd.grad(context.measure.score(*inputs), inputs, adjoint[part])
            for members in rows[:, part]:
                to_points.index_add_(0, members, by_points)
            to_concepts.index_add_(0, words[part], by_concepts)
        return None, to_points, None, to_concepts, None


class Scorer(NamedTuple):
    """Indices count among all the scenes' objects or pairs."""

    world: World

    def holds(self, words: Tensor, objects: Tensor) -> Tensor:
        world = self.world
        return self._scores(words, world.objects, objects[None], world.concepts, world.given_concepts, objects)

    def related(self, words: Tensor, anchors: Tensor, others: Tensor, pairs: Tensor) -> Tensor:
        world = self.world
        rows = torch.stack([2 * anchors, 2 * others + 1]) if world.factored else pairs[None]
        scores = self._scores(words, world.pairs.flatten(0, -2), rows, world.relations, world.given_relations, pairs)
        return scores.masked_fill(anchors == others, NEVER)

    def _scores(
        self, words: Tensor, points: Tensor, rows: Tensor, embeddings: Tensor, given: Tensor, columns: Tensor
    ) -> Tensor:
        embedded, scores = len(embeddings), points.new_zeros(len(words))
        if embedded and len(points) and len(words):
            own = words.clamp(max=embedded - 1)
            scores = _score_rows(self.world.measure, points, rows, embeddings, own).clamp(min=NEVER)
        if len(given):
            scores = torch.where(words < embedded, scores, given[(words - embedded).clamp(min=0), columns])
        return scores
