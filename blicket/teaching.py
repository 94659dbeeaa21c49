"""A lesson's statements to facts, examples and embeddings. Callers hold a write transaction."""

from collections.abc import Iterable, Sequence

import numpy as np

from blicket.answer import Learned, Lesson
from blicket.answering import answer_all
from blicket.engine.scene import PictureScene
from blicket.errors import BlicketError
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import KindOf, SameKind, Shows, Statement, ValueOf
from blicket.grammar.vocabulary import Role
from blicket.grounding import Grounding
from blicket.models.model import Model
from blicket.ontology.graphs import Neighbourhoods, refuse_cycles
from blicket.ontology.knowledge import Example, KnowledgeBase, Origin, Relation


def teach(
    knowledge: KnowledgeBase,
    model: Model,
    text: str,
    statements: Sequence[Statement],
    scenes: Sequence[PictureScene],
) -> Lesson:
    event = knowledge.record(Origin.TAUGHT, text)
    facts, subjects = _store_facts(knowledge, statements, event)
    refuse_cycles(knowledge, subjects)
    relearn(knowledge, model, subjects)

    learned = []
    for shows in (statement for statement in statements if isinstance(statement, Shows)):
        places = [_locate(knowledge, model, shows, scene, number) for number, scene in enumerate(scenes)]
        concept = knowledge.intern(shows.name, Role.CONCEPT, event)
        for number, (scene, place) in enumerate(zip(scenes, places, strict=True)):
            example = Example(scene.features[place], scene.crops[place], scene.boxes[place], scene.picture_hash)
            knowledge.add_example(concept, example, event)
            learned.append(Learned(shows.name, number, place, scene.boxes[place]))
        relearn(knowledge, model, [concept])  # now, since the next sentence may use the word
    return Lesson(tuple(learned), tuple(facts), tuple(knowledge.introduced(event)))


def relearn(knowledge: KnowledgeBase, model: Model, concepts: Iterable[int]) -> None:
    """Predict the embeddings anew, from all stored examples and today's graph."""
    neighbourhoods = Neighbourhoods(knowledge)
    for concept in concepts:
        if features := knowledge.example_features(concept):
            embedding = model.learn(np.stack(features), neighbourhoods.concept_graph(concept))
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
                facts.append(f'"{name}" is a kind of "{hypernym}"')
            case ValueOf(name, attribute):
                state(name, Relation.VALUE_OF, attribute, Role.ATTRIBUTE)
                facts.append(f'"{name}" is a value of the attribute "{attribute}"')
            case SameKind((first, *others)):
                for name in others:
                    state(name, Relation.SAME_KIND, first)
                    facts.append(f'"{name}" describes the same property as "{first}"')
    return facts, list(subjects)


def _locate(knowledge: KnowledgeBase, model: Model, shows: Shows, scene: PictureScene, number: int) -> int:
    """The object that the sentence points at."""
    if shows.referent == SCENE and len(scene):
        return scene.prominent
    (answer,) = answer_all([(shows.referent, scene)], lambda: Grounding(knowledge, model))
    if isinstance(answer, BlicketError):
        raise answer
    if answer.value is None:
        raise BlicketError(
            f'Cannot tell which object is the "{shows.name}": in picture {number + 1}, {answer.reason}. '
            'Describe it another way, or crop the picture to it and say "This is". Nothing was changed.'
        )
    return int(answer.value)
