"""Dropping what was taught: a word, or some of its examples. Callers hold a write transaction."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.phrases import phrases
from blicket.grammar.vocabulary import Vocabulary
from blicket.ontology.database import AMONG, Rollback
from blicket.ontology.definitions import refuse_forgetting
from blicket.ontology.examples import file_text
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.relations import converse
from blicket.reasoning.relearning import learn_anew, relearning

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.models.model import Model
    from blicket.perception.pictures import Picture

OURS = "event IN (SELECT id FROM event WHERE origin != 'imported')"
SHOWN = {"example": "example", "counter_example": "counter-example"}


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

    further = """FROM label WHERE key = ? AND event IN (SELECT id FROM event WHERE origin = 'taught')
                 AND id > (SELECT min(id) FROM label AS main WHERE main.concept = label.concept)"""
    for label in database.column(f"SELECT text {further}", fold(name)):
        knowledge.history.record(Origin.FORGOTTEN, label)
        database.rows(f"DELETE {further}", fold(name))
        return str(label)

    name = knowledge.require(name)
    refuse_forgetting(knowledge, name)
    concept = knowledge.concept(name)
    with database.savepoint(), relearning(knowledge, model, [concept]):
        knowledge.history.record(Origin.FORGOTTEN, name)
        revision = database.revision()
        _drop_word(knowledge, concept)
        if database.revision() == revision:
            raise Rollback
        knowledge.examples.drop_unused_files()
    return name


def forget_shown(
    knowledge: KnowledgeBase, model: Callable[[], Model], name: str, numbers: Sequence[int | None], shot: Shot | None
) -> str:
    """Drop the example and the counter-example that have these `numbers`, and those from one picture."""
    database, relation = knowledge.database, taught_relation(knowledge, name)
    name = relation or knowledge.require(name)
    concept = None if relation else knowledge.meant(knowledge.concept(name))
    owners = {"pair": ("relation", relation), **dict.fromkeys(SHOWN, ("concept", concept))}
    rows: set[tuple[str, int]] = set()
    for (table, noun), number in zip(SHOWN.items(), numbers, strict=True):
        if number is not None:
            if number not in database.column(f"SELECT id FROM {table} WHERE concept = ?", concept):
                raise BlicketError(f'"{name}" has no {noun} {number!r}. `blicket concepts NAME` lists the numbers.')
            rows.add((table, number))
    if shot:
        named = database.column("SELECT hash FROM picture WHERE file = ?", shot.file)
        rows |= _from_pictures(knowledge, owners, [shot.picture_hash]) or _from_pictures(knowledge, owners, named)
        if not rows:
            picture = shot.file or "this picture"
            raise BlicketError(f'"{name}" was not taught from {picture}. `blicket concepts NAME` lists its examples.')
    if relation and len(rows) == len(knowledge.examples.pairs(relation)):
        for word in (relation, converse(relation)):
            refuse_forgetting(knowledge, word)

    listed = ", ".join(f"{SHOWN.get(table, table)} {number}" for table, number in sorted(rows))
    knowledge.history.record(Origin.FORGOTTEN, f'{listed} of "{name}"')
    touched = [concept] if concept and any(table == "example" for table, _ in rows) else []
    with relearning(knowledge, model, touched):
        for table, number in rows:
            database.rows(f"DELETE FROM {table} WHERE id = ?", number)
        learn_anew(knowledge, model, touched)
    knowledge.examples.drop_unused_files()
    return name


def _from_pictures(
    knowledge: KnowledgeBase, owners: Mapping[str, tuple[str, object]], hashes: Sequence[str | None]
) -> set[tuple[str, int]]:
    return {
        (table, number)
        for table, (column, owner) in owners.items()
        for number in knowledge.database.column(
            f"SELECT id FROM {table} WHERE {column} = ? AND picture_hash {AMONG}", owner, json.dumps(hashes)
        )
    }


def _drop_word(knowledge: KnowledgeBase, concept: int) -> None:
    rows = knowledge.database.rows
    if not knowledge.is_imported(concept):
        rows("DELETE FROM concept WHERE id = ?", concept)
        return
    for table in ("fact", "link"):
        rows(f"DELETE FROM {table} WHERE (subject = ?1 OR object = ?1) AND {OURS}", concept)
    for table in (*SHOWN, "embedding"):
        rows(f"DELETE FROM {table} WHERE concept = ?", concept)
    rows(f"DELETE FROM definition WHERE concept = ? AND {OURS}", concept)
    rows(f"DELETE FROM term WHERE concept = ? AND {OURS} AND iri NOT IN (SELECT iri FROM mention)", concept)
    if rows(f"SELECT 1 FROM label WHERE concept = ? AND NOT {OURS}", concept):
        rows(f"DELETE FROM label WHERE concept = ? AND {OURS}", concept)
