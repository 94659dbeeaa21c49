"""A table as spreadsheets save it: under any title, and with the separator of their language."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from blicket.common.tables import FORMULA_STARTS
from blicket.errors import BlicketError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 1000
MAX_COLUMNS = 1000
MAX_LEVELS = 50
END = "\0end"  # a row put after the last, which a quote that is never closed will swallow


class Row(NamedTuple):
    line: int
    cells: list[str]
    """As many as the header has."""


class Sheet(NamedTuple):
    header: list[str]
    rows: list[Row]
    separator: str


def read_sheet(text: str, path: Path, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """The header is the first line that `is_header` takes for one, and it tells the separator."""
    lines = io.StringIO(text)
    for number, line in enumerate(islice(lines, MAX_TITLE_LINES), 1):
        if len(line) > csv.field_size_limit():
            continue
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = _cells(next(_reader([line], separator)))
            if not any(cells[MAX_COLUMNS:]) and is_header(header := cells[:MAX_COLUMNS]):
                return Sheet(header, list(_rows(lines, separator, header, number, path)), separator)
    return None


def read_paths(text: str) -> Sheet | None:
    """Lines such as "12 - Animals > Birds", as shops publish their categories, with a column for each level."""
    lines = [(number, line) for number, line in enumerate(map(str.strip, text.split("\n")), 1) if line[:1] not in "#"]
    rows = [Row(number, _cells(re.sub(r"^\d+ - ", "", line).split(" > "))) for number, line in lines]
    depths = [len(cells) for _, cells in rows]
    if 2 * depths.count(1) > len(depths) or not rows or (deepest := max(depths)) > MAX_LEVELS:
        return None
    header = [f"level {level + 1}" for level in range(deepest)]
    return Sheet(header, [Row(line, cells + [""] * (deepest - len(cells))) for line, cells in rows], ">")


def _reader(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _rows(lines: Iterable[str], separator: str, header: list[str], above: int, path: Path) -> Iterator[Row]:
    reader, line = _reader(chain(lines, [END]), separator), above + 1
    try:
        for row in reader:
            if row == [END]:
                return
            if row and row[-1].endswith(END):
                raise BlicketError(f"{path}, line {line}, opens a quote that is never closed.")
            cells = _cells(row)
            if any(cells[len(header) :]):
                raise BlicketError(
                    f"{path}, line {line}, has more cells than the header. Quote a cell with a separator."
                )
            cells = cells[: len(header)] + [""] * (len(header) - len(cells))
            if any(cells) and cells != header:  # printed pages and joined files repeat it
                yield Row(line, cells)
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise BlicketError(f"{path}, line {line}, cannot be read: {error}. Is a quote never closed?") from None


def _cells(row: list[str]) -> list[str]:
    """An apostrophe before a formula only keeps a spreadsheet from running it."""
    cells = map(str.strip, row)
    return [
        cell[1:].strip() if cell[:1] == "'" and cell[1:].lstrip(" ")[:1] in FORMULA_STARTS else cell for cell in cells
    ]
