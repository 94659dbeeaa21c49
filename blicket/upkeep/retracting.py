"""Dropping a fact, and not its words, or a whole import. Callers hold a write transaction."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from blicket.common.saving import as_path
from blicket.errors import BlicketError
from blicket.grammar.programs import sole_word
from blicket.grammar.statements import Defines, KindOf, Link, SameKind, Statement, Synonym, ValueOf
from blicket.grammar.vocabulary import Role
from blicket.ontology.database import AMONG
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase, Relation
from blicket.reasoning.relearning import relearning

if TYPE_CHECKING:
    from blicket.models.model import Model


class Place(NamedTuple):
    """The rows that state a fact, and the concepts that it is about."""

    table: str
    condition: str
    parameters: tuple[object, ...]
    concepts: list[int]


def retract(knowledge: KnowledgeBase, model: Callable[[], Model], statements: Sequence[Statement]) -> None:
    places = [_place(knowledge, statement) for statement in statements]
    for statement, place in zip(statements, places, strict=True):
        _refuse_unless_ours(knowledge, statement, place)
    with relearning(knowledge, model, {concept for place in places for concept in place.concepts}):
        for statement, place in zip(statements, places, strict=True):
            knowledge.history.record(Origin.FORGOTTEN, str(statement))
            knowledge.database.rows(f"DELETE FROM {place.table} WHERE {place.condition}", *place.parameters)


def retract_import(knowledge: KnowledgeBase, model: Callable[[], Model], file: str | os.PathLike[str]) -> str:
    """Gives the URI under which it was imported."""
    from blicket.ontology.importing.revising import withdraw
    from blicket.ontology.reading.wordnet import nouns_in

    path, imported = nouns_in(as_path(file)), knowledge.history.texts(Origin.IMPORTED)
    with relearning(knowledge, model):
        for source in (os.fspath(file), path.resolve().as_uri()):
            if source in imported and withdraw(knowledge, source):
                return source
    raise BlicketError(f"Nothing here was imported from {file}. `blicket history` lists the imports.")


def _place(knowledge: KnowledgeBase, statement: Statement) -> Place:
    def concept(name: str) -> int:
        return knowledge.concept(knowledge.require(name))

    def between(table: str, sort: str, values: tuple[object, ...], one: Sequence[str], other: Sequence[str]) -> Place:
        """What is stated of a synonym is stated of the word that it stands for, and the other way round."""
        ends = [{knowledge.meant(concept(name)) for name in names} for names in (one, other)]
        alike = ([*end, *(word for word in knowledge.defined() if knowledge.meant(word) in end)] for end in ends)
        condition = f"subject {AMONG} AND object {AMONG} AND {sort}"
        return Place(table, condition, (*map(json.dumps, alike), *values), [*ends[0], *ends[1]])

    def definitions(words: Sequence[int]) -> Place:
        return Place("definition", f"concept {AMONG}", (json.dumps(words),), [])

    def synonyms(*names: str) -> Place:
        pair = [*map(concept, names)]
        is_one = knowledge.meant(pair[0]) == knowledge.meant(pair[1])
        return definitions([word for word in pair if is_one and knowledge.meant(word) != word][:1])

    match statement:
        case KindOf(name, other) | ValueOf(name, other):
            relation = Relation.KIND_OF if isinstance(statement, KindOf) else Relation.VALUE_OF
            return between("fact", "relation = ?", (relation,), [name], [other])
        case SameKind(names):
            return between("fact", "relation = ?", (Relation.SAME_KIND,), names, names)
        case Link(first, metaconcept, second, holds):
            return between("link", "(metaconcept, holds) = (?, ?)", (metaconcept, holds), [first], [second])
        case Synonym(name, other, Role.CONCEPT):
            return synonyms(name, other)
        case Defines(name, objects):
            if word := sole_word(objects):
                return synonyms(name, word)
            return definitions([concept(name)] if knowledge.definition(concept(name)) == objects else [])
        case Synonym():
            raise BlicketError("An attribute's synonym is a further name. Drop it with `blicket forget NAME`.")
    raise BlicketError(
        "This sentence points at an object, and states no fact. "
        "Drop an example with `blicket forget NAME --example N`, or with `--picture FILE`."
    )


def _refuse_unless_ours(knowledge: KnowledgeBase, statement: Statement, place: Place) -> None:
    sql = f"SELECT origin, text FROM event WHERE id IN (SELECT event FROM {place.table} WHERE {place.condition})"
    sources = knowledge.database.rows(sql, *place.parameters)
    if not sources:
        raise BlicketError(
            f"It was never stated that {statement}. If it follows from other facts, forget one of those: "
            "`blicket ask` shows them. Nothing was changed."
        )
    for file in (text for origin, text in sources if origin == Origin.IMPORTED):
        raise BlicketError(
            f"That {statement} was imported from {file}. Take it out of that file and import the file again, "
            "or drop the whole import with `blicket forget --import FILE`. Nothing was changed."
        )
