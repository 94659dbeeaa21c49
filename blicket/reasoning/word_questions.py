"""Programs about words to answers. Stated facts go first, and need no torch."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

from blicket.answers.answer import Answer
from blicket.answers.records import Step, Value
from blicket.common.garbage import collector_paused
from blicket.errors import BlicketError
from blicket.grammar.notation_lessons import metaconcept_name
from blicket.grammar.open_words import broader
from blicket.grammar.operations import Logic, Type
from blicket.grammar.programs import Program, steps
from blicket.grammar.vocabulary import Role
from blicket.ontology.inference import FROM_THE_SCENE, Finding, StatedFacts
from blicket.ontology.knowledge import KnowledgeBase
from blicket.reasoning.predicting import Predictor


class Verdict(NamedTuple):
    value: Value
    facts: tuple[str, ...]
    """For None, the first is the reason."""
    probability: float = 1.0
    predicted: bool = False

    @property
    def yes(self) -> float:
        return self.probability if self.value else 1 - self.probability


def is_about_words(program: Program) -> bool:
    return any(step.type is Type.WORD for step in steps(program))


class WordQuestions:
    """`kinds` are the attributes and values of the scene that came with a question. It lives within one transaction."""

    def __init__(self, knowledge: KnowledgeBase, predictor: Predictor, kinds: Mapping[str, Sequence[str]]) -> None:
        self._knowledge, self._predictor, self._kinds = knowledge, predictor, kinds
        self._stated = StatedFacts(knowledge, kinds)
        self._verdict: Callable[[Program], Verdict] = cache(self._judge)

    def answer(self, program: Program) -> Answer:
        if program.type is Type.WORD:
            raise BlicketError(f"{program} gives a word, which is no answer. Put it in MetaVerify.")
        if any(step.type is Type.OBJECTS for step in steps(program)):
            raise BlicketError("This question is about words and about objects at once. Ask the two apart.")
        value, facts, probability, predicted = self._verdict(program)
        trace = tuple(map(self._step, steps(program)))
        if value is None:
            return Answer(None, probability, program, trace, reason=facts[0])
        return Answer(value, probability, program, trace, source="predicted" if predicted else "stated", facts=facts)

    def _step(self, program: Program) -> Step:
        if program.type in (Type.WORD, Type.OPTION):
            return Step(program.operation, program.word, None)
        verdict = self._verdict(program)
        return Step(program.operation, program.word, None, verdict.value, verdict.probability)

    def _judge(self, program: Program) -> Verdict:
        inputs = program.inputs
        if program.type is Type.WORDS:
            return self._kinds_of(inputs[0].word or "")
        if program.traits.word is Role.METACONCEPT:
            return self._verify(inputs[0].word or "", inputs[1].word or "", metaconcept_name(program.word or ""))
        match program.traits.logic:
            case Logic.CHOICE:
                return _choice({option.word or "": self._verdict(option.inputs[0]) for option in inputs})
            case Logic.NOT:
                part = self._verdict(inputs[0])
                return part if part.value is None else part._replace(value=not part.value)
            case Logic.AND | Logic.OR:
                return _joined([*map(self._verdict, inputs)], decisive=program.traits.logic is Logic.OR)
        raise BlicketError(f"{program} gives {program.type.value}, which is no answer. Put it in Choose.")

    def _verify(self, first: str, second: str, metaconcept: str) -> Verdict:
        finding, words = self._stated.verify(first, second, metaconcept), [second]
        if not finding.firm and metaconcept == "hypernym":
            finding = self._by_lexicon(first, second) or finding
            words += self._stand_ins(first, second)
        if finding.firm:
            return Verdict(finding.value, finding.facts)
        for word in words:
            one, other = self._concept(first, metaconcept), self._concept(word, metaconcept)
            if one and other and (prediction := self._predictor.verify(one, other, metaconcept)):
                yes, evidence = prediction
                judged = [] if word == second else [f'"{second}" has not been seen, so it is judged as "{word}"']
                return Verdict(yes > 0.5, (*judged, *evidence), max(yes, 1 - yes), predicted=True)
        return Verdict(None, finding.facts)

    def _concept(self, name: str, metaconcept: str) -> int | None:
        """A word that is not stored counts too, where its name is enough to judge by."""
        concept = self._stated.concept(name)
        if concept is None and metaconcept in self._predictor.name_operators:
            return self._knowledge.open_concept(name)
        return concept

    def _by_lexicon(self, hypernym: str, name: str) -> Finding | None:
        """What the facts settle of the word's hypernyms in the lexicon."""
        for parent in self._listed_above(name):
            fact = f'the lexicon makes "{name}" a kind of "{parent}"'
            if parent == hypernym:
                return Finding(True, (fact,))
            if self._knowledge.is_known(parent) and not self._stated.implication(hypernym, parent):
                above = self._stated.verify(hypernym, parent, "hypernym")
                return above._replace(facts=(fact, *above.facts)) if above.firm else None
        return None

    def _listed_above(self, name: str) -> list[str]:
        """The lexicon's hypernyms, the nearest first, of a word with no examples and no stated hypernym."""
        knowledge = self._knowledge
        if not knowledge.open_vocabulary() or knowledge.open_names.is_users(name):
            return []
        if knowledge.is_known(name) and self._stated.chains.parents(knowledge.concept(name)):
            return []
        return [known[0].name if (known := knowledge.matches(parent)) else parent for parent in broader(name)]

    def _stand_ins(self, hypernym: str, name: str) -> list[str]:
        """The hypernyms that an unseen word is judged as, the nearest first. Those above `hypernym` tell nothing."""
        stated, concept = self._stated, self._stated.concept(name)
        above = [] if concept is None else [*map(stated.chains.name, stated.chains.hypernyms(concept))][1:]
        if concept is not None and self._knowledge.is_defined(self._knowledge.meant(concept)):
            above = [*map(stated.chains.name, stated.chains.nouns(self._knowledge.meant(concept)))]
        words = [*above, *self._listed_above(name)]
        return [*takewhile(lambda word: not stated.implication(hypernym, word), words)]

    @collector_paused()
    def _kinds_of(self, name: str) -> Verdict:
        if name in self._kinds:
            return Verdict(tuple(sorted(self._kinds[name], key=str.casefold)), FROM_THE_SCENE)
        concept, chains = self._stated.concept(name), self._stated.chains
        facts = [] if concept is None else chains.kinds(self._knowledge.meant(concept))
        return Verdict(
            tuple(sorted({chains.name(fact.subject) for fact in facts}, key=str.casefold)), chains.worded(facts)
        )


def _joined(parts: Sequence[Verdict], decisive: bool) -> Verdict:
    """Kleene's logic: an open part matters only where the others leave the answer open. Predictions are independent."""
    deciding = [part for part in parts if part.value is decisive]
    if stated := [part for part in deciding if not part.predicted]:
        return stated[0]
    if unknown := [part for part in parts if part.value is None]:
        return max(deciding, key=lambda part: part.probability, default=unknown[0])
    otherwise = math.prod(1 - part.yes if decisive else part.yes for part in parts)
    return _from(parts, decisive == (otherwise < 0.5), max(otherwise, 1 - otherwise))


def _choice(options: Mapping[str, Verdict]) -> Verdict:
    """The one that is stated, or else the likeliest, given that just one holds."""
    stated = [word for word, verdict in options.items() if verdict.value and not verdict.predicted]
    if stated[1:]:
        return Verdict(None, ("more than one of the options holds",))
    if stated:
        return options[stated[0]]._replace(value=stated[0])
    odds = {word: verdict.yes / (1 - verdict.yes + 1e-9) for word, verdict in options.items() if verdict.predicted}
    best = max(odds, key=odds.__getitem__, default=None)
    if (unknown := [verdict for verdict in options.values() if verdict.value is None]) or best is None:
        return next(iter(unknown), Verdict(None, ("none of the options holds",)))
    return _from([options[best]], best, odds[best] / sum(odds.values()))


def _from(parts: Sequence[Verdict], value: Value, probability: float) -> Verdict:
    facts = dict.fromkeys(fact for part in parts for fact in part.facts)
    return Verdict(value, (*facts,), probability, any(part.predicted for part in parts))
