"""Sharing a tape's scenes among as many threads as torch is set to use.

numba's own threading layers either do not survive a fork or abort when two threads call at once.
"""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
import torch

from blicket.engine.tape import Tape

LEAST_SHARE = 10_000  # register entries; less work does not pay for waking a thread
PORTIONS = 64  # for each thread
Outcome = TypeVar("Outcome")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "blicket")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _threads(tape: Tape) -> int:
    shares = tape.register_count // LEAST_SHARE
    return min(torch.get_num_threads(), shares, len(tape.scene_sizes)) if shares > 1 else 1


def _start(task: Callable[[], Outcome]) -> Callable[[], Outcome]:
    try:
        return _pool().submit(task).result
    except RuntimeError:  # pools shut down with the main thread, which a caller's thread may outlive
        return task


def _together(task: Callable[..., Outcome], arguments: Iterable[tuple[Any, ...]]) -> list[Outcome]:
    own, *others = arguments
    results = [_start(partial(task, *part)) for part in others]
    return [task(*own), *(result() for result in results)]


def as_they_come(tape: Tape, task: Callable[..., Outcome], *arguments: Any) -> list[Outcome]:
    """Run `task(*arguments, cursor, portion)` in each thread, so that one that wakes late or runs slowly takes fewer
    scenes.
    """
    threads, scenes, cursor = _threads(tape), len(tape.scene_sizes), np.zeros(1, np.int64)
    if threads == 1:
        return [task(*arguments, cursor, scenes)]
    return _together(task, [(*arguments, cursor, scenes // (PORTIONS * threads) + 1)] * threads)


def in_fixed_shares(tape: Tape, task: Callable[[int, int], Outcome]) -> list[Outcome]:
    """Run `task(first, last)` on ranges of scenes that hold about equal work, so that sums round alike each time."""
    threads = _threads(tape)
    bounds = [int(tape.work_before.searchsorted(tape.work_before[-1] * k // threads)) for k in range(1, threads)]
    return _together(task, pairwise([0, *bounds, len(tape.scene_sizes)]))
