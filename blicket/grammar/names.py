"""When two spellings are one name."""

import re
import unicodedata
from functools import lru_cache

MAX_OWNER_PLACE = 3  # a possessive stands among a name's first words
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
    ("f", "ves", r".+"),
    ("fe", "ves", r".+"),
    *((singular, plural, r".*") for singular, plural in IRREGULAR_PLURALS.items()),
]


@lru_cache(4096)
def fold(name: str) -> str:
    """A name without its case, separators and apostrophes. Knowledge bases store this, so it is fixed.

    >>> fold("White_eyed_Vireo"), fold("Wilson’s  Warbler")
    ('white eyed vireo', 'wilsons warbler')
    """
    text = re.sub("['’]", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"[\s_\-‐-―]+", " ", text).strip()


def respellings(key: str) -> list[str]:
    """Other keys that a folded name may go by, the closest first: the other number, and a possessive more or less.

    >>> "wilson warbler" in respellings("wilsons warblers")
    True
    """
    *before, last = key.split(" ")
    owners = [before] + [
        [*before[:i], owner, *before[i + 1 :]]
        for i, word in enumerate(before[:MAX_OWNER_PLACE])
        for owner in (word.removesuffix("s"), f"{word}s")
        if owner != word and len(word) > 2
    ]
    endings = [last, *singulars(last), *plurals(last)]
    return [" ".join([*words, ending]) for words in owners for ending in endings][1:]


def singulars(name: str) -> list[str]:
    """What `name` could be the plural of. Wrong guesses do no harm: a vocabulary does not hold them."""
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
