"""Which names a text-image model can see, by a lexicon that research/lexicon.py derives from WordNet."""

import gzip
import re
import unicodedata
from bisect import bisect_left
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

from blicket.grammar.names import edits, fold, singulars

LEXICON = Path(__file__).parent / "lexicon" / "words.tsv.gz"
REAL_WORD = 5  # letters, from which an unlisted word beside an English noun is taken for a brand or for Latin
SHORTEST_JOINED, LONGEST_JOINED = 7, 40  # letters of a name whose words are run together
ARTICLES = ("a", "an", "the")
DOERS = {"animal", "person", "plant"}
PART_NUMBER = re.compile(r"[A-Z]+[-_ ]?\d[A-Z\d_-]*|[a-z]{1,3}[-_ ]?\d[a-z\d_-]{0,4}")
CLASS_NUMBER = re.compile(r"^(n\d{8}|\d{2,})[._-](?=[^\W\d])")  # as in "001.Black_footed_Albatross"

WordClass = Literal["noun", "adjective", "activity"]
CLASSES: dict[str, WordClass] = {"n": "noun", "a": "adjective", "g": "activity"}
PartOfSpeech = Literal["noun", "verb", "adjective", "adverb"]
PARTS: dict[str, PartOfSpeech] = {"N": "noun", "V": "verb", "J": "adjective", "R": "adverb"}


class Entry(NamedTuple):
    flags: str
    """First the key of its class, if it can be seen. Then p for a place, c for a common word, e for an everyday
    one, v for a verb, f for a function word, o for an adjective that is also a noun and s for an irregular plural.
    Then come WordNet's parts of speech in capitals, the commonest first, P for a verb's past, and U for a verb
    of thought, speech or the like, which relates no two things in a picture."""
    link: str = ""
    """The nearest everyday word that it is a kind of, or an irregular plural's singular."""
    gerund: str = ""
    """For any form of a verb, the one in -ing."""
    antonym: str = ""

    @property
    def word_class(self) -> WordClass | None:
        return CLASSES.get(self.flags[:1])

    @property
    def is_also_noun(self) -> bool:
        return "o" in self.flags

    @property
    def parts_of_speech(self) -> list[PartOfSpeech]:
        """The commonest first, whether or not the word can be seen. A function word has none."""
        return [PARTS[flag] for flag in self.flags if flag in PARTS]

    @property
    def is_function_word(self) -> bool:
        return "f" in self.flags

    @property
    def is_abstract_verb(self) -> bool:
        return "U" in self.flags

    @property
    def is_past(self) -> bool:
        return "P" in self.flags

    @property
    def is_verb(self) -> bool:
        return "v" in self.flags


def entry_of(word: str) -> Entry:
    """As `entry`, but an unlisted word gets an empty one."""
    return entry(word) or Entry("")


def word_class(name: str) -> WordClass | None:
    """None if a text-image model cannot see the name.

    In a name of several words, one that the lexicon lacks must be capitalised, or have at least `REAL_WORD` letters
    and stand beside an English noun.

    >>> [word_class(name) for name in ("Beagles", "striped", "surfing", "Alpro Soy Milk", "red wug", "AX-200")]
    ['noun', 'adjective', 'activity', 'noun', None, None]
    """
    if PART_NUMBER.fullmatch(name.strip()):
        return None
    words = _words(name)
    if (whole := entry(" ".join(words))) or not words[1:]:
        return whole.word_class if whole else None
    classes = [found.word_class for word in words if (found := entry(word)) and found.word_class]
    unlisted = [word for word in words if not entry(word) and word.isalpha()]
    if not classes or not all(word[0].isupper() or (len(word) >= REAL_WORD and "noun" in classes) for word in unlisted):
        return None
    return "adjective" if {*classes} == {"adjective"} and not unlisted and not is_caption(name) else "noun"


def spoken(name: str) -> str:
    """The name as plain lower-case English.

    >>> spoken("denseresidential"), spoken("Granny-Smith"), spoken("tomato_septoria_leaf_spot")
    ('dense residential', 'granny smith', 'tomato septoria leaf spot')
    """
    return re.sub(r"\b([a-z]) (?=(shirt|ray|neck|bone)s?\b)", r"\1-", " ".join(_words(name)).lower())


def singular(name: str) -> str:
    """The spoken name, with a plural noun at its end in the singular. A caption stays as it is."""
    said = spoken(name)
    *before, last = said.split(" ")
    if is_caption(said) or "of" in before or word_class(name) != "noun":
        return said
    if (lemma := _lemma(fold(said))) and lemma != fold(said):
        return spoken(lemma)
    return said if lemma else " ".join([*before, _lemma(last) or last])


def broader(name: str) -> list[str]:
    """What a noun's commonest visible sense is a kind of, the nearest first, up through the everyday words.

    >>> broader("beagles"), broader("pizza box")
    (['dog', 'animal'], ['box', 'container'])
    """
    if word_class(name) != "noun" or is_caption(name):
        return []
    head = _head(name)
    if not (found := entry(head)) or not (found.word_class == "noun" or found.is_also_noun):
        return []
    kinds = [head]
    while (found := entry(kinds[-1])) and found.link and found.link not in kinds:
        kinds.append(found.link)
    return kinds[1:] if head == fold(singular(name)) else kinds


def is_place(name: str) -> bool:
    """Whether the name is said of a whole picture, as a place, the weather, a sport and a caption are."""
    found = entry(_head(name))
    return word_class(name) is not None and (is_caption(name) or bool(found and "p" in found.flags))


def is_caption(name: str) -> bool:
    """Whether the name tells of a scene, with a verb or a small word: "people playing tennis", but not "cup of tea"."""
    words = _words(name)
    if not words[1:] or entry(" ".join(words)):
        return False
    listed = [entry_of(word) for word in words if word.lower() != "of"]
    if words[0].lower() in ARTICLES or any("f" in found.flags for found in listed[1:-1]):
        return True
    is_plural = [_lemma(fold(word)) != fold(word) for word in words if word.lower() != "of"]
    if listed and listed[0].word_class == "activity":  # "eating pizza", but one Warbling Vireo is the doer
        return is_plural[-1] or len(listed) != 2 or not DOERS.intersection(broader(words[-1]))
    if any(listed[n].is_verb and is_plural[n] != is_plural[n - 1] for n in range(1, len(listed) - 1)):
        return True  # "people fly kites"
    after_nouns = [after for before, after in pairwise(listed) if before.word_class == "noun"]
    return any(word.word_class == "activity" or (word.is_verb and not word.word_class) for word in after_nouns)


def entry(name: str) -> Entry | None:
    """The lexicon's entry for a word or a compound, in any case and number."""
    lemma = _lemma(fold(name))
    found = _listed(lemma) if lemma else None
    if found and found.is_also_noun and lemma != fold(name):  # "olives"
        return found._replace(flags="n" + found.flags[1:])
    return found


def is_common(word: str) -> bool:
    found = _listed(fold(word))
    return bool(found and "c" in found.flags)


def is_one_word(text: str) -> bool:
    """Whether a text with hyphens or digits is not to be read in parts, as "yo-yo" and "AX-200" are not."""
    found = None if text.lower().startswith("non") else entry(text)
    return bool(PART_NUMBER.fullmatch(text) or (found and found.word_class))


def near(word: str) -> list[str]:
    """The common words that can be seen and are one typing error away."""
    guesses = dict.fromkeys(edits(fold(word)) if len(word) <= LONGEST_JOINED else ())
    return [guess for guess in guesses if (found := _listed(guess)) and found.word_class and "c" in found.flags]


@lru_cache(4096)
def _lemma(key: str) -> str | None:
    """A plural goes to its singular even if it has a sense of its own, unless that is an everyday one: "glasses"."""
    own = _listed(key)
    if own and own.flags == "s":
        return own.link
    if own and ("f" in own.flags or "e" in own.flags):
        return key
    forms = {guess: found for guess in singulars(key) if len(guess) > 2 and (found := _listed(guess))}
    nouns = [guess for guess, found in forms.items() if found.word_class == "noun" or found.is_also_noun]
    if own and not key.endswith("men") and re.search("(ss|us|is|as|os)$", key):
        return key
    if nouns:
        return max(nouns, key=lambda noun: "c" in forms[noun].flags)
    return key if own else next((guess for guess, found in forms.items() if not found.word_class), None)


def _head(name: str) -> str:
    """The lemma of the longest listed ending, or of what comes before "of"."""
    words = fold(spoken(name)).split(" ")
    if "of" in words[1:] and not entry(" ".join(words)):
        words = words[: words.index("of", 1)]
    return next(filter(None, (_lemma(" ".join(words[start:])) for start in range(len(words)))), "")


@lru_cache(4096)
def _words(name: str) -> tuple[str, ...]:
    """Each in the case in which it was written."""
    text = CLASS_NUMBER.sub("", name.strip())
    text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    words: list[str] = []
    for word in re.findall(r"[^\W_]+(?:['’]s\b)?", text):
        for part in [word] if entry(word) else re.split("(?<=[a-z])(?=[A-Z])", word):
            words += [part] if entry(part) else _run_together(part.lower()) or [part]
    return tuple(words)


def _run_together(text: str) -> list[str]:
    """The fewest common words that spell the text, unless it is more likely a slip."""
    if not SHORTEST_JOINED <= len(text) <= LONGEST_JOINED:
        return []
    for cut in range(3, len(text) - 2):
        if entry(f"{text[:cut]} {text[cut:]}"):
            return [text[:cut], text[cut:]]
    splits: dict[int, list[str]] = {0: []}
    for end in range(3, len(text) + 1):
        ways = [[*words, text[start:end]] for start, words in splits.items() if _is_part(text[start:end])]
        if ways:
            splits[end] = min(ways, key=lambda words: (len(words), -min(map(len, words))))
    words = splits.get(len(text), [])
    return words if words and len(text) > 3.5 * len(words) and not near(text) else []


def _is_part(word: str) -> bool:
    found = entry(word) if len(word) > 2 else None
    return bool(found and found.word_class and "c" in found.flags)


def _listed(lemma: str) -> Entry | None:
    lines = _lines()
    found, *fields = lines[bisect_left(lines, lemma, hi=len(lines) - 1)].split("\t")
    return Entry(*fields or [""]) if found == lemma else None


@cache
def _lines() -> list[str]:
    """They are sorted, and searched as they are: a dictionary would take five times as long to make."""
    return gzip.decompress(LEXICON.read_bytes()).decode().split("\n")
