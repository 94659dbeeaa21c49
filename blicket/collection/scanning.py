"""The one pass over every object of a search: a ceiling on each word's log odds."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np
import torch

from blicket.collection.dots import Linear, highest, restore
from blicket.collection.searched import Searched
from blicket.collection.shards import Shard
from blicket.reasoning.competition.base import Unopposed

SLACK = 0.01  # log odds, for the rounding of single precision
NUMBERS_AT_ONCE = 2**19


def scan(searched: Searched, words: Sequence[Unopposed], device: torch.device) -> np.ndarray:
    """[words, objects]"""
    ceilings = np.empty((len(words), searched.first_objects[-1]), np.float32)
    forms, firsts = [word.linear for word in words if word.linear], searched.first_objects.tolist()
    if forms and len(forms) == len(words):
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(highest, searched.shards, repeat(Linear.of(forms)), repeat(ceilings), firsts))
    elif words:  # on torch's own threads
        for shard, first in zip(searched.shards, firsts, strict=False):
            _by_measure(shard, words, device, ceilings[:, first : first + len(shard.points)])
    ceilings += SLACK
    return ceilings


def _by_measure(shard: Shard, words: Sequence[Unopposed], device: torch.device, ceilings: np.ndarray) -> None:
    count, dim = shard.points.shape
    room = np.empty((max(1, NUMBERS_AT_ONCE // dim), dim), np.float32)
    for start in range(0, count, len(room)):
        part, points = slice(start, start + len(room)), room[: count - start]
        restore(shard.points, shard.scales, np.arange(start, start + len(points)), points)
        for row, word in zip(ceilings, words, strict=True):
            row[part] = word.logits(torch.from_numpy(points).to(device)).amax(-1).cpu().numpy()
