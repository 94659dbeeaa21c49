"""Leaving out the indexed pictures that have since been deleted or moved."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from blicket.collection.found import Found

if TYPE_CHECKING:
    from blicket.collection.index import Index

GROWTH = 8  # times as many are ranked when too few of them are left

Ranking = Callable[[Sequence["Index"], int], list[Found]]


def is_missing(index: Index) -> bool:
    """Whether its folder has nothing of what was indexed, as when it has moved or its drive is not mounted."""
    names = [part.shard.names for part in index.parts]
    if not names or os.path.lexists(index.folder / names[0][0]):  # which spares reading a large folder
        return False
    try:
        entries = {*os.listdir(index.folder)}  # noqa: PTH208 (only the names are wanted)
    except OSError:
        return True
    return entries.isdisjoint(name.partition("/")[0] for name in chain(*names))


def present(indexes: Sequence[Index], limit: int | None, rank: Ranking) -> list[Found]:
    """The best whose files are there. If all the folders are missing, the indexes still tell what they held."""
    asked = limit or sum(map(len, indexes)) + 1
    if not (available := [index for index in indexes if len(index) and not is_missing(index)]):
        return rank(indexes, asked)
    while True:
        found = rank(available, asked)
        kept = [one for one in found if os.path.exists(one.picture)]  # noqa: PTH110 (Path's raises without permission)
        if len(found) < asked or len(kept) >= (limit or 0):
            return kept[:limit]
        asked *= GROWTH
