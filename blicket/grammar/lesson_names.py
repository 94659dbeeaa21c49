"""Resolving the names in a lesson's sentence to known words, or introducing them as new ones."""

from typing import NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.forms import CONCEPT, Form
from blicket.grammar.names import fold, singulars
from blicket.grammar.tokens import Token, error_at, unquoted
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary, Word

MAX_NAME_CHARACTERS = 200


class Name(NamedTuple):
    """A name as it is written in the text, before its role is known."""

    place: Token
    spelling: str
    quoted: bool


class Names:
    """The names of one sentence. Its new words are collected in `new`."""

    def __init__(self, text: str, tokens: list[Token], vocabulary: Vocabulary) -> None:
        self.text, self._tokens = text, tokens
        self.new: list[Word] = []
        self.words = Lexicon(vocabulary)  # the vocabulary plus the new words

    def known_concept(self, name: Name) -> str:
        """The concept for a denied name. No made-up word is new in a denial, so "not quite red" is an error."""
        if not (self.known(name) or self.open_name(name)):
            raise error_at(self.text, name.place, self.words.unknown_word(name.spelling))
        return self.concept(name)

    def is_open(self, token: Token) -> bool:
        """Whether it is a word that the model can see and the vocabulary lacks."""
        return token.kind in CONCEPT and not self.words.matches(token.text)

    def open_name(self, name: Name) -> str | None:
        """The name as a program has it, if it is one such word."""
        token, *others = self._inside(name.place) or [name.place]
        return self.words.resolve(token.text) if not others and not name.quoted and self.is_open(token) else None

    def _inside(self, place: Token) -> list[Token]:
        return [token for token in self._tokens if place.start <= token.start < place.end]

    def without_new(self, name: Name) -> Name:
        """Read "a new shape" as "a shape", unless "new shape" is itself a known name."""
        if name.quoted or not name.spelling.startswith("new ") or self.known(name):
            return name
        rest = name._replace(spelling=name.spelling.removeprefix("new "))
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
        before = [token for token in self._tokens if token.end <= place.start][-1:]
        if before and before[0].kind == "a":  # restore filler words that the lexer dropped: "a colored pencil"
            place = place._replace(start=place.end - len(self.text[before[0].end : place.end].lstrip()))
        written = self.text[place.start : place.end]
        spelling = unquoted(written)
        quoted = spelling != " ".join(written.split())
        if not quoted and any(mark in written for mark in '"“'):
            raise error_at(self.text, place, "Put the whole name in quotes, or none of it:")
        if not before and not quoted and spelling[1:].islower() and not self.words.matches(spelling):
            spelling = spelling.lower()  # it is capitalised only because it begins the sentence
        if [token.text for token in self._inside(place)] == [noun := self.words.noun_named(spelling)] and not quoted:
            spelling = noun  # "an orange"
        return Name(place, spelling, quoted)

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
        if not name.quoted and " and " in name.spelling and all(map(self.words.matches, name.spelling.split(" and "))):
            raise error_at(
                self.text, name.place, "These are two words:", "Say each in a sentence, or quote them as one name."
            )
        guesses = singulars(name.spelling) if plural and not name.quoted else []
        if role is Role.CONCEPT and (said := self.open_name(name)) and self._inside(name.place)[0].kind == "PLURAL":
            guesses = [guess for guess in singulars(name.spelling) if fold(guess) == fold(said)] or guesses
        # Keep the spelling if the singular is ambiguous: "magpies" could be the plural of "magpie" or "magpy".
        word = Word(guesses[0] if len(guesses) == 1 else name.spelling, role)
        self.words.add(*word)
        self.new.append(word)
        return word
