"""Rewriting a sentence's tokens into those that the grammar reads: typos, idioms, lists and learned relations."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import dropwhile

from spellchecker import SpellChecker

from blicket.grammar.forms import CONCEPT
from blicket.grammar.names import edits, fold
from blicket.grammar.open_words import is_one_word
from blicket.grammar.tokens import Piece, Token, phrases, plain, tokenise
from blicket.grammar.vocabulary import Vocabulary

LONGEST_CORRECTED = 20

ARTICLES = ("a", "the")
DETERMINERS = (*ARTICLES, "this", "these", "that", "any", "all", "both", "other", "sole", "non", "NUMBER", "ORDINAL")
NOUNS = (*CONCEPT, "thing", "things", "UNKNOWN")
PRONOUNS = ("it", "they", "anything")


def tokenise_corrected(text: str, pieces: list[Piece], vocabulary: Vocabulary) -> list[Token]:
    """Splits unknown words at hyphens, slashes and brackets, and then corrects typos in function words.

    A typo in a concept is never corrected: it may be a word that is yet to be taught.
    """
    tokens = tokenise(text, pieces, vocabulary)
    for correct in (_split_piece, _corrected):
        unread = [token for token in tokens if token.kind in ("UNKNOWN", "UNREADABLE")]
        if unread and vocabulary.open_vocabulary():
            unread = [token for token in unread if not is_one_word(token.text)]
        unknown = {token.start for token in unread if fold(token.text) not in vocabulary.learned_relations()}
        if unknown:
            pieces = [
                part
                for piece in pieces
                for part in (correct(piece, vocabulary) if piece.start in unknown and piece.kind == "word" else [piece])
            ]
            tokens = tokenise(text, pieces, vocabulary)
    return tokens


def _split_piece(piece: Piece, vocabulary: Vocabulary) -> Iterator[Piece]:
    for part in re.finditer(r"(?<=\w)/(?=\w)|^[Nn]on(?=\w{3})|^[<>]=?(?=\d)|^-\d+|[^-‐-―/()\[\]*`<>\\]+", piece.text):
        yield Piece("or" if part[0] == "/" else part[0], "word", piece.start + part.start(), piece.start + part.end())


def _corrected(piece: Piece, vocabulary: Vocabulary) -> Iterator[Piece]:
    word = plain(piece.text)
    near = set(edits(word)) if len(word) <= LONGEST_CORRECTED else set()
    guesses = near & _function_words()
    if guesses and word not in english() and not any(vocabulary.matches(edit, inflect=False) for edit in near):
        piece = piece._replace(text=max(sorted(guesses), key=english().word_usage_frequency))
    yield piece


@cache
def _function_words() -> frozenset[str]:
    """The words that a typo may be corrected to. Filler words are left out, or an unknown word could be dropped."""
    tables = phrases()
    meaningful = [typed for typed, words in (tables.reserved | tables.common).items() if words or " " in typed]
    return frozenset(word for typed in meaningful for word in typed.split() if len(word) > 1)


@cache
def english() -> SpellChecker:
    return SpellChecker()


def without_idioms(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """Replaces the phrases whose meaning depends on the words around them. The tokens still have their commas."""
    tokens = _without_tag(tokens)
    plain: list[Token] = []
    while tokens:
        length, words = next(_idioms(plain, tokens, vocabulary), (1, tokens[:1]))
        plain, tokens = plain + words, tokens[length:]
    return plain


def _idioms(before: list[Token], ahead: list[Token], vocabulary: Vocabulary) -> Iterator[tuple[int, list[Token]]]:
    """If an idiom begins here, yield its length in tokens and the plain tokens that replace it."""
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
    """Drop a question tag: "The cube is red, isn't it?" becomes "The cube is red?"."""
    if {"what", "which", "how", "there"} & {*_kinds(tokens)} or not {"is", "are"} & {*_kinds(tokens[:-3])}:
        return tokens
    match tokens:
        case [*said, Token(","), Token("RELATION", "right")] | [*said, Token("is" | "are"), Token("it" | "they")]:
            return said
        case [*said, Token("is" | "are"), Token("not"), Token("it" | "they")]:
            return said
    return tokens


def _attribute(value: Token, vocabulary: Vocabulary) -> list[Token]:
    """A token for the attribute that the word is a value of, or none unless there is exactly one."""
    attributes = vocabulary.attributes(vocabulary.resolve(value.text))
    return [value._replace(kind="ATTRIBUTE", text=attributes[0])] if len(attributes) == 1 else []


def _words(place: Token, words: str) -> list[Token]:
    return [place._replace(kind=word, text=word) for word in words.split()]


def _kinds(tokens: list[Token]) -> list[str]:
    return [token.kind for token in tokens]


def without_commas(tokens: list[Token], vocabulary: Vocabulary) -> list[Token]:
    """Replace a list's commas with its conjunction: "red, blue or green" becomes "red or blue or green".

    People often leave commas out, so one is required only where nothing else shows that the words are a list.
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
    """If the token ends an item of a list, the "and" or "or" that follows the next item."""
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


def with_learned_relations(tokens: Sequence[Token], vocabulary: Vocabulary) -> list[Token]:
    """Turn the words for a model's learned relations into RELATION tokens: "a cup on the table", "wearing a hat".

    Most of these words have other uses ("on the left", "made of") or could be a new name, so callers try this only if
    the sentence has no other reading.
    """
    tables, learned = phrases(), vocabulary.learned_relations()
    rewritten: list[Token] = []
    for place, token in enumerate(tokens):
        word, ahead = fold(token.text), [after.kind for after in tokens[place + 1 :]]
        relation = tables.verbs.get(word) or tables.prepositions.get(word, word)
        if relation not in learned or not _is_used_as_relation(token, rewritten[-1].kind if rewritten else "", ahead):
            rewritten.append(token)
            continue
        if word in tables.verbs:
            rewritten = _with_is(rewritten, token)
        if not ahead:
            rewritten = _asking_for_the_object(rewritten)
        rewritten.append(token._replace(kind="RELATION", text=relation))
        if ahead and ahead[0] in CONCEPT and ahead != ["ADJECTIVE"]:
            rewritten.append(token._replace(kind="a", text="a"))  # "wearing jeans" does not presume just one pair
    return rewritten


def is_phrasal(token: Token) -> bool:
    """Whether it is a taught relation of several words: "perched on"."""
    return token.kind == "RELATION" and " " in fold(token.text)


def _is_used_as_relation(token: Token, before: str, ahead: list[str]) -> bool:
    """Whether the token relates two things. `before` and `ahead` are the kinds of the tokens around it."""
    if token.kind == "UNKNOWN" or is_phrasal(token):
        return before not in ARTICLES
    if token.kind not in (*phrases().verbs, *phrases().prepositions) or before in ("RELATION", "ATTRIBUTE", "SHAPE"):
        return False
    if token.kind == "of" and before not in CONCEPT:
        return False
    return _names_a_thing(ahead) if ahead else token.kind not in phrases().verbs


def _names_a_thing(kinds: list[str]) -> bool:
    """Whether the tokens begin a phrase for an object, as "the table" does, and "the left" or "a red color" not."""
    kinds = [*dropwhile(DETERMINERS.__contains__, kinds)]
    first, *rest = (kinds[2:] if kinds[:2] == ["most", "RELATION"] else kinds) or [""]
    following = next(dropwhile(CONCEPT.__contains__, rest), "")
    return first in PRONOUNS or (first in NOUNS and following not in ("ATTRIBUTE", "SHAPE"))


def _asking_for_the_object(before: list[Token]) -> list[Token]:
    """Rewrite "What is the man holding?" so that it asks for the thing held, and not for what the man is."""
    match before:
        case [Token("what") as what, Token("is" | "are"), *_]:
            return [what, what._replace(kind="thing", text="thing"), *before[1:]]
        case [Token("what" | "which") as what, Token("kind"), Token("of"), *rest]:
            return [what, *rest]
    return before


def _with_is(before: list[Token], verb: Token) -> list[Token]:
    """ "Does he wear" becomes "is he wearing", and "that wears" becomes "that is wearing"."""
    auxiliaries = [place for place, token in enumerate(before) if token.kind == "does"]
    if not auxiliaries or before[-1].kind in ("that", "which"):
        return [*before, verb._replace(kind="is", text="is")]
    return [token._replace(kind="is", text="is") if n == auxiliaries[-1] else token for n, token in enumerate(before)]
