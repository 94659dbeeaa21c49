"""Searches as people type them, and questions about all the indexed pictures."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import binom
from typer.testing import CliRunner

import blicket
from blicket import BlicketError, Program
from blicket.cli.commands import app
from blicket.collection.counting import chance_of_count
from blicket.collection.finding import search_reading
from blicket.grammar.index_questions import index_question
from blicket.grammar.open_words import is_caption
from blicket.learners import naming
from blicket.models import model
from blicket.perception.encoders.region_features import NAMED
from tests.collection import made_up


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("descriptions")
    with blicket.Reasoner.open(folder / "a.kb") as reasoner:
        wug, zorp = made_up.scenes(reasoner, [[["horse"]], [["red"]]])
        reasoner.teach("This is a wug. A wug is a kind of bird.", wug)
        reasoner.teach("This is zorp. Zorp is a color.", zorp)
        shown = {"a.png": (["dog"], "beach"), "b.png": (["dog", "man"], "table"), "c.png": (["man"], "beach")}
        scenes = {
            name: made_up.photograph(reasoner, [[thing] for thing in things], [], [place], noise=0)
            for name, (things, place) in shown.items()
        }
        made_up.index(reasoner, folder / "pictures", scenes)
        yield reasoner, folder / "a.kb"


def said(program):
    """Short: "dog & -cat" for And(Exist(Filter(Scene(), dog)), Not(Exist(Filter(Scene(), cat))))."""
    inputs = [*filter(None, map(said, program.inputs))]
    match program.operation:
        case "And" | "Or":
            return {"And": " & ", "Or": " | "}[program.operation].join(inputs)
        case "Exclude":
            return "-".join(inputs)
        case "Not":
            return f"-{inputs[0]}"
        case "Relate" | "RelateAny":
            return f"{program.word}({inputs[0]})"
    return "+".join(filter(None, [*inputs, program.word]))


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("Kitchen!", "kitchen"),
        ("Warbling Vireo", "warbling vireo"),
        ("a wug that has glasses and a hat", "has(glasses)+has(hat)+wug"),
        ("a man not riding a horse", "man-riding(horse)"),
        ("dog photos", "dog"),
        ("a red car and a blue bus", "red+car & blue+bus"),
        ("a red cup left of a small bottle", "left(small+bottle)+red+cup"),
        ("black & white photos", "black and white photos"),
        ("blurry pictures", "a blurry picture"),
        ("DOGS AT THE BEACH", "dogs at the beach & dog"),
        ("peple playing tenis", "people playing tennis & person"),
        ("giraffs eat beside a refridgerater", "giraffe eat beside a refrigerator & giraffe & refrigerator"),
        ("a pizza with one slice missing", "a pizza with one slice missing & pizza"),
        ("sunset over the ocean", "sunset over the ocean"),
        ("3 dogs playing in the snow", "3 dogs playing in the snow & dog+3"),
        ("Bus number 42 in London", "bus number 42 in london"),
        ("a toy car on a shelf at night", "a toy car on a shelf at night"),
        ("A man that has glasses and a hat.", "a man that has glasses and a hat & person"),
        ("A yellow taxi cab sitting below tall buildings", "a yellow taxi cab sitting below tall buildings"),
        ("A group of kids posing for a picture", "a group of kids posing for a picture & person"),
        ("a no parking sign on a pole", "a no parking sign on a pole"),
        ("people playing tennis but no dog", "people playing tennis & person & -dog"),
        ("people playing tennis -dog", "people playing tennis & person & -dog"),
        ("a street with no cars at night", "a street at night & -car"),
        ("a beach with nobody on it", "beach & -person"),
        ("a dog or a cat asleep at home", "a dog asleep at home & dog | a cat asleep at home & cat"),
        ("a wug sitting on a windowsill at dusk", "a bird sitting on a windowsill at dusk & wug"),
        ("two wugs playing in the snow", "two birds playing in the snow & wug+2"),
        ("a zorp car parked at a church", "a car parked at a church & zorp+car"),
    ],
)
def test_what_is_searched_for(photos, text, meaning):
    assert said(search_reading(photos[0]._state, text).program) == meaning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a zebar", 'Unknown word "zebar".*"zebra"'),
        ("a fep sitting on a windowsill", 'Unknown word "fep"'),
        ("a wugg sitting on a windowsill", 'Unknown word "wugg".*"wug"'),
        ("AX-200 on a table at night", 'Unknown word "AX-200"'),
        ("a man without a hat riding a horse", "how much is denied"),
        ("people playing tennis but no dog and a cat", 'Write "or" if neither'),
        ("people playing tennis rather than golf", "Say it more simply"),
        ("a room without much furniture", "how much is denied"),
        ("a man riding a", "cut off"),
    ],
)
def test_no_word_is_lost_in_a_caption(photos, text, message):
    with pytest.raises(BlicketError, match=message):
        photos[0].find(text)


def test_a_name_is_taken_in_the_sense_of_its_stated_parent(monkeypatch):
    prompts = []
    monkeypatch.setattr(model, "text_embedding", lambda _, own: prompts.append(own[0]) or np.ones(NAMED, np.float32))
    with blicket.Reasoner.open(":memory:") as reasoner:
        reasoner.teach("A chinook is a kind of dog. A beagle is a kind of dog.")
        scene = made_up.photograph(reasoner, [["dog"]], [], ["beach"])
        assert "detector" in reasoner.ask("Is there a chinook or a beagle?", scene).rests_on["chinook"]
    assert {*prompts} == {"chinook dog", "beagle"}


def test_a_doer_after_its_activity_is_a_name():
    assert [*map(is_caption, ["Warbling Vireo", "sleeping cat", "feeding birds", "eating pizza"])] == [0, 0, 1, 1]


def test_a_caption_is_of_the_whole_picture_and_a_longer_one_is_less_likely(photos, monkeypatch):
    reasoner, _ = photos
    dog = naming.NamedForms.unpack(torch.tensor(made_up.vectors(reasoner, "dog")[0])).names.numpy()
    monkeypatch.setattr(model, "text_embedding", lambda *_: dog)  # so the dog's own box fits it best
    short, long = (
        reasoner.find(Program("Filter", (Program("Scene"),), text), limit=None)
        for text in ("a dog that runs", "a dog that runs home with a stick")
    )
    assert {found.boxes for found in short} == {((0, 0, *made_up.SIZE),)}
    assert long[0].probability < short[0].probability
    assert reasoner.find("a dog but no man").program == search_reading(reasoner._state, "dog -man").program


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("How many pictures have a dog?", ("count", "photos of a dog")),
        ("how many of my photos don't show people in them", ("count", "photos without people")),
        ("In how many images is there a bus?", ("count", "photos of a bus")),
        ("How many black and white photos do I have?", ("count", "black and white photos")),
        ("How many pictures are blurry?", ("count", "blurry photos")),
        ("Are there any pictures of a cat?", ("any", "photos of a cat")),
        ("Which photos were taken at night?", ("list", "photos taken at night")),
        ("How many pictures are there?", ("count", "")),
        ("Is there a picture?", None),
        ("Is there a picture on the wall?", None),
        ("What kinds of pictures are there?", None),
        ("How many dogs are in the picture?", None),
        ("How many pictures have", None),
    ],
)
def test_which_questions_are_about_the_index(text, meaning):
    assert index_question(text) == meaning


def test_pictures_are_counted_and_listed(photos):
    reasoner, _ = photos
    chances = [found.probability for found in reasoner.find("a dog", limit=None)]
    counted = reasoner.ask("How many pictures have a dog?")
    assert (counted.value, str(counted.program)) == (2, "Exist(Filter(Scene(), dog))")
    two = sum(np.prod(np.delete(chances, left)) * (1 - chances[left]) for left in range(3))
    assert counted.probability == pytest.approx(two)
    assert reasoner.parse("How many pictures have a dog?").program == counted.program
    assert [Path(path).name for path in reasoner.ask("Which photos show a dog but no man?").value] == ["a.png"]
    questions = ["Are there any pictures of a man?", "Is a dog a kind of animal?", "Is there a photo of a train?"]
    questions += ["How many pictures have a fep?", "How many pictures are there?"]
    assert [answer.value for answer in reasoner.ask_many((text, None) for text in questions)] == [
        *(True, True, False),
        *(None, 3),
    ]


def test_the_command_shows_the_program_that_was_run(photos):
    result = CliRunner().invoke(app, ["ask", "How many pictures have a dog?", "--kb", str(photos[1])])
    assert result.stdout.startswith("2 (")
    assert result.stdout.endswith("on each indexed picture: Exist(Filter(Scene(), dog))\n")


def test_without_an_index_the_error_says_what_to_do():
    with blicket.Reasoner.open(":memory:", "tabletop") as reasoner, pytest.raises(BlicketError, match="blicket index"):
        reasoner.ask("How many pictures have a cube?")


def test_the_chance_of_a_count_among_many_pictures():
    assert chance_of_count([0.3] * 2000, 610) == pytest.approx(binom.pmf(610, 2000, 0.3))
    assert chance_of_count([0.3] * 2000, 0) == 0
