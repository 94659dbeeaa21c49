"""Answers that list: `List` names each member of its set, by a question of its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from blicket.answers.answer import Answer
from blicket.answers.records import LIKELY, Item, Step
from blicket.engine.scene import PictureScene, Scene
from blicket.grammar.programs import Program
from blicket.reasoning.referents import Outcome, Question, Run


def answer_listing(questions: Sequence[Question], run: Run, has_kinds: Callable[[str], bool]) -> list[Outcome]:
    """`run` answers every question that does not list."""
    counted = [
        (Program("Count", program.inputs) if _lists(program) else program, scene) for program, scene in questions
    ]
    return [
        (_listed(outcome, scene, run, has_kinds) if _lists(program) else _with_item(outcome))
        if isinstance(outcome, Answer)
        else outcome
        for (program, scene), outcome in zip(questions, run(counted), strict=True)
    ]


def _lists(program: Program) -> bool:
    return program.operation == "List"


def _with_item(answer: Answer) -> Answer:
    """An answer that names one object tells which."""
    if not (answer.program and answer.program.traits.gives_noun and isinstance(answer.value, str)):
        return answer
    number = int(np.argmax(answer.trace[-2].objects or ()))
    box = answer.boxes[number] if answer.boxes else None
    return replace(answer, items=(Item(answer.value, number, box, answer.probability),))


def _listed(count: Answer, scene: Scene, run: Run, has_kinds: Callable[[str], bool]) -> Outcome:
    assert count.program
    (objects,), before = count.program.inputs, count.trace[:-1]
    program = Program("List", (objects,))
    if count.value is None:
        return replace(count, program=program, trace=(*before, replace(count.trace[-1], operation="List")))
    members = np.array(before[-1].objects)
    numbers = np.flatnonzero(members > LIKELY).tolist()
    kind = (
        objects.concept if isinstance(scene, PictureScene) and objects.concept and has_kinds(objects.concept) else None
    )
    ones = (Program("Object", (Program("Scene"),), str(number)) for number in numbers)
    items = []
    for number, named in zip(
        numbers, run([(Program("Classify" if kind else "Identify", (one,), kind), scene) for one in ones]), strict=True
    ):
        if not isinstance(named, Answer):
            return named
        box = count.boxes[number] if count.boxes else None
        items.append(Item(str(named.value or kind), number, box, float(members[number] * named.probability)))
    items.sort(key=lambda item: -item.probability)
    value, probability = (
        tuple(dict.fromkeys(item.name for item in items)),
        float(np.prod([*(1 - members[members <= LIKELY]), *(item.probability for item in items)])),
    )
    trace = *before, Step("List", None, None, value, probability)
    return replace(count, value=value, probability=probability, program=program, trace=trace, items=tuple(items))
