"""A user's questions with their answers: a table, or JSON as CLEVR has it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blicket.datasets.corpus import read_json, read_text
from blicket.errors import BlicketError

SEPARATORS = ",;\t|"
PICTURE = ("picture", "image", "image_filename")
LAYOUT = 'It needs the columns or keys "question" and "answer", and may have "picture".'


class Answered(NamedTuple):
    question: str
    answer: Any
    picture: str
    """Its name as the file has it, or nothing."""


def read_answered(path: Path) -> list[Answered]:
    answered = []
    for place, record in _json_records(path) if path.suffix.lower() == ".json" else _table_records(path):
        fields = {_column(name): value for name, value in record.items() if value not in ("", None)}
        for needed in ("question", "answer"):
            if needed not in fields:
                raise BlicketError(f"{path}, {place}, has no {needed}. {LAYOUT}")
        picture = next((str(fields[name]) for name in PICTURE if name in fields), "")
        answered.append(Answered(str(fields["question"]), fields["answer"], picture))
    if not answered:
        raise BlicketError(f"{path} holds no question. {LAYOUT}")
    return answered


def _column(name: str) -> str:
    return name.strip().lower().replace(" ", "_").removesuffix("s")


def _json_records(path: Path) -> Iterator[tuple[str, Mapping[str, Any]]]:
    content = read_json(path)
    records = content.get("questions") if isinstance(content, dict) else content
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise BlicketError(f'{path} must hold a list of objects, by itself or under "questions". {LAYOUT}')
    return ((f"entry {number}", record) for number, record in enumerate(records, 1))


def _table_records(path: Path) -> Iterator[tuple[str, Mapping[str, str]]]:
    """The header is the first line that names both columns, and it tells the separator."""
    lines = io.StringIO(read_text(path))
    for start, line in enumerate(lines, 1):  # noqa: B007 (the line's number is used below)
        names = re.split(f"[{SEPARATORS}]", line.replace('"', ""))
        if {"question", "answer"} <= {*map(_column, names)}:
            break
    else:
        raise BlicketError(f"{path} has no header. {LAYOUT}")
    if repeated := [name for name in ("question", "answer", *PICTURE) if [*map(_column, names)].count(name) > 1]:
        raise BlicketError(f'{path} has two columns "{repeated[0]}". Keep one.')
    rows = csv.reader(lines, delimiter=max(SEPARATORS, key=line.count), skipinitialspace=True)
    try:
        for row in rows:
            cells, place = [cell.strip() for cell in row], f"line {start + rows.line_num}"
            if any(cells[len(names) :]):
                raise BlicketError(f"{path}, {place}, has more cells than the header. Quote a cell with a separator.")
            if any(cells):
                yield place, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise BlicketError(f"{path}, line {start + rows.line_num}, cannot be read: {error}.") from None
