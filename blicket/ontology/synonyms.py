"""Making two words synonyms. One is defined as the other, which takes over its facts and examples."""

import numpy as np

from blicket.errors import Conflict
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Synonym
from blicket.grammar.vocabulary import Role
from blicket.ontology import editing, handover
from blicket.ontology.conflicts import refuse_synonym
from blicket.ontology.definitions import drop_described_kinds
from blicket.ontology.facts import Relation
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase


def merge_synonyms(knowledge: KnowledgeBase, synonym: Synonym, event: int) -> int | None:
    """Returns the concept that both words now stand for, or None if they were synonyms already."""
    words = [knowledge.meant(knowledge.concept(name)) for name in (synonym.name, synonym.other)]
    if words[0] == words[1]:
        return None
    editing.delete_bundled_kinds(knowledge, words)  # the user's word goes before the model's
    refuse_synonym(knowledge, synonym)
    new = knowledge.introduced(event)

    def weight(word: int) -> tuple[bool, ...]:
        is_old = knowledge.name(word) not in new
        return knowledge.is_bundled(word), knowledge.is_defined(word), bool(knowledge.embeddings.of(word)), is_old

    alias, main = sorted(words, key=weight)  # the word with more behind it stays the main one
    drop_described_kinds(knowledge, alias)
    handover.note_union(knowledge, alias, main)
    knowledge.set_definition(alias, Program("Filter", (SCENE,), knowledge.name(main)), event)
    knowledge.embeddings.replace(alias, Origin.TAUGHT, np.empty((0, 0)))
    move_pretrained(knowledge, alias)
    knowledge.examples.move(alias, main)
    knowledge.links.move(alias, main)
    share_facts(knowledge, alias, event)
    return main


def move_pretrained(knowledge: KnowledgeBase, concept: int) -> None:
    """A synonym's bundled embeddings become further forms of the word that it stands for."""
    main = knowledge.meant(concept)
    if main != concept and (forms := knowledge.embeddings.of(concept, Origin.BUNDLED)):
        handover.note_forms(knowledge, concept, forms)
        knowledge.embeddings.replace(
            main, Origin.BUNDLED, np.stack([*knowledge.embeddings.of(main, Origin.BUNDLED), *forms])
        )
        knowledge.embeddings.replace(concept, Origin.BUNDLED, np.empty((0, 0)))


def share_facts(knowledge: KnowledgeBase, concept: int, event: int) -> None:
    """Copy the facts about a synonym to the word that it stands for."""
    for relation in Relation:
        pairs = [(concept, other) for other in knowledge.facts.above(concept, relation)]
        pairs += [(other, concept) for other in knowledge.facts.below(concept, relation)]
        for subject, other in ((knowledge.meant(one), knowledge.meant(other)) for one, other in pairs):
            if subject != other and other not in knowledge.facts.above(subject, relation):
                knowledge.facts.add(subject, relation, other, event)


def name_attribute(knowledge: KnowledgeBase, synonym: Synonym, event: int) -> None:
    """Make a synonym of an attribute. Attributes cannot be defined, so the synonym becomes another label."""
    new, known = sorted([synonym.name, synonym.other], key=knowledge.is_known)
    attribute = knowledge.intern(known, Role.ATTRIBUTE, event)
    if not knowledge.is_known(new):
        knowledge.add_label(attribute, new, event)
    elif knowledge.concept(new) != attribute:
        raise Conflict(
            f'"{new}" and "{known}" are two attributes, each with its own values. To make them synonyms, forget one '
            "of them first. Nothing was changed."
        )
