"""Progress, on stderr. rich is imported only once there is any to show."""

from __future__ import annotations

import math
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import TypeVar

from blicket.common.lazy import lazy_imports
from blicket.common.tables import counted

with lazy_imports(__name__):
    from rich import console
    from rich import progress as bars

Item = TypeVar("Item")

LOG_SECONDS = 10  # between two lines
PACE_SECONDS = 120  # the time left follows from the pace in so many, since pictures differ and workers come and go


def progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    return bars.track(items, description, console=console.Console(stderr=True), disable=not items)


def status(description: str) -> AbstractContextManager[object]:
    """A spinner, on a terminal."""
    return console.Console(stderr=True).status(description) if sys.stderr.isatty() else nullcontext()


@contextmanager
def meter(description: str) -> Iterator[Callable[[int, int], None]]:
    """Shows how many pictures are done of how many, and the time left. A log gets a line now and then."""
    shown = _Meter(description, sys.stderr.isatty())
    try:
        yield shown.update
    finally:
        if shown.terminal and shown.line:
            print(file=sys.stderr)


class _Meter:
    def __init__(self, description: str, terminal: bool) -> None:
        self._description, self.terminal, self.line = description, terminal, ""
        self._marks: deque[tuple[float, int]] = deque()
        """When the recent batches ended, and how many pictures were done then."""
        self._printed = -math.inf

    def update(self, done: int, total: int) -> None:
        if not total:
            return
        now = time.monotonic()
        if self._marks and done < self._marks[-1][1]:  # a new stage has begun
            self._marks.clear()
        if done:  # so the first batch, which waits for the networks to load, does not count
            self._marks.append((now, done))
        while len(self._marks) > 2 and now - self._marks[0][0] > PACE_SECONDS:
            self._marks.popleft()
        if done == total or now - self._printed >= (0 if self.terminal else LOG_SECONDS):
            self._print(f"{self._description}: {done:,} of {counted(total, 'picture')}{self._left(total - done)}")
            self._printed = now

    def _left(self, pictures: int) -> str:
        if not (self._marks and pictures):
            return ""
        (start, first), (end, last) = self._marks[0], self._marks[-1]
        if last == first or end == start:
            return ""
        pace = (last - first) / (end - start)
        return f", {pace:.1f} a second, {timedelta(seconds=math.ceil(pictures / pace))} left"

    def _print(self, line: str) -> None:
        if line != self.line:
            sys.stderr.write(f"\r{line:{len(self.line)}}" if self.terminal else f"{line}\n")
            sys.stderr.flush()
            self.line = line
