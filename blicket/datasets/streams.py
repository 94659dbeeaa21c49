"""JSON files that are too large to hold, a part at a time."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

import ijson

from blicket.errors import BlicketError

OPENINGS = {"list": "start_array", "object": "start_map"}


def stream_json(path: Path, prefix: str) -> Iterator[Any]:
    """The items of the list under a key. Dots join nested keys, and "" is the whole file."""
    items = f"{prefix}.item" if prefix else "item"
    return _stream(path, prefix, "list", lambda file: ijson.items(file, items, use_float=True))


def stream_json_items(path: Path, prefix: str) -> Iterator[tuple[str, Any]]:
    """The keys and values of the object under a key, which is written as for `stream_json`."""
    return _stream(path, prefix, "object", lambda file: ijson.kvitems(file, prefix, use_float=True))


def _stream(path: Path, prefix: str, kind: str, read: Callable[[BufferedReader], Iterator[Any]]) -> Iterator[Any]:
    # ijson gives nothing for a wrong key, as for an empty list, so the key is looked for first.
    with _opened(path) as file:
        opening = next((event for place, event, _ in ijson.parse(file) if place == prefix), None)
    if opening is None:
        raise BlicketError(f'{path} has no key "{prefix}". Check that it is the right file.')
    if opening != OPENINGS[kind]:
        place = f'under "{prefix}"' if prefix else "at its top"
        raise BlicketError(f"{path} must hold a JSON {kind} {place}. Check that it is the right file.")
    with _opened(path) as file:
        yield from read(file)


@contextmanager
def _opened(path: Path) -> Iterator[BufferedReader]:
    try:
        with path.open("rb") as file:
            if file.peek().startswith(BOM_UTF8):
                file.read(len(BOM_UTF8))
            yield file
    except OSError as error:
        raise BlicketError(f"Cannot read {path}: {error.strerror or error}. Check the data folder's layout.") from None
    except (ijson.JSONError, UnicodeError) as error:
        raise BlicketError(_fault(path, error)) from None


def _fault(path: Path, error: Exception) -> str:
    # The parser's message is in bytes where the text around the fault is not UTF-8.
    message = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
    cause = message.partition("\n")[0].rstrip(".")
    if "premature EOF" in cause or "Incomplete JSON" in cause:
        return f"{path} is not valid JSON: it is cut short. Download or write it again."
    return f"{path} is not valid JSON in UTF-8: {cause}."
