"""The best reading of a sentence under a Lark grammar's rules.

Lark's own Earley parser builds every reading before it picks one, and took 30 times as long on english.lark.
This keeps only the best for each rule and span, so time is at worst cubic in the length, however ambiguous.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from lark.grammar import Rule


class Derivation(NamedTuple):
    rule: Rule
    children: tuple[Derivation | int, ...]
    """A number is the place of a token."""


Children = tuple[Derivation | int, ...]


@dataclass
class _Prefix:
    """The alternatives of one rule, merged where they begin alike."""

    complete: Rule | None = None
    following: dict[str, _Prefix] = field(default_factory=dict)


class Rules:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.roots: defaultdict[str, _Prefix] = defaultdict(_Prefix)
        for rule in rules:
            symbols = [str(symbol.name) for symbol in rule.expansion]
            if symbols[:1] == [rule.origin.name]:  # as Lark writes x+. Recursion on the right says the same.
                symbols = symbols[1:] + symbols[:1]
            prefix = self.roots[str(rule.origin.name)]
            for symbol in symbols:
                prefix = prefix.following.setdefault(symbol, _Prefix())
            prefix.complete = rule


class Chart:
    """The highest sum of priorities wins, then the earlier alternative, then the longer first part."""

    def __init__(self, rules: Rules, terminals: Sequence[str]) -> None:
        self._roots, self._terminals = dict(rules.roots), [*terminals, ""]
        self._found: dict[tuple[str, int], dict[int, tuple[int, Derivation]]] = {}
        self.expected: defaultdict[int, set[str]] = defaultdict(set)
        """What was looked for at each place that some reading reached."""

    def best(self, symbol: str) -> Derivation | None:
        readings = self._readings(symbol, 0)
        self.expected[max(readings, default=0)].add("")
        return readings.get(len(self._terminals) - 1, (0, None))[1]

    def _readings(self, symbol: str, start: int) -> dict[int, tuple[int, Derivation]]:
        """The best one that ends at each place, with its priority."""
        if (symbol, start) in self._found:
            return self._found[symbol, start]
        best = self._found[symbol, start] = {}
        pending: list[tuple[_Prefix, dict[int, tuple[int, Children]]]] = [(self._roots[symbol], {start: (0, ())})]
        for prefix, reached in pending:
            if rule := prefix.complete:
                for end, (score, children) in reached.items():
                    score += rule.options.priority or 0
                    if end not in best or (score, -rule.order) > (best[end][0], -best[end][1].rule.order):
                        best[end] = score, Derivation(rule, children)
            for wanted, longer in prefix.following.items():
                further: dict[int, tuple[int, Children]] = {}
                for place, (score, children) in reached.items():
                    if wanted in self._roots:
                        for end, (more, child) in self._readings(wanted, place).items():
                            if end not in further or score + more >= further[end][0]:
                                further[end] = score + more, (*children, child)
                    elif wanted == self._terminals[place]:
                        further[place + 1] = score, (*children, place)
                    else:
                        self.expected[place].add(wanted)
                if further:
                    pending.append((longer, dict(sorted(further.items())) if len(further) > 1 else further))
        return best
