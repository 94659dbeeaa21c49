"""GQA's scene graphs, with FALCON's split and VCML's hypernyms in its `knowledge` folder."""

from pathlib import Path

from blicket.datasets.corpus import Corpus, Region, read_json

MIN_SIDE = 16  # pixels; smaller boxes show next to nothing


def read_gqa(folder: Path) -> Corpus:
    splits = read_json(folder / "knowledge/concept_split.json")
    attributes = {value: kind for kind, values in splits.pop("kinds").items() for value in values}
    categories = read_json(folder / "knowledge/gqa_hypernym.json")
    hypernyms = {
        name: category for category, names in categories.items() for name in names if name != category
    }
    regions = []
    for number, graph in read_json(folder / "sceneGraphs/val_sceneGraphs.json").items():
        for thing in graph["objects"].values():
            name, x, y = thing["name"], max(thing["x"], 0), max(thing["y"], 0)
            right, bottom = min(x + thing["w"], graph["width"]), min(y + thing["h"], graph["height"])
            if min(right - x, bottom - y) >= MIN_SIDE:
                concepts = frozenset({name, hypernyms.get(name, name), *thing["attributes"]})
                regions.append(Region(folder / f"images/{number}.jpg", (x, y, right, bottom), name, concepts))
    return Corpus(regions, splits, hypernyms, attributes)
