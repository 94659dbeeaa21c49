"""Names for the folders and files that sorting makes. They are valid on every system, since folders get copied."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import PurePath

from blicket.collection.classes import FULL_WIDTH, NUMBERING, class_name
from blicket.collection.confusion import NONE
from blicket.collection.picture_files import PHOTOS_LIBRARIES, is_passed_over
from blicket.common.saving import as_bytes
from blicket.grammar.names import fold

MAX_NAME_BYTES = 255
UNSAFE = re.compile(r'[<>:"/\\|?*]|^[.@]|\.$')  # what starts with a dot or an @ may count as hidden
DEVICES = re.compile(r"(?i)^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³])(?= *(\.|$))")  # of Windows
WIDENED = {plain: wide for wide, plain in FULL_WIDTH.items()}


def word_of(folder_name: str) -> str:
    """Folders with the same one are read as one class."""
    return fold(class_name(folder_name))


def folder_names(concepts: Iterable[str]) -> dict[str | None, str]:
    """A folder for each concept, and one for None. It is read as the same word, unless it is too long or ambiguous.

    >>> [*folder_names(["wug", "../AC/DC", "con"]).values()]
    ['none of these', 'wug', '．.／AC／DC', 'con_']
    """
    spellings = {concept: _spelling(concept) for concept in concepts}
    uses = Counter(map(word_of, ["", NONE, *spellings.values()]))
    names: dict[str | None, str] = {None: NONE}
    for concept, name in spellings.items():
        if uses[word_of(name)] > 1 or len(name.encode()) > MAX_NAME_BYTES:
            mark = f" ({hashlib.sha256(as_bytes(concept)).hexdigest()[:8]})"
            name = _shortened(name, mark).lstrip()
        names[concept] = name
    return names


def numbered(file_name: str, number: int) -> str:
    """
    >>> numbered("a.jpg", 1), numbered("a.jpg", 2)
    ('a.jpg', 'a (2).jpg')
    """
    file = PurePath(file_name)
    return file_name if number == 1 else _shortened(file.stem, f" ({number}){file.suffix}")


def _spelling(concept: str) -> str:
    """Full-width characters and an underscore at the end are safe, and `word_of` sees through both."""

    def widened(match: re.Match[str]) -> str:
        return match[0].translate(WIDENED)

    name = " ".join(re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", " ", concept).split())
    name = NUMBERING.sub(widened, UNSAFE.sub(widened, name))
    name = DEVICES.sub(r"\1_", name.translate(WIDENED) if DEVICES.match(name) else name)
    return f"{name}_" if is_passed_over(name, "") or name.lower().endswith(PHOTOS_LIBRARIES) else name


def _shortened(start: str, end: str) -> str:
    start = start[:MAX_NAME_BYTES]
    while len(os.fsencode(start + end)) > MAX_NAME_BYTES:
        start = start[:-1]
    return start + end
