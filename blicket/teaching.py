"""A lesson's statements to facts, definitions, examples and embeddings. Callers hold a write transaction.

The model, and torch with it, is loaded only where there are examples to learn from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from blicket.answer import Learned, Lesson
from blicket.errors import BlicketError
from blicket.grammar.statements import Defines, KindOf, Pointing, Relates, SameKind, Shows, Statement, ValueOf
from blicket.grammar.vocabulary import Role
from blicket.ontology.definitions import check_definitions, define
from blicket.ontology.graphs import Neighbourhoods, refuse_cycles
from blicket.ontology.knowledge import KnowledgeBase, Origin, Relation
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
    relatives = _relatives(knowledge, statements)
    facts, subjects = _store_facts(knowledge, statements, event)
    refuse_cycles(knowledge, subjects)
    facts += _withdraw_denials(knowledge) if subjects else ()
    relearn(knowledge, model, subjects, relatives)

    learned: list[Learned] = []
    new_relations = {said.relation for said in statements if isinstance(said, Relates)}
    new_relations -= {*knowledge.examples.relations(), *model().relations} if new_relations else set()
    for statement in statements:
        if isinstance(statement, Shows | Defines):
            knowledge.intern(statement.name, Role.CONCEPT, event)
    for statement in statements:
        if isinstance(statement, Pointing):
            from blicket.showing import Showing

            Showing(knowledge, model(), scenes, event, learned, facts).store(statement)
        elif isinstance(statement, Defines):
            facts.append(_store_definition(knowledge, statement, event))
    new_words = knowledge.introduced(event)
    defined = [statement.name for statement in statements if isinstance(statement, Defines)]
    # A word that was known before may be part of any other definition.
    check_definitions(knowledge, defined if {*defined} <= {*new_words} else map(knowledge.name, knowledge.defined()))
    _refuse_kinds_of_the_defined(knowledge, statements)
    return Lesson(tuple(learned), tuple(facts), (*new_words, *sorted(new_relations)))


def _refuse_kinds_of_the_defined(knowledge: KnowledgeBase, statements: Sequence[Statement]) -> None:
    """If a blicket is a small cube, a cube is no kind of blicket."""
    for kind in (statement for statement in statements if isinstance(statement, KindOf)):
        is_defined = knowledge.is_defined(knowledge.concept(kind.hypernym))
        if is_defined and StatedFacts(knowledge, {}).verify(kind.name, kind.hypernym, "hypernym") is True:
            raise BlicketError(
                f'"{kind.hypernym}" is a kind of "{kind.name}" by definition, so the reverse would be circular. '
                "Nothing was changed."
            )


def relearn(
    knowledge: KnowledgeBase,
    model: Callable[[], Model],
    concepts: Iterable[int],
    seen: Mapping[int, set[int]] | None = None,
) -> None:
    """Learn the taught ones in the light of today's graph. `seen` has the relatives that a word has taken in."""
    neighbourhoods = Neighbourhoods(knowledge)
    for concept in concepts:
        if knowledge.embeddings(concept, Origin.TAUGHT):
            from blicket.showing import learn, update

            graph = neighbourhoods.concept_graph(concept)
            news = graph.subgraph({*graph} - seen[concept] | {concept}) if seen and concept in seen else None
            if news is None or not update(knowledge, model(), [], news):
                learn(knowledge, model(), graph)


def _withdraw_denials(knowledge: KnowledgeBase) -> Iterator[str]:
    """Once a dax is a kind of toma, no example of a dax is a counter-example of a toma."""
    for shown, denied, row in knowledge.examples.doubly_shown():
        if denied in Neighbourhoods(knowledge).lineage(shown):
            knowledge.examples.withdraw_denial(row)
            kind, hypernym = map(knowledge.name, (shown, denied))
            yield f'an example of "{kind}" is no longer a counter-example of "{hypernym}"'


def _relatives(knowledge: KnowledgeBase, statements: Sequence[Statement]) -> dict[int, set[int]]:
    """Those of each taught word that a fact is about to be stated of."""
    names = [said.name for said in statements if isinstance(said, KindOf | ValueOf)]
    names += [name for said in statements if isinstance(said, SameKind) for name in said.names]
    known = (knowledge.concept(name) for name in names if knowledge.is_known(name))
    graph = Neighbourhoods(knowledge).concept_graph
    return {concept: {*graph(concept)} for concept in known if knowledge.embeddings(concept, Origin.TAUGHT)}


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


def _store_definition(knowledge: KnowledgeBase, defines: Defines, event: int) -> str:
    """The definition in words, with the one that it replaces."""
    old = define(knowledge, defines.name, defines.objects, event)
    return f"{defines}, no longer {old}" if old and old != defines.objects else str(defines)
