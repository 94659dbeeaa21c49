import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import blicket
from blicket.errors import BlicketError, Conflict, DamagedKnowledgeBase, KnowledgeBaseError
from blicket.ontology.migrations import FORMAT_VERSION
from tests.ontology.upkeep import execute

BIRDS = Path(blicket.__file__).parent / "models/birds"


def test_a_file_knows_its_format_and_its_model(kb):
    blicket.Reasoner.open(kb, "birds").close()
    assert execute(kb, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    with blicket.Reasoner.open(kb) as reopened:
        assert "Blue Jay" in {concept.name for concept in reopened.concepts()}
    with pytest.raises(BlicketError, match='made with the model "birds"'):
        blicket.Reasoner.open(kb, "photos")


def test_a_file_needs_its_models_folder_no_longer(kb, tmp_path, drawn):
    folder = shutil.copytree(BIRDS, tmp_path / "mine")
    blicket.Reasoner.open(kb, folder).close()
    shutil.rmtree(folder)
    with blicket.Reasoner.open(kb) as reasoner:
        reasoner.teach("This is a wug.", drawn("wug"))
        assert reasoner.ask("Is there a wug?", drawn("wug", seed=1)).value is True


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda kb: kb.write_text("my shopping list"), "not a Blicket knowledge base"),
        (lambda kb: kb.write_text("x"), "not a Blicket knowledge base"),
        (lambda kb: (kb.unlink(), execute(kb, "CREATE TABLE mine (x)")), "not a Blicket knowledge base"),
        (lambda kb: execute(kb, f"PRAGMA user_version = {FORMAT_VERSION + 1}"), "Upgrade Blicket"),
        (lambda kb: kb.write_bytes(kb.read_bytes()[:20000]), "malformed"),
        (lambda kb: kb.write_bytes(kb.read_bytes().replace(b"INDEX label_key", b"IND\xffX label_key")), "is damaged"),
        (lambda kb: execute(kb, "UPDATE model SET name = CAST(x'ff' AS TEXT)"), "not UTF-8. The file is damaged"),
    ],
)
def test_a_file_that_cannot_be_read_is_left_alone(kb, spoil, message):
    blicket.Reasoner.open(kb, "photos").close()
    spoil(kb)
    before = kb.read_bytes()
    with pytest.raises(KnowledgeBaseError, match=message) as refusal:
        blicket.Reasoner.open(kb, "photos")
    assert isinstance(refusal.value, DamagedKnowledgeBase) == (message != "Upgrade Blicket")
    assert refusal.value.path == str(kb)
    assert kb.read_bytes() == before


def test_a_refused_opening_makes_no_file(kb, tmp_path):
    damaged = shutil.copytree(BIRDS, tmp_path / "damaged")
    (damaged / "heads.safetensors").write_bytes(b"short")
    for options, message in [
        ({"model": "bird"}, "birds, photos, tabletop"),
        ({"model": damaged}, "damaged"),
        ({"device": "abacus"}, "device"),
    ]:
        with pytest.raises(BlicketError, match=message):
            blicket.Reasoner.open(kb, **options)
    assert not kb.exists()
    with pytest.raises(BlicketError, match="unable to open"):
        blicket.Reasoner.open(tmp_path / "absent/test.kb")


def test_writers_at_once_lose_nothing(kb, drawn):
    scene = drawn("wug")

    def teach(number):
        with blicket.Reasoner.open(kb) as reasoner:
            reasoner.teach(f"This is a wug{number}.", scene)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(teach, range(8)))
    with blicket.Reasoner.open(kb) as reasoner:
        assert sum(concept.examples for concept in reasoner.concepts()) == 8


def test_a_knowledge_base_in_memory_does_all_that_a_file_does(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with blicket.Reasoner.open(":memory:") as reasoner:
        reasoner.teach("A wug is a kind of bird.")
        assert reasoner.sparql('ASK { ?word blicket:name "wug" }').askAnswer is True
        assert [*tmp_path.iterdir()] == []
        assert reasoner.export("words.ttl").concepts == len(reasoner.concepts())
        reasoner.backup("copy.kb")
        reasoner.undo()
        assert reasoner.sparql('ASK { ?word blicket:name "wug" }').askAnswer is False
        assert reasoner.merge("copy.kb").added["facts"] == 1
        assert reasoner.check() == []


def test_a_conflict_names_its_facts():
    with blicket.Reasoner.open(":memory:") as reasoner:
        reasoner.teach("A wug is a kind of dax.")
        with pytest.raises(Conflict) as refusal:
            reasoner.teach("A dax is a kind of wug.")
    assert refusal.value.facts == ('"dax" is a kind of "wug"', '"wug" is a kind of "dax"')


def test_all_sql_is_in_ontology():
    sql = re.compile(r"SELECT .* FROM |(INSERT|REPLACE) .*INTO |UPDATE .* SET |DELETE FROM |PRAGMA ")
    package = Path(blicket.__file__).parent
    files = {
        file.relative_to(package).as_posix() for file in package.rglob("*.py") if sql.search(file.read_text("utf-8"))
    }
    outside = {file for file in files if not file.startswith(("ontology/", "research/features"))}
    assert outside == {"common/saving.py"}  # it only asks whether any file is a database
