"""What `photos` sees in photographs by the words' names, and what becomes of a file that its predecessor made."""

from functools import cache

import numpy as np
import pytest
from PIL import Image

from blicket import Reasoner
from blicket.errors import UnknownWord
from blicket.perception.encoders import texts, towers
from tests.drawings import draw_things
from tests.earlier import open_earlier
from tests.ontology.upkeep import turtle, words

# Among COCO's photographs for development.
ZEBRAS, CAT, KITCHEN, MAN_IN_A_CAP, CHILD_IN_THE_RAIN = 11760, 119828, 175364, 8532, 7088


@pytest.fixture(scope="module")
def untaught():
    with Reasoner.open(":memory:") as reasoner:
        yield reasoner


@pytest.fixture(scope="module")
def seen(data, untaught):
    return cache(lambda number: untaught.see(data / f"coco/images/{number:012}.jpg"))


def test_a_zebra_is_no_giraffe(untaught, seen):
    questions = ["Is there a zebra?", "Is there a giraffe?", "How many zebras are there?", "Is there an animal?"]
    assert [untaught.ask(question, seen(ZEBRAS)).value for question in questions] == [True, False, 3, True]


def test_one_cat_is_one(untaught, seen):
    assert untaught.ask("How many cats are there?", seen(CAT)).value == 1


def test_a_word_that_is_not_bundled_works_by_its_name(untaught, seen):
    rain, dry = (untaught.ask("Is it raining?", seen(number)) for number in (CHILD_IN_THE_RAIN, KITCHEN))
    assert (rain.value, dry.value, rain.rests_on) == (True, False, {"raining": ("name",)})
    assert '"raining" rests on its name.' in rain.tree()
    assert "raining" not in words(untaught)


def test_an_answer_names_the_detector_and_the_examples(reasoner, seen):
    reasoner.teach("This is a wug.", seen(ZEBRAS))
    answer = reasoner.ask("Is there a wug left of a zebra?", seen(ZEBRAS))
    assert answer.rests_on == {"wug": ("examples",), "zebra": ("detector", "name")}
    assert '"wug" rests on examples.' in answer.tree()
    assert '"zebra" rests on the detector and its name.' in answer.tree()


def test_an_imported_term_needs_no_examples(reasoner, seen, tmp_path):
    reasoner.import_ontology(turtle(tmp_path / "zoo.ttl", ':T17 a owl:Class ; rdfs:label "feline" .'))
    assert words(reasoner)["feline"].iri == "http://example.org/T17"
    assert [reasoner.ask("Is there a feline?", seen(number)).value for number in (CAT, MAN_IN_A_CAP)] == [True, False]


def test_a_place_is_learned_from_the_whole_picture(reasoner, seen):
    kitchen = seen(KITCHEN)
    (learned,) = reasoner.teach("This is a kitchen.", kitchen).learned
    assert len(kitchen) > 1
    assert learned.box == (0, 0, *kitchen.size)
    assert [reasoner.ask("Is this a kitchen?", scene).value for scene in (kitchen, seen(ZEBRAS))] == [True, False]


@pytest.mark.parametrize(("number", "word"), [(MAN_IN_A_CAP, "hat"), (ZEBRAS, "tree")])
def test_what_the_detector_has_no_class_for_is_an_object_only_when_named(untaught, seen, number, word):
    scene = seen(number)
    named, things = (untaught.ask(text, scene) for text in (f"Is there a {word}?", "How many things are there?"))
    assert (named.value, things.value) == (True, len(scene))
    assert named.boxes[np.argmax(named.trace[1].objects)] not in scene.boxes


def test_counter_examples_leave_a_word_its_members(reasoner, seen):
    others = [*map(seen, (ZEBRAS, MAN_IN_A_CAP, CHILD_IN_THE_RAIN))]
    before = [reasoner.ask("Is there a cat?", scene).trace[1].objects for scene in others]
    denied = reasoner.teach("This is not a cat.", *others).learned
    assert reasoner.ask("How many cats are there?", seen(CAT)).value == 1
    for scene, learned, chances in zip(others, denied, before, strict=True):
        after = reasoner.ask("Is there a cat?", scene)
        assert after.value is False
        assert after.trace[1].objects[learned.object] <= chances[learned.object] * 1.01

    reasoner.teach("The cat is not a cat.", seen(CAT))  # even the detector's surest find yields
    assert reasoner.ask("Is there a cat?", seen(CAT)).value is False


def test_a_blank_picture_has_no_objects(untaught):
    blank = untaught.see(Image.new("RGB", (320, 240), "white"))
    questions = ["How many things are there?", "Is there a wall?"]
    assert (len(blank), *(untaught.ask(question, blank).value for question in questions)) == (0, 0, False)


def test_only_a_new_name_loads_the_text_tower(reasoner, seen, tmp_path, monkeypatch):
    class Loaded(Exception):
        pass

    def load(checkpoint):
        raise Loaded

    monkeypatch.setattr(towers, "text_tower", load)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    texts.text_embedding.cache_clear()
    reasoner.teach("This is a wug. It is a kind of animal.", seen(ZEBRAS))
    reasoner.teach("This is a hat.", seen(MAN_IN_A_CAP))
    for question in ("Is there a wug?", "Is there a red hat or a couch?", "What is this?", "Are there any animals?"):
        assert reasoner.ask(question, seen(ZEBRAS)).value is not None
    with pytest.raises(Loaded):
        reasoner.ask("Is there a teapot?", seen(ZEBRAS))


# ---- A file that the earlier `photos` made


def test_an_earlier_file_keeps_its_answers(kb):
    """The figures are those that its release gave."""
    released = {"wug": (0.57, 0, 0), "dax": (0.36, 0.99, 0.61), "house": (0, 0, 0.46), "glass": (0.84, 0.87, 1)}
    with open_earlier(kb) as reasoner:
        content, scene = kb.read_bytes(), reasoner.see(*draw_things(["wug", "dax", "toma"], 3))
        for word, chances in released.items():
            assert reasoner.ask(f"Is there a {word}?", scene).trace[1].objects == pytest.approx(chances, abs=0.06)
        assert reasoner.check() == []
    assert kb.read_bytes() == content


def test_relearning_moves_an_earlier_file_on(kb, drawn):
    def lessons():
        taught = map(words(reasoner).__getitem__, ("wug", "dax", "glass", "fep", "blick"))
        return [(word.iri, word.examples, word.counter_examples, word.definition) for word in taught]

    with open_earlier(kb) as reasoner:
        before = lessons()
        notes = reasoner.relearn("photos").notes
        assert (lessons(), reasoner.check()) == (before, [])

        scene = drawn("wug", "dax", "toma", seed=5)
        for word, place in {"wug": 0, "animal": 0, "dax": 1, "flower": 1}.items():
            chances = reasoner.ask(f"Is there a {word}?", scene).trace[1].objects
            assert [chance > 0.5 for chance in chances] == [own == place for own in range(3)], word
        assert reasoner.ask("Is there a glass thing?", drawn("toma", seed=1)).value is True
        assert reasoner.ask("Are there people?", scene).rests_on["person"] == ("detector", "name")

        facts = ["Does a wug have a tail?", "Is a cumulus a cloud?", "Is a dax a plant?", "Is a man a kind of people?"]
        assert {(answer.value, answer.source) for answer in map(reasoner.ask, facts)} == {(True, "stated")}
        assert notes == (
            '"clouds" is now another name for "cloud".',
            '"flowers" is now another name for "flower".',
            '"people" is now another name for "person".',
            'The examples of "glass" stay with the adjective. As a noun it now means "drinking glass".',
        )


def test_a_question_about_a_place_is_about_the_whole_picture(untaught, seen):
    for question in ("What room is this?", "Is this a kitchen or an office?"):
        assert untaught.ask(question, seen(KITCHEN)).value == "kitchen"


def test_what_is_no_animal_is_given_no_kind(untaught, seen):
    zebra, table = (untaught.ask("What animal is this?", seen(number)) for number in (ZEBRAS, KITCHEN))
    assert (zebra.value, table.value, table.reason) == ("zebra", None, "it is no animal")


def test_a_slur_is_no_word_and_no_suggestion(untaught):
    with pytest.raises(UnknownWord) as error:
        untaught.parse("Is there a dgo?")
    assert "dog" in error.value.nearest and "dago" not in error.value.nearest


def test_a_name_holds_of_a_given_box_however_many_there_are(data, untaught, seen):
    boxes = [*seen(ZEBRAS).boxes, *((x, 0, x + 40, 40) for x in range(0, 200, 40))]
    scene = untaught.see(data / f"coco/images/{ZEBRAS:012}.jpg", boxes)
    assert untaught.ask("How many zebras are there?", scene).value == 3
