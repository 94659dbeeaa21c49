"""Dropping what was taught: a word, or some of its examples. Callers hold a write transaction."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from blicket.common.lazy import importing
from blicket.errors import BlicketError
from blicket.grammar.names import fold
from blicket.grammar.programs import sole_word
from blicket.grammar.statements import Defines, KindOf, Link, SameKind, Statement, Synonym, ValueOf
from blicket.grammar.tokens import phrases
from blicket.grammar.vocabulary import Role, Vocabulary
from blicket.models.parts import Functions
from blicket.ontology import editing, handover
from blicket.ontology.database import Rollback
from blicket.ontology.definitions import drop_described_kinds, refuse_forgetting
from blicket.ontology.editing import Selection
from blicket.ontology.examples import Row, file_text, table_of
from blicket.ontology.facts import Relation
from blicket.ontology.history import NOT_IMPORTED, Origin
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_book import check_rules
from blicket.ontology.rule_editing import drop_rules, refuse_dangling, uses_of
from blicket.ontology.rules import head_of
from blicket.ontology.sources import Source
from blicket.ontology.synonyms import share_facts
from blicket.ontology.tombstones import bury, burying
from blicket.reasoning import functions
from blicket.reasoning.relearning import relearn, relearning
from blicket.upkeep.rule_upkeep import forget_head, head_named, refuse_forgetting_relation, refuse_lost_relations

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.models.model import Model
    from blicket.perception.pictures import Picture


class PictureIdentity(NamedTuple):
    """A picture that a user names. The file may be gone, or another one by now."""

    file: str | None
    picture_hash: str | None

    @staticmethod
    def of(picture: Picture | PictureScene) -> PictureIdentity:
        with importing:
            from blicket.engine.scene import PictureScene
            from blicket.perception.pictures import read_picture
            from blicket.perception.scenes import picture_hash

        if isinstance(picture, PictureScene):
            return PictureIdentity(None, picture.picture_hash)
        file = file_text(picture) if isinstance(picture, str | os.PathLike) else None
        is_gone = file and not os.path.isfile(file)  # noqa: PTH113
        return PictureIdentity(file, None if is_gone else picture_hash(read_picture(picture)))


def taught_relation(knowledge: KnowledgeBase, name: str) -> str | None:
    """The relation that goes by this name, if it has examples and no concept does."""
    relation = phrases().prepositions.get(fold(name), fold(name))
    return relation if not knowledge.matches(name) and relation in knowledge.examples.relations() else None


def forget(
    knowledge: KnowledgeBase, model: Callable[[], Model], own_words: Vocabulary, given: Functions, name: str
) -> str:
    """Drop all that was taught or bundled about a word, and keep what was imported. Gives its main name."""
    database = knowledge.database
    if head := head_named(knowledge, name):
        forget_head(knowledge, own_words, head)
        if not taught_relation(knowledge, name):
            return head.key

    if relation := taught_relation(knowledge, name):
        if relation not in own_words.learned_relations():
            refuse_forgetting_relation(knowledge, relation)
        knowledge.history.record(Origin.FORGOTTEN, relation)
        with burying(knowledge, [relation]):
            knowledge.examples.forget_relation(relation)
        knowledge.examples.drop_unused_files()
        return relation

    if fold(name) in (computed := knowledge.model.settings().get(functions.RELATIONS, ())):
        if fold(name) in given.relations:
            raise functions.still_given(name, "relation_functions")
        refuse_forgetting_relation(knowledge, fold(name))
        knowledge.history.record(Origin.FORGOTTEN, fold(name))
        functions.set_relations(knowledge, [other for other in computed if other != fold(name)])
        return fold(name)

    if label := editing.extra_label(knowledge, name):
        knowledge.history.record(Origin.FORGOTTEN, label)
        editing.delete_extra_label(knowledge, name)
        bury(knowledge, ("label", fold(label)))
        return label

    name = knowledge.require(name)
    concept = knowledge.concept(name)
    if knowledge.functions().get(concept) in given.concepts:
        raise functions.still_given(name, "concept_functions")
    refuse_forgetting(knowledge, name)
    refuse_dangling(knowledge, name, uses := uses_of(knowledge, concept))
    touched = {concept, knowledge.meant(concept)}
    with database.savepoint(), relearning(knowledge, model, touched), burying(knowledge, touched):
        knowledge.history.record(Origin.FORGOTTEN, name)
        revision = database.revision()
        if knowledge.meant(concept) != concept:
            _part(knowledge, model, concept)
        drop_rules(knowledge, [row for row in knowledge.rules.stored(NOT_IMPORTED) if head_of(row.rule) in uses])
        editing.delete_word(knowledge, concept)
        if database.revision() == revision:
            raise Rollback
        knowledge.examples.drop_unused_files()
    return name


def forget_shown(
    knowledge: KnowledgeBase,
    model: Callable[[], Model],
    name: str,
    numbers: Sequence[int | None],
    identity: PictureIdentity | None,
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
    if identity:
        same_pixels = examples.in_pictures(word, [identity.picture_hash]) if identity.picture_hash else set()
        same_file = examples.in_pictures(word, examples.hashes_of(identity.file)) if identity.file else set()
        rows |= same_pixels or same_file
        if not rows:
            picture = identity.file or "this picture"
            raise BlicketError(f'"{name}" was not taught from {picture}. `blicket concepts NAME` lists its examples.')
    if relation and len(rows) == len(examples.pairs(relation)) and not head_named(knowledge, relation):
        refuse_forgetting_relation(knowledge, relation)

    knowledge.history.record(Origin.FORGOTTEN, f'{", ".join(map(str, sorted(rows)))} of "{name}"')
    _drop(knowledge, model, word, rows)
    return name


def forget_examples(knowledge: KnowledgeBase, model: Callable[[], Model], name: str) -> str:
    """Drop all of a concept's examples and counter-examples. Its facts and what the model knows of it stay."""
    if relation := taught_relation(knowledge, name):
        raise BlicketError(f'"{relation}" is a relation. `blicket forget NAME` drops the pairs that it was taught.')
    name = knowledge.require(name)
    word = knowledge.meant(knowledge.concept(name))
    numbers = knowledge.examples.numbers
    rows = {Row(table_of(holds), number) for holds in (True, False) for number in numbers(word, holds)}
    if not rows:
        raise BlicketError(f'"{name}" has no examples or counter-examples to forget.')
    knowledge.history.record(Origin.FORGOTTEN, f'the examples of "{name}"')
    _drop(knowledge, model, word, rows)
    return name


def _drop(knowledge: KnowledgeBase, model: Callable[[], Model], word: int | str, rows: set[Row]) -> None:
    """Delete rows of a concept or a relation, and learn again what rested on them."""
    examples = knowledge.examples
    touched = [word] if isinstance(word, int) and any(row.table == table_of(True) for row in rows) else []
    with relearning(knowledge, model, touched), burying(knowledge, [word]):
        for row in rows:
            examples.delete(row)
        for concept in touched:
            if not (examples.numbers(concept, True) or knowledge.is_bundled(concept)):
                drop_described_kinds(knowledge, concept)
        relearn(knowledge, model, touched)
    examples.drop_unused_files()


class Target(NamedTuple):
    """The rows that state a fact, and the concepts that it is about."""

    rows: Selection
    concepts: Sequence[int] = ()
    synonym: int | None = None
    """The word whose definition that is, if the fact is a synonymy."""


def retract(knowledge: KnowledgeBase, model: Callable[[], Model], statements: Sequence[Statement]) -> None:
    targets = [_target(knowledge, statement) for statement in statements]
    for statement, target in zip(statements, targets, strict=True):
        _refuse_unless_ours(statement, target.rows.sources(knowledge))
    touched = {concept for target in targets for concept in target.concepts}
    with relearning(knowledge, model, touched), burying(knowledge, touched):
        for statement, target in zip(statements, targets, strict=True):
            knowledge.history.record(Origin.FORGOTTEN, str(statement))
            if target.synonym and knowledge.is_defined(target.synonym):
                _part(knowledge, model, target.synonym)
            if isinstance(statement, Defines):
                drop_described_kinds(knowledge, knowledge.concept(knowledge.require(statement.name)))
            target.rows.delete(knowledge)
    check_rules(knowledge)


def _part(knowledge: KnowledgeBase, model: Callable[[], Model], synonym: int) -> None:
    """End a synonymy. Each word keeps what was taught of it."""
    main = knowledge.meant(synonym)
    with handover.parting(knowledge, synonym):
        Selection.definitions([synonym]).delete(knowledge)
    for word in knowledge.defined():
        if knowledge.meant(word) in (main, synonym):
            share_facts(knowledge, word, knowledge.definition_event(word))
    if knowledge.examples.numbers(synonym, True):
        relearn(knowledge, model, [main, synonym])


def retract_import(knowledge: KnowledgeBase, model: Callable[[], Model], own_words: Vocabulary, source: Source) -> None:
    from blicket.ontology.importing.copying import import_items
    from blicket.ontology.importing.revising import withdraw

    items, heads = import_items(knowledge, source), [*map(head_of, knowledge.rules.rules())]
    with relearning(knowledge, model):
        withdraw(knowledge, source)
        for item in items:
            bury(knowledge, item)
    refuse_lost_relations(knowledge, own_words, heads)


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
        for word in pair if is_one else ():
            if knowledge.meant(word) != word:
                return Target(Selection.definitions([word]), [word, knowledge.meant(word)], word)
        return Target(Selection.definitions([]))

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
            return Target(Selection.definitions([concept(name)] if is_stated else []), [concept(name)])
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
