"""CUB's 50 test species, taught from five pictures each: how well `classify` and `find` do on their other pictures.

python benchmarks/sorting.py DATA WORK

WORK keeps the index, so a later run sees only the five pictures of each species again. With --labelling, it measures
instead what six labels teach a word that has one example: those that `uncertain` picks, and random ones.
"""

import argparse
import random
import shutil
import statistics
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

import blicket
from blicket.common.display import meter
from blicket.research.datasets.cub import read_cub

SHOTS, LABELS = 5, 6


def lay_out(cub, work, split, most):
    """Links to each species' first pictures and to its others, a subfolder for each."""
    corpus, files = read_cub(cub), defaultdict(list)
    for region in corpus.regions:
        if region.name in corpus.splits[split] and region.picture.exists():
            files[region.name].append(region.picture.absolute())
    for part, chosen in ("taught", slice(SHOTS)), ("others", slice(SHOTS, most)):
        shutil.rmtree(work / part, ignore_errors=True)
        for picture in (picture for pictures in files.values() for picture in sorted(pictures)[chosen]):
            (work / part / picture.parent.name).mkdir(parents=True, exist_ok=True)
            (work / part / picture.parent.name / picture.name).symlink_to(picture)


def share(outcomes):
    outcomes = [*outcomes]
    return f"{statistics.mean(outcomes):.1%} ({sum(outcomes):,} of {len(outcomes):,})"


def measure(reasoner, work):
    with meter("Seeing") as progress:
        species = sorted(reasoner.teach_folder(work / "taught", progress=progress).examples)
        reasoner.index(work / "others", progress=progress)
    result = reasoner.classify(work / "others", labels="folders")
    truth = {row.picture: row.label for row in result}
    print(f"  classify is right: {share(row.concept == row.label for row in result)}")
    print(f"    none of these: {sum(row.concept is None for row in result)}, a hypernym: {result.score.too_general}")
    firsts = {name: reasoner.find(f"a {name}", limit=1) for name in species}
    print(f"  find's first is right: {share(truth[first.picture] == name for name, (first,) in firsts.items())}")

    for name in species[1::2]:
        reasoner.forget(name)
    for threshold in None, 0.9:
        rows = reasoner.classify(work / "others", threshold=threshold)
        right = share(row.concept == truth[row.picture] for row in rows if truth[row.picture] in species[::2])
        refused = share(row.concept is None for row in rows if truth[row.picture] in species[1::2])
        print(f"  with half of them taught, threshold {threshold}: right {right}, none for the others {refused}")


def measure_labelling(reasoner, work):
    """The labelled pictures come from the others, and the F1 of `classify` is taken on the five of each species."""
    with meter("Seeing") as progress:
        reasoner.index(work / "others", progress=progress)
    index, tallies, draw = reasoner._store.index(work / "others"), defaultdict(Counter), random.Random(0)
    scenes = {index.folder / name: replace(scene, crops=(b"",) * len(scene)) for name, scene in index.scenes()}
    pickers = {
        "no label": lambda: [],
        "random pictures": lambda: draw.sample(sorted(scenes), LABELS),
        "find's first pictures": lambda: [Path(one.picture) for one in reasoner.find("a wug", limit=LABELS + 1)[1:]],
        "uncertain's picks": lambda: [Path(one.picture) for one in reasoner.uncertain("wug", limit=LABELS)],
    }
    for species in sorted(index.folder.iterdir()):
        for method, pick in pickers.items():
            reasoner.teach("This is a wug.", scenes[min(species.iterdir())])
            for picture in pick():
                reasoner.teach(f"This is {'' if picture.parent == species else 'not '}a wug.", scenes[picture])
            rows = reasoner.classify(work / "taught", threshold=0.5)
            tallies[method].update((Path(row.picture).parent.name == species.name, bool(row.concept)) for row in rows)
            reasoner.forget("wug")
    for method, tally in tallies.items():
        hits, errors = tally[True, True], tally[True, False] + tally[False, True]
        print(f"  F1 after {method}: {2 * hits / (2 * hits + errors):.1%}")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path, help="the folder that holds cub/")
    options.add_argument("work", type=Path)
    options.add_argument("--split", choices=("val", "test"), default="test")
    options.add_argument("--pictures", type=int, help="at most, of each species")
    options.add_argument("--labelling", action="store_true")
    given = options.parse_args()
    cub, work = given.data / "cub", given.work / given.split
    lay_out(cub, work, given.split, given.pictures)
    for taxonomy in [False] if given.labelling else [False, True]:
        print("With the taxonomy:" if taxonomy else "From the examples alone:")
        (work / "birds.kb").unlink(missing_ok=True)
        with blicket.Reasoner.open(work / "birds.kb", "birds") as reasoner:
            if taxonomy:
                reasoner.import_ontology(cub / "taxonomy.ttl")
            (measure_labelling if given.labelling else measure)(reasoner, work)
