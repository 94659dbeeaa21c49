"""Settling which object "the" means, where a description fits several objects, or none for sure.

Each candidate is put in its place with `Object`, and the question is run again. Among facts and on a table, the answers
must agree. In a photograph the candidates are weighed, and only equals must agree.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from blicket.answers.answer import Answer
from blicket.answers.records import LIKELY, Step
from blicket.engine.scene import PictureScene, Scene
from blicket.errors import BlicketError
from blicket.grammar import open_words
from blicket.grammar.open_phrases import tables
from blicket.grammar.operations import Logic, Size
from blicket.grammar.programs import MAX_OPERATIONS, Program, steps
from blicket.grammar.vocabulary import Role
from blicket.models.model import Model
from blicket.perception.encoders.region_features import traits_of
from blicket.perception.encoders.tiles import share

MOST_CASES = 64  # of one question
WEIGHED = 3  # candidates for one description in a photograph, unless it has more equals
EQUAL = 0.6  # a case with this share of the best one's weight is its equal
PROMINENCE = 0.5  # the power of an object's area in its weight
# Whoever asks about "the" thing has seen one. That multiplies the odds that it is there.
PRESUMED = 50.0
TRUSTED = 4.0  # likewise, the odds that the best candidate is that thing
RELATION_POWER = 1 / 3  # a learned relation is that much surer than it should be, so that many pairs do not add up
VAGUE_POWER = 1 / 2  # likewise for an adjective that is known by name
SHOWN_POWER = 3  # a word with examples is calibrated at even odds already
RELIABLE = 0.85  # the chance that a name alone is seen as it is meant
PICKED = (Size.ONE, Size.ANY_ONE)

Question = tuple[Program, Scene]
Grounds = Mapping[str, tuple[str, ...]]
Outcome = Answer | BlicketError
Run = Callable[[Sequence[Question]], list[Outcome]]


class PictureTraits(NamedTuple):
    """What a model's pictures are like."""

    sees_photographs: bool = False
    """Then some objects stand out."""
    overlooks: bool = False
    """Whether it gives many things that are there less than even odds."""


class Description(NamedTuple):
    """A set of which a program presumes a member."""

    objects: Program
    size: Size
    members: np.ndarray
    support: np.ndarray
    """For each object, the probability of the one word that fits it worst."""
    chosen: int | None
    """The object that stands in for it, if that is settled."""


def answer_settled(questions: Sequence[Question], run: Run, model: Callable[[], Model]) -> list[Outcome]:
    def picture_traits() -> PictureTraits:
        return PictureTraits(not model().fixed_relations, model().has_regions)

    outcomes = run(questions)
    inquiries = {
        place: _QuestionCases(outcome, scene, picture_traits() if isinstance(scene, PictureScene) else PictureTraits())
        for place, ((_, scene), outcome) in enumerate(zip(questions, outcomes, strict=True))
        if isinstance(outcome, Answer) and (outcome.value is None or isinstance(scene, PictureScene))
    }
    while cases := [(inquiry, case) for inquiry in inquiries.values() for case in inquiry.next_cases()]:
        for (inquiry, _), answer in zip(cases, run([(case, inquiry.scene) for inquiry, case in cases]), strict=True):
            assert isinstance(answer, Answer)  # it has no word that the question lacked
            inquiry.waiting.append(answer)
    return [inquiries[place].answer() if place in inquiries else outcome for place, outcome in enumerate(outcomes)]


class _QuestionCases:
    """One question's cases."""

    def __init__(self, first: Answer, scene: Scene, picture_traits: PictureTraits) -> None:
        self.scene, self.waiting, self._picture_traits = scene, [first], picture_traits
        self._first = first
        self._ambiguous: Answer | None = None
        """The first case with a description that fits several objects."""
        self._settled: list[Answer] = []
        self._cases = 0
        self._prominence = self._is_object = np.ones(len(scene))
        if picture_traits.sees_photographs and isinstance(scene, PictureScene):
            self._prominence = np.array([share(box, scene.size) for box in scene.boxes]) ** PROMINENCE
            if picture_traits.overlooks:  # two segments of a fence are one fence
                self._is_object = 1 - np.asarray(traits_of(scene.features).segment)

    def next_cases(self) -> list[Program]:
        cases = []
        for answer in self.waiting:
            assert answer.program
            unsettled = next((one for one in _descriptions(answer) if one.chosen is None), None)
            if unsettled is None:
                self._settled.append(self._with_option(answer))
            elif len(answer.trace) < MAX_OPERATIONS // 2:
                if (unsettled.members > LIKELY).any():
                    self._ambiguous = self._ambiguous or answer
                cases += [_pinned(answer.program, unsettled.objects, one) for one in self._candidates(unsettled)]
        self.waiting, self._cases = [], self._cases + len(cases)
        if self._cases > MOST_CASES:
            self._settled, cases = [], []
        return cases

    def answer(self) -> Answer:
        unanswered = self._ambiguous or self._first
        if not self._settled:
            return unanswered
        if not self._picture_traits.sees_photographs:
            first, *others = self._settled
            if any(other.value != first.value for other in others) or (others and first.value is None):
                return unanswered
            return min(self._settled, key=lambda answer: answer.probability)
        weights = np.array([*map(self._weight, self._settled)])
        best = self._settled[int(weights.argmax())]
        agrees = np.array([answer.value == best.value for answer in self._settled])
        rivals = (self._settled[place] for place in np.flatnonzero(~agrees & (weights >= EQUAL * weights.max())))
        if any(self._are_equals(best, rival) for rival in rivals):
            return unanswered
        if best.value is None or not self._picture_traits.overlooks or not any(_descriptions(best)):
            return best
        chances = np.array([one.members[one.chosen] for one in _descriptions(best) if one.size in PICKED])
        trust = _with_odds(chances, TRUSTED).prod() * weights[agrees].sum() / weights.sum()
        reliability = RELIABLE ** sum(grounds == ("name",) for grounds in best.rests_on.values())
        if isinstance(best.value, bool) or (best.program and _is_choice(best.program)):
            return replace(best, probability=float(0.5 + trust * reliability * (best.probability - 0.5)))
        trust **= 0.5  # a wrong object may answer alike
        return replace(best, probability=float(trust * reliability * best.probability))

    def _are_equals(self, best: Answer, rival: Answer) -> bool:
        """Whether the two cases first differ in a description that must mean one object, and clearly fits both."""
        for ours, theirs in zip(_descriptions(best), _descriptions(rival), strict=False):
            if ours.chosen != theirs.chosen:
                return ours.size is Size.ONE and bool((theirs.members * self._is_object)[theirs.chosen] > LIKELY)
        return False

    def _candidates(self, description: Description) -> list[int]:
        members = description.members
        allowed = members > LIKELY
        if not allowed.any() and self._picture_traits.overlooks:
            allowed = _with_odds(description.support, PRESUMED) > LIKELY
        if not self._picture_traits.sees_photographs:
            return [*map(int, np.flatnonzero(allowed))]
        weights = members * self._prominence * allowed
        ranked = [int(one) for one in np.argsort(-weights, kind="stable") if allowed[one]]
        equals = int(((members > LIKELY) & (weights >= EQUAL * weights.max(initial=0))).sum())
        return ranked[: {Size.ONE: max(WEIGHED, equals), Size.ANY_ONE: WEIGHED}.get(description.size, 1)]

    def _weight(self, answer: Answer) -> float:
        chosen = (one for one in _descriptions(answer) if one.size in PICKED)
        return float(np.prod([one.members[one.chosen] * self._prominence[one.chosen] for one in chosen]))

    def _with_option(self, answer: Answer) -> Answer:
        """ "Is it wet or dry?" presumes that one holds, so the likelier one is the answer."""
        assert answer.program
        if not (self._picture_traits.overlooks and _is_choice(answer.program)):
            return answer
        results = _results(answer)
        options = [results[option] for option in answer.program.inputs]
        chances = np.array([(step.probability or 0) if step.value else 1 - (step.probability or 0) for step in options])
        odds = chances.clip(1e-9, 1 - 1e-6) / (1 - chances).clip(1e-6)
        second, first = np.argsort(odds)[-2:]
        is_tie = chances[second] > LIKELY and odds[second] >= EQUAL * odds[first]
        is_vague = not any(open_words.word_class(step.word or "") == "noun" for step in options)
        support = chances[first] ** (RELATION_POWER if is_vague else 1)
        if is_tie or _with_odds(support, PRESUMED) <= LIKELY:
            return answer
        value, probability = options[first].word, float(odds[first] / (odds.sum() + 1 / PRESUMED))
        trace = *answer.trace[:-1], replace(answer.trace[-1], value=value, probability=probability)
        return replace(answer, value=value, probability=probability, trace=trace, reason=None, failed_step=None)


def _is_choice(program: Program) -> bool:
    return program.traits.logic is Logic.CHOICE


def _results(answer: Answer) -> dict[Program, Step]:
    assert answer.program
    return dict(zip(steps(answer.program), answer.trace, strict=True))


def _descriptions(answer: Answer) -> Iterator[Description]:
    """Each once, in the order of execution."""
    results, met = _results(answer), set[Program]()
    for part in results:
        for place, size in part.traits.presumes.items():
            objects = part.inputs[place]
            if size not in (*PICKED, Size.AT_LEAST_ONE) or objects in met or objects.traits.picks:
                continue
            met.add(objects)
            is_pinned = objects.operation == "Object"
            described = objects.inputs[0] if is_pinned else objects
            likely = np.flatnonzero(np.array(results[objects].objects) > LIKELY)
            is_settled = len(likely) == 1 or (len(likely) > 1 and size is Size.AT_LEAST_ONE)
            members, chosen = np.array(results[described].objects), int(likely[0]) if is_settled else None
            yield Description(objects, size, members, _support(described, results, answer.rests_on), chosen)


def _support(objects: Program, results: Mapping[Program, Step], rests_on: Grounds) -> np.ndarray:
    """Many words of a description are a little doubtful, which says less against it than one that plainly fails."""
    members, inputs = np.array(results[objects].objects), objects.inputs
    match objects.traits.logic:
        case Logic.AND:
            return np.minimum(*(_support(part, results, rests_on) for part in inputs))
        case Logic.OR:
            return np.maximum(*(_support(part, results, rests_on) for part in inputs))
        case Logic.RELATED_TO_ANY:
            anchor = max(results[inputs[0]].objects or (), default=0)
            return np.minimum(
                (members / (anchor or 1)) ** RELATION_POWER, _support(inputs[0], results, rests_on).max(initial=0)
            )
        case _ if objects.traits.subset:
            own = members / np.maximum(results[inputs[0]].objects or 0, 1e-30)
            return np.minimum(own ** _power(objects.concept, rests_on), _support(inputs[0], results, rests_on))
    return members**RELATION_POWER if objects.traits.word is Role.RELATION else members


def _power(word: str | None, rests_on: Grounds) -> float:
    if word is None or word in tables().colours:
        return 1
    if "name" not in rests_on.get(word, ()):
        return SHOWN_POWER
    return VAGUE_POWER if open_words.word_class(word) in ("adjective", "activity") else 1


def _pinned(program: Program, objects: Program, number: int) -> Program:
    """With one object in place of the set, wherever a member of it is presumed."""
    inputs = tuple(
        Program("Object", (part,), str(number))
        if part == objects and program.traits.presumes.get(place) in (*PICKED, Size.AT_LEAST_ONE)
        else _pinned(part, objects, number)
        for place, part in enumerate(program.inputs)
    )
    return Program(program.operation, inputs, program.word)


def _with_odds(chances: np.ndarray, factor: float) -> np.ndarray:
    return chances * factor / (chances * factor + 1 - chances)
