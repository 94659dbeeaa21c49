"""Normalising names, so that spellings which differ in case, punctuation or number find the same word."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_lowercase

MAX_POSSESSIVE_INDEX = 3  # a possessive is looked for only among a name's first words
SHORT_WORD = 4  # words up to this length get fewer corrections, since so many are one letter apart
IRREGULAR_PLURALS = {
    "child": "children",
    "foot": "feet",
    "goose": "geese",
    "man": "men",
    "mouse": "mice",
    "person": "people",
    "tooth": "teeth",
    "torus": "tori",
}
# (singular ending, plural ending, what may stand before them), the likeliest first.
ENDINGS = [
    ("y", "ies", r".*[^aeiou]"),
    ("", "es", r".*(ss|x|ch|sh)"),
    ("", "s", r".*[^s ]"),
    ("", "es", r".*[osz]"),
    ("z", "zzes", r".*[aeiou]"),
    ("f", "ves", r".+"),
    ("fe", "ves", r".+"),
    *((singular, plural, r".*") for singular, plural in IRREGULAR_PLURALS.items()),
]


@lru_cache(4096)
def fold(name: str) -> str:
    """A name without its case, separators and apostrophes. Knowledge bases store the result, so it must not change.

    >>> fold("White_eyed_Vireo"), fold("Wilson’s  Warbler")
    ('white eyed vireo', 'wilsons warbler')
    """
    text = re.sub("['’]", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"[\s_\-‐-―]+", " ", text).strip()


def respellings(key: str) -> list[str]:
    """Variants of a folded name, the closest first: singular or plural, and with or without a possessive "s".

    >>> "wilson warbler" in respellings("wilsons warblers")
    True
    """
    *before, last = key.split(" ")
    prefixes = [before] + [
        [*before[:i], variant, *before[i + 1 :]]
        for i, word in enumerate(before[:MAX_POSSESSIVE_INDEX])
        for variant in (word.removesuffix("s"), f"{word}s")
        if variant != word and len(word) > 2
    ]
    endings = [last, *singulars(last), *plurals(last)]
    return [" ".join([*words, ending]) for words in prefixes for ending in endings][1:]


def singulars(name: str) -> list[str]:
    """The possible singulars of `name`. A wrong guess is harmless, since no vocabulary holds it."""
    return [
        stem + singular for singular, plural, before in ENDINGS if (stem := _stem(name, plural, before)) is not None
    ]


def plurals(name: str) -> list[str]:
    return [
        stem + plural for singular, plural, before in ENDINGS if (stem := _stem(name, singular, before)) is not None
    ]


def _stem(name: str, ending: str, before: str) -> str | None:
    stem = name.removesuffix(ending)
    return stem if name.endswith(ending) and re.fullmatch(before, stem) else None


def edits(word: str) -> Iterator[str]:
    """The spellings that are one typing error away."""
    for index in range(len(word) + 1):
        head, tail = word[:index], word[index:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        yield from (head + letter + tail for letter in ascii_lowercase)
        if len(word) > SHORT_WORD or head[-1:] == tail[:1]:
            yield head + tail[1:]
        if len(word) > SHORT_WORD:
            yield from (head + letter + tail[1:] for letter in ascii_lowercase)
