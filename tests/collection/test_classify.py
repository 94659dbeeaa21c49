import json
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import blicket
from blicket import BlicketError
from blicket.cli.demo import PICTURES
from blicket.collection import classifying
from blicket.collection.shards import Shard, Stamp
from blicket.perception.coco import read_coco
from tests.collection import made_up
from tests.collection.albums import Album, answers, scene, taught

WORDS = ("wug", "dax", "blue toma")


@pytest.fixture
def album(tmp_path, monkeypatch):
    album = Album(tmp_path / "pictures", monkeypatch)
    for name, thing in {
        "wug/1.png": "wug",
        "dax/1.png": "dax",
        "dax/2.png": "wug",
        "007.Blue_Tomas/é.png": "blue toma",
    }.items():
        album[name] = scene(thing, seed=name)
    album["stone/3.png"] = scene("stone")
    return album


@pytest.fixture
def sorter(kb):
    with taught(kb, *WORDS) as reasoner:
        yield reasoner


def test_each_picture_gets_its_word_or_none(sorter, album):
    (album.folder / "broken.jpg").write_text("no picture")
    album["empty.png"] = scene()
    result = sorter.classify(album.folder)
    assert answers(result) == {
        "007.Blue_Tomas/é.png": "blue toma",
        "dax/1.png": "dax",
        "dax/2.png": "wug",
        "empty.png": None,
        "stone/3.png": None,
        "wug/1.png": "wug",
    }
    assert all(0.5 <= row.probability <= 1 and (row.box is None) == (row.concept is None) for row in result)
    assert [file.path for file in result.broken] == [str(album.folder / "broken.jpg")]
    assert result.concepts == ("blue toma", "dax", "wug")


@pytest.mark.parametrize("among", ["Wugs, dax", ["a wug", "DAX"], ("fep",)])
def test_only_the_named_words_and_their_kinds_count(sorter, album, among):
    sorter.teach("A wug is a kind of fep. A dax is a kind of fep.")
    found = answers(sorter.classify(album.folder, among))
    assert (found["wug/1.png"], found["dax/1.png"], found["007.Blue_Tomas/é.png"]) == ("wug", "dax", None)


def test_a_taught_word_that_was_not_asked_for_keeps_its_pictures(sorter, album):
    zups = [scene({"wug": 1, "zup": 0.5}, seed=str(number)) for number in range(4)]
    album["zup.png"] = zups.pop()
    assert answers(sorter.classify(album.folder, "wug"))["zup.png"] == "wug"
    sorter.teach("This is a zup.", *zups)
    found = answers(sorter.classify(album.folder, "wug"))
    assert (found["zup.png"], found["wug/1.png"]) == (None, "wug")


def test_between_two_kinds_it_gives_their_hypernym(sorter, album):
    twin = [scene("wug", seed=f"lesson {number}") for number in range(3)]
    sorter.teach("This is a zup.", *twin)
    torn = sorter.classify(album.folder).rows[-1]
    assert (torn.concept in ("wug", "zup"), torn.probability) == (True, pytest.approx(0.5, abs=0.05))
    assert sorter.classify(album.folder, threshold=0.7).rows[-1].concept is None

    sorter.teach(
        "A wug is a kind of fep. A zup is a kind of fep. A fep is a kind of gazzer. A dax is a kind of gazzer."
    )
    result = sorter.classify(album.folder, labels="folders")
    assert (answers(result)["wug/1.png"], answers(result)["dax/1.png"]) == ("fep", "dax")
    assert (result.rows[-1].probability > 0.8, result.rows[-1].correct, result.score.too_general) == (True, False, 1)


def test_the_likeliest_kind_needs_a_lead_and_no_majority(sorter):
    sorter.teach("A wug is a kind of fep. A dax is a kind of fep. A blue toma is a kind of fep.")
    with sorter._state.knowledge.transaction():
        classifier = classifying.Classifier(sorter._state.knowledge, sorter._state.model(), ["fep"], None)
    shares = [{"wug": 0.45, "dax": 0.3, "blue toma": 0.25}, {"wug": 0.45, "dax": 0.44, "blue toma": 0.11}]
    table = np.array([[own.get(name, 1) for name in classifier.names] for own in shares])
    assert [classifier.names[place] for place in classifier._choose(table, np.ones(2))] == ["wug", "fep"]


def test_a_taught_word_holds_its_own_among_bundled_ones(kb, album):
    with taught(kb) as reasoner:
        lessons = made_up.scenes(reasoner, [[["Mallard", "Blue Jay"]]] * 5)
        reasoner.teach("This is a wug. It is a kind of Aves.", *lessons)
        pictures = [[["Mallard"] * 4 + ["Blue Jay"] * 3], [["Mallard"] * 8 + ["Blue Jay"]]]
        album["near/1.png"], album["near/2.png"] = made_up.scenes(reasoner, pictures, seed=1, noise=0)
        rows = reasoner.classify(album.folder / "near", "Aves")
    assert [(row.concept, row.probability > 0.75) for row in rows] == [("wug", True), ("Mallard", True)]


def test_a_taught_hypernym_does_not_take_from_its_kinds(sorter, album):
    sorter.teach("This is a fep.", scene("wug", seed="fep"), scene("stone", seed="fep"), scene("stone", seed="2"))
    sorter.teach("A wug is a kind of fep.")
    found = answers(sorter.classify(album.folder))
    assert (found["wug/1.png"], found["stone/3.png"]) == ("wug", "fep")


def test_the_prominent_object_speaks_unless_it_is_none_of_the_words(sorter, album):
    album["x.png"], album["y.png"] = scene("wug", "dax", prominent=1), scene("stone", "rock", "wug")
    *_, x, y = sorter.classify(album.folder)
    assert [(row.concept, row.box[0]) for row in (x, y)] == [("dax", 45), ("wug", 85)]


def test_ask_find_and_classify_take_a_words_probability_from_the_learner(kb, album, monkeypatch):
    def probabilities():
        asked = reasoner.ask("Is there a wug?", picture)
        (found,), (row,) = reasoner.find("a wug"), reasoner.classify(folder, threshold=0.01)
        return [asked.probability if asked.value else 1 - asked.probability, found.probability, row.probability]

    folder = album.folder / "near"
    album["near/1.png"] = picture = scene({"wug": 1, "stone": 1})
    with taught(kb, "wug") as reasoner:
        reasoner.index(folder)
        before = probabilities()
        assert before == pytest.approx([before[0]] * 3, abs=2e-3)
        monkeypatch.setattr(
            type(reasoner._state.model().learner), "compete", lambda self, table, *_: table.clamp(max=-2)
        )
        assert probabilities() == pytest.approx([1 / (1 + np.e**2)] * 3, abs=1e-3)
        assert before[0] > 0.2


def test_among_rivals_the_learner_chooses_from_the_log_odds_that_ask_has(sorter, album, monkeypatch):
    def choose(self, logits, *others):
        calls.append((logits, chosen := original(self, logits, *others)))
        return chosen

    learner = type(sorter._state.model().learner)
    calls, original = [], learner.choose
    monkeypatch.setattr(learner, "choose", choose)
    album["near/1.png"] = picture = scene({"wug": 1, "dax": 0.9})
    (row,) = sorter.classify(album.folder / "near")
    ((logits, chosen),) = calls
    asked = sorter.ask_many([(f"Is there a {word}?", picture) for word in WORDS])
    expected = [answer.probability if answer.value else 1 - answer.probability for answer in asked]
    assert sorted(logits[0].sigmoid().tolist()) == pytest.approx(sorted(expected), abs=2e-3)
    assert row.probability == pytest.approx(float(chosen.max()))


def test_a_correction_counts_at_once_and_nothing_is_seen_twice(sorter, album):
    sorter.classify(album.folder)
    sorter.teach("This is not a wug.", album.scenes[album.folder / "dax/2.png"])
    assert answers(sorter.classify(album.folder))["dax/2.png"] is None
    assert len(album.seen) == 5


def test_an_index_that_cannot_be_written_is_left_as_it_is(sorter, album, kb, monkeypatch):
    def files():
        return {file: file.read_bytes() for file in kb.parent.glob("*-index/*/*")}

    access = os.access
    for indexed in False, True:
        with monkeypatch.context() as patch:
            before, album.seen = files(), []
            patch.setattr(os, "access", lambda path, mode: mode != os.W_OK and access(path, mode))
            album[f"{indexed}.png"] = scene("dax", seed=str(indexed))
            assert answers(sorter.classify(album.folder))[f"{indexed}.png"] == "dax"
            assert (files(), len(album.seen)) == (before, 1 if indexed else 6)
        sorter.index(album.folder)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"among": "wog"}, "nearest known words"),
        ({"among": []}, "Name the words"),
        ({"among": 3}, "Name the words"),
        ({"among": "gazzer"}, "has been seen yet"),
        ({"threshold": 90}, "from 0 to 1"),
        ({"threshold": float("nan")}, "from 0 to 1"),
        ({"labels": "missing.csv"}, "There is no missing.csv"),
    ],
)
def test_a_mistake_is_told_before_any_picture_is_seen(sorter, album, arguments, message):
    sorter.teach("A gazzer is a kind of bird.")
    with pytest.raises(BlicketError, match=message):
        sorter.classify(album.folder, **arguments)
    assert not album.seen


def test_subfolders_in_any_spelling_are_labels(sorter, album):
    album["loose.png"] = scene("wug")
    score = sorter.classify(album.folder, labels="folders").score
    assert (score.accuracy, score.pictures, score.unlabelled, score.outside) == (0.8, 5, 1, ("stone",))
    assert score.confusion == {
        "blue toma": {"blue toma": 1},
        "dax": {"dax": 1, "wug": 1},
        "stone": {"none of these": 1},
        "wug": {"wug": 1},
    }
    assert score.csv().splitlines()[:3] == ["label,blue toma,dax,wug,none of these", "blue toma,1,0,0,0", "dax,0,1,1,0"]


@pytest.mark.parametrize(
    "text",
    [
        "wug/1.png,wug\ndax/2.png,dax\n3.png,none\né.png,blue toma\n",
        "Bird,Photo\nwug,wug/1.png\ndax,dax/2.png\nnone,3.png\nblue toma,é.png",
        "picture,label\nwug/1.png,wug\ndax/2.png,dax\n3.png,none\né.png,blue toma\n",
        "\ufeffMy labels;;\r\n\r\nNo;File Name;Species \r\n1;.\\WUG\\1.PNG;Wugs\r\n2;2;DAX\r\n3;3;None\r\n"
        "4;C:\\old\\007.Blue_Tomas\\e\u0301.png;Blue-Toma\r\n5;dax/1.png;\r\n;;\r\n",
        'image\tconcept\ttrue label\npictures/wug/1.png\tdax\twug\n"2.png"\twug\tdax\n3.png\t\tnone of these\n'
        "é.png\t\t12.blue_toma\n",
    ],
)
def test_labels_are_read_as_spreadsheets_save_them(sorter, album, tmp_path, text):
    (tmp_path / "labels.csv").write_bytes(text.encode())
    result = sorter.classify(album.folder, labels=tmp_path / "labels.csv")
    assert [(row.label, row.correct) for row in result] == [
        ("blue toma", True),
        (None, None),
        ("dax", False),
        ("none of these", True),
        ("wug", True),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("picture,label\n1.png,wug\n", "line 2.*Add its folder"),
        ("picture,label\n2.png,wug\ndax/2.png,dax\n", "line 3.*Keep one label"),
        ("picture,label\nother/2.png,wug\n", 'They name "other/2.png"'),
        ("2.png,wug,sure\n", "no header"),
        ("picture,class,species\n2.png,wug,dax\n", "not clear which counts"),
    ],
)
def test_unclear_labels_are_refused(sorter, album, tmp_path, text, message):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(BlicketError, match=message):
        sorter.classify(album.folder, labels=tmp_path / "labels.csv")


def test_a_result_serves_as_labels(sorter, album, tmp_path):
    first = sorter.classify(album.folder, labels="folders")
    first.save(tmp_path / "rows.csv")
    assert sorter.classify(album.folder, labels=tmp_path / "rows.csv").score == first.score


def test_an_answer_need_be_no_finer_than_the_label_or_the_words(sorter, album):
    sorter.teach("A wug is a kind of fep. A zup is a kind of dax.")
    labels = {"wug/1.png": "fep", "dax/1.png": "zup", "dax/2.png": None, "3.png": "fep", "gone.png": "wug"}
    result = sorter.classify(album.folder, labels=labels)
    assert ([row.correct for row in result], result.score.unmatched) == (
        [None, True, False, False, True],
        ("gone.png",),
    )


def test_many_labels_are_listed_by_their_mistakes(kb, album):
    words = [f"wug {letter}" for letter in "bcdefghijklmno"]
    for word in words:
        album[f"many/{word}/1.png"] = scene(word)
    album["many/wug b/2.png"] = scene("wug c", seed="2")
    with taught(kb, *words) as reasoner:
        lines = str(reasoner.classify(album.folder / "many", labels="folders").score).splitlines()
    assert lines[2:] == ["wug b  1 of 2  wug c (1)", "Always right: 13 labels.", "Accuracy: 93.3% (14 of 15 pictures)."]


def test_coco_is_read_back(sorter, album, tmp_path):
    result = sorter.classify(album.folder)
    result.save(tmp_path / "out.json")
    entries = read_coco(tmp_path / "out.json")
    assert [(entry.name, entry.size) for entry in entries.entries] == [(name, (120, 40)) for name in answers(result)]
    things = [[(entries.categories[thing.category], thing.box) for thing in entry.things] for entry in entries.entries]
    assert things == [[(row.concept, row.box)] if row.concept else [] for row in result]
    scores = [note["score"] for note in json.loads((tmp_path / "out.json").read_text())["annotations"]]
    assert scores == [row.probability for row in result if row.concept]


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    with taught(tmp_path_factory.mktemp("family") / "a.kb", *WORDS) as reasoner:
        reasoner.teach("A wug is a kind of fep. A dax is a kind of fep.")
        yield reasoner


MIXTURES = st.dictionaries(st.sampled_from([*WORDS, "stone"]), st.floats(0.1, 1), min_size=1)


@given(st.lists(st.lists(MIXTURES, max_size=3), min_size=1, max_size=4), st.floats(0.05, 1))
def test_an_answer_meets_the_threshold_whatever_else_is_sorted(family, tmp_path_factory, pictures, threshold):
    def rows(entries):
        shard = Shard.of(entries, lambda features: family._state.model().embed(features).numpy(force=True))
        return [*classifier.classify(tmp_path_factory.getbasetemp(), shard)]

    entries = [(str(number), Stamp(0, 0), scene(*things)) for number, things in enumerate(pictures)]
    with family._state.knowledge.transaction():
        classifier = classifying.Classifier(family._state.knowledge, family._state.model(), ["taught"], threshold)
        together, alone = rows(entries), rows(entries[:1])
    assert all((threshold if row.concept else 0) <= row.probability <= 1 for row in together)
    assert together[0].probability == pytest.approx(alone[0].probability, abs=1e-3)


def test_runs_of_any_length_give_the_same(sorter, album, monkeypatch):
    album["empty.png"] = scene()
    whole = answers(sorter.classify(album.folder))
    monkeypatch.setattr(classifying, "MOST_OBJECTS", 1)
    assert answers(sorter.classify(album.folder)) == whole


def test_attributes_and_defined_words_agree_with_questions(kb, tmp_path):
    folder = tmp_path / "table"
    folder.mkdir()
    shutil.copy(PICTURES / "color.png", folder)
    Image.new("RGB", (48, 32), "gray").save(folder / "blank.png")
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        with pytest.raises(BlicketError, match="No word has been taught"):
            reasoner.classify(folder)
        seen = reasoner.see(folder / "color.png")
        size, shape = (reasoner.ask(f"What is the {kind} of the leftmost object?", seen) for kind in ("size", "shape"))
        leftmost = min(seen.boxes, key=lambda box: box[0] + box[2])
        reasoner.teach(f"Wug means the leftmost {size.value} {shape.value}.")
        blank, row = reasoner.classify(folder)
        assert (blank.concept, blank.probability, row.concept, row.box) == (None, 1, "wug", leftmost)
        assert row.probability == pytest.approx(reasoner.ask("Is there a wug?", seen).probability, abs=0.05)

        _, row = reasoner.classify(folder, "shape")
        asked = reasoner.ask(f"Exist(Filter(Scene(), {row.concept}))", seen)
        assert row.box == seen.boxes[seen.prominent]
        assert row.probability == pytest.approx(asked.trace[-2].objects[seen.prominent], abs=0.05)
