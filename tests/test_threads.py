"""Long work in one thread does not hold up others, and each call sees one moment. Events set the order, never times."""

import sqlite3
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import pytest

from blicket import BlicketError, Reasoner
from blicket.collection import classifying, index, indexing, loading, search, writer
from blicket.collection.stamps import Stamp
from blicket.common.once import once
from blicket.common.turns import Turns
from blicket.ontology import memo
from blicket.perception import pictures
from blicket.reasoning import lesson_storing
from tests.collection.albums import Album, answers, indexed, scene

NEVER = 120  # seconds, after which a wait counts as endless


@contextmanager
def paused(monkeypatch, owner, name, call, *arguments, **options):
    """Run `call` in a thread of its own, and stop it after its first use of `owner.name` until the block ends."""
    reached, resume, original = threading.Event(), threading.Event(), getattr(owner, name)

    def stopping(*given, **named):
        result = original(*given, **named)
        if not reached.is_set():
            reached.set()
            assert resume.wait(NEVER), "it held up another thread"
        return result

    monkeypatch.setattr(owner, name, stopping)
    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(call, *arguments, **options)
        try:
            assert reached.wait(NEVER), outcome.result(0)
            yield outcome
        finally:
            resume.set()
    outcome.result()


@pytest.fixture
def album(tmp_path, monkeypatch):
    album = Album(tmp_path / "pictures", monkeypatch)
    album["a.png"], album["b.png"], album["c.png"] = scene("wug"), scene("dax"), scene("wug", seed="c")
    return album


@pytest.fixture
def reasoner(kb, album):
    with indexed(kb, album, "wug", "dax") as reasoner:
        yield reasoner
        assert reasoner.check() == []


def test_questions_go_on_during_a_lesson_and_see_it_only_once_it_is_stored(reasoner, monkeypatch):
    before = reasoner.ask("Is there a wug?", scene("wug"))
    with paused(monkeypatch, lesson_storing, "teach", reasoner.teach, "This is a zorp.", scene("wug")):
        assert reasoner.ask("Is there a wug?", scene("wug")) == before
        assert reasoner.concepts("zorp") == []
        assert reasoner.find("a dax")[0].picture.endswith("b.png")
    assert reasoner.ask("Is there a wug?", scene("wug")).probability != before.probability


def test_a_long_search_holds_up_no_question_or_change_and_keeps_its_moment(reasoner, monkeypatch):
    before = reasoner.find("a wug", limit=None)
    monkeypatch.setattr(search, "LARGEST_BATCH", 1)
    with paused(monkeypatch, search.Search, "_ground", reasoner.find, "a wug", limit=None) as found:
        assert reasoner.ask("Is there a wug?", scene("wug")).value is True
        reasoner.forget("wug")
        with pytest.raises(BlicketError, match="Unknown word"):
            reasoner.ask("Is there a wug?", scene("wug"))
    assert [one.probability for one in found.result()] == pytest.approx([one.probability for one in before], abs=1e-3)


def test_a_long_classification_holds_up_no_question_or_change_and_keeps_its_moment(reasoner, album, monkeypatch):
    with paused(monkeypatch, classifying.Classifier, "__init__", reasoner.classify, album.folder) as sorting:
        reasoner.rename("wug", "zorp")
        assert answers(reasoner.classify(album.folder))["a.png"] == "zorp"
        reasoner.drop_index(album.folder)
    assert answers(sorting.result()) == {"a.png": "wug", "b.png": "dax", "c.png": "wug"}
    assert sorting.result().concepts == ("dax", "wug")


def test_readers_keep_the_old_model_until_a_new_one_is_stored(reasoner, monkeypatch):
    state = reasoner._state

    def replace():
        with state.knowledge.transaction(write=True):
            state.knowledge.model.replace("other", state.settings | {"new": True}, state.knowledge.model.heads())
            assert state.settings["new"]
            state.check_parts()

    with paused(monkeypatch, state, "check_parts", replace), state.same_model():
        assert "new" not in state.settings
        assert reasoner.find("a dax")[0].picture.endswith("b.png")
    assert state.settings["new"]


def test_overlapping_readers_let_another_process_commit(reasoner, kb, monkeypatch):
    """A process has one lock for all its readers, so a new one must not join the old while a commit waits."""
    with (
        paused(monkeypatch, search.Search, "_ground", reasoner.find, "a wug") as found,
        closing(sqlite3.connect(kb, 0, isolation_level=None)) as other,
    ):
        other.executescript("BEGIN; UPDATE event SET text = 'changed'")
        assert reasoner.history(1)[0].text != "changed"
        other.execute("COMMIT")
        assert reasoner.history(1)[0].text == "changed"
    assert len(found.result()) == 3


def test_a_long_read_gives_way_to_another_process(reasoner, kb):
    knowledge = reasoner._state.knowledge
    with knowledge.transaction(), closing(sqlite3.connect(kb, 0, isolation_level=None)) as other:
        before = knowledge.history.events(), knowledge.database.revision()
        other.executescript("BEGIN; UPDATE event SET text = 'changed'")
        knowledge.database.give_way()
        other.execute("COMMIT")
        assert (knowledge.history.events(), knowledge.database.revision()) == before


def test_threads_keep_to_the_file_that_was_opened(reasoner, kb, tmp_path):
    """If another has taken its name, they take turns with the connections that they have."""
    kb.rename(tmp_path / "moved.kb")
    Reasoner.open(kb, "tabletop").close()
    with ThreadPoolExecutor(1) as thread:
        with reasoner._state.knowledge.transaction():
            assert reasoner._state.knowledge.database._pool._another() is None
            listing = thread.submit(reasoner.concepts, "wug")
        assert listing.result()
    (tmp_path / "moved.kb").replace(kb)


def test_closing_waits_for_a_transaction_and_refuses_the_next(kb, monkeypatch):
    reasoner = Reasoner.open(kb, "tabletop")
    with (
        ThreadPoolExecutor(1) as thread,
        paused(monkeypatch, lesson_storing, "teach", reasoner.teach, "A wug is a kind of toy."),
    ):
        thread.submit(reasoner.close)
    with pytest.raises(BlicketError, match="closed"):
        reasoner.concepts()
    with Reasoner.open(kb) as again:
        assert again.concepts("wug")
        assert again.check() == []


def test_what_is_shared_lasts_for_one_revision_and_a_bounded_number_of_uses(reasoner, monkeypatch):
    knowledge = reasoner._state.knowledge

    def make(knowledge):
        return object()

    def shared():
        with knowledge.transaction():
            return knowledge.shared(make)

    first = shared()
    with knowledge.transaction(), ThreadPoolExecutor(1) as thread:
        assert thread.submit(shared).result() is first
    reasoner.teach("A wug is a kind of toy.")
    assert (second := shared()) is not first
    monkeypatch.setattr(memo, "MOST_USES", 1)
    assert [shared() for _ in range(3)][-1] is not second


def test_a_folder_is_searched_and_sorted_while_it_is_indexed(reasoner, album, monkeypatch):
    monkeypatch.setattr(indexing, "SAVE_SECONDS", 0)
    album["d.png"], album["e.png"] = scene("dax", seed="d"), scene("dax", seed="e")
    (old,) = reasoner._store.searchable()
    with paused(monkeypatch, writer.Writer, "add", reasoner.index, album.folder):
        assert len(reasoner.find("a dax")) == 4
        (new,) = reasoner._store.searchable()
        assert new.parts[0].shard is old.parts[0].shard  # so it was not read and verified again
        assert answers(reasoner.classify(album.folder))["e.png"] == "dax"
        monkeypatch.setattr(indexing, "MOST_SEEN_TWICE", 0)
        with pytest.raises(BlicketError, match="being indexed"):
            reasoner.classify(album.folder)
    assert len(reasoner.find("a dax")) == 5


@pytest.mark.parametrize("step", [(index.Part, "open"), (search.Searched, "__init__")], ids=["opening", "ranking"])
def test_a_search_outlives_the_shards_that_another_process_merges_away(reasoner, kb, album, monkeypatch, step):
    with Reasoner.open(kb) as other, paused(monkeypatch, *step, other.find, "a dax") as found:
        for name in ("a.png", "c.png"):
            (album.folder / name).unlink()
        reasoner.index(album.folder)
    assert [one.picture for one in found.result()] == [str(album.folder / "b.png")]


def test_a_stopped_run_keeps_what_was_done_and_frees_the_folder(reasoner, album):
    def stop(done, total):
        if done == 1:
            raise BlicketError("Stopped.")

    album["d.png"], album["e.png"] = scene("dax", seed="d"), scene("dax", seed="e")
    with ThreadPoolExecutor(1) as thread, pytest.raises(BlicketError, match="Stopped"):
        thread.submit(reasoner.index, album.folder, progress=stop).result()
    report = reasoner.index(album.folder)
    assert (report.unchanged, report.encoded) == (4, 1)


def test_a_thread_starts_its_decoder_without_a_fork(album, monkeypatch):
    monkeypatch.delattr(loading, "_forked")
    file = loading.File(path := album.folder / "a.png", path.name, Stamp.at(path))
    with ThreadPoolExecutor(1) as thread:
        (image,) = thread.submit(list, loading.decoded([file])).result()
    assert image.size == (120, 40)


def test_overlapping_decodings_leave_the_hosts_warnings_as_they_were():
    before, (first, second) = [*warnings.filters], (pictures._decoding(name) for name in "ab")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert warnings.filters == before


def test_threads_that_want_one_network_at_once_get_the_same():
    together = threading.Barrier(2)

    @once
    def load(name):
        with suppress(threading.BrokenBarrierError):
            together.wait(0.1)
        return object()

    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(load, ["dino", "dino"])
    assert first is second


FIRST_IMPORTS = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
from blicket.common.lazy import LazyModule
sys.path.insert(0, sys.argv[1])
sys.started = threading.Event()
with ThreadPoolExecutor() as threads:
    whole = threads.submit(lambda: LazyModule("heavy").VALUE)
    sys.started.wait()
    assert LazyModule("heavy.part").VALUE == whole.result() == 7
"""


def test_one_thread_imports_a_package_while_another_imports_its_module(tmp_path):
    (tmp_path / "heavy").mkdir()
    (tmp_path / "heavy/part.py").write_text("from heavy.other import VALUE")
    (tmp_path / "heavy/other.py").write_text("VALUE = 7")
    starting = "import sys, time; sys.started.set(); time.sleep(0.1); from heavy.part import VALUE"
    (tmp_path / "heavy/__init__.py").write_text(starting)
    subprocess.run([sys.executable, "-c", FIRST_IMPORTS, tmp_path], check=True, timeout=NEVER)


def test_a_search_between_its_batches_leaves_its_turn_to_others(reasoner, monkeypatch):
    reasoner._store.turns = Turns(1)
    with paused(monkeypatch, search.Search, "_threshold", reasoner.find, "a wug", limit=1):
        assert reasoner.find("a dax")[0].picture.endswith("b.png")
