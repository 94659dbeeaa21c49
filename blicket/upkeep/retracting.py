"""Dropping a fact, and not its words, or a whole import. Callers hold a write transaction."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from blicket.common.saving import as_path
from blicket.errors import BlicketError
from blicket.grammar.programs import sole_word
from blicket.grammar.statements import Defines, KindOf, Link, SameKind, Statement, Synonym, ValueOf
from blicket.grammar.vocabulary import Role
from blicket.ontology.editing import Selection
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase, Relation
from blicket.reasoning.relearning import relearning

if TYPE_CHECKING:
    from blicket.models.model import Model


class Target(NamedTuple):
    """The rows that state a fact, and the concepts that it is about."""

    rows: Selection
    concepts: Sequence[int] = ()


def retract(knowledge: KnowledgeBase, model: Callable[[], Model], statements: Sequence[Statement]) -> None:
    targets = [_target(knowledge, statement) for statement in statements]
    for statement, target in zip(statements, targets, strict=True):
        _refuse_unless_ours(statement, target.rows.sources(knowledge))
    with relearning(knowledge, model, {concept for target in targets for concept in target.concepts}):
        for statement, target in zip(statements, targets, strict=True):
            knowledge.history.record(Origin.FORGOTTEN, str(statement))
            target.rows.delete(knowledge)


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


def _target(knowledge: KnowledgeBase, statement: Statement) -> Target:
    def concept(name: str) -> int:
        return knowledge.concept(knowledge.require(name))

    def with_synonyms(*names: str) -> list[int]:
        """What is stated of a synonym is stated of the word that it stands for, and the other way round."""
        meant = {knowledge.meant(concept(name)) for name in names}
        return [*meant, *(word for word in knowledge.defined() if knowledge.meant(word) in meant)]

    def synonymy(*names: str) -> Target:
        pair = [*map(concept, names)]
        is_one = knowledge.meant(pair[0]) == knowledge.meant(pair[1])
        return Target(Selection.definitions([word for word in pair if is_one and knowledge.meant(word) != word][:1]))

    match statement:
        case KindOf(name, other) | ValueOf(name, other):
            relation = Relation.KIND_OF if isinstance(statement, KindOf) else Relation.VALUE_OF
            subjects, objects = with_synonyms(name), with_synonyms(other)
            return Target(Selection.facts(subjects, relation, objects), subjects + objects)
        case SameKind(names):
            values = with_synonyms(*names)
            return Target(Selection.facts(values, Relation.SAME_KIND, values), values)
        case Link(first, metaconcept, second, holds):
            subjects, objects = with_synonyms(first), with_synonyms(second)
            return Target(Selection.links(subjects, metaconcept, objects, holds), subjects + objects)
        case Synonym(name, other, Role.CONCEPT):
            return synonymy(name, other)
        case Defines(name, program):
            if word := sole_word(program):
                return synonymy(name, word)
            is_stated = knowledge.definition(concept(name)) == program
            return Target(Selection.definitions([concept(name)] if is_stated else []))
        case Synonym():
            raise BlicketError("An attribute's synonym is a further name. Drop it with `blicket forget NAME`.")
    raise BlicketError(
        "This sentence points at an object, and states no fact. "
        "Drop an example with `blicket forget NAME --example N`, or with `--picture FILE`."
    )


def _refuse_unless_ours(statement: Statement, sources: Sequence[tuple[str, str]]) -> None:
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
