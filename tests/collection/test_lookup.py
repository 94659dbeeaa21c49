"""A question about an indexed picture takes its scene from the index."""

import os
import shutil
import subprocess
import sys

import pytest

from blicket import Reasoner
from blicket.cli.demo import PICTURES
from blicket.perception import Detection
from blicket.perception.scenes import Perception

COUNT = "How many things are there?"


@pytest.fixture
def picture(tmp_path):
    (tmp_path / "pictures/trip").mkdir(parents=True)
    return shutil.copyfile(PICTURES / "shape.png", tmp_path / "pictures/trip/a.png")


@pytest.fixture
def table(kb, picture):
    with Reasoner.open(kb, "tabletop") as reasoner:
        reasoner.index(picture.parents[1])
        yield reasoner


@pytest.fixture
def seen(monkeypatch):
    """The pictures that went to the networks."""
    images, recall = [], Perception.recall
    monkeypatch.setattr(Perception, "recall", lambda self, image: images.append(image) or recall(self, image))
    return images


def test_the_answer_is_that_of_the_picture_by_any_of_its_paths(table, picture, seen, tmp_path, monkeypatch):
    monkeypatch.chdir(picture.parent)
    (tmp_path / "link.png").symlink_to(picture)
    question = "How many cubes are there?"
    answers = table.ask_many((question, path) for path in (picture, "a.png", "../trip/a.png", tmp_path / "link.png"))
    assert not seen
    fresh = table.ask(question, picture.read_bytes())
    assert [(a.value, a.probability) for a in answers] == [(fresh.value, pytest.approx(fresh.probability, 1e-3))] * 4


def test_the_command_loads_no_network_and_explains(table, kb, picture, tmp_path):
    """Nor does a search wait for what only seeing needs."""
    code = (
        "import sys, blicket.cli, blicket.models.model, blicket.collection.search, blicket.collection.sheet\n"
        "assert 'torchvision' not in sys.modules\n"
        "blicket.cli.main()"
    )
    command = [sys.executable, "-X", "importtime", "-c", code, "ask", COUNT, picture, "--kb", kb]
    result = subprocess.run([*command, "--explain", tmp_path / "why.html"], capture_output=True, text=True, check=True)
    assert " transformers" not in result.stderr and " timm" not in result.stderr
    assert "data:image/jpeg" in (tmp_path / "why.html").read_text("utf-8")


def test_a_lesson_stores_what_seeing_would_have(table, picture, seen):
    table.teach("This is a wug.", picture)
    indexed, fresh = table.see(picture), table.see(picture.read_bytes())
    assert not seen
    assert (indexed.boxes, indexed.crops, indexed.picture_hash) == (fresh.boxes, fresh.crops, fresh.picture_hash)
    assert indexed.features == pytest.approx(fresh.features, rel=1e-3, abs=1e-4)
    table.teach("This is a wug.", fresh)
    assert [table.crop(shown.number) for shown in table.concept("wug").shown] == [fresh.crops[fresh.prominent]]


def test_a_changed_file_is_seen(table, picture, seen):
    os.utime(picture, ns=(0, 0))
    assert (table.ask(COUNT, picture).value, len(seen)) == (4, 0)
    shutil.copyfile(PICTURES / "crowd.png", picture)
    assert (table.ask(COUNT, picture).value != 4, len(seen)) == (True, 1)


def test_another_detector_runs(table, kb, picture, seen):
    with Reasoner.open(kb, detector=lambda image: [Detection((10, 10, 90, 90))]) as reasoner:
        assert reasoner.ask(COUNT, picture).value == 1


def test_an_index_that_is_being_written_still_serves(table, picture, seen):
    with table._store.writing(picture.parents[1], "tabletop"):
        assert (table.ask(COUNT, picture).value, seen) == (4, [])


@pytest.mark.parametrize("pattern", ["manifest*.json", "*.features.npy"])
def test_a_damaged_index_is_passed_over(table, kb, picture, seen, pattern):
    for file in table._store.root.glob(f"*/{pattern}"):
        file.write_bytes(file.read_bytes()[:-1] + b"\x01")
    with Reasoner.open(kb) as reasoner:
        assert (reasoner.ask(COUNT, picture).value, len(seen)) == (4, 1)
