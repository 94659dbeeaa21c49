"""Tokens to forms, by english.lark."""

from collections.abc import Iterator
from functools import cache

from lark import Lark

from blicket.errors import UnreadableText
from blicket.grammar.chart import Chart, Derivation, Rules
from blicket.grammar.forms import FRAMES, Form, build
from blicket.grammar.tokens import Token, error_at

CLASSES = {"NOUN": "a name", "RELATION": "a relation", "ATTRIBUTE": "an attribute", "NUMBER": "a number"}


class Unparsed(UnreadableText):
    """The grammar has no reading. `token` is where the longest partial reading stopped."""

    def __init__(self, message: str, token: Token | None = None, text: str | None = None) -> None:
        super().__init__(message, text, token.start if token else None)
        self._token = token or Token("END", "", 0, 0)

    @property
    def token(self) -> Token:
        return self._token

    def explained(self, text: str, subject: str, hint: str) -> "Unparsed":
        message = error_at(text, self.token, f"Cannot understand this {subject}:", f"{self} {hint}")
        return Unparsed(str(message), self.token, text)


@cache
def _grammar() -> tuple[Rules, dict[str, str]]:
    """The rules, and the terminal of each small word."""
    starts = ["question", "generic", "lesson", "definition", "relating"]
    lark = Lark.open_from_package("blicket.grammar", "english.lark", start=starts, parser=None, lexer="basic")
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
    choices = [noun for name, noun in CLASSES.items() if name in chart.expected[place]]
    choices += sorted(f'"{word}"' for word, name in terminals.items() if name in chart.expected[place])
    listed = ", ".join(choices[:12]) + (" and more" if choices[12:] else "")
    end = Token("END", "", sentence[-1].end, sentence[-1].end + 1)
    raise Unparsed(f"What could stand there: {listed or 'the end of the sentence'}.", [*sentence, end][place])


def _forms(derivation: Derivation | int, sentence: list[Token]) -> Iterator[Form | Token]:
    """A rule that is no form hands up what it is made of."""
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
