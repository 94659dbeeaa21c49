"""Made-up scenes whose objects lie round a model's own words, and indexes of them."""

from copy import deepcopy
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from torch.nn.functional import normalize, pad

from blicket.collection.stamps import Stamp
from blicket.engine.scene import PictureScene
from blicket.learners.named_forms import NamedForms, RegionSpace
from blicket.learners.views import unit
from blicket.perception.encoders.region_features import CLASSES, CROWD, NAMED, SUREST, TRAITS, Traits

SIZE = (480, 450)


def vectors(reasoner, name):
    with reasoner._state.knowledge.transaction():
        return reasoner._state.knowledge.embeddings.of(reasoner._state.knowledge.concept(name))


def features(reasoner, things, random, noise=0.5):
    """Each thing is a few words. The projection is turned round, as far as it can be."""
    space = deepcopy(reasoner._state.model()._heads["projection"]).cpu()
    if isinstance(space, RegionSpace):
        return _region_features(reasoner, space, things, random, noise)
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
        found = space.mean + 0.7 * normalize(points @ weight.T)
    return found.half().float().numpy()


def _region_features(reasoner, space, things, random, noise):
    """A word with examples looks like them. Any other has a look of its own, which leans towards its name."""

    @cache
    def look(word):
        form = NamedForms.unpack(torch.tensor(vectors(reasoner, word)[0]))
        if form.counts:
            return form.prototypes
        own = torch.tensor(np.random.default_rng([*word.encode()]).normal(size=dim) / (dim / 2) ** 0.5).float()
        if form.is_quality:
            return 0.5 * form.prototypes
        leaning = normalize(form.names - space.names.float().mean(0), dim=0)
        return own + pad(leaning, (0, dim - NAMED)) + 0.3 * form.prototypes

    dim = len(space.views())
    points = torch.cat([torch.empty(0, dim), *(sum(map(look, thing))[None] for thing in things)])
    points += torch.tensor(random.normal(size=points.shape) * random.uniform(0, 2 * noise, (len(points), 1))) / dim**0.5
    named = normalize(space.mean[:NAMED] + space.spread * normalize(points[:, :NAMED]))
    looks = space.looks.mean + 0.7 * unit(points[:, NAMED:] @ space.looks.weight.T, space.looks.sources)
    return pad(torch.cat([named, looks], 1), (0, CLASSES + TRAITS)).half().float().numpy()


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
            PictureScene(boxes, prominent, own, reasoner._state.model().fingerprint, crops, f"{seed}-{number}", SIZE)
        )
    return made


def photograph(reasoner, objects, spare, whole, seed=0, noise=0.5):
    """As `photos` sees one: detected objects, segments of which every other repeats a box, and the whole picture."""
    (scene,) = scenes(reasoner, [[*objects, *spare, whole]], seed, noise)
    random, boxes, count = np.random.default_rng(seed), [*scene.boxes[:-1], (0.0, 0.0, *map(float, SIZE))], len(objects)
    for row, (thing, own) in enumerate(zip(objects, scene.features, strict=False)):
        odds, number = random.uniform(1, 6), reasoner._state.model().name(thing[0]).detected_as
        own[-TRAITS:] = Traits.of(boxes[row], SIZE, count)._replace(searched=1, confidence=0.9 if number else 0.4)
        own[-TRAITS - CLASSES + number] = (SUREST + odds) * (number > 0)
    for row in range(count, len(boxes) - 1):
        if row % 2:
            boxes[row] = tuple(side + 2 for side in boxes[random.integers(row)])
        scene.features[row, -TRAITS:] = Traits.of(boxes[row], SIZE, CROWD)._replace(spare=1, segment=1, searched=1)
    scene.features[-1, -TRAITS:] = Traits(whole=1, spare=1)
    rounded = scene.features.astype(np.float16).astype(np.float32)
    return replace(scene, boxes=tuple(boxes), features=rounded).split(count, prominent=0)


def index(reasoner, folder, named, batch=50, searchable=True):
    """The files are there, but are no pictures."""
    entries = []
    for name, scene in named.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(scene.picture_hash)
        entries.append((name, Stamp.at(file).with_digest(file), scene))
    with reasoner._store.writing(folder, "made up", searchable) as writer:
        for start in range(0, len(entries), batch):
            writer.add(entries[start : start + batch])
