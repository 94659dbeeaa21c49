"""Time `find` on an index of a million rows, and of a tenth as many.

A row is an object or a spare region. With `photos` a picture has about 9 objects and 22 spare regions, as everyday
photographs do, so a million rows are 32,000 pictures. With the other models they are the objects of 100,000.

The rows are MADE UP. Each is a point near some of the model's own words, common words more often than rare ones,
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
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import embedding_bag, normalize, pad

import blicket
from blicket.collection import scanning
from blicket.collection.stamps import Stamp
from blicket.common.tables import columns
from blicket.engine.scene import PictureScene
from blicket.errors import attempt
from blicket.learners.attributes import by_attribute
from blicket.learners.named_forms import NamedForms
from blicket.learners.views import unit
from blicket.models.folder import ModelFolder
from blicket.models.model import NamedModel
from blicket.perception.encoders.region_features import CLASSES, CROWD, NAMED, SUREST, Traits

QUERIES = {
    "tabletop": [
        "a red cube left of a sphere",
        "a cube behind a sphere",
        "a cylinder near a metal thing",
        "a cube with the same color as a sphere",
    ],
    "photos": [
        "a dog",
        "a person",
        "a hat",
        "a man wearing a hat",
        "a dog left of a car",
        "a person holding a bag",
        "a wug on a table",
        "an animal near a dax",
        "a man guarding a table",
    ],
    "birds": ["a wug left of a Blue Jay", "a Parulidae above a Laridae", "a Passeriformes near a Mallard"],
}
THRESHOLDED = {"photos": ["a dog", "a person", "a hat", "a man wearing a hat"]}  # also with no limit, at THRESHOLD
THRESHOLD = 0.5
TAUGHT = {"photos": {"wug": "dog", "dax": "bottle"}, "birds": {"wug": "Warbling Vireo"}}  # and what each is like
TAUGHT_RELATION = "The leftmost thing is guarding the rightmost thing."
COMMONEST = ["man", "tree", "shirt", "table", "woman", "car", "hat", "dog", "bottle", "backpack"]
ROWS_AT_ONCE = 40_000
FRAME = (640, 480)
POOL = 2**14  # rows of each sort, from which the pictures of `photos` draw theirs


class Objects:
    """On a table, an object has one value of each attribute. In a photograph, it is mostly one word, and a little like
    three others. Some objects are clear, and some are mostly noise.
    """

    rows = 10  # in a picture, on average

    def __init__(self, reasoner, model):
        self.model = reasoner._state.model()
        self.views = getattr(self.model.learner.measure, "views", None)
        knowledge, folder = reasoner._state.knowledge, ModelFolder.read(model)
        with knowledge.transaction():
            own = {knowledge.name(row.concept): row.vector for row in knowledge.embeddings.all()}
            self.kinds = [knowledge.attributes(name) for name in own]
        self.dim = 20 * len(folder.settings["attributes"]) if self.views is None else len(self.views)
        self.names, self.means = [*own], self.means_of(torch.tensor(np.stack([*own.values()])))
        ranks = torch.randperm(len(own)) + float(len(COMMONEST))
        for rank, name in enumerate(COMMONEST if model == "photos" else ()):
            ranks[self.names.index(name)] = rank
        self.shares = 1 / (ranks + 10)

    def means_of(self, embeddings):
        return embeddings[:, : self.dim]

    def words(self, count, name=None):
        """[count, 4]: the main one first."""
        words = self.shares.multinomial(4 * count, True).view(count, 4)
        if name:
            words[:, 0] = self.names.index(name)
        return words

    def looks(self, words, clarity):
        weights = torch.cat([0.3 + 0.7 * clarity, 0.3 * torch.rand(len(words), 3)], 1)
        points = embedding_bag(words, unit(self.means, self.views), per_sample_weights=weights, mode="sum")
        return unit(points + unit(torch.randn(points.shape), self.views), self.views)

    def points(self, count, name=None):
        clarity = torch.ones(count, 1) if name else torch.rand(count, 1)
        if self.views is not None:
            return self.looks(self.words(count, name), clarity).numpy()
        values = {kind[0]: torch.tensor([other == kind for other in self.kinds]).float() for kind in self.kinds}
        points = sum(self.means[mask.multinomial(count, True)] for mask in values.values())
        points += 0.15 * (1.1 - clarity) * torch.randn(points.shape)
        return normalize(by_attribute(points), dim=-1).flatten(1).numpy()

    def scenes(self, count):
        sizes = torch.randint(5, 16, (count,)).tolist()
        return scenes(self.points(sum(sizes)), sizes, self.model.fingerprint)


class NamedObjects(Objects):
    """A word that has no examples has a look of its own, which leans towards its name. A point ends in evidence."""

    def means_of(self, embeddings):
        forms, self.space = NamedForms.unpack(embeddings), self.model._heads["projection"]
        leaning = pad(normalize(forms.names - self.space.names.float().mean(0)), (0, self.dim - NAMED))
        own = unit(torch.randn(leaning.shape), self.views) + 0.5 * leaning
        return forms.prototypes.where(forms.counts[:, None] > 0, own)

    def points(self, count, name=None):
        clarity = torch.ones(count, 1) if name else torch.rand(count, 1)
        return self.with_evidence(self.words(count, name), clarity, [Traits()] * count)

    def evidence(self, words, traits):
        """Where the detector has a confidence, it is in the main word's class."""
        traits = torch.tensor(traits)
        numbers = torch.tensor([self.model.name(name).detected_as for name in self.names])[words[:, :1]]
        odds = (traits[:, -1:].logit() + SUREST).clamp(0, 2 * SUREST) * (numbers > 0)
        return torch.cat([torch.zeros(len(words), CLASSES).scatter(1, numbers, odds), traits], 1)

    def with_evidence(self, words, clarity, traits):
        looks = self.looks(words, clarity)
        named = normalize(self.space.mean[:NAMED] + self.space.spread * looks[:, :NAMED])
        points = self.space(torch.cat([pad(named, (0, len(self.space.looks.mean))), self.evidence(words, traits)], 1))
        points[:, NAMED : self.dim] = looks[:, NAMED:]
        return points.numpy()


class Regions(NamedObjects):
    """Objects, doubtful finds, segments and whole pictures, each drawn from a pool, since making them is slow."""

    rows = 31

    def __init__(self, reasoner, model):
        super().__init__(reasoner, model)
        is_detected = torch.tensor([self.model.name(name).detected_as > 0 for name in self.names])
        found, whole = Traits(searched=1), Traits(spare=1, whole=1)
        sorts = [
            (found, (0.7, 1), is_detected),
            (found._replace(spare=1), (0, 0.5), is_detected),
            (found._replace(spare=1, segment=1), (0, 0), ~is_detected),
            (whole, (0, 0), torch.ones_like(is_detected)),
        ]
        pools = [self.pool(*sort) for sort in sorts]
        self.boxes, self.pooled = (np.concatenate(column) for column in zip(*pools, strict=True))

    def pool(self, sort, confidences, is_allowed):
        boxes, words = [(0, 0, *FRAME)] * POOL if sort.whole else random_boxes(POOL), self.words(POOL)
        words[:, 0] = (self.shares * is_allowed).multinomial(POOL, True)
        traits = [
            Traits(*Traits.of(box, FRAME, 1 if sort.whole else CROWD)[:2], *sort[2:-1], confidence)
            for box, confidence in zip(boxes, torch.empty(POOL).uniform_(*confidences).tolist(), strict=True)
        ]
        return np.array(boxes, float), self.with_evidence(words, torch.rand(POOL, 1), traits)

    def scenes(self, count):
        for objects in torch.randint(1, 18, (count,)).tolist():
            sorts = np.arange(4).repeat([objects, 7, 14, 1])
            rows = POOL * sorts + torch.randint(POOL, sorts.shape).numpy()
            boxes = self.boxes[rows]
            wholes = boxes[torch.randint(objects, (7,)).numpy()]  # half of the segments are parts of objects
            corners, sides = np.tile(wholes[:, :2], 2), np.tile(wholes[:, 2:] - wholes[:, :2], 2)
            boxes[-8:-1] = corners + sides * boxes[-8:-1] / np.tile(FRAME, 2)
            yield scene(boxes.tolist(), self.pooled[rows], self.model.fingerprint).split(objects, 0)


def random_boxes(count):
    sides = torch.rand(count, 2).square() * 250 + 20
    corners = torch.rand(count, 2) * (torch.tensor(FRAME) - sides)
    return torch.cat([corners, corners + sides], 1).tolist()


def scene(boxes, points, encoder):
    return PictureScene(boxes, 0, points, encoder, (b"",) * len(boxes), f"{torch.rand(1).item()}", FRAME)


def scenes(points, sizes, encoder):
    boxes = random_boxes(len(points))
    for start, end in pairwise(accumulate(sizes, initial=0)):
        yield scene(boxes[start:end], points[start:end], encoder)


def grow(reasoner, objects, folder, count):
    """To `count` rows."""
    with reasoner._store.writing(folder, "made up") as writer:
        while (missing := count - sum(len(part.shard.boxes) for part in writer.index.parts)) > 0:
            made = objects.scenes(min(ROWS_AT_ONCE, missing) // objects.rows + 1)
            writer.add([entry(folder / f"{number}.jpg", scene) for number, scene in enumerate(made, len(writer.index))])


def entry(file, scene):
    """With an empty file, since a search checks those that it lists."""
    file.touch()
    return file.name, Stamp.at(file).with_digest(file), scene


def seconds(search, repeats=3):
    """By the clock, and of the CPU on all threads."""
    times = []
    for _ in range(repeats):
        scanning.recent.clear()  # each is timed as a first search
        start = time.perf_counter(), time.process_time()
        search()
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return np.median(times, 0)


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
        loaded = reasoner._state.model()
        maker = Regions if loaded.has_regions else NamedObjects if isinstance(loaded, NamedModel) else Objects
        objects, encoder = maker(reasoner, model), loaded.fingerprint
        loaded.embed = torch.tensor  # the features are the points
        for word, like in TAUGHT.get(model, {}).items():
            reasoner.teach(f"This is a {word}.", *scenes(objects.points(5, like), [1] * 5, encoder))
        for pair in scenes(objects.points(6), [2] * 3, encoder):
            attempt(reasoner.teach, TAUGHT_RELATION, pair)  # refused if neither random box is clearly leftmost
        grow(reasoner, objects, folder, count // 10)
        likely, whole = {}, {}
        for query in QUERIES[model]:
            reasoner.find(query)  # opens the index, and loads the kernels
            start = time.process_time()
            likely[query] = statistics.mean(found.probability > 0.5 for found in reasoner.find(query, limit=None))
            whole[query] = time.process_time() - start
        searches = {(query, "best 20"): partial(reasoner.find, query) for query in QUERIES[model]}
        for query in THRESHOLDED.get(model, ()):
            searches[query, f"{THRESHOLD:.0%} or more"] = partial(reasoner.find, query, threshold=THRESHOLD)
        small = {key: seconds(search)[1] for key, search in searches.items()}
        grow(reasoner, objects, folder, count)
        reasoner.find(QUERIES[model][0])
        for (query, wanted), search in searches.items():
            with watched_memory() as samples:
                search()
            times = (f"{taken:.3f}" for taken in (small[query, wanted], *seconds(search)[::-1]))
            spared, memory = f"{whole[query] / small[query, wanted]:.1f}", f"{max(samples, default=0) / 1e9:.2f}"
            yield [model, query, wanted, f"{likely[query]:.1%}", *times, spared, memory]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1_000_000, help="how many rows")
    parser.add_argument("--models", nargs="+", choices=[*QUERIES], default=[*QUERIES])
    arguments = parser.parse_args()
    torch.manual_seed(0)
    count = arguments.objects
    times = f"{count // 10:,} (CPU s)", f"{count:,} (CPU s)", f"{count:,} (s)"
    rows = [["model", "query", "pictures", "holds in", *times, "baseline / find", "GB"]]
    for model in arguments.models:
        with tempfile.TemporaryDirectory() as folder:
            rows += measure(model, Path(folder), count)
    print(f"Made-up rows, on {torch.get_num_threads()} threads. Each time is the median of three runs.")
    print("\n".join(columns(rows)))


if __name__ == "__main__":
    main()
