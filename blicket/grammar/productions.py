"""The English grammar as plain rules. Lark expands it, which takes a tenth of a second, so the result is cached."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

from blicket.common.lazy import lazy_imports
from blicket.common.user_cache import cached_bytes
from blicket.grammar.tokens import grammar_text

with lazy_imports(__name__):
    import lark

STARTS = ["question", "generic", "lesson", "definition", "relating"]
MOST_KEPT = 10  # grammars, of different releases


class Production(NamedTuple):
    """One alternative of a rule."""

    origin: str
    symbols: list[str]
    alias: str | None
    priority: int
    order: int
    """Its place among the rule's alternatives."""


def read_grammar() -> tuple[list[Production], dict[str, str]]:
    """The productions, and the name of the terminal for each function word."""
    text = grammar_text()
    key = text, Path(__file__).read_bytes()
    productions, terminals = json.loads(cached_bytes("grammars", key, partial(_expanded, text), MOST_KEPT))
    return [Production(*fields) for fields in productions], terminals


def _expanded(text: str) -> bytes:
    grammar = lark.Lark(text, start=STARTS, parser=None, lexer="basic")
    productions = [
        Production(
            rule.origin.name,
            [symbol.name for symbol in rule.expansion],
            rule.alias,
            rule.options.priority or 0,
            rule.order,
        )
        for rule in grammar.rules
    ]
    return json.dumps([productions, {terminal.pattern.value: terminal.name for terminal in grammar.terminals}]).encode()
