"""`find` with a threshold, and by an example picture."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from typer.testing import CliRunner

from blicket import BlicketError, Reasoner
from blicket.cli.commands import app
from blicket.cli.demo import PICTURES
from blicket.collection import finding
from tests.collection.albums import Album, indexed, scene

WUGS = 25


@pytest.fixture
def album(tmp_path, monkeypatch):
    album = Album(tmp_path / "pictures", monkeypatch)
    for number in range(WUGS):
        album[f"wug/{number}.png"] = scene("stone", "wug", seed=number)
    album["dax.png"], album["empty.png"] = scene("dax"), scene()
    return album


@pytest.fixture
def birds(kb, album):
    with indexed(kb, album, "wug", "fep") as reasoner:
        yield reasoner


def run(kb, *words):
    return CliRunner().invoke(app, ["find", *map(str, words), "--kb", str(kb)], catch_exceptions=False)


@pytest.mark.parametrize("query", [{"text": "a wug"}, {"like": scene("wug")}], ids=["text", "like"])
def test_a_threshold_gives_all_that_reach_it(birds, query, monkeypatch):
    monkeypatch.setattr(finding, "FIRST_RANKED", 2)
    everything = birds.find(**query, limit=None)

    def found(**options):
        return [one.picture for one in birds.find(**query, **options)]

    pictures = [one.picture for one in everything]
    assert found(threshold=0.5) == pictures[:WUGS]
    assert found(threshold=0) == pictures
    assert found() == found(threshold=0.5, limit=20) == pictures[:20]
    Path(pictures[0]).unlink()
    assert found(threshold=0.5) == pictures[1:WUGS]


def test_an_empty_result_tells_the_best_probability(birds, kb):
    found, (best,) = birds.find("a fep", threshold=0.9), birds.find("a fep", limit=1)
    assert (found, found.best_probability) == ([], pytest.approx(best.probability))
    result = run(kb, "a fep", "--threshold", 0.9, "--json")
    assert json.loads(result.stdout) == []
    assert "reaches the threshold of 0.9. The likeliest has " in result.stderr
    assert len(json.loads(run(kb, "a wug", "--threshold", 0.5, "--json").stdout)) == WUGS
    assert len(json.loads(run(kb, "a wug", "--threshold", 0.5, "--limit", 20, "--json").stdout)) == 20


def test_the_example_is_the_prominent_object_and_nothing_is_stored(birds):
    history = birds.history()
    first, *_, last = birds.find(like=scene("dax", "wug", prominent=1), limit=None)
    assert (Path(first.picture).parent.name, first.boxes) == ("wug", ((45, 5, 75, 30),))
    assert (Path(last.picture).name, last.probability, last.boxes) == ("empty.png", 0, ())
    assert Path(birds.find(like=scene("dax", "wug"))[0].picture).name == "dax.png"
    assert birds.history() == history


def test_the_probability_is_that_of_a_taught_word(kb):
    with Reasoner.open(kb, "tabletop") as reasoner:
        reasoner.index(PICTURES)
        seen = reasoner.see(PICTURES / "crowd.png")
        like = {one.picture: one.probability for one in reasoner.find(like=seen)}
        reasoner.teach("This is a wug.", seen)
        assert like == pytest.approx({one.picture: one.probability for one in reasoner.find("a wug")}, abs=0.01)

        box = seen.boxes[seen.prominent - 1]
    best, *_ = json.loads(run(kb, "--like", PICTURES / "crowd.png", "--box", ",".join(map(str, box)), "--json").stdout)
    assert (Path(best["picture"]).name, best["boxes"]) == ("crowd.png", [[*box]])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "one of the two"),
        ({"text": "a wug", "like": scene("wug")}, "one of the two"),
        ({"like": scene()}, "No object"),
        ({"like": replace(scene("wug"), encoder="another")}, "another encoder"),
        ({"like": "missing.png"}, "missing.png"),
        ({"text": "a wug", "threshold": 90}, "from 0 to 1"),
        ({"text": "a wug", "threshold": float("nan")}, "from 0 to 1"),
    ],
)
def test_wrong_arguments(birds, arguments, message):
    with pytest.raises(BlicketError, match=message):
        birds.find(**arguments)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "either a text or an example"),
        (("a wug", "--like", "a.png"), "either a text or an example"),
        (("a wug", "--box", "1,1,9,9"), "--like"),
        (("a wug", "--uncertain", "--threshold", 0.5), "neither"),
    ],
)
def test_wrong_options(kb, words, message):
    with pytest.raises(BlicketError, match=message):
        run(kb, *words)
