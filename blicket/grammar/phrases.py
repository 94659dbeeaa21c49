"""The lexer's tables of function words and phrases, loaded from phrases.toml and english.lark."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from itertools import product
from typing import NamedTuple

RELATIONS = {"left", "right", "front", "behind", "above", "below", "near", "larger", "smaller"}
RELATIONS |= {"hidden", "hiding", "touching"}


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


@cache
def phrases() -> Phrases:
    folder = files("blicket.grammar")
    tables = tomllib.loads(folder.joinpath("phrases.toml").read_text("utf-8"))
    reserved, common = (
        {typed: plain.split() for plain, ways in tables[name].items() for typed in ways}
        for name in ("reserved", "common")
    )
    rules = re.sub("//.*", "", folder.joinpath("english.lark").read_text("utf-8"))
    words = [*re.findall('"([^"]+)"', rules), *tables["loose"]["words"], *RELATIONS]
    settings: dict[str, list[str]] = {" ".join(words): [] for words in product(*tables["setting"].values())}
    common = {word: word.split() for word in words} | settings | common
    longer = [typed.split() for typed in reserved | common]
    beginnings = {" ".join(words[:length]) for words in longer for length in range(1, len(words))}
    prepositions, verbs = (
        {typed: relation for relation, ways in tables[name].items() for typed in ways}
        for name in ("prepositions", "verbs")
    )
    return Phrases(reserved, common, tables["idle_after"], frozenset(beginnings), prepositions, verbs)


def kind_of(word: str) -> tuple[str, str]:
    """The kind and text of the token for a plain word."""
    if number := re.fullmatch(r"([0-9]{1,9})(st|nd|rd|th)?", word):
        return "ORDINAL" if number[2] else "NUMBER", str(int(number[1]))
    if word in RELATIONS:
        return "RELATION", word
    return "ATTRIBUTE" if word in ("size", "color") else word, word
