"""What the rows of a table of labels say, such as a result's that was corrected in a spreadsheet."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from blicket.collection.classes import class_name
from blicket.collection.confusion import NONE
from blicket.collection.labels import LABEL, PICTURE, columns_headed, has_labels, is_picture, labelled_rows
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.ontology.examples import Box
from blicket.ontology.reading.sheets import Row, Sheet, read_sheets

# Cells, folded. A dash folds to nothing.
NONES = {NONE, "none", "nothing", "neither"}
UNDECIDED = {"", "?", "??", "n/a", "#n/a", "null", "nan", "unknown", "unsure", "not sure", "skip"}
VERDICTS = {
    **dict.fromkeys(["yes", "y", "true", "right", "correct", "ok", "✓", "✔"], True),
    **dict.fromkeys(["no", "n", "false", "wrong", "incorrect", "✗", "✘"], False),
}
DIGITS = {"1": True, "0": False}  # only in a column that has nothing else
DENIAL = re.compile(r"not (?:an? )?(.+)", re.IGNORECASE)
FULL_STOP = re.compile(r"(?<=[^\W\d]{4})\.$")  # but not that of "Carex sp."
# Headings
CORNERS = ("x0|x ?min", "y0|y ?min", "x1|x ?max", "y1|y ?max")
VERDICT = "(?:is )?(?:correct|right|ok)|verdict"
HARMLESS = "|".join([*CORNERS, *PICTURE, "|concept|probability|approximation|note|comment|remark"])

IsWord = Callable[[str], bool]
"""Whether a name is that of a stored word."""


class RowLabels(NamedTuple):
    """With no concept and no denial, the picture is none of the table's words."""

    place: str
    picture: str
    box: Box | None
    concept: str | None = None
    denied: str | None = None
    is_erased: bool = False
    """Whether it is "none" in place of the word that `classify` gave to that box."""


class Table(NamedTuple):
    rows: list[RowLabels]
    words: tuple[str, ...]
    """Also those of the rows that say nothing."""


def name_in(text: str, is_word: IsWord) -> str:
    """As a folder's name is read, and without a full stop after it, unless it is a word as it stands."""
    return text if is_word(text) else class_name(FULL_STOP.sub("", text))


def read_table(path: Path, is_word: IsWord) -> Table:
    rows, words = list[RowLabels](), list[str | None]()
    if sheets := read_sheets(path, has_labels):
        for sheet in sheets:
            columns = _Columns(sheet, path, is_word)
            rows += columns.said()
            words += map(columns.answer, columns.rows)
    else:
        sheets = read_sheets(path, lambda header: bool(columns_headed(header, *PICTURE) and header[1:]))
        if not (rows := [said for sheet in sheets for said in _ticked(sheet, path, is_word)]):
            raise BlicketError(f'{path} has no header with the columns "picture" and "label". Add them.')
    words += (said.concept for said in rows)
    return Table([said for said in rows if said.picture], tuple(dict.fromkeys(filter(None, words))))


class _Columns:
    def __init__(self, sheet: Sheet, path: Path, is_word: IsWord) -> None:
        self._sheet, self._path, self._is_word = sheet, path, is_word
        self._picture, self._label, self.rows = labelled_rows(sheet, path)
        answers = columns_headed(sheet.header, "concept")[:1]
        is_result = answers == [self._label] and bool(columns_headed(sheet.header, "probability"))
        if verdicts := [column for column in columns_headed(sheet.header, VERDICT) if is_result and self._has(column)]:
            self._label = verdicts[0]
        self._is_edited = is_result and not verdicts  # a result of `classify` whose own cells were corrected
        self._answer = next((column for column in answers if column != self._label), None)
        self._verdicts = VERDICTS | DIGITS if _is_ticked(self.rows, self._label) else VERDICTS
        self._corners = _corners(sheet)

    def said(self) -> Iterator[RowLabels]:
        header = self._sheet.header
        if self._is_edited:
            self._refuse_other_columns()
        is_named = self._label in (*columns_headed(header, *LABEL), *columns_headed(header, VERDICT))
        if _is_ticked(self.rows, self._label) and not (is_named or is_picture(header[self._picture])):
            return _ticked(self._sheet, self._path, self._is_word)
        return filter(None, map(self._said, self.rows))

    def answer(self, row: Row) -> str | None:
        """What `classify` gave, where the label has a column of its own."""
        cell = "" if self._answer is None else row.cells[self._answer]
        return name_in(cell, self._is_word) if self._is_word(cell) or fold(cell) not in NONES | UNDECIDED else None

    def _said(self, row: Row) -> RowLabels | None:
        cell, answer = row.cells[self._label], self.answer(row)
        key = None if self._is_word(cell) else fold(FULL_STOP.sub("", cell))
        if key in UNDECIDED and (cell or not self._is_edited):
            return None
        said = RowLabels(row.place, row.cells[self._picture], _box(row, self._corners, self._path))
        if key in NONES or key == "":
            return said._replace(is_erased=self._is_edited and said.box is not None)
        if key and key in self._verdicts:
            return self._verdict(said, key, answer)
        if key and (denial := DENIAL.fullmatch(cell)):
            return said._replace(denied=name_in(denial[1], self._is_word))
        return said._replace(concept=name_in(cell, self._is_word), denied=answer)

    def _verdict(self, said: RowLabels, cell: str, answer: str | None) -> RowLabels | None:
        if self._answer is None:
            raise BlicketError(
                f'{self._path}, {said.place}: "{cell}" does not say of which word. Write the word or "none" in each '
                "cell, or make the word the heading of a column that has only yes and no."
            )
        if self._verdicts[cell]:
            return said._replace(concept=answer)
        return said._replace(denied=answer) if answer else None

    def _has(self, column: int) -> bool:
        return any(row.cells[column] for row in self.rows)

    def _refuse_other_columns(self) -> None:
        """If one of them held the corrections, the mistakes would be taught."""
        header = self._sheet.header
        for column in filter(self._has, sorted({*range(len(header))} - {*columns_headed(header, HARMLESS)})):
            raise BlicketError(
                f'{self._path} has a further column, "{header[column]}". If it holds the corrections, head it "label". '
                'If not, head it "notes".'
            )


def _is_ticked(rows: Sequence[Row], column: int) -> bool:
    cells = {fold(row.cells[column]) for row in rows} - UNDECIDED
    return bool(cells) and cells <= {*VERDICTS, *DIGITS}


def _ticked(sheet: Sheet, path: Path, is_word: IsWord) -> Iterator[RowLabels]:
    """Of the columns that are headed by a word and hold yes or no. A no is said of the whole picture."""
    header, corners = sheet.header, _corners(sheet)
    picture = next(iter(columns_headed(header, *PICTURE)), None)
    others = columns_headed(header, f"{HARMLESS}|{VERDICT}|rank|id|boxe")
    for column in (column for column in range(len(header)) if column not in others and _is_ticked(sheet.rows, column)):
        word = name_in(header[column], is_word)
        for row in sheet.rows if picture is not None else ():
            if (holds := (VERDICTS | DIGITS).get(fold(row.cells[column]))) is not None:
                said = RowLabels(row.place, row.cells[picture or 0], None)
                yield said._replace(box=_box(row, corners, path), concept=word) if holds else said._replace(denied=word)


def _corners(sheet: Sheet) -> list[int]:
    """The four columns, or none."""
    columns = [column for pattern in CORNERS for column in columns_headed(sheet.header, pattern)[:1]]
    return columns if len(columns) == len(CORNERS) else []


def _box(row: Row, corners: Sequence[int], path: Path) -> Box | None:
    if not any(cells := [row.cells[column] for column in corners]):
        return None
    try:
        box = tuple(float(cell.replace(",", ".")) for cell in cells)
    except ValueError:
        box = (math.nan,)
    if not all(map(math.isfinite, box)):
        raise BlicketError(f"{path}, {row.place}: the corners {' | '.join(cells)} must be four numbers, or all empty.")
    return box
