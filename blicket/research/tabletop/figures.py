"""`blicket eval tabletop`: from official pictures and English to answers, and where the errors come from."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any

import torch

from blicket.answers.answer import Answer
from blicket.common.display import progress
from blicket.engine.scene import Scene
from blicket.errors import BlicketError
from blicket.research.datasets.tabletop.shots import clevr_folder, read_asked, read_shots
from blicket.research.scratch import scratch_reasoner
from blicket.research.tabletop.seeing import matches

COUNTING = "How many objects are there?"
CAUSES = ("parse", "detection", "attribute", "relation")


def tabletop(data: Path, model: str | None, split: str, seed: int) -> dict[str, Any]:
    shots = read_shots(clevr_folder(data), split)
    asked = read_asked(clevr_folder(data), shots)
    if not asked:
        raise BlicketError(f"No question in {clevr_folder(data)} is about the pictures for {split}.")
    tally, errors, firsts, laters = Counter[str](), Counter(dict.fromkeys(CAUSES, 0)), [], []
    with scratch_reasoner(model or "tabletop") as reasoner:

        def timed(question: str, picture: Path) -> tuple[Answer, float]:
            start = perf_counter()
            (answer,) = reasoner.ask_many([(question, picture)])
            return answer, perf_counter() - start

        reasoner.ask(COUNTING, reasoner.see(shots[0].picture))  # loads the model
        for shot in progress(shots, "Seeing and answering"):
            counted, seconds = timed(COUNTING, shot.picture)
            firsts.append(seconds)
            places = dict(matches(*(torch.tensor(boxes).reshape(-1, 4) for boxes in (shot.boxes, counted.boxes))))
            tally.update(objects=len(shot.boxes), boxes=len(counted.boxes), found=len(places))
            tally["counted"] += counted.value == len(shot.boxes)
            for question, right in asked.get(shot, ()):
                answer, seconds = timed(question, shot.picture)
                laters.append(seconds)
                if not agrees(answer.value, right):
                    (ideal,) = reasoner.ask_many([(answer.program or question, Scene.from_clevr(shot.record))])
                    errors[_cause(answer, ideal, places) if agrees(ideal.value, right) else "parse"] += 1
    return {
        "pictures": len(shots),
        "objects": tally["objects"],
        "recall": tally["found"] / tally["objects"],
        "precision": tally["found"] / max(1, tally["boxes"]),
        "counted_rightly": tally["counted"] / len(shots),
        "questions": len(laters),
        "accuracy": 1 - errors.total() / len(laters),
        "errors": dict(errors),
        "new_picture_seconds": {"median": median(firsts), "longest": max(firsts)},
        "further_question_milliseconds": 1000 * median(laters),
    }


def agrees(value: object, right: object) -> bool:
    return (type(value), value) == (type(right), right)  # or True would pass for 1


def _cause(answer: Answer, ideal: Answer, places: Mapping[int, int]) -> str:
    """By the first step whose objects differ from those on the true scene. `places` maps true objects to found ones."""
    for step, true_step in zip(answer.trace, ideal.trace, strict=False):
        if step.objects is not None and true_step.objects is not None:
            chosen = {place for place, chance in enumerate(step.objects) if chance > 0.5}
            wanted = {places.get(thing) for thing, chance in enumerate(true_step.objects) if chance > 0.5}
            if (chosen ^ wanted) & {*places.values()}:
                return "relation" if step.operation.startswith("Relate") else "attribute"
    whole = answer.trace and len(places) == len(answer.boxes) == len(ideal.trace[0].objects or ())
    return "attribute" if whole else "detection"
