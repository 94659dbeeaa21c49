"""Long work in one thread does not hold up others, and each call sees one moment. Events set the order, never times."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from blicket import BlicketError, Reasoner
from blicket.collection import classifying, search
from blicket.ontology import memo
from blicket.reasoning import lesson_storing
from tests.collection.albums import Album, answers, scene, taught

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
    with taught(kb, "wug", "dax") as reasoner:
        reasoner.index(album.folder)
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
            state.knowledge.replace_model("other", state.settings | {"new": True}, state.knowledge.heads())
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
