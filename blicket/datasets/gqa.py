"""GQA's scene graphs, with FALCON's split and VCML's hypernyms in its `knowledge` folder."""

from pathlib import Path

from blicket.datasets.corpus import Corpus, Region, lineage, read_json

MIN_SIDE = 16  # pixels; smaller boxes show next to nothing
PRONOUNS = {"he", "she", "they"}  # listed as categories


def read_gqa(folder: Path) -> Corpus:
    splits = read_json(folder / "knowledge/concept_split.json")
    attributes = {value: kind for kind, values in splits.pop("kinds").items() for value in values}
    vocabulary = {concept for concepts in splits.values() for concept in concepts}
    # FALCON lists some things only in the plural.
    plurals = {word[:-1]: word for word in vocabulary if word.endswith("s") and word[:-1] not in vocabulary}
    categories = read_json(folder / "knowledge/gqa_hypernym.json")
    hypernyms = {  # the narrowest category comes last, and stays
        plurals.get(name, name): category
        for category, names in sorted(categories.items(), key=lambda item: -len(item[1]))
        for name in names
        if category not in PRONOUNS and len(categories.get(name, ())) < len(names) and attributes.get(name) != "color"
    }
    regions = []
    for number, graph in read_json(folder / "sceneGraphs/val_sceneGraphs.json").items():
        for thing in graph["objects"].values():
            name, x, y = plurals.get(thing["name"], thing["name"]), max(thing["x"], 0), max(thing["y"], 0)
            right, bottom = min(x + thing["w"], graph["width"]), min(y + thing["h"], graph["height"])
            if min(right - x, bottom - y) >= MIN_SIDE:
                concepts = {*lineage(name, hypernyms), *thing["attributes"], graph.get("location", name)}
                regions.append(
                    Region(folder / f"images/{number}.jpg", (x, y, right, bottom), name, frozenset(concepts))
                )
    return Corpus(regions, splits, hypernyms, attributes)
