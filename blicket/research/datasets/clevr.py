"""CLEVR's questions, with their programs and their true scenes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from blicket.common.streams import stream_json
from blicket.engine.result import Value
from blicket.engine.scene import Scene
from blicket.errors import BlicketError
from blicket.grammar.programs import Program
from blicket.reasoning.question_files import located, read_scenes


class Asked(NamedTuple):
    """A record of a questions file. CLEVR's test questions have no program and no answer."""

    picture: str
    """The picture's file name."""
    text: str
    program: Program | None
    answer: Value


class Question(NamedTuple):
    text: str
    program: Program
    scene: Scene
    answer: Value


class TextQuestion(NamedTuple):
    text: str
    answer: Any
    scene: Scene | None


class Clevr(NamedTuple):
    folder: Path

    def generated(self, part: str) -> list[TextQuestion]:
        """CLEVR's template-generated questions. `part` is "train", "val" or "val_official"."""
        scenes = self.folder / f"scenes/CLEVR_{part.partition('_')[0]}_scenes.json"
        known = read_scenes(scenes)
        rows = question_records(self.folder / f"questions/CLEVR_{part}_questions.json")
        if not (spoken := [TextQuestion(text, answer, known[name]) for name, text, _, answer in rows if name in known]):
            raise BlicketError(f"{scenes} has no scene of these questions.")
        return spoken

    def by_people(self) -> tuple[list[TextQuestion], list[TextQuestion], list[TextQuestion]]:
        """CLEVR-Humans in three parts: training (even picture numbers), test (odd), and questions with no scene."""
        known = read_scenes(self.folder / "scenes/CLEVR_train_scenes.json")
        parts: tuple[list[TextQuestion], list[TextQuestion], list[TextQuestion]] = ([], [], [])
        for name, text, _, answer in question_records(self.folder / "questions/CLEVR-Humans-train.json"):
            part = int(re.sub(r"\D", "", name) or 0) % 2 if name in known else 2
            parts[part].append(TextQuestion(text, answer, known.get(name)))
        return parts


def question_records(path: Path, programs: bool = False) -> Iterator[Asked]:
    """Stream a file in the release's format or the generator's. Parsing `programs` takes most of the time."""
    for number, record in enumerate(stream_json(path, "questions"), 1):
        with located(path, f"question {number}"):
            question = asked(record, programs)
        yield question


def read_questions(questions: Path, scenes: Path) -> list[Question]:
    known, read = read_scenes(scenes), []
    shared: dict[Program, Program] = {}
    for number, (picture, text, program, answer) in enumerate(question_records(questions, programs=True), 1):
        if program is None or answer is None:
            raise BlicketError(
                f"{questions} must hold CLEVR questions with programs and answers, "
                f"but question {number} has no {'program' if program is None else 'answer'}."
            )
        if picture not in known:
            raise BlicketError(f"{scenes} lacks the scene of {picture}, which {questions} asks about.")
        read.append(Question(text, _sharing(program, shared), known[picture], answer))
    return read


def _sharing(program: Program, shared: dict[Program, Program]) -> Program:
    """Reuse equal subprograms of earlier programs. Otherwise they take as much memory as the whole file."""
    if program not in shared:
        program = Program(program.operation, tuple(_sharing(part, shared) for part in program.inputs), program.word)
    return shared.setdefault(program, program)


def asked(record: Any, program: bool = False) -> Asked:
    for key in ("image_filename", "question"):
        if not isinstance(record, dict) or not isinstance(record.get(key), str):
            raise BlicketError(f'A CLEVR question has "{key}", as text.')
    steps, answer = record.get("program") if program else None, record.get("answer")
    if not isinstance(answer, str | int | None):
        raise BlicketError(f"An answer is yes, no, a whole number or a word, not {answer!r}.")
    read = None if steps is None else Program.from_clevr(steps)
    return Asked(record["image_filename"], record["question"], read, _value(answer))


def same_answer(value: object, expected: object) -> bool:
    """Equality that also compares types, since in Python True equals 1."""
    return type(value) is type(expected) and value == expected


def _value(answer: Value) -> Value:
    """The release writes every answer as text, and the generator as a JSON value."""
    if not isinstance(answer, str):
        return answer
    return int(answer) if answer.isdecimal() else {"yes": True, "no": False}.get(answer.lower(), answer)
