"""Turns of phrase that depend on the words around them, put in plainer ones. Each keeps its place in the text."""

from collections.abc import Iterator

from blicket.grammar.tokens import Token
from blicket.grammar.vocabulary import Vocabulary


def without_idioms(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """Replaces the phrases whose meaning depends on the words around them. The tokens still have their commas."""
    tokens = _without_tag(tokens)
    plain: list[Token] = []
    while tokens:
        length, words = next(_idioms(plain, tokens, vocabulary), (1, tokens[:1]))
        plain, tokens = plain + words, tokens[length:]
    return plain


def _idioms(before: list[Token], ahead: list[Token], vocabulary: Vocabulary) -> Iterator[tuple[int, list[Token]]]:
    """How many tokens an idiom takes, and the plain ones for it."""
    match ahead:
        case [Token("how") as how, Token("ADJECTIVE") as value, *_]:  # how shiny
            yield from ((2, [*_words(how, "what"), name]) for name in _attribute(value, vocabulary))
        case [Token("as") as first, Token("ADJECTIVE") as value, Token("as"), *_]:  # as big as
            yield from ((2, [*_words(first, "the same"), name]) for name in _attribute(value, vocabulary))
        case [Token("RELATION", "above" | "below") as word, Token("NUMBER"), *_] if _kinds(before)[1:] == ["there"]:
            yield 1, _words(word, "more than" if word.text == "above" else "fewer than")  # are there over two
        case [Token("are" | "is"), Token("RELATION", "left") as left] if "remove" in _kinds(before):
            yield 2, _words(left, "remain")


def _without_tag(tokens: list[Token]) -> list[Token]:
    """ "The cube is red, isn't it?" asks no more than "The cube is red?"."""
    if {"what", "which", "how", "there"} & {*_kinds(tokens)} or not {"is", "are"} & {*_kinds(tokens[:-3])}:
        return tokens
    match tokens:
        case [*said, Token(","), Token("RELATION", "right")] | [*said, Token("is" | "are"), Token("it" | "they")]:
            return said
        case [*said, Token("is" | "are"), Token("not"), Token("it" | "they")]:
            return said
    return tokens


def _attribute(value: Token, vocabulary: Vocabulary) -> list[Token]:
    """The one that it is a value of, if there is just one."""
    attributes = vocabulary.attributes(vocabulary.require(value.text))
    return [value._replace(kind="ATTRIBUTE", text=attributes[0])] if len(attributes) == 1 else []


def _words(place: Token, words: str) -> list[Token]:
    return [place._replace(kind=word, text=word) for word in words.split()]


def _kinds(tokens: list[Token]) -> list[str]:
    return [token.kind for token in tokens]
