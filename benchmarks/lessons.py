"""The time of a lesson on an encoded scene, in a new knowledge base and beside 10,000 taught siblings.

python benchmarks/lessons.py
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import safetensors.numpy
import torch

import blicket
from blicket.engine.scene import PictureScene
from blicket.grammar.vocabulary import Role
from blicket.models.folder import ModelFolder
from blicket.ontology.examples import Example
from blicket.ontology.facts import Relation
from blicket.ontology.history import Origin

CONCEPTS, REPEATS = 10_000, 15
LESSONS = {
    "an example": 'This is a "{}".',
    "with its kind": 'This is a "{}". It is a kind of toma.',
    "by a description": 'The thing left of the wug is a "{}".',
    "a counter-example": "This is not a dax.",
}


def measure(model, reasoner):
    folder, random = ModelFolder.read(model), np.random.default_rng(0)
    mean = safetensors.numpy.load(folder.heads)["projection.mean"]

    def look():
        """Features that lie at right angles to all others, once they are centred."""
        return mean + random.standard_normal(len(mean), np.float32) / len(mean) ** 0.5

    def scene(*looks):
        boxes = tuple((30.0 * place, 0.0, 30.0 * place + 20, 20.0) for place in range(len(looks)))
        crops = (b"",) * len(looks)
        return PictureScene(
            boxes, 0, np.stack(looks), folder.settings["features"], crops, str(random.random()), (99, 99)
        )

    def milliseconds(lesson):
        text, shown, start = lesson.format(random.integers(10**9)), scene(look(), wug), time.perf_counter()
        reasoner.teach(text, shown)
        return 1000 * (time.perf_counter() - start)

    def medians():
        return [statistics.median(milliseconds(lesson) for _ in range(REPEATS)) for lesson in LESSONS.values()]

    wug = look()
    for name, features in {"wug": wug, "dax": look(), "toma": look()}.items():
        reasoner.teach(f"This is a {name}.", scene(features))
    few = medians()
    with reasoner._state.knowledge.transaction(write=True):  # directly, which spares minutes
        knowledge = reasoner._state.knowledge
        toma, (form,) = knowledge.concept("toma"), knowledge.embeddings.of(knowledge.concept("wug"))
        for number in range(CONCEPTS):
            concept = knowledge.intern(f"word {number}", Role.CONCEPT, 1)
            knowledge.examples.add(concept, Example(look(), b"", (0, 0, 9, 9), str(number)), True, 1)
            knowledge.embeddings.replace(concept, Origin.TAUGHT, np.append(random.permutation(form[:-5]), form[-5:]))
            knowledge.facts.add(concept, Relation.KIND_OF, toma, 1)
    for name, before, after in zip(LESSONS, few, medians(), strict=True):
        print(f"{model}, {name}: {before:.1f} ms, and {after:.1f} ms beside {CONCEPTS:,} ({after / before:.1f} times)")


if __name__ == "__main__":
    torch.set_num_threads(1)
    for model in ("photos", "birds"):
        with tempfile.TemporaryDirectory() as home, blicket.Reasoner.open(Path(home) / "a.kb", model) as reasoner:
            measure(model, reasoner)
