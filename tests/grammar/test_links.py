"""English with a model's learned relations."""

import pytest

from blicket import BlicketError
from blicket.grammar.vocabulary import Lexicon, Role
from blicket.perception.geometry import with_geometry
from blicket.reasoning.parsing import Parser
from tests.grammar.reading import parse_lesson, parse_question

CONVERSES = {"on": "supporting", "in": "containing", "wearing": "worn", "holding": "held", "has": "of"}


def words(*more, learned=True):
    lexicon = Lexicon()
    for noun in ("man", "hat", "cup", "table", "car", "jeans", *more):
        lexicon.add(noun, Role.CONCEPT)
    for value, attribute in (("red", "color"), ("wood", "material"), ("street", "place")):
        lexicon.add(attribute, Role.ATTRIBUTE)
        lexicon.add(value, Role.CONCEPT, attributes=[attribute])
    if learned:
        lexicon.add_learned([*CONVERSES, "front"], CONVERSES | {"front": "behind"})
    return with_geometry(lexicon)


def short(program):
    return str(program).replace("Filter(Scene(), ", "All(")


@pytest.mark.parametrize(
    ("question", "program"),
    {
        "Is the man wearing a hat?": "Exist(Intersection(RelateAny(All(hat), wearing), Unique(All(man))))",
        "Does the man wear jeans?": "Exist(Intersection(RelateAny(All(jeans), wearing), Unique(All(man))))",
        "Does the man have a hat?": "Exist(Intersection(RelateAny(All(hat), has), Unique(All(man))))",
        "Is there a cup on the table?": "Exist(Filter(Relate(All(table), on), cup))",
        "Is there a car in the street?": "Exist(Filter(Relate(All(street), in), car))",
        "Is there a man with a hat?": "Exist(Filter(RelateAny(All(hat), has), man))",
        "How many men are carrying a cup?": "Count(Filter(RelateAny(All(cup), holding), man))",
        "What color is the thing behind the car?": "Query(Relate(All(car), behind), color)",
        "What color is the hat of the man?": "Query(Filter(Relate(All(man), of), hat), color)",
        "What color is the hat the man is wearing?": "Query(Filter(Relate(All(man), worn), hat), color)",
        "What color does the cup on the table have?": "Query(Filter(Relate(All(table), on), cup), color)",
        "Is there a cup on top of the table?": "Exist(Filter(Relate(All(table), on), cup))",
        "What is on the table?": "Identify(Relate(All(table), on))",
        "What is the cup on?": "Identify(Relate(All(cup), supporting))",
        "What kind of cup is the man holding?": "Identify(Filter(Relate(All(man), held), cup))",
        "Is there a cup on the table on the left?": "Exist(Filter(Relate(Extreme(All(table), left), on), cup))",
    }.items(),
)
def test_questions(question, program):
    assert short(parse_question(question, words())) == program


def test_the_network_reads_links_too():
    (reading,) = Parser("neural", None).questions([("Tell me whether there is a cup on the table", words(), True)])
    assert (reading.parser, short(reading.program)) == ("neural", "Exist(Filter(Relate(All(table), on), cup))")


@pytest.mark.parametrize(
    "question",
    [
        "What color is the cup on the left?",
        "Is there a man in the picture?",
        "Is the table made of wood?",
        "Is there a cup with the same color as the hat?",
        "Are any of the cups red?",
        "Is there a holding?",
        "Is there a front left of the car?",
    ],
)
def test_other_questions_keep_their_meaning(question):
    with_them, without = (words("holding", "front", learned=learned) for learned in (True, False))
    assert parse_question(question, with_them) == parse_question(question, without)


@pytest.mark.parametrize(
    "lesson",
    [
        "This is a holding.",
        "This is a front.",
        "This is a jack in the box.",
        "These are worn jeans.",
        "The man in the hat is a kind of book.",
        "Holding and wearing are poses.",
    ],
)
def test_a_relation_takes_no_name_from_a_lesson(lesson):
    assert parse_lesson(lesson, words()) == parse_lesson(lesson, words(learned=False))


def test_lessons_point_and_define_by_relations():
    (shows,) = parse_lesson("The thing on the table is a wug.", words())
    (defines,) = parse_lesson("A wug is a man wearing a hat.", words())
    assert short(shows.referent) == "Relate(All(table), on)"
    assert short(defines.objects) == "Filter(RelateAny(All(hat), wearing), man)"


def test_a_picture_tells_a_description_from_a_name():
    lesson, parser = "The man in the car is a wug.", Parser("grammar", None)
    assert parser.lesson(lesson, words("wug"))[0][0].name == "man in the car"
    assert short(parser.lesson(lesson, words("wug"), True)[0][0].referent) == "Filter(Relate(All(car), in), man)"


def test_a_model_without_the_relation_refuses_it():
    with pytest.raises(BlicketError, match='Unknown word "wearing"'):
        parse_question("Is the man wearing a hat?", words(learned=False))
    with pytest.raises(BlicketError, match="Cannot understand"):
        parse_question("Is there a cup on the table?", words(learned=False))
