"""The attributes and relations that a model which knows names can be asked for, from open_phrases.toml."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from blicket.grammar import open_words

REVERSED = " reversed"
ENDS = {"above": "top", "below": "bottom"}  # what those halves of a picture are called in an answer
CONTACT = ("touching",)


class Tables(NamedTuple):
    attributes: dict[str, list[str]]
    """Each one's values. The `settings` are among them."""
    settings: frozenset[str]
    """The attributes of a whole picture."""
    kinds: dict[str, list[str]]
    spellings: dict[str, str]
    prepositions: dict[str, tuple[str, ...]]
    """For each, the relations of which one must hold. Likewise `verbs`."""
    verbs: dict[str, tuple[str, ...]]
    colours: frozenset[str]
    placing: frozenset[str]
    transitive: frozenset[str]
    unseen: frozenset[str]
    objects: dict[str, str]


class OpenRelation(NamedTuple):
    """How a verb or a preposition is recognised.

    The two things must be placed as it needs, and for most verbs the first must also look as if it is doing that. So
    two verbs with the same placing are told apart only weakly.
    """

    placed: tuple[str, ...]
    """The two things are in one of these relations."""
    activity: str | None = None
    """The first of them looks as if it is doing this."""
    is_reversed: bool = False


@cache
def tables() -> Tables:
    read = tomllib.loads(files("blicket.grammar").joinpath("open_phrases.toml").read_text("utf-8"))
    attributes, settings, kinds, lists = (
        {key: [word.strip() for word in words.split(",")] for key, words in read[name].items()}
        for name in ("attributes", "settings", "kinds", "lists")
    )
    spellings, prepositions, verbs = (
        {typed: key for key, ways in read[name].items() for typed in ways}
        for name in ("spellings", "prepositions", "verbs")
    )
    return Tables(
        attributes | settings,
        frozenset(settings),
        kinds,
        spellings,
        {typed: tuple(key.split()) for typed, key in (spellings | prepositions).items()},
        {typed: tuple(key.split()) for typed, key in verbs.items()},
        frozenset(lists["colours"]),
        frozenset(lists["placing"]),
        frozenset(lists["transitive"]),
        frozenset(lists["unseen"]),
        read["objects"],
    )


def converse(relation: str) -> str:
    """The name of the converse, for a relation that has no word for it."""
    return relation.removesuffix(REVERSED) if relation.endswith(REVERSED) else relation + REVERSED


def open_relation(name: str) -> OpenRelation | None:
    """None unless the name is a preposition, or a participle of an English verb with any preposition.

    >>> open_relation("jumping over")
    OpenRelation(placed=('above',), activity='jumping', is_reversed=False)
    """
    known, own = tables(), name.removesuffix(REVERSED)
    if own in known.prepositions:
        return OpenRelation(known.prepositions[own], None, own != name)
    verb, _, preposition = own.partition(" ")
    listed = open_words.entry_of(verb)
    if {verb, listed.gerund} & known.unseen:
        return None
    placed = known.verbs.get(own)
    if listed.is_abstract_verb and not (placed or preposition or verb in known.placing | known.transitive):
        return None
    if not placed and preposition and (verb == listed.gerund or listed.is_past):
        placed = known.prepositions.get(preposition)
    elif not placed and verb == listed.gerund:
        placed = CONTACT
    has_looks = listed.word_class == "activity" and verb not in known.placing
    return OpenRelation(placed, verb if has_looks else None, own != name) if placed else None
