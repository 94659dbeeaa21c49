"""Text to the tokens of english.lark, with the help of a vocabulary."""

import re
import unicodedata
from collections.abc import Iterator, Mapping

from lark import Token

from blicket.errors import BlicketError, point_at
from blicket.grammar.names import fold
from blicket.grammar.vocabulary import Role, Vocabulary

MAX_CHARACTERS = 10_000
MAX_SENTENCE_TOKENS = 150
MAX_NAME_PIECES = 12  # a longer name is written in quotes

PIECE = re.compile(
    r"""(?P<quoted>["“][^"“”]*["”] | ['‘][^'‘’]+['’](?!\w))
      | (?P<end>[.?!。？！]+)
      | (?P<word>(?:[^\s.?!。？！,;:"“”] | (?<=\d)[.,](?=\d))+)
      | \S""",
    re.VERBOSE,
)
# Kept out of new names, where they would turn "This is not red" into a word called "not red".
UNSUPPORTED = {"not", "no", "isn't", "aren't", "never", "also", "too", "but", "with", "without", "probably", "maybe"}
# American style closes a sentence inside the quotes: This is a "wug."
QUOTED_END = re.compile(r"""([.?!])(["”])(?=\s*$|\s+[A-Z])""")


def sentences(text: str, keywords: Mapping[str, str], vocabulary: Vocabulary) -> Iterator[list[Token]]:
    """Each sentence's tokens. Lazy, so that a sentence may use a name that the one before it introduced.

    `keywords` maps the grammar's own phrases to their terminals.
    """
    pieces = list(PIECE.finditer(text))
    sentence: list[Token] = []
    index = 0
    while index < len(pieces):
        length, terminal = _longest(text, pieces[index : index + MAX_NAME_PIECES], keywords, vocabulary)
        start, end = pieces[index].start(), pieces[index + length - 1].end()
        index += length
        if terminal == "END" and index < len(pieces) and _plain(pieces[index][0]) in ("it", "it's", "they"):
            terminal = keywords[";"]
        if terminal != "END":
            sentence.append(Token(terminal, text[start:end], start_pos=start, end_pos=end))
        elif sentence:
            yield sentence
            sentence = []
        if len(sentence) > MAX_SENTENCE_TOKENS:
            raise BlicketError(f"A sentence may have at most {MAX_SENTENCE_TOKENS} words. Split it in two.")
    if sentence:
        yield sentence


def unquoted(phrase: str) -> str:
    match = PIECE.fullmatch(phrase)
    return " ".join((phrase[1:-1] if match and match["quoted"] else phrase).split())


def _longest(
    text: str, pieces: list[re.Match[str]], keywords: Mapping[str, str], vocabulary: Vocabulary
) -> tuple[int, str]:
    """How many pieces the next token takes, and its terminal. The grammar wins a tie."""
    first = pieces[0]
    if first["end"]:
        return 1, "END"
    for length in range(len(pieces), 0, -1):
        phrase = unquoted(text[first.start() : pieces[length - 1].end()])
        if not first["quoted"] and _plain(phrase) in keywords:
            return length, keywords[_plain(phrase)]
        if words := vocabulary.matches(phrase):
            return length, "RELATION" if words[0].role is Role.RELATION else "WORD"
    nameable = first["quoted"] or (first["word"] and _plain(first[0]) not in UNSUPPORTED)
    return 1, "WORD" if nameable and fold(unquoted(first[0])) else "UNREADABLE"


def _plain(phrase: str) -> str:
    return phrase.lower().replace("’", "'")


def check_text(text: str) -> None:
    if not isinstance(text, str):
        raise BlicketError(f"Expected a sentence, not {type(text).__name__}. The text comes before the picture.")
    if len(text) > MAX_CHARACTERS:
        raise BlicketError(f"The text may have at most {MAX_CHARACTERS:,} characters.")
    for position, character in enumerate(text):
        if unicodedata.category(character) in ("Cc", "Cs") and not character.isspace():
            raise BlicketError(f"The text holds the unprintable {character!a}:\n{point_at(text[:position], position)}")
