"""Settings of the whole process that suit many threads. A library leaves them alone, so only a server makes them."""

import ast
import ctypes
import gc
import sys
import threading
from functools import cache, wraps
from typing import Any

# A question lets go of the GIL hundreds of times, and beside a busy thread it waits this long each time.
SWITCH_SECONDS = 0.0002
M_ARENA_MAX = -8  # in glibc's malloc.h
COLLECTED_AFTER = 20_000  # new objects
OLDEST = 2  # of the collector's generations


@cache
def prepare_for_threads() -> None:
    sys.setswitchinterval(SWITCH_SECONDS)
    _share_freed_memory()
    _take_turns_at_parsing()


def freeze_loaded() -> None:
    """Call it once warm. The collector then skips torch's objects, and so can afford to visit all the others often.

    It must, since each lesson leaves what was cached about the words as a cycle: few objects, but large tensors.
    """
    gc.collect()
    gc.freeze()
    gc.collect()  # which counts anew how many objects are old
    gc.set_threshold(COLLECTED_AFTER, 0, 0)


def _share_freed_memory() -> None:
    """glibc gives threads heaps of their own, each of which stays as large as its largest search made it.

    One heap still gathers holes, which are handed back to the system after each full collection.
    """
    if sys.platform != "linux" or not hasattr(glibc := ctypes.CDLL(None), "malloc_trim"):
        return

    def trim(phase: str, collection: dict[str, int]) -> None:
        if phase == "stop" and collection["generation"] == OLDEST:
            glibc.malloc_trim(0)

    glibc.mallopt(M_ARENA_MAX, 1)
    gc.callbacks.append(trim)


def _take_turns_at_parsing() -> None:
    """Some releases of Python raise SystemError if two threads are in `ast.parse`, as in imports of torch and numba."""
    parse, lock = ast.parse, threading.RLock()

    @wraps(parse)
    def alone(*arguments: Any, **options: Any) -> Any:
        with lock:
            return parse(*arguments, **options)

    ast.parse = alone
