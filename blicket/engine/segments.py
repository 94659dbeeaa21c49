"""Ragged rows of log probabilities, laid end to end so that nothing is padded."""

import numpy as np
import torch
from torch import Tensor

from blicket.engine.world import ALMOST_SURE, CERTAIN, NEVER


def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Where each row of these lengths starts, and then their total."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def spread(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of rows of these lengths, its row and its place in that row.

    >>> spread(np.array([2, 0, 1]))
    (array([0, 0, 2]), array([0, 1, 0]))
    """
    rows = np.repeat(np.arange(len(lengths)), lengths)
    return rows, np.arange(len(rows)) - (np.cumsum(lengths) - lengths)[rows]


def pair_members(sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The anchor and the other object of every pair of each scene, among all the scenes' objects."""
    scenes, places = spread(sizes**2)
    first = (np.cumsum(sizes) - sizes)[scenes]
    anchors, others = np.divmod(places, sizes[scenes])
    return first + anchors, first + others


def logarithm(chances: Tensor) -> Tensor:
    return torch.where(chances > 0, chances.clamp(torch.finfo(chances.dtype).tiny, 1).log(), NEVER)


def complement(log_p: Tensor) -> Tensor:
    """log(1 - p). Each formula is exact where the other is not."""
    near_one = (-log_p.clamp(-0.5, ALMOST_SURE).expm1()).log()
    return torch.where(log_p > -0.5, near_one, (-log_p.clamp(max=-0.5).exp()).log1p())


def negation(log_p: Tensor) -> Tensor:
    """As `complement`, but what is surely in a set is never outside it, so that no pick can fall on it."""
    return complement(log_p).masked_fill(log_p > CERTAIN, NEVER)


def log_odds(log_p: Tensor) -> Tensor:
    return log_p - complement(log_p)


def row_sum(values: Tensor, rows: Tensor, count: int) -> Tensor:
    return values.new_zeros(count).index_add(0, rows, values)


def row_max(values: Tensor, rows: Tensor, count: int) -> Tensor:
    return values.new_full((count,), NEVER).scatter_reduce(0, rows, values.detach(), "amax", include_self=False)


def row_argmax(values: Tensor, rows: Tensor, places: Tensor, count: int) -> Tensor:
    """The first place of each row's maximum; 0 for an empty row."""
    candidates = torch.where(values >= row_max(values, rows, count)[rows], places, len(values))
    return places.new_zeros(count).scatter_reduce(0, rows, candidates, "amin", include_self=False)


def row_logsumexp(values: Tensor, rows: Tensor, count: int) -> Tensor:
    """NEVER for an empty row."""
    top = row_max(values, rows, count)
    return top + row_sum((values - top[rows]).exp(), rows, count).clamp(min=0.5).log()


def row_log_softmax(values: Tensor, rows: Tensor, count: int) -> Tensor:
    shifted = values - row_max(values, rows, count)[rows]
    return shifted - row_logsumexp(shifted, rows, count)[rows]


def some(none: Tensor, total: Tensor) -> Tensor:
    """That any of some events happens. Where all are so unlikely that `none` is lost to rounding, they add up."""
    return torch.where(none < -1e-9, complement(none), total)


def poisson_binomial(members: Tensor, sets: int, longer: list[int]) -> Tensor:
    """Each set's log probability of each count, end to end. The sets go from the smallest to the largest.

    `members` holds every set's first member, then every second one, and so on: `longer[i]` sets have more than i.
    """
    counts, finished = members.new_zeros(sets, 1), []
    for inside, outside in zip(*(part.split(longer or [0]) for part in (members, complement(members))), strict=True):
        done, counts = counts.split([len(counts) - len(inside), len(inside)])
        finished.append(done.flatten())
        same, one_more = counts + outside[:, None], counts + inside[:, None]
        counts = torch.cat([same[:, :1], torch.logaddexp(same[:, 1:], one_more[:, :-1]), one_more[:, -1:]], 1)
    return torch.cat([*finished, counts.flatten()])
