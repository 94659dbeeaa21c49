"""A question's way: parse it, expand its definitions, see its picture, run it, and record the answer's explanation."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from blicket.answers.answer import Answer, Reading, Tuning
from blicket.common.devices import check_device
from blicket.common.lazy import lazy_imports
from blicket.errors import BlicketError, NoTabletop, attempt
from blicket.grammar.meanings import SEVERAL_KINDS
from blicket.grammar.operations import Type
from blicket.grammar.programs import Program
from blicket.grammar.questions import sounds_asked
from blicket.grammar.vocabulary import Vocabulary
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.vocabularies import SceneVocabulary
from blicket.reasoning.gathering import Answered, attach_explanations
from blicket.reasoning.state import State, as_facts

with lazy_imports(__name__):
    from blicket.reasoning import execution, firings, listing, referents, ruled_scenes, tuning, word_questions

if TYPE_CHECKING:
    from blicket.engine.scene import PictureScene, Scene
    from blicket.perception.pictures import Picture
    from blicket.reasoning.predicting import Predictor

    Pair = tuple[str | Program, Picture | Scene | None]
    Task = execution.Question | Answer | BlicketError
    Scenes = dict[Hashable, Scene]
    """By each picture's path or id, so the caller must keep the pictures alive."""
    Lookup = Callable[[str | os.PathLike[str]], PictureScene | None]
    """Gives a file's scene, if it need not be seen."""

READ_AT_ONCE = 256  # questions, in one transaction


def parse(state: State, text: str, picture: Picture | Scene | None) -> Reading:
    """Read the text as a lesson or, failing that, as a question."""
    has_picture = picture is not None
    with _vocabulary(state, picture) as vocabulary:
        lesson = None if sounds_asked(text) else attempt(state.parser.lesson, text, state.vocabulary(), has_picture)
        if isinstance(lesson, tuple):
            return lesson[1]
        (reading,) = state.parser.questions([(text, vocabulary, has_picture or None)])
    if isinstance(reading, BlicketError):
        raise lesson or reading
    if lesson and text.rstrip().endswith(".") and reading.program and reading.program.type is Type.TRUTH:
        raise lesson  # as `teach` would, where reading it as a yes-or-no question would hide why
    return reading


def ask_all(state: State, pairs: Sequence[Pair], indexed: Lookup | None = None) -> list[Answer | BlicketError]:
    """Each pair's answer, or the error that it caused."""
    knowledge = state.knowledge
    with knowledge.transaction():
        revision = knowledge.database.revision()
    scenes: Scenes = {}
    readings, tasks = _prepare(state, pairs, scenes, indexed)
    # Seeing is slow and holds no lock, so the words and even the model may have changed meanwhile.
    with knowledge.transaction():
        if knowledge.database.revision() != revision:
            encoder = state.settings.get("features")
            scenes = {key: scene for key, scene in scenes.items() if getattr(scene, "encoder", None) == encoder}
            readings, tasks = _prepare(state, pairs, scenes, indexed)
        tasks = _narrowed(state, tasks)
        answers = iter(_run(state, [task for task in tasks if isinstance(task, tuple)]))
        outcomes, answered, has_rules = [], [], knowledge.rules.any()
        for pair, reading, task in zip(pairs, readings, tasks, strict=True):
            outcome, scene = (next(answers), task[1]) if isinstance(task, tuple) else (task, None)
            if isinstance(outcome, Answer) and isinstance(reading, Reading) and reading.program:
                outcome = _with_confidence(outcome, reading)
                if has_rules and scene is not None:
                    outcome = _with_firings(state, outcome, scene)
                answered.append(Answered(*pair, reading.program, scene, outcome))
            outcomes.append(outcome)
        attach_explanations(knowledge, answered, state.model)
    return outcomes


def ask_many(state: State, pairs: Iterable[Pair], indexed: Lookup | None = None) -> list[Answer]:
    """As `ask_all`, but an error, or an item that is no pair, gives an answer with no value."""
    items = [(item, isinstance(item, tuple | list) and len(item) == 2) for item in pairs]
    outcomes = iter(ask_all(state, [item for item, is_pair in items if is_pair], indexed))
    answers = []
    for _, is_pair in items:
        outcome = next(outcomes) if is_pair else BlicketError("Each item must be a pair: (question, picture).")
        answers.append(Answer(None, 0.0, reason=str(outcome)) if isinstance(outcome, BlicketError) else outcome)
    return answers


def tune_parser(
    state: State, answered: Iterable[tuple[str, bool | int | str, Picture | Scene | None]], out: Path, seed: int
) -> Tuning:
    check_device(state.parts.device)  # or a wrong device would be reported once for each question
    tuner = tuning.ParserTuner(partial(_vocabulary, state), partial(ask_many, state), partial(_scene, state, {}))
    return tuner.tune_copy(state.parser.network, answered, out, seed)


def _prepare(
    state: State, pairs: Sequence[Pair], scenes: Scenes, indexed: Lookup | None
) -> tuple[list[Reading | BlicketError], list[Task]]:
    """Each pair's reading, and its task: a program with its scene, or the outcome if there is nothing to run."""
    readings: list[Reading | BlicketError] = []
    programs: list[Program | Answer | BlicketError] = []
    for start in range(0, len(pairs), READ_AT_ONCE):
        with state.knowledge.transaction():
            questions, pictures = zip(*pairs[start : start + READ_AT_ONCE], strict=True)
            vocabularies = [state.vocabulary(picture) for picture in pictures]
            has_pictures = (picture is not None for picture in pictures)
            readings += state.parser.questions([*zip(questions, vocabularies, has_pictures, strict=True)])
            resolve = partial(attempt, _resolve, state, cache(state.predictor))
            programs += map(resolve, readings[start:], vocabularies, pictures)

    def with_scene(program: Program, picture: Picture | Scene | None) -> execution.Question:
        return program, _scene(state, scenes, picture, indexed)

    return readings, [
        attempt(with_scene, program, picture) if isinstance(program, Program) else program
        for program, (_, picture) in zip(programs, pairs, strict=True)
    ]


def _resolve(
    state: State,
    predictor: Callable[[], Predictor],
    reading: Reading | BlicketError,
    vocabulary: Vocabulary,
    picture: Picture | Scene | None,
) -> Program | Answer:
    """The program with its definitions expanded or, for a question about words, the answer."""
    if isinstance(reading, BlicketError):
        raise reading
    assert reading.program
    if word_questions.is_about_words(reading.program):
        facts = as_facts(picture)
        kinds = {} if facts is None else facts.kinds
        return word_questions.WordQuestions(state.knowledge, predictor(), kinds).answer(reading.program)
    meaning = vocabulary.meaning if isinstance(vocabulary, SceneVocabulary) else meanings(state.knowledge)
    return expand(reading.program, meaning)


def _scene(state: State, scenes: Scenes, picture: Picture | Scene | None, indexed: Lookup | None = None) -> Scene:
    if picture is None:
        raise BlicketError("This question is about objects, so it needs a picture.")
    key = picture if isinstance(picture, str | Path) else id(picture)
    if key not in scenes:
        file = picture if isinstance(picture, str | os.PathLike) else None
        known = indexed(file) if indexed and file else as_facts(picture)
        try:
            scenes[key] = state.scene_of(picture) if known is None else known
        except NoTabletop:
            raise NoTabletop(file) from None
    return scenes[key]


def _narrowed(state: State, tasks: Sequence[Task]) -> list[Task]:
    """A picture gains the spare regions that its question's words claim, and a scene of facts the rules it needs."""
    shared, rules = cache(state.new_grounding), cache(lambda: ruled_scenes.SceneRules(state.knowledge))

    def narrowed(program: Program, scene: Scene) -> execution.Question:
        if (facts := as_facts(scene)) is not None:
            return program, rules().scene_for(program, facts)
        picture = cast("PictureScene", scene)
        return program, shared().narrowed(program, picture) if picture.spare else picture

    return [attempt(narrowed, *task) if isinstance(task, tuple) else task for task in tasks]


def _run(state: State, questions: Sequence[execution.Question]) -> list[Answer | BlicketError]:
    if not questions:
        return []  # without importing torch
    run = partial(execution.answer_all, new_grounding=state.new_grounding)
    settled = partial(referents.answer_settled, run=run, model=state.model)
    return listing.answer_listing(questions, settled, lambda noun: state.vocabulary().kinds(noun) >= SEVERAL_KINDS)


def _with_firings(state: State, answer: Answer, scene: Scene) -> Answer:
    if isinstance(scene, ruled_scenes.RuledScene):
        return firings.with_firings(answer, scene.needs, scene.rules, scene.likeliest_world())
    if as_facts(scene) is not None or not (answer.program and len(scene)):
        return answer
    grounding = state.new_grounding()
    if not (heads := grounding.book.heads_in(answer.program)):
        return answer
    grounding.include(answer.program)
    needs, world = grounding.book.needs(heads), grounding.likeliest_world(cast("PictureScene", scene))
    return firings.with_firings(answer, needs, grounding.rules(needs), world)


def _with_confidence(answer: Answer, reading: Reading) -> Answer:
    confidence = reading.confidence
    probability = answer.probability * confidence
    return replace(answer, probability=probability, parser=reading.parser, confidence=confidence, notes=reading.notes)


@contextmanager
def _vocabulary(state: State, picture: Picture | Scene | None) -> Iterator[Vocabulary]:
    with state.knowledge.transaction():
        yield state.vocabulary(picture)
