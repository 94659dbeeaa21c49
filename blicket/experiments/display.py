"""Progress, on stderr."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from rich.console import Console
from rich.progress import track
from rich.status import Status

Item = TypeVar("Item")


def progress(items: Sequence[Item], description: str) -> Iterable[Item]:
    return track(items, description, console=Console(stderr=True), disable=not items)


def status(description: str) -> Status:
    return Console(stderr=True).status(description)
