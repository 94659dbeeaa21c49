"""Teaching, and what to teach next."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from blicket.answers.answer import Lesson, Suggestions
from blicket.errors import BlicketError
from blicket.ontology.history import Origin
from blicket.reasoner.base import ReasonerBase

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene, Scene
    from blicket.grammar.statements import Statement
    from blicket.perception.pictures import Picture


class Lessons(ReasonerBase):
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

        scenes = [self._seen(picture) for picture in pictures]
        # Seeing is slow and holds no lock, so the words may have changed meanwhile.
        with self._knowledge.transaction(write=True):
            if self._knowledge.database.revision() != revision:
                statements, reading = self._parser.lesson(text, self._vocabulary(), bool(pictures))
            return replace(self._teach(text, statements, scenes), reading=reading)

    def _teach(self, text: str, statements: Sequence[Statement], scenes: Sequence[PictureScene]) -> Lesson:
        """`text` is for the history. Lessons within one outer write transaction are undone as one."""
        from blicket.reasoning.teaching import teach

        with self._knowledge.transaction(write=True):
            event = self._knowledge.history.record(Origin.TAUGHT, text)
            scenes = [self._seen(scene) for scene in scenes]  # the model may have changed since they were seen
            for scene in scenes:
                if file := self._files.get(scene):
                    self._knowledge.examples.note_file(scene.picture_hash, file, event)
            return teach(self._knowledge, lambda: self._model, event, statements, scenes)

    def suggest(self, name: str | None = None) -> Suggestions:
        """A word's likely parents, siblings and duplicates, or else the stated facts that the pictures contradict.

        Nothing is stored. To accept a suggestion, teach its `lesson`.
        """
        from blicket.grammar.tokens import check_text
        from blicket.reasoning.suggesting import Adviser

        if name is not None:
            check_text(name)
        with self._knowledge.transaction():
            adviser = Adviser(self._knowledge, self._predictor())
            return adviser.doubts() if name is None else adviser.place(name)
