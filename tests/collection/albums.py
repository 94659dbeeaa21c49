"""Folders of small pictures whose scenes are made up, so that a test knows what each one shows."""

import json
import zlib
from functools import cache
from itertools import accumulate, count, pairwise, product
from pathlib import Path

import numpy as np
import safetensors.numpy
from numpy.lib.recfunctions import require_fields
from PIL import Image

from blicket import BlicketError
from blicket.collection import seeing
from blicket.collection.manifest import MANIFEST, SPARE
from blicket.collection.shards import OLDER_PICTURES
from blicket.engine.scene import PictureScene
from blicket.models.folder import ModelFolder
from blicket.perception.encoders.region_features import widths
from blicket.perception.pictures import read_picture
from blicket.perception.scenes import picture_hash
from blicket.reasoner import Reasoner

SIZE = (120, 40)


@cache
def _model():
    """The mean of the features, the columns of each view that is a unit vector, and the encoder."""
    folder = ModelFolder.read("birds")
    weights = safetensors.numpy.load(folder.heads)
    mean, views = weights["projection.mean"].copy(), [slice(None)]
    if "names" in folder.settings:
        views = [slice(*ends) for ends in pairwise(accumulate(widths(len(mean))[:3], initial=0))]
        mean[views[1].start : views[2].stop] = weights["projection.looks.mean"]
    return mean, views, folder.settings["features"]


def _direction(seed):
    size = len(_model()[0])
    return np.random.default_rng(zlib.crc32(seed.encode())).standard_normal(size, np.float32) / size**0.5


def scene(*things, seed="", prominent=0):
    """Each thing is a word, or a mixture such as {"wug": 1, "dax": 0.5}. Unlike words look quite unlike."""
    mean, views, encoder = _model()
    mixtures = [{thing: 1} if isinstance(thing, str) else thing for thing in things]
    looks = [sum(weight * _direction(word) for word, weight in mixture.items()) for mixture in mixtures]
    looks = [look / np.linalg.norm(look) + 0.4 * _direction(f"{things} {seed}") for look in looks]
    features = np.zeros((len(looks), len(mean)), np.float32)
    for (row, look), view in product(enumerate(looks), views):
        features[row, view] = mean[view] + (1 - mean[view] @ mean[view]) ** 0.5 * look[view] / np.linalg.norm(
            look[view]
        )
    boxes = tuple((40.0 * place + 5, 5.0, 40.0 * place + 35, 30.0) for place in range(len(things)))
    name = f"{zlib.crc32(repr((things, seed)).encode()):064x}"
    return PictureScene(boxes, prominent, features, encoder, (b"",) * len(boxes), name, SIZE)


def draw(file, number):
    """All have one size in bytes."""
    Image.new("RGB", SIZE, (number % 256, 90, 160)).save(file, "BMP")


def to_format_2(root):
    """As the release before checksums would have written these indexes of an album."""
    for directory in root.glob("*/"):
        manifest = json.loads((directory / MANIFEST).read_text())
        for shard in manifest["shards"]:
            del shard["checksums"]
            pictures = np.load(file := directory / f"{shard['id']}.pictures.npy")
            names = json.loads((directory / f"{shard['id']}.names.json").read_text())
            pictures["hash"] = [picture_hash(read_picture(Path(manifest["folder"], name))) for name in names]
            np.save(file, require_fields(pictures, OLDER_PICTURES[1]))
        keys = "folder", "encoder", "detector", "searchable", "shards", "broken"
        (directory / MANIFEST).write_text(json.dumps({"format": 2} | {key: manifest[key] for key in keys}))
        (directory / SPARE).unlink()


class Album:
    """`album["a/b.png"] = scene("wug")` writes a picture, in which the reasoner will see that."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.scenes, self.seen, self._numbers = folder.resolve(), {}, [], count()
        monkeypatch.setattr(seeing, "see_files", self._see_files)

    def __setitem__(self, name, scene):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        self.scenes[self.folder / name] = scene
        draw(self.folder / name, next(self._numbers))

    def _see_files(self, perception, files, thumbnails=False):
        for file in files:
            self.seen.append(file.name)
            yield {file: self.scenes.get(file.path, BlicketError(f"{file.path} is not a picture."))}


def taught(kb, *words):
    reasoner = Reasoner.open(kb, "birds")
    for word in words:
        reasoner.teach(f'This is a "{word}".', *(scene(word, seed=f"lesson {number}") for number in range(3)))
    return reasoner


def indexed(kb, album, *words):
    """A reasoner that was taught the words, and has indexed the album."""
    reasoner = taught(kb, *words)
    reasoner.index(album.folder)
    return reasoner


def answers(result):
    return {Path(row.picture).relative_to(result.folder).as_posix(): row.concept for row in result}
