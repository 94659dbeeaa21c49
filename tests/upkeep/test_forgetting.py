"""Corrections: forgetting an example, a fact or an import, and renaming."""

import json

import pytest
from PIL import Image

from blicket import BlicketError
from blicket.ontology.examples import Pair
from tests.ontology.upkeep import execute, forms, look, run, state, tiny, turtle, words


@pytest.fixture
def reasoner(kb):
    with tiny(kb) as reasoner:
        reasoner.teach("This is a wug.", look("wug"))
        yield reasoner


def test_a_wrong_example_leaves_no_trace_in_its_word_or_its_kinds(reasoner, kb, tmp_path):
    reasoner.teach("This is a wug.", look("wug", seed=1))  # so alike that it joins the word's one form
    with tiny(tmp_path / "clean.kb") as clean:
        clean.teach("This is a wug.", look("wug"))
        for each in (reasoner, clean):
            each.teach("This is a dax. It is a kind of wug.", look("dax"))
        assert forms(reasoner, "dax") != forms(clean, "dax")
        assert run(kb, "forget", "wug", "--example", 2).stdout == 'Of "wug", forgot example 2.\n'
        assert words(reasoner)["wug"].examples == 1
        clean.teach("This is a wug.", look("fep"))
        clean.forget("wug", picture=look("fep"))
        assert [forms(reasoner, name) for name in ("wug", "dax")] == [forms(clean, name) for name in ("wug", "dax")]


def test_a_counter_example_and_the_last_example(reasoner):
    reasoner.teach("This is not a wug.", look("cat"))
    reasoner.forget("wug", counter_example=1)
    assert (words(reasoner)["wug"].examples, words(reasoner)["wug"].counter_examples) == (1, 0)
    reasoner.forget("wug", example=1)
    assert not words(reasoner)["wug"].grounded


def test_all_examples_go_in_one_change_and_leave_the_word_as_it_was(reasoner, kb):
    before = forms(reasoner, "cat")
    reasoner.teach("This is a cat.", look("fep"))
    reasoner.teach("This is not a cat.", look("dax"))
    taught = forms(reasoner, "cat")
    with pytest.raises(BlicketError, match="not both"):
        reasoner.forget("cat", examples=True, example=2)
    assert run(kb, "forget", "cat", "--examples").stdout == 'Of "cat", forgot the examples.\n'
    assert (forms(reasoner, "cat"), reasoner.concept("cat").shown) == (before, ())
    with pytest.raises(BlicketError, match="no examples"):
        reasoner.forget("cat", examples=True)
    reasoner.undo()
    assert (forms(reasoner, "cat"), len(reasoner.concept("cat").shown)) == (taught, 2)


def test_an_example_by_its_picture_which_may_have_moved_or_gone(reasoner, kb, tmp_path):
    files = [tmp_path / name for name in ("red.png", "caf\udce9.png")]
    for file, colour in zip(files, ("red", "blue"), strict=True):
        Image.new("RGB", (40, 40), colour).save(file)
        reasoner.teach("This is a wug.", reasoner.see(file, [(0, 0, 40, 40)]))
    assert {file for (file,) in execute(kb, "SELECT file FROM picture")} == {
        str(files[0]),
        str(tmp_path / "caf\\xe9.png"),
    }
    files[1].unlink()
    for file in (files[0].rename(tmp_path / "moved.png"), files[1]):
        reasoner.forget("wug", picture=file)
    assert words(reasoner)["wug"].examples == 1
    assert execute(kb, "SELECT * FROM picture") == []


@pytest.mark.parametrize(
    ("lesson", "question"),
    [
        ("A wug is a kind of bird.", "Is a wug a kind of bird?"),
        ("A wug has a tail.", "Does a wug have a tail?"),
        ("Teal and mauve describe the same property.", "Do mauve and teal describe the same property?"),
        ("Fep is a synonym of wug.", "Is fep a synonym of wug?"),
    ],
)
def test_a_fact_goes_and_its_words_stay(reasoner, lesson, question):
    reasoner.teach(lesson), reasoner.teach(lesson)
    names = words(reasoner).keys()
    assert reasoner.ask(question).value is True
    assert len(reasoner.forget_fact(lesson)) == 1
    assert reasoner.ask(question).source != "stated"
    assert words(reasoner).keys() == names
    with pytest.raises(BlicketError, match="never stated"):
        reasoner.forget_fact(lesson)


def test_a_word_is_learned_again_without_the_fact(reasoner, kb):
    reasoner.teach("This is a dax.", look("dax"))
    alone = forms(reasoner, "dax")
    reasoner.teach("Fep is a synonym of dax.")
    reasoner.teach("A fep is a kind of wug.")
    assert forms(reasoner, "dax") != alone
    assert json.loads(run(kb, "forget", "--fact", "A dax is a kind of wug.", "--json").stdout) == {
        "forgotten": '"dax" is a kind of "wug"'
    }
    assert forms(reasoner, "dax") == alone
    assert words(reasoner)["fep"].parents == ()


def test_an_imported_fact_goes_only_with_its_import(reasoner, kb, tmp_path):
    before, file = words(reasoner), turtle(tmp_path / "my birds.ttl", ":wug rdfs:subClassOf :bird .")
    reasoner.import_ontology(file)
    with pytest.raises(BlicketError, match=r"imported from .*birds\.ttl.* --import"):
        reasoner.forget_fact("A wug is a kind of bird.")
    file.unlink()
    run(kb, "forget", "--import", file)
    assert words(reasoner) == before


def test_a_term_that_two_imports_left_behind_keeps_its_name(reasoner, tmp_path):
    files = [turtle(tmp_path / name, ":kite rdfs:subClassOf :craft .") for name in ("a.ttl", "b.ttl")]
    for file in files:
        reasoner.import_ontology(file)
    reasoner.teach("A kite is a kind of toy.")
    for file in files:
        reasoner.forget_import(file)
    reasoner.import_ontology(turtle(files[1], ":cat rdfs:subClassOf :animal ."))
    assert words(reasoner)["kite"].parents == ("toy",)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forget"], "Say one thing"),
        (["forget", "wug", "--fact", "A wug is a kind of toy."], "Say one thing"),
        (["forget", "--fact", "A wug is a kind of toy.", "--example", 1], "Say one thing"),
        (["forget", "toy", "--example", 1], '"toy" has no example 1'),
        (["forget", "wug", "--example", 10**30], "has no example"),
        (["forget", "wug", "--picture", "absent.png"], "not taught from"),
        (["forget", "--fact", "A wug is a kind of toy."], "never stated"),
        (["forget", "--fact", "A zup is a kind of toy."], 'Unknown word "zup"'),
        (["forget", "--fact", "This is a wug."], "states no fact"),
        (["forget", "--import", "absent.ttl"], "Nothing here was imported"),
        (["rename", "wug", "Plaything"], "name of another word"),
        (["rename", "wug", "left"], "name of another word"),
        (["rename", "wug", " - "], "a letter or a digit"),
        (["rename", "wug", "a\x1b[2J"], "unprintable"),
        (["rename", "left", "port"], "model's own"),
        (["rename", "zup", "fep"], "Unknown word"),
    ],
)
def test_a_refusal_changes_nothing(reasoner, kb, arguments, message):
    before = state(kb)
    with pytest.raises(BlicketError, match=message):
        run(kb, *arguments)
    assert state(kb) == before


def test_a_renamed_word_keeps_all_else(reasoner):
    reasoner.teach("A wug is a kind of toy. A fep is a thing left of a wug.")
    before, scene = words(reasoner)["wug"], look("dax", "wug", seed=3)
    answer = reasoner.ask("Is there a fep?", scene)
    for old, new in [("Wugs", "O'Neil's <wug>; --"), ("O'Neil's <wug>; --", "toma"), ("toma", "Toma")]:
        assert reasoner.rename(old, new) == new
    after = words(reasoner)["Toma"]
    assert (after.iri, after.examples, after.parents) == (before.iri, 1, ("toy",))
    assert reasoner.ask("Is there a fep?", scene).probability == answer.probability
    with pytest.raises(BlicketError, match='Unknown word "wug"'):
        reasoner.ask("Is there a wug?", scene)


def test_a_name_outlasts_a_revised_import_and_is_forgotten_with_its_word(reasoner, tmp_path):
    reasoner.import_ontology(turtle(tmp_path / "a.ttl", ':x rdfs:subClassOf :bird ; rdfs:label "Vireo griseus" .'))
    reasoner.rename("Vireo griseus", "greenlet")
    reasoner.import_ontology(turtle(tmp_path / "a.ttl", ':x rdfs:subClassOf :aves ; rdfs:label "V. griseus" .'))
    assert words(reasoner)["greenlet"].parents == ("aves",)
    reasoner.forget("greenlet")
    assert words(reasoner).keys() == {"V. griseus", "aves", "toy", "wug"}


def test_a_relation_is_renamed_in_its_definitions_too(reasoner):
    reasoner.teach("This is a dax.", look("dax"))
    with reasoner._state.knowledge.transaction(write=True):
        event = reasoner._state.knowledge.history.record("taught", "a pair")
        reasoner._state.knowledge.examples.add_pair("perched on", Pair(True, (0, 0, 9, 9), (0, 8, 9, 17)), "a", event)
    reasoner.teach("A fep is a thing perched on a dax.")
    assert reasoner.rename("perched on", "Roosting on") == "roosting on"
    assert "roosting on" in str(words(reasoner)["fep"].definition)
    assert reasoner.ask("Is there a fep?", look("wug", "dax")).value is False
