"""The starter vocabulary of `photos`: the table in everyday.toml, checked against WordNet."""

import tomllib
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from blicket.errors import BlicketError
from blicket.grammar.names import singulars
from blicket.ontology.facts import Relation
from blicket.research.lexicon_wordnet import Synset, WordNet

TABLE = Path(__file__).with_suffix(".toml")
UNCHECKED = "*"


@dataclass(frozen=True)
class Everyday:
    words: dict[str, list[str]]
    """Each word's synonyms."""
    facts: list[tuple[str, Relation, str]]
    classes: dict[str, str]
    """The word for each of the detector's classes."""
    phrases: dict[str, str]
    """What to tell the text encoder, for the words whose name alone is ambiguous."""
    settings: dict[str, Any]
    """To be added to the model's."""
    adjectives: set[str]
    places: set[str]
    """The nouns that are said of a whole picture."""
    senses: dict[str, list[Synset]]
    """Those of a noun's senses in WordNet that bear out its kinds and synonyms."""


def everyday_words(wordnet: Path | WordNet) -> Everyday:
    """`wordnet` is the folder of WordNet's database files."""
    table = tomllib.loads(TABLE.read_text("utf-8"))
    reader = _Reader(wordnet if isinstance(wordnet, WordNet) else WordNet(wordnet))
    reader.add(table["things"])
    places, adjectives = {*reader.add(table["places"]), "room"}, {*reader.add(table["adjectives"], nouns=False)}
    facts = []
    for hypernym, kinds in table["kinds"].items():
        facts += [(kind, Relation.KIND_OF, hypernym) for kind in reader.add(kinds, hypernym)]
    places |= {kind for kind, _, hypernym in facts if hypernym in places}
    nouns = {*reader.words} - adjectives
    for entry, values in table["attributes"].items():
        (attribute,) = reader.add(entry, nouns=False)
        facts += [(value, Relation.VALUE_OF, attribute) for value in reader.add(values, nouns=False)]
    adjectives |= {value for value, relation, _ in facts if relation is Relation.VALUE_OF} - nouns
    if reader.doubts:
        raise BlicketError(f"WordNet does not bear out these entries of {TABLE.name}: {'; '.join(reader.doubts)}.")

    named = {label: word for word, synonyms in reader.words.items() for label in (word, *synonyms)} | table["nouns"]
    named |= table["detector"]["words"]
    classes = {
        name: next(named[label] for label in (name, *singulars(name)) if label in named)
        for name in _entries(table["detector"]["classes"])
    }
    settings = {"nouns": table["nouns"]}
    return Everyday(reader.words, facts, classes, table["phrases"], settings, adjectives, places, dict(reader.senses))


class _Reader:
    """Collects the table's words, the senses that bear out their links, and the links that none does."""

    def __init__(self, wordnet: WordNet) -> None:
        self._wordnet = wordnet
        self.words: dict[str, list[str]] = {}
        self.senses: defaultdict[str, list[Synset]] = defaultdict(list)
        self.doubts: list[str] = []

    def add(self, entries: str, hypernym: str | None = None, nouns: bool = True) -> list[str]:
        added = []
        for entry in _entries(entries):
            first, *synonyms = entry.split("/")
            word = first.removesuffix(UNCHECKED)
            self.words.setdefault(word, []).extend(synonym.removesuffix(UNCHECKED) for synonym in synonyms)
            if hypernym and first == word:
                self._check_kind(word, hypernym)
            for synonym in synonyms:
                if not synonym.endswith(UNCHECKED):
                    self._check_synonym(word, synonym, nouns)
            added.append(word)
        return added

    def _check_kind(self, kind: str, hypernym: str) -> None:
        wanted = self._wordnet.senses_in_any_number(hypernym)
        for sense in self._wordnet.senses_in_any_number(kind):
            if reached := [above for above in self._wordnet.lineage(sense)[1:] if above in wanted]:
                self.senses[kind].append(sense)
                self.senses[hypernym].append(reached[0])
                return
        self.doubts.append(f"{kind} is a kind of {hypernym}")

    def _check_synonym(self, word: str, synonym: str, is_noun: bool) -> None:
        ours, theirs = map(self._wordnet.senses_in_any_number, (word, synonym))
        shared = [sense for sense in ours if sense in theirs]
        adjectives = self._wordnet.index["adj"]
        if shared and is_noun:
            self.senses[word].append(shared[0])
        elif not shared and not {*adjectives.get(word, ())} & {*adjectives.get(synonym, ())}:
            self.doubts.append(f"{synonym} is a synonym of {word}")


def _entries(listed: str) -> list[str]:
    return [entry.strip() for entry in listed.split(",")]
