"""The words that sentences and programs may use. They are data: no parser has any built in."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from enum import Enum
from typing import NamedTuple

from blicket.errors import BlicketError, UnknownWord
from blicket.grammar import open_phrases, open_words
from blicket.grammar.names import fold, respellings, singulars

MAX_CHOICES = 40  # listed in the error about an ambiguous name


class Role(Enum):
    CONCEPT = "concept"  # holds of an object: red, vireo
    ATTRIBUTE = "attribute"  # has concepts as its values: color
    RELATION = "relation"  # holds of two objects: left
    # No word of a vocabulary has these roles, but an operation's argument may.
    ANY = "word"
    NUMBER = "whole number"
    CONSTANT = "any number"
    METACONCEPT = "metaconcept"
    PROPOSITION = "proposition"  # a rule's head that has no places

    @property
    def with_article(self) -> str:
        return f"{'an' if self is Role.ATTRIBUTE else 'a'} {self.value}"


class Word(NamedTuple):
    name: str
    """The main name, or the IRI where two concepts share that name."""
    role: Role


class OpenVocabulary(ABC):
    """What a text-image model adds to a vocabulary: any name that it can see."""

    @abstractmethod
    def name(self, phrase: str) -> str | None:
        """The phrase in the singular and in lower case, or None if the model cannot see it."""

    @abstractmethod
    def noun(self, adjective: str) -> str | None:
        """The word that a stored adjective's spelling stands for as a noun: "orange fruit" for "orange"."""

    @abstractmethod
    def is_users(self, name: str) -> bool:
        """Whether the user gave a stored word a meaning, which its name may not tell."""


class Vocabulary(ABC):
    @abstractmethod
    def labelled(self, key: str) -> list[tuple[str, Word]]:
        """The labels that fold to `key`, each with its word."""

    @abstractmethod
    def labels(self) -> Iterable[str]: ...

    def labels_near(self, key: str) -> list[str]:
        """In a vocabulary too large to compare in full, the labels likeliest to resemble `key`. Else empty."""
        return []

    def described(self, name: str) -> str:
        """A description that tells the word from others with the same label."""
        return name

    def identified(self, iri: str) -> Word | None:
        """The word with this IRI, if any."""
        return None

    def begins(self, word: str) -> bool:
        """Whether a folded label of several words may begin with this word. True is always safe, only slower."""
        return True

    def learned_relations(self) -> Mapping[str, str | None]:
        """The model's own relations, each with its converse if it has one.

        They have no labels, so their names stay free for the user: "holding" can be a concept too.
        """
        return {}

    def converse(self, relation: str) -> str | None:
        """Of a learned relation, or of a verb or a preposition that the model knows by name."""
        if relation in self.learned_relations():
            return self.learned_relations()[relation]
        return open_phrases.converse(relation) if self._is_open(relation, Role.RELATION) else None

    def relation_forms(self) -> Mapping[str, str]:
        """Other forms of relations' names, each with the relation: "guarding" for "guards"."""
        return {}

    def named_relations(self) -> Iterable[str]:
        """The relations that have labels."""
        return ()

    def other_heads(self) -> Mapping[str, int]:
        """The heads of rules that are no concepts and no relations, each with its number of places."""
        return {}

    def kinds(self, name: str) -> int:
        """How many of a noun's kinds can be recognised, as far as that is known."""
        return 0

    def is_fallback_relation(self, relation: str) -> bool:
        """Whether a concept may take this relation's name, which then means the relation only where one must stand."""
        return False

    def open_vocabulary(self) -> OpenVocabulary | None:
        """None if only the vocabulary's own words can be used."""
        return None

    @abstractmethod
    def attributes(self, name: str) -> list[str]:
        """The attributes of which a word is a value."""

    def matches(self, phrase: str, inflect: bool = True) -> list[Word]:
        """The words that fit best: by IRI or exact label, else by folded label, else by a respelling."""
        if ":" in phrase and (word := self.identified(phrase)):
            return [word]
        key = fold(phrase)
        found = self.labelled(key)
        found = [entry for entry in found if entry[0] == phrase] or found
        if not found and inflect:
            found = next(filter(None, map(self.labelled, respellings(key))), [])
        return list(dict.fromkeys(word for _, word in found))

    def find(self, phrase: str, inflect: bool = True, role: Role = Role.ANY) -> Word | None:
        """The `role` chooses for a name that has several, as a scene's quantity that is a concept too."""
        words = self.matches(phrase, inflect)
        if len({word.name for word in words}) == 1:
            return next((word for word in words if word.role is role), words[0])
        if len(words) > 1:
            choices = " or ".join(f'"{word.name}"' for word in words[:2])
            if len(words) > 2:
                choices += " or another of these"
            lines = "".join(f'\n  "{word.name}": {self.described(word.name)}' for word in words[:MAX_CHOICES])
            raise BlicketError(
                f'"{phrase}" names {len(words)} concepts. Choose one by writing {choices}. '
                f"To settle it for good, give one another name with `blicket rename`.{lines}"
            )
        return words[0] if words else None

    def singular(self, name: str) -> str:
        """The singular, if it is a known noun: "leg" for "legs", but not the material "glass" for "glasses"."""
        words = (word for guess in singulars(name) for word in self.matches(guess, inflect=False))
        return next((word.name for word in words if word.role is Role.CONCEPT and not self.attributes(word.name)), name)

    def require(self, phrase: str, role: Role = Role.ANY) -> str:
        """The name of the word that `phrase` stands for."""
        if role is Role.RELATION and self.is_fallback_relation(fold(phrase)):
            return fold(phrase)
        word = self.find(phrase, role=role)
        if (role is Role.RELATION or (role is Role.ANY and word is None)) and fold(phrase) in self.learned_relations():
            return fold(phrase)
        if word is None:
            raise self.unknown_word(phrase)
        if role not in (Role.ANY, word.role):
            raise BlicketError(f'"{word.name}" is {word.role.with_article}, but {role.with_article} belongs here.')
        return word.name

    def resolve(self, phrase: str, role: Role = Role.ANY) -> str:
        """As `require`, but it may also be a name that the model can see. No such name goes before a word."""
        if role is Role.RELATION:
            phrase = self.relation_forms().get(fold(phrase), phrase)
        if self._is_open(fold(phrase), role) and all(word.role is not role for word in self.matches(phrase)):
            return fold(phrase)
        names = self.open_vocabulary() if role in (Role.CONCEPT, Role.ANY) else None
        if names is None or self.matches(phrase) or (role is Role.ANY and fold(phrase) in self.learned_relations()):
            return self.require(phrase, role)
        if (name := names.name(phrase)) is None:
            raise self.unknown_word(phrase)
        return self.require(name, role) if self.matches(name) else name

    def _is_open(self, name: str, role: Role) -> bool:
        is_attribute = role is Role.ATTRIBUTE and name in open_phrases.tables().attributes
        is_relation = role is Role.RELATION and open_phrases.open_relation(name) is not None
        is_option = role is Role.ANY and name in open_phrases.ENDS.values() and not self.matches(name)
        return (is_attribute or is_relation or is_option) and self.open_vocabulary() is not None

    def noun_named(self, text: str, beside: Iterable[str] = ()) -> str:
        """The word for a name that has no sentence around it, such as a folder's, if it has two senses. Else `text`.

        "Oranges" is the fruit. So is "orange", unless most of the other names `beside` it are adjectives.
        """
        names, words = self.open_vocabulary(), self.matches(text)
        if not (names and words and (noun := names.noun(words[0].name))):
            return text
        others = [open_words.word_class(other) for other in beside if fold(other) != fold(text)]
        is_adjective = self.matches(text, inflect=False) and 2 * others.count("adjective") > len(others)
        return text if is_adjective else noun

    def nearest(self, phrase: str, context: str | None = None) -> list[str]:
        """The labels that are spelled most like it. `context` is a longer phrase that may be the intended name."""
        texts = dict.fromkeys(map(fold, (context or phrase, phrase)))
        near = [label for text in texts for label in self.labels_near(text)]
        labels = {fold(label): label for label in near or self.labels()}
        guesses = dict.fromkeys(key for text in texts for key in get_close_matches(text, labels))
        nearest = [labels[key] for key in guesses]
        slips = open_words.near(phrase) if self.open_vocabulary() else []
        return [*dict.fromkeys([*(word for word in nearest if word in slips), *slips[:2], *nearest])][:3]

    def unknown_word(self, phrase: str, context: str | None = None) -> UnknownWord:
        for head, places in self.other_heads().items():
            if head in (fold(phrase), *singulars(fold(phrase))) or (context and fold(phrase) in head.split()):
                return UnknownWord(_no_word(head, places), phrase)
        if context and self.open_vocabulary() and open_words.word_class(phrase):  # a verb or a degree, in a sentence
            return UnknownWord(
                f'Unknown word "{phrase}" for this use. Its name alone tells what a thing is, is like or does.',
                phrase,
            )
        if self.open_vocabulary() and open_words.word_class(phrase):
            return UnknownWord(
                f'Unknown word "{phrase}" here. Nothing is stored of it: only its name is known.', phrase
            )
        if self.open_vocabulary() and open_words.entry(phrase):  # it is English, and no slip
            return UnknownWord(f'Unknown word "{phrase}". It names nothing that the model can see by itself.', phrase)
        nearest = self.nearest(phrase, context)
        listed = ", ".join(f'"{label}"' for label in nearest)
        advice = f"The nearest known words are {listed}." if nearest else "No known word is like it: teach it first."
        return UnknownWord(f'Unknown word "{phrase}". {advice}', phrase, nearest)


def _no_word(head: str, places: int) -> str:
    if not places:
        return (
            f'"{head}" is a proposition: its head has no places, so it describes no object. '
            f'Ask "Is it {head}?", or Holds({head.replace(" ", "_")}).'
        )
    why = f"it has {places} places" if places > 2 else "a place of it holds numbers or names"
    return (
        f'"{head}" is a helper, which only other rules can use: {why}. '
        "A question can use a head that has one or two places, all for objects."
    )


class Lexicon(Vocabulary):
    """Words held in memory, on top of another vocabulary if one is given."""

    def __init__(self, base: Vocabulary | None = None) -> None:
        self._base = base
        self._entries: defaultdict[str, list[tuple[str, Word]]] = defaultdict(list)
        self._attributes: dict[str, list[str]] = {}
        self._first_words: set[str] = set()
        self._relations: list[str] = []
        self._learned: dict[str, str | None] = {}

    def add(self, name: str, role: Role, synonyms: Iterable[str] = (), attributes: Iterable[str] = ()) -> None:
        self._attributes[name] = list(attributes)
        if role is Role.RELATION:
            self._relations.append(name)
        for label in (name, *synonyms):
            self._entries[fold(label)].append((label, Word(name, role)))
            first, _, rest = fold(label).partition(" ")
            if rest:
                self._first_words.add(first)

    def add_learned(self, relations: Iterable[str], converses: Mapping[str, str]) -> None:
        self._learned |= {**dict.fromkeys(relations), **converses, **{other: one for one, other in converses.items()}}

    def learned_relations(self) -> Mapping[str, str | None]:
        return self._learned or (self._base.learned_relations() if self._base else {})

    def relation_forms(self) -> Mapping[str, str]:
        return self._base.relation_forms() if self._base else {}

    def named_relations(self) -> Iterable[str]:
        return [*self._relations, *(self._base.named_relations() if self._base else ())]

    def other_heads(self) -> Mapping[str, int]:
        return self._base.other_heads() if self._base else {}

    def kinds(self, name: str) -> int:
        return self._base.kinds(name) if self._base else 0

    def is_fallback_relation(self, relation: str) -> bool:
        return bool(self._base and self._base.is_fallback_relation(relation))

    def open_vocabulary(self) -> OpenVocabulary | None:
        return self._base.open_vocabulary() if self._base else None

    def begins(self, word: str) -> bool:
        return word in self._first_words or bool(self._base and self._base.begins(word))

    def labelled(self, key: str) -> list[tuple[str, Word]]:
        return self._entries.get(key) or (self._base.labelled(key) if self._base else [])

    def identified(self, iri: str) -> Word | None:
        return self._base.identified(iri) if self._base else None

    def attributes(self, name: str) -> list[str]:
        return self._attributes[name] if name in self._attributes or not self._base else self._base.attributes(name)

    def labels(self) -> Iterable[str]:
        yield from (label for entries in self._entries.values() for label, _ in entries)
        yield from self._base.labels() if self._base else ()

    def labels_near(self, key: str) -> list[str]:
        near = self._base.labels_near(key) if self._base else []
        return near and [*near, *(label for entries in self._entries.values() for label, _ in entries)]

    def described(self, name: str) -> str:
        return name if name in self._attributes or not self._base else self._base.described(name)
