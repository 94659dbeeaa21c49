"""Caltech-UCSD Birds-200-2011, with the taxonomy and FALCON's split in its `knowledge` folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from blicket.common.streams import read_json, read_text
from blicket.research.datasets.corpus import Corpus, Region, lineage


def read_cub(folder: Path) -> Corpus:
    hypernyms = dict(_links(read_json(folder / "knowledge/cub_hierarchy.json")))
    boxes = _table(folder / "bounding_boxes.txt")
    regions = []
    for number, file in _table(folder / "images.txt").items():
        x, y, width, height = map(float, boxes[number].split())
        species = _name(file.split("/")[0].partition(".")[2])
        regions.append(
            Region(
                folder / "images" / file,
                (x, y, x + width, y + height),
                species,
                frozenset(lineage(species, hypernyms)),
            )
        )
    splits = read_json(folder / "knowledge/concept_split.json")
    return Corpus(regions, {split: [*map(_name, names)] for split, names in splits.items()}, hypernyms, {})


def read_parts(folder: Path) -> dict[str, dict[str, bool]]:
    """For each CUB attribute, such as a red crown: the species that clearly have it (True) or lack it (False)."""
    parts: dict[str, dict[str, bool]] = {}
    for species, sides in read_json(folder / "knowledge/cub_meronym.json").items():
        for side, names in sides.items():
            for part in names:
                parts.setdefault(part, {})[_name(species)] = side == "true"
    return parts


def _name(identifier: str) -> str:
    return identifier.replace("_", " ")


def _table(path: Path) -> dict[str, str]:
    rows = (line.split(maxsplit=1) for line in read_text(path).splitlines() if line.strip())
    return {number: rest.strip() for number, rest in rows}


def _links(tree: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for parent, children in tree.items():
        yield from ((_name(child), _name(parent)) for child in children)
        yield from _links(children)
