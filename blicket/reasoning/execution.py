"""Running programs on scenes in batches, which gives answers with their traces."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from blicket.answers.answer import Answer
from blicket.answers.presumptions import Describer, Presumptions
from blicket.answers.tracing import Trace, traces
from blicket.engine import backends
from blicket.engine.compiler import compile_tape
from blicket.engine.given import fact_relation, fact_scores
from blicket.engine.lowering import relations_needed
from blicket.engine.scene import FactScene, PictureScene, Scene
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.programs import Program, steps
from blicket.ontology.graphs import NOUN_ATTRIBUTES
from blicket.reasoning.grounding import Grounding
from blicket.reasoning.ruled_scenes import vocabulary_of, words_of

BATCH = 256  # every object of a batch is scored under all of its words, so a batch must not grow without end
NONE_OF_THEM = 0.03  # the probability of a hypernym, below which none of its kinds is the answer

Question = tuple[Program, Scene]


def answer_all(questions: Sequence[Question], new_grounding: Callable[[], Grounding]) -> list[Answer | BlicketError]:
    """A program that gives a set is taken as a description: its answer is the number of the one object."""
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, (_, scene) in enumerate(questions):
        words = vocabulary_of(scene) if isinstance(scene, FactScene) else None
        groups[words].append(index)

    outcomes: dict[int, Answer | BlicketError] = {}
    for vocabulary, group in groups.items():
        for start in range(0, len(group), BATCH):
            batch = {index: questions[index] for index in group[start : start + BATCH]}
            outcomes |= _answer_batch(batch, new_grounding() if vocabulary is None else None)
    return [outcomes[index] for index in range(len(questions))]


def _answer_batch(batch: dict[int, Question], grounding: Grounding | None) -> dict[int, Answer | BlicketError]:
    """The scenes are all pictures, which `grounding` scores, or all facts in the same words."""
    outcomes: dict[int, Answer | BlicketError] = {}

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
    drop_failing(lambda program, scene: _check_runs(program, scene, words))
    if batch:
        outcomes.update(zip(batch, _run([*batch.values()], words, grounding), strict=True))
    return outcomes


def _check_runs(program: Program, scene: Scene, words: Words) -> None:
    """Raises beforehand what would otherwise stop the whole batch."""
    for relation in relations_needed(program, words):
        if isinstance(scene, FactScene):
            fact_relation(scene, relation)


def _run(questions: Sequence[Question], words: Words, grounding: Grounding | None) -> list[Answer]:
    numbers = {scene: number for number, scene in enumerate(dict.fromkeys(scene for _, scene in questions))}
    facts = [scene for scene in numbers if isinstance(scene, FactScene)]
    pictures = [scene for scene in numbers if isinstance(scene, PictureScene)]
    programs = [program for program, _ in questions]
    tape = compile_tape(programs, words, [*map(len, numbers)], [numbers[scene] for _, scene in questions])
    scores = grounding.scores(tape, pictures) if grounding else fact_scores(tape, facts)
    registers = backends.run(tape, World.given(*scores)).cpu()
    attributes = grounding.attributes if grounding else facts[0].vocabulary.attributes
    describe = Describer(lambda word: bool({*attributes(word)} - NOUN_ATTRIBUTES))
    runs = zip(questions, traces(tape, registers), strict=True)
    answers = [_conclude(*question, trace, describe) for question, trace in runs]
    if not grounding:
        return answers
    rests_on = cache(grounding.rests_on)
    for program, answer in zip(programs, answers, strict=True):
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


def _conclude(program: Program, scene: Scene, trace: Trace, describe: Describer) -> Answer:
    *before, last = trace.steps
    value, probability, reason = trace.value, trace.probability, None
    if failure := Presumptions(trace, describe).failed(program):
        value, (reason, probability) = None, failure
        last = replace(last, value=None, probability=probability)
    return Answer(
        value, probability, program, (*before, last), scene.boxes if isinstance(scene, PictureScene) else (), reason
    )
