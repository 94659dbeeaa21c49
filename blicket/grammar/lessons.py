"""Translating English lessons into statements."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from functools import reduce

from blicket.errors import BlicketError, UnreadableText, attempt
from blicket.grammar.english import Unparsed, parse
from blicket.grammar.forms import Form
from blicket.grammar.lesson_names import MAX_NAME_CHARACTERS, Name, Names
from blicket.grammar.names import fold
from blicket.grammar.normalising import with_learned_relations, without_commas
from blicket.grammar.noun_phrases import NounPhrases
from blicket.grammar.open_tokens import with_open_words
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import (
    Defines,
    KindOf,
    Link,
    Pointing,
    Relates,
    SameKind,
    Shows,
    Statement,
    Synonym,
    ValueOf,
)
from blicket.grammar.tokens import (
    QUOTED_END,
    Piece,
    Token,
    check_text,
    error_at,
    kind_of,
    phrases,
    plain,
    sentences,
    tokenise,
    unquoted,
)
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary

EXAMPLE = (
    "A lesson looks like: This is a wug. It is a kind of bird. (Put a name in quotes if it has small words in it.)"
)

# Negations and hedges. If they were taken into a new name, "most wugs have tails" would be stored as a firm fact.
HEDGE = re.compile(
    r"""^(some|most|many|few|several|not|neither)\s | \b(nor|never|cannot|\w+n't|do(es)?nt)\b
      | \s(usually|often|sometimes|always|mostly|rarely|seldom|can|could|may|might|should|must|will)$""",
    re.VERBOSE,
)
VAGUE_AMOUNTS = {"some", "many", "several"}


def read_lesson(
    text: str, vocabulary: Vocabulary, read: Callable[["LessonSoFar", list[Piece]], "LessonSoFar"]
) -> list[Statement]:
    """The statements of a lesson, each once. `read` extends the lesson by one sentence, with either parser."""
    check_text(text)
    lesson = LessonSoFar(QUOTED_END.sub(r"\2\1", text), vocabulary)
    for sentence in sentences(lesson.text, lesson.lexicon):
        lesson = read(lesson, sentence).kept()
    if not lesson.statements:
        raise UnreadableText(f"The lesson is empty. {EXAMPLE}", text, 0)
    return list(dict.fromkeys(lesson.statements))


class LessonSoFar:
    """The sentences read so far. Reading another one returns a copy, so several readings of it can be tried."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.lexicon = text, Lexicon(vocabulary)
        self.statements: list[Statement] = []
        self._tokens: list[Token] = []  # of this sentence
        self._names = Names(text, self._tokens, self.lexicon)
        self._subjects: list[str] = []  # what "it" can stand for
        self._referent: Program | None = None  # the object that the lesson last pointed at, if any

    def by_grammar(self, sentence: list[Piece], pictured: bool = False) -> "LessonSoFar":
        """Read one more sentence with the grammar. `pictured` says whether the lesson comes with a picture.

        A word such as "on" is read as a relation only if the sentence has no other reading, or if there is a picture
        and no other reading points at an object. So without a picture, "the cat in the hat" is one name.
        """
        lesson = attempt(self._as_word_lesson, sentence, pictured)
        if pictured and plain(sentence[0].text) == "the" and isinstance(lesson, LessonSoFar):
            said = lesson.statements[len(self.statements) :]
            if any(isinstance(one, Link) for one in said) and self._adds_no_example(lesson):
                lesson = Unparsed('With a picture, "the" points at an object. For a word\'s parts, say "A wug has".')
        if isinstance(lesson, BlicketError) or (pictured and self._adds_no_example(lesson)):
            with suppress(Unparsed):
                return self._as_relation_example(sentence)
        if isinstance(lesson, BlicketError):
            raise lesson
        if pictured and any(" the " in word.name for word in lesson._names.new):
            with suppress(BlicketError):  # "sitting in the bowl" is not a new name if "bowl" is known
                return self._as_relation_example(sentence)
        return lesson

    def _adds_no_example(self, longer: "LessonSoFar") -> bool:
        return not any(isinstance(said, Pointing) for said in longer.statements[len(self.statements) :])

    def _as_relation_example(self, sentence: list[Piece]) -> "LessonSoFar":
        if not (tokens := self.tokens(sentence)):
            raise Unparsed("The sentence is empty.")
        with suppress(Unparsed):
            return self.with_reading(parse(tokens, "relating"), tokens)
        tokens = self._with_unknown_again(tokens)  # a relation's name may hold a noun: "level with"
        return self.with_reading(parse(tokens, "relating"), tokens)

    def _as_word_lesson(self, sentence: list[Piece], pictured: bool) -> "LessonSoFar":
        lesson = attempt(self._without_learned_relations, sentence)
        if isinstance(lesson, BlicketError) or (pictured and not lesson._has_example()):
            with_links = attempt(self._with_learned_relations, sentence)
            if isinstance(with_links, LessonSoFar) and (isinstance(lesson, BlicketError) or with_links._has_example()):
                return with_links
            if isinstance(with_links, BlicketError) and isinstance(lesson, BlicketError):
                raise with_links
        if isinstance(lesson, BlicketError):
            raise lesson
        return lesson

    def _has_example(self) -> bool:
        return any(isinstance(statement, Pointing) for statement in self.statements)

    def _with_learned_relations(self, sentence: list[Piece]) -> "LessonSoFar | None":
        unlinked = self.tokens(sentence)
        tokens = with_learned_relations(unlinked, self.lexicon)
        if tokens != unlinked:
            for start, words in (("lesson", tokens), ("definition", without_commas(tokens, self.lexicon))):
                with suppress(Unparsed):
                    form = parse(words, start)
                    if any(part.name in ("placed", "inverse") for part in form.walk()):  # not just inside a name
                        return self.with_reading(form, words)
        return None

    def _without_learned_relations(self, sentence: list[Piece]) -> "LessonSoFar":
        """Try the reserved words alone first, so that the grammar's other words can be in names: "a top hat"."""
        errors: list[BlicketError] = []
        for common, start in ((False, "lesson"), (True, "lesson"), (True, "definition")):
            tokens = self.tokens(sentence, common or self._is_quantified(sentence))
            if start == "definition":
                tokens = without_commas(tokens, self.lexicon)
            try:
                return self.with_reading(parse(tokens, start), tokens) if tokens else self
            except BlicketError as error:
                errors.append(error)
        if semantic_errors := [error for error in errors if not isinstance(error, Unparsed)]:
            raise semantic_errors[-1]
        parse_errors = [error for error in errors if isinstance(error, Unparsed)]
        raise max(parse_errors[:2], key=lambda error: error.token.start).explained(self.text, "lesson", EXAMPLE)

    def _is_quantified(self, sentence: list[Piece]) -> bool:
        """Whether it begins with a quantifier: "All wugs are birds" is not about a thing called "all wugs"."""
        first, *rest = (plain(piece.text) for piece in sentence)
        return first in ("every", "each") or (first in ("all", "some", "most") and bool({"are", "have"} & {*rest}))

    def tokens(self, sentence: list[Piece], common: bool = True) -> list[Token]:
        tokens = tokenise(self.text, sentence, self.lexicon, common)
        return with_open_words(self.text, tokens, self.lexicon, common)

    def tokens_with_a_new_word(self, sentence: list[Piece]) -> list[Token]:
        """For the network, which knows a new name by its being unknown. Failing a made-up word, any unstored one is."""
        tokens = self.tokens(sentence)
        is_made_up = any(token.kind == "UNKNOWN" for token in tokens)
        return tokens if is_made_up else self._with_unknown_again(tokens)

    def _with_unknown_again(self, tokens: list[Token]) -> list[Token]:
        return [token._replace(kind="UNKNOWN") if self._names.is_open(token) else token for token in tokens]

    def with_reading(self, form: Form, tokens: list[Token]) -> "LessonSoFar":
        """A copy of the lesson with the statements of this form added."""
        lesson = copy(self)
        lesson._names, lesson._tokens = Names(self.text, tokens, self.lexicon), tokens
        lesson.statements = self.statements + [said for part in form.parts for said in lesson._statements_of(part)]
        return lesson

    def kept(self) -> "LessonSoFar":
        """Accept the last reading: its new words become known to the sentences that follow."""
        while self._names.new:
            self.lexicon.add(*self._names.new.pop(0))
        return self

    def _statements_of(self, form: Form) -> Iterator[Statement]:
        parts = form.parts
        match form.name:
            case "this_is" | "these_are" | "described":
                referent = self._objects(parts[0], single=True) if form.name == "described" else SCENE
                name = self._names.concept(self._names.read(parts[-1]), plural=form.name == "these_are")
                self._subjects, self._referent = [name], referent
                yield Shows(name, referent)
            case "it_is":  # "It is white" is about this object, and does not make every dog white
                referent = self._pointed_at(parts[0])
                yield Shows(self._names.concept(self._names.read(parts[0])), referent)
            case "this_is_not" | "described_not" | "it_is_not":
                if form.name != "it_is_not":
                    described = form.name == "described_not"
                    self._subjects, self._referent = [], self._objects(parts[0], single=True) if described else SCENE
                yield Shows(
                    self._names.known_concept(self._names.read(parts[-1])), self._pointed_at(parts[-1]), holds=False
                )
            case "relates":
                subject, anchor = (self._objects(phrase, single=True) for phrase in parts[::2])
                self._subjects, self._referent = [], subject
                yield Relates(
                    self._relation(parts[1].token, form.held is None), subject, anchor, holds=form.held is None
                )
            case "it_is_a" if self._referent and not self._subjects:  # "This is not a wug. It is a dax."
                self._subjects = [self._names.concept(self._names.read(parts[0]))]
                yield Shows(self._subjects[0], self._referent)
            case "defines" | "defines_plural":
                yield self._definition(parts[0], parts[1], plural=form.name == "defines_plural")
            case "same_property":
                if len(set(self._set_subjects(parts[0]))) < 2:
                    raise BlicketError("It takes two or more words to describe the same property.")
                yield SameKind(tuple(self._subjects))
            case "synonyms" | "synonym_of" | "means":
                names = [self._names.read(name) for name in form.walk() if name.name == "name"]
                said = _synonym_statements(names, self._names)
                self._subjects, self._referent = [said[0].name], None
                yield from said
            case "hypernym_of":
                self._set_subjects(parts[1])
                yield from self._place_under(self._names.read(parts[0].parts[0]), says_kind=True)
            case "have" | "it_has" | "parts_of":
                *wholes, had = parts[::-1] if form.name == "parts_of" else parts
                names = [*map(self._names.read, had.parts)]
                _refuse_hedges([self._names.read(name) for own in wholes for name in own.parts], names, self._names)
                yield from _part_statements(self._subjects_of(wholes), names, self._names, holds=form.held is None)
            case _:
                self._subjects_of(parts[:-1])
                yield from self._place_under(self._names.read(parts[-1]), form.name in ("kinds", "it_is_a_kind"))

    def _subjects_of(self, names: Sequence[Form]) -> list[str]:
        """The sentence's subjects: those that it lists, or else "it"."""
        if not (self._set_subjects(*names) if names else self._subjects):
            raise BlicketError('The lesson does not say what "it" is. Begin with its name: "This is a wug."')
        return self._subjects

    def _pointed_at(self, name: Form) -> Program:
        if self._referent is None:
            problem = 'No object was pointed at. For a fact about the word, say "a kind of":'
            raise error_at(self.text, name.token, problem)
        return self._referent

    def _relation(self, place: Token, holds: bool) -> str:
        """The name of the known relation that the words stand for, or else the words themselves as a new name."""
        tokens = [token for token in self._tokens if place.start <= token.start < place.end]
        kinds, name = [token.kind for token in tokens], fold(unquoted(self.text[place.start : place.end]))
        if "RELATION" in kinds and not {"UNKNOWN", "ADJECTIVE"} & {*kinds}:
            return fold(tokens[kinds.index("RELATION")].text)
        name = phrases().prepositions.get(name, name)
        if name in self._names.words.learned_relations():
            return name
        article = next(token.kind for token in self._tokens if token.start >= place.end)
        if name.endswith("ly") or (article == "a" and kinds[-1].isupper() and not name.endswith("ing")):
            raise Unparsed("This is no relation.")  # "The cube is hardly a wug"
        if word := self._names.words.find(name, inflect=False):
            raise error_at(self.text, place, f'"{word.name}" is {word.role.with_article}, but a relation belongs here:')
        if len(name) > MAX_NAME_CHARACTERS or (name in phrases().reserved and name not in phrases().prepositions):
            raise error_at(self.text, place, "This cannot be a relation's name:", 'Add a word, as in "looking at".')
        if not holds and not any(isinstance(said, Relates) and said.relation == name for said in self.statements):
            raise error_at(self.text, place, f'Unknown relation "{name}". Show first what it holds of:')
        return name

    def _objects(self, phrase: Form, single: bool = False) -> Program:
        return NounPhrases(self.text, self._names.words).objects(phrase, single=single)

    def _definition(self, name: Form, phrase: Form, plural: bool) -> Defines:
        if [part.held and part.held.kind for part in phrase.parts] == ["UNKNOWN"]:
            raise self._names.unknown_parent(self._names.read(phrase.parts[0]))
        if all(part.name == "negated" for part in phrase.parts):
            problem = "A word is not defined by what it is not:"
            raise error_at(self.text, name.token, problem, 'For all other things, say "a thing that is not".')
        word = self._names.read(name)
        if plural and not word.quoted and " and " in word.spelling and not self._names.known(word):
            raise error_at(self.text, word.place, "Define one word at a time:", "Or quote these as one name.")
        defined = self._names.concept(word, plural)  # first, so that a circular definition is reported as one
        self._subjects, self._referent = [defined], None
        if (objects := self._objects(phrase)) == SCENE:
            raise error_at(self.text, name.token, "This would be a word for everything:", "Say what it is like.")
        return Defines(defined, objects)

    def _set_subjects(self, names: Form) -> list[str]:
        self._subjects, self._referent = [self._names.concept(self._names.read(name)) for name in names.parts], None
        return self._subjects

    def _place_under(self, parent: Name, says_kind: bool) -> list[Statement]:
        """Make the subjects kinds of `parent`, or values of it if it is an attribute.

        Without "a kind of", several subjects introduce an unknown parent as an attribute (FALCON, Table 8). With one
        subject that is ambiguous, and so an error.
        """
        parent = self._names.without_new(parent)
        if len(self._subjects) == 1 and self._names.open_name(parent):
            says_kind = True
        if not says_kind and len(self._subjects) == 1 and not self._names.known(parent):
            raise self._names.unknown_parent(parent)
        if not says_kind and not self._names.known(parent) and self._names.has_only_known_words(parent):
            raise error_at(self.text, parent.place, "These are known words:", "Define one word at a time by them.")
        word = self._names.introduce(parent, Role.CONCEPT if says_kind else Role.ATTRIBUTE, plural=not says_kind)
        if word.role is Role.ATTRIBUTE:
            return [ValueOf(subject, word.name) for subject in self._subjects]
        return [KindOf(subject, self._names.concept(parent)) for subject in self._subjects]


def _synonym_statements(said: Sequence[Name], names: Names) -> list[Synonym]:
    """New words take the role of the known ones."""
    if len(said) < 2:
        raise BlicketError("It takes two or more words to be synonyms.")
    role = next((word.role for name in said if (word := names.known(name))), Role.CONCEPT)
    words = [names.introduce(name, role) for name in said]
    for name, word in zip(said, words, strict=True):
        if word.role is Role.RELATION:
            raise error_at(names.text, name.place, f'"{word.name}" is a relation, and relations take no synonyms:')
        if word.role is not role:
            problem = f'"{word.name}" is {word.role.with_article}, so it is no synonym of {role.with_article}:'
            raise error_at(names.text, name.place, problem)
    return [Synonym(word.name, words[-1].name, role) for word in words[:-1]]


def _refuse_hedges(wholes: Sequence[Name], parts: Sequence[Name], names: Names) -> None:
    for name in (*wholes, *(_without_amount(part)[0] for part in parts)):
        if not (name.quoted or names.known(name)) and HEDGE.search(plain(name.spelling)):
            advice = 'Say "A wug has a tail" or "A wug has no tail and wings". If this is a name, put it in quotes.'
            raise error_at(names.text, name.place, "A word has a part or lacks it, with no exceptions:", advice)


def _part_statements(wholes: Sequence[str], said: Sequence[Name], names: Names, holds: bool) -> Iterator[Statement]:
    for name, is_some in map(_without_amount, said):
        is_new = not names.known(name)
        part = names.concept(name, plural=True)
        part = part if name.quoted else names.words.singular(part)
        if is_new and not name.quoted:
            yield from _compound(name._replace(spelling=part), names)
        yield from (Link(part, "meronym", whole, holds and is_some) for whole in wholes)


def _without_amount(name: Name) -> tuple[Name, bool]:
    """The name without a leading amount, so "two wings" gives "wings", and whether the amount is above zero."""
    first, _, rest = name.spelling.partition(" ")
    first = plain(first)
    words = phrases().common.get(first, [first])
    is_amount = first in VAGUE_AMOUNTS or [kind_of(word)[0] for word in words] == ["NUMBER"]
    return (name._replace(spelling=rest), words != ["0"]) if rest and is_amount and not name.quoted else (name, True)


def _compound(name: Name, names: Names) -> Iterator[Statement]:
    """Statements for a new compound name: a red crest is a kind of crest.

    If "red" is known, the name is also defined as a crest that is red, so the phrase keeps the meaning that it had.
    """
    *before, last = name.spelling.split()
    if not before or "of" in before:
        return
    head = names.concept(name._replace(spelling=last))
    known = [names.words.find(word) for word in before]
    words = [word.name for word in known if word and word.role is Role.CONCEPT]
    yield KindOf(name.spelling, head)
    if len(words) == len(before):
        yield Defines(name.spelling, reduce(lambda scope, w: Program("Filter", (scope,), w), [*words, head], SCENE))
