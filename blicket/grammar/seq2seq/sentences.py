"""The network's input. It sees each token's kind, and never a concept's spelling."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from blicket.grammar.forms import ATTRIBUTE, CONCEPT, LESSON, QUESTION, Form, Kind
from blicket.grammar.tokens import RELATIONS, Token

REFUSED = Form("refused")
"""The parse of a sentence that no form can express."""


class Sentence(NamedTuple):
    kind: Kind
    tokens: tuple[Token, ...]


def question_sentence(tokens: Sequence[Token]) -> Sentence:
    return Sentence(QUESTION, tuple(tokens))


def lesson_sentence(tokens: Sequence[Token]) -> Sentence:
    """Join a run of content words that includes an unknown one into one new name, as the grammar does.

    A known plural or attribute ends the phrase before the name: "We call red cubes wugs".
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


def token_feature(token: Token) -> str:
    """A second input beside the kind, where syntax depends on the word: "larger" goes with "than", for one."""
    if token.kind == "SHAPE":
        return "several" if token.text.lower().endswith("s") else ""
    is_visible = (token.kind == "RELATION" and token.text in RELATIONS) or (token.kind, token.text) == ("NUMBER", "1")
    return token.text if is_visible else ""
