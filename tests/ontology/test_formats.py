"""What each release stored still opens. The fixtures have a model of 12 dimensions, and are never rewritten."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import blicket
from blicket.engine.scene import PictureScene
from blicket.ontology.migrations import FORMAT_VERSION
from blicket.ontology.vectors import packed, vectors
from blicket.perception.encoders.backbones import DINOV2_SMALL
from blicket.perception.encoders.crops import crop_fingerprint
from tests.lessons import defines, teach

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def scene():
    """The stored wug, the stored dax, and a blend of them. No encoder runs, so the answers are exact."""
    with closing(sqlite3.connect(f"{(FIXTURES / 'format-1.kb').as_uri()}?mode=ro", uri=True)) as connection:
        wug, dax = (np.frombuffer(blob, "<f4") for (blob,) in connection.execute("SELECT features FROM example"))
    boxes = tuple((10.0 * i, 0.0, 10.0 * i + 9, 9.0) for i in range(3))
    return PictureScene(
        boxes, 0, np.stack([wug, dax, 0.4 * wug + 0.6 * dax]), crop_fingerprint(DINOV2_SMALL), (b"",) * 3, "", (30, 9)
    )


def test_a_knowledge_base_of_format_1(kb, scene):
    shutil.copy(FIXTURES / "format-1.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        assert [(concept.name, set(concept.parents), concept.examples) for concept in reasoner.concepts()] == [
            ("dax", {"toy", "design"}, 1),
            ("design", set(), 0),
            ("toy", set(), 0),
            ("wug", {"design"}, 1),
        ]
        assert reasoner.ask("Is there a wug?", scene).trace[1].objects == pytest.approx(
            (1.0, 0.99819, 0.99999), abs=1e-4
        )
        assert reasoner.ask("Is there a plaything?", scene).trace[1].objects == pytest.approx(
            (0.7904, 0.99484, 0.65163), abs=1e-4
        )


def contents(path):
    """The format, and each table's rows."""
    with closing(sqlite3.connect(path)) as connection:
        tables = [name for (name,) in connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")]
        rows = {table: set(connection.execute(f"SELECT * FROM {table}")) for table in tables}
        return connection.execute("PRAGMA user_version").fetchone()[0], rows


def test_the_first_change_upgrades_format_1_and_loses_nothing(kb, tmp_path, scene):
    shutil.copy(FIXTURES / "format-1.kb", kb)
    _, before = contents(kb)
    with blicket.Reasoner.open(kb) as reader, blicket.Reasoner.open(kb) as writer:
        answer = reader.ask("Is there a wug?", scene)
        teach(writer, defines("blicket", "wug"))
        assert reader.ask("Is there a blicket?", scene) == reader.ask("Is there a wug?", scene) == answer
    version, after = contents(kb)
    assert version == FORMAT_VERSION
    for table, place in (("example", 2), ("embedding", 3)):  # a vector gains its checksum
        before[table] = {(*row[:place], packed(*vectors([row[place]])), *row[place + 1 :]) for row in before[table]}
    assert all(rows <= after[table] for table, rows in before.items())
    blicket.Reasoner.open(tmp_path / "new.kb").close()
    assert after.keys() == contents(tmp_path / "new.kb")[1].keys()


def test_reading_and_refused_changes_leave_format_1_as_it_is(kb, scene):
    shutil.copy(FIXTURES / "format-1.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        with pytest.raises(blicket.BlicketError, match="circular"):
            teach(reasoner, defines("blicket", "blicket"))
        reasoner._state.knowledge.database._pool.idle[-1].own.execute(
            "PRAGMA query_only = ON"
        )  # root ignores a file's mode
        with pytest.raises(blicket.BlicketError, match="readonly"):
            teach(reasoner, defines("blicket", "wug"))
        assert len(reasoner.concepts()) == 4
        assert reasoner.ask("Is there a toy?", scene).value is True
        assert reasoner.ask("MetaVerify(Word(toy), Word(dax), hypernym)").value is True
    assert kb.read_bytes() == (FIXTURES / "format-1.kb").read_bytes()


def test_a_knowledge_base_of_format_2(kb, scene):
    shutil.copy(FIXTURES / "format-2.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        answer = reasoner.ask("Is there a blicket?", scene)
    assert str(answer.program) == "Exist(Filter(Filter(Scene(), wug), toy))"
    assert answer.trace[-2].objects == pytest.approx((0.7904, 0.99304, 0.65162), abs=1e-4)


def test_a_knowledge_base_of_format_3(kb):
    """It has the default learner, a word of two forms, a counter-example and a relation."""
    shutil.copy(FIXTURES / "format-3.kb", kb)
    boxes = ((0.0, 0.0, 9.0, 9.0), (0.0, 8.0, 9.0, 17.0), (30.0, 0.0, 39.0, 9.0), (50.0, 0.0, 59.0, 9.0))
    features = np.sin(np.outer([1, 2, 3, 4], np.arange(12)), dtype=np.float32)
    scene = PictureScene(boxes, 0, features, crop_fingerprint(DINOV2_SMALL, coloured=True), (b"",) * 4, "", (60, 20))
    with blicket.Reasoner.open(kb) as reasoner:
        assert reasoner.ask("Is there a wug?", scene).trace[1].objects == pytest.approx(
            (0.98792, 2e-05, 0.9946, 2e-05), abs=1e-4
        )
        assert reasoner.ask("How many things are riding on something?", scene).value == 1


def test_a_knowledge_base_of_format_4(kb):
    """It has an operator, a part, a denied part, a synonym, a shared property and a metaconcept of the user's."""
    shutil.copy(FIXTURES / "format-4.kb", kb)
    stated = {
        "Does a zup have a tail?": True,
        "Does a dax have a tail?": False,
        "Do teal and mauve describe the same property?": True,
        "MetaVerify(Word(wug), Word(dax), rival)": True,
    }
    with blicket.Reasoner.open(kb) as reasoner:
        assert {question: reasoner.ask(question).value for question in stated} == stated
        assert {reasoner.ask(question).source for question in stated} == {"stated"}
        predicted = reasoner.ask("Is wug a synonym of dax?")
    assert (predicted.source, predicted.value) == ("predicted", False)
    assert 1 - predicted.probability == pytest.approx(2.22e-8, rel=0.02)


def test_a_knowledge_base_of_format_5(kb):
    """It has an import, a renamed word, a picture's path, and changes that can be undone."""
    shutil.copy(FIXTURES / "format-5.kb", kb)
    features, boxes = np.sin(np.outer([5, 6.1], np.arange(12)), dtype=np.float32), ((0.0, 0.0, 9.0, 9.0),) * 2
    scene = PictureScene(boxes, 0, features, crop_fingerprint(DINOV2_SMALL, coloured=True), (b"",) * 2, "", (9, 9))
    with blicket.Reasoner.open(kb) as reasoner:

        def chances():
            return reasoner.ask("Is there an aircraft?", scene).trace[1].objects

        assert chances() == pytest.approx((0.99356, 0.98027), abs=1e-4)
        assert reasoner.ask("Is a glider a kind of boat?").value is False
        assert [event.text for event in reasoner.undo()] == ["This is a glider."]
        assert chances() == pytest.approx((0.98532, 0.30027), abs=1e-4)
        assert [reasoner.undo()[0].kind for _ in range(2)] == ["renamed", "imported"]
        assert reasoner.forget("kite", picture="/pictures/kite.jpg") == "kite"
        assert reasoner.check() == []


def test_a_knowledge_base_of_format_6(kb):
    """It is format 5's after more changes: a source, a synonym that handed over an example, and a forgotten fact."""
    shutil.copy(FIXTURES / "format-6.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:

        def examples():
            return [reasoner.concept(name).examples for name in ("wug", "glider")]

        assert reasoner.check() == []
        assert reasoner.ask("Is a canoe a kind of craft?").value is True
        assert any("forgotten here" in conflict for conflict in reasoner.merge(FIXTURES / "format-4.kb").conflicts)
        assert examples() == [4, 0]
        reasoner.forget_fact("Glider is a synonym of wug.")
        assert examples() == [2, 2]
        reasoner.forget_import("/ontologies/boats.ttl")
        assert "canoe" not in {concept.name for concept in reasoner.concepts()}
    kb.write_bytes((FIXTURES / "format-6.kb").read_bytes().replace(b"canoe", b"canoa", 1))
    with blicket.Reasoner.open(kb) as reasoner, pytest.raises(blicket.BlicketError, match="checksum"):
        reasoner.concepts()


def test_a_knowledge_base_of_format_7(kb):
    """It is format 6's with rules for a concept, a relation and a helper, and one that was forgotten."""
    shutil.copy(FIXTURES / "format-7.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        assert reasoner.check() == []
        assert [rule.head.predicate for rule in reasoner.rules()] == ["flanking", "span", "leader"]
        reasoner.undo()
        assert str(reasoner.rules()[-1]) == "lone(X) :- wug(X)."


@pytest.mark.parametrize("version", range(1, 7))
def test_an_older_format_has_no_rules_until_its_first(kb, version):
    shutil.copy(FIXTURES / f"format-{version}.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        assert reasoner.rules() == []
        assert not reasoner.sparql("SELECT * { ?s blicket:rule ?o }")
        assert contents(kb)[0] == version
        reasoner.add_rules("first(X) :- object(X), not left(_, X).")
        assert (contents(kb)[0], len(reasoner.rules()), reasoner.check()) == (7, 1, [])
        reasoner.undo()
        assert (reasoner.rules(), reasoner.check()) == ([], [])


def test_a_model_folder_of_format_1(kb, scene):
    with blicket.Reasoner.open(kb, FIXTURES / "model-1") as reasoner:
        reasoner.teach("This is a wug. It is a kind of plaything.", scene)
        assert reasoner.ask("Is there a toy?", scene).value is True


def test_a_file_of_words_alone_stores_its_vision_with_its_first_change(kb):
    shutil.copy(FIXTURES / "tabletop-words.kb", kb)
    with blicket.Reasoner.open(kb) as reader, blicket.Reasoner.open(kb) as writer:

        def seen():
            assert reader.check() == writer.check() == []
            assert reader.concepts() == writer.concepts()
            return sum(concept.grounded for concept in reader.concepts())

        assert seen() == 14  # tabletop's 15, without the forgotten purple
        assert kb.read_bytes() == (FIXTURES / "tabletop-words.kb").read_bytes()
        writer.forget("cyan")
        assert (seen(), len(contents(kb)[1]["embedding"])) == (13, 13)
        writer.undo()
        assert (seen(), len(contents(kb)[1]["embedding"])) == (14, 0)
        reader.teach("A wug is a kind of cube.")
        assert (seen(), len(contents(kb)[1]["embedding"])) == (14, 14)


def test_the_retired_kind_of_model_is_merged_into_and_undone(kb):
    with blicket.Reasoner.open(kb, FIXTURES / "model-1") as reasoner:
        before = reasoner.concepts()
        assert reasoner.merge(FIXTURES / "format-2.kb").added["examples"] == 2
        assert reasoner.check() == []
        reasoner.undo()
        assert reasoner.concepts() == before
