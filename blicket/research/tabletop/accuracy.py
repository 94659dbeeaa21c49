"""`blicket eval tabletop` and `new-words`: accuracy from pictures and English, with known and with taught words."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from statistics import mean, median
from time import perf_counter
from typing import Any

import torch

from blicket.answers.answer import Answer
from blicket.common.display import progress
from blicket.engine.clevr import CLEVR_KINDS
from blicket.engine.scene import PictureScene, Scene
from blicket.errors import BlicketError, attempt
from blicket.reasoner import Reasoner
from blicket.research.datasets.clevr import asked, same_answer
from blicket.research.datasets.tabletop.catalogue import NOVEL
from blicket.research.datasets.tabletop.describing import refer
from blicket.research.datasets.tabletop.generation import generate_questions
from blicket.research.datasets.tabletop.shots import Shot, clevr_folder, read_asked, read_shots
from blicket.research.rendering import cached_shots
from blicket.research.tabletop.detections import matches

COUNTING = "How many objects are there?"
CAUSES = ("parse", "detection", "attribute", "relation")

TEACHING, ASKING = 30, 70  # pictures
EPISODES = 10
QUESTIONS = 3  # the most per picture and word
WORDS = {word: kind for kind, words in NOVEL.items() for word in words}


def tabletop(data: Path, model: str | None, split: str, seed: int) -> dict[str, Any]:
    shots = read_shots(clevr_folder(data), split)
    asked = read_asked(clevr_folder(data), shots)
    if not asked:
        raise BlicketError(f"No question in {clevr_folder(data)} is about the pictures for {split}.")
    tally, errors, first_seconds, later_seconds = Counter[str](), Counter(dict.fromkeys(CAUSES, 0)), [], []
    with Reasoner.open(":memory:", model or "tabletop") as reasoner:

        def timed(question: str, picture: Path) -> tuple[Answer, float]:
            start = perf_counter()
            (answer,) = reasoner.ask_many([(question, picture)])
            return answer, perf_counter() - start

        reasoner.ask(COUNTING, reasoner.see(shots[0].picture))  # loads the model
        for shot in progress(shots, "Seeing and answering"):
            counted, seconds = timed(COUNTING, shot.picture)
            first_seconds.append(seconds)
            places = dict(matches(*(torch.tensor(boxes).reshape(-1, 4) for boxes in (shot.boxes, counted.boxes))))
            tally.update(objects=len(shot.boxes), boxes=len(counted.boxes), found=len(places))
            tally["counted"] += counted.value == len(shot.boxes)
            for question, right in asked.get(shot, ()):
                answer, seconds = timed(question, shot.picture)
                later_seconds.append(seconds)
                if not same_answer(answer.value, right):
                    (ideal,) = reasoner.ask_many([(answer.program or question, Scene.from_clevr(shot.record))])
                    errors[_cause(answer, ideal, places) if same_answer(ideal.value, right) else "parse"] += 1
    return {
        "pictures": len(shots),
        "objects": tally["objects"],
        "recall": tally["found"] / tally["objects"],
        "precision": tally["found"] / max(1, tally["boxes"]),
        "counted_rightly": tally["counted"] / len(shots),
        "questions": len(later_seconds),
        "accuracy": 1 - errors.total() / len(later_seconds),
        "errors": dict(errors),
        "new_picture_seconds": {"median": median(first_seconds), "longest": max(first_seconds)},
        "further_question_milliseconds": 1000 * median(later_seconds),
    }


def _cause(answer: Answer, ideal: Answer, places: Mapping[int, int]) -> str:
    """Attribute an error to the first step that differs from the run on the ground-truth scene.

    `places` maps true objects to detected ones.
    """
    for step, true_step in zip(answer.trace, ideal.trace, strict=False):
        if step.objects is not None and true_step.objects is not None:
            chosen = {place for place, chance in enumerate(step.objects) if chance > 0.5}
            wanted = {places.get(thing) for thing, chance in enumerate(true_step.objects) if chance > 0.5}
            if (chosen ^ wanted) & {*places.values()}:
                return "relation" if step.operation.startswith("Relate") else "attribute"
    whole = answer.trace and len(places) == len(answer.boxes) == len(ideal.trace[0].objects or ())
    return "attribute" if whole else "detection"


def new_words(model: str | None, split: str, seed: int) -> dict[str, Any]:
    """Teach each novel colour and shape from one picture: alone, with the other three unknown, and all together."""
    if split != "test":
        raise BlicketError("The new words are for testing only. Tune on practice values that your model has not seen.")
    shots, draw, model = cached_shots("novel", TEACHING + ASKING, seed), Random(seed), model or "tabletop"
    with Reasoner.open(":memory:", model) as reasoner:
        scenes = {shot.picture.name: reasoner.see(shot.picture) for shot in progress(shots, "Seeing")}
    records = [shot.record for shot in shots[TEACHING:]]
    questions = {word: [*map(asked, generate_questions(records, CLEVR_KINDS, QUESTIONS, seed, word))] for word in WORDS}

    def accuracy(reasoner: Reasoner, word: str) -> float:
        answers = reasoner.ask_many((question.text, scenes[question.picture]) for question in questions[word])
        return mean(same_answer(answer.value, own.answer) for answer, own in zip(answers, questions[word], strict=True))

    scores: dict[str, dict[str, list[float]]] = {way: {word: [] for word in WORDS} for way in ("alone", "together")}
    refused = 0
    for _ in progress(range(EPISODES), "Teaching and asking"):
        for way, group in [*(("alone", [word]) for word in WORDS), ("together", [*WORDS])]:
            with Reasoner.open(":memory:", model) as reasoner:
                refused += sum(_teach(reasoner, word, shots[:TEACHING], scenes, draw) for word in group)
                for word in group:
                    scores[way][word].append(accuracy(reasoner, word))
    report: dict[str, Any] = {"questions": sum(map(len, questions.values())), "refused_lessons": refused}
    for way, words in scores.items():
        means = {word: mean(own) for word, own in words.items()}
        report[way] = means | {"mean": mean(means.values()), "worst_episode": min(map(min, words.values()))}
    return report


def _teach(
    reasoner: Reasoner, word: str, shots: Sequence[Shot], scenes: Mapping[str, PictureScene], draw: Random
) -> int:
    """Teach from a random object, even an occluded one, retrying if refused. Returns the number of refusals."""
    kind = WORDS[word]
    examples = [(shot, number) for shot in shots for number, thing in enumerate(shot.objects) if thing[kind] == word]
    refused = 0
    for shot, number in draw.sample(examples, len(examples)):
        if phrase := refer(shot.record, number, CLEVR_KINDS, draw):
            label = f"a {word}" if kind == "shape" else word
            text = f"{phrase[0]} is {label}. {word} is a {kind}."
            if not isinstance(attempt(reasoner.teach, text, scenes[shot.picture.name]), BlicketError):
                break
            refused += 1
    return refused
