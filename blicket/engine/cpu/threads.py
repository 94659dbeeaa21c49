"""Sharing a tape's scenes among as many threads as torch is set to use.

numba's own threading layers either do not survive a fork or abort when two threads call at once.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import TypeVar

import torch

from blicket.engine.tape import Tape

LEAST_SHARE = 10_000  # register entries; less work does not pay for waking a thread
Outcome = TypeVar("Outcome")


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "blicket")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def over_scenes(tape: Tape, task: Callable[[int, int], Outcome]) -> list[Outcome]:
    """Run `task(first, last)` on ranges of scenes that hold about equal work."""
    scenes = len(tape.scene_sizes)
    threads = min(torch.get_num_threads(), tape.register_count // LEAST_SHARE, scenes)
    if threads <= 1:
        return [task(0, scenes)]
    work = tape.work_before
    bounds = work.searchsorted([work[-1] * part // threads for part in range(1, threads)]).tolist()
    own, *others = pairwise([0, *bounds, scenes])
    futures = [_pool().submit(task, *part) for part in others]
    return [task(*own), *(future.result() for future in futures)]
