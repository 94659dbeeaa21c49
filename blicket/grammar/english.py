"""Parsing tokens into forms, with a chart parser over the rules of english.lark.

Lark's own Earley parser builds every parse before it picks one, and took 30 times as long on this grammar. This parser
keeps only the best parse for each rule and span, so its time is at worst cubic in the sentence's length.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from lark import Lark
from lark.grammar import Rule

from blicket.errors import UnreadableText
from blicket.grammar.forms import FRAMES, Form, build
from blicket.grammar.tokens import Token, error_at, grammar_text

CLASS_NAMES = {"NOUN": "a name", "RELATION": "a relation", "ATTRIBUTE": "an attribute", "NUMBER": "a number"}


class Derivation(NamedTuple):
    rule: Rule
    children: tuple[Derivation | int, ...]
    """An int is the index of a token."""


Children = tuple[Derivation | int, ...]


@dataclass
class _TrieNode:
    """A node in the trie of one rule's alternatives, so that a common prefix is parsed once."""

    complete: Rule | None = None
    following: dict[str, _TrieNode] = field(default_factory=dict)


class Rules:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.roots: defaultdict[str, _TrieNode] = defaultdict(_TrieNode)
        for rule in rules:
            symbols = [str(symbol.name) for symbol in rule.expansion]
            if symbols[:1] == [rule.origin.name]:  # Lark expands x+ to left recursion; make it right recursion
                symbols = symbols[1:] + symbols[:1]
            prefix = self.roots[str(rule.origin.name)]
            for symbol in symbols:
                prefix = prefix.following.setdefault(symbol, _TrieNode())
            prefix.complete = rule


class Chart:
    """A memoised top-down parser.

    Of two parses, the higher sum of priorities wins, then the earlier alternative, then the longer first part.
    """

    def __init__(self, rules: Rules, terminals: Sequence[str]) -> None:
        self._roots, self._terminals = dict(rules.roots), [*terminals, ""]
        self._found: dict[tuple[str, int], dict[int, tuple[int, Derivation]]] = {}
        self.expected: defaultdict[int, set[str]] = defaultdict(set)
        """For error messages: the terminals that were expected at each index that some partial parse reached."""

    def best(self, symbol: str) -> Derivation | None:
        parses = self._parses(symbol, 0)
        self.expected[max(parses, default=0)].add("")
        return parses.get(len(self._terminals) - 1, (0, None))[1]

    def _parses(self, symbol: str, start: int) -> dict[int, tuple[int, Derivation]]:
        """The best parse of `symbol` from `start` to each possible end, with its priority."""
        if (symbol, start) in self._found:
            return self._found[symbol, start]
        best = self._found[symbol, start] = {}
        pending: list[tuple[_TrieNode, dict[int, tuple[int, Children]]]] = [(self._roots[symbol], {start: (0, ())})]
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
                        for end, (more, child) in self._parses(wanted, place).items():
                            if end not in further or score + more >= further[end][0]:
                                further[end] = score + more, (*children, child)
                    elif wanted == self._terminals[place]:
                        further[place + 1] = score, (*children, place)
                    else:
                        self.expected[place].add(wanted)
                if further:
                    pending.append((longer, dict(sorted(further.items())) if len(further) > 1 else further))
        return best


class Unparsed(UnreadableText):
    """The grammar cannot parse the sentence. `token` is where the longest partial parse stopped."""

    def __init__(self, message: str, token: Token | None = None, text: str | None = None) -> None:
        super().__init__(message, text, token.start if token else None)
        self._token = token or Token("END", "", 0, 0)

    @property
    def token(self) -> Token:
        return self._token

    def explained(self, text: str, subject: str, hint: str) -> Unparsed:
        message = error_at(text, self.token, f"Cannot understand this {subject}:", f"{self} {hint}")
        return Unparsed(str(message), self.token, text)


@cache
def _grammar() -> tuple[Rules, dict[str, str]]:
    """The rules, and the name of the terminal for each function word."""
    starts = ["question", "generic", "lesson", "definition", "relating"]
    lark = Lark(grammar_text(), start=starts, parser=None, lexer="basic")
    return Rules(lark.rules), {terminal.pattern.value: terminal.name for terminal in lark.terminals}


def parse(sentence: list[Token], start: str) -> Form:
    rules, terminals = _grammar()
    chart = Chart(rules, [terminals.get(token.kind, token.kind) for token in sentence])
    try:
        if derivation := chart.best(start):
            (form,) = _forms(derivation, sentence)
            assert isinstance(form, Form)
            return form
    except RecursionError:
        raise UnreadableText("This sentence nests its phrases too deeply. Define a word for one of them.") from None
    place = max(chart.expected)
    choices = [noun for name, noun in CLASS_NAMES.items() if name in chart.expected[place]]
    choices += sorted(f'"{word}"' for word, name in terminals.items() if name in chart.expected[place])
    listed = ", ".join(choices[:12]) + (" and more" if choices[12:] else "")
    end = Token("END", "", sentence[-1].end, sentence[-1].end + 1)
    raise Unparsed(f"What could stand there: {listed or 'the end of the sentence'}.", [*sentence, end][place])


def _forms(derivation: Derivation | int, sentence: list[Token]) -> Iterator[Form | Token]:
    """The forms of a derivation. A rule that has no frame passes its forms and tokens up to its parent."""
    if isinstance(derivation, int):
        yield sentence[derivation]
        return
    inside = [found for child in derivation.children for found in _forms(child, sentence)]
    tokens = [token for token in inside if isinstance(token, Token)]
    name = str(derivation.rule.alias or derivation.rule.origin.name)
    if name == "name":
        yield Form(name, Token("NAME", "", tokens[0].start, tokens[-1].end))
    elif name in FRAMES:
        yield build(name, tokens, [part for part in inside if isinstance(part, Form)])
    else:
        yield from inside
