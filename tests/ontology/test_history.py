"""The history, and undoing."""

import json
import shutil
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import blicket
from blicket import BlicketError
from blicket.grammar.statements import KindOf
from blicket.ontology import history
from blicket.reasoning.teach import teach_statements
from tests.ontology.upkeep import FIXTURES, ONE_WORD, execute, look, run, state, tiny, turtle, words

BIRDS = (
    ':wug rdfs:subClassOf :bird . :dax rdfs:subClassOf :bird ; skos:altLabel "daxie" . :bird owl:disjointWith :cat .'
)
REVISED = ':wug rdfs:subClassOf :animal ; rdfs:label "Wug" . :cat rdfs:subClassOf :animal .'
CHANGES = {
    "example": lambda r, _: r.teach("This is a wug.", look("wug")),
    "examples": lambda r, _: r.teach("This is a dax. It is a kind of toy.", look("dax"), look("wug")),
    "denial": lambda r, _: r.teach("This is not a wug.", look("wug")),
    "fact": lambda r, _: r.teach("A wug is a kind of toy. A wug has a tail."),
    "synonym": lambda r, _: r.teach("Wug is a synonym of dax."),
    "definition": lambda r, _: r.teach("A fep is a thing left of a wug."),
    "import": lambda r, home: r.import_ontology(turtle(home / "birds.ttl", BIRDS)),
    "revision": lambda r, home: r.import_ontology(turtle(home / "birds.ttl", REVISED)),
    "label": lambda r, home: r.import_ontology(turtle(home / "names.ttl", ':cat a owl:Class ; rdfs:label "Felis" .')),
    "withdrawal": lambda r, home: r.forget_import(home / "birds.ttl"),
    "forget": lambda r, _: r.forget("wug"),
    "forget bundled": lambda r, _: r.forget("toy"),
    "forget example": lambda r, _: r.forget("wug", picture=look("wug")),
    "forget fact": lambda r, _: r.forget_fact("A wug is a kind of toy."),
    "rename": lambda r, _: r.rename("dax", "toma"),
    "merge": lambda r, home: r.merge(colleague(home)),
    "relearn": lambda r, _: r.relearn(),
    "remodel": lambda r, _: r.relearn(ONE_WORD),
}


def colleague(home):
    if not (file := home / "theirs.kb").exists():
        with tiny(file) as theirs:
            theirs.teach("This is a wug. It is a kind of design.", look("wug", seed=7))
            theirs.teach("This is a dax. It is a kind of toy. A blicket is a thing left of a dax.", look("dax", seed=7))
    return file


def undo_step_by_step(home, steps, refusals=()):
    """Gives how many changes there were."""
    kb, states, scene = home / "test.kb", [], look("wug", "dax", seed=9)

    def known():
        return state(kb), reasoner.ask_many([("Is there a wug?", scene), ("Is there a toy?", scene)])

    with tiny(kb) as reasoner:
        for step in steps:
            before = known()
            if step == "undo":
                if states:
                    reasoner.undo()
                    assert known() == states.pop()
                continue
            with suppress(*refusals):
                CHANGES[step](reasoner, home)
            states += [before] * (known() != before)
            assert reasoner.check() == []
        for before in reversed(states):
            reasoner.undo()
            assert known() == before
        with pytest.raises(BlicketError, match="nothing to undo"):
            reasoner.undo()
    return len(states)


def test_each_kind_of_change_is_undone_exactly(tmp_path):
    steps = ["example", "fact", "import", "examples", "revision", "label", "withdrawal", "forget fact"]
    steps += ["forget example", "denial", "forget bundled", "merge", "relearn", "remodel", "synonym", "rename"]
    assert undo_step_by_step(tmp_path, steps) == len(steps)


@settings(max_examples=10)
@given(st.lists(st.sampled_from([*CHANGES, "undo"]), min_size=6, max_size=12))
def test_any_changes_are_undone_exactly(tmp_path_factory, steps):
    undo_step_by_step(tmp_path_factory.mktemp("undo"), ["example", *steps], [BlicketError])


def test_others_see_the_old_answers_again(kb):
    scene = look("wug", "dax", "fep", seed=5)
    with blicket.Reasoner.open(kb, ONE_WORD) as asker, tiny(kb) as teacher:
        teacher.teach("This is a wug.", look("wug"))
        before = asker.ask("Is there a wug?", scene)
        teacher.teach("This is a wug.", look("dax"))
        assert asker.ask("Is there a wug?", scene).trace != before.trace
        teacher.undo()
        assert asker.ask("Is there a wug?", scene) == before


def test_a_change_is_undone_after_the_file_was_compacted(kb):
    with tiny(kb) as reasoner:
        reasoner.relearn(ONE_WORD)
        before = state(kb)
        reasoner.relearn(ONE_WORD)
        execute(kb, "VACUUM")
        reasoner.undo()
    assert state(kb) == before


def test_an_import_needs_no_entries_in_the_journal(kb, tmp_path):
    with tiny(kb) as reasoner:
        reasoner.import_ontology(turtle(tmp_path / "birds.ttl", BIRDS))
    assert execute(kb, "SELECT count(*) FROM journal") == [(0,)]


def test_the_history_tells_what_was_done_and_undone(kb):
    with tiny(kb) as reasoner:
        reasoner.teach("A wug is a kind of toy.")
        reasoner.teach("A dax is\na kind of toy.")
    assert run(kb, "undo").stdout.startswith("Undid number 3, taught: A dax is")
    run(kb, "rename", "wug", "fep")
    events = json.loads(run(kb, "history", "--json").stdout)
    assert [(event["number"], event["kind"], event["text"]) for event in events[1:]] == [
        (2, "taught", "A wug is a kind of toy."),
        (4, "undone", "taught: A dax is\na kind of toy."),
        (5, "renamed", '"wug" to "fep"'),
    ]
    assert [line.split()[0] for line in run(kb, "history", "--limit", 2).stdout.splitlines()] == ["4", "5"]


def test_the_lessons_of_one_transaction_are_undone_as_one(kb):
    with tiny(kb) as reasoner:
        reasoner.teach("A fep is a kind of toy.")
        with reasoner._state.knowledge.transaction(write=True):
            for name in ("wug", "dax"):
                teach_statements(reasoner._state, name, [KindOf(name, "toy")], [])
        assert [event.text for event in reasoner.undo()] == ["wug", "dax"]
        assert words(reasoner).keys() == {"fep", "toy"}


def test_an_earlier_releases_change_is_not_undone(kb):
    shutil.copy(FIXTURES / "format-4.kb", kb)
    with blicket.Reasoner.open(kb) as reasoner:
        with pytest.raises(BlicketError, match="earlier release"):
            reasoner.undo()
        assert kb.read_bytes() == (FIXTURES / "format-4.kb").read_bytes()
        before = reasoner.concepts()
        reasoner.forget("dax")
        reasoner.undo()
        assert reasoner.concepts() == before


def test_only_the_newest_changes_are_kept_for_undoing(kb, monkeypatch):
    monkeypatch.setattr(history, "KEPT_CHANGES", 2)
    with tiny(kb) as reasoner:
        for name in ("wug", "dax", "fep"):
            reasoner.teach(f"A {name} is a kind of toy.")
        reasoner.undo(), reasoner.undo()
        with pytest.raises(BlicketError, match=r"A wug .* cannot be undone"):
            reasoner.undo()
    assert execute(kb, "SELECT count(*) FROM journal") == [(0,)]
