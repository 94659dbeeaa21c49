"""Which object "the" and "this" mean, and answers that list."""

from dataclasses import replace
from functools import cache

import pytest

from blicket import Reasoner, Scene, UnreadableText
from tests.strategies import placed_record

ROW = [
    ("small yellow metal cube", (-3, 0)),
    ("large gray metal sphere", (-1.5, 0)),
    ("small red metal cube", (2, 0)),
    ("small red rubber cylinder", (4, 0)),
]
TABLE = Scene.from_clevr(placed_record(ROW))
# Among COCO's photographs for development.
ZEBRAS, CAT, KITCHEN, MAN_IN_A_CAP = 11760, 119828, 175364, 8532
DOUBLE_DECKER, BABY_AND_HORSE, GIRL_WITH_UMBRELLA = 1584, 12748, 9448


@pytest.fixture(scope="module", params=["grammar", "neural"])
def ask(request):
    with Reasoner.open(":memory:", "tabletop", parser=request.param) as reasoner:
        yield lambda question: reasoner.ask(question, TABLE)


@pytest.fixture(scope="module")
def photos():
    with Reasoner.open(":memory:") as reasoner:
        yield reasoner


@pytest.fixture(scope="module")
def seen(data, photos):
    return cache(lambda number: photos.see(data / f"coco/images/{number:012}.jpg"))


@pytest.mark.parametrize(
    ("question", "value"),
    {
        "What is the yellow cube next to?": "sphere",
        "What is the yellow cube near?": "sphere",
        "Is the sphere gray?": True,
        "Is the sphere not gray?": False,
        "Is this a sphere?": True,
        "Is this a cube?": False,
        "What color is this?": "gray",
        "Is the cube small?": True,
        "Is the cube large?": False,
        "What is the material of the cube?": "metal",
        "What is the color of the sphere right of the cube?": "gray",
    }.items(),
)
def test_one_object_is_meant(ask, question, value):
    assert ask(question).value == value


@pytest.mark.parametrize(
    ("question", "reason"),
    {
        "Is the cube yellow?": "there is more than one cube",
        "Is the cube not yellow?": "there is more than one cube",
        "Is the green cube small?": "there is no green cube",
    }.items(),
)
def test_none_or_equals_that_disagree_give_no_answer(ask, question, reason):
    answer = ask(question)
    assert (answer.value, answer.reason) == (None, reason)


def test_what_a_thing_is_behind_is_another_thing(photos):
    scene = Scene.from_clevr(placed_record([("small red metal cube", (0, 2)), ("small red metal sphere", (0, -2))]))
    assert photos.ask("What is the cube behind?", scene).value == "sphere"


def test_a_list_names_each_member(photos):
    red = photos.ask("Which things are red?", TABLE)
    assert (red.value, [item.object for item in red.items]) == (("cube", "cylinder"), [2, 3])
    assert str(photos.ask("What is in this picture?", TABLE)) == "cube (2), sphere, cylinder"
    assert str(nothing := photos.ask("Which things are green?", TABLE)) == "nothing"
    assert "List" in nothing.tree()


def test_a_long_list_is_whole(photos):
    scene = Scene.from_clevr(placed_record([("small red metal cube", (place, 0)) for place in range(120)]))
    assert str(photos.ask("Which things are red?", scene)) == "cube (120)"


def test_relations_are_counted_for_each_object(photos):
    questions = [
        f"How many things are left of {bound} 2 red things?" for bound in ("at least", "fewer than", "exactly")
    ]
    assert [photos.ask(question, TABLE).value for question in questions] == [2, 2, 2]
    assert photos.ask("How many things are left of more than 2 things?", TABLE).value == 1
    assert photos.ask("Are there at least as many cubes as red things?", TABLE).value is True
    assert photos.ask("Are there at least as many spheres as cubes?", TABLE).value is False


def test_a_photographs_list_has_boxes(photos, seen):
    answer = photos.ask("Which animals are there?", scene := seen(ZEBRAS))
    assert answer.value == ("zebra",)
    assert {item.box for item in answer.items} == {*scene.boxes}
    assert "zebra" in answer.to_html()


def test_a_photograph_answers_plain_questions(photos, seen):
    asked = [
        ("Who is this?", MAN_IN_A_CAP, "man"),
        ("Is there a tie?", MAN_IN_A_CAP, True),
        ("What room is this?", KITCHEN, "kitchen"),
        ("Is this a zebra?", ZEBRAS, True),
        ("What animal is this, a dog or a cat?", CAT, "cat"),
        ("What color is the elephant?", KITCHEN, None),
    ]
    assert [photos.ask(text, seen(number)).value for text, number, _ in asked] == [value for *_, value in asked]


def test_the_one_that_stands_out_is_meant(photos, seen):
    scene = seen(ZEBRAS)
    twins = scene.only([0, 0])
    width, height = scene.size
    for left_share, value in (0.45, None), (0.1, "right"):
        boxes = (0, 0, left_share * width, left_share * height), (0.55 * width, 0, width, 0.45 * height)
        answer = photos.ask("Which side is the zebra on?", replace(twins, boxes=boxes))
        assert answer.value == value
    assert "Object(Filter(Scene(), zebra), 1)" in str(answer.program)


def test_an_adjective_is_no_name_for_a_thing(photos, seen):
    names = {item.name for item in photos.ask("What is in this picture?", seen(KITCHEN)).items}
    assert "oven" in names or "stove" in names
    assert names.isdisjoint({"empty", "open", "closed", "round", "parked", "striped"})


def test_an_unlisted_kind_is_not_given_the_one_listed_name(photos, seen):
    assert photos.ask("What kind of bus is this?", seen(DOUBLE_DECKER)).value == "bus"


@pytest.mark.parametrize(
    ("lesson", "picture", "point"),
    [
        ("That's a baby, not a man.", BABY_AND_HORSE, (400, 400)),
        ("This is my daughter Emma.", GIRL_WITH_UMBRELLA, (250, 620)),
        ("The girl is blonde.", GIRL_WITH_UMBRELLA, (250, 620)),
        ("The man is wearing a flat cap.", MAN_IN_A_CAP, (400, 100)),
        ("The bus is a wug.", DOUBLE_DECKER, (300, 300)),
    ],
)
def test_a_lesson_learns_from_the_object_that_it_means(reasoner, seen, lesson, picture, point):
    for left, top, right, bottom in (learned.box for learned in reasoner.teach(lesson, seen(picture)).learned):
        assert left < point[0] < right
        assert top < point[1] < bottom


def test_a_verb_and_its_object_are_no_name(reasoner, seen):
    with pytest.raises(UnreadableText, match="is a verb"):
        reasoner.teach("He is wearing glasses.", seen(MAN_IN_A_CAP))
