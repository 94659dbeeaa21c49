"""A knowledge base that lasts for one experiment."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from blicket.reasoner import Reasoner


@contextmanager
def scratch_reasoner(model: str | None) -> Iterator[Reasoner]:
    with tempfile.TemporaryDirectory() as folder, Reasoner.open(Path(folder) / "scratch.kb", model) as reasoner:
        yield reasoner
