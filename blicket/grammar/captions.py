"""A description that is not composed: one phrase for the whole picture, and the things in it that can be checked."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import reduce
from itertools import groupby, takewhile
from typing import NamedTuple

from blicket.grammar import open_words
from blicket.grammar.names import edits, fold, plurals
from blicket.grammar.normalising import english
from blicket.grammar.open_words import ARTICLES, Entry, entry_of
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.tokens import MAX_NAME_PIECES, Token, error_at, phrases, plain
from blicket.grammar.vocabulary import OpenVocabulary, Role, Vocabulary

PHOTOS = r"(?:photo(?:graph)?|picture|image|pic)s?"
WORD = re.compile(r"[A-Z]+[-_]?\d[A-Z\d_-]*\b|[^\W_]+(?:['’][^\W_]+)?")
# A text encoder overlooks negations, choices and comparisons.
OVERLOOKED = re.compile(
    r"""n['’]t\b | -less\b | \b(?<!\ba\s)no\b | \b(at\s+(least|most) | (left|right|instead)\s+of | apart\s+from)\b
      | \bon\s+the\s+(left|right)\b
      | \b(not|non|none|nothing|never|without|except|excluding|lacking|missing(?=\s+\w)|neither|nor
          |isnt|arent|doesnt|dont|than|only|every|exactly|zero)\b""",
    re.IGNORECASE | re.VERBOSE,
)
CUT_OFF = (*ARTICLES, "and", "or", "but", "of", "than", "my", "our", "its")  # no description ends so
MOST_WORDS = 60  # the text encoder reads 64 tokens
LIKELIER = 5  # times as frequent as the next must a typo's correction be
FEW_NEIGHBOURS = 6  # letters, from which a typo's corrections are mostly forms of one word: "giraffs"
TWICE_MISSPELT = range(9, 16)  # letters of a word in which two slips are looked for
MOST_COUNTED = 3  # of a class. In a larger group the detector misses some.
ANY_THING = "thing"


class Checks(NamedTuple):
    """What a knowledge base can look for, apart from the phrase."""

    detected: Collection[str] = ()
    """The detector's classes."""
    kind_of: Callable[[str], str | None] = lambda _: None
    """For a word of the user's, a hypernym that a text encoder knows."""
    relations: Collection[str] = ()
    """Those that the user has taught."""


NO_CHECKS = Checks()


class _Word(NamedTuple):
    """One word, or a stored name of several."""

    said: str
    """As the text encoder is to read it. Empty if it cannot."""
    listed: Entry
    concept: str | None = None
    is_own: bool = False
    """Whether its meaning is the user's, and not its name's."""
    is_adjective: bool = False


class Captions:
    def __init__(self, vocabulary: Vocabulary, names: OpenVocabulary, checks: Checks) -> None:
        self._vocabulary, self._names, self._checks = vocabulary, names, checks

    def corrected(self, text: str) -> str:
        """Without its typos. One word alone stays as it is, since it may be a name that is yet to be taught."""
        if sum(not entry_of(word).is_function_word for word in WORD.findall(text)) < 2:
            return text
        for token in reversed([token for token in self._tokens(text) if token.kind == "UNKNOWN"]):
            text = text[: token.start] + (self._correction(token.text.lower()) or token.text) + text[token.end :]
        return text

    def program(self, text: str) -> Program:
        """That the whole picture fits the text, and holds the things that it names. Raises if a word would be lost."""
        text = re.sub(r"(?<=[^\W\d]{2})/(?=[^\W\d]{2})", " or ", text)
        tokens = [*self._tokens(text)]
        if unknown := next((token for token in tokens if token.kind == "UNKNOWN"), None):
            raise error_at(text, unknown, self._vocabulary.unknown_word(unknown.text))
        if overlooked := OVERLOOKED.search(text):
            advice = 'Say it more simply. Put what must not be there last, after "but no".'
            raise error_at(text, Token("", "", *overlooked.span()), "Cannot understand this search:", advice)
        if len(tokens) > MOST_WORDS:
            raise error_at(text, tokens[MOST_WORDS], f"A description may have at most {MOST_WORDS} words:")
        if not tokens or plain(tokens[-1].text) in CUT_OFF:
            raise error_at(text, Token("", "", len(text), len(text)), "This search is cut off:")
        words = [
            self._stored(token) if token.kind == "NOUN" else _Word(token.text, entry_of(token.text)) for token in tokens
        ]
        options = [self._option(text, option) for option in _options(text, words)]
        return reduce(lambda first, second: Program("Or", (first, second)), options)

    def _option(self, text: str, words: list[_Word]) -> Program:
        # The lexicon takes a word that it lacks only as a proper name.
        said = " ".join(word.said for word in words if word.said)
        phrase = WORD.sub(lambda word: word[0] if open_words.entry(word[0]) else word[0].capitalize(), said)
        name = self._names.name(phrase if open_words.is_caption(phrase) else _as_caption(phrase))
        if name is None:
            raise error_at(text, Token("", "", 0, len(text)), "No word of this search names what a picture can show:")
        truths = dict.fromkeys([_exists(name), *self._things(words)])
        return reduce(lambda first, second: Program("And", (first, second)), truths)

    def _things(self, words: list[_Word]) -> Iterator[Program]:
        """That the user's words and the detector's classes are there. Other names are missed too often."""
        for place, word in enumerate(words):
            before, following = words[:place][::-1], next(iter(words[place + 1 :]), _Word("", Entry("")))
            if not word.concept or (word.is_adjective and (following.is_adjective or following.concept)):
                continue  # an adjective goes with its noun
            adjectives = [*takewhile(lambda other: other.is_adjective, before)][::-1]
            number = _number(before[len(adjectives) :][:1])
            if word.is_own or any(other.is_own for other in adjectives):
                yield _exists(*(other.concept for other in (*adjectives, word)), least=number)
            elif word.is_adjective or any(_is_noun(other) for other in (*before[:1], following)):
                continue  # a toy car and a train station need show no car and no train
            elif detected := self._class_of(word.concept):
                yield _exists(detected, least=number if number <= MOST_COUNTED else 1)

    def _class_of(self, concept: str) -> str | None:
        """The detector's class that it is or falls under. That is found more surely: a person, and not a woman."""
        kinds = concept, *open_words.broader(concept)
        return next((kind for kind in kinds if kind in self._checks.detected), None)

    def _tokens(self, text: str) -> Iterator[Token]:
        """A stored concept is a NOUN here, whatever its class, and any other English is a WORD."""
        found = [*WORD.finditer(text)]
        while found:
            spans = [(found[0].start(), last.end()) for last in found[:MAX_NAME_PIECES]]
            if not self._vocabulary.begins(fold(found[0][0])):
                spans = spans[:1]
            start, end = next((span for span in spans[::-1] if self._concept(text[slice(*span)])), spans[0])
            said = text[start:end]
            is_english = self._is_english(said, is_first=not start or text.istitle())
            yield Token("NOUN" if self._concept(said) else "WORD" if is_english else "UNKNOWN", said, start, end)
            found = [later for later in found if later.start() >= end]

    def _concept(self, said: str) -> str | None:
        words = [word for word in self._vocabulary.matches(said) if word.role is Role.CONCEPT]
        if not words or entry_of(said).is_function_word:
            return None
        is_own = any(self._names.is_users(word.name) for word in words) or not open_words.word_class(said)
        return self._vocabulary.require(said) if is_own else words[0].name

    def _stored(self, token: Token) -> _Word:
        """The text encoder reads a word of the user's as its hypernym."""
        concept, listed = self._concept(token.text) or "", entry_of(token.text)
        is_adjective = bool({*self._vocabulary.attributes(concept)} - {"shape", "place"})
        is_visible = open_words.word_class(concept) is not None
        is_own, said = self._names.is_users(concept) or not is_visible, token.text if listed.flags else concept
        if is_own and is_adjective:
            said = said if is_visible else ""
        elif is_own:
            said = self._checks.kind_of(concept) or (concept if is_visible else ANY_THING)
            if not self._vocabulary.matches(token.text, inflect=False) and token.text.lower().endswith("s"):
                said = next(iter(plurals(said)), said)
        return _Word(said, listed, concept, is_own, is_adjective)

    def _is_english(self, word: str, is_first: bool) -> bool:
        """Numbers and proper names count. A part number is a name that must be taught."""
        if open_words.entry(word) or re.fullmatch(r"\d+(['’]?s|st|nd|rd|th|[ap]m)?", word.lower()):
            return True
        if word.istitle() and not is_first and len(word) >= open_words.REAL_WORD:
            return True
        is_run_together = word.isalpha() and " " in open_words.spoken(word)
        return plain(word) in phrases().common or plain(word) in english() or is_run_together

    def _correction(self, word: str) -> str | None:
        """The word that was plainly meant. A slip in a word of the user's is refused, with that word as advice."""
        if len(word) > open_words.LONGEST_JOINED or not word.isalpha():
            return None
        near = {*edits(word)}
        stored = (found.name for edit in near for found in self._vocabulary.matches(edit, inflect=False))
        if any(map(self._names.is_users, stored)):
            return None
        guesses, frequency = english().known(near), english().word_usage_frequency
        if not guesses and len(word) in TWICE_MISSPELT:
            guesses = english().candidates(word) or set()
        # The spelling dictionary has first names too.
        guesses = {guess for guess in guesses if entry_of(guess).parts_of_speech or entry_of(guess).is_function_word}
        guesses = {guess for guess in guesses if _letters(guess) == _letters(word)} or guesses
        first, second, *_ = *sorted(sorted(guesses), key=frequency, reverse=True), "", ""
        is_plain = frequency(first) >= LIKELIER * frequency(second) or len(word) >= FEW_NEIGHBOURS
        return first if first and is_plain else None


def is_about_the_picture(text: str) -> bool:
    """Whether it describes the photograph itself, as "blurry photos" does."""
    words = [*WORD.findall(plain(text)), ""]
    return any(
        re.fullmatch(PHOTOS, word) and before not in ARTICLES and entry_of(after).word_class != "noun"
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
    )


def _exists(*concepts: str | None, least: int = 1) -> Program:
    objects = reduce(lambda inner, concept: Program("Filter", (inner,), concept), concepts, SCENE)
    return (
        Program("AtLeast", (Program("Count", (objects,)),), str(least)) if least > 1 else Program("Exist", (objects,))
    )


def _number(words: list[_Word]) -> int:
    """How many things the words count, if they are a small number. Else 1."""
    typed = plain(" ".join(word.said for word in words))
    digits = "".join(phrases().common.get(typed, [typed]))
    return int(digits) if re.fullmatch("[2-9]", digits) else 1


def _options(text: str, words: list[_Word]) -> Iterator[list[_Word]]:
    """Each way to read "or": "a dog or a cat asleep" is a dog asleep, or a cat asleep."""
    said = [plain(word.said) for word in words]
    if "or" not in said:
        yield [word for word in words if plain(word.said) != "either"]
        return
    place = said.index("or")
    before, after = words[:place], words[place + 1 :]
    rest = after[1:] if said[place + 1] in ARTICLES else after
    if not before or not rest or "or" in said[place + 1 :]:
        raise error_at(text, Token("", "", 0, len(text)), 'A long search may have one "or", between two options:')
    if _tells_of_a_scene(before) and _tells_of_a_scene(rest):
        options = before, after
    elif before[-1].listed.word_class == rest[0].listed.word_class not in [w.listed.word_class for w in rest[1:2]]:
        options = [*before, *rest[1:]], [*before[:-1], *rest]
    else:
        raise error_at(text, Token("", "", 0, len(text)), 'Cannot tell what "or" joins. Write out both options:')
    for option in options:
        yield from _options(text, option)


def _tells_of_a_scene(words: list[_Word]) -> bool:
    said = [word.said for word in words if plain(word.said) not in (*ARTICLES, "either")]
    return open_words.is_caption(" ".join(said))


def _as_caption(phrase: str) -> str:
    """So that it is said of the whole picture, and not of one object."""
    return f"a {open_words.singular(phrase)}" if is_about_the_picture(phrase) else f"a photo of {phrase}"


def _letters(word: str) -> list[str]:
    """The same for two spellings that only swap or double a letter, which are the commonest slips."""
    return sorted(letter for letter, _ in groupby(word))


def _is_noun(word: _Word) -> bool:
    return word.listed.word_class == "noun" and not word.is_adjective
