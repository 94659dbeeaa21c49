"""Parsing tokens into forms, with a chart parser over the rules of english.lark.

Lark's own Earley parser builds every parse before it picks one, and took 30 times as long on this grammar. This parser
keeps only the best parse for each rule and span, so its time is at worst cubic in the sentence's length. A word may
have several senses, of which the best parse takes one.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from blicket.errors import UnreadableText
from blicket.grammar.forms import FRAMES, Form, build
from blicket.grammar.productions import Production, read_grammar
from blicket.grammar.tokens import Token, error_at

CLASS_NAMES = {"NOUN": "a name", "RELATION": "a relation", "ATTRIBUTE": "an attribute", "NUMBER": "a number"}


class Sense(NamedTuple):
    """One reading of a sentence's tokens from `start` to `end`."""

    start: int
    end: int
    words: tuple[tuple[str, Token], ...]
    """What the grammar sees in their place: each terminal, with the token that a form would hold."""
    priority: int

    @staticmethod
    def of(start: int, end: int, token: Token, priority: int = 0) -> Sense:
        return Sense(start, end, ((token.kind, token),), priority)


class Derivation(NamedTuple):
    rule: Production
    children: tuple[Derivation | Token, ...]

    def tokens(self) -> Iterator[Token]:
        for child in self.children:
            yield from [child] if isinstance(child, Token) else child.tokens()


Children = tuple[Derivation | Token, ...]
Place = float
"""The number of tokens before it. Places between the words of one sense have a fraction."""
Lattice = Mapping[tuple[Place, str], list[tuple[Place, int, Token]]]
"""For a place and a terminal that may stand there: where it ends, its priority and its token."""


@dataclass
class _TrieNode:
    """A node in the trie of one rule's alternatives, so that a common prefix is parsed once."""

    complete: Production | None = None
    following: dict[str, _TrieNode] = field(default_factory=dict)


class Rules:
    def __init__(self, rules: Iterable[Production]) -> None:
        self.roots: defaultdict[str, _TrieNode] = defaultdict(_TrieNode)
        for rule in rules:
            symbols = rule.symbols
            if symbols[:1] == [rule.origin]:  # Lark expands x+ to left recursion; make it right recursion
                symbols = symbols[1:] + symbols[:1]
            prefix = self.roots[rule.origin]
            for symbol in symbols:
                prefix = prefix.following.setdefault(symbol, _TrieNode())
            prefix.complete = rule


class Chart:
    """A memoised top-down parser.

    Of two parses, the higher sum of priorities wins, then the earlier alternative, then the longer first part.
    """

    def __init__(self, rules: Rules, lattice: Lattice) -> None:
        self._roots, self._lattice = dict(rules.roots), lattice
        self._found: dict[tuple[str, Place], dict[Place, tuple[int, Derivation]]] = {}
        self.expected: defaultdict[Place, set[str]] = defaultdict(set)
        """For error messages: the terminals that were expected at each place that some partial parse reached."""

    def best(self, symbol: str, end: Place) -> Derivation | None:
        parses = self._parses(symbol, 0)
        self.expected[max(parses, default=0)].add("")
        return parses.get(end, (0, None))[1]

    def _parses(self, symbol: str, start: Place) -> dict[Place, tuple[int, Derivation]]:
        """The best parse of `symbol` from `start` to each possible end, with its priority."""
        if (symbol, start) in self._found:
            return self._found[symbol, start]
        best = self._found[symbol, start] = {}
        pending: list[tuple[_TrieNode, dict[Place, tuple[int, Children]]]] = [(self._roots[symbol], {start: (0, ())})]
        for prefix, reached in pending:
            if rule := prefix.complete:
                for end, (score, children) in reached.items():
                    score += rule.priority
                    if end not in best or (score, -rule.order) > (best[end][0], -best[end][1].rule.order):
                        best[end] = score, Derivation(rule, children)
            for wanted, longer in prefix.following.items():
                further: dict[Place, tuple[int, Children]] = {}
                for place, (score, children) in reached.items():
                    if wanted in self._roots:
                        for end, (more, child) in self._parses(wanted, place).items():
                            if end not in further or score + more >= further[end][0]:
                                further[end] = score + more, (*children, child)
                    elif (place, wanted) in self._lattice:
                        for end, more, token in self._lattice[place, wanted]:
                            if end not in further or score + more >= further[end][0]:
                                further[end] = score + more, (*children, token)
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
    productions, terminals = read_grammar()
    return Rules(productions), terminals


def parse(sentence: list[Token], start: str, senses: Sequence[Sense] = ()) -> Form:
    return form_of(derive(sentence, start, senses))


def form_of(derivation: Derivation) -> Form:
    (form,) = (found for found in _forms(derivation) if isinstance(found, Form))
    return form


def derive(sentence: list[Token], start: str, senses: Sequence[Sense] = ()) -> Derivation:
    """Without `senses`, each token has just its own."""
    rules, terminals = _grammar()
    senses = senses or [Sense.of(place, place + 1, token) for place, token in enumerate(sentence)]
    chart = Chart(rules, _lattice(senses, terminals))
    try:
        if derivation := chart.best(start, len(sentence)):
            return derivation
    except RecursionError:
        raise UnreadableText("This sentence nests its phrases too deeply. Define a word for one of them.") from None
    place = max(chart.expected)
    choices = [noun for name, noun in CLASS_NAMES.items() if name in chart.expected[place]]
    choices += sorted(f'"{word}"' for word, name in terminals.items() if name in chart.expected[place])
    listed = ", ".join(choices[:12]) + (" and more" if choices[12:] else "")
    end = Token("END", "", sentence[-1].end, sentence[-1].end + 1)
    raise Unparsed(f"What could stand there: {listed or 'the end of the sentence'}.", [*sentence, end][int(place)])


def _lattice(senses: Sequence[Sense], terminals: Mapping[str, str]) -> Lattice:
    lattice = defaultdict(list)
    for number, (start, end, words, priority) in enumerate(senses):
        inner = (start + (number + step / len(words)) / len(senses) for step in range(1, len(words)))
        for (first, last), (kind, token) in zip(pairwise([start, *inner, end]), words, strict=True):
            lattice[first, terminals.get(kind, kind)].append((last, priority if last == end else 0, token))
    return dict(lattice)


def _forms(derivation: Derivation | Token) -> Iterator[Form | Token]:
    """The forms of a derivation. A rule that has no frame passes its forms and tokens up to its parent."""
    if isinstance(derivation, Token):
        yield derivation
        return
    inside = [found for child in derivation.children for found in _forms(child)]
    tokens = [token for token in inside if isinstance(token, Token)]
    name = derivation.rule.alias or derivation.rule.origin
    if name == "name":
        yield Form(name, Token("NAME", "", tokens[0].start, tokens[-1].end))
    elif name in FRAMES:
        yield build(name, tokens, [part for part in inside if isinstance(part, Form)])
    else:
        yield from inside
