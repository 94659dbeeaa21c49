"""Commas. People leave them out, so they count only where nothing else tells that words are a list."""

from itertools import dropwhile

from blicket.grammar.tokens import Token
from blicket.grammar.vocabulary import Vocabulary


def without_commas(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """ "Red, blue or green" becomes "red or blue or green".

    People leave commas out, so they count only where nothing else shows that words are a list.
    """
    kept: list[Token] = []
    for index, token in reversed([*enumerate(tokens)]):
        if token.kind != ",":
            comma = any(after.kind == "," for after in tokens[index + 1 : index + 2])
            if conjunction := _conjunction(tokens[:index], token, comma, kept, vocabulary):
                kept.insert(0, conjunction._replace(start=token.end, end=kept[0].start))
            kept.insert(0, token)
    return kept


def _conjunction(
    before: list[Token], token: Token, comma: bool, after: list[Token], vocabulary: Vocabulary
) -> Token | None:
    """The one that follows the next item, if the token ends an item of the same list."""
    skipped = () if token.kind == "ADJECTIVE" else ("a", "ADJECTIVE")
    match token, [*dropwhile(lambda word: word.kind in skipped, after)]:
        case Token("ADJECTIVE"), [Token("ADJECTIVE") as item, Token("or" | "and") as word, *_]:
            return word if (comma and word.kind == "or") or _share_an_attribute(token, item, vocabulary) else None
        case Token("NOUN" | "thing"), [Token("NOUN" | "thing"), Token("or" | "and") as word, *_] if comma:
            return word
        case Token("PLURAL" | "things"), [Token("PLURAL" | "things"), Token("or" | "and") as word, *_]:
            # Not in "Are the things behind the cubes balls or cones?"
            kinds = [earlier.kind for earlier in before]
            return word if comma or "there" in kinds or "are" not in kinds[:1] else None
    return None


def _share_an_attribute(first: Token, second: Token, vocabulary: Vocabulary) -> bool:
    ours, theirs = (
        {attribute for word in vocabulary.matches(token.text) for attribute in vocabulary.attributes(word.name)}
        for token in (first, second)
    )
    return not ours.isdisjoint(theirs)
