"""Made-up scenes whose objects lie round a model's own words, and indexes of them."""

from copy import deepcopy

import numpy as np
import torch

from blicket.collection.shards import Stamp
from blicket.engine.scene import PictureScene


def vectors(reasoner, name):
    with reasoner._state.knowledge.transaction():
        return reasoner._state.knowledge.embeddings(reasoner._state.knowledge.concept(name))


def features(reasoner, things, random, noise=0.5):
    """Each thing is a few words. The projection is turned round, as far as it can be."""
    space = deepcopy(reasoner._state.model()._heads["projection"]).cpu()
    on_table = hasattr(space, "operators")
    weight = space.operators.weight.T if on_table else space.weight
    dim = weight.shape[1]
    means = {word: vectors(reasoner, word)[0][:dim] for word in {word for thing in things for word in thing}}
    points = np.array([sum(means[word] for word in thing) for thing in things], np.float32).reshape(-1, dim)
    points = points + random.normal(size=points.shape) * random.uniform(0, 2 * noise, (len(points), 1)) * points.std()
    points = torch.tensor(points, dtype=torch.float32)
    if on_table:
        inverse = torch.linalg.solve(weight.T @ weight, weight.T)
        found = (points - space.operators.bias) @ inverse * space.spread + space.mean
    else:
        found = space.mean + 0.7 * torch.nn.functional.normalize(points @ weight.T)
    return found.half().float().numpy()


def scenes(reasoner, pictures, seed=0, noise=0.5):
    """`pictures` lists each one's things."""
    random, things = np.random.default_rng(seed), [thing for picture in pictures for thing in picture]
    everything = features(reasoner, things, random, noise)
    made = []
    for number, own in enumerate(np.split(everything, np.cumsum([*map(len, pictures)])[:-1])):
        low = random.integers(0, 300, (len(own), 2))
        boxes = tuple(map(tuple, np.hstack([low, low + random.integers(20, 150, low.shape)]).astype(float).tolist()))
        prominent, crops = int(random.integers(len(own) or 1)), (b"",) * len(own)
        made.append(
            PictureScene(
                boxes, prominent, own, reasoner._state.model().fingerprint, crops, f"{seed}-{number}", (480, 450)
            )
        )
    return made


def index(reasoner, folder, named, batch=50, modified=0, searchable=True):
    entries = [(name, Stamp(1, modified), scene) for name, scene in named.items()]
    with reasoner._store.writing(folder, "made up", searchable) as writer:
        for start in range(0, len(entries), batch):
            writer.add(entries[start : start + batch])
