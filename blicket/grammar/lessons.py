"""English lessons to statements. A name in a statement is a known word's main name, or a new word."""

from typing import NamedTuple

from lark import Token, v_args

from blicket.errors import BlicketError
from blicket.grammar.english import Reader
from blicket.grammar.names import singulars
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import KindOf, SameKind, Shows, Statement, ValueOf
from blicket.grammar.tokens import unquoted
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary, Word

MAX_NAME_CHARACTERS = 200


def parse_lesson(text: str, vocabulary: Vocabulary) -> list[Statement]:
    return _LessonReader(text, vocabulary).read()


class _Name(NamedTuple):
    """A name as it stands in the text, before it is known in which role."""

    place: Token
    spelling: str
    quoted: bool


@v_args(inline=True)
class _LessonReader(Reader):
    start = "lesson"
    example = "This is a wug. It is a kind of bird. (Put a name in quotes if it has small words in it.)"

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.lexicon = Lexicon(vocabulary)
        super().__init__(text, self.lexicon)
        self.subjects: list[str] = []  # what "it" can stand for
        self.referent: Program | None = None  # and the object, if the lesson has pointed at one
        self.sentence_start: int | None = 0

    def read(self) -> list[Statement]:
        statements = []
        for sentence in self._sentences():
            self.sentence_start = sentence[0].start_pos
            statements += self._read(sentence)
        if not statements:
            raise BlicketError(f"The lesson is empty. A lesson looks like: {self.example}")
        return list(dict.fromkeys(statements))

    def _known(self, name: _Name) -> Word | None:
        return self.lexicon.find(name.spelling, inflect=not name.quoted)

    def _introduce(self, name: _Name, role: Role, plural: bool = False) -> Word:
        """The known word of this name, whatever its role, or else a new one in `role`."""
        if word := self._known(name):
            return word
        if len(name.spelling) > MAX_NAME_CHARACTERS:
            raise self._error_at(name.place, f"A name may have at most {MAX_NAME_CHARACTERS} characters:")
        if (
            not name.quoted
            and " and " in name.spelling
            and all(map(self.lexicon.matches, name.spelling.split(" and ")))
        ):
            raise self._error_at(
                name.place, "These are two words:", "Say each in a sentence, or quote them as one name."
            )
        guesses = singulars(name.spelling) if plural and not name.quoted else []
        spelling = guesses[0] if len(guesses) == 1 else name.spelling  # "magpies" may be a magpy's plural too
        self.lexicon.add(spelling, role)
        return Word(spelling, role)

    def _concept(self, name: _Name, plural: bool = False) -> str:
        word = self._introduce(name, Role.CONCEPT, plural)
        if word.role is not Role.CONCEPT:
            raise self._error_at(name.place, f'"{word.name}" is {word.role.with_article}, but a concept belongs here:')
        return word.name

    def _place_under(self, parent: _Name, new_role: Role) -> list[Statement]:
        word = self._introduce(parent, new_role, plural=new_role is Role.ATTRIBUTE)
        if word.role is Role.ATTRIBUTE:
            return [ValueOf(subject, word.name) for subject in self.subjects]
        return [KindOf(subject, self._concept(parent)) for subject in self.subjects]

    def lesson(self, *parts: list[Statement]) -> list[Statement]:
        return [statement for part in parts for statement in part]

    def name(self, *words: Token) -> _Name:
        place = Token("NAME", self._span(words[0], words[-1]), start_pos=words[0].start_pos)
        if len(words) > 1 and any(word[0] in '"“' for word in words):
            raise self._error_at(place, "Put the whole name in quotes, or none of it:")
        spelling = unquoted(place)
        quoted = spelling != " ".join(place.split())
        if place.start_pos == self.sentence_start and spelling[1:].islower() and not self.lexicon.matches(spelling):
            spelling = spelling if quoted else spelling.lower()  # the capital belongs to the sentence
        return _Name(place, spelling, quoted)

    def names(self, *names: _Name) -> list[str]:
        self.subjects, self.referent = [self._concept(name) for name in names], None
        return self.subjects

    def described(self, referent: Program, name: _Name) -> list[Statement]:
        self.subjects, self.referent = [self._concept(name)], referent
        return [Shows(self.subjects[0], referent)]

    def this_is(self, name: _Name) -> list[Statement]:
        return self.described(SCENE, name)

    def these_are(self, name: _Name) -> list[Statement]:
        self.subjects, self.referent = [self._concept(name, plural=True)], SCENE
        return [Shows(self.subjects[0], SCENE)]

    def it_is_a_kind(self, parent: _Name) -> list[Statement]:
        if not self.subjects:
            raise BlicketError('The lesson does not say what "it" is. Begin with its name: "This is a wug."')
        return self._place_under(parent, Role.CONCEPT)

    def it_is_a(self, parent: _Name) -> list[Statement]:
        return self.members(self.subjects, parent)

    def it_is(self, name: _Name) -> list[Statement]:
        """A white dog does not make every dog white, so this speaks of the object."""
        if self.referent is None:
            raise self._error_at(name.place, 'No object was pointed at. For a fact about the word, say "a kind of":')
        return [Shows(self._concept(name), self.referent)]

    def kinds(self, subjects: list[str], parent: _Name) -> list[Statement]:
        return self._place_under(parent, Role.CONCEPT)

    def members(self, subjects: list[str], parent: _Name) -> list[Statement]:
        """A list names a new attribute (FALCON, Table 8). One subject does not tell which was meant."""
        if len(subjects) == 1 and not self._known(parent):
            raise self._error_at(
                parent.place,
                self.lexicon.unknown(parent.spelling),
                'To make it a concept, say "is a kind of". To make it an attribute, list its values: '
                '"Red and blue are colors".',
            )
        return self._place_under(parent, Role.ATTRIBUTE)

    def same_kind(self, subjects: list[str]) -> list[Statement]:
        if len(set(subjects)) < 2:
            raise BlicketError("It takes two or more words to describe the same property.")
        return [SameKind(tuple(subjects))]
