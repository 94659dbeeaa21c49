"""A detector and an encoder of one's own, in a Reasoner. It starts with no words, and downloads nothing."""

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import blicket
from blicket.perception import Detection


class Blobs:
    """Whatever is not white."""

    exhaustive = True  # so a blank picture has no objects

    def __call__(self, image: Image.Image) -> list[Detection]:
        blobs, _ = ndimage.label(np.asarray(image).min(-1) < 255)
        return [Detection((x.start, y.start, x.stop, y.stop)) for y, x in ndimage.find_objects(blobs)]


class ColourAndFill:
    """How much redder than blue an object is, and how much of its box it fills, both from about -1 to 1."""

    name = "colour and fill"  # a knowledge base stores this, and not the code

    def __call__(self, image: Image.Image, boxes: list[tuple[float, ...]]) -> np.ndarray:
        features = []
        for box in boxes:
            pixels = np.asarray(image.crop(box)) / 255
            inside = pixels.min(-1) < 1
            red, _, blue = pixels[inside].mean(0)
            features.append([red - blue, 9 * inside.mean() - 8])
        return np.array(features)


def draw(*things: str) -> Image.Image:
    image = Image.new("RGB", (100 * len(things), 100), "white")
    pen = ImageDraw.Draw(image)
    for place, (color, shape) in enumerate(map(str.split, things)):
        (pen.ellipse if shape == "disc" else pen.rectangle)((100 * place + 15, 15, 100 * place + 85, 85), color)
    return image


with blicket.Reasoner.open(":memory:", detector=Blobs(), encoder=ColourAndFill()) as reasoner:
    reasoner.teach("Red and blue are colors. Disc and square are shapes.")
    for color in ("red", "blue"):
        for shape in ("disc", "square"):
            reasoner.teach(f"This is {color}. This is a {shape}.", draw(f"{color} {shape}"))

    scene = reasoner.see(draw("red disc", "blue disc", "red disc", "blue square", "red disc"))
    print("There are", reasoner.ask("How many objects are there?", scene).value, "objects.")
    answer = reasoner.ask("What color is the square?", scene)
    count = reasoner.ask("How many red things are left of the square?", scene)
    print(f"The square is {answer.value}, and {count.value} red things are left of it.")
