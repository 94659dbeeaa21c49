"""`--box` and `--boxes`: where the objects are, in place of a detector."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.errors import BlicketError, HubError, attempt
from blicket.reasoner import Reasoner

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.research.datasets.coco import Box, Entry


def parse_box(text: str) -> Box:
    """
    >>> parse_box("[10, 20.5; 110 220]")
    (10.0, 20.5, 110.0, 220.0)
    """
    plain = unicodedata.normalize("NFKC", text).strip("\ufeff \t\r\n()[]'\",;")
    try:
        x0, y0, x1, y1 = map(float, re.split(r"\s*[,;]\s*|\s+", plain))
    except ValueError:
        raise BlicketError(
            f'--box takes four numbers, as in 10,20,110.5,220, and not "{text}". Decimals take a point, '
            "a box with spaces takes quotes, and each box takes a --box of its own."
        ) from None
    if not (-math.inf < x0 < x1 < math.inf and -math.inf < y0 < y1 < math.inf):
        raise BlicketError(
            f'--box "{text}" must run from the top left corner to the bottom right one: x0,y0,x1,y1, in pixels. '
            "The last two are not a width and a height."
        )
    return x0, y0, x1, y1


def with_boxes(
    reasoner: Reasoner, pictures: Sequence[Path], typed: Sequence[str], file: Path | None, detector: str | None
) -> Sequence[Path | PictureScene | BlicketError]:
    """Each picture as it is or, where boxes are given, its scene or why it has none."""
    if not typed and not file:
        return pictures
    if sum(map(bool, (typed, file, detector))) > 1:
        raise BlicketError("--box, --boxes and --detector each say where the objects are. Use one of them.")
    if not pictures:
        raise BlicketError("Boxes need a picture. Name one after the text.")
    from blicket.research.datasets.coco import Entry, Thing, read_boxes

    things = [Thing(parse_box(text)) for text in typed]
    entries = read_boxes(file, pictures) if file else [Entry(picture.name, None, things) for picture in pictures]
    return [attempt(_see, reasoner, *pair) for pair in zip(pictures, entries, strict=True)]


def _see(reasoner: Reasoner, picture: Path, entry: Entry | BlicketError) -> PictureScene:
    if isinstance(entry, BlicketError):
        raise entry
    from blicket.perception.pictures import read_picture

    image = read_picture(picture)
    entry.check_size(image.size)
    try:
        return reasoner._state.remember_file(reasoner.see(image, [thing.box for thing in entry.things]), picture)
    except HubError:
        raise
    except BlicketError as error:
        raise error.with_message(f"{picture}: {error}") from None
