"""Rows as text and as CSV. Names come from other people's files, and must steer no terminal or spreadsheet."""

import csv
import io
from collections.abc import Iterable, Sequence

WIDEST_COLUMN = 40  # a longer cell pushes its own row along, and not the others
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def printable(text: object) -> str:
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in str(text))


def one_line(text: object) -> str:
    """So that a name with a line break in it stays within its row."""
    return printable(text).replace("\n", "\\n")


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "picture"), counted(2000, "picture")
    ('1 picture', '2,000 pictures')
    """
    return f"{count:,} {noun if count == 1 else noun + 's'}"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Each row as a line, with its cells under each other's."""
    widths = [min(WIDEST_COLUMN, max(map(len, column))) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it. Numbers stay numbers.

    >>> csv_text([["=1+1", -2, None]])
    "'=1+1,-2,\\r\\n"
    """
    text = io.StringIO()
    csv.writer(text).writerows(map(_defused, row) for row in rows)
    return text.getvalue()


def _defused(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
