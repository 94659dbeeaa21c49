"""What the stated facts and definitions say of two words."""

from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from blicket.grammar.programs import SCENE, Program, steps
from blicket.grammar.vocabulary import Role
from blicket.ontology.definitions import definitions_alone, expand
from blicket.ontology.graphs import Neighbourhoods, reachable
from blicket.ontology.knowledge import KnowledgeBase, Relation


class Unknown(NamedTuple):
    reason: str


class StatedFacts:
    """A scene's `kinds` go first where they hold both words. It lives within one transaction."""

    def __init__(self, knowledge: KnowledgeBase, kinds: Mapping[str, Sequence[str]]) -> None:
        self._knowledge, self._kinds = knowledge, kinds
        self._values = {value for values in kinds.values() for value in values}
        self._neighbourhoods = Neighbourhoods(knowledge)

    def verify(self, first: str, second: str, metaconcept: str) -> bool | Unknown:
        """What does not follow is false only where both words have facts of that sort."""
        if metaconcept == "meronym":
            return Unknown("the knowledge base holds no facts about parts")
        if first == second:
            return metaconcept != "hypernym"
        judge = {"synonym": self._synonym, "hypernym": self._hypernym, "same_kind": self._same_kind}[metaconcept]
        return judge(first, second)

    def _synonym(self, first: str, second: str) -> bool:
        """Labels of one concept have one main name, so only a definition can make two names mean the same."""
        return not {first, second} <= self._values and self._implies(first, second) and self._implies(second, first)

    def _hypernym(self, hypernym: str, name: str) -> bool | Unknown:
        if {hypernym, name} <= {*self._kinds, *self._values}:
            return name in self._kinds.get(hypernym, ())
        if self._implies(name, hypernym) or self._has_value(hypernym, name):
            return True
        for word in (hypernym, name):
            if not self._is_placed(word):
                return Unknown(f'the facts do not settle where "{word}" stands among the kinds')
        return False

    def _same_kind(self, first: str, second: str) -> bool | Unknown:
        if {first, second} <= self._values:
            return any(first in values and second in values for values in self._kinds.values())
        for word in (first, second):
            if not self._described(word):
                return Unknown(f'no fact says which property "{word}" describes')
        return not self._described(first).isdisjoint(self._described(second))

    def _implies(self, name: str, other: str) -> bool:
        """Whether whatever is the one is the other."""
        concept, target = self._concept(name), self._concept(other)
        if concept is None or target is None:
            return False
        implied = reachable([concept], self._parents)
        return target in implied or _takes_in(self._written_out(target), {*map(self._knowledge.name, implied)})

    def _parents(self, concept: int) -> list[int]:
        """The stated ones, and those that its definition demands."""
        demanded = _demanded(self._knowledge.definition(concept) or SCENE)
        return [*self._knowledge.above(concept, Relation.KIND_OF), *map(self._knowledge.concept, demanded)]

    def _has_value(self, attribute: str, name: str) -> bool:
        concept = self._concept(attribute)
        return (
            concept is not None and self._knowledge.role(concept) is Role.ATTRIBUTE and concept in self._described(name)
        )

    def _described(self, name: str) -> set[int]:
        concept = self._concept(name)
        return set() if concept is None else self._neighbourhoods.described(concept)

    def _is_placed(self, name: str) -> bool:
        concept = self._concept(name)
        if concept is None:
            return False
        if self._knowledge.is_defined(concept):  # `_implies` may miss what follows from anything but a list of words
            return all(step.operation in ("Scene", "Filter") for step in steps(self._written_out(concept)))
        sides = self._knowledge.above, self._knowledge.below
        return any(side(concept, relation) for side in sides for relation in Relation)

    def _written_out(self, concept: int) -> Program:
        objects = Program("Filter", (SCENE,), self._knowledge.name(concept))
        return expand(objects, definitions_alone(self._knowledge))

    def _concept(self, name: str) -> int | None:
        """None for a relation, or a word that only the scene has."""
        words = self._knowledge.matches(name, inflect=False)
        return self._knowledge.concept(words[0].name) if len(words) == 1 else None


def _demanded(objects: Program) -> set[str]:
    """Concepts that hold of all these objects."""
    parts = [*map(_demanded, objects.inputs)]
    match objects.operation:
        case "Filter":
            return {objects.word or "", *parts[0]}
        case "Intersection":
            return parts[0] | parts[1]
        case "Union":
            return parts[0] & parts[1]
        case "Exclude" | "Extreme":
            return parts[0]
    return set()


def _takes_in(objects: Program, concepts: Set[str]) -> bool:
    """Whether a thing of which these concepts hold must be among the objects."""
    parts = [_takes_in(part, concepts) for part in objects.inputs]
    match objects.operation:
        case "Filter":
            return parts[0] and objects.word in concepts
        case "Scene" | "Intersection":
            return all(parts)
        case "Union":
            return any(parts)
    return False
