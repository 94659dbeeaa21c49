"""Which files of labels may be written over.

People correct a result in place, and then it is the only copy of their work: teaching it can be undone. So such a file
is replaced only if its content has a receipt, which says that Blicket wrote it. A receipt is an empty file in the
user's state folder, named by the content's digest. If receipts are lost, more files are refused and no work is lost.
"""

import re
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path

TABLES = {".csv", ".tsv"}
RESULT_HEADER = re.compile(rb"\W*(?:picture\W+concept|rank\W+picture)\W+probability")
PICTURE_HEADING = re.compile(rb"\A.*\b(?:picture|image|img|photo|file|path)(?:.?(?:name|path|id))?\b", re.IGNORECASE)
PICTURE_NAME = re.compile(rb"\.(?:jpe?g|png|webp|tiff?|hei[cf]|avif|bmp|gif)\b", re.IGNORECASE)
COCO_LIST = re.compile(rb'"(?:images|annotations|categories)"\s*:\s*\[')
SNIFFED_BYTES = 2**14


def holds_labels(file: Path) -> bool:
    """Whether it is a table about pictures or a COCO file, which `teach --labels` could read."""
    with file.open("rb") as content:
        head, suffix = content.read(SNIFFED_BYTES), file.suffix.lower()
    if suffix in TABLES:
        return bool(PICTURE_HEADING.search(head) or PICTURE_NAME.search(head))
    return bool(RESULT_HEADER.match(head) or (suffix == ".json" and COCO_LIST.search(head)))


def give_receipt(digest: str) -> None:
    with suppress(OSError, RuntimeError):  # the second for a user who has no home
        _folder().mkdir(parents=True, exist_ok=True)
        (_folder() / digest).touch()


def has_receipt(digest: str) -> bool:
    with suppress(OSError, RuntimeError):
        return (_folder() / digest).is_file()
    return False


def _folder() -> Path:
    return user_state_path("blicket") / "replaceable"
