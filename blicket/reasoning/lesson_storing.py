"""A lesson's statements to facts, definitions, examples and embeddings. Callers hold a write transaction.

The model, and torch with it, is loaded only where there are examples to learn from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from blicket.answers.answer import Learned, Lesson
from blicket.common.lazy import importing
from blicket.grammar.programs import sole_word, steps
from blicket.grammar.statements import (
    Defines,
    KindOf,
    Link,
    Pointing,
    Relates,
    SameKind,
    Shows,
    Statement,
    Synonym,
    ValueOf,
)
from blicket.grammar.vocabulary import Role
from blicket.ontology import handover
from blicket.ontology.conflicts import (
    refuse_cycles,
    refuse_disjoint_examples,
    refuse_kind,
    refuse_links,
    refuse_part_cycles,
    refuse_same_kind,
    withdraw_denials,
)
from blicket.ontology.definitions import add_described_kinds, check_definitions, define
from blicket.ontology.facts import Relation
from blicket.ontology.knowledge import KnowledgeBase
from blicket.ontology.rule_book import check_rules
from blicket.ontology.synonyms import merge_synonyms, name_attribute
from blicket.reasoning import caveats
from blicket.reasoning.functions import refuse_other_meanings
from blicket.reasoning.relearning import Relatives, relatives, relearn

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene
    from blicket.models.model import Model


def teach(
    knowledge: KnowledgeBase,
    model: Callable[[], Model],
    event: int,
    statements: Sequence[Statement],
    scenes: Sequence[PictureScene],
) -> Lesson:
    facts: list[str] = []
    for statement in statements:
        if isinstance(statement, Synonym) and statement.role is Role.ATTRIBUTE:
            name_attribute(knowledge, statement, event)
            facts.append(str(statement))
    before = _relatives_of_subjects(knowledge, statements)
    subjects = _store_facts(knowledge, statements, event, facts)
    refuse_cycles(knowledge, subjects)
    if subjects:
        facts += withdraw_denials(knowledge)
    relearn(knowledge, model, [word for word in subjects if word in before], before)

    learned: list[Learned] = []
    new_relations = {said.relation for said in statements if isinstance(said, Relates)}
    if new_relations:
        new_relations -= {*knowledge.examples.relations(), *model().relations}
    for name in (name for statement in statements for name in _concepts(statement)):
        knowledge.intern(name, Role.CONCEPT, event)
    _store_open_words(knowledge, statements, event)
    showing = None
    for statement in statements:
        if isinstance(statement, Pointing):
            with importing:
                from blicket.reasoning.pointing import Showing

            showing = showing or Showing(knowledge, model(), scenes, event, learned, facts)
            showing.store(statement)
        elif synonym := _as_synonym(knowledge, statement):
            is_one = synonym.name == synonym.other  # two labels of one concept
            facts.append(f'both are names of "{synonym.name}" already' if is_one else str(statement))
            facts += _unite(knowledge, model, synonym, event)
            subjects.append(knowledge.concept(synonym.name))
        elif isinstance(statement, Defines):
            facts.append(_store_definition(knowledge, statement, event))
            subjects.append(knowledge.concept(statement.name))
    parts, wholes = [], []
    for link in (statement for statement in statements if isinstance(statement, Link)):
        ends = knowledge.concept(link.first), knowledge.concept(link.second)
        first, second = map(knowledge.meant, ends)
        knowledge.links.add(first, link.metaconcept, second, link.holds, event)
        handover.note_link(knowledge, ends, link.metaconcept, link.holds, event)
        facts.append(str(link))
        parts.append(first)
        wholes.append(second)
    new_words = knowledge.introduced(event)
    defined = [name for said in statements if isinstance(said, Defines | Synonym) for name in _concepts(said)]
    # A word that was known before may be part of any other definition.
    check_definitions(knowledge, defined if {*defined} <= {*new_words} else map(knowledge.name, knowledge.defined()))
    named = (knowledge.concept(name) for said in statements for name in _concepts(said))
    facts += place_described(knowledge, model, [*knowledge.all_meant(named)])
    for statement in statements:
        if isinstance(statement, KindOf):
            refuse_kind(knowledge, statement)
    refuse_links(knowledge, subjects + wholes)
    refuse_part_cycles(knowledge, subjects + parts)
    if subjects and knowledge.alignments.any_disjoint():
        refuse_disjoint_examples(knowledge, knowledge.hierarchy.seen_under(map(knowledge.meant, subjects)))
    refuse_other_meanings(knowledge)
    check_rules(knowledge)
    facts += caveats.of_descriptions(knowledge, statements)
    facts += dict.fromkeys(caveats.of_examples(knowledge, model, learned, scenes))
    return Lesson(tuple(learned), tuple(facts), (*new_words, *sorted(new_relations)))


def as_statement(subject: str, relation: Relation, other: str) -> KindOf | ValueOf | SameKind:
    """The statement that would store this fact."""
    if relation is Relation.SAME_KIND:
        return SameKind((other, subject))
    return KindOf(subject, other) if relation is Relation.KIND_OF else ValueOf(subject, other)


def _concepts(statement: Statement) -> list[str]:
    """Those that it may introduce, if it is no fact of the hierarchy."""
    match statement:
        case Shows(name) | Defines(name):
            return [name]
        case Synonym(first, second, Role.CONCEPT) | Link(first, _, second):
            return [first, second]
    return []


def _store_open_words(knowledge: KnowledgeBase, statements: Sequence[Statement], event: int) -> None:
    """A definition is stored by IRIs, which a word known by its name alone lacks."""
    for step in (step for said in statements if isinstance(said, Defines) for step in steps(said.objects)):
        if step.concept and (concept := knowledge.open_concept(step.concept)):
            knowledge.intern(knowledge.name(concept), Role.CONCEPT, event)


def _as_synonym(knowledge: KnowledgeBase, statement: Statement) -> Synonym | None:
    """ "Orb means sphere" is one, unless it replaces a definition, or is all that is known of orbs."""
    match statement:
        case Synonym(role=Role.CONCEPT):
            return statement
        case Defines(name, objects) if other := sole_word(objects):
            concept, target = (knowledge.concept(knowledge.require(word, Role.CONCEPT)) for word in (name, other))
            if knowledge.is_defined(concept) and not knowledge.embeddings.of(concept):
                is_news = concept == target or knowledge.meant(concept) != knowledge.meant(target)
                return None if is_news else Synonym(name, other)
            return None if knowledge.is_bare(concept) else Synonym(name, other)
    return None


def _unite(knowledge: KnowledgeBase, model: Callable[[], Model], synonym: Synonym, event: int) -> Iterator[str]:
    """Gives what follows from it, in words."""
    both = [knowledge.meant(knowledge.concept(name)) for name in (synonym.name, synonym.other)]
    shown, definitions = relatives(knowledge, both), {word: knowledge.definition(word) for word in both}
    if (main := merge_synonyms(knowledge, synonym, event)) is None:
        return
    refuse_cycles(knowledge, [main])
    yield from withdraw_denials(knowledge)
    for word, old in definitions.items():
        if old and old != definitions[main]:
            yield f'"{knowledge.name(word)}" no longer means {old}'
    moved = [concept for concept in shown if concept != main]
    yield from (f'the examples of "{knowledge.name(old)}" are now those of "{knowledge.name(main)}"' for old in moved)
    if moved or (shown and all(map(knowledge.is_bundled, both))) or relatives(knowledge, shown) != shown:
        relearn(knowledge, model, [main])


def _relatives_of_subjects(knowledge: KnowledgeBase, statements: Sequence[Statement]) -> dict[int, Relatives]:
    """Those of each taught word that a fact is about to be stated of."""
    names = [said.name for said in statements if isinstance(said, KindOf | ValueOf)]
    names += [name for said in statements if isinstance(said, SameKind) for name in said.names]
    concepts = [knowledge.concept(name) for name in names if knowledge.is_known(name)]
    return relatives(knowledge, map(knowledge.meant, concepts))


def _store_facts(knowledge: KnowledgeBase, statements: Sequence[Statement], event: int, facts: list[str]) -> list[int]:
    """Adds them to `facts` in words, and gives the concepts that they tell something new about."""
    subjects: dict[int, None] = {}

    def state(name: str, relation: Relation, other: str, role: Role = Role.CONCEPT) -> None:
        said = knowledge.intern(name, Role.CONCEPT, event), knowledge.intern(other, role, event)
        meant = knowledge.meant(said[0]), knowledge.meant(said[1])
        for subject, target in [said] if meant[0] == meant[1] else {said, meant}:
            if knowledge.facts.add(subject, relation, target, event):
                subjects.update(dict.fromkeys([subject, target] if relation is Relation.SAME_KIND else [subject]))

    for statement in statements:
        match statement:
            case KindOf(name, hypernym):
                if knowledge.is_known(name) and knowledge.is_known(hypernym):
                    refuse_kind(knowledge, statement)  # now, while a cycle can be told in the words that were used
                state(name, Relation.KIND_OF, hypernym)
                facts.append(str(statement))
            case ValueOf(name, attribute):
                state(name, Relation.VALUE_OF, attribute, Role.ATTRIBUTE)
                facts.append(f'"{name}" is a value of the attribute "{attribute}"')
            case SameKind((first, *others)):
                refuse_same_kind(knowledge, statement)
                for name in others:
                    state(name, Relation.SAME_KIND, first)
                    facts.append(f'"{name}" describes the same property as "{first}"')
    return list(subjects)


def _store_definition(knowledge: KnowledgeBase, defines: Defines, event: int) -> str:
    """The definition in words, with the one that it replaces."""
    old = define(knowledge, defines.name, defines.objects, event)
    return f"{defines}, no longer {old}" if old and old != defines.objects else str(defines)


def place_described(knowledge: KnowledgeBase, model: Callable[[], Model], words: Iterable[int]) -> list[str]:
    """Put each word that has examples and a description under that description's nouns. Gives the facts, in words."""
    facts: list[str] = []
    for word in words:
        if nouns := add_described_kinds(knowledge, word):
            refuse_cycles(knowledge, [word])
            facts += [str(KindOf(knowledge.name(word), knowledge.name(noun))) for noun in nouns]
            facts += withdraw_denials(knowledge)
            relearn(knowledge, model, relatives(knowledge, [word]))
    return facts
