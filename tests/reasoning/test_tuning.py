import json

import pytest
from typer.testing import CliRunner

from blicket import BlicketError, Reasoner
from blicket.cli.commands import app
from blicket.reasoning.question_files import Answered, read_answered
from blicket.reasoning.tuning import answer_value
from tests.table import TABLE, THINGS, record

ROWS = [Answered("Is it red, or blue?", "red", "a.png"), Answered("How many cubes?", "2", "")]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'question,answer,picture\n"Is it red, or blue?",red,a.png\nHow many cubes?,2,\n'),
        (
            "a.csv",
            "\ufeffMine;;\r\n\r\nAnswer; Question ;Image\r\nred;Is it red, or blue?;a.png\r\n;;\r\n2;How many cubes?",
        ),
        ("a.txt", "QUESTIONS\tANSWERS\tnote\tPicture\nIs it red, or blue?\tred\t\ta.png\nHow many cubes?\t2\tx\n"),
        ("a.JSON", json.dumps([{"Question": q, "answer": a, "picture": p or None} for q, a, p in ROWS])),
        ("a.json", json.dumps({"questions": [{"question": q, "answer": a, "image_filename": p} for q, a, p in ROWS]})),
    ],
)
def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_answered(tmp_path / name) == ROWS


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "How many cubes?,2\n", "no header"),
        ("a.csv", "question,answer\n", "holds no question"),
        ("a.csv", "question,answer\nIs it red, or blue?,red\n", "line 2, has more cells"),
        ("a.csv", "question,answer\n\nHow many cubes?\n", "line 3, has no answer"),
        ("a.csv", "question,answer,Answer\nHow many cubes?,1,2\n", 'two columns "answer"'),
        ("a.json", '{"question": "How many cubes?"}', "list of objects"),
    ],
)
def test_unusable_files(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(BlicketError, match=cause):
        read_answered(tmp_path / name)


@pytest.mark.parametrize(
    ("typed", "value"), [("Yes", True), ("FALSE", False), ("two", 2), (" 10 ", 10), (0, 0), ("Balls.", "sphere")]
)
def test_answers_as_people_type_them(typed, value):
    read = answer_value(typed, TABLE.vocabulary)
    assert (type(read), read) == (type(value), value)


def test_answers_alone_teach_a_way_of_asking(tmp_path, kb):
    """Bare words are no question to the bundled parser. This user means "how many" by them."""

    def count(*words):
        return sum({*words} <= {*thing} for thing in THINGS)

    kinds = [(color, shape) for color in ("red", "blue", "green") for shape in ("cube", "sphere")]
    rows = [f"{color} {shape}s,{count(color, shape)},table.png" for color, shape in kinds]
    rows += ["striped cubes,0,table.png", "How many cubes are there?,77,table.png", "Is it red?,yes,other.png"]
    (tmp_path / "mine.csv").write_text("\n".join(["question,answer,picture", *rows]))
    (tmp_path / "scenes.json").write_text(json.dumps({"scenes": [record()]}))
    with Reasoner.open(kb, "tabletop") as reasoner:
        (before,) = reasoner.ask_many([("rubber cylinders", TABLE)])
    assert before.value is None

    arguments = ["tune", tmp_path / "mine.csv", "--scenes", tmp_path / "scenes.json", "--out", tmp_path / "mine"]
    result = CliRunner().invoke(app, [*map(str, arguments), "--kb", str(kb), "--json"])
    report = json.loads(result.stdout)
    assert (report["questions"], report["learned_from"]) == (9, 7)
    assert "other.png" in result.stderr
    assert report["skipped"][1] == "Question 8: No reading gave its answer."
    assert report["skipped"][0].startswith('Question 7: Unknown word "striped"')

    with Reasoner.open(kb, parser="neural", parser_file=tmp_path / "mine") as reasoner:
        assert reasoner.ask("rubber cylinders", TABLE).value == 2
        assert reasoner.ask("What color is the ball left of the blue cube?", TABLE).value == "red"
    with Reasoner.open(kb) as reasoner:
        assert reasoner.ask_many([("rubber cylinders", TABLE)]) == [before]


def test_tuning_overwrites_nothing(kb):
    with Reasoner.open(kb, "tabletop") as reasoner, pytest.raises(BlicketError, match="Name a new file"):
        reasoner.tune_parser([("How many cubes?", 2, TABLE)], kb)
