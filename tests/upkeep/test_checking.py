"""`check` finds each sort of damage, and a backup is whole."""

import json
import shutil

import numpy as np
import pytest

import blicket
from blicket import BlicketError
from tests.ontology.upkeep import FIXTURES, ONE_WORD, execute, run, state, tiny, turtle


@pytest.mark.parametrize("file", sorted(FIXTURES.glob("*.kb")), ids=lambda file: file.name)
def test_the_files_of_every_release_are_sound(kb, file):
    shutil.copy(file, kb)
    result = run(kb, "check", "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"ok": True, "problems": []})
    assert kb.read_bytes() == file.read_bytes()


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_sqlite_itself_finds_no_fault_after_an_import(kb, tmp_path, is_upgraded):
    if is_upgraded:
        shutil.copy(FIXTURES / "format-4.kb", kb)
    with blicket.Reasoner.open(kb, None if is_upgraded else ONE_WORD) as reasoner:
        reasoner.import_ontology(turtle(tmp_path / "a.ttl", ":x skos:broader :y . :kite owl:disjointWith :boat ."))
        reasoner.teach("A kite has a string. A boat has no string.")
    assert execute(kb, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("DROP TABLE fact", "fact is missing"),
        ("UPDATE example SET features = 'text'", "wrong type"),
        ("DELETE FROM concept WHERE id = 2", "missing concept"),
        ("UPDATE fact SET relation = 'likes'", "unknown relation"),
        ("DELETE FROM label WHERE concept = 2", "has no name"),
        ("DELETE FROM term WHERE concept = 2", "has no IRI"),
        ("UPDATE label SET key = 'x'", "cannot be found"),
        ("DELETE FROM model", "one model"),
        ("UPDATE model SET heads = x'00'", "cannot be read"),
        ("UPDATE model SET settings = '{'", "cannot be read"),
        ("INSERT INTO fact SELECT object, relation, subject, event FROM fact", "kind of itself"),
        ("UPDATE definition SET program = 'Filter('", "cannot be used"),
        ("UPDATE definition SET program = 'Filter(Scene(), nothing)'", "unknown nothing"),
        ("UPDATE example SET features = substr(features, 5)", "wrong size"),
        ("INSERT INTO embedding SELECT NULL, 1, 'bundled', x'00000000'", "wrong size"),
        (f"UPDATE example SET features = x'{np.full(768, np.nan, '<f4').tobytes().hex()}'", "not finite"),
        ("DELETE FROM embedding", "no embedding"),
        ("DELETE FROM example", "no examples"),
        ("UPDATE example SET crop = substr(crop, 1, 700)", "crop that cannot be read"),
    ],
    ids=lambda text: text[:40],
)
def test_damage_is_named(kb, sql, message):
    shutil.copy(FIXTURES / "format-2.kb", kb)
    execute(kb, sql)
    result = run(kb, "check")
    assert result.exit_code == 1
    assert message in result.stdout


def test_damaged_pages_are_found(kb):
    shutil.copy(FIXTURES / "format-2.kb", kb)
    ((page, size),) = execute(
        kb, "SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'label_key'"
    )
    with kb.open("rb+") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert run(kb, "check").exit_code == 1


def test_a_backup_holds_what_was_committed_and_replaces_nothing(kb, tmp_path):
    copy = tmp_path / "copy.kb"
    with tiny(kb) as writer, blicket.Reasoner.open(kb) as reader:
        writer.teach("A wug is a kind of toy.")
        before = state(kb)
        with writer._state.knowledge.transaction(write=True):
            writer.teach("A dax is a kind of toy.")
            reader.backup(copy)
        for target, message in [(copy, "exists"), (kb, "exists"), (tmp_path / "absent/a.kb", "folder that exists")]:
            with pytest.raises(BlicketError, match=message):
                run(kb, "backup", target)
    assert state(copy) == before
    assert {file.name for file in tmp_path.iterdir()} == {kb.name, copy.name}
