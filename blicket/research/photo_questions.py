"""`blicket eval questions`: GQA's questions about photographs, from pixels and English. A refusal counts as wrong."""

import statistics
import time
from collections import Counter
from itertools import groupby
from pathlib import Path
from typing import Any

from blicket.answers.answer import Answer
from blicket.answers.records import value_text
from blicket.common.display import progress
from blicket.errors import BlicketError, attempt
from blicket.reasoner import Reasoner
from blicket.research.datasets.gqa import PhotoQuestion, read_testdev

SURE = 0.9
OUTCOMES = ("right", "reading", "finding", "naming", "relating")
RELATING = ("verify rel", "choose rel", "verify hposition", "verify vposition", "choose hposition", "choose vposition")


def questions(data: Path, model: str | None, split: str, seed: int) -> dict[str, Any]:
    """An answer is right only if it is GQA's, letter for letter. Each question is timed when it is asked again."""
    asked = read_testdev(data / "gqa_testdev", split)
    counts, seconds = Counter(dict.fromkeys((*OUTCOMES, "sure_and_wrong"), 0)), []
    with Reasoner.open(":memory:", model or "photos") as reasoner:
        by_picture = [[*group] for _, group in groupby(asked, lambda question: question.picture)]
        for group in progress(by_picture, "Asking"):
            for question in group:
                answer = attempt(reasoner.ask, question.text, question.picture)
                counts[result := outcome(question, answer)] += 1
                if isinstance(answer, Answer):
                    counts["sure_and_wrong"] += result in ("naming", "relating") and answer.probability >= SURE
                    start = time.perf_counter()
                    reasoner.ask(question.text, question.picture)
                    seconds.append(time.perf_counter() - start)
    times = statistics.quantiles(seconds, n=20) if seconds[1:] else [0.0] * 19
    return {
        "questions": len(asked),
        "read": 1 - counts["reading"] / len(asked),
        **{name: count / len(asked) for name, count in counts.items()},
        "median_ms": round(1000 * times[9], 1),
        "95th_percentile_ms": round(1000 * times[18], 1),
    }


def outcome(question: PhotoQuestion, answer: Answer | BlicketError) -> str:
    """One of `OUTCOMES`. With no true boxes, a wrong answer is blamed on the last steps of GQA's program.

    It is "reading" if the question was refused, and "finding" if it had no answer.
    """
    if not isinstance(answer, Answer):
        return "reading"
    if answer.value is None:
        return "finding"
    if value_text(answer.value) == question.answer:
        return "right"
    *before, last = (step["operation"] for step in question.semantic)
    is_related = before[-1:] == ["relate"] and question.semantic[-1]["argument"] == "name"
    is_side = question.semantic[-1]["argument"] == "hposition"
    return "relating" if last in RELATING or is_related or is_side or last == "exist" else "naming"
