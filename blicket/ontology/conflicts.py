"""Refusing a fact that contradicts what is stated. Each message names the facts in conflict."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial

from blicket.errors import Conflict
from blicket.grammar.statements import KindOf, Link, SameKind, Synonym
from blicket.ontology.chains import KIND_OF, PART_OF, Chains, Fact
from blicket.ontology.cycles import cyclic_components, find_cycle
from blicket.ontology.definitions import shortened
from blicket.ontology.examples import Example
from blicket.ontology.facts import Relation
from blicket.ontology.hierarchy import MERONYM, reachable
from blicket.ontology.inference import StatedFacts
from blicket.ontology.knowledge import KnowledgeBase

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


def refuse_disjoint_examples(knowledge: KnowledgeBase, concepts: Iterable[int]) -> None:
    """Raise if one object is an example of one of the concepts, and of a word that is disjoint with it."""
    if not knowledge.alignments.any_disjoint():
        return
    chains = Chains(knowledge)
    for concept in concepts:
        for other in knowledge.examples.sharing_one(concept):
            if facts := _exclusion_of_unrelated(chains, concept, other):
                shown = f'one object is an example of "{chains.name(concept)}" and of "{chains.name(other)}"'
                raise conflict([shown, *chains.worded(facts)])


def _exclusion_of_unrelated(chains: Chains, concept: int, other: int) -> list[Fact]:
    """An ontology may itself put a class under two disjoint ones."""
    is_related = other in chains.hypernyms(concept) or concept in chains.hypernyms(other)
    return [] if is_related else chains.exclusion(concept, other)


def refuse_same_kind(knowledge: KnowledgeBase, same: SameKind) -> None:
    """Raise if the fact would join two of the model's attributes. Call it before the fact is stored."""
    stated = StatedFacts(knowledge, {})
    placed = [name for name in same.names if any(map(knowledge.is_bundled, stated.attributes(name)))]
    for name in placed[1:]:
        if (finding := stated.verify(placed[0], name, "same_kind")).value is False:
            raise conflict([same, *finding.facts])


def refuse_part_cycles(knowledge: KnowledgeBase, concepts: Iterable[int]) -> None:
    """Raise if any of the concepts would have itself as a part. A kind has the parts of its hypernyms."""
    if not (concepts := {*knowledge.all_meant(concepts)}) or not knowledge.links.any_part():
        return
    chains = Chains(knowledge)

    @cache
    def steps(word: int) -> dict[int, Fact]:
        return dict(chains.parents(word)) | {part: Fact(part, PART_OF, word) for part in knowledge.links.parts(word)}

    words = sorted(reachable(concepts, steps))
    facts = {(word, other): fact for word in words for other, fact in steps(word).items()}
    components = (nodes for nodes in cyclic_components(facts) if not nodes.isdisjoint(concepts))
    for nodes in components:
        inner = [(word, other) for word in sorted(nodes) for other in steps(word) if other in nodes]
        inner.sort(key=lambda edge: (facts[edge].verb != PART_OF, edge[1] not in concepts))
        if facts[inner[0]].verb == PART_OF:
            first, *rest = find_cycle(inner)
            cycle = [facts[edge] for edge in (first, *reversed(rest))]
            raise conflict(chains.worded(cycle), "would make a word a part of itself")


def refuse_links(knowledge: KnowledgeBase, concepts: Iterable[int]) -> None:
    """Raise if a link is both stated and denied. Call it after storing facts on `concepts`."""
    links, chains, concepts = knowledge.links, Chains(knowledge), {*knowledge.all_meant(concepts)}
    for concept in concepts:
        for one, metaconcept, other in links.said_both_ways(concept):
            raise conflict([Link(chains.name(one), metaconcept, chains.name(other), holds) for holds in (True, False)])
    if not links.any_part_denied():
        return
    kinds = partial(knowledge.facts.below, relation=Relation.KIND_OF)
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
        if _exclusion_of_unrelated(Chains(knowledge), concept, other):
            yield other, True


def withdraw_denials(knowledge: KnowledgeBase) -> list[str]:
    """Once a dax is a kind of toma, no example of a dax is a counter-example of a toma. Says what it withdrew."""
    withdrawn = []
    for shown, denied, row in knowledge.examples.doubly_shown():
        if knowledge.meant(denied) in map(knowledge.meant, knowledge.hierarchy.lineage(shown)):
            knowledge.examples.withdraw_denial(row)
            kind, hypernym = map(knowledge.name, (shown, denied))
            withdrawn.append(f'an example of "{kind}" is no longer a counter-example of "{hypernym}"')
    return withdrawn


@contextmanager
def keeping_denials(knowledge: KnowledgeBase) -> Iterator[None]:
    """Raise if the block withdraws a counter-example, as a merge may not. Callers hold a savepoint."""
    before = knowledge.examples.doubly_shown()
    yield
    left = {row for *_, row in knowledge.examples.doubly_shown()}
    for shown, denied, row in before:
        if row not in left:
            kind, hypernym = map(knowledge.name, (shown, denied))
            raise Conflict(f'Here an example of "{kind}" is a counter-example of "{hypernym}".')
