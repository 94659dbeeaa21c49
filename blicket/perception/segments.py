"""Regions that no detector has a class for, such as a shirt or a tree: like patches of DINOv2 that touch."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage  # type: ignore[import-untyped, unused-ignore]
from scipy.cluster import hierarchy  # type: ignore[import-untyped, unused-ignore]
from torch.nn.functional import normalize

from blicket.perception.encoders.tiles import Region, Tile

LEAST_PATCHES = 2
TOUCHING = np.ones((3, 3))


def segments(tile: Tile, within: torch.Tensor, counts: Sequence[int]) -> Iterator[Region]:
    """The patches that the mask `within` mostly covers, clustered into each of `counts` groups."""
    inside = (within >= 0.5).numpy()
    if inside.sum() < LEAST_PATCHES * max(counts):
        return
    tree = hierarchy.linkage(normalize(tile.looks, dim=-1).numpy(force=True)[inside], "ward")
    corner, far = np.reshape(tile.frame, (2, 2))
    step, groups = (far - corner) / inside.shape[::-1], np.zeros(inside.shape, int)
    for count in counts:
        groups[inside] = hierarchy.fcluster(tree, count, "maxclust")
        for group in range(1, count + 1):
            parts, _ = ndimage.label(groups == group, TOUCHING)
            for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
                if (mask := parts == number).sum() >= LEAST_PATCHES:
                    box = corner + step * [[columns.start, rows.start], [columns.stop, rows.stop]]
                    yield Region(tuple(box.ravel().tolist()), tile, torch.from_numpy(mask).float())
