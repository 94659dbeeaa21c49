"""The layout of a CSV file: finding its header and separator, reading its rows, and recognising its columns.

Spreadsheets put titles above the header, and choose the separator by their language, so both are detected. `columns_of`
then tells from the headings which columns hold names, ids, parents or ranks.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from blicket.common.tables import FORMULA_STARTS
from blicket.errors import BlicketError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 1000
MAX_COLUMNS = 1000
MAX_LEVELS = 50
SENTINEL = "\0end"  # appended as a last row; if it ends up inside a cell, a quote was never closed

# The words in the headings of ranks. A prefix moves a rank up or down, and each list starts with the widest.
PREFIXES = {"super": -1, "": 0, "sub": 1, "infra": 2, "subsub": 2, "parv": 3, "subsubsub": 3}
BIOLOGICAL = (
    *("realm", "domain", "kingdom", "phylum", "division", "class", "cohort", "order", "family", "tribe", "genus"),
    *("section", "series", "species", "variety", "form", "cultivar", "breed"),
)
ONLY_BIOLOGICAL = {"kingdom", "phylum", "genus", "species"}
WIDEST = ("domain", "department", "sector", "segment", "continent")
GENERAL = (
    *("category", "group", "class", "type", "kind", "family", "division", "section", "order", "line"),
    *("series", "topic", "theme", "genre", "area", "system", "assembly", "country", "region", "city"),
)
NARROWEST = (
    *("item", "product", "article", "part", "component", "commodity", "model", "object", "thing", "leaf", "species"),
    *("variety", "breed"),
)
HEADING_ALIASES = {
    **{"specific epithet": "species", "epithet": "species", "infraspecific epithet": "subspecies"},
    **{"genera": "genus", "phyla": "phylum", "children": "child", "taxa": "taxon"},
}
# Patterns for the headings of a table of terms and their parents. ROLES are tried in order.
THING = "(?:term|concept|class|category|taxon|node|item|type|group|entity|word|part|product|topic)"
NAME = "(?:(?:pref|preferred|scientific|sci|latin|canonical|full|display) ?)?(?:name|label|title|term)(?: en)?"
ID = "(?:id|identifier|code|key|iri|uri|curie|(?<= )(?:number|no))"
COMMON = "(?:com|common|vernacular|english) ?name"
PARENT = (
    "(?:parent|broader|hypernym|super ?(?:class|category|type|ordinate)|is ?a"
    "|(?:is ?a? )?(?:kind|child|(?:sub ?)?(?:type|class|category)) ?of)"
)
CHILD = "(?:child|narrower|hyponym|sub ?(?:class|type|ordinate))"
ROLES = {
    "parent_ids": f"(?:{PARENT} ?(?:{THING}|name usage|(?<= )[a-z]+ )? ?{ID}|{ID} {PARENT})(?: ?\\d+)?",
    "parents": f"(?:has )?{PARENT} ?(?:{THING}|name usage)? ?(?:{NAME})?(?: ?\\d+)?",
    "ids": f"(?:{CHILD}|{THING}|unique)? ?{ID}",
    "children": f"{CHILD} ?{THING}? ?(?:{NAME})?",
    "names": f"{THING}? ?{NAME}",
    "things": THING,
    "synonyms": "(?:synonym|aliase?|alt(?:ernative)? ?(?:label|name))(?: ?\\d+)?",
    "common_names": f"(?:primary |species )?{COMMON}",
    "obsolete": "(?:is )?(?:obsolete|deprecated)",
    "descriptions": "description",
    "notes": "note|comment|remark|definition|count|source|rank|level|status|date|author|no|number",
}
LEVEL = re.compile(f"(?:{THING} ?)?(?:level|lvl|l|tier|rank|depth|cat|{THING}) ?(\\d\\d?)(?: {THING})?(?: {NAME})?")
RANK = re.compile(
    f"(?:(?:main|top|product|item) )?((?:(?:super|sub|infra|parv) ?)*)([a-z]+) ?(\\d?)(?: {NAME}| {COMMON})?"
)


class Row(NamedTuple):
    line: int
    cells: list[str]
    """Padded to the length of the header."""


class Sheet(NamedTuple):
    header: list[str]
    rows: list[Row]
    separator: str


def read_sheet(text: str, path: Path, is_header: Callable[[list[str]], bool]) -> Sheet | None:
    """Read the table under the first line that `is_header` accepts with some separator, if there is one."""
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
    reader, line = _reader(chain(lines, [SENTINEL]), separator), above + 1
    try:
        for row in reader:
            if row == [SENTINEL]:
                return
            if row and row[-1].endswith(SENTINEL):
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
    """The cells, stripped of spaces and of the apostrophe that keeps a spreadsheet from running a formula."""
    cells = map(str.strip, row)
    return [
        cell[1:].strip() if cell[:1] == "'" and cell[1:].lstrip(" ")[:1] in FORMULA_STARTS else cell for cell in cells
    ]


@dataclass
class Columns:
    """The index of the column or columns for each role. A table has either parents or ranks."""

    ranks: dict[int, str] = field(default_factory=dict)
    """From a column's index to its rank, the widest first."""
    name: int | None = None
    id: int | None = None
    parents: list[int] = field(default_factory=list)
    parent_ids: list[int] = field(default_factory=list)
    synonyms: list[int] = field(default_factory=list)
    obsolete: list[int] = field(default_factory=list)

    @property
    def used(self) -> set[int]:
        places = (*self.ranks, self.name, self.id, *self.parents, *self.parent_ids, *self.synonyms, *self.obsolete)
        return {place for place in places if place is not None}


def heading(cell: str) -> str:
    """A header cell, normalised: lower case, singular, and without a namespace or a remark in brackets.

    >>> [heading(cell) for cell in ("skos:prefLabel", "PARENT_ID", "Sub-Categories", "Parent (optional)", "Classes")]
    ['pref label', 'parent id', 'sub category', 'parent', 'class']
    >>> heading("Family (English)")
    'family english name'
    """
    text = re.sub(r"(?i)(?:name ?|(?<=.))\((scientific|latin|english|common)(?: name)?\)$", r" \1 name", cell[:100])
    text = re.sub(r"^(?:skos|rdfs|dwc):|(?<=.)\([^()]*\)$", "", text)
    text = " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()))
    if not text.endswith(("species", "series", "genus", "class")):
        text = re.sub("(?<=class)es$|s$", "", re.sub("ies$", "y", text))
    return HEADING_ALIASES.get(text, text)


def columns_of(header: list[str]) -> Columns | None:
    """The columns' roles, or None if the cells are the header of neither a parent table nor a rank table."""
    headings = {place: text for place, cell in enumerate(header) if (text := heading(cell))}
    roles: dict[str, list[int]] = defaultdict(list)
    for place, text in headings.items():
        roles[next((role for role, pattern in ROLES.items() if re.fullmatch(pattern, text)), "other")].append(place)
    ranks = _ranks(headings)
    parents = [place for place in roles["parents"] if place not in ranks or len(ranks) < 3]  # a superclass is both
    if [*ranks.values()] == ["class", "subclass"] and not parents:  # these chain, as they do in an ontology
        parents = [next(iter(ranks))]
    synonyms = roles["synonyms"] + roles["common_names"]
    if parents or roles["parent_ids"]:
        unknown = roles["descriptions"] if roles["ids"] else roles["other"] if len(roles["other"]) == 1 else []
        # Beside an id and a name, "subtypes" lists the term's own children.
        own = roles["names"] + roles["children"] if roles["ids"] else roles["children"] + roles["names"]
        names = [*own, *roles["things"], *unknown, *roles["common_names"]]
        ids = roles["ids"] or _ids_named_like_parent_ids(headings, roles["parent_ids"])
        names += [place for place in roles["other"] if re.fullmatch(f".+ {NAME}", headings[place])]
        name, id = next((place for place in names if place not in ids), None), next(iter(ids), None)
        if name is None and id is None:
            return None
        synonyms = [place for place in synonyms if place != name]
        return Columns({}, name, id, parents, roles["parent_ids"], synonyms, roles["obsolete"])
    leaves = [*roles["children"], *roles["names"], *(place for place, text in headings.items() if text in NARROWEST)]
    if {*ranks.values()} & {"family", "genus"}:
        leaves += roles["common_names"]
    if ranks and not {*ranks.values()} & {*NARROWEST}:
        ranks |= dict.fromkeys([place for place in leaves if place not in ranks][:1], "")
    return Columns(ranks, synonyms=[place for place in synonyms if place not in ranks]) if len(ranks) > 1 else None


def _ids_named_like_parent_ids(headings: dict[int, str], parent_ids: list[int]) -> list[int]:
    """The column "dept id" holds the ids if another is headed "parent dept id"."""
    own = {re.sub(f"^{PARENT} ", "", headings[place]) for place in parent_ids}
    return [place for place, text in headings.items() if text in own and place not in parent_ids]


def _ranks(headings: dict[int, str]) -> dict[int, str]:
    """The columns of ranks, the widest first.

    Of two columns for one rank, such as "family" and "family name", the first is used. Columns of common names are
    considered last, since several terms may share a common name.
    """
    levels: dict[int, int] = {}
    ranks: dict[tuple[str, str, str], int] = {}
    for place, text in sorted(headings.items(), key=lambda item: bool(re.search(COMMON, item[1]))):
        if level := LEVEL.fullmatch(text):
            levels.setdefault(int(level[1]), place)
        if (rank := RANK.fullmatch(text)) and (prefix := rank[1].replace(" ", "")) in PREFIXES:
            ranks.setdefault((prefix, rank[2], rank[3]), place)
    if len(levels) > 1:
        return {levels[number]: f"level {number}" for number in sorted(levels)}
    stems = [stem for _, stem, _ in ranks]
    if len({*stems} & {*BIOLOGICAL}) > 1 and ({*stems} & ONLY_BIOLOGICAL or {"order", "family"} <= {*stems}):
        order = list(BIOLOGICAL)
    else:  # catalogues have no agreed order, so the file's own counts
        known = [stem for stem in stems if stem in (*WIDEST, *GENERAL, *NARROWEST)]
        if known and known[0] not in NARROWEST:  # a "type" that follows the item describes it
            known = list(takewhile(lambda stem: stem not in NARROWEST, known))
        order = [*WIDEST, *(stem for stem in known if stem in GENERAL), *NARROWEST]
    keys = {rank: (order.index(rank[1]), PREFIXES[rank[0]], rank[2]) for rank in ranks if rank[1] in order}
    return {ranks[rank]: "".join(rank) for rank in sorted(keys, key=keys.__getitem__)}
