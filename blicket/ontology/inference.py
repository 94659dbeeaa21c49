"""Answering a question about two words from the stated facts and definitions, with the facts that prove it.

The world is open: a no needs a proof as a yes does, and the lack of a fact proves nothing.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.programs import METACONCEPTS
from blicket.grammar.statements import Link
from blicket.grammar.vocabulary import Role
from blicket.ontology.chains import BY_DEFINITION, PART_OF, VALUE_OF, Chains, Fact
from blicket.ontology.descriptions import is_phrase
from blicket.ontology.exclusions import Exclusions
from blicket.ontology.knowledge import KnowledgeBase

FROM_THE_SCENE = ("the scene lists its attributes and their values",)


class Finding(NamedTuple):
    """An answer from the facts. Its `value` is None if they leave the question open."""

    value: bool | None
    facts: tuple[str, ...]
    """The facts that it follows from, or else a sentence that says which fact is missing."""

    @property
    def firm(self) -> bool:
        """If not, a prediction may replace it."""
        return self.value is not None


def _unsettled(reason: str) -> Finding:
    return Finding(None, (reason,))


class StatedFacts:
    """Inference over the facts, for use within one transaction.

    `kinds` maps a scene's own attributes to their values. If it holds both words of a question, it takes precedence.
    """

    def __init__(self, knowledge: KnowledgeBase, kinds: Mapping[str, Sequence[str]]) -> None:
        self._knowledge, self._kinds, self.chains = knowledge, kinds, Chains(knowledge)
        self._exclusions = Exclusions(knowledge, self.chains)
        self._values = {value for values in kinds.values() for value in values}

    def verify(self, first: str, second: str, metaconcept: str) -> Finding:
        if metaconcept not in METACONCEPTS:
            return self._user_metaconcept(first, second, metaconcept)
        if first == second:
            concept = self.concept(first)
            labels = dict.fromkeys([first] if concept is None else self._knowledge.labels_of(concept))
            names = " and ".join(f'"{label}"' for label in labels)
            return Finding(metaconcept in ("synonym", "same_kind"), (f"one concept is named {names}",))
        checks = self._synonym, self._same_kind, self._hypernym, self._meronym
        return checks[METACONCEPTS.index(metaconcept)](first, second)

    def concept(self, name: str) -> int | None:
        """None for a relation, or a word that only the scene has."""
        words = self._knowledge.matches(name, inflect=False)
        return self._knowledge.concept(words[0].name) if len(words) == 1 else None

    def implication(self, name: str, other: str) -> tuple[str, ...]:
        """The facts that prove that every `name` is an `other`. Empty if there is no proof."""
        concept, target = self.concept(name), self.concept(other)
        if concept is None or target is None:
            return ()
        chains, above = self.chains, self.chains.hypernyms(concept)
        if target in above:
            return chains.worded(above.chain(target))
        meant = self._knowledge.meant(target)
        if meant in above:
            return chains.worded([*above.chain(meant), *chains.synonyms(target)])
        if not is_phrase(self._knowledge, meant):  # what fits a description need not be what is described
            return ()
        words = [word for word, fact in chains.parents(meant) if fact.verb == BY_DEFINITION]
        if not all(word in above for word in words):
            return ()
        used = [*(fact for word in words for fact in above.chain(word)), *chains.synonyms(target)]
        return *chains.worded(used), f'"{chains.name(meant)}" means {self._knowledge.definition(meant)}'

    def exclusion(self, name: str, other: str, or_a_kind: bool = False) -> tuple[str, ...]:
        """The facts that prove that nothing is both. Empty if there is no proof."""
        concept, target = self.concept(name), self.concept(other)
        if concept is None or target is None:
            return ()
        return self.chains.worded(self.chains.exclusion(concept, target, or_a_kind))

    def attributes(self, name: str) -> set[int]:
        """The named attributes of which the word is a value."""
        return {word for word in self._properties(name) if self._knowledge.role(word) is Role.ATTRIBUTE}

    def _synonym(self, first: str, second: str) -> Finding:
        """Labels of one concept have one main name, so only a definition or an ontology makes two names synonyms."""
        if {first, second} <= self._values:
            return Finding(False, FROM_THE_SCENE)
        one_way, back = self.implication(first, second), self.implication(second, first)
        if one_way or back:
            return Finding(bool(one_way and back), (*dict.fromkeys(one_way + back),))
        if facts := self._difference(first, second) or self._difference(second, first):
            return Finding(False, facts)
        for part, whole in ((first, second), (second, first)):
            if facts := self._part_facts(part, whole):
                return Finding(False, facts)
        return _unsettled(f'no fact says whether "{first}" is a synonym of "{second}"')

    def _hypernym(self, hypernym: str, name: str) -> Finding:
        if {hypernym, name} <= {*self._kinds, *self._values}:
            return Finding(name in self._kinds.get(hypernym, ()), FROM_THE_SCENE)
        if facts := self.implication(name, hypernym) or self._value_facts(name, hypernym):
            return Finding(True, facts)
        if facts := self.implication(hypernym, name) or self._difference(name, hypernym):
            return Finding(False, facts)
        concept, target = self._meant(name), self._meant(hypernym)
        for exclusion in (self._exclusions.by_parts, self._exclusions.by_thesaurus):
            if concept and target and (facts := exclusion(concept, target)):
                return Finding(False, facts)
        return _unsettled(f'no fact says whether "{name}" is a kind of "{hypernym}"')

    def _difference(self, name: str, other: str) -> tuple[str, ...]:
        """The facts, if any, that prove that `name` is no kind or synonym of `other`."""
        concept, target = self._meant(name), self._meant(other)
        if concept is None or target is None:
            return ()
        if facts := self.exclusion(name, other) or self._value_facts(other, name):
            return facts
        if self._knowledge.role(target) is Role.ATTRIBUTE:  # a word describes one property
            if self._knowledge.role(concept) is Role.ATTRIBUTE:
                return (f'"{name}" and "{other}" are two attributes, each with its own values',)
            return self.chains.worded(_chain_to_attribute(self._properties(name)))
        if (properties := self._same_kind(name, other)).value is False:
            return properties.facts
        return self._exclusions.against(concept, target)

    def _same_kind(self, first: str, second: str) -> Finding:
        if {first, second} <= self._values:
            return Finding(any({first, second} <= {*values} for values in self._kinds.values()), FROM_THE_SCENE)
        ours, theirs = self._properties(first), self._properties(second)
        if shared := [ours[word] + theirs[word] for word in ours if word in theirs]:
            return Finding(True, min(map(self.chains.worded, shared), key=len))
        our_chain, their_chain = _chain_to_attribute(ours), _chain_to_attribute(theirs)
        if our_chain and their_chain:  # a property that has no name may be either
            return Finding(False, self.chains.worded(our_chain + their_chain))
        if (synonyms := self.implication(first, second)) and self.implication(second, first):
            return Finding(True, synonyms)
        return _unsettled(f'no fact says which property "{second if our_chain else first}" describes')

    def _meronym(self, part: str, whole: str) -> Finding:
        chains, inner, outer = self.chains, self._meant(part), self.concept(whole)
        if inner is not None and outer is not None:
            if (True, inner) in (had := chains.parts(outer)):
                return Finding(True, chains.worded(had.chain((True, inner))))
            above, denials = chains.hypernyms(inner), chains.denials(outer)
            for denied in filter(denials.__contains__, above):
                return Finding(False, chains.worded(denials[denied] + above.chain(denied)))
        if facts := self._part_facts(whole, part):
            return Finding(False, facts)
        return _unsettled(f'no fact says whether "{part}" is a part of "{whole}"')

    def _part_facts(self, part: str, whole: str) -> tuple[str, ...]:
        """The facts, if any, that give the whole this very part. A kind of it is not enough: a train has a vehicle."""
        inner, outer = self._meant(part), self._meant(whole)
        if inner is None or outer is None or (True, inner) not in (had := self.chains.parts(outer)):
            return ()
        chain = had.chain((True, inner))
        return self.chains.worded(chain) if chain[-1].verb == PART_OF else ()

    def _user_metaconcept(self, first: str, second: str, metaconcept: str) -> Finding:
        links, one, other = self._knowledge.links, self._meant(first), self._meant(second)
        ones, others = (set() if word is None else {*self.chains.equivalence_class(word)} for word in (one, other))
        said = {(a, b): bool(holds) for a, b, holds in links.examples(metaconcept) if a in ones and b in others}
        if said:
            holds = next((holds for pair, holds in said.items() if pair == (one, other)), said[min(said)])
            return Finding(holds, (str(Link(first, metaconcept, second, holds)),))
        if metaconcept not in (known := dict.fromkeys([*METACONCEPTS, *links.metaconcepts()])):
            raise BlicketError(
                f'There is no metaconcept "{metaconcept}". There are: {", ".join(known)}. To add one, teach examples.'
            )
        return _unsettled(f"no fact says whether {Link(first, metaconcept, second)}")

    def _value_facts(self, name: str, attribute: str) -> tuple[str, ...]:
        """The facts, if any, that make it a value of the attribute, or of one that an ontology put under that word."""
        if (target := self.concept(attribute)) is None:
            return ()
        for word, chain in self._properties(name).items():
            if self._knowledge.role(word) is Role.ATTRIBUTE and target in (above := self.chains.hypernyms(word)):
                return self.chains.worded(chain + above.chain(target))
        return ()

    def _properties(self, name: str) -> dict[int, list[Fact]]:
        if (concept := self.concept(name)) is None:
            return {}
        walk = self.chains.properties(concept)
        return {word: walk.chain((True, word)) for found, word in walk if found}

    def _meant(self, name: str) -> int | None:
        concept = self.concept(name)
        return None if concept is None else self._knowledge.meant(concept)


def _chain_to_attribute(properties: Mapping[int, list[Fact]]) -> list[Fact]:
    """The shortest chain that ends at a named attribute. Empty if none does."""
    return min((chain for chain in properties.values() if chain[-1].verb == VALUE_OF), key=len, default=[])
