import json

import pytest

from blicket import BlicketError, Program
from blicket.reasoning.question_files import read_scenes, scene_records
from blicket.research.datasets.clevr import Asked, question_records, read_questions
from tests.table import record

TEXT = "How many things are there?"
UNANSWERED = {"image_filename": "table.png", "question": TEXT}
ANSWERED = UNANSWERED | {
    "program": [{"function": "scene", "inputs": []}, {"function": "count", "inputs": [0]}],
    "answer": "6",
}


@pytest.fixture
def written(tmp_path):
    def write(key, *records):
        (tmp_path / f"{key}.json").write_text(json.dumps({"info": {}, key: records}))
        return tmp_path / f"{key}.json"

    return write


def test_records(written):
    assert [*scene_records(written("scenes", record()))] == [record()]
    assert [*question_records(written("questions", ANSWERED, UNANSWERED), programs=True)] == [
        Asked("table.png", TEXT, Program.parse("Count(Scene())"), 6),
        Asked("table.png", TEXT, None, None),
    ]


def test_an_answer_in_any_case(written):
    assert next(question_records(written("questions", UNANSWERED | {"answer": "Yes"}))).answer is True


def test_a_question_comes_before_the_rest_of_the_file_is_read(written):
    path = written("questions", *[ANSWERED] * 2000)
    path.write_bytes(path.read_bytes()[:-10])
    questions = question_records(path)
    assert next(questions).answer == 6
    with pytest.raises(BlicketError, match="cut short"):
        list(questions)


def test_programs_share_their_parts(written):
    first, second = read_questions(written("questions", ANSWERED, ANSWERED), written("scenes", record()))
    assert first.program is second.program


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        (UNANSWERED, "question 2 has no program"),
        (ANSWERED | {"answer": None}, "question 2 has no answer"),
        (ANSWERED | {"answer": [6]}, "question 2: An answer is"),
        (ANSWERED | {"program": [{}]}, "question 2: Step 0"),
        (ANSWERED | {"image_filename": "other.png"}, "lacks the scene of other.png"),
        ({"question": TEXT}, 'question 2: .*"image_filename"'),
        (TEXT, "question 2: A CLEVR question has"),
    ],
)
def test_unusable_questions(written, question, cause):
    with pytest.raises(BlicketError, match=cause):
        read_questions(written("questions", ANSWERED, question), written("scenes", record()))


@pytest.mark.parametrize(("scene", "cause"), [(3, "scene 2 has no"), ({"image_filename": "a.png"}, "scene 2: A CLEVR")])
def test_unusable_scenes(written, scene, cause):
    with pytest.raises(BlicketError, match=cause):
        read_scenes(written("scenes", record(), scene))
