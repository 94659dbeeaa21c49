"""The pictures of several indexes under one numbering, and their objects under another."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch

from blicket.collection.index import Index
from blicket.collection.scanning import restore
from blicket.collection.shards import PICTURE
from blicket.collection.store import Store
from blicket.engine.segments import spread
from blicket.reasoning.relating import Seen


class Searched:
    """What `find` looks through. Removed pictures keep their numbers, and are not `live`."""

    def __init__(self, store: Store, indexes: Sequence[Index]) -> None:
        heads, parts = store.heads(), [(index, part) for index in indexes for part in index.parts]
        self.shards = [part.shard if part.heads == heads else part.shard.projected(store.embed) for _, part in parts]
        self._folders = [index.folder for index, _ in parts]
        self._first_pictures = np.cumsum([0, *map(len, self.shards)])
        self.first_objects = np.cumsum([0, *(len(shard.boxes) for shard in self.shards)])
        columns = [np.empty(0, PICTURE), *(shard.pictures for shard in self.shards)]
        self.sizes, self._frames, self._prominent = (
            np.concatenate([column[name] for column in columns], dtype=np.int64)
            for name in ("objects", "size", "prominent")
        )
        self.starts = np.append(0, self.sizes.cumsum())
        self.live = np.concatenate([np.empty(0, bool), *(part.live for _, part in parts)])
        self._drop_twins()

    def path(self, picture: int) -> str:
        shard, row = self._place(picture)
        return str(self._folders[shard] / self.shards[shard].names[row])

    def boxes(self, picture: int) -> np.ndarray:
        number, row = self._place(picture)
        shard = self.shards[number]
        return shard.boxes[shard.starts[row] : shard.starts[row + 1]]

    def objects(self, pictures: np.ndarray) -> np.ndarray:
        rows, places = spread(self.sizes[pictures])
        return np.asarray(self.starts[pictures][rows] + places)

    def seen(self, pictures: np.ndarray, device: torch.device, kept: np.ndarray | None = None) -> Seen:
        """`pictures` ascend. With `kept`, a mask over their objects, it is as if they had no others."""
        rows, places = (column if kept is None else column[kept] for column in spread(self.sizes[pictures]))
        owners = pictures[rows]
        objects = self.starts[owners] + places
        points = np.empty((len(objects), self.shards[0].points.shape[1]), np.float32)
        boxes = np.empty((len(objects), 4), np.float32)
        for number, (start, end) in enumerate(pairwise(objects.searchsorted(self.first_objects).tolist())):
            if start < end:
                shard, own = self.shards[number], objects[start:end] - self.first_objects[number]
                boxes[start:end] = shard.boxes.take(own, 0)
                restore(shard.points, shard.scales, own, points[start:end])
        return Seen(
            np.bincount(rows, minlength=len(pictures)),
            torch.from_numpy(points).to(device),
            boxes,
            self._frames[owners].astype(np.float32),
            np.flatnonzero(places == self._prominent[owners]),
        )

    def _place(self, picture: int) -> tuple[int, int]:
        shard = int(self._first_pictures.searchsorted(picture, "right")) - 1
        return shard, picture - int(self._first_pictures[shard])

    def _drop_twins(self) -> None:
        """A picture in a folder and in one inside it counts once, as its file was last changed."""
        folders = set(self._folders)
        nested = {each for inner in folders for outer in folders & {*inner.parents} for each in (inner, outer)}
        versions = defaultdict(list)
        for folder, shard, first in zip(self._folders, self.shards, self._first_pictures.tolist(), strict=False):
            if folder in nested:
                prefix = folder.as_posix().rstrip("/")
                for picture, (name, stamp) in enumerate(zip(shard.names, shard.stamps(), strict=True), first):
                    if self.live[picture]:
                        versions[prefix + "/" + name].append((stamp.modified, picture))
        self.live[[picture for twins in versions.values() for _, picture in sorted(twins)[:-1]]] = False
