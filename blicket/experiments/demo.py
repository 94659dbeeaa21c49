"""`blicket demo`: three made-up words, each taught from one drawing."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blicket.answer import Answer, Lesson
from blicket.datasets.drawings import draw_things
from blicket.reasoner import Reasoner

SCRIPT = [
    (["wug"], "This is a wug. It is a kind of toy."),
    (["dax"], "This is a dax. It is a kind of toy."),
    (["toma"], "This is a toma."),
    (["wug"], "Is there a wug?"),
    (["dax"], "Is there a wug?"),
    (["wug", "dax", "toma", "wug"], "How many wugs are there?"),
    (["wug", "dax", "toma", "wug"], "How many toys are left of the toma?"),
    (["dax", "toma", "dax"], "Are there more daxes than tomas?"),
    (["wug", "toma", "dax"], "The object to the right of the toma is a dax."),
    (["dax", "toma"], "Is there a dax to the left of the wug?"),
]


class Turn(NamedTuple):
    picture: str
    text: str
    result: Lesson | Answer


def story() -> Iterator[Turn]:
    with tempfile.TemporaryDirectory() as folder, Reasoner.open(Path(folder) / "demo.kb") as reasoner:
        for seed, (things, text) in enumerate(SCRIPT):
            scene = reasoner.see(*draw_things(things, seed))  # with boxes, since the detector knows only photographs
            yield Turn(
                ", ".join(things),
                text,
                reasoner.ask(text, scene) if text.endswith("?") else reasoner.teach(text, scene),
            )
