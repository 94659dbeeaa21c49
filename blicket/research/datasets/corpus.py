"""What every data set is read into: labelled regions of pictures, and a split of the concepts."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import NamedTuple


@dataclass(frozen=True)
class Region:
    """One object in a picture. `name` is its class, and `concepts` has all its labels, including the name."""

    picture: Path
    box: tuple[float, float, float, float]
    name: str
    concepts: frozenset[str]
    mirrored: bool = False


class SceneGraph(NamedTuple):
    """The objects of one picture and their labelled relations."""

    size: tuple[int, int]
    regions: list[Region]
    links: list[tuple[int, str, int]]
    """(0, "on", 1) says that region 0 is on region 1."""


@dataclass(frozen=True)
class Corpus:
    regions: list[Region]
    splits: dict[str, list[str]]
    """The concepts of "base", "val" and "test"."""
    hypernyms: dict[str, str]
    attributes: dict[str, str]
    """The attribute that a concept is a value of: red is a value of color."""
    graphs: list[SceneGraph] = field(default_factory=list)


def by_name(regions: Iterable[Region]) -> dict[str, list[Region]]:
    groups: dict[str, list[Region]] = {}
    for region in regions:
        groups.setdefault(region.name, []).append(region)
    return groups


def augmented(region: Region, random: Random) -> Region:
    """Mirrored, and cut to between a half and all of its area, as in FALCON's training (C.1)."""
    x0, y0, x1, y1 = region.box
    width, height = (side * random.uniform(0.7, 1) for side in (x1 - x0, y1 - y0))
    x, y = random.uniform(x0, x1 - width), random.uniform(y0, y1 - height)
    return replace(region, box=(x, y, x + width, y + height), mirrored=True)


def lineage(name: str, hypernyms: dict[str, str]) -> list[str]:
    return [name, *lineage(hypernyms[name], hypernyms)] if name in hypernyms else [name]
