"""The one class that most users need.

Whatever needs torch, rdflib or a parser is imported where it is used, so that opening and reading a
knowledge base stays quick.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from blicket.answer import Answer, Lesson, Reading, Suggestions, Tuning
from blicket.errors import BlicketError, attempt
from blicket.geometry import with_geometry
from blicket.grammar.names import fold
from blicket.grammar.programs import Program
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary
from blicket.models.folder import DEFAULT, ModelFolder, model_name
from blicket.ontology.knowledge import Concept, KnowledgeBase, Origin
from blicket.ontology.relations import WithTaughtRelations, converse

if TYPE_CHECKING:
    import torch

    from blicket.answering import Question
    from blicket.engine.scene import FactScene, PictureScene, Scene
    from blicket.models.model import Model
    from blicket.ontology.rdf import ImportReport
    from blicket.parsing import Parser
    from blicket.perception import Detector
    from blicket.perception.boxes import Boxes
    from blicket.perception.detectors.choice import Source
    from blicket.perception.pictures import Picture
    from blicket.perception.scenes import Perception
    from blicket.predicting import Predictor

    Pair = tuple[str | Program, Picture | Scene | None]

PARSERS = ("auto", "grammar", "neural")
READ_AT_ONCE = 256  # questions, in one transaction


class Reasoner:
    """A knowledge base and its model. Make one with `open`; each change is on disk when its call returns."""

    def __init__(
        self,
        knowledge: KnowledgeBase,
        device: str | torch.device | None,
        parser: str = "auto",
        parser_file: Path | None = None,
        detector: Source | None = None,
    ) -> None:
        self._knowledge, self._device, self._parser_settings = knowledge, device, (parser, parser_file)
        self._detector = detector
        words = Lexicon(knowledge)
        with knowledge.transaction():
            self._settings = knowledge.settings()
        for relation in self._settings.get("relations", ()):
            words.add(relation, Role.RELATION)
        words.add_learned(self._settings.get("learned_relations", ()), self._settings.get("converses", {}))
        self._own_vocabulary = with_geometry(words)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        model: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
        *,
        parser: str = "auto",
        parser_file: str | os.PathLike[str] | None = None,
        detector: str | os.PathLike[str] | Detector | None = None,
    ) -> Self:
        """Open a knowledge base, or create it with `model`: "photos" (the default), "birds", "tabletop" or a folder.

        `parser` is "grammar", "neural", or "auto" for the grammar first. `parser_file` is from `tune_parser`.
        `detector` stands in for the model's own, and is not stored: "detr", "proposals", "detr+proposals", a file of
        Mask R-CNN's weights, or a `Detector`.
        """
        path, name = _path(path), model_name(model or DEFAULT)
        # What can be refused is refused before a file is made.
        if parser not in PARSERS:
            raise BlicketError(f'There is no parser "{parser}". Choose {", ".join(PARSERS)}.')
        parser_file = None if parser_file is None else _path(parser_file)
        if parser_file and not parser_file.is_file():
            raise BlicketError(f"There is no parser at {parser_file}. Name the file that `blicket tune` wrote.")
        folder = None if path.exists() else ModelFolder.read(name)
        if device is not None:
            from blicket.models.model import find_device

            device = find_device(device)
        source = None
        if detector is not None:
            from blicket.perception.detectors.choice import choose_detector

            source = choose_detector(detector)
        knowledge = KnowledgeBase(path)
        try:
            if knowledge.database.is_blank():
                with knowledge.transaction(write=True):
                    if knowledge.database.is_blank():  # still, now that no other process can write
                        (folder or ModelFolder.read(name)).install(knowledge, name)
            with knowledge.transaction():
                if model is not None and knowledge.model_name() != name:
                    raise BlicketError(
                        f'{path} was made with the model "{knowledge.model_name()}", not "{model}". '
                        "Open it without naming a model, or name another file."
                    )
            return cls(knowledge, device, parser, parser_file, source)
        except BaseException:
            knowledge.database.close()
            raise

    def close(self) -> None:
        self._knowledge.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def see(self, image: Picture, boxes: Boxes | None = None) -> PictureScene:
        """Find and encode a picture's objects, once for any number of lessons and questions.

        `boxes`, each (x0, y0, x1, y1) in the upright picture's pixels, take the place of the detector.
        """
        from blicket.perception.pictures import read_picture

        image = read_picture(image)  # before the model, whose loading may add to the file
        return self._perception.see(image, boxes)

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

    def teach(self, text: str, *pictures: Picture | Scene) -> Lesson:
        """Learn from one or more sentences, each of which speaks of every picture. All or nothing."""
        from blicket.grammar.statements import Pointing

        with self._knowledge.transaction():
            statements, reading = self._parser.lesson(text, self._vocabulary(), bool(pictures))
            revision = self._knowledge.database.revision()
        points = any(isinstance(statement, Pointing) for statement in statements)
        if points and not pictures:
            raise BlicketError("This lesson points at an object, so it needs a picture.")
        if pictures and not points:
            raise BlicketError('No sentence of this lesson points at the picture. Begin with "This is a ...".')

        from blicket.teaching import teach

        scenes = [self._seen(picture) for picture in pictures]
        # Seeing is slow and holds no lock, so the words may have changed meanwhile.
        with self._knowledge.transaction(write=True):
            if self._knowledge.database.revision() != revision:
                statements, reading = self._parser.lesson(text, self._vocabulary(), bool(pictures))
            return replace(teach(self._knowledge, lambda: self._model, text, statements, scenes), reading=reading)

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

    def suggest(self, name: str | None = None) -> Suggestions:
        """A word's likely parents, siblings and duplicates, or else the stated facts that the pictures contradict.

        Nothing is stored. To accept a suggestion, teach its `lesson`.
        """
        from blicket.grammar.tokens import check_text
        from blicket.suggesting import Adviser

        if name is not None:
            check_text(name)
        with self._knowledge.transaction():
            adviser = Adviser(self._knowledge, self._predictor())
            return adviser.doubts() if name is None else adviser.place(name)

    def tune_parser(
        self,
        answered: Iterable[tuple[str, bool | int | str, Picture | Scene | None]],
        out: str | os.PathLike[str],
        seed: int = 0,
    ) -> Tuning:
        """Train a copy of the neural parser on (question, answer, picture), and write it to the file `out`."""
        from blicket.tuning import Tutor

        seen: dict[Hashable, Scene] = {}
        tutor = Tutor(self._words, self.ask_many, lambda picture: self._scene(picture, seen))
        return tutor.tune_copy(self._parser.network, answered, _path(out), seed)

    def import_ontology(self, file: str | os.PathLike[str]) -> ImportReport:
        """Add a Turtle file's classes and hierarchy, and relearn the taught words in their light."""
        from blicket.ontology import rdf

        ontology = rdf.read_turtle(_path(file))
        with self._knowledge.transaction(write=True):
            report = rdf.store(self._knowledge, ontology)
            self._relearn(self._knowledge.examples.taught() if report.new_links else [])
        return report

    def concepts(self) -> list[Concept]:
        """Every concept, by name."""
        with self._knowledge.transaction():
            return self._knowledge.concepts()

    def forget(self, name: str) -> str:
        """Drop all that was taught or bundled about a word, facts too, and give its main name. Imports stay."""
        from blicket.grammar.phrases import phrases
        from blicket.grammar.tokens import check_text
        from blicket.ontology.definitions import refuse_forgetting
        from blicket.ontology.graphs import Neighbourhoods

        check_text(name)
        with self._knowledge.transaction(write=True):
            knowledge = self._knowledge
            relation = phrases().prepositions.get(fold(name), fold(name))
            if not knowledge.matches(name) and relation in knowledge.examples.relations():
                return self._forget_relation(relation)
            if label := knowledge.forget_label(name):
                knowledge.record(Origin.FORGOTTEN, label)
                return label
            name = knowledge.require(name)
            refuse_forgetting(knowledge, name)
            concept = knowledge.concept(name)
            nearby = Neighbourhoods(knowledge).within_reach(concept) - {concept}
            before = self._relatives([word for word in knowledge.examples.taught() if word in nearby])
            knowledge.forget(concept)
            self._relearn([word for word, relatives in self._relatives(before).items() if relatives != before[word]])
        return name

    def _forget_relation(self, name: str) -> str:
        from blicket.ontology.definitions import refuse_forgetting

        for word in (name, converse(name)) if name not in self._own_vocabulary.learned_relations() else ():
            refuse_forgetting(self._knowledge, word)
        self._knowledge.examples.forget_relation(name)
        self._knowledge.record(Origin.FORGOTTEN, name)
        return name

    def _relatives(self, words: Iterable[int]) -> dict[int, set[int]]:
        """What each is learned from, beside its examples."""
        from blicket.ontology.graphs import Neighbourhoods

        neighbourhoods = Neighbourhoods(self._knowledge)
        return {word: set(neighbourhoods.concept_graph(word)) for word in words}

    def _relearn(self, concepts: Sequence[int]) -> None:
        if concepts:
            from blicket.teaching import relearn

            relearn(self._knowledge, lambda: self._model, concepts)

    @cached_property
    def _parser(self) -> Parser:
        from blicket.parsing import Parser

        return Parser(*self._parser_settings)

    @cached_property
    def _model(self) -> Model:
        from blicket.models.kinds import load_model

        # A file of words alone has tabletop's, so it can take that model's vision.
        with self._knowledge.transaction(write="encoder" not in self._settings):
            if "encoder" not in self._knowledge.settings():
                ModelFolder.read("tabletop").add_vision(self._knowledge)
            return load_model(self._knowledge.settings(), self._knowledge.heads(), self._device)

    @cached_property
    def _perception(self) -> Perception:
        own = self._model.perception
        return own if self._detector is None else replace(own, detector=self._detector)

    def _predictor(self) -> Predictor:
        from blicket.predicting import Predictor

        return Predictor(self._knowledge, lambda: self._model, self._knowledge.settings().get("operators", {}))

    def _vocabulary(self, facts: FactScene | None = None) -> Vocabulary:
        """The words for a scene of facts, or else for pictures and lessons. Use it within one transaction."""
        from blicket.ontology.scene_vocabulary import SceneVocabulary

        if facts is None:
            return WithTaughtRelations(self._own_vocabulary, self._knowledge)
        return SceneVocabulary(facts.vocabulary, self._knowledge)

    @contextmanager
    def _words(self, picture: Picture | Scene | None) -> Iterator[Vocabulary]:
        with self._knowledge.transaction():
            yield self._vocabulary(_facts(picture))

    def _seen(self, picture: Picture | Scene) -> PictureScene:
        from blicket.engine.scene import PictureScene, Scene
        from blicket.perception.pictures import read_picture

        if not isinstance(picture, Scene):
            image = read_picture(picture)  # as in `see`
            return self._perception.recall(image)
        if not isinstance(picture, PictureScene):
            raise BlicketError("A scene of facts shows nothing to learn from. Teach from a picture.")
        return picture if picture.encoder == self._model.fingerprint else self._model.adopt(picture)

    def _scene(self, picture: Picture | Scene | None, seen: dict[Hashable, Scene]) -> Scene:
        """`seen` goes by ids, so the caller keeps the pictures alive."""
        if picture is None:
            raise BlicketError("This question is about objects, so it needs a picture.")
        key = picture if isinstance(picture, str | Path) else id(picture)
        if key not in seen:
            facts = _facts(picture)
            seen[key] = self._seen(picture) if facts is None else facts
        return seen[key]

    def _ask(self, pairs: Sequence[Pair]) -> list[Answer | BlicketError]:
        readings: list[Reading | BlicketError] = []
        meanings: list[Program | Answer | BlicketError] = []
        for start in range(0, len(pairs), READ_AT_ONCE):
            with self._knowledge.transaction():
                questions, pictures = zip(*pairs[start : start + READ_AT_ONCE], strict=True)
                vocabularies = [self._vocabulary(_facts(picture)) for picture in pictures]
                pictured = (picture is not None for picture in pictures)
                readings += self._parser.questions([*zip(questions, vocabularies, pictured, strict=True)])
                meaning_of = partial(attempt, self._meaning, cache(self._predictor))
                meanings += map(meaning_of, readings[start:], vocabularies, pictures)

        outcomes: dict[int, Answer | BlicketError] = {}
        to_run: dict[int, Question] = {}
        seen: dict[Hashable, Scene] = {}
        for index, (meaning, (_, picture)) in enumerate(zip(meanings, pairs, strict=True)):
            if not isinstance(meaning, Program):
                outcomes[index] = meaning
            elif isinstance(scene := attempt(self._scene, picture, seen), BlicketError):
                outcomes[index] = scene
            else:
                to_run[index] = meaning, scene
        if to_run:
            outcomes.update(zip(to_run, self._answer(list(to_run.values())), strict=True))
        return [_as_read(outcomes[index], reading) for index, reading in enumerate(readings)]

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
        from blicket.word_questions import WordQuestions, is_about_words

        if isinstance(reading, BlicketError):
            raise reading
        assert reading.program
        if is_about_words(reading.program):
            facts = _facts(picture)
            return WordQuestions(self._knowledge, predictor(), {} if facts is None else facts.kinds).answer(
                reading.program
            )
        meaning = vocabulary.meaning if isinstance(vocabulary, SceneVocabulary) else meanings(self._knowledge)
        return expand(reading.program, meaning)

    def _answer(self, questions: Sequence[Question]) -> list[Answer | BlicketError]:
        from blicket.answering import answer_all
        from blicket.grounding import Grounding

        with self._knowledge.transaction():
            return answer_all(questions, lambda: Grounding(self._knowledge, self._model))


def _as_read(outcome: Answer | BlicketError, reading: Reading | BlicketError) -> Answer | BlicketError:
    if isinstance(outcome, BlicketError) or isinstance(reading, BlicketError):
        return outcome
    confidence = reading.confidence
    return replace(outcome, probability=outcome.probability * confidence, parser=reading.parser, confidence=confidence)


def _facts(picture: Picture | Scene | None) -> FactScene | None:
    if picture is None or isinstance(picture, str | Path):
        return None  # without importing torch
    from blicket.engine.scene import FactScene

    return picture if isinstance(picture, FactScene) else None


def _path(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).expanduser()
    except (TypeError, RuntimeError):  # the second is for ~someone unknown
        raise BlicketError(f"{path!r} is not the path of a file.") from None
