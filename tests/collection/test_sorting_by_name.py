"""Sorting with `photos`, which knows words by their names and looks at whole pictures."""

import pytest

from blicket import BlicketError
from blicket.perception.detectors import detr
from tests.collection import made_up
from tests.collection.albums import Album, answers
from tests.drawings import draw_things


@pytest.fixture
def album(tmp_path, monkeypatch):
    return Album(tmp_path / "pictures", monkeypatch)


def show(reasoner, album, *words):
    for word, scene in zip(words, made_up.scenes(reasoner, [[[word]] for word in words], noise=0), strict=True):
        album[f"{word.removesuffix(' fruit')}/1.png"] = scene


def test_names_alone_sort_drawings(reasoner, tmp_path):
    for thing in ("wug", "dax", "toma"):
        draw_things([thing], 0)[0].save(tmp_path / f"{thing}.png")
    found = answers(reasoner.classify(tmp_path, "fish, flower"))
    assert found == {"wug.png": "fish", "dax.png": "flower", "toma.png": None}


def test_a_hypernym_beside_its_kind_gets_what_is_not_of_that_kind(reasoner, album):
    assert reasoner.ask("Is a t-shirt a kind of shirt?").value is True
    show(reasoner, album, "shirt", "t-shirt", "hat")
    result = reasoner.classify(album.folder, "shirt,t-shirt", labels="folders")
    assert answers(result) == {"shirt/1.png": "shirt", "t-shirt/1.png": "t-shirt", "hat/1.png": None}
    assert result.concepts == ("shirt", "t-shirt")


def test_beside_an_apple_an_orange_is_the_fruit(reasoner, album):
    show(reasoner, album, "apple", "orange fruit")
    result = reasoner.classify(album.folder, "apple,orange", labels="folders")
    assert answers(result) == {"apple/1.png": "apple", "orange/1.png": "orange fruit"}
    assert result.score.accuracy == 1
    assert reasoner.classify(album.folder, "red,orange").concepts == ("orange", "red")


def test_a_made_up_name_is_refused_before_any_picture_is_seen(reasoner, album):
    show(reasoner, album, "apple")
    with pytest.raises(BlicketError, match='Unknown word "wug"'):
        reasoner.classify(album.folder, "apple,wug")
    assert not album.seen


def test_only_indexing_runs_the_detector(reasoner, tmp_path, monkeypatch):
    folder = tmp_path / "pictures"
    (folder / "wug").mkdir(parents=True)
    draw_things(["wug"], 0)[0].save(folder / "wug/a.png")
    with monkeypatch.context() as patch:
        for method in ("__init__", "queries"):  # another test may have loaded it
            patch.setattr(detr.Detr, method, lambda *_: pytest.fail("It used the detector."))
        assert reasoner.teach_folder(folder).examples == {"wug": 1}
        assert answers(reasoner.classify(folder)) == {"wug/a.png": "wug"}
    looked, queries = [], detr.Detr.queries
    monkeypatch.setattr(detr.Detr, "queries", lambda *arguments: looked.append(arguments) or queries(*arguments))
    assert (reasoner.index(folder).encoded, len(looked)) == (1, 1)
    assert answers(reasoner.classify(folder)) == {"wug/a.png": "wug"}
    assert (reasoner.index(folder).unchanged, len(looked)) == (1, 1)
