"""Which parser reads a sentence, and how sure it must be. Torch is loaded only when the network is needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from blicket.answers.answer import Reading
from blicket.common.lazy import importing
from blicket.errors import BlicketError, UnreadableText, attempt
from blicket.grammar import lessons, questions
from blicket.grammar.english import Unparsed
from blicket.grammar.forms import Form
from blicket.grammar.lessons import LessonSoFar, read_lesson
from blicket.grammar.notation_lessons import examples_in_notation
from blicket.grammar.programs import Program
from blicket.grammar.questions import Question, as_program, of_proposition
from blicket.grammar.seq2seq.coverage import is_loose, left_out
from blicket.grammar.seq2seq.sentences import REFUSED, Sentence, lesson_sentence, question_sentence
from blicket.grammar.statements import Statement
from blicket.grammar.tokens import Piece, Token, error_at
from blicket.grammar.vocabulary import Vocabulary

if TYPE_CHECKING:
    from blicket.grammar.seq2seq.network import Candidate, Network

BUNDLED = Path(__file__).parents[1] / "models" / "parser" / "parser.safetensors"
# The least confidence of the neural parser. A wrong lesson stays, so it needs more.
TO_ANSWER, TO_STORE = 0.4, 0.9

Meaning = TypeVar("Meaning")


class Parser:
    def __init__(self, choice: str, file: Path | None) -> None:
        self._choice, self._file = choice, file

    @cached_property
    def network(self) -> Network:
        with importing:
            from blicket.grammar.seq2seq.network import Network

        return Network.load(self._file) if self._file else _bundled()

    def questions(self, asked: Sequence[tuple[str | Program, Vocabulary, bool | None]]) -> list[Reading | BlicketError]:
        """Each comes with its words, and whether it has a picture. Those that the grammar leaves are one batch."""
        outcomes = [attempt(self._by_grammar, *question) for question in asked]
        left = [outcome for outcome in outcomes if not isinstance(outcome, Reading | BlicketError)]
        variants = [variant for question, _ in left for variant in question.variants()]
        decoded = iter(self._decode([question_sentence(variant.tokens) for variant in variants]))

        def by_network(question: Question, refusal: Unparsed | None) -> Reading | BlicketError:
            readings = [attempt(_question, variant, refusal, next(decoded)) for variant in question.variants()]
            return next((reading for reading in readings if isinstance(reading, Reading)), readings[0])

        return [
            outcome if isinstance(outcome, Reading | BlicketError) else by_network(*outcome) for outcome in outcomes
        ]

    def lesson(self, text: str, vocabulary: Vocabulary, pictured: bool = False) -> tuple[list[Statement], Reading]:
        """The reading's confidence is that every sentence was read rightly."""
        if statements := examples_in_notation(text, vocabulary):
            return statements, Reading(None, "notation", 1.0, tuple(map(str, statements)))
        confidences: list[float] = []

        def read(lesson: LessonSoFar, pieces: list[Piece]) -> LessonSoFar:
            refusal = None
            if self._choice != "neural":
                try:
                    return lesson.by_grammar(pieces, pictured)
                except Unparsed as error:
                    refusal = error
            if refusal and self._choice == "grammar":
                raise refusal
            sentence = lesson_sentence(lesson.tokens_with_a_new_word(pieces))
            longer, confidence = _lesson(lesson, sentence, refusal, *self._decode([sentence]))
            confidences.append(confidence)
            return longer

        statements, notes = read_lesson(text, vocabulary, read)
        parser = "neural" if confidences else "grammar"
        return statements, Reading(None, parser, min(confidences, default=1.0), tuple(map(str, statements)), notes)

    def _by_grammar(
        self, text: str | Program, vocabulary: Vocabulary, pictured: bool | None
    ) -> Reading | tuple[Question, Unparsed | None]:
        if program := as_program(text, vocabulary):
            return Reading(program, "notation", 1.0)
        if program := of_proposition(str(text), vocabulary):
            return Reading(program, "grammar", 1.0)
        question = Question.read(str(text), vocabulary)
        if self._choice == "neural" and not question.needs_grammar():
            return question, None
        try:
            program, notes = question.by_grammar(pictured)
            return Reading(program, "grammar", 1.0, notes=notes)
        except Unparsed as refusal:
            if self._choice == "grammar" or question.needs_grammar():
                raise
            return question, refusal

    def _decode(self, sentences: Sequence[Sentence]) -> list[list[Candidate]]:
        if not sentences:
            return []
        with importing:
            from blicket.grammar.seq2seq.network import decode

        return decode(self.network, sentences)


@cache
def _bundled() -> Network:
    with importing:
        from blicket.grammar.seq2seq.network import Network

    return Network.load(BUNDLED)


def _question(question: Question, refusal: Unparsed | None, candidates: Sequence[Candidate]) -> Reading:
    program, confidence = _likeliest(candidates, question.tokens, question.program, lambda program: program)
    if program and confidence >= TO_ANSWER:
        read = (token for token in question.tokens if not is_loose(token))
        return Reading(program, "neural", confidence, notes=question.notes(read))
    raise refusal or _refusal(question.text, question.tokens, candidates, "question", questions.EXAMPLE)


def _lesson(
    lesson: LessonSoFar, sentence: Sentence, refusal: Unparsed | None, candidates: Sequence[Candidate]
) -> tuple[LessonSoFar, float]:
    tokens = list(sentence.tokens)
    meaning = partial(lesson.with_reading, tokens=tokens)
    longer, confidence = _likeliest(candidates, tokens, meaning, lambda longer: tuple(longer.statements))
    if longer is None or confidence < TO_ANSWER:
        raise refusal or _refusal(lesson.text, tokens, candidates, "lesson", lessons.EXAMPLE)
    if confidence < TO_STORE:
        reading = "; ".join(map(str, longer.statements[len(lesson.statements) :]))
        raise error_at(
            lesson.text,
            tokens[0]._replace(end=tokens[-1].end),
            "Cannot understand this lesson for sure, so nothing was stored:",
            f"It may mean that {reading}. The confidence is {int(confidence * 100)}%, and a lesson needs "
            f"{TO_STORE:.0%}. {lessons.EXAMPLE}",
        )
    return longer, confidence


def _likeliest(
    candidates: Sequence[Candidate],
    tokens: Sequence[Token],
    meaning: Callable[[Form], Meaning],
    key: Callable[[Meaning], Hashable],
) -> tuple[Meaning | None, float]:
    """Forms that come to the same add up. If the likely ones cannot be carried out, this says why."""
    confidences: defaultdict[Hashable, float] = defaultdict(float)
    meanings: dict[Hashable, Meaning] = {}
    refusals: list[BlicketError] = []
    refused = 0.0
    for form, probability in candidates:
        if form == REFUSED or left_out(form, tokens):
            continue
        meant = attempt(meaning, form)
        if not isinstance(meant, BlicketError):
            meanings[key(meant)] = meant
            confidences[key(meant)] += probability
        else:
            refusals.append(meant)
            refused += probability
    if refused > 0.5:
        raise refusals[0]
    if not meanings:
        return None, 0.0
    best = max(confidences, key=confidences.__getitem__)
    return meanings[best], min(confidences[best], 1.0)


def _refusal(
    text: str, tokens: Sequence[Token], candidates: Sequence[Candidate], subject: str, example: str
) -> BlicketError:
    if candidates and candidates[0].form != REFUSED and (token := left_out(candidates[0].form, tokens)):
        return error_at(text, token, f"Cannot understand this {subject}:", f"No reading has this word. {example}")
    return UnreadableText(f"Cannot understand this {subject}: the neural parser is sure of no reading. {example}", text)
