"""Labels and marks: what they store, and that the next search or sorting follows them."""

import shutil
from pathlib import Path

import pytest

from blicket import BlicketError, Label, Reasoner, UnknownWord
from blicket.cli.demo import PICTURES
from blicket.perception.regions import RegionPerception
from blicket.perception.scenes import Perception
from tests.collection.albums import Album, answers, indexed, scene


@pytest.fixture
def album(tmp_path, monkeypatch):
    album = Album(tmp_path / "pictures", monkeypatch)
    for name, things in {"a.png": ["wug"], "b.png": ["wug", "wug", "dax"], "c.png": ["dax"], "d.png": ["wug"]}.items():
        album[name] = scene(*things, seed=name)
    return album


@pytest.fixture
def sorter(kb, album, monkeypatch):
    with indexed(kb, album, "wug", "dax") as reasoner:
        monkeypatch.setattr(Perception, "see", pytest.fail)
        yield reasoner


def chances(reasoner, search):
    return {Path(found.picture).name: found.probability for found in reasoner.find(search, limit=None)}


def shown(reasoner, word):
    holds = [one.holds for one in reasoner.concept(word).shown]
    return holds.count(True), holds.count(False)


def test_a_wrong_mark_covers_all_that_matched_and_a_later_mark_replaces_it(sorter, album):
    picture = album.folder / "b.png"
    assert sorter.mark("wugs", picture, False).counter_examples["wug"] >= 2
    assert chances(sorter, "a wug")["b.png"] < 0.05
    assert sorter.ask("Is there a wug?", picture).probability == pytest.approx(
        1 - chances(sorter, "wug")["b.png"], 1e-3
    )
    events = sorter.history()
    assert events[-1].text == 'Marked b.png wrong for "wugs"'
    assert (sorter.mark("a wug", picture, False).counter_examples, sorter.history()) == ({}, events)

    assert sorter.mark("a wug", picture, True).examples == {"wug": 1}
    assert (shown(sorter, "wug"), chances(sorter, "wug")["b.png"] > 0.9) == ((4, 0), True)
    assert sorter.mark("a wug", picture, True).repeated == 1
    sorter.mark("a wug", picture, False)
    assert shown(sorter, "wug")[0] == 3
    sorter.undo()
    assert shown(sorter, "wug") == (4, 0)


def test_a_mark_on_a_hypernym_holds_for_its_kinds(sorter, album):
    sorter.teach("A wug is a kind of toma.")
    sorter.mark("a wug", album.folder / "a.png", True)
    sorter.mark("a toma", album.folder / "a.png", False)
    assert (shown(sorter, "wug"), chances(sorter, "wug")["a.png"] < 0.05) == ((3, 0), True)


def test_a_word_may_lose_its_only_example(sorter, album):
    sorter.teach_labels([Label(album.folder / "c.png", "toma")])
    assert sorter.mark("a toma", album.folder / "c.png", False).facts == ('"toma" lost 1 earlier example',)


def test_a_picture_is_where_it_was_moved_to(sorter, album):
    rows = {Path(row.picture).name: row for row in sorter.classify(album.folder)}
    moved = Label(rows["a.png"].picture, "dax", [round(side) + 0.4 for side in rows["a.png"].box], is_not="wug")
    sorter.teach_labels([moved])
    assert sorter.history()[-1].text == 'Labelled a.png as "dax", not "wug"'
    sorter.teach_labels([Label(rows["b.png"].picture, is_not=["wug", "dax"])])
    assert answers(sorter.classify(album.folder)) == {"a.png": "dax", "b.png": None, "c.png": "dax", "d.png": "wug"}
    sorter.teach_labels([Label(rows["a.png"].picture, "wug", is_not="dax"), Label(rows["b.png"].picture, "wug")])
    assert answers(sorter.classify(album.folder)) == {name: row.concept for name, row in rows.items()}


def test_a_picture_goes_by_its_labelled_object(sorter, album):
    sorter.teach_labels([Label(album.folder / "b.png", "dax", album.scenes[album.folder / "b.png"].boxes[2])])
    assert answers(sorter.classify(album.folder))["b.png"] == "dax"


def test_of_labels_that_contradict_each_other_the_later_stands(sorter, album):
    sorter.teach("A wug is a kind of toma.")
    a, d = album.folder / "a.png", album.folder / "d.png"
    labels = [Label(a, "wug"), Label(a, is_not="toma"), Label(d, is_not="wug"), Label(d, "wug", is_not="toma")]
    lesson = sorter.teach_labels(labels)
    assert (lesson.examples, lesson.counter_examples) == ({"wug": 1}, {"toma": 1})


@pytest.mark.parametrize(
    ("label", "message"),
    [
        (Label("a.png"), "must say"),
        (Label("a.png", "wug", is_not="WUG"), "both given and denied"),
        (Label("a.png", is_not="zzyzx"), "Unknown word"),
        (Label("a.png", "wug", (1, 2, 3)), "four numbers"),
        (Label("a.png", "wug", (500, 500, 600, 600)), "next to nothing"),
        (Label("a.png", " "), "needs a name"),
        (Label("gone.png", "wug"), "gone.png"),
        (("a.png", "wug"), "Expected a `blicket.Label`"),
    ],
)
def test_one_bad_label_changes_nothing(sorter, album, monkeypatch, label, message):
    monkeypatch.chdir(album.folder)
    events = sorter.history()
    with pytest.raises(BlicketError, match=message):
        sorter.teach_labels([Label("c.png", "toma"), label])
    assert sorter.history() == events


@pytest.fixture
def table(kb, tmp_path):
    with Reasoner.open(kb, "tabletop") as reasoner:
        reasoner.index(shutil.copytree(PICTURES, tmp_path / "table"))
        reasoner.teach('"Blick" means a yellow cube.')
        yield reasoner


def test_what_a_search_can_teach(table):
    expected = {
        "cubes": (("cube",), False),
        "a cube or a sphere": (("cube", "sphere"), False),
        "a blick": (("yellow", "cube"), True),
        "a cube left of a sphere": (("cube",), True),
        "a cube that is not red": (("cube",), True),
        "a cube but no sphere": (("cube",), True),
        "no sphere": ((), True),
        "two cubes": ((), True),
    }
    assert {text: ((found := table.find(text)).words, found.needs_word) for text in expected} == expected
    picture = table.find("a blick")[0].picture
    for search, right, word, message in [
        ("a cube left of a sphere", False, None, "several reasons"),
        ("a cube or a sphere", True, None, "which word"),
        ("two cubes", True, None, "teaches nothing"),
        ("a blick", False, "red", 'can teach "yellow" or "cube"'),
    ]:
        with pytest.raises(BlicketError, match=message):
            table.mark(search, picture, right, word=word)
    with pytest.raises(UnknownWord):
        table.mark("a zzyzx", picture, True)


def test_a_wrong_word_is_denied_only_of_what_fits_the_rest(table):
    found = table.find("a large sphere")[0]
    large = table.ask("How many large things are there?", found.picture).value
    lesson = table.mark("a large sphere", found.picture, False, word="large")
    assert lesson.counter_examples == {"large": len(found.boxes)} and len(found.boxes) < large
    assert chances(table, "a large sphere")[Path(found.picture).name] < 0.1
    assert table.mark("a large sphere", found.picture, True).examples == {"large": 1, "sphere": 1}
    assert shown(table, "large") == (1, 0)


def test_on_photographs_corrections_spoil_neither_a_name_nor_a_sorting(reasoner, data, tmp_path, monkeypatch):
    for name in "lemon", "lime", "peach":
        for number, file in enumerate(sorted((data / "domains/produce" / name).iterdir())[:3]):
            shutil.copy(file, tmp_path / f"{name}{number}.jpg")
    reasoner.index(tmp_path)
    monkeypatch.setattr(RegionPerception, "see", pytest.fail)
    among = ["lemon", "lime", "peach", "banana"]
    limes, sorting = chances(reasoner, "a lime"), answers(reasoner.classify(tmp_path, among))

    reasoner.mark("a lime", tmp_path / "lime0.jpg", True)
    marked = chances(reasoner, "a lime")
    assert marked["lime0.jpg"] >= limes["lime0.jpg"] and all(marked[f"peach{number}.jpg"] < 0.5 for number in range(3))
    assert [found.probability for found in reasoner.find("a lime", limit=2)] == pytest.approx([*marked.values()][:2])
    assert answers(reasoner.classify(tmp_path, among)) == sorting

    reasoner.teach_labels([Label(tmp_path / "peach0.jpg", "banana", is_not="peach")])
    reasoner.teach_labels([Label(tmp_path / "lemon0.jpg", is_not=among)])
    moved = answers(reasoner.classify(tmp_path, among))
    assert (moved["peach0.jpg"], moved["lemon0.jpg"], moved["lime1.jpg"]) == ("banana", None, "lime")
    reasoner.mark("a lime", tmp_path / "lime1.jpg", False)
    assert chances(reasoner, "a lime")["lime1.jpg"] < 0.05
    assert answers(reasoner.classify(tmp_path, among))["lime1.jpg"] != "lime"
    assert reasoner.find("a man riding a horse").needs_word and not reasoner.find("blurry photos").words
