"""Refusing a fact that contradicts what is stated. Each message names the facts in conflict."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, partial

from blicket.errors import Conflict
from blicket.grammar.statements import KindOf, Link, SameKind, Synonym
from blicket.ontology.chains import KIND_OF, PART_OF, Chains, Fact
from blicket.ontology.cycles import find_cycle
from blicket.ontology.definitions import shortened
from blicket.ontology.examples import Example
from blicket.ontology.hierarchy import reachable
from blicket.ontology.knowledge import KnowledgeBase, Relation
from blicket.ontology.links import MERONYM
from blicket.ontology.metaconcepts import StatedFacts

MOST_AFFECTED = 200  # past this, a lesson is checked from the denied parts, and not down a whole ontology


def conflict(facts: Sequence[object], problem: str = "contradict each other") -> Conflict:
    worded = [*map(str, facts)]
    return Conflict(f"These facts {problem}: {shortened(worded, '; ')}. Nothing was changed.", worded)


def refuse_cycles(knowledge: KnowledgeBase, concepts: Collection[int]) -> None:
    """Raise if any of the concepts is, by the stated facts, a kind of itself."""
    if concepts and (cycle := find_cycle(knowledge.hierarchy.stated_above(concepts))):
        facts = [KindOf(knowledge.name(kind), knowledge.name(parent)) for kind, parent in cycle]
        raise conflict(facts, "would make a word a kind of itself")


def refuse_synonym(knowledge: KnowledgeBase, synonym: Synonym) -> None:
    """Before it is stored."""
    stated, (name, other) = StatedFacts(knowledge, {}), (synonym.name, synonym.other)
    one_way, back = stated.implication(name, other), stated.implication(other, name)
    if bool(one_way) != bool(back):
        raise conflict([synonym, *one_way, *back])
    if not one_way and (facts := stated.exclusion(name, other, True) or stated.exclusion(other, name, True)):
        raise conflict([synonym, *facts])
    for finding in (stated.verify(name, other, MERONYM), stated.verify(other, name, MERONYM)):
        if finding.value:
            raise conflict([synonym, *finding.facts])
    properties = stated.verify(name, other, "same_kind")
    if properties.value is False and stated.attributes(name) and stated.attributes(other):
        raise conflict([synonym, *properties.facts])


def refuse_kind(knowledge: KnowledgeBase, kind: KindOf) -> None:
    """If a blicket is a small cube, a cube is no kind of blicket. Nor is a word a kind of its synonym.

    Before the fact is stored, this also holds it against what ontologies declare disjoint.
    """
    stated = StatedFacts(knowledge, {})
    is_defined = any(knowledge.is_defined(knowledge.concept(name)) for name in (kind.name, kind.hypernym))
    has_synonyms = is_defined or knowledge.alignments.any_equivalent()
    if has_synonyms and (facts := stated.implication(kind.hypernym, kind.name)):
        raise conflict([kind, *facts], "would be circular")
    if not stated.implication(kind.name, kind.hypernym) and (facts := stated.exclusion(kind.name, kind.hypernym, True)):
        raise conflict([kind, *facts])


def refuse_disjoint_lessons(knowledge: KnowledgeBase) -> None:
    """After an import: a taught fact must not put a word under two disjoint classes. An ontology's own may."""
    if not knowledge.alignments.any_disjoint():
        return
    chains = Chains(knowledge)
    for kind, parent in knowledge.hierarchy.taught_links():
        if not chains.exclusion(parent, parent) and (facts := chains.exclusion(kind, parent)):
            raise conflict(chains.worded([Fact(kind, KIND_OF, parent), *facts]))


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
    wholes = cache(links.wholes)
    parts = [*sorted(concepts), *sorted(reachable(concepts, wholes) - concepts)]  # a cycle is told from these words on
    if cycle := find_cycle([(part, whole) for part in parts for whole in wholes(part)]):
        facts = chains.worded(Fact(part, PART_OF, whole) for part, whole in cycle)
        raise conflict(facts, "would make a word a part of itself")
    if not links.any_part_denied():
        return
    kinds = partial(knowledge.below, relation=Relation.KIND_OF)
    affected = reachable(concepts, lambda word: kinds(word, most=MOST_AFFECTED) + links.wholes(word), MOST_AFFECTED)
    if len(affected) > MOST_AFFECTED:
        affected = reachable(links.lacking(), kinds)
    for whole in sorted(affected, key=lambda word: word not in concepts):  # the lesson's own words tell it best
        denials = chains.denials(whole)
        had = chains.parts(whole) if denials else None
        for part, facts_against in denials.items():
            if had and (True, part) in had:
                raise conflict(chains.worded(had.chain((True, part)) + facts_against))


def contradicted(knowledge: KnowledgeBase, concept: int, example: Example, holds: bool) -> Iterator[tuple[int, bool]]:
    """What was shown of this very object and contradicts this: each concept, and whether it was said to hold."""
    lineage = knowledge.hierarchy.lineage
    for other in knowledge.examples.shown_as(example, not holds):
        shown, denied = (concept, other) if holds else (other, concept)
        if denied in lineage(shown):
            yield other, not holds
    for other in knowledge.examples.shown_as(example, True) if holds else ():
        # An ontology may itself put a class under two disjoint ones.
        is_related = other in lineage(concept) or concept in lineage(other)
        if not is_related and Chains(knowledge).exclusion(concept, other):
            yield other, True
