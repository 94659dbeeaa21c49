"""Reading and answering questions."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from blicket.answers.answer import Answer, Reading, Tuning
from blicket.common.devices import check_device
from blicket.common.saving import as_path
from blicket.errors import BlicketError, attempt
from blicket.grammar.programs import Program
from blicket.grammar.vocabulary import Vocabulary
from blicket.reasoner.base import ReasonerBase, facts_of

if TYPE_CHECKING:
    from blicket.engine.scene import Scene
    from blicket.perception.pictures import Picture
    from blicket.reasoning.answering import Question
    from blicket.reasoning.gathering import Gatherer
    from blicket.reasoning.predicting import Predictor

    Pair = tuple[str | Program, Picture | Scene | None]

READ_AT_ONCE = 256  # questions, in one transaction


class Asking(ReasonerBase):
    def parse(self, text: str, picture: Picture | Scene | None = None) -> Reading:
        """What a question or a lesson is taken to mean. Nothing is stored, and a picture is not looked at."""
        from blicket.grammar.questions import sounds_asked

        with self._words(picture) as vocabulary:
            pictured = picture is not None
            lesson = None if sounds_asked(text) else attempt(self._parser.lesson, text, self._vocabulary(), pictured)
            if isinstance(lesson, tuple):
                return lesson[1]
            (reading,) = self._parser.questions([(text, vocabulary, pictured or None)])
        if isinstance(reading, BlicketError):
            raise lesson or reading
        return reading

    def ask(self, question: str | Program, picture: Picture | Scene | None = None) -> Answer:
        """Answer a question in English, or a program. Raises where either input cannot be understood."""
        (outcome,) = self._ask([(question, picture)])
        if isinstance(outcome, BlicketError):
            raise outcome
        return outcome

    def ask_many(self, pairs: Iterable[tuple[str | Program, Picture | Scene | None]]) -> list[Answer]:
        """Answer (question, picture) pairs as a batch. One that fails has `value=None` and a `reason`."""
        if not isinstance(pairs, Iterable):
            raise BlicketError("`ask_many` takes a list of pairs: (question, picture).")
        items = [(pair, isinstance(pair, tuple | list) and len(pair) == 2) for pair in pairs]
        answers = iter(self._ask([pair for pair, is_pair in items if is_pair]))
        no_pair = BlicketError("Each item must be a pair: (question, picture).")
        return [
            Answer(None, 0.0, reason=str(outcome)) if isinstance(outcome, BlicketError) else outcome
            for outcome in (next(answers) if is_pair else no_pair for _, is_pair in items)
        ]

    def tune_parser(
        self,
        answered: Iterable[tuple[str, bool | int | str, Picture | Scene | None]],
        out: str | os.PathLike[str],
        seed: int = 0,
    ) -> Tuning:
        """Train a copy of the neural parser on (question, answer, picture), and write it to the file `out`."""
        from blicket.reasoning.tuning import Tutor

        check_device(self._device)  # else each question would be skipped for it
        seen: dict[Hashable, Scene] = {}
        tutor = Tutor(self._words, self.ask_many, lambda picture: self._scene(picture, seen))
        return tutor.tune_copy(self._parser.network, answered, as_path(out), seed)

    @contextmanager
    def _words(self, picture: Picture | Scene | None) -> Iterator[Vocabulary]:
        with self._knowledge.transaction():
            yield self._vocabulary(facts_of(picture))

    def _scene(self, picture: Picture | Scene | None, seen: dict[Hashable, Scene]) -> Scene:
        """`seen` goes by ids, so the caller keeps the pictures alive."""
        if picture is None:
            raise BlicketError("This question is about objects, so it needs a picture.")
        key = picture if isinstance(picture, str | Path) else id(picture)
        if key not in seen:
            facts = facts_of(picture)
            seen[key] = self._seen(picture) if facts is None else facts
        return seen[key]

    def _ask(self, pairs: Sequence[Pair]) -> list[Answer | BlicketError]:
        from blicket.reasoning.gathering import Asked

        with self._knowledge.transaction():
            revision = self._knowledge.database.revision()
        seen: dict[Hashable, Scene] = {}
        readings, tasks = self._prepare(pairs, seen)
        # Seeing is slow and holds no lock, so the words and even the model may have changed meanwhile.
        with self._knowledge.transaction():
            if self._knowledge.database.revision() != revision:
                encoder = self._settings.get("features")
                seen = {key: scene for key, scene in seen.items() if getattr(scene, "encoder", None) == encoder}
                readings, tasks = self._prepare(pairs, seen)
            answers = self._answer([task for task in tasks if isinstance(task, tuple)])
            outcomes, answered = [], []
            for pair, reading, task in zip(pairs, readings, tasks, strict=True):
                outcome, scene = (next(answers), task[1]) if isinstance(task, tuple) else (task, None)
                if isinstance(outcome, Answer) and isinstance(reading, Reading) and reading.program:
                    outcome = _as_read(outcome, reading)
                    answered.append(Asked(*pair, reading.program, scene, outcome))
                outcomes.append(outcome)
            self._gatherer.attach(answered, lambda: self._model)
        return outcomes

    def _prepare(
        self, pairs: Sequence[Pair], seen: dict[Hashable, Scene]
    ) -> tuple[list[Reading | BlicketError], list[Question | Answer | BlicketError]]:
        """Each pair's reading, and what is to be run for it, or else its outcome."""
        readings: list[Reading | BlicketError] = []
        meanings: list[Program | Answer | BlicketError] = []
        for start in range(0, len(pairs), READ_AT_ONCE):
            with self._knowledge.transaction():
                questions, pictures = zip(*pairs[start : start + READ_AT_ONCE], strict=True)
                vocabularies = [self._vocabulary(facts_of(picture)) for picture in pictures]
                pictured = (picture is not None for picture in pictures)
                readings += self._parser.questions([*zip(questions, vocabularies, pictured, strict=True)])
                meaning_of = partial(attempt, self._meaning, cache(self._predictor))
                meanings += map(meaning_of, readings[start:], vocabularies, pictures)

        def question(program: Program, picture: Picture | Scene | None) -> Question:
            return program, self._scene(picture, seen)

        return readings, [
            attempt(question, meaning, picture) if isinstance(meaning, Program) else meaning
            for meaning, (_, picture) in zip(meanings, pairs, strict=True)
        ]

    @cached_property
    def _gatherer(self) -> Gatherer:
        from blicket.reasoning.gathering import Gatherer

        return Gatherer(self._knowledge)

    def _meaning(
        self,
        predictor: Callable[[], Predictor],
        reading: Reading | BlicketError,
        vocabulary: Vocabulary,
        picture: Picture | Scene | None,
    ) -> Program | Answer:
        """The program with its definitions written out or, for a question about words, the answer."""
        from blicket.ontology.definitions import expand, meanings
        from blicket.ontology.scene_vocabulary import SceneVocabulary
        from blicket.reasoning.word_questions import WordQuestions, is_about_words

        if isinstance(reading, BlicketError):
            raise reading
        assert reading.program
        if is_about_words(reading.program):
            facts = facts_of(picture)
            return WordQuestions(self._knowledge, predictor(), {} if facts is None else facts.kinds).answer(
                reading.program
            )
        meaning = vocabulary.meaning if isinstance(vocabulary, SceneVocabulary) else meanings(self._knowledge)
        return expand(reading.program, meaning)

    def _answer(self, questions: Sequence[Question]) -> Iterator[Answer | BlicketError]:
        """Torch is imported only when the first answer is wanted."""
        from blicket.reasoning.answering import answer_all
        from blicket.reasoning.grounding import Grounding

        yield from answer_all(questions, lambda: Grounding(self._knowledge, self._model))


def _as_read(answer: Answer, reading: Reading) -> Answer:
    confidence = reading.confidence
    return replace(answer, probability=answer.probability * confidence, parser=reading.parser, confidence=confidence)
