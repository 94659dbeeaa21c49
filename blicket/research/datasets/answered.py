"""A user's questions with their answers: a table, or JSON as CLEVR has it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from blicket.errors import BlicketError
from blicket.ontology.reading.sheet import read_sheet
from blicket.research.datasets.corpus import read_json, read_text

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
    sheet = read_sheet(read_text(path), path, lambda names: {"question", "answer"} <= {*map(_column, names)})
    if not sheet:
        raise BlicketError(f"{path} has no header. {LAYOUT}")
    names = [*map(_column, sheet.header)]
    if repeated := [name for name in ("question", "answer", *PICTURE) if names.count(name) > 1]:
        raise BlicketError(f'{path} has two columns "{repeated[0]}". Keep one.')
    return ((f"line {line}", dict(zip(sheet.header, cells, strict=True))) for line, cells in sheet.rows)
