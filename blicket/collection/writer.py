"""Changing one folder's index: adding and removing pictures, merging shards, and repairing damage."""

from __future__ import annotations

import math
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import numpy as np

from blicket.collection.index import SHARD_ID, Broken, Index, Part
from blicket.collection.shards import DAMAGE, MAPPED, REVISION, Embed, Entry, Shard

FULL_SHARD = 2**15  # pictures and objects. A shard this large is merged no further, which bounds a merge's memory.
MERGE_FACTOR = (
    8  # shards of about one size are merged when there are so many, so a picture is rewritten only a few times
)
MAX_SMALL_SHARDS = 3  # shards that are not full, once a writer has finished. A reader holds files open for each shard.


class Writer:
    """From `Store.writing`, which holds the lock. `index` is always up to date."""

    def __init__(self, index: Index, heads: str, embed: Embed) -> None:
        self.index, self._heads, self._embed = index, heads, embed
        self._repair()  # before anything reads `index.places`, which is then kept up to date
        if index.revision != REVISION:  # they may be readable now
            index.broken, index.revision = {}, REVISION
        index.save()
        self._delete_unlisted()

    def add(self, pictures: Sequence[Entry], broken: Mapping[str, Broken] | None = None) -> None:
        """Store each (name, stamp, scene), and note the broken files. Both replace whatever had their names."""
        latest = {entry[0]: entry for entry in pictures}
        part = self._written(Shard.of([*latest.values()], self._embed)) if latest else None
        self._forget([*latest, *(broken or ())])
        self.index.broken.update(broken or {})
        if part:
            self.index.parts.append(part)
            self._enter(part)
        self.index.save()
        while mergeable := next((tier for tier in self._tiers() if len(tier) >= MERGE_FACTOR), None):
            self._merge(mergeable)

    def remove(self, names: Iterable[str]) -> None:
        """Pictures or broken files. A name that it lacks is passed over."""
        self._forget(names)
        self.index.save()

    def compact(self) -> None:
        """Give back the room of removed pictures, project anew if the heads changed, and merge what is small."""
        for part in [*self.index.parts]:
            if part.heads != self._heads or part.live.mean() <= 0.5 or not part.checksums:
                self._merge([part])
        while len(small := [part for tier in self._tiers() for part in tier]) > MAX_SMALL_SHARDS:
            self._merge(small)

    def _repair(self) -> None:
        """Write anew what is sound of the damaged shards. Their other pictures become unknown.

        Damaged points or scales cost no encoding. A damaged name, record, box or feature costs that picture, a wrong
        count of rows also those after it, and a damaged header or length the whole shard.
        """
        index = self.index
        damaged = [part for part in index.parts if part.damage(*MAPPED)]
        index.parts = [part for part in index.parts if part not in damaged]
        for listed in [*index.unopened, *(part.listed() for part in damaged)]:
            try:
                shard = Shard.salvaged(index.directory / listed["id"], listed["removed"])
            except DAMAGE:
                continue
            if len(shard):
                index.parts.append(self._written(shard.projected(self._embed)))
        index.unopened, index.damage = [], None

    def _forget(self, names: Iterable[str]) -> None:
        for name in names:
            self.index.broken.pop(name, None)
            if name in self.index.places:
                part, row = self.index.places.pop(name)
                part.live[row] = False

    def _enter(self, part: Part) -> None:
        self.index.places.update((part.shard.names[row], (part, row)) for row in np.flatnonzero(part.live).tolist())

    def _tiers(self) -> Iterable[list[Part]]:
        tiers = defaultdict(list)
        for part in self.index.parts:
            if (size := len(part.shard) + len(part.shard.boxes)) < FULL_SHARD:
                tiers[int(math.log(FULL_SHARD / size, MERGE_FACTOR))].append(part)
        return tiers.values()

    def _merge(self, parts: Sequence[Part]) -> None:
        """As many of them as fill a shard."""
        self.index.verify(*MAPPED, parts=parts)  # or damage would get a good checksum
        kept: dict[Part, Shard] = {}
        for part in parts:
            if sum(len(shard) + len(shard.boxes) for shard in kept.values()) < FULL_SHARD:
                shard = part.shard.take(np.flatnonzero(part.live))
                kept[part] = shard.projected(self._embed) if part.heads != self._heads and len(shard) else shard
        filled = [shard for shard in kept.values() if len(shard)]
        merged = [self._written(Shard.joined(filled))] if filled else []
        self.index.parts = [part for part in self.index.parts if part not in kept] + merged
        for part in merged:
            self._enter(part)
        self.index.save()
        self._delete_unlisted()

    def _written(self, shard: Shard) -> Part:
        stem = self.index.directory / uuid.uuid4().hex
        listed = {"id": stem.name, "heads": self._heads, "removed": [], "checksums": shard.write(stem)}
        return Part.open(self.index.directory, listed)

    def _delete_unlisted(self) -> None:
        """Delete the shards that the manifest does not list, and the drafts of a writer that was killed."""
        listed = {part.id for part in self.index.parts}
        for file in self.index.directory.iterdir():
            stem = file.name.partition(".")[0]
            if file.suffix == ".draft" or (SHARD_ID.fullmatch(stem) and stem not in listed):
                with suppress(OSError):  # Windows keeps what a reader has mapped, until a later run
                    file.unlink()
