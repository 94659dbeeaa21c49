"""English lessons to statements. A name in a statement is a known word's main name, or a new word."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from typing import NamedTuple

from blicket.errors import BlicketError, attempt
from blicket.grammar.english import Unparsed, parse
from blicket.grammar.forms import Form
from blicket.grammar.links import linked
from blicket.grammar.lists import without_commas
from blicket.grammar.names import fold, singulars
from blicket.grammar.noun_phrases import NounPhrases
from blicket.grammar.phrases import phrases
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Defines, KindOf, Pointing, Relates, SameKind, Shows, Statement, ValueOf
from blicket.grammar.tokens import QUOTED_END, Piece, Token, check_text, error_at, plain, sentences, tokenise, unquoted
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary, Word

MAX_NAME_CHARACTERS = 200
EXAMPLE = (
    "A lesson looks like: This is a wug. It is a kind of bird. (Put a name in quotes if it has small words in it.)"
)


def parse_lesson(text: str, vocabulary: Vocabulary) -> list[Statement]:
    """By the grammar alone."""
    return read_lesson(text, vocabulary, LessonSoFar.by_grammar)


def read_lesson(
    text: str, vocabulary: Vocabulary, read: Callable[["LessonSoFar", list[Piece]], "LessonSoFar"]
) -> list[Statement]:
    check_text(text)
    lesson = LessonSoFar(QUOTED_END.sub(r"\2\1", text), vocabulary)
    for sentence in sentences(lesson.text, lesson.lexicon):
        lesson = read(lesson, sentence).kept()
    if not lesson.statements:
        raise BlicketError(f"The lesson is empty. {EXAMPLE}")
    return list(dict.fromkeys(lesson.statements))


class _Name(NamedTuple):
    """A name as it stands in the text, before it is known in which role."""

    place: Token
    spelling: str
    quoted: bool


class LessonSoFar:
    """The sentences that were read. Each reading of the next one gives a copy, so that several can be tried."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.lexicon = text, Lexicon(vocabulary)
        self.statements: list[Statement] = []
        self._new: list[Word] = []  # in this sentence
        self._words = self.lexicon  # with those
        self._tokens: list[Token] = []
        self._subjects: list[str] = []  # what "it" can stand for
        self._referent: Program | None = None  # and the object, if the lesson has pointed at one

    def by_grammar(self, sentence: list[Piece], pictured: bool = False) -> "LessonSoFar":
        """Words such as "on" are relations where nothing else reads the sentence, or else points at the picture.

        So "The cat in the hat is a book" tells of a name, unless it comes with a picture.
        """
        lesson = attempt(self._about_words, sentence, pictured)
        if isinstance(lesson, BlicketError) or (pictured and self._tells_of_no_object(lesson)):
            with suppress(Unparsed):
                return self._relating(sentence)
        if isinstance(lesson, BlicketError):
            raise lesson
        if pictured and any(" the " in word.name for word in lesson._new):
            with suppress(BlicketError):  # "sitting in the bowl" is no name, if bowls are known
                return self._relating(sentence)
        return lesson

    def _tells_of_no_object(self, longer: "LessonSoFar") -> bool:
        return not any(isinstance(said, Pointing) for said in longer.statements[len(self.statements) :])

    def _relating(self, sentence: list[Piece]) -> "LessonSoFar":
        if not (tokens := self.tokens(sentence)):
            raise Unparsed("The sentence is empty.")
        return self.with_reading(parse(tokens, "relating"), tokens)

    def _about_words(self, sentence: list[Piece], pictured: bool) -> "LessonSoFar":
        lesson = attempt(self._without_links, sentence)
        if isinstance(lesson, BlicketError) or (pictured and not lesson._points()):
            with_links = attempt(self._with_links, sentence)
            if isinstance(with_links, LessonSoFar) and (isinstance(lesson, BlicketError) or with_links._points()):
                return with_links
            if isinstance(with_links, BlicketError) and isinstance(lesson, BlicketError):
                raise with_links
        if isinstance(lesson, BlicketError):
            raise lesson
        return lesson

    def _points(self) -> bool:
        return any(isinstance(statement, Pointing) for statement in self.statements)

    def _with_links(self, sentence: list[Piece]) -> "LessonSoFar | None":
        unlinked = self.tokens(sentence)
        tokens = linked(unlinked, self.lexicon)
        if tokens != unlinked:
            for start, words in (("lesson", tokens), ("definition", without_commas(tokens, self.lexicon))):
                with suppress(Unparsed):
                    form = parse(words, start)
                    if any(part.name in ("placed", "inverse") for part in form.walk()):  # not just inside a name
                        return self.with_reading(form, words)
        return None

    def _without_links(self, sentence: list[Piece]) -> "LessonSoFar":
        """First with the reserved words alone, which leaves all others free for names: "This is a top hat"."""
        errors: list[BlicketError] = []
        for common, start in ((False, "lesson"), (True, "lesson"), (True, "definition")):
            tokens = self.tokens(sentence, common or self._is_quantified(sentence))
            if start == "definition":
                tokens = without_commas(tokens, self.lexicon)
            try:
                return self.with_reading(parse(tokens, start), tokens) if tokens else self
            except BlicketError as error:
                errors.append(error)
        if understood := [error for error in errors if not isinstance(error, Unparsed)]:
            raise understood[-1]
        stops = [error for error in errors if isinstance(error, Unparsed)]
        raise max(stops[:2], key=lambda error: error.token.start).explained(self.text, "lesson", EXAMPLE)

    def _is_quantified(self, sentence: list[Piece]) -> bool:
        """ "All wugs are birds" is not about a thing called "all wugs"."""
        first, *rest = (plain(piece.text) for piece in sentence)
        return first in ("every", "each") or (first in ("all", "some", "most") and "are" in rest)

    def tokens(self, sentence: list[Piece], common: bool = True) -> list[Token]:
        return tokenise(self.text, sentence, self.lexicon, common)

    def with_reading(self, form: Form, tokens: list[Token]) -> "LessonSoFar":
        lesson = copy(self)
        lesson._new, lesson._words, lesson._tokens = [], Lexicon(self.lexicon), tokens
        lesson.statements = self.statements + [said for part in form.parts for said in lesson._state(part)]
        return lesson

    def kept(self) -> "LessonSoFar":
        while self._new:
            self.lexicon.add(*self._new.pop(0))
        return self

    def _state(self, form: Form) -> Iterator[Statement]:
        parts = form.parts
        match form.name:
            case "this_is" | "these_are" | "described":
                referent = self._objects(parts[0], single=True) if form.name == "described" else SCENE
                name = self._concept(self._name(parts[-1]), plural=form.name == "these_are")
                self._subjects, self._referent = [name], referent
                yield Shows(name, referent)
            case "it_is":  # a white dog does not make every dog white, so this speaks of the object
                referent = self._pointed_at(parts[0])
                yield Shows(self._concept(self._name(parts[0])), referent)
            case "this_is_not" | "described_not" | "it_is_not":
                if form.name != "it_is_not":
                    described = form.name == "described_not"
                    self._subjects, self._referent = [], self._objects(parts[0], single=True) if described else SCENE
                yield Shows(self._denied(self._name(parts[-1])), self._pointed_at(parts[-1]), holds=False)
            case "relates":
                subject, anchor = (self._objects(phrase, single=True) for phrase in parts[::2])
                self._subjects, self._referent = [], subject
                yield Relates(
                    self._relation(parts[1].token, form.held is None), subject, anchor, holds=form.held is None
                )
            case "it_is_a" if self._referent and not self._subjects:  # "This is not a wug. It is a dax."
                self._subjects = [self._concept(self._name(parts[0]))]
                yield Shows(self._subjects[0], self._referent)
            case "defines" | "defines_plural":
                yield self._definition(parts[0], parts[1], plural=form.name == "defines_plural")
            case "same_property":
                if len(set(self._list(parts[0]))) < 2:
                    raise BlicketError("It takes two or more words to describe the same property.")
                yield SameKind(tuple(self._subjects))
            case _:
                if not (self._subjects if form.name.startswith("it_") else self._list(parts[0])):
                    raise BlicketError('The lesson does not say what "it" is. Begin with its name: "This is a wug."')
                yield from self._place_under(self._name(parts[-1]), form.name in ("kinds", "it_is_a_kind"))

    def _pointed_at(self, name: Form) -> Program:
        if self._referent is None:
            problem = 'No object was pointed at. For a fact about the word, say "a kind of":'
            raise error_at(self.text, name.token, problem)
        return self._referent

    def _denied(self, name: _Name) -> str:
        """A word is not introduced by what it is not, so "This is not quite red" makes none."""
        if not self._known(name):
            raise error_at(self.text, name.place, self._words.unknown(name.spelling))
        return self._concept(name)

    def _relation(self, place: Token, holds: bool) -> str:
        """A known relation's name, however it was put, or else the words as they stand."""
        tokens = [token for token in self._tokens if place.start <= token.start < place.end]
        kinds, name = [token.kind for token in tokens], fold(unquoted(self.text[place.start : place.end]))
        if "RELATION" in kinds and not {"UNKNOWN", "ADJECTIVE"} & {*kinds}:
            return fold(tokens[kinds.index("RELATION")].text)
        name = phrases().prepositions.get(name, name)
        if name in self._words.learned_relations():
            return name
        article = next(token.kind for token in self._tokens if token.start >= place.end)
        if name.endswith("ly") or (article == "a" and kinds[-1].isupper() and not name.endswith("ing")):
            raise Unparsed("This is no relation.")  # "The cube is hardly a wug"
        if word := self._words.find(name, inflect=False):
            raise error_at(self.text, place, f'"{word.name}" is {word.role.with_article}, but a relation belongs here:')
        if len(name) > MAX_NAME_CHARACTERS or (name in phrases().reserved and name not in phrases().prepositions):
            raise error_at(self.text, place, "This cannot be a relation's name:", 'Add a word, as in "looking at".')
        if not holds and not any(isinstance(said, Relates) and said.relation == name for said in self.statements):
            raise error_at(self.text, place, f'Unknown relation "{name}". Show first what it holds of:')
        return name

    def _objects(self, phrase: Form, single: bool = False) -> Program:
        return NounPhrases(self.text, self._words).objects(phrase, single=single)

    def _definition(self, name: Form, phrase: Form, plural: bool) -> Defines:
        if [part.held and part.held.kind for part in phrase.parts] == ["UNKNOWN"]:
            raise self._unknown_parent(self._name(phrase.parts[0]))
        if all(part.name == "negated" for part in phrase.parts):
            problem = "A word is not defined by what it is not:"
            raise error_at(self.text, name.token, problem, 'For all other things, say "a thing that is not".')
        word = self._name(name)
        if plural and not word.quoted and " and " in word.spelling and not self._known(word):
            raise error_at(self.text, word.place, "Define one word at a time:", "Or quote these as one name.")
        defined = self._concept(word, plural)  # first, so that a definition by itself is seen as one
        self._subjects, self._referent = [defined], None
        if (objects := self._objects(phrase)) == SCENE:
            raise error_at(self.text, name.token, "This would be a word for everything:", "Say what it is like.")
        return Defines(defined, objects)

    def _list(self, names: Form) -> list[str]:
        self._subjects, self._referent = [self._concept(self._name(name)) for name in names.parts], None
        return self._subjects

    def _place_under(self, parent: _Name, says_kind: bool) -> list[Statement]:
        """A list names a new attribute (FALCON, Table 8). One subject does not tell which was meant."""
        parent = self._without_new(parent)
        if not says_kind and len(self._subjects) == 1 and not self._known(parent):
            raise self._unknown_parent(parent)
        if not says_kind and not self._known(parent) and self._describes(parent):
            raise error_at(self.text, parent.place, "These are known words:", "Define one word at a time by them.")
        word = self._introduce(parent, Role.CONCEPT if says_kind else Role.ATTRIBUTE, plural=not says_kind)
        if word.role is Role.ATTRIBUTE:
            return [ValueOf(subject, word.name) for subject in self._subjects]
        return [KindOf(subject, self._concept(parent)) for subject in self._subjects]

    def _without_new(self, name: _Name) -> _Name:
        """A "new shape" is a shape, unless that is a name of its own."""
        if name.quoted or not name.spelling.startswith("new ") or self._known(name):
            return name
        rest = name._replace(spelling=name.spelling.removeprefix("new "))
        return rest if (word := self._known(rest)) and word.role is Role.ATTRIBUTE else name

    def _describes(self, name: _Name) -> bool:
        inside = [token.kind for token in self._tokens if name.place.start <= token.start < name.place.end]
        return not {"UNKNOWN", "ATTRIBUTE", "SHAPE"} & set(inside)

    def _unknown_parent(self, parent: _Name) -> BlicketError:
        return error_at(
            self.text,
            parent.place,
            self._words.unknown(parent.spelling),
            'To make it a concept, say "is a kind of". To make it an attribute, list its values: '
            '"Red and blue are colors".',
        )

    def _name(self, form: Form) -> _Name:
        place = form.token
        before = [token for token in self._tokens if token.end <= place.start][-1:]
        if before and before[0].kind == "a":  # a word that adds nothing to a phrase adds to a name: a colored pencil
            place = place._replace(start=place.end - len(self.text[before[0].end : place.end].lstrip()))
        written = self.text[place.start : place.end]
        spelling = unquoted(written)
        quoted = spelling != " ".join(written.split())
        if not quoted and any(mark in written for mark in '"“'):
            raise error_at(self.text, place, "Put the whole name in quotes, or none of it:")
        if not before and not quoted and spelling[1:].islower() and not self._words.matches(spelling):
            spelling = spelling.lower()  # the capital belongs to the sentence
        return _Name(place, spelling, quoted)

    def _known(self, name: _Name) -> Word | None:
        return self._words.find(name.spelling, inflect=not name.quoted)

    def _concept(self, name: _Name, plural: bool = False) -> str:
        word = self._introduce(name, Role.CONCEPT, plural)
        if word.role is not Role.CONCEPT:
            problem = f'"{word.name}" is {word.role.with_article}, but a concept belongs here:'
            raise error_at(self.text, name.place, problem)
        return word.name

    def _introduce(self, name: _Name, role: Role, plural: bool = False) -> Word:
        """The known word of this name, whatever its role, or else a new one in `role`."""
        if word := self._known(name):
            return word
        if len(name.spelling) > MAX_NAME_CHARACTERS:
            raise error_at(self.text, name.place, f"A name may have at most {MAX_NAME_CHARACTERS} characters:")
        if not name.quoted and " and " in name.spelling and all(map(self._words.matches, name.spelling.split(" and "))):
            raise error_at(
                self.text, name.place, "These are two words:", "Say each in a sentence, or quote them as one name."
            )
        guesses = singulars(name.spelling) if plural and not name.quoted else []
        word = Word(guesses[0] if len(guesses) == 1 else name.spelling, role)  # "magpies" may be a magpy's plural too
        self._words.add(*word)
        self._new.append(word)
        return word
