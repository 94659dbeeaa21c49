"""What a search found, as a table, CSV or JSON."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from blicket.collection.classification import CORNERS, corners, table_text
from blicket.collection.reports import Found
from blicket.common.tables import csv_text
from blicket.errors import BlicketError

MOST_BOXES = 3  # in a row of the table


def findings_text(found: Sequence[Found], format: str = "table") -> str:
    match format:
        case "table":
            return _table(found)
        case "csv":
            return _csv(found)
        case "json":
            return json.dumps([one.to_json() for one in found], indent=2) + "\n"
    raise BlicketError(f'There is no format "{format}". Choose table, csv or json.')


def _table(found: Sequence[Found]) -> str:
    here = f"{Path.cwd()}{os.sep}"
    return table_text(
        [
            (f"{rank:>{len(str(len(found)))}}", f"{one.probability:6.1%}", one.picture.removeprefix(here), _boxes(one))
            for rank, one in enumerate(found, 1)
        ]
    )


def _csv(found: Sequence[Found]) -> str:
    rows = (
        (rank, one.picture, round(one.probability, 6), *corners(next(iter(one.boxes), None)), _boxes(one, None))
        for rank, one in enumerate(found, 1)
    )
    return csv_text([("rank", "picture", "probability", *CORNERS, "boxes"), *rows])


def _boxes(found: Found, most: int | None = MOST_BOXES) -> str:
    """As --box takes them."""
    boxes = [",".join(f"{side:.0f}" for side in box) for box in found.boxes]
    return " ".join(boxes[:most]) + (f" and {len(boxes) - most} more" if most and len(boxes) > most else "")
