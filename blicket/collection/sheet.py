"""A contact sheet: what a search found, or a classification, as one picture."""

import io
import math
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import ExifTags, Image, ImageDraw, ImageFont

from blicket.collection.classification import Classification, format_of
from blicket.collection.reports import Found
from blicket.collection.sheet_contents import Contents, Section, contents
from blicket.common.saving import SHEET_MARK, as_path, check_target, save
from blicket.common.tables import printable
from blicket.errors import BlicketError, attempt
from blicket.perception.previews import read_reduced

FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}
SIDE, GAP, LINE = 256, 12, 19  # pixels
CELL_WIDTH, CELL_HEIGHT, HEADING = SIDE + GAP, SIDE + 2 * LINE + GAP + 6, 2 * LINE + 18
PAPER, BLANK, INK, FAINT = "white", "#eceef1", "#16181d", "#5b6270"
LIKELY, UNLIKELY, WRONG = "#00d26a", "#ffb000", "#d61f1f"
FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "segoeui.ttf")  # Pillow's own lacks even accented letters

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont


def contact_sheet(
    found: Iterable[Found] | Classification, file: str | os.PathLike[str] | None = None, title: str = ""
) -> Image.Image:
    """Draw at most 200 pictures with their boxes and probabilities.

    Args:
        found: A search's results, drawn by rank, or a classification, drawn class by class with the doubtful first.
        file: Where to save the sheet. It ends in .png, .jpg or .webp.
        title: A line at the top.

    Example:
        blicket.contact_sheet(reasoner.classify("pictures"), "classes.jpg")
    """
    format = None if file is None else check_sheet(as_path(file))
    sheet = _drawn(contents(found), title)
    if file is not None:
        content, exif = io.BytesIO(), Image.Exif()
        exif[ExifTags.Base.Software] = SHEET_MARK  # so that a later sheet may replace it
        sheet.save(content, format, quality=90, exif=exif)
        save(as_path(file), content.getvalue())
    return sheet


def check_sheet(file: Path) -> str:
    """Gives its format."""
    check_target(file)
    return format_of(file, FORMATS)


def _drawn(shown: Contents, title: str) -> Image.Image:
    large, small, count = _font(16), _font(12), len(shown)
    lines = [(title if count else "Nothing was found.", INK, large), (shown.left_out, FAINT, small)]
    lines = [line for line in lines if line[0]]
    across = max(1, min(count, math.ceil(math.sqrt(1.25 * count))))
    places, bottom = _places(shown.sections, across, top=GAP + (len(lines) + 1) * LINE if lines else GAP)
    sheet = Image.new("RGB", (GAP + across * CELL_WIDTH, bottom), PAPER)
    pen = ImageDraw.Draw(sheet)
    for number, (text, colour, font) in enumerate(lines):
        pen.text((GAP, GAP + number * (LINE + 4)), _fitted(text, font, sheet.width - 2 * GAP), colour, font)
    for section, corners in zip(shown.sections, places, strict=True):
        if section.heading:
            (x, y), width = corners[0], min(len(corners), across) * CELL_WIDTH - GAP
            pen.rectangle((x, y - HEADING + 8, x + width - 1, y - 5), INK)
            pen.text((x + 8, y - HEADING + 12), _fitted(section.heading, large, width - 16), PAPER, large)
            pen.text((x + 8, y - HEADING + 14 + LINE), _fitted(section.note, small, width - 16), BLANK, small)
        for tile, (x, y) in zip(section.tiles, corners, strict=True):
            sheet.paste(_thumbnail(tile.found, small), (x, y))
            pen.text((x, y + SIDE + 4), tile.caption, INK, large)
            pen.text((x, y + SIDE + 6 + LINE), _fitted(tile.name, small, SIDE), FAINT, small)
            if tile.flag:
                pen.rectangle((x - 3, y - 3, x + SIDE + 2, y + SIDE + 2), outline=WRONG, width=3)
                pen.rectangle((x, y + SIDE - LINE, x + SIDE, y + SIDE), WRONG)
                pen.text((x + 4, y + SIDE - LINE + 3), _fitted(tile.flag, small, SIDE - 8), PAPER, small)
    return sheet


def _places(sections: Iterable[Section], across: int, top: int) -> tuple[list[list[tuple[int, int]]], int]:
    """Each tile's top left corner, and the sheet's height. Sections that fit side by side share a row."""
    places, column, bottom = [], across, top
    for section in sections:
        if column + len(section.tiles) > across:
            column, top = 0, bottom + (HEADING if section.heading else 0)
        cells = (divmod(column + place, across) for place in range(len(section.tiles)))
        places.append([(GAP + right * CELL_WIDTH, top + down * CELL_HEIGHT) for down, right in cells])
        column += len(section.tiles)
        bottom = top + math.ceil(column / across) * CELL_HEIGHT
    return places, bottom


def _font(size: int) -> Font:
    for name in FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


def _thumbnail(found: Found, font: Font) -> Image.Image:
    cell = Image.new("RGB", (SIDE, SIDE), BLANK)
    pen = ImageDraw.Draw(cell)
    read = attempt(read_reduced, found.picture, SIDE) if Path(found.picture).is_file() else None
    if read is None or isinstance(read, BlicketError):
        pen.text((SIDE / 2, SIDE / 2), "cannot be read" if read else "the file is gone", FAINT, font, "mm")
        return cell
    image, size = read
    scale = SIDE / max(size)
    width, height = (max(1, round(side * scale)) for side in size)
    left, top = (SIDE - width) // 2, (SIDE - height) // 2
    cell.paste(image.resize((width, height), reducing_gap=2), (left, top))
    for box, probability in reversed([*zip(found.boxes, found.box_probabilities, strict=True)]):
        x0, y0, x1, y1 = (min(SIDE - 1, shift + side * scale) for side, shift in zip(box, (left, top) * 2, strict=True))
        colour = LIKELY if probability >= 0.5 else UNLIKELY
        pen.rectangle((x0, y0, x1, y1), outline=colour, width=3)
        if len(found.boxes) > 1 and (tag := f"{probability:.0%}") != "100%":
            x, y = min(x0, SIDE - 40), max(0, y0 - 16)  # above the box, or it would hide a small object
            pen.rectangle((x, y, x + font.getlength(tag) + 5, y + 15), colour)
            pen.text((x + 3, y), tag, INK, font)
    return cell


def _fitted(text: str, font: Font, width: int) -> str:
    """Cut in the middle, since files' names mostly differ at their ends."""
    fitted = text = printable(text).replace("\n", " ")
    kept = len(text) // 2
    while (length := font.getlength(fitted)) > width and kept > 1:
        kept = max(1, min(kept - 1, int(kept * width / length)))
        fitted = f"{text[:kept]}...{text[-kept:]}"
    return fitted
