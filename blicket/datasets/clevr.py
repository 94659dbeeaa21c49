"""CLEVR's questions, each with its program and its true scene."""

from pathlib import Path
from typing import NamedTuple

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


def read_questions(questions: Path, scenes: Path) -> list[Question]:
    try:
        known = {record["image_filename"]: Scene.from_clevr(record) for record in read_json(scenes)["scenes"]}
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
