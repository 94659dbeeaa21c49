import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import blicket
from blicket import BlicketError
from blicket.cli.commands import app
from blicket.cli.demo import PICTURES
from blicket.collection import indexing, seeing
from blicket.collection.seeing import list_pictures
from blicket.common import display
from blicket.perception import Detection
from blicket.perception.detectors.proposals import Proposals
from tests.drawings import draw_things
from tests.ontology.upkeep import TINY


@pytest.fixture
def perceiver(kb, request):
    """With the quickest encoder, unless a test names a model."""
    with blicket.Reasoner.open(kb, getattr(request, "param", "tabletop"), detector="proposals") as reasoner:
        yield reasoner


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "pictures"
    for seed, name in enumerate(["a.png", "trip/b.JPG", "trip/day 2/c.webp"]):
        draw(folder / name, seed)
    return folder


@pytest.fixture
def seen(monkeypatch):
    """The pictures that the detector is given."""
    images, detect = [], Proposals.__call__
    monkeypatch.setattr(Proposals, "__call__", lambda self, image: images.append(image) or detect(self, image))
    return images


def draw(file, seed):
    file.parent.mkdir(parents=True, exist_ok=True)
    draw_things(["wug"], seed)[0].save(file)


def scenes(reasoner, folder):
    return dict(reasoner._store.index(folder).scenes())


def counts(report):
    return report.pictures, report.encoded, report.reused, report.unchanged, report.removed


def test_the_index_holds_what_see_gives(kb, tmp_path):
    folder = shutil.copytree(PICTURES, tmp_path / "table")
    Image.new("RGB", (48, 32), "gray").save(folder / "empty.png")
    with blicket.Reasoner.open(kb, "tabletop") as reasoner:
        report, found = reasoner.index(folder), scenes(reasoner, folder)
        assert (sorted(found), len(found["empty.png"])) == (["color.png", "crowd.png", "empty.png", "shape.png"], 0)
        assert report.objects == sum(map(len, found.values()))
        for name, scene in found.items():
            alone = reasoner.see(folder / name)
            assert (scene.boxes, scene.prominent, scene.size) == (alone.boxes, alone.prominent, alone.size)
            assert scene.picture_hash == alone.picture_hash
            np.testing.assert_allclose(scene.features, alone.features, rtol=2e-3, atol=2e-3)


def test_a_later_run_takes_only_what_has_changed(perceiver, folder, seen):
    told = []
    assert counts(perceiver.index(folder, progress=lambda *both: told.append(both))) == (3, 3, 0, 0, 0)
    assert (told[0], told[-1]) == ((0, 3), (3, 3))
    assert counts(perceiver.index(folder)) == (3, 0, 0, 3, 0)
    draw(folder / "a.png", 7)
    draw(folder / "new.png", 8)
    (folder / "trip/b.JPG").unlink()
    assert counts(perceiver.index(folder)) == (3, 2, 0, 1, 1)
    assert len(seen) == 5
    assert scenes(perceiver, folder)["a.png"].picture_hash == perceiver.see(folder / "a.png").picture_hash


@pytest.mark.parametrize("perceiver", ["photos"], indirect=True)
def test_what_was_moved_copied_or_touched_is_not_seen_again(perceiver, folder, seen):
    perceiver.index(folder)
    before = scenes(perceiver, folder)
    (folder / "trip/b.JPG").rename(folder / "renamed.jpg")
    shutil.copy(folder / "a.png", folder / "trip")
    os.utime(folder / "a.png", (0, 0))
    assert counts(perceiver.index(folder)) == (4, 0, 3, 1, 1)
    assert np.array_equal(scenes(perceiver, folder)["renamed.jpg"].features, before["trip/b.JPG"].features)
    assert counts(perceiver.index(folder / "trip")) == (2, 0, 2, 0, 0)
    assert len(seen) == 3


def test_another_picture_of_the_same_size_and_time_is_not_taken_for_a_moved_one(perceiver, tmp_path):
    for seed, name in enumerate(["a.bmp", "b.bmp"]):
        draw(tmp_path / name, seed)
        os.utime(tmp_path / name, (0, 0))
        assert counts(perceiver.index(tmp_path)) == (1, 1, 0, 0, seed)
        (tmp_path / name).unlink()


def test_ctrl_c_keeps_what_is_done_and_so_would_a_kill(perceiver, folder, seen, monkeypatch):
    def stop(done, total):
        on_disk.append(len(scenes(perceiver, folder)))
        if done:
            raise KeyboardInterrupt

    monkeypatch.setattr(seeing, "BATCH_PICTURES", 1)
    for seconds, at_the_stop, after in (np.inf, 0, 1), (0, 2, 2):
        monkeypatch.setattr(indexing, "SAVE_SECONDS", seconds)
        on_disk = []
        with pytest.raises(KeyboardInterrupt):
            perceiver.index(folder, progress=stop)
        assert (on_disk[-1], len(scenes(perceiver, folder))) == (at_the_stop, after)
    assert counts(perceiver.index(folder)) == (3, 1, 0, 2, 0)
    assert len(seen) == 3


def test_broken_files_are_listed_each_time_and_read_once(perceiver, folder, monkeypatch):
    (folder / "cut.png").write_bytes((folder / "a.png").read_bytes()[:900])
    (folder / "empty.heic").touch()
    (folder / "gone.jpg").symlink_to("nowhere")
    os.mkfifo(folder / "pipe.jpg")
    (folder / "notes.txt").touch()
    first = perceiver.index(folder)
    assert [Path(file.path).name for file in first.broken] == ["cut.png", "empty.heic", "gone.jpg", "pipe.jpg"]
    assert all(file.path in file.reason for file in first.broken)
    assert (first.pictures, first.ignored) == (3, 1)
    with monkeypatch.context() as patched:
        patched.delattr(seeing, "decoded")
        assert perceiver.index(folder).broken == first.broken
    draw(folder / "cut.png", 9)
    (folder / "empty.heic").unlink()
    last = perceiver.index(folder)
    assert (counts(last), len(last.broken)) == ((4, 1, 0, 3, 0), 2)


def test_a_file_that_could_not_be_reached_is_tried_again(perceiver, tmp_path):
    draw(file := tmp_path / "a.png", 0)
    away = tmp_path / ".away"
    report = perceiver.index(tmp_path, progress=lambda done, total: file.exists() and file.rename(away))
    assert (report.pictures, len(report.broken)) == (0, 1)
    away.rename(file)
    assert counts(perceiver.index(tmp_path)) == (1, 1, 0, 0, 0)


def test_a_drive_that_is_away_keeps_its_pictures(perceiver, folder, tmp_path):
    drive = (folder / "trip").rename(tmp_path / "drive")
    (folder / "trip").symlink_to(drive)
    perceiver.index(folder)
    drive.rename(tmp_path / "away")
    report = perceiver.index(folder)
    assert (report.pictures, report.removed, report.broken[0].path) == (3, 0, str(folder / "trip"))
    shutil.rmtree(folder)
    with pytest.raises(BlicketError, match="no folder"):
        perceiver.index(folder)
    folder.mkdir()
    with pytest.raises(BlicketError, match="mounted"):
        perceiver.index(folder)
    assert len(scenes(perceiver, folder)) == 3


def test_walking(tmp_path):
    folder = tmp_path / "pictures"
    wanted = ["IMG_1.HEIC", "a\nb.png", "z/=é.Jpeg", os.fsdecode(b"\xff.jpg")]
    for name in [
        *wanted,
        "._IMG_1.HEIC",
        ".git/a.png",
        "z/@eaDir/a.jpg",
        "#recycle/a.png",
        "IMG_1.DNG",
        "Thumbs.db",
        "../b.png",
        "../far/c.png",
    ]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    for link, target in {"a": "z", "z/loop": "..", "up": "..", "linked": "../far"}.items():
        (folder / link).symlink_to(target)
    listing = list_pictures(folder)
    assert ([*listing.pictures], listing.others, listing.unreadable) == (
        sorted([*wanted, "linked/c.png"]),
        ["IMG_1.DNG"],
        {},
    )


def test_an_index_keeps_its_detector_until_another_is_named(perceiver, kb, tmp_path):
    def corner(image):
        return [Detection((0, 0, 9, 9))]

    draw(tmp_path / "a.png", 0)
    perceiver.index(tmp_path)
    draw(tmp_path / "b.png", 1)
    with blicket.Reasoner.open(kb) as plain, blicket.Reasoner.open(kb, detector=corner) as own:
        assert counts(plain.index(tmp_path)) == (2, 1, 0, 1, 0)
        assert scenes(plain, tmp_path)["b.png"].boxes == perceiver.see(tmp_path / "b.png").boxes
        assert own.index(tmp_path).encoded == 2
        assert plain.index(tmp_path).unchanged == 2
        draw(tmp_path / "c.png", 2)
        with pytest.raises(BlicketError, match=r"corner\. Name that detector again"):
            plain.index(tmp_path)
        assert {scene.boxes for scene in scenes(plain, tmp_path).values()} == {((0, 0, 9, 9),)}


def test_the_command(perceiver, kb, folder, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, ["index", *map(str, arguments), "--kb", str(kb)])

    draw(folder / os.fsdecode(b"\xff.png"), 5)
    (folder / os.fsdecode(b"\xfe\x1b.png")).touch()
    first = run(folder, "--detector", "proposals")
    assert "4 encoded, 1 broken" in first.stdout
    assert "\x1b" not in first.stdout
    assert first.stderr.splitlines()[-1] == "Indexing: 5 of 5 pictures"

    again = [sys.executable, "-X", "importtime", "-m", "blicket", "index", folder, "--detector", "proposals", "--json"]
    second = subprocess.run([*again, "--kb", kb], capture_output=True, text=True, check=True)
    assert json.loads(second.stdout)["unchanged"] == 4
    assert "torch" not in second.stderr

    (listed,) = json.loads(run("--list", "--json").stdout)
    assert (listed["folder"], listed["pictures"], listed["broken"], listed["searchable"]) == (str(folder), 4, 1, True)
    assert run(folder, "--drop").exit_code == 0
    assert run("--list").stdout == "No folder has an index.\n"
    (tmp_path / "bare").mkdir()
    mistakes = {(): "Use", (folder, "--drop"): "no index", (kb,): "is a file", (tmp_path / "bare",): "no pictures"}
    for arguments, message in mistakes.items():
        assert message in str(run(*arguments).exception)


def test_the_time_left_leaves_out_the_loading_of_the_networks(monkeypatch, capsys):
    with display.meter("Indexing") as progress:
        for done in range(0, 41, 8):
            now = done and 100 + done / 2
            monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=lambda now=now: now))
            progress(done, 152)
    assert capsys.readouterr().err.splitlines()[-1] == "Indexing: 32 of 152 pictures, 2.0 a second, 0:01:00 left"


def test_the_pace_starts_anew_with_a_second_stage(monkeypatch, capsys):
    with display.meter("Indexing") as progress:
        for now, done in [(0, 20), (20, 40), (40, 0), (60, 10), (80, 20)]:
            monkeypatch.setattr(display, "time", SimpleNamespace(monotonic=lambda now=now: now))
            progress(done, 40)
    assert capsys.readouterr().err.splitlines()[-1] == "Indexing: 20 of 40 pictures, 0.5 a second, 0:00:40 left"


@pytest.mark.parametrize("work", ["index", "classify"])
def test_another_model_on_the_way_stops_the_work_and_spoils_no_index(perceiver, kb, tmp_path, work):
    (folder := tmp_path / "drawn").mkdir()
    draw_things(["wug"], 0)[0].save(folder / "a.png")
    perceiver.teach("This is a wug.", folder / "a.png")
    with blicket.Reasoner.open(kb) as other:
        with pytest.raises(BlicketError, match="another model meanwhile"):
            getattr(perceiver, work)(folder, progress=lambda done, _: done or other.relearn(TINY))
        other.undo()
    assert perceiver.index(folder).encoded == 1
