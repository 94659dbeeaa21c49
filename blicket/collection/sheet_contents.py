"""Which pictures a contact sheet shows, in what order, and with what text."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from blicket.collection.classification import Classification, Classified
from blicket.collection.confusion import NONE
from blicket.collection.reports import Found
from blicket.common.tables import counted

MOST_PICTURES = 200
FIRST_ROW = 2  # of the CSV in a spreadsheet, under its header


class Tile(NamedTuple):
    found: Found
    caption: str
    name: str
    flag: str = ""
    """Why it is wrong."""


class Section(NamedTuple):
    tiles: list[Tile]
    heading: str = ""
    note: str = ""


@dataclass(frozen=True)
class Contents:
    sections: list[Section]
    left_out: str = ""
    """A sentence, if anything is."""

    def __len__(self) -> int:
        return sum(len(section.tiles) for section in self.sections)


def contents(found: Iterable[Found] | Classification) -> Contents:
    return _by_class(found) if isinstance(found, Classification) else _by_rank([*islice(found, MOST_PICTURES)])


def _by_rank(shown: list[Found]) -> Contents:
    depth = 1 if len({Path(one.picture).name for one in shown}) == len(shown) else 2  # folders tell namesakes apart
    tiles = [
        Tile(one, f"{rank}.  {one.probability:.1%}", "/".join(Path(one.picture).parts[-depth:]))
        for rank, one in enumerate(shown, 1)
    ]
    return Contents([Section(tiles)] if tiles else [])


def _by_class(result: Classification) -> Contents:
    """The classes take turns, so what a small one does not need goes to the others."""
    rows = result.rows
    classes, turns = defaultdict[str | None, list[int]](list), dict[int, int]()
    for place in sorted(
        range(len(rows)), key=lambda place: (rows[place].correct is not False, rows[place].probability)
    ):
        members = classes[rows[place].concept]
        turns[place] = len(members)
        members.append(place)
    chosen = {*sorted(turns, key=turns.__getitem__)[:MOST_PICTURES]}  # within a turn, the doubtful stay first

    sections = []
    for concept in sorted(classes, key=lambda concept: (concept is None, (concept or "").casefold())):
        if tiles := [_tile(result, place) for place in classes[concept] if place in chosen]:
            note = _tally([rows[place] for place in classes[concept]], len(tiles))
            sections.append(Section(tiles, concept or NONE, note))
    return Contents(sections, _left_out(result, chosen, len(classes) - len(sections)))


def _tile(result: Classification, place: int) -> Tile:
    row = result.rows[place]
    boxes = (row.box,) if row.box else ()
    found = Found(row.picture, row.probability, boxes, (row.probability,) * len(boxes))
    flag = f"Wrong. Label: {row.label}" if row.correct is False else ""
    return Tile(found, f"{row.probability:.1%}   row {place + FIRST_ROW}", result.name_of(row), flag)


def _tally(rows: list[Classified], shown: int) -> str:
    pictures = counted(len(rows), "picture")
    if shown < len(rows):
        pictures = f"{shown} of {pictures}"
    wrong = sum(row.correct is False for row in rows)
    return f"{pictures}, {wrong:,} wrong" if wrong else pictures


def _left_out(result: Classification, chosen: set[int], classes: int) -> str:
    rows = [row for place, row in enumerate(result) if place not in chosen]
    if not rows:
        return ""
    wrong = sum(row.correct is False for row in rows)
    among = {f"{wrong:,} wrong": wrong, f"all of {classes:,} {'class' if classes == 1 else 'classes'}": classes}
    details = " and ".join(text for text, count in among.items() if count)
    return f"Left out: {counted(len(rows), 'picture')}, the surest of each class" + (
        f", among them {details}." if details else "."
    )
