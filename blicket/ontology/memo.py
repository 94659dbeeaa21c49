"""What readers have worked out from one state of a knowledge base, kept for all threads until the next change."""

from collections.abc import Hashable, Sequence
from typing import Any

MOST_USES = 20_000  # transactions. What is kept grows with every new name that is asked about.
MOST_ENTRIES = 30_000
FEW_ROWS, SHORT = 16, 500  # of a query that is kept, and the length of each of its texts and blobs


class Memo:
    def __init__(self) -> None:
        self._latest: tuple[object, dict[Hashable, Any]] = None, {}
        self._uses = 0

    def of(self, state: object) -> dict[Hashable, Any]:
        """For a transaction that begins. Two threads may fill in the same entry, with the same value."""
        known, entries = self._latest
        self._uses += 1
        if known != state or self._uses > MOST_USES or len(entries) >= MOST_ENTRIES:
            self._latest, self._uses = (state, entries := {}), 0
        return entries


def keep_if_small(entries: dict[Hashable, Any], sql: str, parameters: tuple[Any, ...], rows: Sequence[Any]) -> None:
    """Most queries of a question are small, and repeat. Each that runs lets go of the GIL, and has to wait for it."""
    if len(rows) <= FEW_ROWS and len(entries) < MOST_ENTRIES and sql.startswith(("SELECT", "WITH")):
        values = (value for row in (parameters, *rows) for value in row)
        if all(len(value) <= SHORT for value in values if isinstance(value, str | bytes)):
            entries[sql, parameters] = tuple(rows)
