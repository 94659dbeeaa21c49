import errno
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from blicket import BlicketError
from blicket.collection.classes import list_classes
from blicket.collection.classification import Classification, Classified
from blicket.collection.folder_names import folder_names, word_of
from blicket.collection.picture_files import is_passed_over
from blicket.grammar.names import fold
from tests.collection.albums import Album, scene, taught

UNSAFE = ["AC/DC", "../up", "/root", "..", ".hidden", "etc.", "a\\b: c?", "CON", "nul.txt", "1.Bundesliga", "@eaDir"]
UNSAFE += ["lost+found", "x.photoslibrary", "two\nlines"]


@pytest.fixture
def into(tmp_path):
    return tmp_path / "sorted"


@pytest.fixture
def classified(tmp_path):
    """From names and concepts. Each file holds its name, unless it is there already."""

    def classified(concepts):
        rows = []
        for name, concept in concepts.items():
            file = tmp_path / "pictures" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            if not file.exists():
                file.write_bytes(os.fsencode(name))
            rows.append(Classified(str(file), concept, 0.9, None, (1, 1)))
        return Classification(str(tmp_path / "pictures"), tuple(rows), (), ())

    return classified


def files(folder):
    return {file.relative_to(folder).as_posix(): file.read_text() for file in folder.rglob("*") if file.is_file()}


def failing(code):
    def fail(*args, **options):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.mark.parametrize("link", [False, True])
def test_namesakes_all_arrive_and_only_once(classified, into, link):
    result = classified({"x/a.jpg": "wug", "y/a.jpg": "wug", "z/A.JPG": "wug", "b.jpg": None})
    originals = files(Path(result.folder))
    expected = {
        "wug/a.jpg": "x/a.jpg",
        "wug/a (2).jpg": "y/a.jpg",
        "wug/A (3).JPG": "z/A.JPG",
        "none of these/b.jpg": "b.jpg",
    }
    first, second = result.sort_into(into, link), result.sort_into(into, link)
    assert (files(into), files(Path(result.folder))) == (expected, originals)
    assert (second.added, second.present, (into / "wug/a.jpg").is_symlink()) == ({}, first.added, link)
    classified({"w/a.jpg": "wug", "x/a.jpg": "wug"}).sort_into(into, link)
    assert files(into) == expected | {"wug/a (4).jpg": "w/a.jpg"}


def test_equal_pictures_both_arrive(classified, into):
    result = classified({"x/a.jpg": "wug", "y/a.jpg": "wug"})
    shutil.copy2(result.rows[0].picture, result.rows[1].picture)
    assert [len(result.sort_into(into).added) for _ in range(2)] == [2, 0]


def test_a_copy_keeps_its_time_and_stays_private(classified, into):
    result = classified({"a.jpg": "wug"})
    os.utime(result.rows[0].picture, (10**9, 10**9))
    Path(result.rows[0].picture).chmod(0o600)
    result.sort_into(into)
    status = (into / "wug/a.jpg").stat()
    assert (status.st_mtime, status.st_mode & 0o777, status.st_nlink) == (10**9, 0o600, 1)


@pytest.mark.parametrize("link", [False, True])
def test_a_picture_in_another_class_is_reported_and_left(classified, into, link):
    classified({"a.jpg": "wug", "b.jpg": "dax", "c.jpg": "dax"}).sort_into(into, link)
    (into / "dax/b.jpg").rename(into / "wug/renamed.jpg")
    before = files(into)
    sorting = classified({"a.jpg": "dax", "b.jpg": "dax", "c.jpg": "dax"}).sort_into(into, link)
    assert (files(into), [Path(file).name for file in sorting.elsewhere.values()]) == (before, ["a.jpg", "renamed.jpg"])
    assert "wug/renamed.jpg" in str(sorting)
    assert sorting.summary().endswith("(1 already there, 2 left in another class).")


def test_a_link_does_not_pass_for_a_copy(classified, into):
    result = classified({"a.jpg": "wug"})
    result.sort_into(into, link=True)
    sorting = result.sort_into(into)
    assert (sorting.present, "was not copied" in str(sorting)) == ({}, True)


def test_a_folder_in_another_spelling_is_used_and_its_files_are_kept(classified, into):
    (into / "073.Blue_Jay").mkdir(parents=True)
    (into / "073.Blue_Jay/a.jpg").write_text("mine!")
    (into / "073.Blue_Jay/a (2).jpg").symlink_to(into / "nowhere")
    classified({"a.jpg": "blue jay"}).sort_into(into)
    assert files(into) == {"073.Blue_Jay/a.jpg": "mine!", "073.Blue_Jay/a (3).jpg": "a.jpg"}


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_replaced(classified, into, monkeypatch, has_hard_links):
    if not has_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", failing(errno.EPERM))
    result = classified({"a.jpg": "wug", "b.jpg": "wug"})
    result.sort_into(into, progress=lambda done, total: done == 1 and (into / "wug/b.jpg").write_text("mine"))
    assert files(into) == {"wug/a.jpg": "a.jpg", "wug/b.jpg": "mine", "wug/b (2).jpg": "b.jpg"}


@pytest.mark.parametrize("link", [False, True])
def test_runs_at_once_add_each_picture_once(classified, into, link):
    result = classified({f"{number}/a.jpg": "wug" for number in range(40)})
    with ThreadPoolExecutor(3) as pool:
        added = [*pool.map(lambda _: len(result.sort_into(into, link).added), range(3))]
    assert (sum(added), sorted(files(into).values())) == (40, sorted(files(Path(result.folder))))


def test_a_kill_leaves_no_part_of_a_copy_under_a_pictures_name(classified, into):
    result = classified({"a.jpg": "wug"})
    script = f"""
import os, shutil
from blicket.collection.classification import Classification, Classified
shutil.copyfileobj = lambda original, copy: (copy.write(original.read(2)), copy.flush(), os._exit(9))
Classification({result.folder!r}, {result.rows!r}, (), ()).sort_into({str(into)!r})
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert [file.suffix for file in (into / "wug").iterdir()] == [".draft"]
    result.sort_into(into)
    assert [file.path.read_text() for file in list_classes(into)[0]["wug"]] == ["a.jpg"]


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES])
def test_a_failing_disk_stops_the_run_and_the_next_goes_on(classified, into, monkeypatch, code):
    result = classified({"a.jpg": "wug", "b.jpg": "wug"})
    with monkeypatch.context() as patch, pytest.raises(BlicketError, match=rf"{os.strerror(code)}.*\(1 new\)"):
        result.sort_into(into, progress=lambda done, total: patch.setattr(os, "fsync", failing(code)))
    assert (files(into), len(result.sort_into(into).added)) == ({"wug/a.jpg": "a.jpg"}, 1)


def test_copies_that_cannot_fit_are_not_begun(classified, into, monkeypatch):
    disk = shutil.disk_usage(into.parent)._replace(free=1)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: disk)
    with pytest.raises(BlicketError, match="sort by links"):
        classified({"a.jpg": "wug"}).sort_into(into)
    assert not into.exists()


def test_a_file_system_without_links_is_told(classified, into, monkeypatch):
    monkeypatch.setattr(Path, "symlink_to", failing(errno.EPERM))
    with pytest.raises(BlicketError, match="Sort by copies"):
        classified({"a.jpg": "wug"}).sort_into(into, link=True)
    assert [path.name for path in into.parent.iterdir()] == ["pictures"]


@pytest.mark.parametrize("link", [False, True])
def test_a_vanished_picture_is_skipped(classified, into, link):
    result = classified({"a.jpg": "dax", "b.jpg": "wug"})
    Path(result.rows[0].picture).unlink()
    assert "a.jpg is gone" in str(result.sort_into(into, link))
    assert sorted(path.name for path in into.rglob("*")) == ["b.jpg", "wug"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("pictures", "indexed again"),
        ("pictures/sorted", "indexed again"),
        ("shortcut/sorted", "indexed again"),
        (".", "pass for a class"),
        ("pictures/a.jpg", "Name a folder"),
        ("unmounted/sorted", "Name a folder"),
        ("w" * 300, "Cannot"),
        ("blocked", "a file or a link"),
        ("linked", "leads into"),
    ],
)
def test_a_bad_destination_is_refused(classified, tmp_path, name, message):
    classified({"a.jpg": "wug"})
    for folder in "blocked", "linked":
        (tmp_path / folder).mkdir()
    for link, target in {"shortcut": "pictures", "blocked/wug": "pictures", "pictures/more": "linked"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    result = classified({"a.jpg": "wug", "more/b.jpg": "dax"})
    before = sorted(tmp_path.rglob("*"))
    with pytest.raises(BlicketError, match=message):
        result.sort_into(tmp_path / name)
    assert sorted(tmp_path.rglob("*")) == before


def test_long_and_alike_names_stay_distinct(classified, into):
    concepts = ["Turkey", "turkey", "None of these", None, "_", "é" * 200, "é" * 199, "a/b", "a／b"]
    name = "\udcff" + "n" * 250 + ".jpg"
    result = classified({f"{number}{twin}/{name}": one for number, one in enumerate(concepts) for twin in "xy"})
    assert len(result.sort_into(into).added) == 2 * len(concepts)
    assert len({word_of(folder.name) for folder in into.iterdir()}) == len(concepts)


def test_any_name_gives_one_visible_folder_that_is_read_as_it():
    pieces, choice = [*UNSAFE, *" ._/\\:*é7", "com1", "Thumbs.db", "@Syno"], random.Random(0)
    for concept in [*UNSAFE, *("".join(choice.choices(pieces, k=3)) for _ in range(2000))]:
        name = folder_names([concept])[concept]
        assert not (is_passed_over(name, "") or name.endswith((".", " ")) or {*name} & {*'<>:"/\\|?*\n'})
        assert name.partition(".")[0].strip().lower() not in ("con", "nul", "com1")
        assert word_of(name) == fold(concept) or not fold(concept)


@pytest.mark.parametrize("link", [False, True])
def test_sorted_folders_are_read_back_as_the_same_words(kb, tmp_path, into, monkeypatch, link):
    words = ["AC/DC", "con", "1.Bundesliga", "wug jr."]
    album = Album(tmp_path / "pictures", monkeypatch)
    for number, thing in enumerate([*words, "stone"]):
        album[f"{number}.png"] = scene(thing)
    with taught(kb, *words) as reasoner:
        for picture, file in reasoner.classify(album.folder).sort_into(into, link).added.items():
            album.scenes[Path(file)] = album.scenes[Path(picture)]
        score = reasoner.classify(into, labels="folders").score
        assert (score.accuracy, score.outside, {*score.correct}) == (1, (), {*words, "none of these"})
        lesson = reasoner.teach_folder(into)
        assert (lesson.examples, lesson.new_words) == (dict.fromkeys(words, 1), ())
