"""One file for several threads, processes and users. Only what holds in every order of lessons is asserted."""

import shutil
import sqlite3
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

import blicket
from blicket import BlicketError
from blicket.common.saving import check_target
from blicket.errors import BusyKnowledgeBase, attempt
from blicket.ontology import database
from blicket.ontology.migrations import FORMAT_VERSION
from blicket.perception import pretrained
from tests.drawings import draw_things
from tests.ontology.upkeep import FIXTURES, ONE_WORD, execute, look, run, state, tiny, words


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_threads_share_a_reasoner_from_its_first_use_on(kb, tmp_path):
    with tiny(kb) as first:
        first.teach("This is a dax.", look("dax"))
    start = threading.Barrier(6)

    def work(number):
        start.wait()
        for turn in range(3):
            if number % 2:
                reasoner.teach(f"This is a wug{number}. It is a kind of dax.", look(str(number), seed=turn))
            else:
                reasoner.ask("Is there a dax?", look("dax", seed=turn))
                reasoner.backup(tmp_path / f"{number}-{turn}.kb")

    with tiny(kb) as reasoner, ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
        assert [words(reasoner)[f"wug{number}"].examples for number in (1, 3, 5)] == [3, 3, 3]
    for copy in tmp_path.glob("*-1.kb"):
        with tiny(copy) as backup:
            assert sum(concept.examples for concept in backup.concepts()) == len(backup.history()) - 1


def test_threads_take_turns_at_loading_networks(monkeypatch):
    """transformers fails if two of them load one at once."""
    alone, met = threading.Lock(), threading.Event()

    def fetch(checkpoint):
        if not alone.acquire(blocking=False):
            met.set()
            raise BlicketError("together")
        met.wait(0.1)
        alone.release()
        raise BlicketError("alone")

    monkeypatch.setattr(pretrained, "fetch", fetch)
    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(lambda name: attempt(pretrained.load_network, "Dinov2Model", name), "ab")
        assert [*map(str, outcomes)] == ["alone", "alone"]


def test_a_question_is_answered_by_what_is_known_once_its_picture_is_seen(kb, drawn):
    changes, picture = [], draw_things(("wug",), 1)[0]

    def detector(image):
        while changes:
            changes.pop()()
        return [((0, 0, *image.size), 1, "thing")]

    with tiny(kb) as other, blicket.Reasoner.open(kb, detector=detector) as reasoner:
        other.teach("This is a wug.", drawn("wug"))
        changes.append(lambda: other.relearn("photos"))
        assert reasoner.ask("Is there a wug?", picture) == reasoner.ask("Is there a wug?", picture)
        changes.append(lambda: other.forget("wug"))
        with pytest.raises(BlicketError, match='Unknown word "wug"'):
            reasoner.ask("Is there a wug?", Image.new("RGB", (9, 9)))


def test_a_cut_off_change_is_named_where_it_cannot_be_taken_back(kb, tmp_path):
    theirs = tmp_path / "theirs.kb"
    with tiny(kb) as reasoner:
        with closing(sqlite3.connect(kb)) as writer:
            writer.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE model SET heads = zeroblob(1000000)")
            for suffix in ("", "-journal"):
                shutil.copy(f"{kb}{suffix}", f"{theirs}{suffix}")
        with pytest.raises(BlicketError, match=r"cut off.* `blicket check`"):
            reasoner.merge(theirs)
        assert run(theirs, "check").exit_code == 0
        assert reasoner.merge(theirs).conflicts == ()


def test_a_writer_waits_for_another_and_gives_up_clearly(kb, monkeypatch):
    with tiny(kb) as reasoner, closing(sqlite3.connect(kb, 600, check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with monkeypatch.context() as patch:
            patch.setattr(database, "LOCK_WAIT_SECONDS", 0)
            with pytest.raises(BusyKnowledgeBase, match="Another process"):
                reasoner.teach("A wug is a kind of toy.")
        (release := threading.Timer(0.1, other.rollback)).start()
        assert reasoner.teach("A wug is a kind of toy.").new_words == ("wug",)
        release.join()


def test_a_file_that_becomes_newer_while_it_is_open_is_left_alone(kb):
    with blicket.Reasoner.open(kb, ONE_WORD) as reasoner:
        execute(kb, f"PRAGMA user_version = {FORMAT_VERSION + 1}")
        before = kb.read_bytes()
        for call in (reasoner.concepts, reasoner.undo, lambda: reasoner.forget("toy")):
            with pytest.raises(BlicketError, match="Upgrade Blicket"):
                call()
    assert kb.read_bytes() == before


def test_a_full_disk_loses_nothing_and_the_reasoner_goes_on(kb):
    with tiny(kb) as reasoner:
        reasoner.teach("This is a dax.", look("dax"))
        before, connection = state(kb), reasoner._state.knowledge.database._pool.idle[-1].own
        assert connection.execute("PRAGMA synchronous").fetchone() == (3,)  # EXTRA
        connection.execute("PRAGMA max_page_count = 1")
        scenes = [look("wug", seed=seed) for seed in range(20)]
        for change in (
            lambda: reasoner.teach("This is a wug.", *scenes),
            lambda: reasoner.merge(FIXTURES / "format-2.kb"),
        ):
            with pytest.raises(BlicketError, match="disk is full"):
                change()
            assert state(kb) == before
        connection.execute("PRAGMA max_page_count = 100000")
        reasoner.teach("This is a wug.", *scenes)
        reasoner.undo()
        assert state(kb) == before


READ_ONLY = """
import os, sys, blicket, blicket.upkeep.copies
def use(path):
    with blicket.Reasoner.open(path) as reasoner:
        print(len(reasoner.concepts()) > 0, len(reasoner.history(1)), reasoner.check())
        try:
            reasoner.teach("A zorp is a kind of blorp.")
        except blicket.BlicketError as error:
            print("right to write" in str(error))
for path in sys.argv[1:4]:  # which loads all the code, while that can still be read
    use(path)
if os.geteuid() == 0:  # who ignores modes
    os.setuid(65534)
for path in sys.argv[4:]:
    use(path)
for call in (
    lambda: blicket.Reasoner.open(path).backup(path + ".copy"),
    lambda: blicket.Reasoner.open(os.path.dirname(path) + "/barred/a.kb"),
):
    print(*str(blicket.errors.attempt(call)).split()[:2])
assert "torch" not in sys.modules
"""


def test_read_only_files_and_folders_are_read_and_get_no_side_files(kb, tmp_path):
    writable = [kb, *(shutil.copy(FIXTURES / name, tmp_path) for name in ("format-1.kb", "tabletop-words.kb"))]
    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # pytest's own is barred to other users
        folder = Path(home)
        blicket.Reasoner.open(kb, ONE_WORD).close()
        files = [Path(shutil.copy(file, folder)) for file in writable]
        (folder / "barred").mkdir(0)
        for path, mode in zip([*files, folder], (0o444, 0o444, 0o666, 0o555), strict=True):
            path.chmod(mode)
        before = {file: file.read_bytes() for file in files}
        told = python(READ_ONLY, *writable, *files)
        assert told == "True 1 []\n" * 3 + "True 1 []\nTrue\n" * 3 + "Cannot write\nCannot use\n"
        assert {file: file.read_bytes() for file in folder.iterdir() if file.is_file()} == before


def test_a_look_at_the_file_keeps_this_processs_lock(kb):
    """POSIX drops a process's locks on a file when it closes any handle on it."""
    probe = "import sqlite3, sys\ntry: sqlite3.connect(sys.argv[1], 0).execute('BEGIN IMMEDIATE')\n"
    with tiny(kb) as reasoner, reasoner._state.knowledge.transaction(write=True):
        with pytest.raises(BlicketError, match="is a knowledge base"):
            check_target(kb)
        assert python(probe + "except sqlite3.OperationalError as error: print(error)", kb) == "database is locked\n"
