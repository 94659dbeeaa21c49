"""Dropping what was taught: a word, or some of its examples. Callers hold a write transaction."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.phrases import phrases
from blicket.grammar.vocabulary import Vocabulary
from blicket.ontology import editing
from blicket.ontology.database import Rollback
from blicket.ontology.definitions import refuse_forgetting
from blicket.ontology.examples import Row, file_text, table_of
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.relations import converse
from blicket.reasoning.relearning import relearn, relearning

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.models.model import Model
    from blicket.perception.pictures import Picture


class Shot(NamedTuple):
    """A picture that a user names. The file may be gone, or another one by now."""

    file: str | None
    picture_hash: str | None

    @staticmethod
    def of(picture: Picture | PictureScene) -> Shot:
        from blicket.engine.scene import PictureScene
        from blicket.perception.pictures import read_picture
        from blicket.perception.scenes import picture_hash

        if isinstance(picture, PictureScene):
            return Shot(None, picture.picture_hash)
        file = file_text(picture) if isinstance(picture, str | os.PathLike) else None
        is_gone = file and not os.path.isfile(file)  # noqa: PTH113
        return Shot(file, None if is_gone else picture_hash(read_picture(picture)))


def taught_relation(knowledge: KnowledgeBase, name: str) -> str | None:
    """The relation that goes by this name, if it has examples and no concept does."""
    relation = phrases().prepositions.get(fold(name), fold(name))
    return relation if not knowledge.matches(name) and relation in knowledge.examples.relations() else None


def forget(knowledge: KnowledgeBase, model: Callable[[], Model], own_words: Vocabulary, name: str) -> str:
    """Drop all that was taught or bundled about a word, and keep what was imported. Gives its main name."""
    database = knowledge.database
    if relation := taught_relation(knowledge, name):
        for word in (relation, converse(relation)) if relation not in own_words.learned_relations() else ():
            refuse_forgetting(knowledge, word)
        knowledge.history.record(Origin.FORGOTTEN, relation)
        knowledge.examples.forget_relation(relation)
        knowledge.examples.drop_unused_files()
        return relation

    if label := editing.further_name(knowledge, name):
        knowledge.history.record(Origin.FORGOTTEN, label)
        editing.delete_further_name(knowledge, name)
        return label

    name = knowledge.require(name)
    refuse_forgetting(knowledge, name)
    concept = knowledge.concept(name)
    with database.savepoint(), relearning(knowledge, model, [concept]):
        knowledge.history.record(Origin.FORGOTTEN, name)
        revision = database.revision()
        editing.delete_word(knowledge, concept)
        if database.revision() == revision:
            raise Rollback
        knowledge.examples.drop_unused_files()
    return name


def forget_shown(
    knowledge: KnowledgeBase, model: Callable[[], Model], name: str, numbers: Sequence[int | None], shot: Shot | None
) -> str:
    """Drop the example and the counter-example that have these `numbers`, and those from one picture."""
    examples, relation = knowledge.examples, taught_relation(knowledge, name)
    name = relation or knowledge.require(name)
    word = relation or knowledge.meant(knowledge.concept(name))
    rows: set[Row] = set()
    for holds, number in zip((True, False), numbers, strict=True):
        if number is not None:
            if isinstance(word, str) or number not in examples.numbers(word, holds):
                noun = "example" if holds else "counter-example"
                raise BlicketError(f'"{name}" has no {noun} {number!r}. `blicket concepts NAME` lists the numbers.')
            rows.add(Row(table_of(holds), number))
    if shot:
        same_pixels = examples.in_pictures(word, [shot.picture_hash]) if shot.picture_hash else set()
        same_file = examples.in_pictures(word, examples.hashes_of(shot.file)) if shot.file else set()
        rows |= same_pixels or same_file
        if not rows:
            picture = shot.file or "this picture"
            raise BlicketError(f'"{name}" was not taught from {picture}. `blicket concepts NAME` lists its examples.')
    if relation and len(rows) == len(examples.pairs(relation)):
        for direction in (relation, converse(relation)):
            refuse_forgetting(knowledge, direction)

    knowledge.history.record(Origin.FORGOTTEN, f'{", ".join(map(str, sorted(rows)))} of "{name}"')
    touched = [word] if isinstance(word, int) and any(row.table == table_of(True) for row in rows) else []
    with relearning(knowledge, model, touched):
        for row in rows:
            examples.delete(row)
        relearn(knowledge, model, touched)
    examples.drop_unused_files()
    return name
