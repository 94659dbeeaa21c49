"""Reading an English lesson a sentence at a time, and choosing among the grammar's readings of each."""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from itertools import groupby

from blicket.errors import BlicketError, UnreadableText, attempt
from blicket.grammar.english import Unparsed, parse
from blicket.grammar.forms import CONCEPT, Form
from blicket.grammar.lesson_checks import CHECKS
from blicket.grammar.lesson_meanings import LessonMeanings
from blicket.grammar.lesson_names import NotAName
from blicket.grammar.lesson_wording import PLAIN, cannot_understand, plain_wording, rewritten, whole_sentences
from blicket.grammar.normalising import without_commas
from blicket.grammar.open_tokens import with_open_words
from blicket.grammar.relational_nouns import RelationalNouns
from blicket.grammar.senses import with_senses
from blicket.grammar.statements import Defines, Link, Pointing, Shows, Statement
from blicket.grammar.tokens import (
    QUOTED_END,
    Piece,
    Token,
    check_text,
    note_on_left_out,
    plain,
    tokenise,
)
from blicket.grammar.vocabulary import Lexicon, Vocabulary

EXAMPLE = (
    "A lesson looks like: This is a wug. It is a kind of bird. (Put a name in quotes if it has small words in it.)"
)
ETC = re.compile(r"(?<=\betc)\.(?=,|\s+[a-z])")  # a full stop that ends no sentence


def read_lesson(
    text: str, vocabulary: Vocabulary, read: Callable[["LessonSoFar", list[Piece]], "LessonSoFar"]
) -> tuple[list[Statement], tuple[str, ...]]:
    """The statements of a lesson, each once, and notes on what they do not show, such as the words that were left out.

    `read` extends the lesson by one plain sentence, with either parser.
    """
    check_text(text)
    for without_chat in (True, False):  # if all of it is chat, it is read as it stands
        lesson = LessonSoFar(ETC.sub(" ", QUOTED_END.sub(r"\2\1", text)), vocabulary)
        left_out: list[Piece] = []
        notes: list[str] = []
        for sentence in whole_sentences(lesson.text, lesson.lexicon):
            clauses, asides = plain_wording(lesson.text, sentence, lesson.lexicon, without_chat)
            left_out += asides
            for clause in clauses:
                lesson = read(lesson, clause)
                left_out += lesson.unread(clause)
                notes += lesson.keep()
        if lesson.statements:
            return [*dict.fromkeys(lesson.statements)], (
                *dict.fromkeys(notes),
                *note_on_left_out(lesson.text, left_out),
            )
    raise UnreadableText(f"The lesson is empty. {EXAMPLE}", text, 0)


class LessonSoFar:
    """The sentences read so far. Reading another one returns a copy, so several readings of it can be tried."""

    def __init__(self, text: str, vocabulary: Vocabulary) -> None:
        self.text, self.lexicon = text, Lexicon(vocabulary)
        self.statements: list[Statement] = []
        self._last = LessonMeanings(text, [], self.lexicon)  # of the last sentence

    def by_grammar(self, sentence: list[Piece], pictured: bool = False) -> "LessonSoFar":
        """Read one more sentence with the grammar. `pictured` says whether the lesson comes with a picture.

        A word such as "on" is read as a relation only if the sentence has no other reading, or if there is a picture
        and no other reading points at an object. So without a picture, "the cat in the hat" is one name.
        """
        if pictured:
            sentence = self._as_pointing(sentence)
        lesson = attempt(self._as_word_lesson, sentence, pictured)
        if isinstance(lesson, BlicketError) or (pictured and self._adds_no_example(lesson)):
            with suppress(Unparsed):
                return self._as_relation_example(sentence)
        if isinstance(lesson, BlicketError):
            raise lesson
        if pictured and any(" the " in word.name for word in lesson._last.names.new):
            with suppress(BlicketError):  # "sitting in the bowl" is not a new name if "bowl" is known
                return self._as_relation_example(sentence)
        return lesson

    def _as_pointing(self, sentence: list[Piece]) -> list[Piece]:
        """A bare label is taken only where it must be the lesson: last, with no example before it, or said again."""
        end = max(piece.end for piece in sentence)
        rest = plain(self.text[end:])
        is_last = not re.search(r"[.!;\n].*\w", rest, re.DOTALL)
        has_example = any(isinstance(said, Shows) and said.holds for said in self.statements)
        if not has_example and (is_last or plain(self.text[sentence[0].start : end]) in rest):
            sentence = rewritten(self.text, sentence, self.lexicon, "labels")
        return rewritten(self.text, sentence, self.lexicon, "pointing")

    def _check_pointing(self, lesson: "LessonSoFar", sentence: list[Piece]) -> None:
        """With a picture, a subject that describes an object is not the word that a fact is about."""
        if plain(sentence[0].text) != "the" or not self._adds_no_example(lesson):
            return
        if any(isinstance(said, Link) for said in lesson.statements[len(self.statements) :]):
            advice = 'With a picture, "the" points at an object. For a word\'s parts, say "A wug has".'
            raise cannot_understand(self.text, sentence[0], advice)
        new = (word.name for word in lesson._last.names.new if CHECKS["description"](word.name, self.lexicon))
        if sentence[1].kind != "quoted" and (name := next(new, None)):
            advice = f'With a picture, "{name}" describes an object, and cannot be read so. If it is a name, quote it.'
            raise cannot_understand(self.text, sentence[1], advice)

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
        lesson = attempt(self._without_learned_relations, sentence, pictured)
        if self._has_relational_noun(sentence) and (isinstance(lesson, BlicketError) or self._adds_description(lesson)):
            if with_nouns := self._with_learned_relations(sentence):
                return with_nouns
            advice = "It has the name of a relation. If that is meant as part of a new name, quote the name."
            raise cannot_understand(self.text, sentence[0]._replace(end=sentence[-1].end), advice)
        if isinstance(lesson, BlicketError) or (pictured and not lesson._has_example()):
            with_links = attempt(self._with_learned_relations, sentence)
            if isinstance(with_links, LessonSoFar) and (isinstance(lesson, BlicketError) or with_links._has_example()):
                return with_links
            if isinstance(with_links, BlicketError) and isinstance(lesson, BlicketError):
                raise with_links
        if isinstance(lesson, BlicketError):
            raise lesson
        return lesson

    def _has_relational_noun(self, sentence: list[Piece]) -> bool:
        return RelationalNouns(self.text, self.tokens(sentence), self.lexicon).need_grammar()

    def _adds_description(self, longer: "LessonSoFar") -> bool:
        return any(isinstance(said, Defines | Pointing) for said in longer.statements[len(self.statements) :])

    def _has_example(self) -> bool:
        return any(isinstance(statement, Pointing) for statement in self.statements)

    def _with_learned_relations(self, sentence: list[Piece]) -> "LessonSoFar | None":
        """A reading in which some verb or preposition relates two objects, or another sense of a word points at one."""
        tokens, has_noun = self.tokens(sentence), self._has_relational_noun(sentence)
        for start, listed in (("lesson", tokens), ("definition", without_commas(tokens, self.lexicon))):
            words, senses = with_senses(self.text, listed, self.lexicon)
            with suppress(Unparsed):
                form = parse(words, start, senses)
                held = (part.held for part in form.walk() if part.held and part.name != "name")
                points = form.parts[0].name in ("described", "described_not")
                if any((points or one.kind == "RELATION") and (has_noun or one not in tokens) for one in held):
                    return self.with_reading(form, listed)
        return None

    def _without_learned_relations(self, sentence: list[Piece], pictured: bool) -> "LessonSoFar":
        """Try the reserved words alone first, so that the grammar's other words can be in names: "a top hat"."""
        errors: list[BlicketError] = []
        for common, start in ((False, "lesson"), (True, "lesson"), (True, "definition")):
            tokens = self.tokens(sentence, common)
            if start == "definition":
                tokens = without_commas(tokens, self.lexicon)
            try:
                lesson = self.with_reading(parse(tokens, start) if tokens else Form("lesson"), tokens)
                if pictured:
                    self._check_pointing(lesson, sentence)
                return lesson
            except BlicketError as error:
                errors.append(error)
        if semantic_errors := [error for error in errors if not isinstance(error, Unparsed)]:
            last = semantic_errors[-1]  # an unknown word may be one that cannot be taught either
            faults = [error for error in errors if isinstance(error, NotAName)]
            raise next((one for one in faults if one.position == getattr(last, "position", None)), last)
        parse_errors = [error for error in errors if isinstance(error, Unparsed)]
        raise max(parse_errors[:2], key=lambda error: error.token.start).explained(self.text, "lesson", EXAMPLE)

    def tokens(self, sentence: list[Piece], common: bool = True) -> list[Token]:
        tokens: list[Token] = []
        for is_plain, run in groupby(sentence, lambda piece: piece.kind == PLAIN):
            if is_plain:
                tokens += [Token(piece.text, piece.text, piece.start, piece.end) for piece in run]
            else:
                tokens += tokenise(self.text, [*run], self.lexicon, common)
        return with_open_words(self.text, tokens, self.lexicon, common)

    def tokens_with_a_new_word(self, sentence: list[Piece]) -> list[Token]:
        """For the network, which knows a new name by its being unknown. Failing a made-up word, any unstored one is."""
        tokens = self.tokens(sentence)
        if any(token.kind == "UNKNOWN" for token in tokens):
            return tokens
        match self._with_unknown_again(tokens):
            case [Token("this" | "that" | "it"), Token("is"), Token("a"), *label, last] if label:
                if all(token.kind in CONCEPT for token in (*label, last)):  # "a metal cube" is one label
                    return [*tokens[:-1], last._replace(kind="UNKNOWN")]
        return self._with_unknown_again(tokens)

    def _with_unknown_again(self, tokens: list[Token]) -> list[Token]:
        return [token._replace(kind="UNKNOWN") if self._last.names.is_open(token) else token for token in tokens]

    def with_reading(self, form: Form, tokens: list[Token]) -> "LessonSoFar":
        """A copy of the lesson with the statements of this form added."""
        lesson = copy(self)
        lesson._last = LessonMeanings(self.text, tokens, self.lexicon, self._last)
        lesson.statements = self.statements + lesson._last.statements(form)
        return lesson

    def unread(self, sentence: list[Piece]) -> list[Piece]:
        """The filler words of the last sentence, which the lexer dropped."""
        return [
            piece
            for piece in sentence
            if piece.kind != PLAIN and not self._last.is_in_a_name(piece)
            if not any(token.start <= piece.start < token.end for token in self._last.tokens)
        ]

    def keep(self) -> list[str]:
        """Accept the last reading, so that its new words are known to the sentences that follow. Gives its notes."""
        for word in self._last.names.new:
            self.lexicon.add(*word)
        return self._last.names.notes
