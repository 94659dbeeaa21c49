"""When two spellings are one name."""

import re
import unicodedata

IRREGULAR_PLURALS = {
    "child": "children",
    "foot": "feet",
    "goose": "geese",
    "man": "men",
    "mouse": "mice",
    "person": "people",
    "tooth": "teeth",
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


def fold(name: str) -> str:
    """A name without its case, separators and apostrophes. Knowledge bases store this, so it is fixed.

    >>> fold("White_eyed_Vireo"), fold("Wilson’s  Warbler")
    ('white eyed vireo', 'wilsons warbler')
    """
    text = re.sub("['’]", "", unicodedata.normalize("NFKC", name).casefold())
    return re.sub(r"[\s_\-‐-―]+", " ", text).strip()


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
