"""Embed the reasoner in an application: a stock counter that learns a new part from one picture.

It draws its own trays. A real one would take them from a camera, and keep its knowledge base from run to run.
"""

import tempfile
from pathlib import Path

from PIL import Image, ImageDraw

import blicket

SLOT, STEEL = 200, (120, 126, 135)
SURE_ENOUGH = 0.9


class StockCounter:
    def __init__(self, reasoner: blicket.Reasoner, reviews: Path) -> None:
        self.reasoner, self.reviews = reasoner, reviews

    def register(self, part: str, tray: Image.Image) -> None:
        self.reasoner.teach(f'This is a "{part}". It is a kind of fastener.', self._see(tray))

    def count(self, parts: list[str], tray: Image.Image) -> dict[str, object]:
        """The tray is encoded once, and the questions run as a batch. One that fails does not stop the others."""
        scene = self._see(tray)
        answers = self.reasoner.ask_many([(f'How many "{part}" are there?', scene) for part in parts])
        for number, answer in enumerate(answers):
            if answer.value is not None and answer.probability < SURE_ENOUGH:
                answer.explain(self.reviews / f"count-{number}.html", tray)  # for a person to look at
        return {part: answer.value for part, answer in zip(parts, answers, strict=True)}

    def _see(self, tray: Image.Image) -> blicket.Scene:
        """A tray's slots are known, so no detector is needed."""
        return self.reasoner.see(tray, [(left, 0, left + SLOT, SLOT) for left in range(0, tray.width, SLOT)])


def photograph(*parts: str) -> Image.Image:
    tray = Image.new("RGB", (SLOT * len(parts), SLOT), "ivory")
    pen = ImageDraw.Draw(tray)
    for slot, part in enumerate(parts):
        x, y = SLOT * slot + SLOT // 2 + 3 * slot, SLOT // 2 - 2 * slot
        if part == "washer":
            pen.circle((x, y), 70, outline=STEEL, width=36)
        else:
            pen.rectangle((x - 45, y - 75, x + 45, y - 45), "goldenrod")
            pen.rectangle((x - 18, y - 45, x + 18, y + 80), "goldenrod")
            for thread in range(y - 20, y + 80, 12):
                pen.line((x - 22, thread, x + 22, thread - 8), "saddlebrown", 4)
    return tray


with tempfile.TemporaryDirectory() as folder, blicket.Reasoner.open(Path(folder, "stock.kb")) as reasoner:
    counter = StockCounter(reasoner, reviews=Path(folder))
    counter.register("washer", photograph("washer"))
    counter.register("bolt", photograph("bolt"))

    tray = photograph("bolt", "washer", "washer", "bolt", "washer")
    print(counter.count(["washer", "bolt", "fastener", "KX-204"], tray))  # a part number has to be taught

    try:
        reasoner.teach("A fastener is a kind of bolt.")
    except blicket.BlicketError as error:  # every mistake in the input is one, and nothing was changed
        print(f"Refused: {error}")
