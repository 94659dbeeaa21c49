"""A lesson's statements to facts, definitions, examples and embeddings. Callers hold a write transaction.

The model, and torch with it, is loaded only where there are examples to learn from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from blicket.answer import Learned, Lesson
from blicket.errors import BlicketError
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import Defines, KindOf, SameKind, Shows, Statement, ValueOf
from blicket.grammar.vocabulary import Role
from blicket.ontology.definitions import check_definitions, define, expand, meanings
from blicket.ontology.graphs import Neighbourhoods, refuse_cycles
from blicket.ontology.knowledge import Example, KnowledgeBase, Origin, Relation
from blicket.ontology.metaconcepts import StatedFacts

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.models.model import Model


def teach(
    knowledge: KnowledgeBase,
    model: Callable[[], Model],
    text: str,
    statements: Sequence[Statement],
    scenes: Sequence[PictureScene],
) -> Lesson:
    event = knowledge.record(Origin.TAUGHT, text)
    facts, subjects = _store_facts(knowledge, statements, event)
    refuse_cycles(knowledge, subjects)
    relearn(knowledge, model, subjects)

    learned = []
    for statement in statements:
        if isinstance(statement, Shows | Defines):
            knowledge.intern(statement.name, Role.CONCEPT, event)
    for statement in statements:
        if isinstance(statement, Shows):
            learned += _store_examples(knowledge, model, statement, scenes, event)
            facts += _look_alikes(knowledge, model(), statement.name)
        elif isinstance(statement, Defines):
            facts.append(_store_definition(knowledge, statement, event))
    new_words = knowledge.introduced(event)
    defined = [statement.name for statement in statements if isinstance(statement, Defines)]
    # A word that was known before may be part of any other definition.
    check_definitions(knowledge, defined if {*defined} <= {*new_words} else map(knowledge.name, knowledge.defined()))
    _refuse_kinds_of_the_defined(knowledge, statements)
    return Lesson(tuple(learned), tuple(facts), tuple(new_words))


def _refuse_kinds_of_the_defined(knowledge: KnowledgeBase, statements: Sequence[Statement]) -> None:
    """If a blicket is a small cube, a cube is no kind of blicket."""
    for kind in (statement for statement in statements if isinstance(statement, KindOf)):
        is_defined = knowledge.is_defined(knowledge.concept(kind.hypernym))
        if is_defined and StatedFacts(knowledge, {}).verify(kind.name, kind.hypernym, "hypernym") is True:
            raise BlicketError(
                f'"{kind.hypernym}" is a kind of "{kind.name}" by definition, so the reverse would be circular. '
                "Nothing was changed."
            )


def relearn(knowledge: KnowledgeBase, model: Callable[[], Model], concepts: Iterable[int]) -> None:
    """Predict the embeddings anew, from all stored examples and today's graph."""
    neighbourhoods = Neighbourhoods(knowledge)
    for concept in concepts:
        if features := knowledge.example_features(concept):
            embedding = model().learn(np.stack(features), neighbourhoods.concept_graph(concept))
            knowledge.set_embedding(concept, Origin.TAUGHT, embedding)


def _store_facts(knowledge: KnowledgeBase, statements: Sequence[Statement], event: int) -> tuple[list[str], list[int]]:
    """The facts in words, and the concepts that they tell something new about."""
    facts, subjects = [], {}

    def state(name: str, relation: Relation, other: str, role: Role = Role.CONCEPT) -> None:
        subject, target = knowledge.intern(name, Role.CONCEPT, event), knowledge.intern(other, role, event)
        if knowledge.add_fact(subject, relation, target, event):
            subjects.update(dict.fromkeys([subject, target] if relation is Relation.SAME_KIND else [subject]))

    for statement in statements:
        match statement:
            case KindOf(name, hypernym):
                state(name, Relation.KIND_OF, hypernym)
                facts.append(str(statement))
            case ValueOf(name, attribute):
                state(name, Relation.VALUE_OF, attribute, Role.ATTRIBUTE)
                facts.append(f'"{name}" is a value of the attribute "{attribute}"')
            case SameKind((first, *others)):
                for name in others:
                    state(name, Relation.SAME_KIND, first)
                    facts.append(f'"{name}" describes the same property as "{first}"')
    return facts, list(subjects)


def _store_examples(
    knowledge: KnowledgeBase, model: Callable[[], Model], shows: Shows, scenes: Sequence[PictureScene], event: int
) -> list[Learned]:
    concept = knowledge.concept(shows.name)
    if knowledge.is_defined(concept):
        raise BlicketError(
            f'"{shows.name}" has a definition, so it is not learned from pictures. Teach the words that define it, '
            "or forget it first. Nothing was changed."
        )
    learned = []
    for number, scene in enumerate(scenes):
        place = _locate(knowledge, model(), shows, scene, number)
        example = Example(scene.features[place], scene.crops[place], scene.boxes[place], scene.picture_hash)
        knowledge.add_example(concept, example, event)
        learned.append(Learned(shows.name, number, place, scene.boxes[place]))
    relearn(knowledge, model, [concept])  # now, since the next sentence may use the word
    return learned


def _look_alikes(knowledge: KnowledgeBase, model: Model, name: str) -> list[str]:
    """A user who meant to teach a new value must learn that it was taken for a known one."""
    from blicket.models.kinds import AttributeModel

    if not isinstance(model, AttributeModel):
        return []
    concept = knowledge.concept(name)
    taught = knowledge.embeddings(concept)[-1]  # a pretrained one comes first
    twins = (other.concept for other in knowledge.all_embeddings() if np.array_equal(other.vector, taught))
    return [f'"{name}" holds of the same objects as "{knowledge.name(twin)}"' for twin in twins if twin != concept]


def _store_definition(knowledge: KnowledgeBase, defines: Defines, event: int) -> str:
    """The definition in words, with the one that it replaces."""
    old = define(knowledge, defines.name, defines.objects, event)
    return f"{defines}, no longer {old}" if old and old != defines.objects else str(defines)


def _locate(knowledge: KnowledgeBase, model: Model, shows: Shows, scene: PictureScene, number: int) -> int:
    """The object that the sentence points at."""
    from blicket.answering import answer_all
    from blicket.grounding import Grounding

    if shows.referent == SCENE and len(scene):
        return scene.prominent
    referent = expand(shows.referent, meanings(knowledge))
    (answer,) = answer_all([(referent, scene)], lambda: Grounding(knowledge, model))
    if isinstance(answer, BlicketError):
        raise answer
    if answer.value is None:
        raise BlicketError(
            f'Cannot tell which object is the "{shows.name}": in picture {number + 1}, {answer.reason}. '
            'Describe it another way, or give its box and say "This is". Nothing was changed.'
        )
    return int(answer.value)
