"""A word that a sentence describes may also be shown, and the description proves no sameness."""

import pytest

from blicket import Reasoner, Scene
from tests.reasoning.test_tabletop import SHAPE

TWO = "A wug is a large yellow thing. A dax is a large yellow thing."
BIRDS = "A sparrow is a small brown bird. A wren is a small brown bird."


@pytest.fixture(scope="module")
def table():
    """A large yellow cube and a large yellow sphere, among others."""
    with Reasoner.open(":memory:", "tabletop") as eyes:
        return eyes.see(SHAPE)


@pytest.fixture
def shown(kb, table):
    with Reasoner.open(kb, "tabletop") as reasoner:
        reasoner.teach(TWO)
        reasoner.teach("The yellow cube is a wug.", table)
        yield reasoner


def counts(reasoner, scene):
    return [reasoner.ask(f"How many {words} are there?", scene).value for words in ("wugs", "daxes")]


def test_one_description_makes_no_synonyms_and_no_kinds():
    with Reasoner.open(":memory:", "photos") as photos:
        photos.teach(f"{BIRDS} A fep is a brown bird.")
        asked = ["Is sparrow a synonym of wren?", "Is a sparrow a kind of wren?", "Is a wren a kind of fep?"]
        assert [photos.ask(question).source for question in asked] == ["predicted", None, None]
        assert [photos.ask(f"Is a {word} a kind of bird?").value for word in ("sparrow", "wren")] == [True] * 2
        assert "no longer means" not in str(photos.teach("Sparrow is a synonym of wren."))
        assert photos.ask("Is wren a synonym of sparrow?").value is True


def test_a_name_goes_before_its_description_only_if_the_two_agree():
    with Reasoner.open(":memory:", "photos") as photos:
        lessons = ["A wren is a small brown bird.", "A banana is a yellow fruit.", "A gift is a red box."]
        lessons += ["A wug is a small brown bird.", "A hoarder is a person holding a bag."]
        by_looks = ["its own looks" in str(photos.teach(lesson)) for lesson in lessons]
    assert by_looks == [True, True, False, False, False]


def test_a_phrase_that_spells_its_definition_takes_in_all_that_fits():
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        reasoner.teach("A dax has a red crest. A wug has a small red crest.")
        assert reasoner.ask("Is a small red crest a kind of red crest?").value is True


def test_examples_narrow_a_description_until_they_are_forgotten(shown, table):
    assert (counts(shown, table), shown.check()) == ([1, 2], [])
    facts = Scene.from_facts([["large", "yellow", "cube"], ["large", "yellow", "sphere"]])
    assert counts(shown, facts) == [2, 2]
    shown.forget("wug", picture=table)
    assert counts(shown, table) == [2, 2]
    shown.undo()
    shown.rename("wug", "fep")
    assert shown.ask("How many feps are there?", table).value == 1


def test_a_shown_word_may_be_described(table):
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        reasoner.teach("The yellow cube is a wug.", table)
        reasoner.teach(TWO)
        assert counts(reasoner, table) == [1, 2]


def test_the_lesson_says_when_a_picture_will_not_count(shown, table):
    assert "once it has an example" in str(shown.teach("The yellow cube is not a dax.", table))
    assert "does not seem to fit" in str(shown.teach("The small sphere is a dax.", table))
    assert shown.teach("The yellow sphere is a dax.", table).facts == ()


def test_a_counter_example_rules_a_kind_out(shown, table):
    shown.teach("The yellow cube is not a dax.", table)
    answer = shown.ask("Is a wug a kind of dax?")
    assert (answer.value, answer.facts) == (False, ('an example of "wug" is a counter-example of "dax"',))


def test_a_shown_word_stands_under_the_noun_of_its_latest_description(table):
    with Reasoner.open(":memory:", "tabletop") as reasoner:

        def parents():
            return next(concept.parents for concept in reasoner.concepts() if concept.name == "wug")

        reasoner.teach("A cube is a kind of toy. A cube is a kind of gift. A wug is a yellow toy.")
        reasoner.teach("The yellow cube is a wug.", table)
        assert parents() == ("toy",)
        reasoner.undo()
        assert parents() == ()
        reasoner.teach("The yellow cube is a wug.", table)
        reasoner.forget("wug", picture=table)
        assert parents() == ()
        reasoner.teach("The yellow cube is a wug.", table)
        reasoner.teach("A wug is a yellow gift.")
        assert parents() == ("gift",)
        reasoner.forget_fact("A wug is a yellow gift.")
        assert (parents(), reasoner.check()) == ((), [])


def test_a_description_and_examples_meet_in_a_merge_and_an_import(shown, table, kb, tmp_path):
    shown.export(tmp_path / "words.ttl")
    with Reasoner.open(":memory:", "tabletop") as described, Reasoner.open(":memory:", "tabletop") as pictured:
        described.teach(TWO)
        assert described.merge(kb).conflicts == ()
        pictured.teach("The yellow cube is a wug.", table)
        pictured.import_ontology(tmp_path / "words.ttl")
        for reasoner in (described, pictured):
            assert (counts(reasoner, table), reasoner.check()) == ([1, 2], [])
            assert sum(concept.definition is not None for concept in reasoner.concepts()) == 2


def test_two_of_the_models_words_pool_their_looks(table):
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        reasoner.teach("Cube is a synonym of sphere.")
        assert reasoner.ask("How many cubes are there?", table).value == 3
        reasoner.relearn(model="tabletop")
        assert reasoner.ask("How many spheres are there?", table).value == 3
