"""COCO's photographs with their boxes and captions, and the searches that can be made from the boxes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path
from typing import Literal, NamedTuple

from blicket.common.streams import read_json
from blicket.errors import BlicketError
from blicket.grammar.names import plurals
from blicket.research.datasets.tabletop.wording import article

SEARCHES_OF_A_KIND, MIN_TRUE = 16, 2
SEARCHES_OF_A_NOUN = 3  # of each kind; without a limit, nearly all would begin with "a person"
NUMBERS = {2: "two", 3: "three"}
PLURALS = {"knife": "knives", "mouse": "mice", "person": "people", "sheep": "sheep", "skis": "skis"}


@dataclass(frozen=True)
class Photograph:
    file: Path
    centres: dict[str, list[float]]
    """For each class that is present, the x of each box's centre."""
    crowds: list[str] | None
    """The classes that have more objects than boxes. None if that is not known."""
    boxes: Sequence[tuple[str, tuple[float, ...]]] = ()
    """Each object's class and corners."""

    def has(self, name: str) -> bool:
        return name in self.centres or name in (self.crowds or ())

    def count(self, name: str) -> int | None:
        """None if a crowd may hide some."""
        if self.has(name) and (self.crowds is None or name in self.crowds):
            return None
        return len(self.centres.get(name, ()))


class Search(NamedTuple):
    kind: Literal["left of", "at least", "and no"]
    name: str
    other: str = ""
    number: int = 0

    def __str__(self) -> str:
        if self.kind == "at least":
            return f"at least {NUMBERS[self.number]} {plural(self.name)}"
        return f"{article(self.name)} {self.kind} {article(self.other) if self.kind == 'left of' else self.other}"

    def truth(self, photograph: Photograph) -> bool | None:
        """By the boxes, and for "left of" by their centres. None if it depends on a crowd's objects."""
        if not photograph.has(self.name):
            return False
        if self.kind == "and no":
            return not photograph.has(self.other)
        own, others = (photograph.centres.get(name, []) for name in (self.name, self.other))
        if self.kind == "at least":
            holds = len(own) >= self.number
        elif photograph.has(self.other):
            holds = any(x < other for x in own for other in others)
        else:
            return False
        if not holds and None in (photograph.count(self.name), photograph.count(self.other)):
            return None
        return holds


def read_coco(folder: Path, split: str) -> list[Photograph]:
    """The split "val" has the ids that are divisible by 4, and "test" the others."""
    file, photographs = folder / "instances.json", []
    try:
        for record in read_json(file):
            if (int(Path(record["image"]).stem) % 4 == 0) == (split == "val"):
                centres: dict[str, list[float]] = {}
                boxes = []
                for thing in record["objects"]:
                    x, y, width, height = thing["box"]
                    centres.setdefault(thing["name"], []).append(x + width / 2)
                    boxes.append((thing["name"], (x, y, x + width, y + height)))
                photographs.append(Photograph(folder / "images" / record["image"], centres, record["crowds"], boxes))
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise BlicketError(f'{file} is no list of pictures with "image", "objects" and "crowds": {error!r}') from None
    if not photographs:
        raise BlicketError(f'{file} has no picture of the split "{split}".')
    return photographs


def read_captions(folder: Path, photographs: Sequence[Photograph]) -> list[tuple[str, int]]:
    """SugarCrepe's true captions, each once, with the place of its photograph."""
    places = {photograph.file.name: place for place, photograph in enumerate(photographs)}
    records = (record for record in read_json(folder / "sugarcrepe.json") if record["image"] in places)
    return [*dict.fromkeys((record["caption"].strip(), places[record["image"]]) for record in records)]


def read_twins(folder: Path, photographs: Sequence[Photograph]) -> list[tuple[str, int]]:
    """SugarCrepe's false captions, each with the place of its true one among those of `read_captions`."""
    captions = read_captions(folder, photographs)
    rows = {(caption, photographs[place].file.name): row for row, (caption, place) in enumerate(captions)}
    return [
        (record["negative"].strip(), rows[key])
        for record in read_json(folder / "sugarcrepe.json")
        if "negative" in record and (key := (record["caption"].strip(), record["image"])) in rows
    ]


def classes(photographs: Iterable[Photograph]) -> list[str]:
    return sorted({name for photograph in photographs for name in photograph.centres})


def plural(name: str) -> str:
    return PLURALS.get(name) or next(iter(plurals(name)), name)


def composed_searches(photographs: Sequence[Photograph]) -> list[Search]:
    """Up to 16 of each kind, each true of two photographs or more, and false of one that has its first noun.

    Those come first for which the smaller of these two numbers is largest, so that the noun alone does not pass.
    """

    def balance(search: Search) -> int:
        truths = [search.truth(photograph) for photograph in photographs if photograph.has(search.name)]
        return min(truths.count(True), truths.count(False)) if truths.count(True) >= MIN_TRUE else 0

    pairs = sorted({pair for photograph in photographs for pair in permutations(photograph.centres, 2)})
    kinds = (
        [Search("left of", *pair) for pair in pairs],
        [Search("at least", name, number=number) for name in classes(photographs) for number in NUMBERS],
        [Search("and no", *pair) for pair in pairs],
    )
    searches = []
    for kind in kinds:
        uses, varied = Counter[str](), []
        for search in sorted(filter(balance, kind), key=balance, reverse=True):
            uses[search.name] += 1
            if uses[search.name] <= SEARCHES_OF_A_NOUN:
                varied.append(search)
        searches += varied[:SEARCHES_OF_A_KIND]
    return searches
