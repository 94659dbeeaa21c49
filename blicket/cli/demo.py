"""`blicket demo`: a new shape and a new colour, each taught from one picture, then counted and related."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from blicket.answers.answer import Answer, Lesson
from blicket.reasoner import Reasoner

PICTURES = Path(__file__).parent / "demo_pictures"  # scenes 2432, 105 and 85 of `blicket render --split novel --seed 1`
SCRIPT = [
    ("shape.png", "The object left of the yellow cube is a wug. Wug, cube and sphere are shapes."),
    ("color.png", "The large sphere is dax. Dax, red and blue are colors."),
    ("crowd.png", "How many wugs are there?"),
    ("crowd.png", "How many wugs are behind the red thing?"),
    ("crowd.png", "How many dax things are there?"),
    ("crowd.png", "What color is the wug that is left of the purple sphere?"),
    ("crowd.png", "Is there a dax wug?"),
    ("shape.png", "Is there a dax wug?"),
    ("color.png", "What color is the wug?"),
]


class Turn(NamedTuple):
    picture: str
    text: str
    result: Lesson | Answer


def story() -> Iterator[Turn]:
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        for name, text in SCRIPT:
            say = reasoner.ask if text.endswith("?") else reasoner.teach
            yield Turn(str(PICTURES / name), text, say(text, PICTURES / name))
