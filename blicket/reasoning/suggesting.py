"""Where a word belongs, and which stated facts the pictures contradict. It lives within one transaction."""

import math

import numpy as np

from blicket.answers.answer import Doubt, Suggestion, Suggestions
from blicket.errors import BlicketError
from blicket.grammar.vocabulary import Role
from blicket.models.parts import is_assembled
from blicket.ontology.chains import KIND_OF, SAME_KIND, VALUE_OF, Fact
from blicket.ontology.facts import Relation
from blicket.ontology.inference import StatedFacts
from blicket.reasoning.predicting import Predictor
from blicket.reasoning.state import State

NEAREST = 24  # words, among which and above which the candidates are
MOST_SUGGESTIONS = 5  # of each sort
LEAST_CHANCE = 0.01  # of a suggestion
DOUBTFUL = 0.005  # a stated fact whose unprompted chance is less is listed
REPEATED = 0.5  # what is left of a parent's worth once its hypernym or its kind is suggested

QUOTES = '"“”'
VERBS = {Relation.KIND_OF: KIND_OF, Relation.VALUE_OF: VALUE_OF, Relation.SAME_KIND: SAME_KIND}
UNTRAINED_OPERATORS = dict.fromkeys(("hypernym", "same_kind", "synonym"), 1.0)


def suggest(state: State, name: str | None) -> Suggestions:
    """A user's own parts have no trained operators. Likeness ranks their suggestions, but answers no question."""
    with state.knowledge.transaction():
        predictor = state.predictor()
        if is_assembled(state.settings):
            state.check_parts()
            predictor = Predictor(state.knowledge, state.model, UNTRAINED_OPERATORS)
        adviser = Adviser(state, predictor)
        return adviser.doubts() if name is None else adviser.place(name)


class Adviser:
    def __init__(self, state: State, predictor: Predictor) -> None:
        if "hypernym" not in predictor.operators:
            raise BlicketError(
                "This knowledge base's model has no metaconcept operators, so it makes no suggestions. A new "
                "knowledge base of a bundled model has them."
            )
        self._state, knowledge = state, state.knowledge
        self._knowledge, self._predictor, self._stated = knowledge, predictor, StatedFacts(knowledge, {})
        self._chains, self._properties = self._stated.chains, {*knowledge.facts.properties()}

    def place(self, name: str) -> Suggestions:
        """Only what the facts leave open is suggested."""
        word = self._knowledge.meant(self._knowledge.concept(self._knowledge.require(name, Role.CONCEPT)))
        if not self._predictor.seen_as(word):
            if word in self._knowledge.functions():
                raise BlicketError(
                    f'"{self._chains.name(word)}" is computed by a function, so it has no examples to suggest from. '
                    'To place it, teach what it "is a kind of".'
                )
            raise BlicketError(f'No "{self._chains.name(word)}" has been seen yet. Teach it from a picture.')
        nearest, detected = self._nearest(word), self._detected(word)
        candidates = dict.fromkeys([*detected, *self._above([*detected, *nearest])])
        parents = self._parents(word, [p for p in candidates if self._is_open(p, word, "hypernym")])
        siblings = self._chances(word, "same_kind", [other for other in nearest if self._may_be_sibling(word, other)])
        twins = self._chances(word, "synonym", [other for other in nearest if self._is_open(word, other, "synonym")])
        return Suggestions(
            _best(parents),
            _best([self._suggestion(other, p, self._sibling_lesson(word, other)) for other, p in siblings.items()]),
            _best([self._suggestion(other, p, self._synonym_lesson(word, other)) for other, p in twins.items()]),
        )

    def doubts(self) -> Suggestions:
        """A model's facts about its own words are left alone."""
        seen = {*self._predictor.evidence.owners.tolist()}
        facts = [fact for fact in self._knowledge.facts.added_about_embedded() if fact[0] in seen]
        doubts = filter(None, (self._doubt(*fact) for fact in facts))
        return Suggestions(contradicted=tuple(sorted(doubts, key=lambda doubt: doubt.probability)))

    def _doubt(self, word: int, relation: Relation, other: int) -> Doubt | None:
        """A genus that has no other species is judged by its family."""
        metaconcept = "same_kind" if relation is Relation.SAME_KIND else "hypernym"
        if metaconcept not in self._predictor.operators or self._knowledge.meant(other) != other:
            return None
        above = self._chains.hypernyms(other)
        judged = [*above] if relation is Relation.KIND_OF else [other]
        chances = self._predictor.chances(word, metaconcept, judged, alone=True)
        chances = {name: self._predictor.unprompted(chance, metaconcept) for name, chance in chances.items()}
        if not (unlikely := [hypernym for hypernym, chance in chances.items() if chance < DOUBTFUL]):
            return None
        facts = self._chains.worded([Fact(word, VERBS[relation], other), *above.chain(unlikely[-1])])
        candidates = [parent for parent in self._above(self._nearest(word, alone=True)) if parent not in judged]
        instead = _best(self._parents(word, candidates, alone=True))
        return Doubt("; ".join(facts), chances[unlikely[-1]], next(iter(instead), None))

    def _nearest(self, word: int, alone: bool = False) -> list[int]:
        likeness = self._predictor.likeness(word, alone)
        rows = np.argsort(-likeness)[: np.isfinite(likeness).sum()]
        return [*dict.fromkeys(self._predictor.evidence.owners[rows].tolist())][:NEAREST]

    def _above(self, words: list[int]) -> list[int]:
        """Their hypernyms and their attributes, but no synonyms of those."""
        hypernyms = (hypernym for word in words for hypernym in [*self._chains.hypernyms(word)][1:])
        properties = (other for word in words for _, other in self._chains.properties(word))
        attributes = (other for other in properties if self._knowledge.role(other) is Role.ATTRIBUTE)
        return [*dict.fromkeys(map(self._knowledge.meant, [*hypernyms, *attributes]))]

    def _parents(self, word: int, candidates: list[int], alone: bool = False) -> list[Suggestion]:
        """By how much each would tell. That it is a bird is likeliest, but its family says more."""
        evidence = self._predictor.evidence
        chances = self._predictor.chances(word, "hypernym", candidates, alone)
        others = ~evidence.under(word)

        def worth(parent: int) -> float:
            chance = self._predictor.unprompted(chances[parent], "hypernym")
            if self._knowledge.role(parent) is Role.ATTRIBUTE:  # one with few values tells no more than another
                return chance
            return chance * math.log((others.sum() + 1) / (evidence.under(parent) & others).sum())

        worths, ranked = {parent: worth(parent) for parent in chances}, list[int]()
        above = {parent: {*self._chains.hypernyms(parent)} for parent in chances}
        while worths and len(ranked) < MOST_SUGGESTIONS:
            ranked.append(best := max(worths, key=worths.__getitem__))
            del worths[best]
            worths = {p: own * (REPEATED if p in above[best] or best in above[p] else 1) for p, own in worths.items()}
        return [self._suggestion(parent, chances[parent], self._parent_lesson(word, parent)) for parent in ranked]

    def _detected(self, word: int) -> list[int]:
        """The detector's classes that hold of its examples. Likeness to a class that has only a name may miss them."""
        classes = self._knowledge.embeddings.pretrained(self._state.settings.get("classes", ())) - {word}
        return [other for other, fit in self._predictor.fits(word, sorted(classes)).items() if fit > 0]

    def _chances(self, word: int, metaconcept: str, others: list[int]) -> dict[int, float]:
        """As `ask` gives them, the likeliest first."""
        predictions = {other: self._predictor.verify(word, other, metaconcept) for other in others}
        chances = {other: prediction[0] for other, prediction in predictions.items() if prediction}
        return dict(sorted(chances.items(), key=lambda item: -item[1]))

    def _is_open(self, first: int, second: int, metaconcept: str) -> bool:
        """Whether it is for the pictures to judge."""
        if not self._predictor.may_judge(first, second, metaconcept):
            return False
        return not self._stated.verify(self._chains.name(first), self._chains.name(second), metaconcept).firm

    def _may_be_sibling(self, word: int, other: int) -> bool:
        if other in self._properties:
            return self._is_open(word, other, "same_kind")
        return any(self._is_open(parent, word, "hypernym") for parent in self._first_parent(other))

    def _first_parent(self, word: int) -> list[int]:
        return self._knowledge.facts.above(word, Relation.KIND_OF)[:1]

    def _suggestion(self, other: int, chance: float, lesson: str) -> Suggestion:
        return Suggestion(self._chains.name(other), chance, lesson)

    def _parent_lesson(self, word: int, parent: int) -> str:
        is_attribute = self._knowledge.role(parent) is Role.ATTRIBUTE
        return f"{self._quoted(word)} is a {'kind of ' * (not is_attribute)}{self._quoted(parent)}."

    def _sibling_lesson(self, word: int, other: int) -> str:
        if other in self._properties:
            return f"{self._quoted(word)} and {self._quoted(other)} describe the same property."
        return self._parent_lesson(word, *self._first_parent(other))

    def _synonym_lesson(self, word: int, other: int) -> str:
        return f"{self._quoted(word)} is a synonym of {self._quoted(other)}."

    def _quoted(self, word: int) -> str:
        """A name that has quotes of its own would end the quotation, and go on as a sentence."""
        name = self._chains.name(word)
        return f'"{self._knowledge.iri(word) if any(mark in name for mark in QUOTES) else name}"'


def _best(suggestions: list[Suggestion]) -> tuple[Suggestion, ...]:
    return (*[one for one in suggestions if one.probability >= LEAST_CHANCE][:MOST_SUGGESTIONS],)
