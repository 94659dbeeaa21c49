"""Whether pictures are judged by a defined word's definition, or by its own examples and name."""

from blicket.grammar.open_words import broader
from blicket.grammar.programs import SCENE, Program, steps
from blicket.ontology.hierarchy import children_of, reachable
from blicket.ontology.knowledge import KnowledgeBase


def is_judged_by_appearance(knowledge: KnowledgeBase, concept: int) -> bool:
    """Whether pictures are judged by a described word's own examples or name, and not by its description.

    In photographs, a list of qualities only says what is typical. The name counts if the lexicon agrees with the
    description: a sparrow is a bird, but "A gift is a red box" gives "gift" a meaning of the user's own.
    """
    if not (knowledge.open_vocabulary() and (words := listed_words(knowledge.definition(concept) or SCENE))[1:]):
        return False
    kinds = (kind for label in knowledge.labels_of(concept) for kind in broader(label))
    agrees = (word.name in words for kind in kinds for word in knowledge.matches(kind))
    return bool(knowledge.embeddings.of(concept) or any(agrees)) and not is_phrase(knowledge, concept)


def is_phrase(knowledge: KnowledgeBase, concept: int) -> bool:
    """Whether its name spells out its definition, as "red crest" does. Then all that fits it is one."""
    words = listed_words(knowledge.definition(concept) or SCENE)
    spelt = [knowledge.find(word) for word in knowledge.labels_of(concept)[0].split()] if words[1:] else [None]
    return {word and word.name for word in spelt} == {*words}


def decided(knowledge: KnowledgeBase) -> list[int]:
    """The concepts that a definition, a function or a rule decides in pictures."""
    return [
        concept
        for concept in (*knowledge.defined(), *knowledge.derived())
        if not is_judged_by_appearance(knowledge, concept)
    ]


def defined_kinds(knowledge: KnowledgeBase, concept: int) -> list[int]:
    """The concepts below this one that a definition, a function or a rule decides.

    The walk goes upwards, since a root has a whole ontology below it.
    """
    if not (defined := [*knowledge.defined(), *knowledge.derived()]):
        return []
    children = children_of(knowledge.hierarchy.stated_above(defined))
    direct = (kind for word in knowledge.alignments.with_equivalents([concept]) for kind in children[word])
    kinds = reachable(direct, children.__getitem__).intersection(defined)
    return sorted(kind for kind in kinds if not is_judged_by_appearance(knowledge, kind))


def listed_words(objects: Program) -> list[str]:
    """The concepts of a program that only lists some, as "small brown bird" does. Empty for any other."""
    filters = [step for step in steps(objects) if step != SCENE]
    words = [step.concept for step in filters if step.concept]
    return words if len(words) == len(filters) else []
