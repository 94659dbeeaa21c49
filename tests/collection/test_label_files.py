"""Teaching from a corrected result, from other tables, and from COCO files."""

import csv
import json
import shutil

import openpyxl
import pytest
from typer.testing import CliRunner

from blicket import BlicketError
from blicket.cli.commands import app
from tests.collection.albums import SIZE, Album, answers, indexed, scene

CORRECTED = {"a.png": "wug", "b.png": "dax", "=c.png": "dax", "deep/d.png": None}


@pytest.fixture
def album(tmp_path, monkeypatch):
    album = Album(tmp_path / "pictures", monkeypatch)
    for name, thing in {"a.png": "wug", "b.png": "wug", "=c.png": "dax", "deep/d.png": "dax"}.items():
        album[name] = scene(thing, seed=name)
    return album


@pytest.fixture
def sorter(kb, album):
    with indexed(kb, album, "wug", "dax") as reasoner:
        yield reasoner


@pytest.fixture
def rows(sorter, album):
    """The result's, by the file's name, after its header."""
    header, *rows = csv.reader(sorter.classify(album.folder).text("csv").splitlines())
    return {"": header} | {row[0].rpartition("/")[2]: row for row in rows}


def save(file, rows, separator=",", encoding="utf-8"):
    with file.open("w", newline="", encoding=encoding) as text:
        csv.writer(text, delimiter=separator).writerows(rows)
    return file


def as_in_german_excel(file, rows):
    rows = [[*row[:2], *(cell.replace(".", ",") for cell in row[2:])] for row in rows]
    return save(file, [["Sorted in May"], [], *rows], ";", "utf-16")


def as_workbook(file, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append([float(cell) if cell[:1].isdigit() else cell or None for cell in row])
    book.save(file := file.with_suffix(".xlsx"))
    return file


@pytest.mark.parametrize("write", [save, as_in_german_excel, as_workbook])
def test_a_corrected_result_is_one_change_and_can_be_repeated(sorter, album, rows, tmp_path, write):
    before = answers(sorter.classify(album.folder))
    rows["b.png"][1], rows["d.png"][1] = "Dax", ""
    file = write(tmp_path / "sorted.csv", rows.values())
    lesson = sorter.teach_labels(file)
    assert (lesson.examples, lesson.counter_examples, lesson.new_words) == ({"dax": 2, "wug": 1}, {"dax": 1}, ())
    assert answers(sorter.classify(album.folder)) == CORRECTED
    events = sorter.history()
    assert events[-1].text == f"Labelled 4 pictures from {file.name}"
    assert (str(sorter.teach_labels(file)), sorter.history()) == ("There was nothing new to learn.", events)
    sorter.undo()
    assert answers(sorter.classify(album.folder)) == before


def test_a_file_that_is_corrected_again_replaces_its_labels(sorter, album, rows, tmp_path):
    sorter.teach_labels(save(tmp_path / "sorted.csv", rows.values()))
    rows["b.png"][1], rows["d.png"][1] = "dax", "none"
    lesson = sorter.teach_labels(save(tmp_path / "sorted.csv", rows.values()))
    assert lesson.facts == ('"wug" lost 1 earlier example', '"dax" lost 1 earlier example')
    assert answers(sorter.classify(album.folder)) == CORRECTED


def test_an_erased_word_is_denied_though_no_row_has_it_any_more(sorter, album, rows, tmp_path):
    rows["d.png"][1] = ""
    file = save(tmp_path / "sorted.csv", [rows[""], rows["a.png"], rows["d.png"]])
    assert sorter.teach_labels(file).counter_examples == {"dax": 1}
    assert sorter.teach_labels(file).counter_examples == {}


@pytest.mark.parametrize(
    ("heading", "cells", "examples", "counter_examples"),
    [
        ("Label", {"b.png": "dax", "d.png": "None"}, {"dax": 1}, {"wug": 1, "dax": 1}),
        ("label", {"a.png": "OK", "b.png": "?", "d.png": "not a dax"}, {"wug": 1}, {"dax": 1}),
        ("correct", {"a.png": "1", "b.png": "0"}, {"wug": 1}, {"wug": 1}),
    ],
)
def test_with_a_column_of_ones_own_only_its_filled_cells_count(
    sorter, rows, tmp_path, heading, cells, examples, counter_examples
):
    cells = {"": heading} | cells
    lesson = sorter.teach_labels(save(tmp_path / "a.csv", ([*row, cells.get(name, "")] for name, row in rows.items())))
    assert (lesson.examples, lesson.counter_examples) == (examples, counter_examples)


@pytest.mark.parametrize(
    "text",
    [
        "a.png,toma\n'=c.png,Toma.\nb.png,\n",
        "Label\tFile name\ntoma\tC:\\Users\\me\\pictures\\A.PNG\ntoma\td\n",
        "rank,picture,probability,toma\n1,a.png,0.9,yes\n2,b.png,0.8,Y\n3,deep/d.png,0.2,\n",
    ],
)
def test_other_tables(sorter, album, tmp_path, text):
    (file := tmp_path / "labels.csv").write_text(text)
    assert sorter.teach_labels(file, folder=album.folder).examples == {"toma": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture,concept,probability,mine\na.png,wug,0.9,dax\n", 'further column, "mine"'),
        ("picture,label\na.png,yes\n", 'line 2: "yes" does not say of which word'),
        ("picture,label\na.png,none\n", "names no word"),
        ("picture,label\na.png,toma\nb.png,{long}\n", "at most 200"),
        ("picture,label\nz.png,toma\n", "--folder"),
        ("picture,label\na.png,\n", "gives no picture a label"),
        ("picture,label,x0,y0,x1,y1\na.png,toma,5,5,12. Mai,30\n", "line 2: the corners"),
        ("rank,picture,probability\n1,a.png,0.9\n", "no header"),
    ],
)
def test_refusals(sorter, album, text, message):
    (file := album.folder / "labels.csv").write_text(text.format(long="x" * 201))
    events = sorter.history()
    with pytest.raises(BlicketError, match=message):
        sorter.teach_labels(file)
    assert sorter.history() == events


def test_a_corrected_coco_result_by_the_command(sorter, album, kb, tmp_path):
    coco = json.loads(sorter.classify(album.folder).text("coco"))
    ids = {image["file_name"]: image["id"] for image in coco["images"]}
    boxes = {annotation["image_id"]: annotation for annotation in coco["annotations"]}
    boxes[ids["b.png"]]["category_id"] = boxes.pop(ids["deep/d.png"])["category_id"]
    (file := tmp_path / "sorted.json").write_text(json.dumps(coco | {"annotations": [*boxes.values()]}))
    arguments = ["teach", "--labels", file, "--folder", album.folder, "--kb", kb, "--json"]
    result = CliRunner().invoke(app, [*map(str, arguments)])
    assert json.loads(result.stdout)["examples"] == {"dax": 2, "wug": 1}
    assert answers(sorter.classify(album.folder)) == CORRECTED


def test_a_tools_export(sorter, album, tmp_path):
    """Only a box that is no indexed one is seen. Crowds and pictures without boxes teach nothing."""
    names = ["a.png", "/data/upload/3/cb0618f6-b.png", "gone.png", "=c.png", "deep/d.png"]
    images = [{"id": id, "file_name": name, "width": SIZE[0], "height": SIZE[1]} for id, name in enumerate(names)]
    images[4]["width"] = 60
    boxes = [{"image_id": id, "category_id": 1, "bbox": [5.3, 5, 30, 25]} for id in (0, 1, 2, 4)]
    boxes += [boxes[0] | {"bbox": [50, 5, 30, 25], "iscrowd": 1}, boxes[0] | {"bbox": [50, 5, 0.5, 25]}]
    categories = [{"id": 0, "name": "things"}, {"id": 1, "name": "spotted_toma"}]
    (tmp_path / "annotations").mkdir()
    file = tmp_path / "annotations/instances_default.json"
    file.write_text(json.dumps({"images": images, "annotations": boxes, "categories": categories}))
    lesson = sorter.teach_labels(file)
    assert (lesson.examples, lesson.counter_examples, len(lesson.skipped)) == ({"spotted toma": 2}, {}, 3)
    shutil.rmtree(album.folder)
    with pytest.raises(BlicketError, match="None of the pictures"):
        sorter.teach_labels(file)
