"""The lexer: text to tokens, using a vocabulary. Both parsers read tokens, so neither sees a concept's spelling."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

from blicket.errors import BlicketError, UnknownWord, UnreadableText, point_at
from blicket.grammar.names import IRREGULAR_PLURALS, fold
from blicket.grammar.vocabulary import Role, Vocabulary, Word

GRAMMARS = ("english.lark", "lessons.lark")
RELATIONS = {"left", "right", "front", "behind", "above", "below", "near", "larger", "smaller"}
RELATIONS |= {"hidden", "hiding", "touching"}

MAX_CHARACTERS = 10_000
MAX_SENTENCE_TOKENS = 150
MAX_NAME_PIECES = 12  # a longer name is written in quotes

PIECE = re.compile(
    r"""(?P<quoted>["“][^"“”]*["”] | ['‘][^'‘’]+['’](?!\w))
      | (?P<end>[.?!。？！…]+)
      | (?P<word>[Nn]on(?=-\w) | (?:[^\s.?!。？！…,;:"“”] | (?<=\d)[.,](?=\d))+)
      | \S""",
    re.VERBOSE,
)
# Kept out of new names, where they would turn "This is not red" into a word called "not red".
UNSUPPORTED = {"not", "no", "isn't", "aren't", "never", "also", "too", "but", "with", "without", "probably", "maybe"}
# American style closes a sentence inside the quotes: This is a "wug."
QUOTED_END = re.compile(r"""([.?!])(["”])(?=\s*$|\s+[A-Z])""")
PLURAL_ENDING = rf"([^']s|{'|'.join(IRREGULAR_PLURALS.values())})$"
POSSESSIVE = re.compile(r"[^'].*('s|s')|((wo)?m[ae]n|child(ren)?|people)s")
BRITISH = {"colour": "color", "grey": "gray", "aluminium": "aluminum", "metre": "meter", "fibre": "fiber"}


class Phrases(NamedTuple):
    """`reserved` and `common` map what people type to the grammar's plain words. No name may be a reserved phrase."""

    reserved: dict[str, list[str]]
    common: dict[str, list[str]]
    idle_after: dict[str, list[str]]
    """For each filler word, the kinds of token after which it is dropped."""
    beginnings: frozenset[str]
    """All proper prefixes of the phrases, so that the search for the longest one can stop early."""
    prepositions: dict[str, str]
    verbs: dict[str, str]
    """`prepositions` and `verbs` map a word to the learned relation that it may stand for."""
    loose: frozenset[str]
    senses: dict[str, str]
    open_senses: dict[str, str]
    beyond: dict[str, str]
    """These three have a regular expression for each meaning."""


def grammar_text() -> str:
    return "\n".join(files("blicket.grammar").joinpath(name).read_text("utf-8") for name in GRAMMARS)


@cache
def phrases() -> Phrases:
    tables = tomllib.loads(files("blicket.grammar").joinpath("phrases.toml").read_text("utf-8"))
    reserved, common = (
        {typed: plain.split() for plain, ways in tables[name].items() for typed in ways}
        for name in ("reserved", "common")
    )
    rules = re.sub("//.*", "", grammar_text())
    words = [*re.findall('"([^"]+)"', rules), *tables["loose"]["words"], *RELATIONS]
    settings: dict[str, list[str]] = {" ".join(words): [] for words in product(*tables["setting"].values())}
    common = {word: word.split() for word in words} | settings | common
    longer = [typed.split() for typed in reserved | common]
    beginnings = {" ".join(words[:length]) for words in longer for length in range(1, len(words))}
    prepositions, verbs = (
        {typed: relation for relation, ways in tables[name].items() for typed in ways}
        for name in ("prepositions", "verbs")
    )
    loose = frozenset(tables["loose"]["words"])
    patterns = (
        {meant: "|".join(ways).replace(" ", r"\s+") for meant, ways in tables[name].items()}
        for name in ("senses", "open_senses", "beyond")
    )
    return Phrases(reserved, common, tables["idle_after"], frozenset(beginnings), prepositions, verbs, loose, *patterns)


def kind_of(word: str) -> tuple[str, str]:
    """The kind and text of the token for a plain word."""
    if number := re.fullmatch(r"([0-9]{1,9})(st|nd|rd|th)?", word):
        return "ORDINAL" if number[2] else "NUMBER", str(int(number[1]))
    if word in RELATIONS:
        return "RELATION", word
    return "ATTRIBUTE" if word in ("size", "color") else word, word


class Token(NamedTuple):
    kind: str
    """A terminal of english.lark: a function word in its plain form, or a word class in capitals, such as NOUN."""
    text: str
    """What to look up in the vocabulary, or a number."""
    start: int
    end: int


class Piece(NamedTuple):
    """A raw word, quoted name or punctuation mark. One token may span several pieces."""

    text: str
    kind: str | None
    """The name of the group of PIECE that matched."""
    start: int
    end: int


def split(text: str, start: int = 0) -> list[Piece]:
    return [
        Piece(match[0], match.lastgroup, start + match.start(), start + match.end()) for match in PIECE.finditer(text)
    ]


def sentences(text: str, vocabulary: Vocabulary) -> Iterator[list[Piece]]:
    """Split the text into sentences.

    This is lazy, because one sentence may introduce a name with a full stop in it, which the next one uses. A full stop
    before "it" becomes a semicolon, so that the pronoun stays in one sentence with its antecedent.
    """
    pieces = split(text)
    sentence: list[Piece] = []
    index = 0
    while index < len(pieces):
        ahead = pieces[index : index + MAX_NAME_PIECES]
        if ahead[0].kind != "end":
            stops = any(piece.kind == "end" for piece in ahead)
            length, _ = (stops and _known_word(text, ahead, vocabulary, shortest=2)) or (1, None)
            sentence += ahead[:length]
            index += length
            continue
        index += 1
        if ahead[1:] and plain(ahead[1].text) in ("it", "it's", "they"):
            sentence.append(ahead[0]._replace(text=";"))
        elif sentence:
            yield sentence
            sentence = []
    if sentence:
        yield sentence


def tokenise(text: str, pieces: list[Piece], vocabulary: Vocabulary, common: bool = True) -> list[Token]:
    """Tokenise by the longest phrase that the grammar or the vocabulary knows.

    If `common` is false, only the grammar's reserved phrases count, which leaves its other words free for names.
    """
    tokens: list[Token] = []
    index = 0
    while index < len(pieces):
        ahead = pieces[index : index + MAX_NAME_PIECES]
        length, words, reserved = _function_phrase(ahead, common)
        # A known name wins a tie with a common phrase, but must be longer than a reserved one.
        shortest = length + 1 if reserved else max(length, 1)
        known = _known_word(text, ahead, vocabulary, shortest)
        if not (known or length) and common and tokens and _is_filler(ahead[0], tokens[-1]):
            length = 1
        elif known or not length:
            length, token = known or (1, _unknown(ahead[0]))
            tokens.append(token)
        else:
            tokens += [Token(*kind_of(word), ahead[0].start, ahead[length - 1].end) for word in words]
        index += length
        if len(tokens) > MAX_SENTENCE_TOKENS:
            problem = f"A sentence may have at most {MAX_SENTENCE_TOKENS} words. Split it in two."
            raise UnreadableText(problem, text, ahead[0].start)
    return tokens


def _function_phrase(pieces: list[Piece], common: bool) -> tuple[int, list[str], bool]:
    """The longest phrase of the grammar that begins here: its length, its plain words, and if it is reserved."""
    tables, typed = phrases(), ""
    found: tuple[int, list[str], bool] = (0, [], False)
    for length, piece in enumerate(pieces, 1):
        typed = f"{typed} {plain(piece.text)}".lstrip()
        if typed in tables.reserved:
            found = length, tables.reserved[typed], True
        elif common and typed in tables.common:
            found = length, tables.common[typed], False
        elif common and kind_of(typed)[0] in ("NUMBER", "ORDINAL"):
            found = length, [typed], False
        if typed not in tables.beginnings:
            break
    return found


def _is_filler(piece: Piece, before: Token) -> bool:
    return before.kind in phrases().idle_after.get(plain(piece.text), ())


def _known_word(text: str, pieces: list[Piece], vocabulary: Vocabulary, shortest: int) -> tuple[int, Token] | None:
    for length in range(len(pieces) if _may_begin_longer_name(pieces, vocabulary) else 1, shortest - 1, -1):
        start, end = pieces[0].start, pieces[length - 1].end
        written = unquoted(text[start:end]) if length > 1 else unquoted(pieces[0].text)
        for phrase in dict.fromkeys([written, _american(written)]):
            if words := vocabulary.matches(phrase):
                return length, Token(_word_class(phrase, words, vocabulary), phrase, start, end)
    return None


def _may_begin_longer_name(pieces: list[Piece], vocabulary: Vocabulary) -> bool:
    """Whether a name of several pieces may begin with the first. This check avoids most lookups."""
    if len(pieces) > 1 and pieces[1].start == pieces[0].end:
        return True
    word = fold(_american(pieces[0].text)).partition(" ")[0]
    return any(
        vocabulary.begins(first)
        for first in {fold(pieces[0].text).partition(" ")[0], word.removesuffix("s"), word, f"{word}s"}
    )


def _word_class(phrase: str, words: list[Word], vocabulary: Vocabulary) -> str:
    """The token kind of a known word. An attribute's values are adjectives, except that shapes are nouns."""
    name, role = words[0]
    if role is not Role.CONCEPT:
        return "SHAPE" if name == "shape" else role.name
    if not vocabulary.matches(phrase, inflect=False) and re.search(PLURAL_ENDING, plain(phrase)):
        return "PLURAL"
    return "ADJECTIVE" if any(set(vocabulary.attributes(word.name)) - {"shape"} for word in words) else "NOUN"


def _unknown(piece: Piece) -> Token:
    phrase = unquoted(piece.text)
    nameable = piece.kind == "quoted" or (piece.kind == "word" and plain(phrase) not in UNSUPPORTED)
    return Token("UNKNOWN" if nameable and fold(phrase) else "UNREADABLE", phrase, piece.start, piece.end)


def is_possessive(text: str, token: Token) -> bool:
    written = plain(text[token.start : token.end])
    return token.kind in ("NOUN", "PLURAL", "ATTRIBUTE", "thing", "things") and bool(POSSESSIVE.fullmatch(written))


def _american(phrase: str) -> str:
    return re.sub("|".join(BRITISH), lambda match: BRITISH[match[0].lower()], phrase, flags=re.IGNORECASE | re.ASCII)


def unquoted(phrase: str) -> str:
    match = PIECE.fullmatch(phrase)
    return " ".join((phrase[1:-1] if match and match["quoted"] else phrase).split())


def plain(phrase: str) -> str:
    return re.sub("[’‘`´]", "'", phrase.lower())


def check_text(text: str) -> None:
    if not isinstance(text, str):
        raise BlicketError(f"Expected a sentence, not {type(text).__name__}. The text comes before the picture.")
    if len(text) > MAX_CHARACTERS:
        raise UnreadableText(f"The text may have at most {MAX_CHARACTERS:,} characters.")
    for position, character in enumerate(text):
        if unicodedata.category(character) in ("Cc", "Cs") and not character.isspace():
            place = point_at(text[:position], position)
            raise UnreadableText(f"The text holds the unprintable {character!a}:\n{place}", text, position)


def note_on_left_out(text: str, left_out: Iterable[Piece]) -> list[str]:
    """Neighbouring words are quoted together, as they were typed."""
    spans: list[tuple[int, int]] = []
    for piece in sorted(left_out, key=lambda piece: piece.start):
        if piece.text.strip(",;"):
            start, end = piece.start, max(piece.end, typed.end() if (typed := PIECE.match(text, piece.start)) else 0)
            if spans and not text[spans[-1][1] : start].strip():
                start = spans.pop()[0]
            spans.append((start, end))
    listed = ", ".join(dict.fromkeys(f'"{text[start:end]}"' for start, end in spans))
    return [f"Left out: {listed}."] if spans else []


def error_at(text: str, token: Token, problem: str | BlicketError, advice: str = "") -> UnreadableText:
    """An error that shows the token's place in the text. An `UnknownWord` keeps its kind and fields."""
    message = f"{problem}\n{point_at(text, token.start, token.end - token.start)}\n{advice}".strip()
    if isinstance(problem, UnknownWord):
        return UnknownWord(message, problem.word, problem.nearest, text, token.start)
    return UnreadableText(message, text, token.start)
