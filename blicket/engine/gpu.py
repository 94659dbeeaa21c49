"""Triton kernels that score listed objects and pairs, forward and backward, straight from the embeddings.

Each instance takes BLOCK entries. Entry e is the sum of points[rows[:, e]], under concepts[words[e]].
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from blicket.engine.measures import Box, Measure, VectorMeasure
from blicket.engine.scorer import check_first_order

BLOCK, SPAN = 16, 128  # entries, and dimensions at a time
POINT = tl.constexpr(Box.OBJECT_HALF_WIDTH)
TOP = tl.constexpr(Box.OBJECT_HALF_WIDTH / Box.TEMPERATURE)
SLOPE = tl.constexpr(0.5 / Box.TEMPERATURE)


def score_rows(measure: Measure, points: Tensor, rows: Tensor, concepts: Tensor, words: Tensor) -> Tensor:
    """As `scorer.score_rows`, for a built-in measure."""
    tensors = (tensor.contiguous() for tensor in (points, rows, concepts, words))
    sums: Tensor = _Sums.apply(not isinstance(measure, VectorMeasure), *tensors)
    return measure.link(points.shape[1], *sums) if isinstance(measure, VectorMeasure) else -sums[0]


class _Sums(torch.autograd.Function):
    """[1, entries]: what a box takes from each. Or [3, entries]: the dot products and the two squared norms."""

    @staticmethod
    def forward(context: Any, box: bool, points: Tensor, rows: Tensor, concepts: Tensor, words: Tensor) -> Tensor:
        context.box = box
        context.save_for_backward(points, rows, concepts, words)
        sums = points.new_empty(1 if box else 3, len(words))
        _launch(_forward, box, points, rows, concepts, words, sums)
        return sums

    @staticmethod
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        check_first_order()
        points, rows, concepts, words = context.saved_tensors
        to_points, to_concepts = torch.zeros_like(points), torch.zeros_like(concepts)
        _launch(_backward, context.box, points, rows, concepts, words, adjoint.contiguous(), to_points, to_concepts)
        return None, to_points, None, to_concepts, None


def _launch(
    kernel: Any, box: bool, points: Tensor, rows: Tensor, concepts: Tensor, words: Tensor, *more: Tensor
) -> None:
    shape = {"dim": points.shape[1], "box": box, "factored": len(rows) == 2, "block": BLOCK, "span": SPAN}
    with torch.cuda.device_of(points):  # Triton launches on the current device
        kernel[(triton.cdiv(len(words), BLOCK),)](points, rows, concepts, words, *more, len(words), **shape)


@triton.jit
def _entries(
    rows: tl.tensor, words: tl.tensor, count: tl.tensor, factored: tl.constexpr, block: tl.constexpr
) -> tl.tuple:
    """Entries past the end repeat the last one, so that only writing needs their mask."""
    entry = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    at = tl.minimum(entry, count - 1)
    first = tl.load(rows + at)
    second = tl.load(rows + count + at) if factored else first
    return at, entry < count, first[:, None], second[:, None], tl.load(words + at)


@triton.jit
def _point(
    points: tl.tensor, first: tl.tensor, second: tl.tensor, d: tl.tensor, dim: tl.constexpr, factored: tl.constexpr
) -> tl.tensor:
    point = tl.load(points + first * dim + d, d < dim, 0.0)
    if factored:
        point += tl.load(points + second * dim + d, d < dim, 0.0)
    return point


@triton.jit
def _side(point: tl.tensor, boxes: tl.tensor, d: tl.tensor, dim: tl.constexpr) -> tl.tuple:
    """The offset from the centre, and how far outside the box that is."""
    offset = point - tl.load(boxes + d, d < dim, 0.0)
    return offset, tl.maximum(tl.abs(offset) - tl.load(boxes + dim + d, d < dim, 1.0) + POINT, 0.0)


@triton.jit
def _softplus_share(outside: tl.tensor) -> tl.tuple:
    """With u = exp(x): 1 + u, and softplus(x) / u. Dividing by the rounded u keeps it exact where u is tiny."""
    whole = 1 + tl.exp(-outside * SLOPE + TOP)
    return whole, tl.where(whole > 1, tl.log(whole) / tl.maximum(whole - 1, 1e-30), 1.0)


@triton.jit
def _forward(
    points: tl.tensor,
    rows: tl.tensor,
    concepts: tl.tensor,
    words: tl.tensor,
    sums: tl.tensor,
    count: tl.tensor,
    dim: tl.constexpr,
    box: tl.constexpr,
    factored: tl.constexpr,
    block: tl.constexpr,
    span: tl.constexpr,
) -> None:
    at, live, first, second, word = _entries(rows, words, count, factored, block)
    total = tl.zeros((block,), sums.dtype.element_ty)
    point_square, concept_square = total, total
    inside = _softplus_share(total)[1][:, None]
    for start in range(0, dim, span):
        d = start + tl.arange(0, span)[None, :]
        point = _point(points, first, second, d, dim, factored)
        if box:
            outside = _side(point, concepts + word[:, None] * 2 * dim, d, dim)[1]
            loss = outside * SLOPE - tl.log(_softplus_share(outside)[1] / inside)
            total += tl.sum(tl.where(outside > 0, tl.maximum(loss, 0.0), 0.0), 1)
        else:
            concept = tl.load(concepts + word[:, None] * dim + d, d < dim, 0.0)
            total += tl.sum(point * concept, 1)
            point_square += tl.sum(point * point, 1)
            concept_square += tl.sum(concept * concept, 1)
    tl.store(sums + at, total, live)
    if not box:
        tl.store(sums + count + at, point_square, live)
        tl.store(sums + count + count + at, concept_square, live)


@triton.jit
def _add_to_words(
    target: tl.tensor, word: tl.tensor, width: tl.constexpr, d: tl.tensor, dim: tl.constexpr, gradient: tl.tensor
) -> None:
    """Entries come sorted by word where they can, so most blocks add up their own before they contend for a row."""
    if tl.min(word) == tl.max(word):
        tl.atomic_add(target + tl.min(word) * width + d, tl.sum(gradient, 0)[None, :], d < dim, sem="relaxed")
    else:
        tl.atomic_add(target + word[:, None] * width + d, gradient, (word[:, None] >= 0) & (d < dim), sem="relaxed")


@triton.jit
def _backward(
    points: tl.tensor,
    rows: tl.tensor,
    concepts: tl.tensor,
    words: tl.tensor,
    adjoints: tl.tensor,
    to_points: tl.tensor,
    to_concepts: tl.tensor,
    count: tl.tensor,
    dim: tl.constexpr,
    box: tl.constexpr,
    factored: tl.constexpr,
    block: tl.constexpr,
    span: tl.constexpr,
) -> None:
    at, live, first, second, word = _entries(rows, words, count, factored, block)
    adjoint = tl.load(adjoints + at, live, 0.0)[:, None]
    for start in range(0, dim, span):
        d = start + tl.arange(0, span)[None, :]
        point = _point(points, first, second, d, dim, factored)
        if box:
            offset, outside = _side(point, concepts + word[:, None] * 2 * dim, d, dim)
            whole, share = _softplus_share(outside)
            slope = tl.where(outside > 0, adjoint * SLOPE / (whole * share), 0.0)
            by_point = tl.where(offset < 0, -slope, slope)
            _add_to_words(to_concepts, word, 2 * dim, d, dim, -by_point)
            _add_to_words(to_concepts + dim, word, 2 * dim, d, dim, -slope)
        else:
            concept = tl.load(concepts + word[:, None] * dim + d, d < dim, 0.0)
            by_point = adjoint * concept + 2 * tl.load(adjoints + count + at, live, 0.0)[:, None] * point
            by_concept = adjoint * point + 2 * tl.load(adjoints + count + count + at, live, 0.0)[:, None] * concept
            _add_to_words(to_concepts, word, dim, d, dim, by_concept)
        tl.atomic_add(to_points + first * dim + d, by_point, live[:, None] & (d < dim), sem="relaxed")
        if factored:
            tl.atomic_add(to_points + second * dim + d, by_point, live[:, None] & (d < dim), sem="relaxed")
