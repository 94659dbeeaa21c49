"""Answering a question about two words from the stated facts and definitions, with the facts that prove it."""

from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple

from blicket.errors import BlicketError
from blicket.grammar.operations import Logic
from blicket.grammar.programs import METACONCEPTS, SCENE, Program, sole_word, steps
from blicket.grammar.statements import KindOf, Link
from blicket.grammar.vocabulary import Role
from blicket.ontology.chains import KIND_OF, VALUE_OF, Chains, Fact
from blicket.ontology.definitions import definitions_alone, expand
from blicket.ontology.knowledge import KnowledgeBase, Relation

FROM_THE_SCENE = ("the scene lists its attributes and their values",)
KINDS_TRIED = 16  # how many of a word's kinds are searched for one that rules a hypernym out


class Finding(NamedTuple):
    """An answer from the facts. Its `value` is None if they leave the question open."""

    value: bool | None
    facts: tuple[str, ...]
    """The facts that it follows from, or else a sentence that says which fact is missing."""
    firm: bool = True
    """False if it rests only on the absence of a fact. A prediction may then replace it."""


def _unsettled(reason: str, value: bool | None = None) -> Finding:
    return Finding(value, (reason,), firm=False)


class StatedFacts:
    """Inference over the facts, for use within one transaction.

    `kinds` maps a scene's own attributes to their values. If it holds both words of a question, it takes precedence.
    """

    def __init__(self, knowledge: KnowledgeBase, kinds: Mapping[str, Sequence[str]]) -> None:
        self._knowledge, self._kinds, self.chains = knowledge, kinds, Chains(knowledge)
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
        if not self._knowledge.is_defined(target):
            return ()
        objects, implied = self._expanded(target), {chains.name(word): word for word in above}
        if not _must_contain(objects, implied.keys()):
            return ()
        used = [fact for step in steps(objects) if step.word in implied for fact in above.chain(implied[step.word])]
        if sole_word(objects):
            return chains.worded([*used, *chains.synonyms(target)])
        return *chains.worded(used), f'"{other}" means {objects}'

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
        if facts := self.exclusion(first, second):
            return Finding(False, facts)
        if (properties := self._same_kind(first, second)).value is False:
            return properties
        reason = f'no fact makes "{first}" a synonym of "{second}"'
        return Finding(False, (reason,), firm=self._are_given(first, second))

    def _hypernym(self, hypernym: str, name: str) -> Finding:
        if {hypernym, name} <= {*self._kinds, *self._values}:
            return Finding(name in self._kinds.get(hypernym, ()), FROM_THE_SCENE)
        if facts := self.implication(name, hypernym) or self._value_facts(name, hypernym):
            return Finding(True, facts)
        if facts := self.exclusion(name, hypernym):
            return Finding(False, facts)
        for word in (hypernym, name):
            if not self._is_in_hierarchy(word):
                return _unsettled(f'the facts do not settle where "{word}" stands among the kinds')
        if facts := self.implication(hypernym, name) or self._value_facts(hypernym, name):
            return Finding(False, facts)
        lacking = f'no fact makes "{name}" a kind of "{hypernym}"'
        facts = self._other_branch(name, hypernym) or self._kind_on_other_branch(name, hypernym)
        return Finding(False, (*facts, lacking), firm=bool(facts) or self._are_given(name, hypernym))

    def _same_kind(self, first: str, second: str) -> Finding:
        if {first, second} <= self._values:
            return Finding(any({first, second} <= {*values} for values in self._kinds.values()), FROM_THE_SCENE)
        ours, theirs = self._properties(first), self._properties(second)
        if shared := [ours[word] + theirs[word] for word in ours if word in theirs]:
            return Finding(True, min(map(self.chains.worded, shared), key=len))
        if ours and theirs:
            return Finding(False, self.chains.worded(_chain_to_attribute(ours) + _chain_to_attribute(theirs)))
        if (synonyms := self.implication(first, second)) and self.implication(second, first):
            return Finding(True, synonyms)
        lacking = second if ours else first
        reason = f'no fact says which property "{lacking}" describes'
        return Finding(None, (reason,), firm=self._are_given(lacking))  # a model's own nouns describe no property

    def _meronym(self, part: str, whole: str) -> Finding:
        chains, inner, outer = self.chains, self._meant(part), self.concept(whole)
        if inner is not None and outer is not None:
            if (True, inner) in (had := chains.parts(outer)):
                return Finding(True, chains.worded(had.chain((True, inner))))
            above, denials = chains.hypernyms(inner), chains.denials(outer)
            for denied in filter(denials.__contains__, above):
                return Finding(False, chains.worded(denials[denied] + above.chain(denied)))
            if (True, outer) in (had := chains.parts(inner)):
                return Finding(False, chains.worded(had.chain((True, outer))))
        return _unsettled(f'no fact says whether "{part}" is a part of "{whole}"')

    def _user_metaconcept(self, first: str, second: str, metaconcept: str) -> Finding:
        links, one, other = self._knowledge.links, self._meant(first), self._meant(second)
        ones, others = ([] if word is None else [word, *self.chains.equivalents(word)] for word in (one, other))
        said = (links.stated(subject, metaconcept, target) for subject in ones for target in others)
        if (holds := next((holds for holds in said if holds is not None), None)) is not None:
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

    def _other_branch(self, name: str, hypernym: str) -> tuple[str, ...]:
        """The facts that put the word on another branch than `hypernym`, or under another attribute.

        Being an ancestor of `hypernym` does not count.
        """
        concept, target = self._meant(name), self._meant(hypernym)
        if concept is None or target is None:
            return ()
        if self._knowledge.role(target) is Role.ATTRIBUTE:
            return self.chains.worded(_chain_to_attribute(self._properties(name)))
        if (properties := self._same_kind(name, hypernym)).value is not None:
            return properties.facts
        theirs = self.chains.hypernyms(target)
        for parent in (parent for parent, fact in self.chains.parents(concept) if fact.verb == KIND_OF):
            ours = self.chains.hypernyms(parent)
            for common_ancestor in () if parent in theirs else filter(theirs.__contains__, ours):
                return self.chains.worded(
                    [Fact(concept, KIND_OF, parent), *ours.chain(common_ancestor), *theirs.chain(common_ancestor)]
                )
        return ()

    def _kind_on_other_branch(self, name: str, hypernym: str) -> tuple[str, ...]:
        """The same by way of one of its kinds: songbirds are not warblers if vireos are songbirds but not warblers."""
        if (concept := self._meant(name)) is None:
            return ()
        for kind in self._knowledge.below(concept, Relation.KIND_OF, KINDS_TRIED):
            own = self.chains.name(kind)
            if not self.implication(own, hypernym) and (facts := self._other_branch(own, hypernym)):
                return str(KindOf(own, name)), *facts
        return ()

    def _are_given(self, *names: str) -> bool:
        """Whether all came from a model or an ontology. Those are assumed complete, so a missing fact means no."""
        concepts: Iterable[int | None] = map(self._meant, names)
        return all(concept is not None and self._knowledge.is_given(concept) for concept in concepts)

    def _is_in_hierarchy(self, name: str) -> bool:
        concept = self.concept(name)
        if concept is None:
            return False
        if self._knowledge.is_defined(concept):  # `implication` is complete only for a conjunction of words
            objects = self._expanded(concept)
            if word := sole_word(objects):
                return self._is_in_hierarchy(word)
            return all(step.traits.logic in (Logic.EVERYTHING, Logic.FILTER) for step in steps(objects))
        above, below, words = self._knowledge.above, self._knowledge.below, [concept, *self.chains.equivalents(concept)]
        return any(above(word, relation) or below(word, relation, most=1) for word in words for relation in Relation)

    def _expanded(self, concept: int) -> Program:
        objects = Program("Filter", (SCENE,), self._knowledge.name(concept))
        return expand(objects, definitions_alone(self._knowledge))

    def _meant(self, name: str) -> int | None:
        concept = self.concept(name)
        return None if concept is None else self._knowledge.meant(concept)


def _chain_to_attribute(properties: Mapping[int, list[Fact]]) -> list[Fact]:
    """A chain that ends at an attribute, if any does."""
    return min(properties.values(), key=lambda chain: chain[-1].verb != VALUE_OF, default=[])


def _must_contain(objects: Program, concepts: Set[str]) -> bool:
    """Whether a thing of which these concepts hold must be among the objects."""
    parts = [_must_contain(part, concepts) for part in objects.inputs]
    match objects.traits.logic:
        case Logic.FILTER:
            return parts[0] and objects.word in concepts
        case Logic.EVERYTHING | Logic.AND:
            return all(parts)
        case Logic.OR:
            return any(parts)
    return False
