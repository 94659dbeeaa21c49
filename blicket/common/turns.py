"""Letting only a few threads do heavy work at a time."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """As a semaphore, but a thread that comes back for more goes behind those that are waiting."""

    def __init__(self, places: int) -> None:
        self._places, self._queue = threading.Semaphore(places), threading.Lock()

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self._queue:
            self._places.acquire()
        try:
            yield
        finally:
            self._places.release()
