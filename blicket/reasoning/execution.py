"""Running programs on scenes in batches, which gives answers with their traces."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import cast

import numpy as np

from blicket.answers.answer import Answer
from blicket.answers.presumptions import Describer, NeedsDistribution, Presumptions
from blicket.answers.tracing import asked_steps, traces
from blicket.engine import running
from blicket.engine.compiler import compile_tape
from blicket.engine.given import fact_relation, fact_scores, stated_facts
from blicket.engine.lowering import relations_needed
from blicket.engine.result import Result
from blicket.engine.scene import FactScene, PictureScene, Scene
from blicket.engine.sharing import ENTANGLED, INDEPENDENT, OFF_TAPE
from blicket.engine.tape import Tape
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError, attempt
from blicket.grammar.programs import Program, steps
from blicket.ontology.graphs import NOUN_ATTRIBUTES
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.ruled_scenes import vocabulary_of, words_of

BATCH = 256  # every object of a batch is scored under all of its words, so a batch must not grow without end
NONE_OF_THEM = 0.03  # the probability of a hypernym, below which none of its kinds is the answer

Question = tuple[Program, Scene]
Outcome = Answer | BlicketError


def answer_all(questions: Sequence[Question], new_grounding: Callable[[], Grounding]) -> list[Outcome]:
    """A program that gives a set is taken as a description: its answer is the number of the one object."""
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, (_, scene) in enumerate(questions):
        groups[_company(scene) if isinstance(scene, FactScene) else None].append(index)

    outcomes: dict[int, Outcome] = {}
    for vocabulary, group in groups.items():
        for start in range(0, len(group), BATCH):
            batch = {index: questions[index] for index in group[start : start + BATCH]}
            outcomes |= _answer_batch(batch, new_grounding() if vocabulary is None else None)
    return [outcomes[index] for index in range(len(questions))]


def _company(scene: FactScene) -> Hashable:
    """Equal for scenes that can share a batch. How uncertain values are read is settled for a whole batch."""
    return scene if scene.has_doubts else vocabulary_of(scene)


def _answer_batch(batch: dict[int, Question], grounding: Grounding | None) -> dict[int, Outcome]:
    """The scenes are all pictures, which `grounding` scores, or all facts in the same words."""
    outcomes: dict[int, Outcome] = {}

    def drop_failing(check: Callable[[Program, Scene], None]) -> None:
        for index, question in [*batch.items()]:
            try:
                check(*question)
            except BlicketError as error:
                outcomes[index] = error
                del batch[index]

    if grounding:
        drop_failing(lambda program, _: grounding.include(program))
        words = grounding.words()
    else:
        scene = next(scene for _, scene in batch.values() if isinstance(scene, FactScene))
        words = words_of(scene)
    relations = cache(lambda program: relations_needed(program, words))
    drop_failing(lambda program, scene: _check_has(scene, relations(program)))
    if batch:
        outcomes.update(zip(batch, _run_or_split([*batch.values()], words, grounding), strict=True))
    return outcomes


def _check_has(scene: Scene, relations: Sequence[str]) -> None:
    """Raises beforehand what would otherwise stop the whole batch."""
    for relation in relations:
        if isinstance(scene, FactScene):
            fact_relation(scene, relation)


def _run_or_split(questions: Sequence[Question], words: Words, grounding: Grounding | None) -> list[Outcome]:
    """Some faults show only in the run, as in a user's operation. They must not stop the other questions."""
    answers = attempt(_run, questions, words, grounding)
    if not isinstance(answers, BlicketError):
        return [*answers]
    if len(questions) == 1:
        return [answers]
    halves = questions[: len(questions) // 2], questions[len(questions) // 2 :]
    return [outcome for half in halves for outcome in _run_or_split(half, words, grounding)]


class _Batch:
    """Some questions' scenes, scored once. It has the questions' `traces`, and runs further programs in their words."""

    def __init__(self, questions: Sequence[Question], words: Words, grounding: Grounding | None) -> None:
        self._words = words
        self._numbers = {scene: k for k, scene in enumerate(dict.fromkeys(scene for _, scene in questions))}
        facts = [scene for scene in self._numbers if isinstance(scene, FactScene)]
        # On certain facts any tape is exact. Uncertain ones may be shared in ways that the compiler does not see.
        least = ENTANGLED if grounding else INDEPENDENT if facts[0].has_doubts else OFF_TAPE
        tape = self._compiled(questions)
        if apart := {*np.flatnonzero(tape.sharing >= least).tolist()}:
            parts = ((part, questions[k][1]) for k in sorted(apart) for part in asked_steps(questions[k][0]))
            asked = {*questions}
            tape = self._compiled([*questions, *(part for part in dict.fromkeys(parts) if part not in asked)])
        if grounding:
            self._world, self._stated = grounding.facts(tape, cast("list[PictureScene]", [*self._numbers]))
        else:
            self._world = World.given(*fact_scores(tape, facts))
            self._stated = stated_facts(tape, facts, self._world.concepts)
        self.traces = traces(tape, self._result(tape), len(questions), apart)

    def run(self, questions: Sequence[Question]) -> Result:
        return self._result(self._compiled(questions))

    def _compiled(self, questions: Sequence[Question]) -> Tape:
        programs, scenes = [program for program, _ in questions], [self._numbers[scene] for _, scene in questions]
        return compile_tape(programs, self._words, [*map(len, self._numbers)], scenes, keep_sets=True)

    def _result(self, tape: Tape) -> Result:
        return running.answer(tape, self._world, self._stated, keep_sets=True)


def _run(questions: Sequence[Question], words: Words, grounding: Grounding | None) -> list[Answer]:
    attributes = grounding.attributes if grounding else cast(FactScene, questions[0][1]).vocabulary.attributes
    describe = Describer(lambda word: bool({*attributes(word)} - NOUN_ATTRIBUTES))
    answers = _checked(questions, _Batch(questions, words, grounding), describe)
    if not grounding:
        return answers
    rests_on = cache(grounding.rests_on)
    for (program, _), answer in zip(questions, answers, strict=True):
        named = [step.concept for step in steps(program) if step.concept]
        named += [answer.value] if isinstance(answer.value, str) and grounding.is_value(answer.value) else []
        answer.rests_on.update({word: rests_on(word) for word in named})
    return [_unless_none(answer, *question, grounding) for answer, question in zip(answers, questions, strict=True)]


def _unless_none(answer: Answer, program: Program, scene: Scene, grounding: Grounding) -> Answer:
    """The engine always picks one of the kinds, so "What animal is this?" would name one for a teapot."""
    if not (program.traits.gives_noun and program.word and answer.value and isinstance(scene, PictureScene)):
        return answer
    *before, last = answer.trace
    chance = grounding.chance(program.word, scene, int(np.argmax(before[-1].objects or ())))
    if chance >= NONE_OF_THEM:
        return answer
    trace = *before, replace(last, value=None, probability=1 - chance)
    return replace(answer, value=None, probability=1 - chance, trace=trace, reason=f"it is no {program.word}")


def _checked(questions: Sequence[Question], batch: _Batch, describe: Describer) -> list[Answer]:
    """Most presumptions plainly hold. The sizes of sets that the others need are asked for in rounds."""
    checks = [Presumptions(trace, describe, {}) for trace in batch.traces]
    answers, waiting = dict[int, Answer](), [*range(len(questions))]
    while waiting:
        wanted: dict[int, Program] = {}
        for number in waiting:
            try:
                answers[number] = _conclude(questions[number], checks[number])
            except NeedsDistribution as needed:
                (wanted[number],) = needed.args
        if waiting := [*wanted]:
            result = batch.run([(program, questions[number][1]) for number, program in wanted.items()])
            approximations = result.approximations()
            for place, (number, program) in enumerate(wanted.items()):
                trace, _, distributions = checks[number]
                distributions[program] = result.distribution(place).clamp(max=1).tolist()
                if place in approximations and not trace.approximation:
                    trace.approximation = f"In checking what it presumes: {approximations[place]}"
    return [answers[number] for number in range(len(questions))]


def _conclude(question: Question, presumptions: Presumptions) -> Answer:
    (program, scene), trace = question, presumptions.trace
    boxes = scene.boxes if isinstance(scene, PictureScene) else ()
    answer = Answer(trace.value, trace.probability, program, (*trace.steps,), boxes, approximation=trace.approximation)
    if not (failed := presumptions.failed(program)):
        return answer
    part, (reason, probability) = failed
    own = *trace.steps[:-1], replace(trace.steps[-1], value=None, probability=probability)
    place = trace.parts.index(part)
    return replace(answer, value=None, probability=probability, trace=own, reason=reason, failed_step=place)
