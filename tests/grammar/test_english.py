import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket import BlicketError, Program, Scene
from blicket.grammar.programs import SCENE
from blicket.grammar.statements import Defines, KindOf, SameKind, Shows, ValueOf
from blicket.grammar.vocabulary import Lexicon, Role
from tests.grammar.reading import parse_lesson, parse_question
from tests.strategies import clevr_record

WORDS = Lexicon(Scene.from_clevr(clevr_record()).vocabulary)
for name in "vireo frigatebird cloud clouds white standing man woman sitting number leaf 赤い鳥".split():  # noqa: SIM905
    WORDS.add(name, Role.CONCEPT)
for name in ("Black and white Warbler", "Wilson Warbler", "Forsters Tern", "Ross's Gull", "Chuck will Widow"):
    WORDS.add(name, Role.CONCEPT)

SMALL_RED_CUBES = "Filter(Filter(Filter(Scene(), small), red), cube)"


def shows(name, referent="Scene()"):
    return Shows(name, Program.parse(referent))


# FALCON's Tables 5, 6, 8 and 10, and its Figure 6.
@pytest.mark.parametrize(
    ("question", "program"),
    [
        (
            "There is a rubber object to the left of the metal object; What is its color?",
            "Query(Filter(Relate(Filter(Scene(), metal), left), rubber), color)",
        ),
        ("Is there a frigatebird?", "Exist(Filter(Scene(), frigatebird))"),
        ("Is there a frigatebird.", "Exist(Filter(Scene(), frigatebird))"),
        ("Is the standing man a red object?", "Exist(Filter(Unique(Filter(Filter(Scene(), standing), man)), red))"),
        (
            "Is the white woman a sitting object?",
            "Exist(Filter(Unique(Filter(Filter(Scene(), white), woman)), sitting))",
        ),
        ("Is the white object a cloud?", "Exist(Filter(Unique(Filter(Scene(), white)), cloud))"),
        (
            "Does the small blue thing have the same material as the gray object?",
            "AEQuery(Filter(Filter(Scene(), small), blue), Filter(Scene(), gray), material)",
        ),
        (
            "There is a small object left to the green object; is it a cylinder?",
            "Exist(Filter(Unique(Filter(Relate(Filter(Scene(), green), left), small)), cylinder))",
        ),
        ("How many purple objects are there?", "Count(Filter(Scene(), purple))"),
    ],
)
def test_the_papers_questions(question, program):
    assert str(parse_question(question, WORDS)) == program


@pytest.mark.parametrize(
    ("lesson", "statements"),
    [
        (
            "The red objects that are both in front of the cyan object and behind the cube is a sphere.",
            [
                shows(
                    "sphere",
                    "Filter(Intersection(Relate(Filter(Scene(), cyan), front), "
                    "Relate(Filter(Scene(), cube), behind)), red)",
                )
            ],
        ),
        ("There is a frigatebird.", [shows("frigatebird")]),
        ("There is an ovenbird.", [shows("ovenbird")]),
        ("The clouds are a white object.", [shows("white", "Filter(Scene(), clouds)")]),
        (
            "Black-capped vireo, warbling vireo, white-eyed vireo are a kind of vireos.",
            [KindOf(f"{name} vireo", "vireo") for name in ("black-capped", "warbling", "white-eyed")],
        ),
        (
            "There is a small object to the right of the yellow object; it is a cyan object.",
            [shows("cyan", "Filter(Relate(Filter(Scene(), yellow), right), small)")],
        ),
        ("There is a cube; it is mauve.", [shows("mauve", "Filter(Scene(), cube)")]),
        ("Cube, sphere and torus are shapes.", [ValueOf(name, "shape") for name in ("cube", "sphere", "torus")]),
        ("The small man is a sitting object.", [shows("sitting", "Filter(Filter(Scene(), small), man)")]),
        ("Sitting, standing describes the same property of an object.", [SameKind(("sitting", "standing"))]),
    ],
)
def test_the_papers_lessons(lesson, statements):
    assert parse_lesson(lesson, WORDS) == statements


@pytest.mark.parametrize(
    ("lesson", "statements"),
    [
        (
            "This is a white eyed vireo. It is a kind of vireo.",
            [shows("white eyed vireo"), KindOf("white eyed vireo", "vireo")],
        ),
        ("this is a wug; it's a vireo", [shows("wug"), KindOf("wug", "vireo")]),
        ("A wug is a kind of animal", [KindOf("wug", "animal")]),
        ("Mauve is a kind of color.", [ValueOf("mauve", "color")]),
        ("Dotted and striped are patterns.", [ValueOf("dotted", "pattern"), ValueOf("striped", "pattern")]),
        ("These are wugs. They are a kind of vireo.", [shows("wug"), KindOf("wug", "vireo")]),
        ("These are magpies. A magpie is a vireo.", [shows("magpie"), KindOf("magpie", "vireo")]),
        ("A black and tan terrier is a kind of dog.", [KindOf("black and tan terrier", "dog")]),
        ("That is my wug. It is white.", [shows("wug"), shows("white")]),
        ("Here is a 麻雀。", [shows("麻雀")]),
        ("This is a vireo too.", [shows("vireo")]),
        ("A blicket is a small red cube.", [Defines("blicket", Program.parse(SMALL_RED_CUBES))]),
        ("Blickets are small red cubes.", [Defines("blicket", Program.parse(SMALL_RED_CUBES))]),
        ("The leftmost cube is a wug.", [shows("wug", "Extreme(Filter(Scene(), cube), left)")]),
        ("This is a kind of vireo.", [shows("vireo")]),
        ('This is a "wug." It is a kind of "vireo."', [shows("wug"), KindOf("wug", "vireo")]),
        ('This is a "Carex sp.".', [shows("Carex sp.")]),
        ("This is a lily of the valley.", [shows("lily of the valley")]),
        ("This is a North Atlantic right whale.", [shows("North Atlantic right whale")]),
        ("This is an M2.5 bolt.", [shows("M2.5 bolt")]),
        ("This is a “thing that is not”.", [shows("thing that is not")]),
        ("This is a 'St. Bernard'.", [shows("St. Bernard")]),
        ("This is a Bell's vireo.", [shows("Bell's vireo")]),
        ("This is a leaves.", [shows("leaf")]),
        ('This is a "leaves".', [shows("leaves")]),
        (
            "This is a salt and pepper moth. Salt and pepper moth and wug are kinds of moth.",
            [shows("salt and pepper moth"), KindOf("salt and pepper moth", "moth"), KindOf("wug", "moth")],
        ),
        (
            "This is a wug. The thing left of the wug is a dax.",
            [shows("wug"), shows("dax", "Relate(Filter(Scene(), wug), left)")],
        ),
    ],
)
def test_lessons(lesson, statements):
    assert parse_lesson(lesson, WORDS) == statements


@pytest.mark.parametrize(
    ("phrase", "name"),
    [
        ("black_and_white_warbler", "Black and white Warbler"),
        ("Black-and-White Warblers", "Black and white Warbler"),
        ("Wilson's warblers", "Wilson Warbler"),
        ("Forster’s tern", "Forsters Tern"),
        ("Ross gull", "Ross's Gull"),
        ("Chuck-will's-widow", "Chuck will Widow"),
        ("clouds in the picture", "clouds"),
        ("cloud", "cloud"),
        ("CLOUDS", "clouds"),
        ("women", "woman"),
        ("balls", "sphere"),
        ("number", "number"),
        ("赤い鳥", "赤い鳥"),
    ],
)
def test_spellings_of_a_name(phrase, name):
    assert parse_question(f"are there any {phrase}", WORDS).inputs == (Program("Filter", (SCENE,), name),)


def test_an_adjective_after_a_noun_is_said_of_the_subject():
    assert str(parse_question("Is the cylinder left of the sphere large?", WORDS)) == (
        "Exist(Filter(Unique(Filter(Relate(Filter(Scene(), sphere), left), cylinder)), large))"
    )


def test_a_last_word_stays_with_its_noun_phrase():
    assert str(parse_question("Is the cube left of the red sphere?", WORDS)) == (
        "Exist(Intersection(Relate(Filter(Filter(Scene(), red), sphere), left), Unique(Filter(Scene(), cube))))"
    )
    assert (
        parse_question(
            "Is the cube behind the ball made of the same material as the thing left of the cylinder?", WORDS
        ).operation
        == "AEQuery"
    )


@pytest.mark.parametrize(
    ("parse", "text", "message", "place"),
    [
        (parse_question, "Is there a frigatbird?", 'Unknown word "frigatbird".*"frigatebird"', "frigatbird"),
        (parse_question, "Is there a striped cube?", 'Unknown word "striped"', "striped"),
        (parse_question, "Is there a color?", "is an attribute", "color"),
        (parse_question, "Why is the sky blue?", "Cannot understand", "Why"),
        (parse_question, "Is there a cube? Is there a ball?", "one question", "Is there a ball"),
        (parse_lesson, "The not red cube is a wug.", "Cannot understand", "not"),
        (parse_lesson, "The cube is vireo and cloud.", "two words", "vireo"),
        (parse_lesson, 'This is a "wug" bird.', "whole name", '"wug'),
        (parse_lesson, "A wug is a vireo. It is white.", "No object", "white"),
        (parse_lesson, "This is never red.", "Cannot understand", "never"),
        (parse_lesson, "This is a cat or a dog.", "Cannot understand", "or"),
        (parse_lesson, "This is a color.", "is an attribute", "color"),
        (parse_lesson, "There is a striped cube. It is a wug.", 'Unknown word "striped"', "striped"),
    ],
)
def test_errors_point_at_the_place(parse, text, message, place):
    with pytest.raises(BlicketError, match=message) as error:
        parse(text, WORDS)
    assert str(error.value).split("\n")[2].index("^") == 2 + text.index(place)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" . ", "empty"),
        ("It is a kind of vireo.", 'what "it" is'),
        ("This is a \udc80.", "unprintable"),
        ("This is a " + "very " * 200 + "long name", "at most 150 words"),
        ("This is a wug. " * 1000, "at most 10,000 characters"),
        (None, "Expected a sentence"),
    ],
)
def test_unusable_lessons(text, message):
    with pytest.raises(BlicketError, match=message):
        parse_lesson(text, WORDS)


def test_a_program_is_checked_against_the_vocabulary():
    assert str(parse_question("Count(Filter(Scene(), Balls))", WORDS)) == "Count(Filter(Scene(), sphere))"
    with pytest.raises(BlicketError, match="is a concept, but an attribute"):
        parse_question("Query(Scene(), red)", WORDS)
    with pytest.raises(BlicketError, match="no answer"):
        parse_question("Filter(Scene(), red)", WORDS)


PIECES = "is there a the this it its what color cube wug left of and , ; . ? ' \" same as kind are how many ( _".split()  # noqa: SIM905


@given(st.lists(st.sampled_from(PIECES), max_size=10).map(" ".join) | st.text())
def test_any_text_is_read_or_refused(text):
    with suppress(BlicketError):
        assert isinstance(parse_question(text, WORDS), Program)
    with suppress(BlicketError):
        assert parse_lesson(text, WORDS)


def test_clevrs_questions_become_clevrs_programs(data):
    def unordered(program):
        inputs = [unordered(part) for part in program.inputs]
        return program.operation, program.word or "", sorted(inputs) if program.operation == "Intersection" else inputs

    for record in json.loads((data / "clevr/questions/CLEVR_train_questions.json").read_text())["questions"][::23]:
        parsed, true = parse_question(record["question"], WORDS), Program.from_clevr(record["program"])
        assert unordered(parsed) == unordered(true), record["question"]


def test_a_noun_that_is_an_attributes_value_still_heads_its_phrase():
    words = Lexicon(WORDS)
    words.add("wug", Role.CONCEPT, attributes=["species"])
    assert str(parse_question("Is there a wug left of the wug right of the cube?", words)) == (
        "Exist(Filter(Relate(Filter(Relate(Filter(Scene(), cube), right), wug), left), wug))"
    )
