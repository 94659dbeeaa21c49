"""A folder that has one subfolder of pictures for each word."""

import re
import unicodedata
from pathlib import Path

from blicket.collection.confusion import NONE
from blicket.collection.reports import Skipped
from blicket.collection.seeing import SUFFIXES, File, list_pictures, visible_entries
from blicket.errors import BlicketError
from blicket.grammar.names import fold

LAYOUT = "Name a folder that has one subfolder of pictures for each word."
NUMBERING = re.compile(r"^\d+\.(?=\s*[^\W\d])")  # as in 001.Black_footed_Albatross
FULL_WIDTH = {code + 0xFEE0: code for code in b'<>:"/\\|?*.@'}  # as `sort_into` spells what a folder's name cannot have


def class_name(folder_name: str) -> str:
    """
    >>> class_name("156.White_eyed_Vireo"), class_name("3.5 mm jack")
    ('White eyed Vireo', '3.5 mm jack')
    """
    name = NUMBERING.sub("", unicodedata.normalize("NFC", folder_name))
    return " ".join(name.replace("_", " ").split()).translate(FULL_WIDTH)


def list_classes(folder: Path, suffixes: tuple[str, ...] = SUFFIXES) -> tuple[dict[str, list[File]], list[Skipped]]:
    """Each name's pictures, and what is left out. Two spellings of one name are one class."""
    classes: dict[str, list[File]] = {}
    spellings: dict[str, str] = {}
    skipped = []
    for entry in visible_entries(folder):
        part, name = folder / entry.name, class_name(entry.name)
        if not part.is_dir():
            skipped.append(_left_out(part, "it is in no word's subfolder"))
            continue
        if fold(name) == NONE:
            skipped.append(_left_out(part, "its pictures are none of the words"))
            continue
        listing = list_pictures(part, suffixes)
        places = {picture.partition("/")[0] for picture in listing.pictures}
        if len(places) > 1 and places.isdisjoint(listing.pictures):
            raise BlicketError(f"{part} holds folders of pictures, so it is not clear which are the words. {LAYOUT}")
        skipped += (Skipped(str(part / file), reason) for file, reason in listing.unreadable.items())
        if not listing.pictures or not fold(name):
            skipped.append(_left_out(part, "its name is no word" if listing.pictures else "it holds no pictures"))
            continue
        others = (file for file in listing.others if not file.lower().endswith(suffixes))  # but for raw twins
        skipped += (_left_out(part / file, "it is not named as a picture is") for file in others)
        files = (File(part / file, f"{entry.name}/{file}", stamp) for file, stamp in listing.pictures.items())
        classes.setdefault(spellings.setdefault(fold(name), name), []).extend(files)
    return classes, skipped


def _left_out(path: Path, why: str) -> Skipped:
    return Skipped(str(path), f"{path} is left out, since {why}.")
