"""Proofs that one word is no kind of another, other than by declared disjointness. Use within one transaction.

Standing on two branches proves nothing, since a bird may be a pet. Only some branches exclude each other.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from blicket.ontology.chains import KIND_OF, PART_OF, VALUE_OF, Chains, Fact
from blicket.ontology.facts import Relation
from blicket.ontology.knowledge import KnowledgeBase

KINDS_TRIED = 16  # how many of a word's kinds are searched for one that rules a hypernym out

# The codes of nomenclature give each rank from the order down to the subfamily an ending of its own.
RANKED_NAME = re.compile(r"[A-Z][a-z]{2,}?(iformes|ales|oidea|oideae|idae|aceae|inae)")


class Exclusions:
    def __init__(self, knowledge: KnowledgeBase, chains: Chains) -> None:
        self._knowledge, self._chains = knowledge, chains

    def against(self, concept: int, other: int) -> tuple[str, ...]:
        """The facts, if any, by which some `concept` is no `other`. One of its kinds is enough to show that."""
        kinds = self._knowledge.facts.below(concept, Relation.KIND_OF, KINDS_TRIED)
        for word in (concept, *kinds):
            link = () if word == concept else self._chains.worded([Fact(word, KIND_OF, concept)])
            if other not in self._chains.hypernyms(word):
                for facts in self._proofs(word, other):
                    return *link, *facts
        return ()

    def by_parts(self, concept: int, other: int) -> tuple[str, ...]:
        """The facts, if any, by which one has a part that the other lacks."""
        for having, lacking in ((concept, other), (other, concept)):
            for part, facts in self._chains.denials(lacking).items():
                if (True, part) in (had := self._chains.parts(having)):
                    return self._chains.worded(had.chain((True, part)) + facts)
        return ()

    def by_thesaurus(self, concept: int, other: int) -> tuple[str, ...]:
        """The facts, if any, by which a thesaurus has it under `other` as a part, and as a kind of nothing.

        A thesaurus says of each link which of the two it is, so there the lack of a kind is a statement.
        """
        chains = self._chains
        if chains.parents(concept) or not self._knowledge.is_in_thesaurus(concept):
            return ()
        for whole in self._knowledge.links.wholes(concept):
            if self._knowledge.is_in_thesaurus(whole) and other in (above := chains.hypernyms(whole)):
                facts = chains.worded([Fact(concept, PART_OF, whole), *above.chain(other)])
                return *facts, f'the thesaurus has "{chains.name(concept)}" as a part, and not as a kind'
        return ()

    def _proofs(self, concept: int, other: int) -> Iterator[tuple[str, ...]]:
        if facts := self._chains.exclusion(concept, other):
            yield self._chains.worded(facts)
        yield from self._by_branches(concept, other)
        yield from self._by_examples(concept, other)

    def _by_branches(self, concept: int, other: int) -> Iterator[tuple[str, ...]]:
        """The two stand under siblings that exclude each other."""
        chains = self._chains
        ours, theirs = chains.hypernyms(concept), chains.hypernyms(other)
        their_links = [link for word in theirs if word not in ours for link in self._links(word)]
        for one in (link for word in ours if word not in theirs for link in self._links(word)):
            for two in (link for link in their_links if link[1:] == one[1:]):
                if why := self._why_exclusive(one, two):
                    facts = chains.worded([*ours.chain(one.subject), one, *theirs.chain(two.subject), two])
                    yield *facts, f'"{chains.name(one.subject)}" and "{chains.name(two.subject)}" are {why}'

    def _links(self, word: int) -> list[Fact]:
        relations = (Relation.KIND_OF, KIND_OF), (Relation.VALUE_OF, VALUE_OF)
        return [
            Fact(word, verb, up) for relation, verb in relations for up in self._knowledge.facts.above(word, relation)
        ]

    def _why_exclusive(self, one: Fact, two: Fact) -> str | None:
        """Why the subjects of two links to one parent have nothing in common, if that is known."""
        knowledge, siblings = self._knowledge, (one.subject, two.subject)
        if one.verb == VALUE_OF:
            are_own = all(knowledge.is_bundled(word) and knowledge.meant(word) == word for word in siblings)
            return "values of which the model gives an object one" if are_own and self._has_one_value_each else None
        sources = knowledge.hierarchy.sources
        if not sources(one.subject, one.other) & sources(two.subject, two.other):
            return None
        first, second = map(self._rank, siblings)
        # Genera and species have no ending, and are told by the family above them.
        is_ranked = first or any(map(self._rank, self._chains.hypernyms(one.other)))
        return "two taxa of one rank" if is_ranked and first == second else None

    def _rank(self, word: int) -> str | None:
        names = map(RANKED_NAME.fullmatch, self._knowledge.labels_of(word))
        return next((name[1] for name in names if name), None)

    @cached_property
    def _has_one_value_each(self) -> bool:
        """As on a table. A photograph may show what is both a road and a street, or both gray and silver."""
        return "attributes" in self._knowledge.model.settings()

    def _by_examples(self, concept: int, other: int) -> Iterator[tuple[str, ...]]:
        chains, theirs = self._chains, self._chains.hypernyms(other)
        for shown, denied, _ in self._knowledge.examples.doubly_shown():
            if shown == concept and denied in theirs:
                fact = f'an example of "{chains.name(shown)}" is a counter-example of "{chains.name(denied)}"'
                yield fact, *chains.worded(theirs.chain(denied))
