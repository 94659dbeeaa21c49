"""A lesson's way: parse it, see its pictures, and store what it says in one transaction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from blicket.answers.answer import Lesson
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError, NeedlessPicture
from blicket.grammar.statements import Pointing, Statement
from blicket.ontology.history import Origin
from blicket.reasoning import rule_lessons
from blicket.reasoning.state import State

with lazy_imports(__name__):
    from blicket.reasoning import lesson_storing

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene, Scene
    from blicket.perception.pictures import Picture


def teach_text(
    state: State,
    text: str,
    pictures: Sequence[Picture | Scene],
    indexed: Callable[[object], PictureScene | None] = lambda _: None,
) -> Lesson:
    """`indexed` gives a file's scene with its crops, if it need not be seen."""
    if rule_lessons.rules_in(text):
        if pictures:
            raise NeedlessPicture("A rule holds of all pictures, so it takes none. Leave the picture out.")
        return rule_lessons.add_rules(state, text)
    knowledge = state.knowledge
    with knowledge.transaction():
        statements, reading = state.parser.lesson(text, state.vocabulary(), bool(pictures))
        revision = knowledge.database.revision()
    points = any(isinstance(statement, Pointing) for statement in statements)
    if points and not pictures:
        raise BlicketError("This lesson points at an object, so it needs a picture.")
    if pictures and not points:
        raise NeedlessPicture('No sentence of this lesson points at the picture. Begin with "This is a ...".')

    scenes = [state.scene_of(indexed(picture) or picture) for picture in pictures]
    # Seeing is slow and holds no lock, so the words may have changed meanwhile.
    with knowledge.transaction(write=True):
        if knowledge.database.revision() != revision:
            statements, reading = state.parser.lesson(text, state.vocabulary(), bool(pictures))
        return replace(teach_statements(state, text, statements, scenes), reading=reading)


def teach_statements(
    state: State, text: str, statements: Sequence[Statement], scenes: Sequence[PictureScene]
) -> Lesson:
    """`text` goes into the history. Lessons within one outer write transaction are undone as one."""
    knowledge = state.knowledge
    with knowledge.transaction(write=True):
        event = knowledge.history.record(Origin.TAUGHT, text)
        scenes = [state.scene_of(scene) for scene in scenes]  # the model may have changed since they were seen
        for scene in scenes:
            if file := state.files.get(scene):
                knowledge.examples.note_file(scene.picture_hash, file, event)
        return lesson_storing.teach(knowledge, state.model, event, statements, scenes)
