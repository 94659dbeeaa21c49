"""Questions with answers to a better parser. The executor judges each reading by the answer that it gives."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from copy import deepcopy
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from blicket.answers.answer import Answer, Tuning
from blicket.errors import BlicketError, attempt
from blicket.grammar.forms import Form
from blicket.grammar.operations import NUMBER, TRUTH, VALUE, Logic
from blicket.grammar.programs import Program
from blicket.grammar.questions import Question
from blicket.grammar.seq2seq.network import Network
from blicket.grammar.seq2seq.sentences import question_sentence
from blicket.grammar.seq2seq.training import Pair, Track, batches, generated, learn_from_answers
from blicket.grammar.tokens import check_text, phrases
from blicket.grammar.vocabulary import Vocabulary

Value = bool | int | str
REHEARSED = 4000  # generated sentences
TRUTHS = {"yes": True, "true": True, "no": False, "false": False}


class Asked(NamedTuple):
    question: Question
    answer: Value
    scene: Any
    """None where there is only the answer, which still tells what was asked for: a number, or a color."""


class ParserTuner(NamedTuple):
    words: Callable[[Any], AbstractContextManager[Vocabulary]]
    """For a scene."""
    ask_many: Callable[[Iterable[tuple[Program, Any]]], list[Answer]]
    see: Callable[[Any], Any]

    def read(self, question: str, answer: Value, picture: Any) -> Asked:
        check_text(question)
        with self.words(picture) as vocabulary:
            read = Question.read(question, vocabulary), answer_value(answer, vocabulary)
        return Asked(*read, None if picture is None else self.see(picture))

    def tune_copy(self, network: Network, answered: Iterable[tuple[str, Value, Any]], out: Path, seed: int) -> Tuning:
        rows = list(answered) if isinstance(answered, Iterable) else []
        if not rows or not all(isinstance(row, tuple | list) and len(row) == 3 for row in rows):
            raise BlicketError("Tuning takes a list of triples: (question, answer, picture).")
        if out.exists() or not out.parent.is_dir():
            raise BlicketError(f"Cannot write the parser to {out}. Name a new file, in a folder that exists.")
        outcomes = [attempt(self.read, *row) for row in rows]
        asked = {place: outcome for place, outcome in enumerate(outcomes) if isinstance(outcome, Asked)}
        network, random = deepcopy(network), Random(seed)
        learned = self.tune(network, [*asked.values()], generated(REHEARSED, random), random, iter) if asked else set()
        useful = {place for number, place in enumerate(asked) if number in learned}
        skipped = [
            f"Question {place + 1}: {'No reading gave its answer.' if place in asked else outcome}"
            for place, outcome in enumerate(outcomes)
            if place not in useful
        ]
        if not learned:
            raise BlicketError(f"No question was of use. {skipped[0]}")
        network.save(out)
        return Tuning(len(rows), len(learned), tuple(skipped))

    def tune(
        self, network: Network, asked: Sequence[Asked], known: Sequence[Pair], random: Random, track: Track
    ) -> set[int]:
        """Gives the numbers of the questions for which some reading gave the answer."""
        sentences = [question_sentence(one.question.tokens) for one in asked]

        def judge(tried: Sequence[tuple[int, Form]]) -> list[bool]:
            return self._judge([(asked[number], form) for number, form in tried])

        return learn_from_answers(network, sentences, judge, batches(network.symbols, known, random), random, track)

    def _judge(self, tried: Sequence[tuple[Asked, Form]]) -> list[bool]:
        verdicts: list[bool] = []
        to_run: dict[int, tuple[Program, Any]] = {}
        for index, (asked, form) in enumerate(tried):
            with self.words(asked.scene) as vocabulary:
                program = attempt(asked.question._replace(vocabulary=vocabulary).program, form)
                verdicts.append(isinstance(program, Program) and can_give(program, asked.answer, vocabulary))
            if verdicts[-1] and isinstance(program, Program) and asked.scene is not None:
                to_run[index] = program, asked.scene
        for index, answer in zip(to_run, self.ask_many(to_run.values()), strict=True):
            verdicts[index] = answer.value == tried[index][0].answer
        return verdicts


def answer_value(answer: Value, vocabulary: Vocabulary) -> Value:
    """As the executor would give it: "Yes" is True, "two" is 2, and "ball" is "sphere"."""
    if isinstance(answer, int):
        return answer
    if not isinstance(answer, str) or not (typed := answer.strip().rstrip(".").lower()):
        raise BlicketError(f"An answer is yes, no, a whole number or a word, and not {answer!r}.")
    number = " ".join(phrases().common.get(typed, [typed])).removesuffix(".0")
    if number.isdecimal() and len(number) < 10:
        return int(number)
    return TRUTHS[typed] if typed in TRUTHS else vocabulary.require(answer.strip().rstrip("."))


def can_give(program: Program, answer: Value, vocabulary: Vocabulary) -> bool:
    """On any scene. A question without a picture or a scene is judged by this alone."""
    if not isinstance(answer, str) or program.type is not VALUE:
        return program.type is {bool: TRUTH, int: NUMBER}.get(type(answer))
    if program.traits.logic is Logic.CHOICE:
        return answer in [option.word for option in program.inputs]
    if program.traits.gives_noun:
        return not set(vocabulary.attributes(answer)) - {"shape"}
    return program.word in vocabulary.attributes(answer)
