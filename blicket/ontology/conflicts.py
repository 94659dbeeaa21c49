"""Refusing a fact that contradicts what is stated. Each message names the facts in conflict."""

from collections.abc import Iterable, Sequence

from blicket.errors import BlicketError
from blicket.grammar.statements import KindOf, Link, SameKind, Synonym
from blicket.ontology.chains import PART_OF, Chains, Fact, Walk
from blicket.ontology.definitions import shortened
from blicket.ontology.graphs import reachable
from blicket.ontology.knowledge import KnowledgeBase, Relation
from blicket.ontology.links import MERONYM
from blicket.ontology.metaconcepts import StatedFacts


def conflict(facts: Sequence[object]) -> BlicketError:
    return BlicketError(
        f"These facts contradict each other: {shortened([*map(str, facts)], '; ')}. Nothing was changed."
    )


def refuse_synonym(knowledge: KnowledgeBase, synonym: Synonym) -> None:
    """Before it is stored."""
    stated, (name, other) = StatedFacts(knowledge, {}), (synonym.name, synonym.other)
    one_way, back = stated.implication(name, other), stated.implication(other, name)
    if bool(one_way) != bool(back):
        raise conflict([synonym, *one_way, *back])
    for finding in (stated.verify(name, other, MERONYM), stated.verify(other, name, MERONYM)):
        if finding.value:
            raise conflict([synonym, *finding.facts])
    properties = stated.verify(name, other, "same_kind")
    if properties.value is False and stated.attributes(name) and stated.attributes(other):
        raise conflict([synonym, *properties.facts])


def refuse_kind(knowledge: KnowledgeBase, kind: KindOf) -> None:
    """If a blicket is a small cube, a cube is no kind of blicket. Nor is a word a kind of its synonym."""
    is_defined = any(knowledge.is_defined(knowledge.concept(name)) for name in (kind.name, kind.hypernym))
    if is_defined and (facts := StatedFacts(knowledge, {}).implication(kind.hypernym, kind.name)):
        raise BlicketError(
            f"These facts would be circular: {shortened([str(kind), *facts], '; ')}. Nothing was changed."
        )


def refuse_same_kind(knowledge: KnowledgeBase, same: SameKind) -> None:
    """Before it is stored. A word may be a value of two attributes, but two of a model's do not become one."""
    stated = StatedFacts(knowledge, {})
    placed = [name for name in same.names if any(map(knowledge.is_bundled, stated.attributes(name)))]
    for name in placed[1:]:
        if (finding := stated.verify(placed[0], name, "same_kind")).value is False:
            raise conflict([same, *finding.facts])


def refuse_links(knowledge: KnowledgeBase, concepts: Iterable[int]) -> None:
    """After facts about these concepts were stored."""
    links, chains, concepts = knowledge.links, Chains(knowledge), {*map(knowledge.meant, concepts)}
    for concept in concepts:
        for one, metaconcept, other in links.said_both_ways(concept):
            raise conflict([Link(chains.name(one), metaconcept, chains.name(other), holds) for holds in (True, False)])
        inside = Walk(concept, lambda whole: ((part, Fact(part, PART_OF, whole)) for part in links.parts(whole)))
        for whole in filter(inside.__contains__, links.wholes(concept)):
            facts = shortened(chains.worded([Fact(concept, PART_OF, whole), *inside.chain(whole)[::-1]]), "; ")
            raise BlicketError(f"These facts would make a word a part of itself: {facts}. Nothing was changed.")
    if not links.any_part_denied():
        return
    affected = reachable(concepts, lambda word: [*knowledge.below(word, Relation.KIND_OF), *links.wholes(word)])
    for whole in sorted(affected, key=lambda word: word not in concepts):  # the lesson's own words tell it best
        denials = chains.denials(whole)
        had = chains.parts(whole) if denials else None
        for part, facts_against in denials.items():
            if had and (True, part) in had:
                raise conflict(chains.worded(had.chain((True, part)) + facts_against))
