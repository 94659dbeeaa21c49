"""Time `find` on an index of a million objects, and of a tenth as many.

The objects are MADE UP. Each is a point near some of the model's own words, common words more often than rare ones,
with a random box. They are stored as their own features, since a search reads only the points.

The baseline is the same search without pruning (`limit=None`), on the small index.
"""

import argparse
import re
import statistics
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import normalize

import blicket
from blicket.collection.shards import Stamp
from blicket.common.tables import columns
from blicket.engine.scene import PictureScene
from blicket.errors import attempt
from blicket.learners.attributes import by_attribute
from blicket.learners.views import unit
from blicket.models.folder import ModelFolder

QUERIES = {
    "tabletop": [
        "a red cube left of a sphere",
        "a cube behind a sphere",
        "a cylinder near a metal thing",
        "a cube with the same color as a sphere",
    ],
    "photos": [
        "a man wearing a hat",
        "a dog left of a car",
        "a person holding a bag",
        "a wug on a table",
        "an animal near a dax",
        "a man guarding a table",
    ],
    "birds": ["a wug left of a Blue Jay", "a Parulidae above a Laridae", "a Passeriformes near a Mallard"],
}
TAUGHT = {"photos": {"wug": "dog", "dax": "bottle"}, "birds": {"wug": "Warbling Vireo"}}  # and what each is like
TAUGHT_RELATION = "The leftmost thing is guarding the rightmost thing."
COMMONEST = ["man", "tree", "shirt", "table", "woman", "car", "hat", "dog", "bottle", "backpack"]
PICTURES_AT_ONCE = 2000
FRAME = (640, 480)


class Objects:
    """On a table, an object has one value of each attribute. In a photograph, it is mostly one word, and a little like
    three others. Some objects are clear, and some are mostly noise.
    """

    def __init__(self, reasoner, model):
        self.views = getattr(reasoner._state.model().learner, "views", None)
        knowledge, folder = reasoner._state.knowledge, ModelFolder.read(model)
        with knowledge.transaction():
            own = {knowledge.name(row.concept): row.vector for row in knowledge.all_embeddings()}
            self.kinds = [knowledge.attributes(name) for name in own]
        self.dim = 20 * len(folder.settings["attributes"]) if self.views is None else len(self.views)
        self.names, self.means = [*own], torch.tensor(np.stack([*own.values()]))[:, : self.dim]
        ranks = torch.randperm(len(own)) + float(len(COMMONEST))
        for rank, name in enumerate(COMMONEST if model == "photos" else ()):
            ranks[self.names.index(name)] = rank
        self.shares = 1 / (ranks + 10)

    def points(self, count, name=None):
        noise, clarity = torch.randn(count, self.dim), torch.rand(count, 1)
        if self.views is None:
            values = {kind[0]: torch.tensor([other == kind for other in self.kinds]).float() for kind in self.kinds}
            points = sum(self.means[mask.multinomial(count, True)] for mask in values.values())
            return normalize(by_attribute(points + 0.15 * (1.1 - clarity) * noise), dim=-1).flatten(1).numpy()
        words, means = self.shares.multinomial(4 * count, True).view(count, 4), unit(self.means, self.views)
        if name:
            words[:, 0], clarity = self.names.index(name), 1.0
        weights = torch.cat([0.3 + 0.7 * clarity * torch.ones(count, 1), 0.3 * torch.rand(count, 3)], 1)
        points = torch.nn.functional.embedding_bag(words, means, per_sample_weights=weights, mode="sum")
        return unit(points + unit(noise, self.views), self.views).numpy()


def scenes(points, sizes, encoder):
    sides = torch.rand(len(points), 2).square() * 250 + 20
    corners = torch.rand(len(points), 2) * (torch.tensor(FRAME) - sides)
    boxes, start = torch.cat([corners, corners + sides], 1).tolist(), 0
    for size in sizes:
        own, start = slice(start, start + size), start + size
        yield PictureScene(boxes[own], 0, points[own], encoder, (b"",) * size, f"{torch.rand(1).item()}", FRAME)


def grow(reasoner, objects, folder, count):
    """To `count` objects, 5 to 15 in a picture."""
    with reasoner._store.writing(folder, "made up") as writer:
        while (missing := count - writer.index.objects) > 0:
            sizes = torch.randint(5, 16, (min(PICTURES_AT_ONCE, missing // 10 + 1),)).tolist()
            made = scenes(objects.points(sum(sizes)), sizes, writer.index.encoder)
            writer.add([(f"{number}.jpg", Stamp(0, 0), scene) for number, scene in enumerate(made, len(writer.index))])


def seconds(reasoner, query, limit, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        reasoner.find(query, limit=limit)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


@contextmanager
def watched_memory():
    """Samples, in bytes, of all that the process holds beside files that it has mapped. It needs Linux."""
    samples, done = [], threading.Event()

    def watch():
        while not done.wait(0.002):
            samples.append(1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1]))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def measure(model, folder, count):
    with blicket.Reasoner.open(folder / "made-up.kb", model) as reasoner:
        objects, encoder = Objects(reasoner, model), reasoner._state.model().fingerprint
        reasoner._state.model().embed = torch.tensor  # the features are the points
        for word, like in TAUGHT.get(model, {}).items():
            reasoner.teach(f"This is a {word}.", *scenes(objects.points(5, like), [1] * 5, encoder))
        for pair in scenes(objects.points(6), [2] * 3, encoder):
            attempt(reasoner.teach, TAUGHT_RELATION, pair)  # refused if neither random box is clearly leftmost
        grow(reasoner, objects, folder, count // 10)
        likely, small, whole = {}, {}, {}
        for query in QUERIES[model]:
            reasoner.find(query)  # opens the index, and loads the kernels
            small[query], start = seconds(reasoner, query, 20, 3), time.perf_counter()
            likely[query] = statistics.mean(found.probability > 0.5 for found in reasoner.find(query, limit=None))
            whole[query] = time.perf_counter() - start
        grow(reasoner, objects, folder, count)
        reasoner.find(QUERIES[model][0])
        for query in QUERIES[model]:
            large = seconds(reasoner, query, 20, 3)
            with watched_memory() as samples:
                reasoner.find(query)
            figures = f"{small[query]:.3f}", f"{large:.3f}", f"{large / small[query]:.1f}"
            spared, memory = f"{whole[query] / small[query]:.1f}", f"{max(samples, default=0) / 1e9:.2f}"
            yield [model, query, f"{likely[query]:.1%}", *figures, spared, memory]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1_000_000)
    parser.add_argument("--models", nargs="+", choices=[*QUERIES], default=[*QUERIES])
    arguments = parser.parse_args()
    torch.manual_seed(0)
    count = arguments.objects
    rows = [["model", "query", "holds in", f"{count // 10:,} (s)", f"{count:,} (s)", "growth", "baseline / find", "GB"]]
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            rows += measure(model, Path(folder), count)
    print(f"Made-up objects, on {torch.get_num_threads()} threads. The best 20 pictures, as a median of three runs.")
    print("\n".join(columns(rows)))


if __name__ == "__main__":
    main()
