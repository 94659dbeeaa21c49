"""Programs on scenes to answers with their traces."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from blicket.answer import Answer, Step
from blicket.engine import backends
from blicket.engine.given import fact_scores
from blicket.engine.result import Result, set_probabilities
from blicket.engine.scene import FactScene, PictureScene, Scene
from blicket.engine.tape import compile_tape
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.programs import SIGNATURES, Program, Type, steps
from blicket.grounding import Grounding

BATCH = 256  # every object of a batch is scored under all of its words, so a batch must not grow without end

Question = tuple[Program, Scene]


def answer_all(questions: Sequence[Question], new_grounding: Callable[[], Grounding]) -> list[Answer | BlicketError]:
    """A program that gives a set is taken as a description: its answer is the number of the one object."""
    groups: defaultdict[Hashable, list[int]] = defaultdict(list)
    for index, (_, scene) in enumerate(questions):
        words = (scene.concepts, *scene.kinds.items(), *scene.relations) if isinstance(scene, FactScene) else None
        groups[words].append(index)

    outcomes: dict[int, Answer | BlicketError] = {}
    for vocabulary, group in groups.items():
        for start in range(0, len(group), BATCH):
            grounding, batch = new_grounding() if vocabulary is None else None, []
            for index in group[start : start + BATCH]:
                try:
                    if grounding:
                        grounding.include(questions[index][0])
                    batch.append(index)
                except BlicketError as error:
                    outcomes[index] = error
            if batch:
                outcomes.update(zip(batch, _run([questions[index] for index in batch], grounding), strict=True))
    return [outcomes[index] for index in range(len(questions))]


def _run(questions: Sequence[Question], grounding: Grounding | None) -> list[Answer]:
    """The scenes are all pictures, which `grounding` scores, or all facts in the same words."""
    numbers = {scene: number for number, scene in enumerate(dict.fromkeys(scene for _, scene in questions))}
    facts = [scene for scene in numbers if isinstance(scene, FactScene)]
    pictures = [scene for scene in numbers if isinstance(scene, PictureScene)]
    words = grounding.words() if grounding else Words(facts[0].concepts, facts[0].kinds, facts[0].relations)
    programs = [program for program, _ in questions]
    tape = compile_tape(programs, words, [*map(len, numbers)], [numbers[scene] for _, scene in questions])
    scores = grounding.scores(tape, pictures) if grounding else fact_scores(tape, facts)
    registers = backends.run(tape, World.given(*scores)).cpu()

    result, answers = Result(tape, registers), []
    for index, (value, probability) in enumerate(zip(result.values(), result.probabilities().tolist(), strict=True)):
        program, scene = questions[index]
        parts = list(steps(program))
        sets = set_probabilities(tape, registers.numpy(), index)
        members = [tuple(members.tolist()) for members in sets] + [None]
        trace = tuple(Step(part.operation, part.word, objects) for part, objects in zip(parts, members, strict=False))
        reason = None
        if failure := _failed_presumption(program, dict(zip(map(id, parts), sets, strict=False))):
            value, (reason, probability) = None, failure
        boxes = scene.boxes if isinstance(scene, PictureScene) else ()
        answers.append(Answer(value, probability, program, trace, boxes, reason))
    return answers


def _failed_presumption(program: Program, sets: dict[int, np.ndarray]) -> tuple[str, float] | None:
    """The first "the" that fits no object or several: why, and how probably. `sets` goes by the parts' ids."""
    referents = [part for step in steps(program) if SIGNATURES[step.operation].singular for part in step.inputs]
    for referent in referents + [program] * (program.type is Type.OBJECTS):
        members = sets[id(referent)].astype(float)
        none, likely = float(np.prod(1 - members)), int((members > 0.5).sum())
        if none >= 0.5:
            return f"there is no {_describe(referent)}", none
        if likely == 0:
            return f"no one object is clearly the {_describe(referent)}", 1 - float(members.max())
        if likely > 1:
            one = sum(member * np.prod(np.delete(1 - members, i)) for i, member in enumerate(members))
            return f"there is more than one {_describe(referent)}", float(1 - none - one)
    return None


def _describe(objects: Program) -> str:
    """A set as a noun phrase: "red cube left of the sphere"."""
    words: list[str] = []
    while objects.operation == "Filter":
        words.insert(0, objects.word or "")
        objects = objects.inputs[0]
    noun, inputs = " ".join(words) or "object", [_describe(part) for part in objects.inputs]
    match objects.operation:
        case "Relate":
            preposition = {"left": "left of", "right": "right of", "front": "in front of"}.get(
                objects.word or "", objects.word
            )
            return f"{noun} {preposition} the {inputs[0]}"
        case "AERelate":
            return f"{noun} of the same {objects.word} as the {inputs[0]}"
        case "Intersection" | "Union":
            return (
                f"{noun} that is {(' and ' if objects.operation == 'Intersection' else ' or ').join(inputs)}".replace(
                    " object ", " "
                )
            )
    return noun
