import json
import os
import shutil
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

import blicket
from blicket import BlicketError
from blicket.cli.commands import app
from blicket.cli.demo import PICTURES
from blicket.reasoning import lesson_storing
from tests.drawings import draw_things


@pytest.fixture
def laid_out(tmp_path):
    def lay_out(*names, thing="wug"):
        for seed, name in enumerate(names):
            (file := tmp_path / "words" / name).parent.mkdir(parents=True, exist_ok=True)
            draw_things([thing], seed)[0].save(file)
        return tmp_path / "words"

    return lay_out


def examples(reasoner):
    return {concept.name: concept.examples for concept in reasoner.concepts() if concept.examples}


def test_each_subfolder_teaches_a_word_once(perceiver, laid_out, drawn):
    laid_out("156.Spotted_wug/a.png", "156.Spotted_wug/more/b.JPG", "#recycle/c.png", "toma/@Recycle/d.png")
    folder = laid_out("toma/a.png", thing="toma")
    shutil.copy(folder / "toma/a.png", folder / "toma/a copy.png")
    lesson = perceiver.teach_folder(folder)
    assert lesson.examples == examples(perceiver) == {"Spotted wug": 2, "toma": 1}
    assert (lesson.new_words, lesson.repeated, lesson.skipped) == (("Spotted wug", "toma"), 1, ())
    chances = [perceiver.ask(f"Is there a {word}?", drawn("toma", seed=0)).value for word in ("toma", "spotted wug")]
    assert chances == [True, False]
    events = perceiver.history()
    again = perceiver.teach_folder(folder)
    assert (again.examples, again.repeated, perceiver.history()) == ({"Spotted wug": 0, "toma": 0}, 4, events)
    perceiver.undo()
    assert examples(perceiver) == {}


def test_names(perceiver, laid_out):
    perceiver.teach('A "white-eyed vireo" is a kind of bird. A wug is a kind of fish.')
    odd = ["salt and pepper", "not a bird", 'the 5" nail', "3.5 mm jack", "鳥"]
    folder = laid_out(*(f"{name}/a.png" for name in ["White_eyed_Vireo", "Dogs", "wug", "wugs", "cafe\u0301", *odd]))
    lesson = perceiver.teach_folder(folder)
    assert {*lesson.new_words} == {"wugs", "café", *odd}
    assert examples(perceiver).keys() == {"white-eyed vireo", "dog", "wug", *lesson.new_words}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("color", "names an attribute"),
        (os.fsdecode(b"caf\xe9"), "UTF-8"),
        ("x" * 201, "at most 200"),
    ],
)
def test_a_name_that_cannot_be_taught_is_refused_before_any_picture_is_seen(perceiver, laid_out, name, message):
    with pytest.raises(BlicketError, match=message):
        perceiver.teach_folder(laid_out("a/a.png", f"{name}/a.png"), progress=pytest.fail)


def test_it_is_all_or_nothing(perceiver, laid_out, monkeypatch):
    def second_fails(*arguments):
        if examples(perceiver):
            raise KeyboardInterrupt
        return teach(*arguments)

    teach = lesson_storing.teach
    monkeypatch.setattr(lesson_storing, "teach", second_fails)
    with pytest.raises(KeyboardInterrupt):
        perceiver.teach_folder(laid_out("a/a.png", "b/a.png"))
    assert examples(perceiver) == {}


def test_the_command_reports_what_it_leaves_out(kb, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["teach", *map(str, arguments), "--kb", str(kb), "--json"])

    blicket.Reasoner.open(kb, "tabletop").close()
    folder = tmp_path / "words"
    for name in ("wug", "none", ".hidden"):
        (folder / name).mkdir(parents=True)
    assert "no subfolder with pictures" in str(run("--folder", folder).exception)
    for name in ("stray.png", "wug/notes.txt", "wug/broken.jpg", "wug/._a.png"):
        (folder / name).touch()
    assert "No picture" in str(run("--folder", folder).exception)
    shutil.copy(PICTURES / "shape.png", folder / "wug/a.png")
    Image.new("RGB", (48, 32), "gray").save(folder / "wug/blank.png")
    result = run("--folder", folder)
    lesson = json.loads(result.stdout)
    left_out = [Path(file["path"]).name for file in lesson["skipped"]]
    assert (lesson["examples"], left_out) == ({"wug": 1}, ["none", "stray.png", "notes.txt", "blank.png", "broken.jpg"])
    assert "3 of 3 pictures" in result.stderr
    assert "takes no text" in str(run("This is a wug.", "--folder", folder).exception)
    assert "Say what to teach" in str(run().exception)


def test_a_folder_of_splits_is_not_taken_for_one_of_words(perceiver, laid_out):
    with pytest.raises(BlicketError, match="holds folders of pictures"):
        perceiver.teach_folder(laid_out("train/wug/a.png", "train/dax/a.png"))


def test_the_pictures_files_are_recorded(perceiver, kb, laid_out):
    folder = laid_out("wug/a.png", ".boxed.png")
    perceiver.teach_folder(folder)
    boxed = ["teach", "This is a dax.", str(folder / ".boxed.png"), "--box", "0,0,99,99", "--kb", str(kb)]
    assert CliRunner().invoke(app, boxed).exit_code == 0
    with perceiver._state.knowledge.transaction():
        files = {row[1] for row in perceiver._state.knowledge.database.rows("SELECT * FROM picture")}
    assert files == {str(folder / "wug/a.png"), str(folder / ".boxed.png")}
