"""What the bundled operators say of words where no fact settles it."""

import json
from dataclasses import replace

import pytest
from safetensors.torch import load, save
from typer.testing import CliRunner

from blicket import BlicketError, Reasoner
from blicket.cli.commands import app
from blicket.models.folder import ModelFolder
from tests.reasoning.test_tabletop import CROWD, SHAPE

TORUS = "The object left of the yellow cube is a wug."


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    with Reasoner.open(tmp_path_factory.mktemp("eyes") / "eyes.kb", "tabletop") as eyes:
        return {picture: eyes.see(picture) for picture in (SHAPE, CROWD)}


@pytest.fixture
def tabletop(kb):
    with Reasoner.open(kb, "tabletop") as reasoner:
        yield reasoner


@pytest.fixture
def feps(tabletop, seen):
    """A fep is a sphere by another name, but nobody says so."""
    for picture, colours in (SHAPE, ("brown", "yellow")), (CROWD, ("gray", "blue")):
        for colour in colours:
            tabletop.teach(f"The {colour} sphere is a fep.", seen[picture])
    return tabletop


@pytest.mark.parametrize("model", ["birds", "photos", "tabletop"])
def test_the_bundled_models_carry_operators(model):
    wanted = {"synonym", "same_kind", "hypernym"} | ({"meronym"} if model != "tabletop" else set())
    assert {*ModelFolder.read(model).settings["operators"]} == wanted


def test_a_synonym_works_on_pictures_at_once(tabletop, seen):
    tabletop.teach("Orb means sphere. Lemon is a synonym of yellow.")
    assert tabletop.ask("How many lemon orbs are there?", seen[SHAPE]).value == 1
    assert tabletop.ask("What shape is the small object?", seen[SHAPE]).value == "sphere"


def test_two_taught_words_pool_their_examples(tabletop, seen):
    tabletop.teach(TORUS, seen[SHAPE])
    tabletop.teach("The small red object is a ring.", seen[CROWD])
    tabletop.teach("Ring means wug.")
    assert [concept.examples for concept in tabletop.concepts() if concept.name == "wug"] == [2]
    tabletop.forget("ring")
    assert tabletop.ask("How many wugs are there?", seen[SHAPE]).value == 1


def test_a_prediction_says_so_and_is_not_stored(feps):
    before, answer = feps.concepts(), feps.ask("Is fep a synonym of sphere?")
    assert (answer.value, answer.source, answer.facts) == (True, "predicted", ('"fep" looks most like "sphere"',))
    assert 0.5 < answer.probability < 1 and str(answer).endswith("predicted)")
    assert feps.ask("Is sphere a synonym of fep?").probability == answer.probability
    assert feps.ask("Is fep a synonym of red?").value is False
    assert feps.concepts() == before and feps.ask("Is fep a synonym of sphere?").source == "predicted"


def test_a_stated_fact_wins_over_the_pictures(feps):
    feps.teach("Fep is a color.")
    answer = feps.ask("Is fep a synonym of sphere?")
    assert (answer.value, answer.probability, answer.source) == (False, 1, "stated")


def test_predictions_are_joined_as_independent(feps):
    sphere, red, other = (f"MetaVerify(Word(fep), Word({word}), synonym)" for word in ("sphere", "red", "cylinder"))
    yes, no = feps.ask(sphere).probability, feps.ask(red).probability
    assert feps.ask(f"And({sphere}, Not({red}))").probability == pytest.approx(yes * no)
    assert feps.ask(f"Or({sphere}, {red})").probability == pytest.approx(1 - (1 - yes) * no)
    assert feps.ask(f"Or({red}, MetaVerify(Word(ball), Word(sphere), synonym))").source == "stated"
    assert feps.ask(f"Choose(Option({other}, cylinder), Option({sphere}, sphere))").value == "sphere"


def test_a_suggestion_is_accepted_by_teaching_its_lesson(feps):
    found = feps.suggest("fep")
    assert (found.duplicates[0].name, found.parents[0].name) == ("sphere", "shape")
    assert found.duplicates[0].probability == feps.ask("Is fep a synonym of sphere?").probability
    feps.teach(found.duplicates[0].lesson)
    assert feps.ask("Is fep a synonym of sphere?").source == "stated"
    assert "sphere" not in [one.name for one in feps.suggest("fep").duplicates]


def test_attributes_are_ranked_by_their_chance_alone(tabletop, seen):
    tabletop.teach("The yellow cube is a fep.", seen[SHAPE])
    chances = [one.probability for one in tabletop.suggest("fep").parents]
    assert len(chances) > 2 and chances == sorted(chances, reverse=True)


def test_suggest_on_the_command_line(feps, kb):
    def run(*arguments):
        return CliRunner().invoke(app, ["suggest", *arguments, "--kb", str(kb)]).stdout

    assert json.loads(run("fep", "--json"))["duplicates"][0]["lesson"] == '"fep" is a synonym of "sphere".'
    assert "sphere" in run("Feps") and run().startswith("No stated fact")


def test_suggest_names_what_it_lacks(tabletop, tmp_path):
    tabletop.teach("A wug is a kind of toy.")
    with pytest.raises(BlicketError, match='No "wug" has been seen'):
        tabletop.suggest("wug")
    with pytest.raises(BlicketError, match="dax"):
        tabletop.suggest("dax")
    model = ModelFolder.read("tabletop")
    heads = {name: tensor for name, tensor in load(model.heads).items() if "_operator." not in name}
    replace(model, settings=model.settings | {"operators": {}}, heads=save(heads)).write(tmp_path)
    with Reasoner.open(tmp_path / "plain.kb", tmp_path) as plain, pytest.raises(BlicketError, match="no metaconcept"):
        plain.suggest("cube")


def test_a_part_is_likelier_in_what_looks_like_its_wholes(kb):
    with Reasoner.open(kb, "photos") as photos:
        photos.teach("A car has a wug. A bus has a wug.")
        van, pizza = (photos.ask(f"Does a {word} have a wug?") for word in ("van", "pizza"))
    assert (van.value, pizza.value) == (True, False)


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("Is a lorry a synonym of truck?", True),
        ("Is a lorry a synonym of bus?", False),
        ("Do crimson and red describe the same property?", True),
        ("Do crimson and large describe the same property?", False),
    ],
)
def test_english_words_are_judged_by_their_names(reasoner, question, value):
    before, answer = reasoner.concepts(), reasoner.ask(question)
    assert (answer.value, answer.source) == (value, "predicted") and answer.facts[0].startswith("the names")
    assert reasoner.concepts() == before


def test_a_name_is_not_judged_if_it_is_made_up_or_defined(reasoner):
    reasoner.teach("A wug is a kind of vehicle. A lorry is a cat that is near a dog.")
    assert [reasoner.ask(f"Is a {word} a synonym of truck?").value for word in ("wug", "lorry")] == [None, None]


def test_a_model_without_name_operators_leaves_names_open(tmp_path):
    model = ModelFolder.read("photos")
    heads = {name: tensor for name, tensor in load(model.heads).items() if "_by_name." not in name}
    settings = {key: value for key, value in model.settings.items() if key != "name_operators"}
    replace(model, settings=settings, heads=save(heads)).write(tmp_path)
    with Reasoner.open(":memory:", tmp_path) as older:
        assert older.ask("Is a lorry a synonym of truck?").value is None
        assert older.ask("Do dog and cat describe the same property?").value is None


@pytest.fixture(scope="module")
def birds(data, tmp_path_factory):
    """No picture of the species in these tests was trained on."""
    with Reasoner.open(tmp_path_factory.mktemp("birds") / "birds.kb", "birds") as reasoner:
        for picture in sorted((data / "cub/images/156.White_eyed_Vireo").iterdir())[:3]:
            reasoner.teach("This is a wug.", picture)
        yield reasoner


def test_a_new_species_is_placed_by_its_looks(birds):
    answers = [birds.ask(f"Is a wug a kind of {family}?") for family in ("Vireonidae", "Laridae")]
    assert [(answer.value, answer.source) for answer in answers] == [(True, "predicted"), (False, "predicted")]
    assert {"Vireo", "Vireonidae"} & {one.name for one in birds.suggest("wug").parents[:3]}


def test_a_part_is_predicted_from_the_wholes_that_have_it(birds):
    birds.teach("Laridae have a web. Parulidae have no web. Vireonidae have a fep. Laridae have no fep.")
    assert [birds.ask(f"Does a wug have a {part}?").value for part in ("web", "fep")] == [False, True]


def test_a_fact_that_the_picture_contradicts_is_listed(birds, data):
    assert birds.suggest().contradicted == ()
    birds.teach("This is a dax. It is a kind of Laridae.", min((data / "cub/images/017.Cardinal").iterdir()))
    (doubt,) = birds.suggest().contradicted
    assert doubt.fact.startswith('"dax" is a kind of "Laridae"') and doubt.instead.name == "Passeriformes"


def test_a_word_taught_on_a_dog_is_first_placed_among_animals(reasoner, data):
    reasoner.teach("This is a wug.", data / "gqa/images/2405484.jpg")
    assert {one.name for one in reasoner.suggest("wug").parents[:2]} == {"animal", "dog"}
    assert reasoner.ask("Is a wug a kind of food?").value is False
    reasoner.teach("This is a pooch.", data / "gqa/images/2405484.jpg")
    assert all(one.probability < 0.2 for one in reasoner.suggest("pooch").parents if one.name in ("food", "color"))


def test_two_kinds_of_the_root_are_not_taken_for_one(data):
    with Reasoner.open(":memory:", "birds") as reasoner:
        for name, species in ("dax", "017.Cardinal"), ("wug", "156.White_eyed_Vireo"):
            reasoner.teach(f"This is a {name}. It is a kind of bird.", min((data / "cub/images" / species).iterdir()))
        answer = reasoner.ask("Is dax a synonym of wug?")
    assert (answer.value, answer.source) == (False, "predicted")
