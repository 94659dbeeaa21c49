"""For the tests of upkeep: a model of the default kind, made-up scenes, and all that a file holds."""

import atexit
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import safetensors.numpy
from typer.testing import CliRunner

import blicket
from blicket.cli.commands import app
from blicket.engine.scene import PictureScene
from blicket.models.folder import ModelFolder

FIXTURES = Path(__file__).parents[1] / "fixtures"
TINY = FIXTURES / "model-1"  # the retired kind, whose features are not the default model's
# The default model, with one word: "toy", or "plaything", which it has not seen.
_PHOTOS, _FOLDER = ModelFolder.read("photos"), TemporaryDirectory()
ONE_WORD = Path(_FOLDER.name)
replace(_PHOTOS, words={"toy": ["plaything"]}, facts=[], embeddings={}).write(ONE_WORD)
atexit.register(_FOLDER.cleanup)
FEATURES = len(safetensors.numpy.load(_PHOTOS.heads)["projection.mean"])
PREFIXES = """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .\n"""


def look(*names, seed=0):
    """A scene with an object for each name. Those of one name look alike."""
    means = np.array([np.random.default_rng([*name.encode()]).standard_normal(FEATURES) for name in names])
    features = (means + 0.3 * np.random.default_rng(seed).standard_normal(means.shape)).astype(np.float32)
    boxes = tuple((30.0 * n, 0.0, 30.0 * n + 20, 20.0) for n in range(len(names)))
    fingerprint, crops = _PHOTOS.settings["features"], (b"",) * len(names)
    return PictureScene(boxes, 0, features, fingerprint, crops, repr((names, seed)), (400, 400))


@contextmanager
def tiny(path):
    with blicket.Reasoner.open(path, ONE_WORD) as reasoner:
        yield reasoner
        assert reasoner.check() == []


def turtle(path, text):
    path.write_text(PREFIXES + text, "utf-8")
    return path


def execute(path, sql, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql, parameters).fetchall()


def state(path):
    """Every row of every table, in its order, but for the seal and the events that tell of undoing."""
    tables = [name for (name,) in execute(path, "SELECT name FROM sqlite_schema WHERE type = 'table'")]
    tables = [table for table in tables if table != "seal"]
    rows = {table: execute(path, f"SELECT * FROM {table}") for table in tables}
    return rows | {"event": [event for event in rows["event"] if event[1] != "undone"]}


def words(reasoner):
    return {concept.name: concept for concept in reasoner.concepts()}


def forms(reasoner, name):
    knowledge = reasoner._state.knowledge
    with knowledge.transaction():
        return np.array(knowledge.embeddings.of(knowledge.concept(name))).tolist()


def run(kb, *arguments):
    return CliRunner().invoke(app, [*map(str, arguments), "--kb", str(kb)], catch_exceptions=False)
