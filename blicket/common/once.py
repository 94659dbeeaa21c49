"""Loading something heavy once, however many threads ask for it at the same moment."""

import threading
from collections.abc import Callable, Hashable
from functools import cache, wraps
from typing import TypeVar

Value = TypeVar("Value")


def once(load: Callable[..., Value]) -> Callable[..., Value]:
    """As `functools.cache`, under which each of those threads would load a copy of its own."""
    lock, cached = threading.RLock(), cache(load)

    @wraps(load, updated=())
    def loaded(*arguments: Hashable) -> Value:
        with lock:
            return cached(*arguments)

    return loaded
