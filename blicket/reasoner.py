"""The one class that most users need.

Whatever needs torch, rdflib or a parser is imported where it is used, so that opening and reading a
knowledge base stays quick.
"""

from __future__ import annotations

import os
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from blicket.answer import Answer, Lesson
from blicket.errors import BlicketError, HubError
from blicket.geometry import with_geometry
from blicket.grammar.programs import Program
from blicket.grammar.vocabulary import Lexicon, Role, Vocabulary
from blicket.models.folder import DEFAULT, ModelFolder, model_name
from blicket.ontology.knowledge import Concept, KnowledgeBase

if TYPE_CHECKING:
    import torch

    from blicket.answering import Question
    from blicket.engine.scene import FactScene, PictureScene, Scene
    from blicket.models.model import Model
    from blicket.ontology.rdf import ImportReport
    from blicket.perception.pictures import Picture
    from blicket.perception.scenes import Boxes


class Reasoner:
    """A knowledge base and its model. Make one with `open`; each change is on disk when its call returns."""

    def __init__(self, knowledge: KnowledgeBase, device: str | torch.device | None) -> None:
        self._knowledge, self._device = knowledge, device
        words = Lexicon(knowledge)
        with knowledge.transaction():
            self._settings = knowledge.settings()
        for relation in self._settings.get("relations", ()):
            words.add(relation, Role.RELATION)
        self._own_vocabulary = with_geometry(words)

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        model: str | os.PathLike[str] | None = None,
        device: str | torch.device | None = None,
    ) -> Self:
        """Open a knowledge base, or create it with `model`: "photos" (the default), "birds", "tabletop" or a folder."""
        path, name = _path(path), model_name(model or DEFAULT)
        # What can be refused is refused before a file is made.
        folder = None if path.exists() else ModelFolder.read(name)
        if device is not None:
            from blicket.models.model import find_device

            device = find_device(device)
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
            return cls(knowledge, device)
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
        return self._model.perception.see(image, boxes)

    def teach(self, text: str, *pictures: Picture | Scene) -> Lesson:
        """Learn from one or more sentences, each of which speaks of every picture. All or nothing."""
        from blicket.grammar.lessons import parse_lesson
        from blicket.grammar.statements import Shows

        with self._knowledge.transaction():
            points = any(isinstance(statement, Shows) for statement in parse_lesson(text, self._vocabulary()))
        if points and not pictures:
            raise BlicketError("This lesson points at an object, so it needs a picture.")
        if pictures and not points:
            raise BlicketError('No sentence of this lesson points at the picture. Begin with "This is a ...".')

        from blicket.teaching import teach

        scenes = [self._seen(picture) for picture in pictures]
        # Seeing is slow and holds no lock, so the words may have changed meanwhile.
        with self._knowledge.transaction(write=True):
            return teach(self._knowledge, lambda: self._model, text, parse_lesson(text, self._vocabulary()), scenes)

    def ask(self, question: str | Program, picture: Picture | Scene | None = None) -> Answer:
        """Answer a question in English, or a program. Raises where either input cannot be understood."""
        prepared = self._prepare(question, picture, {})
        (outcome,) = [prepared] if isinstance(prepared, Answer) else self._answer([prepared])
        if isinstance(outcome, BlicketError):
            raise outcome
        return outcome

    def ask_many(self, pairs: Iterable[tuple[str | Program, Picture | Scene | None]]) -> list[Answer]:
        """Answer (question, picture) pairs as a batch. One that fails has `value=None` and a `reason`."""
        outcomes: dict[int, Answer | BlicketError] = {}
        questions: dict[int, Question] = {}
        seen: dict[Hashable, PictureScene] = {}
        if not isinstance(pairs, Iterable):
            raise BlicketError("`ask_many` takes a list of pairs: (question, picture).")
        pairs = list(pairs)  # keeps the pictures alive, since `seen` goes by their ids
        for index, pair in enumerate(pairs):
            try:
                if not isinstance(pair, tuple | list) or len(pair) != 2:
                    raise BlicketError("Each item must be a pair: (question, picture).")
                if isinstance(prepared := self._prepare(*pair, seen), Answer):
                    outcomes[index] = prepared
                else:
                    questions[index] = prepared
            except HubError:
                raise  # no fault of this pair, and every other would wait for the hub again
            except BlicketError as error:
                outcomes[index] = error
        if questions:
            outcomes.update(zip(questions, self._answer(list(questions.values())), strict=True))
        return [
            Answer(None, 0.0, reason=str(outcome)) if isinstance(outcome, BlicketError) else outcome
            for _, outcome in sorted(outcomes.items())
        ]

    def import_ontology(self, file: str | os.PathLike[str]) -> ImportReport:
        """Add a Turtle file's classes and hierarchy, and relearn the taught words in their light."""
        from blicket.ontology import rdf

        ontology = rdf.read_turtle(_path(file))
        with self._knowledge.transaction(write=True):
            report = rdf.store(self._knowledge, ontology)
            self._relearn(self._knowledge.taught() if report.new_links else [])
        return report

    def concepts(self) -> list[Concept]:
        """Every concept, by name."""
        with self._knowledge.transaction():
            return self._knowledge.concepts()

    def forget(self, name: str) -> str:
        """Drop all that was taught or bundled about a word, facts too, and give its main name. Imports stay."""
        from blicket.grammar.tokens import check_text
        from blicket.ontology.definitions import refuse_forgetting

        check_text(name)
        with self._knowledge.transaction(write=True):
            name, before = self._knowledge.require(name), self._relatives()
            refuse_forgetting(self._knowledge, name)
            self._knowledge.forget(self._knowledge.concept(name))
            self._relearn([word for word, relatives in self._relatives().items() if relatives != before[word]])
        return name

    def _relatives(self) -> dict[int, set[int]]:
        """What each taught word is learned from, beside its examples."""
        from blicket.ontology.graphs import Neighbourhoods

        neighbourhoods = Neighbourhoods(self._knowledge)
        return {word: set(neighbourhoods.concept_graph(word)) for word in self._knowledge.taught()}

    def _relearn(self, concepts: Sequence[int]) -> None:
        if concepts:
            from blicket.teaching import relearn

            relearn(self._knowledge, lambda: self._model, concepts)

    @cached_property
    def _model(self) -> Model:
        if "encoder" not in self._settings:
            raise BlicketError(
                "This knowledge base's model has words but no vision yet, so it cannot read pictures. Ask about words "
                'or about a scene of facts (Scene.from_clevr), or make a knowledge base with the model "photos".'
            )
        from blicket.models.model import Model

        with self._knowledge.transaction():
            return Model(self._settings, self._knowledge.heads(), self._device)

    def _vocabulary(self, facts: FactScene | None = None) -> Vocabulary:
        """The words for a scene of facts, or else for pictures and lessons. Use it within one transaction."""
        from blicket.ontology.scene_vocabulary import SceneVocabulary

        return self._own_vocabulary if facts is None else SceneVocabulary(facts.vocabulary, self._knowledge)

    def _seen(self, picture: Picture | Scene) -> PictureScene:
        from blicket.engine.scene import PictureScene, Scene

        if not isinstance(picture, Scene):
            return self.see(picture)
        if not isinstance(picture, PictureScene):
            raise BlicketError("A scene of facts shows nothing to learn from. Teach from a picture.")
        if picture.encoder != self._model.fingerprint:
            raise BlicketError("This scene was seen with another encoder. Call `see` on this reasoner.")
        return picture

    def _prepare(
        self, question: str | Program, picture: Picture | Scene | None, seen: dict[Hashable, PictureScene]
    ) -> Question | Answer:
        """The program and its scene or, for a question about words, the answer."""
        from blicket.grammar.questions import parse_question
        from blicket.ontology.definitions import expand, meanings
        from blicket.ontology.scene_vocabulary import SceneVocabulary
        from blicket.word_questions import answer_about_words, is_about_words

        facts = _facts(picture)
        with self._knowledge.transaction():
            vocabulary = self._vocabulary(facts)
            program = parse_question(question, vocabulary)
            if is_about_words(program):
                return answer_about_words(program, self._knowledge, {} if facts is None else facts.kinds)
            meaning = vocabulary.meaning if isinstance(vocabulary, SceneVocabulary) else meanings(self._knowledge)
            program = expand(program, meaning)
        if facts is not None:
            return program, facts
        if picture is None:
            raise BlicketError("This question is about objects, so it needs a picture.")
        key = picture if isinstance(picture, str | Path) else id(picture)
        if key not in seen:
            seen[key] = self._seen(picture)
        return program, seen[key]

    def _answer(self, questions: Sequence[Question]) -> list[Answer | BlicketError]:
        from blicket.answering import answer_all
        from blicket.grounding import Grounding

        with self._knowledge.transaction():
            return answer_all(questions, lambda: Grounding(self._knowledge, self._model))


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
