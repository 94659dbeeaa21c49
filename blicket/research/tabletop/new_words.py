"""`blicket eval new-words`: colours and shapes that no bundled model has seen, each taught from one picture."""

from collections.abc import Mapping, Sequence
from random import Random
from statistics import mean
from typing import Any

from blicket.common.display import progress
from blicket.engine.scene import CLEVR_KINDS, PictureScene
from blicket.errors import BlicketError, attempt
from blicket.reasoner import Reasoner
from blicket.research.datasets.clevr import asked
from blicket.research.datasets.tabletop.questions import generate_questions
from blicket.research.datasets.tabletop.referring import refer
from blicket.research.datasets.tabletop.shots import Shot
from blicket.research.datasets.tabletop.vocabulary import NOVEL
from blicket.research.rendering import cached_shots
from blicket.research.scratch import scratch_reasoner
from blicket.research.tabletop.figures import agrees

TEACHING, ASKING = 30, 70  # pictures
EPISODES = 10
QUESTIONS = 3  # about each picture and word, at most
WORDS = {word: kind for kind, words in NOVEL.items() for word in words}


def new_words(model: str | None, split: str, seed: int) -> dict[str, Any]:
    """Each word taught alone, among three that stay unknown, and then all four together."""
    if split != "test":
        raise BlicketError("The new words are for testing only. Tune on practice values that your model has not seen.")
    shots, draw, model = cached_shots("novel", TEACHING + ASKING, seed), Random(seed), model or "tabletop"
    with scratch_reasoner(model) as reasoner:
        scenes = {shot.picture.name: reasoner.see(shot.picture) for shot in progress(shots, "Seeing")}
    records = [shot.record for shot in shots[TEACHING:]]
    questions = {word: [*map(asked, generate_questions(records, CLEVR_KINDS, QUESTIONS, seed, word))] for word in WORDS}

    def accuracy(reasoner: Reasoner, word: str) -> float:
        answers = reasoner.ask_many((question.text, scenes[question.picture]) for question in questions[word])
        return mean(agrees(answer.value, own.answer) for answer, own in zip(answers, questions[word], strict=True))

    scores: dict[str, dict[str, list[float]]] = {way: {word: [] for word in WORDS} for way in ("alone", "together")}
    refused = 0
    for _ in progress(range(EPISODES), "Teaching and asking"):
        for way, group in [*(("alone", [word]) for word in WORDS), ("together", [*WORDS])]:
            with scratch_reasoner(model) as reasoner:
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
    """From a random object, however hidden. Gives how many lessons were refused first, as a user would try again."""
    kind = WORDS[word]
    examples = [(shot, number) for shot in shots for number, thing in enumerate(shot.objects) if thing[kind] == word]
    refused = 0
    for shot, number in draw.sample(examples, len(examples)):
        if phrase := refer(shot.record, number, CLEVR_KINDS, draw):
            text = f"{phrase[0]} is {'a ' * (kind == 'shape')}{word}. {word} is a {kind}."
            if not isinstance(attempt(reasoner.teach, text, scenes[shot.picture.name]), BlicketError):
                break
            refused += 1
    return refused
