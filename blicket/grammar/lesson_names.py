"""Resolving the names in a lesson's sentence to known words, or introducing them as new ones."""

import re
from typing import NamedTuple

from blicket.errors import BlicketError, UnreadableText
from blicket.grammar import open_words
from blicket.grammar.forms import CONCEPT, Form
from blicket.grammar.lesson_wording import cannot_understand
from blicket.grammar.name_syntax import (
    SIZES,
    are_known,
    describes,
    fault_in_name,
    is_adverb,
    is_filler,
    is_plural,
    singular_of,
)
from blicket.grammar.names import singulars
from blicket.grammar.tokens import Token, error_at, plain, unquoted
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary, Word

MAX_NAME_CHARACTERS = 200


class Name(NamedTuple):
    """A name as it is written in the text, before its role is known."""

    place: Token
    spelling: str
    quoted: bool


class NotAName(UnreadableText):
    """A phrase in the place of a new name has a word that no name can have."""


class Names:
    """The names of one sentence. Its new words are collected in `new`, and what the user should know in `notes`."""

    def __init__(self, text: str, tokens: list[Token], vocabulary: Vocabulary) -> None:
        self.text, self._tokens = text, tokens
        self.new: list[Word] = []
        self.notes: list[str] = []
        self.places: list[Token] = []  # of the names that were read
        self.words = Lexicon(vocabulary)  # the vocabulary plus the new words

    def known_concept(self, name: Name) -> str:
        """The concept for a denied name. No made-up word is new in a denial, so "not quite red" is an error."""
        if not (self.known(name) or self.open_name(name)):
            self._check(name)
            if len(self.described(name)) > 1:
                raise error_at(self.text, name.place, "It is not clear which of these words is denied:", "Give one.")
            raise error_at(self.text, name.place, self.words.unknown_word(name.spelling))
        return self.concept(name, plural=not self.known(name))

    def is_open(self, token: Token) -> bool:
        """Whether it is a word that the model can see and the vocabulary lacks."""
        return token.kind in CONCEPT and not self.words.matches(token.text)

    def open_name(self, name: Name) -> str | None:
        """The name as a program has it, if it is one such word."""
        token, *others = self._inside(name.place) or [name.place]
        return self.words.resolve(token.text) if not others and not name.quoted and self.is_open(token) else None

    def _inside(self, place: Token) -> list[Token]:
        return [token for token in self._tokens if place.start <= token.start < token.end <= place.end]

    def without_new(self, name: Name) -> Name:
        """Read "a new shape" as "a shape", unless "new shape" is itself a known name."""
        if name.quoted or not name.spelling.startswith("new ") or self.known(name):
            return name
        after = self.text[name.place.start : name.place.end].split(maxsplit=1)[1]
        rest = self._at(name.place._replace(start=name.place.end - len(after)))
        return rest if (word := self.known(rest)) and word.role is Role.ATTRIBUTE else name

    def has_only_known_words(self, name: Name) -> bool:
        inside = self._inside(name.place)
        return not any(token.kind in ("UNKNOWN", "ATTRIBUTE", "SHAPE") or self.is_open(token) for token in inside)

    def unknown_parent(self, parent: Name) -> BlicketError:
        return error_at(
            self.text,
            parent.place,
            self.words.unknown_word(parent.spelling),
            'To make it a concept, say "is a kind of". To make it an attribute, list its values: '
            '"Red and blue are colors".',
        )

    def read(self, form: Form) -> Name:
        place = form.token
        before = max(
            (token for token in self._tokens if token.start < token.end <= place.start), key=_end, default=None
        )
        if before and before.kind == "a":  # restore filler words that the lexer dropped: "a colored pencil"
            fillers = self.text[before.end : place.start]
            if is_filler(fillers.strip()) and open_words.word_class(fillers) and not is_adverb(fillers.strip()):
                place = place._replace(start=place.start - len(fillers.lstrip()))
        self.places.append(place)
        return self._at(place)

    def _at(self, place: Token) -> Name:
        written = self.text[place.start : place.end]
        spelling = unquoted(written)
        quoted = spelling != " ".join(written.split())
        if not quoted and any(mark in written for mark in '"“'):
            raise error_at(self.text, place, "Put the whole name in quotes, or none of it:")
        if self._begins_sentence(place) and not quoted and spelling[1:].islower() and not self.words.matches(spelling):
            spelling = spelling.lower()  # it is capitalised only because it begins the sentence
        if [token.text for token in self._inside(place)] == [noun := self.words.noun_named(spelling)] and not quoted:
            spelling = noun  # "an orange"
        return Name(place, spelling, quoted)

    def _begins_sentence(self, place: Token) -> bool:
        return bool(re.search(r"(^|[.?!。？！…;\n])\s*$", self.text[: place.start]))

    def described(self, name: Name) -> list[Name]:
        """The words of a description such as "small red car", with its noun last. A name stays whole."""
        if name.quoted or not (cut := re.match(r"(\S+)\s+((?:and\s+)?)", self.text[name.place.start : name.place.end])):
            return [name]
        first, rest = name.spelling.split(maxsplit=1)
        if self.known(name) or not describes(first, rest, self.words):
            return [name]
        start = name.place.start
        modifier = Name(name.place._replace(end=start + cut.end(1)), first, quoted=False)
        noun = self._at(name.place._replace(start=start + cut.end()))
        if re.search(r"\b(an?|my|another)\s+([\w-]+\s+)?$", self.text[:start], re.IGNORECASE):  # "an empty glass"
            noun = noun._replace(spelling=self.words.noun_named(noun.spelling))
        return [modifier, *self.described(noun)]

    def concepts(self, name: Name, plural: bool = False) -> list[str]:
        """Those of a label, which may be a description."""
        *modifiers, noun = self.described(name)
        words = [*map(self.concept, modifiers), self.concept(noun, plural)]
        if modifiers:
            listed = " and ".join(f'"{word}"' for word in words)
            self.notes.append(f'"{name.spelling}" was read as the words {listed}. For one name, put it in quotes.')
        return words

    def one_concept(self, name: Name, plural: bool = False, parent: Name | None = None) -> str:
        """For a place that takes no description. `parent` is what the name is said to be a kind of."""
        if not (parent and self._is_named_after(name, parent)):
            self.refuse_description(name)
        return self.concept(name, plural)

    def _is_named_after(self, name: Name, parent: Name) -> bool:
        """As a great tit is. A stored word such as "small" goes on describing, or small cars would need teaching."""
        *modifiers, noun = self.described(name)
        is_same = open_words.singular(noun.spelling) == open_words.singular(parent.spelling)
        return is_same and not any(word.spelling in SIZES or self.words.matches(word.spelling) for word in modifiers)

    def refuse_description(self, name: Name) -> None:
        if len(self.described(name)) > 1:
            advice = 'Define a word for it, as in "A blicket is a small red cube". If it is a name, put it in quotes.'
            raise error_at(self.text, name.place, "This is a description, but one word belongs here:", advice)

    def noun_of(self, name: Name) -> Name:
        """A fact can say that a wug is a kind of bird, but not that it is a kind of small bird."""
        *modifiers, noun = self.described(name)
        self.notes += [f'"{word.spelling}" was left out: a hypernym is one word.' for word in modifiers]
        return noun

    def _are_two(self, sides: list[str]) -> bool:
        """ "Wugs and daxes" are, and "salt and pepper moth" is one name."""
        return all(map(self.words.matches, sides)) or all(map(is_plural, sides))

    def _check(self, name: Name) -> None:
        """Refuse a phrase that cannot be a name."""
        if name.quoted:
            return
        start, end = name.place.start, name.place.end
        spans = [(start + word.start(), start + word.end()) for word in re.finditer(r"\S+", self.text[start:end])]
        words = name.spelling.split()
        if self.text.istitle() or self.text.isupper():
            words = [*map(str.lower, words)]
        elif self._begins_sentence(name.place) and not (words[1:] and words[1].istitle() and words[0] != "Only"):
            words[0] = words[0].lower()
        before, after = (plain("".join(near)) for near in (self.text[:start].split()[-1:], self.text[end:].split()[:1]))
        if fault := fault_in_name(words, before, after, self.words):
            first, last = spans[min(fault[0], len(spans) - 1)]
            cause = f'"{self.text[first:last]}" is {fault[1]} here, so it is no part of a name. '
            cause += "Say the lesson without it or, if it does belong to the name, put the name in quotes."
            error = cannot_understand(self.text, name.place._replace(start=first, end=last), cause)
            raise NotAName(str(error), self.text, first)

    def known(self, name: Name) -> Word | None:
        return self.words.find(name.spelling, inflect=not name.quoted)

    def concept(self, name: Name, plural: bool = False) -> str:
        word = self.introduce(name, Role.CONCEPT, plural)
        if word.role is not Role.CONCEPT:
            problem = f'"{word.name}" is {word.role.with_article}, but a concept belongs here:'
            raise error_at(self.text, name.place, problem)
        return word.name

    def introduce(self, name: Name, role: Role, plural: bool = False) -> Word:
        """The known word of this name, whatever its role, or else a new one in `role`."""
        if word := self.known(name):
            return word
        if len(name.spelling) > MAX_NAME_CHARACTERS:
            raise error_at(self.text, name.place, f"A name may have at most {MAX_NAME_CHARACTERS} characters:")
        if not name.quoted and " and " in name.spelling and self._are_two(name.spelling.split(" and ")):
            raise error_at(
                self.text, name.place, "These are two words:", "Say each in a sentence, or quote them as one name."
            )
        self._check(name)
        plural = plural or bool(self.open_name(name) and self._inside(name.place)[0].kind == "PLURAL")
        word = Word(singular_of(name.spelling) if plural and not name.quoted else name.spelling, role)
        if plural and role is Role.ATTRIBUTE and not name.quoted:  # as a thing, "colors" is a word of its own
            word = Word(next(filter(open_words.entry, singulars(word.name)), word.name), role)
        if " " in word.name and not name.quoted and are_known(name.spelling.split(), self.words):
            self.notes.append(f'"{word.name}" was read as one name.')
        self.words.add(*word)
        self.new.append(word)
        return word


def _end(token: Token) -> int:
    return token.end
