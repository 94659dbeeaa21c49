"""Typing slips in the small words. A slip in a concept is never guessed at: it may be a word yet to be taught."""

import re
from collections.abc import Iterator
from functools import cache

from spellchecker import SpellChecker

from blicket.grammar.names import fold
from blicket.grammar.phrases import phrases
from blicket.grammar.tokens import Piece, Token, plain, tokenise
from blicket.grammar.vocabulary import Vocabulary, edits

LONGEST_CORRECTED = 20


def tokenise_corrected(text: str, pieces: list[Piece], vocabulary: Vocabulary) -> list[Token]:
    """Splits unknown words at hyphens, slashes and brackets, and then corrects typos in function words.

    A typo in a concept is never corrected: it may be a word that is yet to be taught.
    """
    tokens = tokenise(text, pieces, vocabulary)
    for correct in (_parts, _respelt):
        unread = (token for token in tokens if token.kind in ("UNKNOWN", "UNREADABLE"))
        unknown = {token.start for token in unread if fold(token.text) not in vocabulary.learned_relations()}
        if unknown:
            pieces = [
                part
                for piece in pieces
                for part in (correct(piece, vocabulary) if piece.start in unknown and piece.kind == "word" else [piece])
            ]
            tokens = tokenise(text, pieces, vocabulary)
    return tokens


def _parts(piece: Piece, vocabulary: Vocabulary) -> Iterator[Piece]:
    for part in re.finditer(r"(?<=\w)/(?=\w)|^[Nn]on(?=\w{3})|^[<>]=?(?=\d)|^-\d+|[^-‐-―/()\[\]*`<>\\]+", piece.text):
        yield Piece("or" if part[0] == "/" else part[0], "word", piece.start + part.start(), piece.start + part.end())


def _respelt(piece: Piece, vocabulary: Vocabulary) -> Iterator[Piece]:
    word = plain(piece.text)
    near = set(edits(word)) if len(word) <= LONGEST_CORRECTED else set()
    guesses = near & _small_words()
    if guesses and word not in _english() and not any(vocabulary.matches(edit, inflect=False) for edit in near):
        piece = piece._replace(text=max(sorted(guesses), key=_english().word_usage_frequency))
    yield piece


@cache
def _small_words() -> frozenset[str]:
    """But not those that add nothing, or an unknown word could vanish."""
    tables = phrases()
    meaningful = [typed for typed, words in (tables.reserved | tables.common).items() if words or " " in typed]
    return frozenset(word for typed in meaningful for word in typed.split() if len(word) > 1)


@cache
def _english() -> SpellChecker:
    return SpellChecker()
