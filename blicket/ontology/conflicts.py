"""Refusing a fact that contradicts what is stated. Each message names the facts in conflict."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache, partial

from blicket.errors import Conflict
from blicket.grammar.statements import KindOf, Link, SameKind, Synonym
from blicket.ontology.chains import KIND_OF, PART_OF, Chains, Fact
from blicket.ontology.cycles import find_cycle
from blicket.ontology.definitions import shortened
from blicket.ontology.examples import Example
from blicket.ontology.hierarchy import MERONYM, reachable
from blicket.ontology.inference import StatedFacts
from blicket.ontology.knowledge import KnowledgeBase, Relation

MAX_AFFECTED = 200  # if a lesson affects more words, check the words that lack a part instead


def conflict(facts: Sequence[object], problem: str = "contradict each other") -> Conflict:
    worded = [*map(str, facts)]
    return Conflict(f"These facts {problem}: {shortened(worded, '; ')}. Nothing was changed.", worded)


def refuse_cycles(knowledge: KnowledgeBase, concepts: Collection[int]) -> None:
    """Raise if any of the concepts is, by the stated facts, a kind of itself."""
    if concepts and (cycle := find_cycle(knowledge.hierarchy.stated_above(concepts))):
        facts = [KindOf(knowledge.name(kind), knowledge.name(parent)) for kind, parent in cycle]
        raise conflict(facts, "would make a word a kind of itself")


def refuse_synonym(knowledge: KnowledgeBase, synonym: Synonym) -> None:
    """Raise if the facts show that the two words differ. Call it before the synonym is stored."""
    stated, (name, other) = StatedFacts(knowledge, {}), (synonym.name, synonym.other)
    one_way, back = stated.implication(name, other), stated.implication(other, name)
    if bool(one_way) != bool(back):
        raise conflict([synonym, *one_way, *back])
    if not one_way and (facts := stated.exclusion(name, other, True) or stated.exclusion(other, name, True)):
        raise conflict([synonym, *facts])
    for finding in (stated.verify(name, other, MERONYM), stated.verify(other, name, MERONYM)):
        if finding.value:
            raise conflict([synonym, *finding.facts])
    if (properties := stated.verify(name, other, "same_kind")).value is False:
        raise conflict([synonym, *properties.facts])


def refuse_kind(knowledge: KnowledgeBase, kind: KindOf) -> None:
    """Raise if the fact is circular: if a blicket is defined as a small cube, a cube is not a kind of blicket.

    If called before the fact is stored, it also raises if an ontology declares the two words disjoint.
    """
    stated = StatedFacts(knowledge, {})
    is_defined = any(knowledge.is_defined(knowledge.concept(name)) for name in (kind.name, kind.hypernym))
    has_synonyms = is_defined or knowledge.alignments.any_equivalent()
    if has_synonyms and (facts := stated.implication(kind.hypernym, kind.name)):
        raise conflict([kind, *facts], "would be circular")
    if not stated.implication(kind.name, kind.hypernym) and (facts := stated.exclusion(kind.name, kind.hypernym, True)):
        raise conflict([kind, *facts])


def refuse_disjoint_lessons(knowledge: KnowledgeBase) -> None:
    """After an import, raise if a taught fact puts a word under two disjoint classes. Imported facts may do so."""
    if not knowledge.alignments.any_disjoint():
        return
    chains = Chains(knowledge)
    for kind, parent in knowledge.hierarchy.taught_links():
        if not chains.exclusion(parent, parent) and (facts := chains.exclusion(kind, parent)):
            raise conflict(chains.worded([Fact(kind, KIND_OF, parent), *facts]))


def refuse_same_kind(knowledge: KnowledgeBase, same: SameKind) -> None:
    """Raise if the fact would join two of the model's attributes. Call it before the fact is stored."""
    stated = StatedFacts(knowledge, {})
    placed = [name for name in same.names if any(map(knowledge.is_bundled, stated.attributes(name)))]
    for name in placed[1:]:
        if (finding := stated.verify(placed[0], name, "same_kind")).value is False:
            raise conflict([same, *finding.facts])


def refuse_links(knowledge: KnowledgeBase, concepts: Iterable[int]) -> None:
    """Raise if a link is both stated and denied, or parts form a cycle. Call it after storing facts on `concepts`."""
    links, chains, concepts = knowledge.links, Chains(knowledge), {*map(knowledge.meant, concepts)}
    for concept in concepts:
        for one, metaconcept, other in links.said_both_ways(concept):
            raise conflict([Link(chains.name(one), metaconcept, chains.name(other), holds) for holds in (True, False)])
    wholes = cache(links.wholes)
    # The given concepts go first, so that the message starts a cycle at one of them.
    parts = [*sorted(concepts), *sorted(reachable(concepts, wholes) - concepts)]
    if cycle := find_cycle([(part, whole) for part in parts for whole in wholes(part)]):
        facts = chains.worded(Fact(part, PART_OF, whole) for part, whole in cycle)
        raise conflict(facts, "would make a word a part of itself")
    if not links.any_part_denied():
        return
    kinds = partial(knowledge.below, relation=Relation.KIND_OF)
    affected = reachable(concepts, lambda word: kinds(word, most=MAX_AFFECTED) + links.wholes(word), MAX_AFFECTED)
    if len(affected) > MAX_AFFECTED:
        affected = reachable(links.lacking(), kinds)
    for whole in sorted(affected, key=lambda word: word not in concepts):  # the lesson's own words first
        denials = chains.denials(whole)
        had = chains.parts(whole) if denials else None
        for part, facts_against in denials.items():
            if had and (True, part) in had:
                raise conflict(chains.worded(had.chain((True, part)) + facts_against))


def contradicted(knowledge: KnowledgeBase, concept: int, example: Example, holds: bool) -> Iterator[tuple[int, bool]]:
    """The stored examples of this same object that contradict the new one, as (concept, holds)."""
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
