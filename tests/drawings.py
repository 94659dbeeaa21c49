"""Pictures of made-up things, drawn on the spot, for the tests."""

import math
from collections.abc import Callable, Sequence
from random import Random

from PIL import Image, ImageDraw

CELL = 224  # pixels for each thing
INK = (40, 35, 45)

Box = tuple[int, int, int, int]
Colour = tuple[int, ...]


def _flower(pen: ImageDraw.ImageDraw, colour: Colour, draw: Random) -> None:
    pen.line([(200, 170), (200, 385)], (50, 130, 60), 16)
    pen.ellipse((205, 300, 320, 345), (70, 160, 70), INK, 3)
    petals, turn = draw.randint(7, 10), draw.random()
    for petal in range(petals):
        angle = turn + math.tau * petal / petals
        pen.circle((200 + 92 * math.cos(angle), 155 + 92 * math.sin(angle)), 42, colour, INK, 3)
    pen.circle((200, 155), 56, (250, 205, 50), INK, 3)


def _fish(pen: ImageDraw.ImageDraw, colour: Colour, draw: Random) -> None:
    half = draw.randint(70, 100)
    pen.polygon([(280, 200), (385, 200 - half), (360, 200), (385, 200 + half)], colour, INK, 3)
    pen.polygon([(120, 150), (215, 150 - half), (240, 160)], colour, INK, 3)
    pen.ellipse((15, 200 - half, 305, 200 + half), colour, INK, 4)
    for x in range(90, 220, draw.randint(30, 45)):
        pen.arc((x - 20, 215 - half, x + 50, 185 + half), -60, 60, INK, 3)
    pen.circle((72, 180), 17, "white", INK, 3)
    pen.circle((70, 180), 8, INK)


def _house(pen: ImageDraw.ImageDraw, colour: Colour, draw: Random) -> None:
    eaves = draw.randint(140, 180)
    pen.rectangle((270, 40, 305, 140), (130, 70, 60), INK, 3)
    pen.rectangle((55, eaves, 345, 380), colour, INK, 4)
    pen.polygon([(20, eaves), (200, 20), (380, eaves)], (150, 60, 50), INK, 4)
    pen.rectangle((170, 270, 230, 380), (100, 65, 40), INK, 3)
    for x in (80, 110, 260, 290):
        for y in (215, 250):
            pen.rectangle((x, y, x + 30, y + 35), (200, 230, 250), INK, 3)


THINGS: dict[str, Callable[[ImageDraw.ImageDraw, Colour, Random], None]] = {
    "wug": _fish,
    "dax": _flower,
    "toma": _house,
}


def draw_things(things: Sequence[str], seed: int) -> tuple[Image.Image, list[Box]]:
    """The named THINGS in a row, each with a colour, size and tilt of its own, and their boxes."""
    draw = Random(seed)
    picture = Image.new("RGB", (CELL * len(things), CELL), (240, 238, 230))
    boxes = []
    for place, thing in enumerate(things):
        sprite = Image.new("RGBA", (400, 400))
        THINGS[thing](ImageDraw.Draw(sprite), tuple(draw.randint(70, 240) for _ in range(3)), draw)
        sprite = sprite.rotate(draw.uniform(-12, 12), Image.Resampling.BICUBIC, expand=True)
        sprite = sprite.crop(sprite.getbbox())
        sprite.thumbnail((draw.randint(160, 205),) * 2)
        x, y = place * CELL + (CELL - sprite.width) // 2, (CELL - sprite.height) // 2
        picture.paste(sprite, (x, y), sprite)
        boxes.append((x, y, x + sprite.width, y + sprite.height))
    return picture, boxes
