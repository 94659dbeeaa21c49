"""What the network reads. It sees each token's kind, and never how a concept is spelt."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from blicket.grammar.forms import ATTRIBUTE, CONCEPT, LESSON, QUESTION, Form, Kind
from blicket.grammar.phrases import RELATIONS
from blicket.grammar.tokens import Token

REFUSED = Form("refused")
"""The reading of a sentence that says nothing that a form can."""


class Sentence(NamedTuple):
    kind: Kind
    tokens: tuple[Token, ...]


def question_sentence(tokens: Sequence[Token]) -> Sentence:
    return Sentence(QUESTION, tuple(tokens))


def lesson_sentence(tokens: Sequence[Token]) -> Sentence:
    """A run of words with an unknown one in it is one new name, as it is for the grammar.

    But a known plural or attribute ends a phrase before it: "We call red cubes wugs".
    """
    joined: list[Token] = []
    for _, group in groupby(tokens, lambda token: token.kind in (*CONCEPT, *ATTRIBUTE, "UNKNOWN")):
        run = list(group)
        kinds = [token.kind for token in run]
        if "UNKNOWN" in kinds:
            ends = [n for n, kind in enumerate(kinds[: kinds.index("UNKNOWN")], 1) if kind in ("PLURAL", *ATTRIBUTE)]
            phrase, name = run[: max(ends, default=0)], run[max(ends, default=0) :]
            run = [*phrase, Token("UNKNOWN", " ".join(token.text for token in name), name[0].start, name[-1].end)]
        joined += run
    return Sentence(LESSON, tuple(joined))


def detail(token: Token) -> str:
    """What else the grammar of a sentence depends on: "larger" goes with "than", and "one" may be a pronoun."""
    if token.kind == "SHAPE":
        return "several" if token.text.lower().endswith("s") else ""
    is_told = (token.kind == "RELATION" and token.text in RELATIONS) or (token.kind, token.text) == ("NUMBER", "1")
    return token.text if is_told else ""
