"""Breadth-first searches over stated facts, which keep the chain of facts to each word. Use within one transaction."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from typing import Generic, NamedTuple, TypeVar

from blicket.grammar.operations import Logic
from blicket.grammar.programs import SCENE, Program, sole_word
from blicket.grammar.vocabulary import Role
from blicket.ontology.graphs import Neighbourhoods
from blicket.ontology.knowledge import KnowledgeBase, Relation

Node = TypeVar("Node", bound=Hashable)

KIND_OF, SYNONYM_OF, BY_DEFINITION = "is a kind of", "is a synonym of", "is by definition a kind of"
VALUE_OF, SAME_KIND = "is a value of", "describes the same property as"
PART_OF, NO_PART_OF = "is a part of", "is not a part of"
EQUIVALENT, DISJOINT = "is equivalent to", "is disjoint with"


class Fact(NamedTuple):
    subject: int
    verb: str
    other: int


class Walk(Generic[Node]):
    """Breadth first, so that each chain is a shortest one."""

    def __init__(self, start: Node, step: Callable[[Node], Iterable[tuple[Node, Fact]]]) -> None:
        self._came: dict[Node, tuple[Node, Fact] | None] = {start: None}
        waiting = deque([start])
        while waiting:
            for node, fact in step(last := waiting.popleft()):
                if node not in self._came:
                    self._came[node] = last, fact
                    waiting.append(node)

    def __contains__(self, node: object) -> bool:
        return node in self._came

    def __iter__(self) -> Iterator[Node]:
        return iter(self._came)

    def facts(self) -> list[Fact]:
        """The last of each node's chain."""
        return [came[1] for came in self._came.values() if came]

    def chain(self, node: Node) -> list[Fact]:
        facts = []
        while came := self._came[node]:
            node = came[0]
            facts.append(came[1])
        return facts[::-1]


class Chains:
    """In a walk over (flag, concept), the flag marks the concepts that the walk is after."""

    def __init__(self, knowledge: KnowledgeBase) -> None:
        self._knowledge, self.name = knowledge, cache(knowledge.name)
        self.parents, self.equivalents = cache(self._find_parents), cache(self._find_equivalents)

    def worded(self, facts: Iterable[Fact]) -> tuple[str, ...]:
        return tuple(f"{self._quoted(one)} {verb} {self._quoted(other)}" for one, verb, other in dict.fromkeys(facts))

    def hypernyms(self, concept: int) -> Walk[int]:
        return Walk(concept, self.parents)

    def synonyms(self, concept: int) -> list[Fact]:
        """The way to the word that it stands for."""
        return Walk(concept, lambda node: (step for step in self.parents(node) if step[1].verb == SYNONYM_OF)).facts()

    def kinds(self, concept: int) -> list[Fact]:
        """For each kind or value of it, the fact that makes it one. A synonym or an equivalent is no further kind."""
        knowledge, defined = self._knowledge, defaultdict(list)
        if knowledge.role(concept) is Role.CONCEPT:  # "small red cube" is no colour
            for word in knowledge.defined():
                for parent, fact in self.parents(word):
                    defined[parent].append(fact)
        synonyms = {word for word in knowledge.defined() if knowledge.meant(word) != word}

        same = {concept, *self.equivalents(concept)}

        def step(word: int) -> list[tuple[int, Fact]]:
            facts = [Fact(kind, KIND_OF, word) for kind in knowledge.below(word, Relation.KIND_OF)] + defined[word]
            if knowledge.below(word, Relation.VALUE_OF, most=1):
                facts += [Fact(value, VALUE_OF, word) for value in sorted(Neighbourhoods(knowledge).values(word))]
            facts += [Fact(other, EQUIVALENT, word) for other in self.equivalents(word)]
            return [(fact.subject, fact) for fact in facts]

        return [
            fact for fact in Walk(concept, step).facts() if fact.subject not in synonyms and fact.subject not in same
        ]

    def exclusion(self, concept: int, other: int, or_a_kind: bool = False) -> list[Fact]:
        """The facts, if any, by which nothing is both. With `or_a_kind`, a kind of the concept may stand for it."""
        knowledge, theirs = self._knowledge, self.hypernyms(other)
        if not (excluded := knowledge.alignments.disjoint(theirs)):
            return []

        def step(node: tuple[bool, int]) -> Iterator[tuple[tuple[bool, int], Fact]]:
            rising, word = node
            for parent, fact in self.parents(word):
                yield (rising or fact.verb not in (EQUIVALENT, SYNONYM_OF), parent), fact
            for kind in () if rising else knowledge.below(word, Relation.KIND_OF):
                yield (False, kind), Fact(kind, KIND_OF, word)

        ours = Walk((not or_a_kind, concept), step)
        chains = (
            [*ours.chain((rising, one)), Fact(one, DISJOINT, its), *theirs.chain(its)]
            for its, one in excluded
            for rising in (False, True)
            if (rising, one) in ours
        )
        return min(chains, key=len, default=[])

    def properties(self, concept: int) -> Walk[tuple[bool, int]]:
        """To what stands for the properties that it describes: attributes and, for unnamed ones, the other values."""
        above, below = self._knowledge.above, self._knowledge.below

        def step(node: tuple[bool, int]) -> Iterator[tuple[tuple[bool, int], Fact]]:
            found, word = node
            yield from (((True, other), Fact(word, VALUE_OF, other)) for other in above(word, Relation.VALUE_OF))
            yield from (((True, other), Fact(word, SAME_KIND, other)) for other in above(word, Relation.SAME_KIND))
            yield from (((True, other), Fact(other, SAME_KIND, word)) for other in below(word, Relation.SAME_KIND))
            for parent, fact in () if found else self.parents(word):
                if fact.verb != BY_DEFINITION:  # "small red cube" is no colour
                    yield (False, parent), fact

        return Walk((False, concept), step)

    def parts(self, whole: int) -> Walk[tuple[bool, int]]:
        """It has its hypernyms' parts and its parts' parts. What has a red crest has a crest."""

        def step(node: tuple[bool, int]) -> Iterator[tuple[tuple[bool, int], Fact]]:
            found, word = node
            yield from (((True, part), Fact(part, PART_OF, word)) for part in self._knowledge.links.parts(word))
            yield from (((found, parent), fact) for parent, fact in self.parents(word))

        return Walk((False, whole), step)

    def denials(self, whole: int) -> dict[int, list[Fact]]:
        """The parts that it, or one of its hypernyms, was said to lack."""
        above = self.hypernyms(whole)
        return {
            part: [*above.chain(word), Fact(part, NO_PART_OF, word)]
            for word in reversed([*above])
            for part in self._knowledge.links.parts(word, holds=False)
        }

    def _quoted(self, concept: int) -> str:
        """One that shares its name goes by its IRI, which alone tells a reader nothing."""
        name = self.name(concept)
        label = self._knowledge.labels_of(concept)[0] if ":" in name else name
        return f'"{name}"' if label == name else f'"{label}" <{name}>'

    def _find_parents(self, concept: int) -> list[tuple[int, Fact]]:
        """Those that its definition implies, the stated ones, and its equivalents."""
        knowledge, definition = self._knowledge, self._knowledge.definition(concept) or SCENE
        verb = SYNONYM_OF if sole_word(definition) else BY_DEFINITION
        facts = [Fact(concept, verb, knowledge.concept(name)) for name in sorted(_implied_concepts(definition))]
        facts += [Fact(concept, KIND_OF, parent) for parent in knowledge.above(concept, Relation.KIND_OF)]
        facts += [Fact(concept, EQUIVALENT, other) for other in self.equivalents(concept)]
        return [(fact.other, fact) for fact in facts]

    def _find_equivalents(self, concept: int) -> list[int]:
        return [other for _, other in self._knowledge.alignments.equivalents([concept])]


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
