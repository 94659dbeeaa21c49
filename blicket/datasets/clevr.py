"""CLEVR's questions, with their programs and their true scenes."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from blicket.datasets.answered import read_answered
from blicket.datasets.corpus import read_json
from blicket.engine.result import Value
from blicket.engine.scene import Scene
from blicket.errors import BlicketError
from blicket.grammar.programs import Program


class Question(NamedTuple):
    text: str
    program: Program
    scene: Scene
    answer: Value


class Spoken(NamedTuple):
    text: str
    answer: Any
    scene: Scene | None


class Clevr(NamedTuple):
    folder: Path

    def generated(self, part: str) -> list[Spoken]:
        """Of "train", "val" or "val_official"."""
        scenes = self.folder / f"scenes/CLEVR_{part.partition('_')[0]}_scenes.json"
        known = read_scenes(scenes)
        rows = read_answered(self.folder / f"questions/CLEVR_{part}_questions.json")
        if not any(row.picture in known for row in rows):
            raise BlicketError(f"{scenes} has no scene of these questions.")
        return [Spoken(text, _value(answer), known[name]) for text, answer, name in rows if name in known]

    def by_people(self) -> tuple[list[Spoken], list[Spoken], list[Spoken]]:
        """CLEVR-Humans: on even pictures to learn from, on odd ones to test on, and on those without a scene."""
        known = read_scenes(self.folder / "scenes/CLEVR_train_scenes.json")
        parts: tuple[list[Spoken], list[Spoken], list[Spoken]] = ([], [], [])
        for text, answer, name in read_answered(self.folder / "questions/CLEVR-Humans-train.json"):
            part = int(re.sub(r"\D", "", name) or 0) % 2 if name in known else 2
            parts[part].append(Spoken(text, _value(answer), known.get(name)))
        return parts


def read_scenes(path: Path) -> dict[str, Scene]:
    """By the names of their pictures."""
    try:
        return {record["image_filename"]: Scene.from_clevr(record) for record in read_json(path)["scenes"]}
    except (KeyError, TypeError) as error:
        raise BlicketError(f"{path} must hold CLEVR's scenes. Missing or wrong: {error}") from None


def read_questions(questions: Path, scenes: Path) -> list[Question]:
    known = read_scenes(scenes)
    try:
        return [
            Question(
                record["question"],
                Program.from_clevr(record["program"]),
                known[record["image_filename"]],
                _value(record["answer"]),
            )
            for record in read_json(questions)["questions"]
        ]
    except (KeyError, TypeError) as error:
        raise BlicketError(
            f"{questions} must hold CLEVR questions with programs and answers, and {scenes} their scenes. "
            f"Missing or wrong: {error}"
        ) from None


def _value(answer: Value) -> Value:
    """The release writes every answer as text, and the generator as a JSON value."""
    if not isinstance(answer, str):
        return answer
    return int(answer) if answer.isdecimal() else {"yes": True, "no": False}.get(answer, answer)
