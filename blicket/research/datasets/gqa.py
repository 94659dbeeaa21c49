"""GQA's scene graphs, with FALCON's split and VCML's hypernyms in its `knowledge` folder."""

import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from blicket.common.streams import read_json, stream_json_items
from blicket.errors import BlicketError
from blicket.research.datasets.corpus import Corpus, Region, SceneGraph, lineage

MIN_SIDE = 16  # pixels; smaller boxes show almost nothing
PRONOUNS = {"he", "she", "they"}  # VCML's file lists these as categories
FILES = ("train_sceneGraphs.json", "val_sceneGraphs.json")

WHOLES = {
    "arm": "boy girl man people woman",
    "brake": "bicycle motorcycle",
    "brim": "cap hat",
    "cartilage": "ear nose head face",
    "engine": "boat motorcycle",
    "eyelid": "eye face head boy girl man people woman",
    "frame": "bicycle motorcycle doorway painting picture window windows",
    "handle": "drawers purse umbrella bicycle motorcycle",
    "knee": "leg legs boy girl man people woman",
    "lettering": "letter logo number sign",
    "nail": "foot hand leg legs boy girl man people woman",
    "pane": "window windows",
    "petal": "flower flowers",
    "pocket": "jacket jeans pants purse shirt trunks",
    "rim": "bottle lid plate tire",
    "seam": "cap hat jacket jeans pants purse shirt shoes trunks umbrella",
    "seat": "bicycle boat chair motorcycle",
    "skin": "boy ear face foot girl hand head leg legs man mouth nose people woman",
    "sleeve": "jacket shirt",
    "stem": "bush flower flowers leaf leaves tree",
    "tooth": "mouth face head boy girl man people woman",
    "twig": "bush tree",
    "waistband": "jeans pants trunks",
}


def read_gqa(folder: Path) -> Corpus:
    splits = read_json(folder / "knowledge/concept_split.json")
    attributes = {value: kind for kind, values in splits.pop("kinds").items() for value in values}
    vocabulary = {concept for concepts in splits.values() for concept in concepts}
    # FALCON lists some things only in the plural.
    plurals = {word[:-1]: word for word in vocabulary if word.endswith("s") and word[:-1] not in vocabulary}
    categories = read_json(folder / "knowledge/gqa_hypernym.json")
    hypernyms = {  # the narrowest category comes last, so it wins
        plurals.get(name, name): category
        for category, names in sorted(categories.items(), key=lambda item: -len(item[1]))
        for name in names
        if category not in PRONOUNS and len(categories.get(name, ())) < len(names) and attributes.get(name) != "color"
    }

    def renamed(region: Region) -> Region:
        name = plurals.get(region.name, region.name)
        return replace(region, name=name, concepts=region.concepts - {region.name} | {*lineage(name, hypernyms)})

    graphs = [graph._replace(regions=[*map(renamed, graph.regions)]) for graph in read_scene_graphs(folder)]
    return Corpus([region for graph in graphs for region in graph.regions], splits, hypernyms, attributes, graphs)


def read_attributes(folder: Path) -> dict[str, list[str]]:
    """The values of each attribute that VCML lists. Its "place" is left out: it has whatever something can be in."""
    attributes: dict[str, list[str]] = read_json(folder / "knowledge/gqa_isinstanceof.json")
    return {attribute: values for attribute, values in attributes.items() if attribute != "place"}


def read_scene_graphs(folder: Path) -> Iterator[SceneGraph]:
    """Stream the graphs of the official files in `sceneGraphs/`, or in the folder itself if that is missing."""
    place = folder / "sceneGraphs" if (folder / "sceneGraphs").is_dir() else folder
    files = [place / name for name in FILES if (place / name).exists()]
    if not files:
        raise BlicketError(f"There is no {' or '.join(FILES)} in {place}. Check the data folder's layout.")
    for file in files:
        for number, record in stream_json_items(file, ""):
            try:
                graph = _graph(record, folder / f"images/{number}.jpg")
            except (KeyError, TypeError, AttributeError) as error:
                raise BlicketError(f"In {file}, picture {number} has no scene graph of GQA's form: {error!r}") from None
            yield graph


def _graph(record: dict[str, Any], picture: Path) -> SceneGraph:
    width, height, things = record["width"], record["height"], record["objects"]
    regions = {}
    for key, thing in things.items():
        name, x, y = sys.intern(thing["name"]), max(thing["x"], 0), max(thing["y"], 0)
        right, bottom = min(x + thing["w"], width), min(y + thing["h"], height)
        if min(right - x, bottom - y) >= MIN_SIDE:
            concepts = frozenset({name, *thing["attributes"], record.get("location", name)})
            regions[key] = Region(picture, (x, y, right, bottom), name, concepts)
    places = {key: place for place, key in enumerate(regions)}
    links = [  # names are interned, because millions of links share a few hundred
        (place, sys.intern(link["name"]), places[link["object"]])
        for key, place in places.items()
        for link in things[key].get("relations", ())
        if link["object"] in places and link["object"] != key
    ]
    return SceneGraph((width, height), [*regions.values()], links)


class PhotoQuestion(NamedTuple):
    text: str
    answer: str
    picture: Path
    semantic: list[dict[str, Any]]
    """GQA's own program."""


def read_testdev(folder: Path, split: str) -> list[PhotoQuestion]:
    """In the order of their pictures. The split "val" has those whose number is a multiple of 4."""
    questions = [
        PhotoQuestion(one["question"], one["answer"], folder / f"images/{one['imageId']}.jpg", one["semantic"])
        for one in read_json(folder / "questions.json")
        if (int(one["imageId"].lstrip("n")) % TESTED == 0) == (split == "val")
    ]
    return sorted(questions, key=lambda question: question.picture)


def everyday_parts(words: Collection[str]) -> dict[str, dict[str, bool]]:
    """For each part, which of the words have it. The table is model-labelled, because GQA labels too few parts."""
    return {part: {word: word in wholes.split() for word in words} for part, wholes in WHOLES.items()}


_POSES = ("", "sitting ", "standing ", "walking ", "running ", "lying ", "parked ", "hanging ", "resting ", "growing ")


def _posed(*prepositions: str) -> set[str]:
    """A pose is a concept of its own, so "sitting on" is "on"."""
    return {pose + preposition for pose in _POSES for preposition in prepositions}


LABELS = {
    "left": {"to the left of"},
    "right": {"to the right of"},
    "above": _posed("above", "over", "on top of"),
    "below": _posed("below", "under", "underneath", "beneath"),
    "near": _posed("near", "next to", "beside", "by", "close to"),
    "on": _posed("on", "on top of") | {"riding", "riding on", "grazing on", "mounted on"},
    "in": _posed("in", "inside"),
    "wearing": {"wearing", "dressed in"},
    "holding": {"holding", "carrying"},
    "riding": {"riding", "riding on"},
    "has": {"with"},
    "of": {"of"},
    "front": _posed("in front of"),
    "behind": _posed("behind"),
}
CONVERSES = {
    "on": "supporting",
    "in": "containing",
    "wearing": "worn",
    "holding": "held",
    "riding": "ridden",
    "has": "of",
    "front": "behind",
}
_TURNED = CONVERSES | {"left": "right", "right": "left", "above": "below", "below": "above", "near": "near"}
TESTED = 4  # one photograph in 4 is held out for testing


def labelled(graph: SceneGraph, relations: Sequence[str]) -> np.ndarray:
    """[relations, anchors, others]: whether "other RELATION anchor", or its converse, is labelled."""
    table = np.zeros((len(relations), len(graph.regions), len(graph.regions)), bool)
    for row, relation in enumerate(relations):
        own, turned = LABELS[relation], LABELS.get(_TURNED.get(relation, ""), set())
        for subject, name, target in graph.links:
            if name in own:
                table[row, target, subject] = True
            if name in turned:
                table[row, subject, target] = True
    return table


def is_tested(graph: SceneGraph) -> bool:
    """Whether a photograph is in the test set. It depends only on the file name, so a sample splits as the whole."""
    return bool(graph.regions) and crc32(graph.regions[0].picture.stem.encode()) % TESTED == 0
