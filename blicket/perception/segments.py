"""Regions that no detector has a class for, such as a shirt or a tree: like patches that touch, and a body's parts."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import ndimage  # type: ignore[import-untyped, unused-ignore]
from scipy.cluster import hierarchy  # type: ignore[import-untyped, unused-ignore]
from torch.nn.functional import normalize

from blicket.perception.encoders.tiles import Region, Tile

LEAST_PATCHES = 2
TOUCHING = np.ones((3, 3))
# The head, the torso and the legs, as shares of a person's box: about the medians of GQA's hats, shirts and trousers.
WHOLE_BODY = (0.3, 0, 0.7, 0.2), (0.1, 0.17, 0.9, 0.56), (0.15, 0.5, 0.85, 0.92)
UPPER_BODY = (0.2, 0, 0.8, 0.45), (0, 0.4, 1, 1)
UPRIGHT, CUT_OFF = 1.5, 0.97  # a standing person's height for each width, and the share of the picture above its edge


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


def body_parts(person: Region, picture_height: int) -> Iterator[Region]:
    """Clothes are asked about more than any other part, and a segment seldom follows them."""
    corner, far = np.reshape(person.box, (2, 2))
    width, height = far - corner
    is_cut_off = far[1] > CUT_OFF * picture_height and height < UPRIGHT * width
    for shares in UPPER_BODY if is_cut_off else WHOLE_BODY:
        part = Region.boxed(tuple((corner + (far - corner) * np.reshape(shares, (2, 2))).ravel().tolist()), person.tile)
        if part.mask.sum() >= 0.5:
            yield part
