"""Breadth-first searches over stated facts, which keep the chain of facts to each word. Use within one transaction."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from blicket.common.lazy import lazy_imports
from blicket.grammar.open_words import word_class
from blicket.grammar.operations import Logic
from blicket.grammar.programs import SCENE, Program, sole_word
from blicket.grammar.vocabulary import Role
from blicket.ontology.facts import Relation
from blicket.ontology.knowledge import KnowledgeBase

with lazy_imports(__name__):
    from blicket.ontology import graphs

Node = TypeVar("Node", bound=Hashable)

KIND_OF, SYNONYM_OF, BY_DEFINITION = "is a kind of", "is a synonym of", "is by definition a kind of"
VALUE_OF, SAME_KIND = "is a value of", "describes the same property as"
PART_OF, NO_PART_OF = "is a part of", "is not a part of"
EQUIVALENT, DISJOINT = "is equivalent to", "is disjoint with"


class Fact(NamedTuple):
    subject: int
    verb: str
    other: int


class SearchTree(Generic[Node]):
    """A breadth-first search from `start`. It iterates over the nodes reached, and has a shortest chain to each."""

    def __init__(self, start: Node, step: Callable[[Node], Iterable[tuple[Node, Fact]]]) -> None:
        self._predecessors: dict[Node, tuple[Node, Fact] | None] = {start: None}
        queue = deque([start])
        while queue:
            for node, fact in step(last := queue.popleft()):
                if node not in self._predecessors:
                    self._predecessors[node] = last, fact
                    queue.append(node)

    def __contains__(self, node: object) -> bool:
        return node in self._predecessors

    def __iter__(self) -> Iterator[Node]:
        return iter(self._predecessors)

    def facts(self) -> list[Fact]:
        """For each node but the start, the fact by which it was reached."""
        return [predecessor[1] for predecessor in self._predecessors.values() if predecessor]

    def chain(self, node: Node) -> list[Fact]:
        """The facts that lead from the start to the node."""
        facts = []
        while predecessor := self._predecessors[node]:
            node = predecessor[0]
            facts.append(predecessor[1])
        return facts[::-1]


class Chains:
    """The searches that inference needs.

    Some are over nodes (flag, concept). The flag is true for the concepts that are sought, such as parts or attributes,
    and false for those that are only passed on the way.
    """

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self.name = knowledge, cache(knowledge.name)
        self.parents, self.hypernyms = cache(self._find_parents), cache(self._find_hypernyms)
        self._classes: dict[int, list[int]] = {}

    def worded(self, facts: Iterable[Fact]) -> tuple[str, ...]:
        """The facts as sentences, each once."""
        return tuple(f"{self._quoted(one)} {verb} {self._quoted(other)}" for one, verb, other in dict.fromkeys(facts))

    def equivalence_class(self, concept: int) -> list[int]:
        """The concept and all that mean the same. The first is the one that was asked about first."""
        if concept not in self._classes:
            members = self._knowledge.alignments.with_equivalents([concept])
            self._classes |= dict.fromkeys(members, members)
        return self._classes[concept]

    def synonyms(self, concept: int) -> list[Fact]:
        """The chain from a synonym to the word that it stands for."""
        return SearchTree(
            concept, lambda node: (step for step in self.parents(node) if step[1].verb == SYNONYM_OF)
        ).facts()

    def nouns(self, concept: int) -> list[int]:
        """The nouns that its description implies: "bird" of "small brown bird". An attribute's values are left out."""
        implied = [self._knowledge.meant(word) for word, fact in self.parents(concept) if fact.verb == BY_DEFINITION]
        things = [word for word in implied if not any(found for found, _ in self.properties(word))]
        return [word for word in things if word_class(self._knowledge.labels_of(word)[0]) in ("noun", None)]

    def kinds(self, concept: int) -> list[Fact]:
        """For each kind or value of the concept, the fact that makes it one. Synonyms and equivalents are left out."""
        knowledge, defined = self._knowledge, defaultdict(list)
        if knowledge.role(concept) is Role.CONCEPT:  # being defined by "red" does not make a word a colour
            for word in knowledge.defined():
                for parent, fact in self.parents(word):
                    defined[parent].append(fact)
        synonyms = {word for word in knowledge.defined() if knowledge.meant(word) != word}

        same = {*self.equivalence_class(concept)}

        def step(word: int) -> list[tuple[int, Fact]]:
            facts = [Fact(kind, KIND_OF, word) for kind in knowledge.facts.below(word, Relation.KIND_OF)] + defined[
                word
            ]
            if knowledge.facts.below(word, Relation.VALUE_OF, most=1):
                facts += [
                    Fact(value, VALUE_OF, word) for value in sorted(graphs.Neighbourhoods(knowledge).values(word))
                ]
            facts += [Fact(other, EQUIVALENT, word) for other in self._equivalents(word)]
            return [(fact.subject, fact) for fact in facts]

        return [
            fact
            for fact in SearchTree(concept, step).facts()
            if fact.subject not in synonyms and fact.subject not in same
        ]

    def exclusion(self, concept: int, other: int, or_a_kind: bool = False) -> list[Fact]:
        """The shortest proof that nothing is both, if any. With `or_a_kind`, a proof for a kind of `concept` counts."""
        knowledge, theirs = self._knowledge, self.hypernyms(other)
        if not (excluded := knowledge.alignments.disjoint(theirs)):
            return []

        def step(node: tuple[bool, int]) -> Iterator[tuple[tuple[bool, int], Fact]]:
            is_ascending, word = node
            for parent, fact in self.parents(word):
                yield (is_ascending or fact.verb not in (EQUIVALENT, SYNONYM_OF), parent), fact
            for kind in () if is_ascending else knowledge.facts.below(word, Relation.KIND_OF):
                yield (False, kind), Fact(kind, KIND_OF, word)

        ours = SearchTree((not or_a_kind, concept), step)
        chains = (
            [*ours.chain((is_ascending, one)), Fact(one, DISJOINT, its), *theirs.chain(its)]
            for its, one in excluded
            for is_ascending in (False, True)
            if (is_ascending, one) in ours
        )
        return min(chains, key=len, default=[])

    def properties(self, concept: int) -> SearchTree[tuple[bool, int]]:
        """A search for the concept's attributes. An unnamed attribute is represented by its other values."""
        above, below = self._knowledge.facts.above, self._knowledge.facts.below

        def step(node: tuple[bool, int]) -> Iterator[tuple[tuple[bool, int], Fact]]:
            found, word = node
            yield from (((True, other), Fact(word, VALUE_OF, other)) for other in above(word, Relation.VALUE_OF))
            yield from (((True, other), Fact(word, SAME_KIND, other)) for other in above(word, Relation.SAME_KIND))
            yield from (((True, other), Fact(other, SAME_KIND, word)) for other in below(word, Relation.SAME_KIND))
            for parent, fact in () if found else self.parents(word):
                if fact.verb != BY_DEFINITION:  # being defined by "red" does not make a word a colour
                    yield (False, parent), fact

        return SearchTree((False, concept), step)

    def parts(self, whole: int) -> SearchTree[tuple[bool, int]]:
        """A search for the parts of `whole`: its own, its hypernyms', and their parts and hypernyms in turn."""

        def step(node: tuple[bool, int]) -> Iterator[tuple[tuple[bool, int], Fact]]:
            found, word = node
            yield from (((True, part), Fact(part, PART_OF, word)) for part in self._knowledge.links.parts(word))
            yield from (((found, parent), fact) for parent, fact in self.parents(word))

        return SearchTree((False, whole), step)

    def denials(self, whole: int) -> dict[int, list[Fact]]:
        """The parts that it, or one of its hypernyms, was said to lack."""
        above = self.hypernyms(whole)
        return {
            part: [*above.chain(word), Fact(part, NO_PART_OF, word)]
            for word in reversed([*above])
            for part in self._knowledge.links.parts(word, holds=False)
        }

    def _quoted(self, concept: int) -> str:
        """The name in quotes. A concept whose name is ambiguous goes by its IRI, so its label is shown too."""
        name = self.name(concept)
        label = self._knowledge.labels_of(concept)[0] if ":" in name else name
        return f'"{name}"' if label == name else f'"{label}" <{name}>'

    def _find_hypernyms(self, concept: int) -> SearchTree[int]:
        return SearchTree(concept, self.parents)

    def _find_parents(self, concept: int) -> list[tuple[int, Fact]]:
        """The concepts that its definition implies, its stated hypernyms, and its equivalents."""
        knowledge, definition = self._knowledge, self._knowledge.definition(concept) or SCENE
        verb = SYNONYM_OF if sole_word(definition) else BY_DEFINITION
        facts = [Fact(concept, verb, knowledge.concept(name)) for name in sorted(_implied_concepts(definition))]
        facts += [Fact(concept, KIND_OF, parent) for parent in knowledge.facts.above(concept, Relation.KIND_OF)]
        facts += [Fact(concept, EQUIVALENT, other) for other in self._equivalents(concept)]
        return [(fact.other, fact) for fact in facts]

    def _equivalents(self, concept: int) -> list[int]:
        """Enough of them for a search to reach all: it goes by way of the class's first, and not through every pair."""
        members = self.equivalence_class(concept)
        return members[1:] if concept == members[0] else members[:1]


def _implied_concepts(objects: Program) -> set[str]:
    """Concepts that hold of all these objects."""
    parts, traits = [*map(_implied_concepts, objects.inputs)], objects.traits
    if objects.concept:
        return {objects.concept, *parts[0]}
    if traits.logic is Logic.AND:
        return parts[0] | parts[1]
    if traits.logic is Logic.OR:
        return parts[0] & parts[1]
    return parts[0] if traits.subset else set()
