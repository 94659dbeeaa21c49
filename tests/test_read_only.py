"""A reasoner that was opened read-only answers as any other does, and changes no byte."""

import shutil

import pytest

from blicket import ReadOnly, Reasoner
from blicket.collection import store
from blicket.errors import KnowledgeBaseError
from tests.collection.albums import Album, answers, scene, taught, to_format_2
from tests.ontology.upkeep import FIXTURES


def contents(folder):
    return {file: file.is_file() and (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.rglob("*")}


@pytest.fixture
def album(tmp_path, kb, monkeypatch):
    album = Album(tmp_path / "pictures", monkeypatch)
    album["a.png"], album["b.png"] = scene("wug"), scene("dax")
    with taught(kb, "wug", "dax") as reasoner:
        reasoner.index(album.folder)
    return album


def test_no_file_is_made(kb):
    for path in (kb, ":memory:"):
        with pytest.raises(KnowledgeBaseError, match="no knowledge base"):
            Reasoner.open(path, read_only=True)
    assert not kb.exists()
    kb.touch()
    with pytest.raises(KnowledgeBaseError, match="is empty"):
        Reasoner.open(kb, read_only=True)


def test_every_change_is_refused_before_its_input_is_read(album, kb, tmp_path):
    before, absent = contents(tmp_path), tmp_path / "absent"
    with Reasoner.open(kb, read_only=True) as reasoner:
        for change, *arguments in [
            (reasoner.teach, "This is a wug.", absent),
            (reasoner.teach_folder, absent),
            (reasoner.teach_labels, absent),
            (reasoner.mark, "a wug", absent, True),
            (reasoner.add_rules, "pet(X) :- wug(X)."),
            (reasoner.index, absent),
            (reasoner.drop_index, album.folder),
            (reasoner.import_ontology, absent),
            (reasoner.forget, "wug"),
            (reasoner.forget_fact, "A wug is a kind of bird."),
            (reasoner.forget_import, absent),
            (reasoner.rename, "wug", "zorp"),
            (reasoner.merge, absent),
            (reasoner.relearn, absent),
            (reasoner.undo,),
            (reasoner.erase,),
        ]:
            with pytest.raises(ReadOnly, match="read-only"):
                change(*arguments)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("is_older", [False, True])
def test_pictures_are_searched_and_sorted(album, kb, tmp_path, is_older):
    if is_older:
        to_format_2(tmp_path / "test.kb-index")
    album["c.png"] = scene("wug", seed="new")
    before, album.seen = contents(tmp_path), []
    with Reasoner.open(kb, read_only=True) as reasoner:
        assert reasoner.find("a dax")[0].picture.endswith("b.png")
        assert reasoner.ask("Is there a wug?", scene("wug")).value is True
        assert answers(reasoner.classify(album.folder)) == {"a.png": "wug", "b.png": "dax", "c.png": "wug"}
        assert reasoner.check() == []
    assert album.seen == ["c.png"]
    assert contents(tmp_path) == before


def test_a_current_index_is_not_copied(album, kb, monkeypatch):
    monkeypatch.delattr(store.Store, "scratch")
    with Reasoner.open(kb, read_only=True) as reasoner:
        assert answers(reasoner.classify(album.folder)) == {"a.png": "wug", "b.png": "dax"}


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*.kb")), ids=lambda file: file.stem)
def test_older_formats_are_read(file, kb, tmp_path):
    shutil.copy(file, kb)
    before = contents(tmp_path)
    with Reasoner.open(kb, read_only=True) as reasoner:
        assert reasoner.concepts()
        assert reasoner.sparql("ASK { ?s ?p ?o }").askAnswer
        with pytest.raises(ReadOnly):
            reasoner.teach("A zorp is a kind of blorp.")
    assert contents(tmp_path) == before
