"""Commas. People leave them out, so they count only where they tell that words are a list."""

from blicket.grammar.forms import CONCEPT
from blicket.grammar.tokens import Token
from blicket.grammar.vocabulary import Vocabulary


def without_commas(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """ "Red, blue or green" becomes "red or blue or green"."""
    kept: list[Token] = []  # from the end
    comma = False
    for index, token in reversed([*enumerate(tokens)]):
        if token.kind == ",":
            comma = True
            continue
        following = [word for word in kept[:-5:-1] if word.kind != "a"]
        if token.kind in CONCEPT and [word.kind for word in following[:2]] in ([token.kind, "or"], [token.kind, "and"]):
            if token.kind == "ADJECTIVE":
                listed = (comma and following[1].kind == "or") or _are_rivals(token, kept[-1], vocabulary)
            else:  # but not "Are the things behind the cubes balls or cones?"
                listed = comma or (kept[-1].kind == "PLURAL" and all(word.kind != "the" for word in tokens[:index]))
            if listed:
                kept.append(following[1]._replace(start=token.end, end=kept[-1].start))
        kept.append(token)
        comma = False
    return kept[::-1]


def _are_rivals(first: Token, second: Token, vocabulary: Vocabulary) -> bool:
    ours, theirs = (
        {attribute for word in vocabulary.matches(token.text) for attribute in vocabulary.attributes(word.name)}
        for token in (first, second)
    )
    return not ours.isdisjoint(theirs)
