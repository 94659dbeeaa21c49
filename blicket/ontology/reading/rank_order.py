"""Ordering the ranks of a catalogue. "Type" may lie above or below "Category", so the rows must show which."""

import re
from collections import Counter
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise
from typing import NoReturn

from blicket.ontology.reading.headings import GENERAL, NARROWEST, PREFIXES, RANKS, WIDEST, is_biological
from blicket.ontology.reading.named_columns import option
from blicket.ontology.reading.rank_tables import fill_down
from blicket.ontology.reading.sheets import Row
from blicket.ontology.reading.sink import Sink
from blicket.ontology.reading.terms import is_catch_all, is_empty, name_key

LEAVES = (*NARROWEST, "")
STEM = re.compile(f"(?:{'|'.join(PREFIXES)})({'|'.join((*WIDEST, *GENERAL, *NARROWEST))})\\d?")


def ordered_ranks(ranks: Mapping[int, str], header: list[str], rows: list[Row], sink: Sink) -> dict[int, str]:
    """The ranks, the widest first. They come in the order that their headings suggest."""
    stems = {place: stem[1] if (stem := STEM.fullmatch(rank)) else "" for place, rank in ranks.items()}
    if is_biological(ranks.values()) and {*ranks.values()} <= {*RANKS, ""}:
        return dict(ranks)
    paths = [[cells[place] for place in ranks] for _, cells in rows]
    fill_down(paths)
    names = {place: [_distinctive_name(path[depth]) for path in paths] for depth, place in enumerate(ranks)}
    if any(rank.startswith("level") for rank in ranks.values()):
        if len(ranks) > 2 and all(_finer(names[first], names[second]) < 0 for first, second in pairwise(ranks)):
            _ask([min(ranks), max(ranks)], [*ranks], [*ranks][::-1], header, sink)
        return dict(ranks)
    places = [place for place in ranks if not _describes_items(place, stems, names)]
    wider: dict[int, set[int]] = {place: set() for place in places}
    for first, second in combinations(places, 2):
        shown = 1 if stems[first] == stems[second] else _finer(names[first], names[second])
        is_headed_wider = stems[first] in WIDEST or stems[second] in (*LEAVES, "city")
        wide, fine = (first, second) if shown > 0 else (second, first)
        if shown and not is_headed_wider and not _is_credible(wide, fine, stems, names):
            continue
        if shown > 0 or (shown == 0 and is_headed_wider):
            wider[second].add(first)
        elif shown < 0 and not is_headed_wider:  # against the headings, it may be an item in two categories
            wider[first].add(second)
    sorter, order = TopologicalSorter(wider), list[int]()
    try:
        sorter.prepare()
    except CycleError as error:
        _ask_about(error.args[1][:2], places, header, sink)
    while ready := sorter.get_ready():
        if len(ready) > 1:
            _ask_about([*ready[:2]], [*TopologicalSorter(wider).static_order()], header, sink)
        order += ready
        sorter.done(*ready)
    return {place: ranks[place] for place in order}


def _distinctive_name(cell: str) -> str:
    """The name, unless it is one such as "Other", which may stand under any parent."""
    return "" if is_empty(cell) or is_catch_all(cell) else name_key(cell)


def _is_credible(wide: int, fine: int, stems: dict[int, str], names: dict[int, list[str]]) -> bool:
    """Shoes beside Men, Women and Kids is not their parent. So an unusual order takes more than one group of rows."""
    item = next((place for place, stem in stems.items() if stem in LEAVES), max(stems) + 1)
    if stems[fine] in (stems[wide], "type", "kind") or abs(fine - item) < abs(wide - item):
        return True
    groups = Counter(name for name, _ in {pair for pair in zip(names[wide], names[fine], strict=True) if all(pair)})
    return sum(size > 1 for size in groups.values()) > 1


def _finer(first: list[str], second: list[str]) -> int:
    """1 if the second column is the finer, -1 if the first is, and 0 if the rows do not show it.

    The finer column determines the wider one. A few of its names may still have several parents.
    """
    pairs = {pair for pair in zip(first, second, strict=True) if all(pair)}
    first_repeats, second_repeats = (len(pairs) - len({pair[side] for pair in pairs}) for side in (0, 1))
    if first_repeats > 2 * second_repeats:
        return 1
    return -1 if second_repeats > 2 * first_repeats else 0


def _describes_items(place: int, stems: dict[int, str], names: dict[int, list[str]]) -> bool:
    """Whether it is a column such as the last of "category, item, type", and the rows give it no place as a rank."""
    item = min((other for other, stem in stems.items() if stem in LEAVES), default=place)
    before = [other for other in stems if other < item]
    if place <= item or stems[place] in LEAVES or not before or stems[place] in map(stems.get, before):
        return False
    return _finer(names[place], names[item]) < 0 or any(not _finer(names[place], names[other]) for other in before)


def _ask_about(unclear: list[int], order: list[int], header: list[str], sink: Sink) -> NoReturn:
    one, other = unclear
    _ask(unclear, order, [{one: other, other: one}.get(place, place) for place in order], header, sink)


def _ask(unclear: list[int], order: list[int], swapped: list[int], header: list[str], sink: Sink) -> NoReturn:
    one, other = unclear
    choices = [" ".join(option("level", header[place]) for place in places) for places in (order, swapped)]
    sink.refuse(
        f'does not show which of the columns "{header[one]}" and "{header[other]}" is the wider. Name the levels, the '
        f"widest first:\n  {choices[0]}\nor\n  {choices[1]}\nLeave out a column that only describes the items"
    )
