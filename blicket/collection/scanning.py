"""The one pass over every object of a search: an upper bound on each word's log odds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, repeat

import numpy as np
import torch

from blicket.collection.dots import Linear, highest, restore
from blicket.collection.shards import Shard
from blicket.learners.learner import UpperBound

SLACK = 0.01  # log odds, for the rounding of single precision
NUMBERS_AT_ONCE = 2**19


def scan(shards: Sequence[Shard], words: Sequence[UpperBound], device: torch.device) -> np.ndarray:
    """Upper bounds [words, objects] on the log odds, with the shards' objects end to end."""
    firsts = [0, *accumulate(len(shard.points) for shard in shards)]
    bounds = np.empty((len(words), firsts[-1]), np.float32)
    forms = [word.linear for word in words if word.linear]
    if forms and len(forms) == len(words):
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(highest, shards, repeat(Linear.of(forms)), repeat(bounds), firsts))
    elif words:  # on torch's own threads
        for shard, first in zip(shards, firsts, strict=False):
            _by_measure(shard, words, device, bounds[:, first : first + len(shard.points)])
    bounds += SLACK
    return bounds


def _by_measure(shard: Shard, words: Sequence[UpperBound], device: torch.device, bounds: np.ndarray) -> None:
    count, dim = shard.points.shape
    room = np.empty((max(1, NUMBERS_AT_ONCE // dim), dim), np.float32)
    for start in range(0, count, len(room)):
        part, points = slice(start, start + len(room)), room[: count - start]
        restore(shard.points, shard.scales, np.arange(start, start + len(points)), points)
        for row, word in zip(bounds, words, strict=True):
            row[part] = word.logits(torch.from_numpy(points).to(device)).amax(-1).cpu().numpy()
