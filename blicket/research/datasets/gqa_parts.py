"""Parts of GQA's base concepts, model-labelled. GQA has too few, and what lies inside a box is seldom a part of it."""

from collections.abc import Collection

WHOLES = {
    "arm": "boy girl man people woman",
    "brake": "bicycle motorcycle",
    "brim": "cap hat",
    "cartilage": "ear nose head face",
    "engine": "boat motorcycle",
    "eyelid": "eye face head boy girl man people woman",
    "frame": "bicycle motorcycle doorway painting picture window windows",
    "handle": "drawers purse umbrella bicycle motorcycle",
    "knee": "leg legs boy girl man people woman",
    "lettering": "letter logo number sign",
    "nail": "foot hand leg legs boy girl man people woman",
    "pane": "window windows",
    "petal": "flower flowers",
    "pocket": "jacket jeans pants purse shirt trunks",
    "rim": "bottle lid plate tire",
    "seam": "cap hat jacket jeans pants purse shirt shoes trunks umbrella",
    "seat": "bicycle boat chair motorcycle",
    "skin": "boy ear face foot girl hand head leg legs man mouth nose people woman",
    "sleeve": "jacket shirt",
    "stem": "bush flower flowers leaf leaves tree",
    "tooth": "mouth face head boy girl man people woman",
    "twig": "bush tree",
    "waistband": "jeans pants trunks",
}


def everyday_parts(words: Collection[str]) -> dict[str, dict[str, bool]]:
    """For each part, which of the words have it and which lack it."""
    return {part: {word: word in wholes.split() for word in words} for part, wholes in WHOLES.items()}
