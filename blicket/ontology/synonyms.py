"""Making two words synonyms. One is defined as the other, which takes over its facts and examples."""

import numpy as np

from blicket.errors import Conflict
from blicket.grammar.programs import SCENE, Program
from blicket.grammar.statements import Synonym
from blicket.grammar.vocabulary import Role
from blicket.ontology.conflicts import refuse_synonym
from blicket.ontology.history import Origin
from blicket.ontology.knowledge import KnowledgeBase, Relation


def merge_synonyms(knowledge: KnowledgeBase, synonym: Synonym, event: int) -> int | None:
    """Returns the concept that both words now stand for, or None if they were synonyms already."""
    names = [synonym.name, synonym.other]

    def meant(name: str) -> int:
        return knowledge.meant(knowledge.concept(name))

    def has_fixed_meaning(name: str) -> bool:
        return knowledge.is_bundled(meant(name)) or knowledge.is_defined(meant(name))

    if meant(names[0]) == meant(names[1]):
        return None
    refuse_synonym(knowledge, synonym)
    new = knowledge.introduced(event)
    # The word with more behind it stays the main one.
    name, other = sorted(
        names, key=lambda n: (has_fixed_meaning(n), bool(knowledge.embeddings(meant(n))), n not in new)
    )
    alias, main = meant(name), meant(other)
    if has_fixed_meaning(name) or (knowledge.is_defined(main) and knowledge.embeddings(alias)):
        meanings = _describe_meaning(knowledge, alias), _describe_meaning(knowledge, main)
        raise Conflict(
            f"These words mean different things: {', and '.join(meanings)}. "
            "To make them synonyms, forget one of them first. Nothing was changed.",
            meanings,
        )
    knowledge.set_definition(alias, Program("Filter", (SCENE,), knowledge.name(main)), event)
    knowledge.set_embedding(alias, Origin.TAUGHT, np.empty((0, 0)))
    knowledge.examples.move(alias, main)
    knowledge.links.move(alias, main)
    share_facts(knowledge, alias, event)
    return main


def share_facts(knowledge: KnowledgeBase, concept: int, event: int) -> None:
    """Copy the facts about a synonym to the word that it stands for."""
    for relation in Relation:
        pairs = [(concept, other) for other in knowledge.above(concept, relation)]
        pairs += [(other, concept) for other in knowledge.below(concept, relation)]
        for subject, other in ((knowledge.meant(one), knowledge.meant(other)) for one, other in pairs):
            if subject != other and other not in knowledge.above(subject, relation):
                knowledge.add_fact(subject, relation, other, event)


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


def _describe_meaning(knowledge: KnowledgeBase, concept: int) -> str:
    source = "came with the model" if knowledge.is_bundled(concept) else "was learned from pictures"
    definition = knowledge.definition(concept)
    return f'"{knowledge.name(concept)}" {f"means {definition}" if definition else source}'
