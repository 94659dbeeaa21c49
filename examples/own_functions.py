"""Words that functions of the boxes compute, in a Reasoner. They compose with taught words, and with each other."""

import numpy as np
from PIL import Image, ImageDraw
from torch import Tensor

import blicket


def high(boxes: Tensor) -> Tensor:
    """Each row is (x0, y0, x1, y1), in pixels."""
    return boxes[:, 3] < 100


def overlooking(one: Tensor, other: Tensor) -> Tensor:
    """Whether each of the first boxes is straight above the second. A function may give probabilities too."""
    return (one[:, 3] <= other[:, 1]) & (one[:, 0] < other[:, 2]) & (other[:, 0] < one[:, 2])


class MeanColour:
    name = "mean colour"

    def __call__(self, image: Image.Image, boxes: list[tuple[float, ...]]) -> np.ndarray:
        return np.array([np.mean(image.crop(box), (0, 1)) for box in boxes])


def draw(*things: tuple[str, int, int]) -> tuple[Image.Image, list[tuple[int, ...]]]:
    """A picture of squares, each a colour at a place, and their boxes."""
    image, boxes = Image.new("RGB", (300, 200), "white"), [(x, y, x + 60, y + 60) for _, x, y in things]
    for (colour, _, _), box in zip(things, boxes, strict=True):
        ImageDraw.Draw(image).rectangle(box, colour)
    return image, boxes


with blicket.Reasoner.open(
    ":memory:", encoder=MeanColour(), concept_functions={"high": high}, relation_functions={"overlooking": overlooking}
) as reasoner:
    lesson = reasoner.see(*draw(("red", 20, 20), ("blue", 120, 120)))
    reasoner.teach("The high thing is a wug. The thing that is not high is a dax.", lesson)
    reasoner.teach("A flier is a high wug.")

    scene = reasoner.see(*draw(("red", 20, 20), ("red", 120, 20), ("blue", 120, 120), ("red", 220, 120)))
    print("High wugs:", reasoner.ask("How many high wugs are there?", scene).value)
    print("Fliers over a dax:", reasoner.ask("How many fliers are overlooking a dax?", scene).value)
