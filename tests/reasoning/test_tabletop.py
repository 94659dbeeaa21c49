"""The bundled `tabletop`, from pixels and English."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from PIL import Image, ImageOps

from blicket import BlicketError, Reasoner
from blicket.cli.demo import PICTURES
from blicket.models.folder import ModelFolder
from blicket.research.datasets.tabletop.shots import read_asked, read_shots
from blicket.research.evaluate import evaluate
from blicket.research.train import train
from tests.table import TABLE

# A cyan torus, a yellow cube, an orange sphere and a yellow sphere, from left to right.
SHAPE = PICTURES / "shape.png"
BOXES = [(85, 170, 178, 232), (193, 55, 260, 130), (268, 198, 311, 241), (349, 81, 415, 145)]
COLOR = PICTURES / "color.png"  # two purple cubes, an orange sphere and a small yellow cylinder
CROWD = PICTURES / "crowd.png"


@pytest.fixture(scope="module")
def perceiver(tmp_path_factory):
    with Reasoner.open(tmp_path_factory.mktemp("perceiver") / "perceiver.kb", "tabletop") as reasoner:
        yield reasoner


@pytest.fixture(scope="module")
def seen(perceiver):
    return {picture: perceiver.see(picture) for picture in (SHAPE, COLOR, CROWD)}


@pytest.fixture
def tabletop(kb):
    with Reasoner.open(kb, "tabletop") as reasoner:
        yield reasoner


def test_it_has_clevrs_words(perceiver):
    concepts = {concept.name: concept for concept in perceiver.concepts()}
    assert (len(concepts), concepts["cyan"].parents, concepts["rubber"].parents) == (19, ("color",), ("material",))
    assert sum(concept.grounded for concept in concepts.values()) == 15


def test_it_answers_about_pictures_that_it_was_not_trained_on(perceiver, rendered):
    asked = read_asked(rendered, read_shots(rendered, "test"))
    pairs = [(text, shot.picture, answer) for shot, own in asked.items() for text, answer in own]
    assert len(pairs) == 20
    answers = perceiver.ask_many(pair[:2] for pair in pairs)
    assert (
        sum(answer.value == pair[2] for answer, pair in zip(answers, pairs, strict=True)) >= 18
    )  # a cube is half hidden


def test_it_answers_about_official_validation_pictures(data):
    report = evaluate("tabletop", data, None, "val", 0)
    assert min(report["recall"], report["precision"], report["accuracy"]) > 0.97


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Is there a big matte block behind the shiny ball?", True),
        ("Is there a cube in front of the small ball?", False),
        ("What is the shape of the other thing that has the same color as the cube?", "sphere"),
        ("How many things are right of the cube?", 2),
    ],
)
def test_synonyms_directions_and_sameness(perceiver, seen, question, value):
    assert perceiver.ask(question, seen[SHAPE]).value == value


@pytest.mark.parametrize(
    ("picture", "question", "reason"),
    [
        (COLOR, "What colour is the large thing?", "there is more than one large object"),
        (SHAPE, "What colour is the red cube?", "there is no red cube"),
        (SHAPE, "What shape is the yellow thing?", "there is more than one yellow object"),
    ],
)
def test_it_does_not_guess(perceiver, seen, picture, question, reason):
    answer = perceiver.ask(question, seen[picture])
    assert (answer.value, answer.reason) == (None, reason)


@pytest.mark.parametrize(
    "picture",
    [
        Image.open(SHAPE).crop((0, 250, 480, 320)).resize((480, 320)),
        *(Image.new("RGB", (480, 320), color) for color in ("white", "gray", "black")),
        Image.new("RGB", (1, 1)),
    ],
)
def test_an_empty_picture_has_answers(tabletop, picture):
    questions = ["Is there a cube?", "How many objects are there?", "What color is the cube?"]
    assert [answer.value for answer in tabletop.ask_many((text, picture) for text in questions)] == [False, 0, None]
    with pytest.raises(BlicketError, match="there is no object"):
        tabletop.teach("This is a wug.", picture)


@pytest.mark.parametrize("size", [(320, 240), (1440, 960)])
def test_a_picture_of_another_size(perceiver, size):
    picture = Image.open(COLOR).resize(size, Image.Resampling.LANCZOS)
    assert perceiver.ask("How many purple cubes are left of the yellow cylinder?", picture).value == 2


@pytest.mark.parametrize(("border", "color"), [(1, "white"), (5, "white"), ((0, 20), "black")])
def test_a_border_is_no_object(perceiver, border, color):
    assert len(perceiver.see(ImageOps.expand(Image.open(SHAPE).convert("RGB"), border, color))) == 4


def test_a_shrunk_jpeg_has_the_same_sizes(perceiver, data, tmp_path):
    shots = read_shots(data / "clevr", "val")[:8]
    for shot in shots:
        Image.open(shot.picture).convert("RGB").resize((300, 200)).save(tmp_path / f"{shot.picture.stem}.jpg")
    answers = perceiver.ask_many(
        ("How many large things are there?", tmp_path / f"{s.picture.stem}.jpg") for s in shots
    )
    assert [answer.value for answer in answers] == [sum(t["size"] == "large" for t in s.objects) for s in shots]


def test_a_users_loose_boxes_are_the_objects(perceiver):
    scene = perceiver.see(SHAPE, np.add(BOXES[1:], (-9, -6, 7, 10)))
    assert perceiver.ask("Is there a small metal sphere in front of the cube?", scene).trace[
        -2
    ].objects == pytest.approx((0, 1, 0), abs=0.1)


def test_a_further_question_does_not_run_the_networks(tabletop, monkeypatch):
    picture = Image.open(COLOR)
    assert tabletop.ask("What color is the leftmost thing?", picture).value == "purple"
    assert tabletop.ask("What color is the leftmost thing?", ImageOps.mirror(picture)).value == "yellow"
    monkeypatch.delattr("blicket.perception.scenes.Perception.see")
    assert tabletop.ask("How many cubes are there?", COLOR).value == 2


@pytest.mark.parametrize("kind", ["Wug, cube and sphere are shapes.", "Wug is a shape.", "Wug is a new shape.", ""])
def test_a_new_shape_is_apart_from_its_color_size_and_material(tabletop, seen, kind):
    tabletop.teach(f"The object left of the yellow cube is a wug. {kind}", seen[SHAPE])
    assert tabletop.ask("How many large blue rubber wugs are there?", seen[CROWD]).value == 1
    assert tabletop.ask("Is there a wug?", seen[COLOR]).value is False


def test_a_new_color_takes_its_objects_from_the_known_ones(tabletop, seen):
    tabletop.teach("The large sphere is dax. Dax is a color.", seen[COLOR])
    assert tabletop.ask("What color is the small sphere?", seen[SHAPE]).value == "dax"
    assert tabletop.ask("How many things are brown or yellow?", seen[SHAPE]).value == 2


def test_a_second_name_for_a_known_value(tabletop, seen):
    lesson = tabletop.teach("The small yellow thing is a wug. Wug, cube and sphere are shapes.", seen[COLOR])
    assert lesson.facts[-1] == '"wug" holds of the same objects as "cylinder"'
    questions = ["How many wugs are there?", "How many cylinders are there?", "What shape is the small metal wug?"]
    assert [answer.value for answer in tabletop.ask_many((text, seen[CROWD]) for text in questions)] == [1, 1, "wug"]


def test_a_kind_of_one_name_does_not_part_it_from_the_other(tabletop, seen):
    tabletop.teach("The small blue thing is a toma. Toma is a shape.", seen[CROWD])
    tabletop.teach("The small blue thing is a marble. Marble is a kind of sphere.", seen[CROWD])
    answer = tabletop.ask("Does the large purple thing have the same shape as the small blue thing?", seen[CROWD])
    assert answer.value is True and answer.probability > 0.9


def test_tori(tabletop, seen):
    lesson = tabletop.teach("The cyan thing is a torus. Torus is a shape.", seen[SHAPE])
    assert lesson.facts == ('"torus" is a value of the attribute "shape"',)
    assert tabletop.ask("How many tori are there?", seen[CROWD]).value == 3


def test_a_word_of_no_kind_is_about_what_its_examples_share(tabletop, seen):
    tabletop.teach("The large cube is a fep.", seen[COLOR])
    assert tabletop.ask("How many feps are there?", seen[COLOR]).value == 1
    tabletop.teach("The small cube is a fep.", seen[COLOR])
    assert [tabletop.ask("How many feps are there?", seen[own]).value for own in (COLOR, SHAPE)] == [2, 0]


def test_a_released_file_of_words_alone_gains_vision_and_loses_nothing(kb, seen):
    stored = Path(__file__).parents[1] / "fixtures/tabletop-words.kb"  # defines blicket and toy, and forgot purple
    shutil.copy(stored, kb)
    with Reasoner.open(kb, "tabletop") as reasoner:
        assert reasoner.ask("Is there a blicket?", TABLE).value is False
        with pytest.raises(BlicketError, match="missing"):
            reasoner.ask("Is there a cube?", "missing.png")
        assert kb.read_bytes() == stored.read_bytes()
        words = [(concept.name, concept.iri, concept.parents) for concept in reasoner.concepts()]
        assert reasoner.ask("How many blickets are toys?", seen[SHAPE]).value == 1
        assert kb.read_bytes() == stored.read_bytes()
        reasoner.teach("The cyan thing is a torus.", seen[SHAPE])
    with Reasoner.open(kb) as reasoner:
        assert [(c.name, c.iri, c.parents) for c in reasoner.concepts() if c.name != "torus"] == words
        assert reasoner.ask("How many cubes are behind the cylinder?", COLOR).value == 1
        with pytest.raises(BlicketError, match="purple"):
            reasoner.ask("Is there a purple cube?", COLOR)


def test_a_released_folder_of_words_alone_gains_vision(tmp_path, kb, seen):
    settings, heads = {"relations": ["front", "behind"]}, safetensors.numpy.save({})
    replace(ModelFolder.read("tabletop"), settings=settings, heads=heads, embeddings={}).write(tmp_path)
    with Reasoner.open(kb, tmp_path) as reasoner:
        assert reasoner.ask("How many cubes are there?", seen[COLOR]).value == 2
    with pytest.raises(BlicketError, match="--data"):
        train("photos", None, tmp_path, steps=1, seed=0)


def test_a_word_keeps_two_values_apart(tabletop, seen):
    tabletop.teach("The cyan thing is a wug. The cube is a wug. Wug is a shape.", seen[SHAPE])
    assert [tabletop.ask("How many wugs are there?", seen[picture]).value for picture in (SHAPE, COLOR)] == [2, 2]


def test_a_counter_example_narrows_a_word(tabletop, seen):
    tabletop.teach("The yellow sphere is a wug. Wug is a color.", seen[SHAPE])
    assert tabletop.ask("Is the cylinder a wug?", seen[COLOR]).value is True
    tabletop.teach("The cylinder is not a wug.", seen[COLOR])
    assert tabletop.ask("Is the cylinder a wug?", seen[COLOR]).value is False


def test_a_new_relation_but_none_of_its_own(tabletop, seen):
    tabletop.teach("The cyan thing is chasing the cube.", seen[SHAPE])
    assert tabletop.ask("Is the cyan thing chasing the cube?", seen[SHAPE]).value is True
    assert tabletop.ask("Is the cube chasing the cyan thing?", seen[SHAPE]).value is False
    with pytest.raises(BlicketError, match="is not taught"):
        tabletop.teach("The cube is behind the cyan thing.", seen[SHAPE])
