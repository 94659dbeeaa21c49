import csv
import io
import json
from pathlib import Path

import pytest
from PIL import Image
from typer.testing import CliRunner

from blicket import BlicketError
from blicket.cli.commands import app
from tests.collection.albums import Album, scene, taught

ODD = "dax/=1+1,\x1b[2J\nx.png"


@pytest.fixture
def album(tmp_path, monkeypatch):
    album = Album(tmp_path / "pictures", monkeypatch)
    album["wug/a.png"], album[ODD], album["stone/c.png"] = scene("stone", "wug"), scene("dax"), scene("stone")
    (album.folder / "broken.jpg").write_text("no picture")
    monkeypatch.chdir(tmp_path)
    return album


@pytest.fixture
def run(kb, album):
    with taught(kb, "wug", "dax", "fep") as reasoner:
        reasoner.index(album.folder)
    return lambda *words: CliRunner().invoke(app, [*map(str, words), "--kb", str(kb)], catch_exceptions=False)


def test_find_prints_each_format(run, album, tmp_path):
    rows = json.loads(run("find", "a wug", "--json").stdout)
    assert (rows[0]["picture"], rows[0]["probability"] > 0.5) == (str(album.folder / "wug/a.png"), True)
    first = next(csv.DictReader(io.StringIO(run("find", "a wug", "--format", "csv").stdout)))
    assert (first["picture"], first["x0"]) == (rows[0]["picture"], "45.0")
    assert run("find", "a wug", "--limit", 1).stdout.split()[2:4] == ["pictures/wug/a.png", "45,5,75,30"]
    assert not run("find", "a wug", "--out", "rows.json", "--sheet", "sheet.jpg").stdout
    assert json.loads((tmp_path / "rows.json").read_text()) == rows
    with Image.open(tmp_path / "sheet.jpg") as sheet:
        assert sheet.format == "JPEG"


def test_find_says_when_nothing_is_likely(run):
    assert "No indexed picture" in run("find", "a fep").stderr
    assert "No indexed picture" not in run("find", "a dax").stderr


@pytest.mark.parametrize("options", [(), ("--uncertain",)])
def test_a_deleted_picture_gives_way_to_the_next(run, album, options):
    def found(limit):
        return [row["picture"] for row in json.loads(run("find", "a wug", "--json", "--limit", limit, *options).stdout)]

    first, *others = found(3)
    Path(first).unlink()
    assert (len(found(1)), first in found(1), sorted(found(3))) == (1, False, sorted(others))


def test_a_folder_that_has_moved_is_told_and_is_not_listed_twice(run, album, tmp_path):
    album.folder.rename(tmp_path / "moved")
    album.scenes = {tmp_path / "moved" / path.relative_to(album.folder): seen for path, seen in album.scenes.items()}
    result = run("find", "a wug", "--limit", 1)
    assert ("pictures/wug/a.png" in result.stdout, f"blicket index {album.folder} --drop" in result.stderr) == (
        True,
        True,
    )
    run("index", "moved")
    assert [line.split()[2][:6] for line in run("find", "a wug").stdout.splitlines()] == ["moved/"] * 3
    assert [row["missing"] for row in json.loads(run("index", "--list", "--json").stdout)] == [False, True]


def test_the_help_sorts_the_commands():
    text = CliRunner().invoke(app, ["--help"]).stdout
    assert text.index("Search and sort pictures") < text.index("classify") < text.index("Train and measure")


def test_uncertain_tells_the_lessons(run):
    result = run("find", "--uncertain", "a wug", "--json")
    assert len(json.loads(result.stdout)) == 3
    assert "blicket teach 'This is not a wug.' PICTURE" in result.stderr


def test_json_stays_a_list_beside_labels_and_broken_files(run, tmp_path):
    result = run("classify", "pictures", "--json", "--labels", "folders", "--report", "report.json")
    assert [row["concept"] for row in json.loads(result.stdout)] == ["dax", None, "wug"]
    assert "broken.jpg" in result.stderr
    assert "Accuracy: 100.0%" in result.stderr
    assert json.loads((tmp_path / "report.json").read_text())["confusion"]["wug"] == {"wug": 1}


def test_classify_draws_and_sorts_beside_valid_json(run, tmp_path):
    result = run("classify", "pictures", "--json", "--sheet", "sheet.png", "--into", "sorted")
    assert len(json.loads(result.stdout)) == 3
    assert "Drew 3 pictures in sheet.png." in result.stderr
    assert result.stderr.endswith(f"Copied 3 pictures into 3 subfolders of {tmp_path / 'sorted'}.\n")
    assert "(3 already there)" in run("classify", "pictures", "--into", "sorted").stderr
    assert "Linked 3" in run("classify", "pictures", "--into", "links", "--link").stderr
    assert "lies among the pictures" in run("classify", "pictures", "--sheet", "pictures/sheet.png").stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--link"], "needs --into"),
        (["--into", "pictures/sorted"], "classified and indexed again"),
        (["--into", "rows.csv", "--out", "rows.csv"], "Both results"),
        (["--sheet", "pictures/wug/a.png"], "left as it is"),
        (["--into", "sorted", "--among", "blorp"], "blorp"),
    ],
)
def test_a_bad_target_is_refused_before_the_wait(run, album, tmp_path, options, message):
    album["new.png"] = scene("wug")
    before = sorted(tmp_path.iterdir())
    with pytest.raises(BlicketError, match=message):
        run("classify", "pictures", *options)
    assert ("new.png" in album.seen, sorted(tmp_path.iterdir())) == (False, before)


def test_names_stay_text(run, kb, tmp_path):
    table = run("classify", "pictures", "--among", "dax", "--among", "wug").stdout
    assert (len(table.splitlines()), "\x1b" in table) == (3, False)
    (tmp_path / "labels.csv").write_text("picture,label\na.png,=cmd()\n")
    run("classify", "pictures", "--labels", "labels.csv", "--out", "rows.csv", "--report", "matrix.csv")
    with (tmp_path / "rows.csv").open(newline="") as file:
        rows = [*csv.DictReader(file)]
    assert (rows[0]["picture"].endswith(ODD), rows[1]["concept"], rows[2]["label"]) == (True, "", "'=cmd()")
    assert "\n'=cmd()," in (tmp_path / "matrix.csv").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["classify", "pictures", "--out", "rows.xlsx"], "does not tell a format"),
        (["classify", "pictures", "--out", "test.kb", "--format", "csv"], "knowledge base"),
        (["classify", "pictures", "--out", "labels.csv", "--labels", "labels.csv"], "holds the labels"),
        (["classify", "pictures", "--report", "report.json"], "needs --labels"),
        (["classify", "elsewhere"], "no folder"),
        (["find", "a wug", "--json", "--format", "csv"], "Leave one out"),
        (["find", "a wug", "--format", "COCO"], "Choose csv, json, table"),
        (["find", "a wug", "--sheet", "nowhere/sheet.png"], "folder that exists"),
    ],
)
def test_a_wrong_option_is_one_error(run, tmp_path, words, message):
    (tmp_path / "labels.csv").write_text("picture,label\na.png,wug\n")
    with pytest.raises(BlicketError, match=message):
        run(*words)


@pytest.mark.parametrize("text", ["picture,label\n", "picture,label\na.png,\n"])
def test_labels_that_were_never_filled_in_are_refused_before_the_wait(run, album, tmp_path, text):
    album["new.png"] = scene("wug")
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(BlicketError, match="No row"):
        run("classify", "pictures", "--labels", "labels.csv")
    assert "new.png" not in album.seen


@pytest.mark.parametrize("command", [("classify", "pictures"), ("find", "a wug")])
@pytest.mark.parametrize("name", ["rows.csv", "rows.json", "rows.txt"])
def test_an_untouched_result_is_written_again(run, album, tmp_path, command, name):
    run(*command, "--out", name)
    album["new.png"] = scene("wug")
    run("index", "pictures")
    run(*command, "--out", name)
    assert "new.png" in (tmp_path / name).read_text()


@pytest.mark.parametrize(("name", "old", "new"), [("rows.csv", ",wug,", ",fep,"), ("rows.json", '"wug"', '"zib"')])
def test_a_corrected_result_is_kept_even_after_it_is_taught(run, tmp_path, name, old, new):
    run("classify", "pictures", "--out", name)
    file = tmp_path / name
    file.write_bytes(corrected := file.read_bytes().replace(old.encode(), new.encode()))
    for command in ("classify", "pictures"), ("find", "a wug"):
        with pytest.raises(BlicketError, match="corrected by hand"):
            run(*command, "--out", name)
    assert file.read_bytes() == corrected
    run("teach", "--labels", name, "--folder", "pictures")
    run("undo")
    with pytest.raises(BlicketError, match="corrected by hand"):
        run("classify", "pictures", "--out", name)
    assert file.read_bytes() == corrected


@pytest.mark.parametrize(
    "labels",
    [
        "picture,label\nwug/a.png,wug\n",
        "wug/a.png;wug\n",
        "picture,concept,probability\nwug/a.png,wug,1\ngone.png,dax,1\n",
    ],
    ids=["own", "without a header", "partly taught"],
)
def test_ones_own_labels_are_never_replaced(run, tmp_path, labels):
    (tmp_path / "labels.csv").write_text(labels)
    run("teach", "--labels", "labels.csv", "--folder", "pictures")
    for command in ("classify", "pictures", "--out"), ("find", "a wug", "--out"):
        with pytest.raises(BlicketError, match="left as it is"):
            run(*command, "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == labels
