"""Relations that are named by nouns, from a scene or from a rule."""

import pytest

from blicket import BlicketError, Reasoner, Scene

FAMILY = [
    {"name": "ann", "shape": "cube", "color": "red"},
    {"name": "bob", "shape": "sphere", "color": "blue"},
    {"name": "cat", "shape": "cone", "color": "green"},
]
ANSWERS = {
    "Is the cube the parent of the sphere?": True,
    "Is the sphere the parent of the cube?": False,
    "Is a cube a parent of a sphere?": True,
    "Is the cube parent of the sphere?": True,
    "Is there a parent of the sphere?": True,
    "Is there a parent of a cube?": False,
    "Is there a cube that is not a parent of the sphere?": False,
    "Is ann a parent of bob?": True,
    "Is bob a parent of ann?": False,
    "Is ann bob's parent?": True,
    "Is ann cat's parent?": False,
    "Is the cube the sphere's red parent?": True,
    "What color is the parent of the sphere?": "red",
    "What color is the sphere's parent?": "red",
    "What shape is the parent of the parent of the cone?": "cube",
    "What shape is the cone's parent's parent?": "cube",
    "How many parents of the cube are there?": 0,
    "How many parents of the cone are there?": 1,
    "How many parents does the sphere have?": 1,
    "Are the parents of the sphere red?": True,
    "Does the sphere have a red parent?": True,
    "Does the cube have a parent?": False,
    "How many parents are there?": 2,
    "Is the cone a parent?": False,
}


def family(relation):
    return Scene.from_facts(FAMILY, [(0, relation, 1), (1, relation, 2)])


@pytest.fixture
def tabletop():
    with Reasoner.open(":memory:", "tabletop") as reasoner:
        yield reasoner


@pytest.mark.parametrize("name", ["parent", "parent_of"])
@pytest.mark.parametrize("is_ruled", [False, True])
def test_the_noun_is_read_with_its_object(tabletop, name, is_ruled):
    scene = family("left" if is_ruled else name)
    if is_ruled:
        tabletop.add_rules(f"{name}(X, Y) :- left(X, Y).")
        assert tabletop.ask("What is the sphere the parent of?", scene).value == "cone"
    answers = tabletop.ask_many((text, scene) for text in ANSWERS)
    assert {text: answer.value for text, answer in zip(ANSWERS, answers, strict=True)} == ANSWERS
    assert {(answer.parser, answer.notes) for answer in answers} == {("grammar", ())}
    for text in ("Is there a thing that has no parent?", "Is there a thing with a red parent?"):
        with pytest.raises(BlicketError, match="Cannot understand"):
            tabletop.ask(text, scene)


@pytest.mark.parametrize(
    ("relation", "text", "value"),
    [
        ("child_of", "How many children of the cone are there?", 1),
        ("best_friend", "What color is the cone's best friend?", "blue"),
        ("north", "Is the cube to the north of the sphere?", True),
        ("edge", "Is the cube at the edge of the sphere?", True),
    ],
)
def test_other_names(tabletop, relation, text, value):
    assert tabletop.ask(text, family(relation)).value == value


@pytest.mark.parametrize("name", ["neighbor", "neighbor_of"])
@pytest.mark.parametrize("phrase", ["a neighbor of a sphere", "neighbor of a sphere", "a sphere's neighbor"])
def test_a_definition_has_the_noun(tabletop, name, phrase):
    tabletop.add_rules(f"{name}(X, Y) :- left(X, Y).")
    tabletop.teach(f"A wug is {phrase}.")
    assert tabletop.ask("What color is the wug?", family("left")).value == "red"
    with pytest.raises(BlicketError, match="name of a relation"):
        tabletop.teach("A dax is a cube with a neighbor.")
