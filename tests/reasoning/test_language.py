"""English through `Reasoner`, by either parser."""

import re
import string
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket import BlicketError, Program, Reasoner, Scene
from blicket.reasoning.parsing import TO_STORE
from tests.table import TABLE

BY_BOTH = {
    "The big cube is blue, isn't it?": True,
    "The big cube is blue, right?": True,
    "Tell me if there is a cube and a ball.": True,
    "Count the cubes, balls and cylinders.": 6,
    "Count the red things.": 3,
    "Tell me whether the gray ball is left of the green cylinder.": True,
    "Can you tell me how many cubes there are?": 2,
    "whats the colour of the thing next to the big cylinder": "red",
    "How many things are not red?": 3,
    "How many non-metal things are there?": 4,
    "Are all the cubes rubber?": True,
    "Are all the cylinders green?": False,
    "Are any of the balls gray?": True,
    "Are none of the cubes green?": True,
    "Are there no yellow things?": True,
    "Are most of the things rubber?": True,
    "Are there at least three red things?": True,
    "Are there more than 3 red things?": False,
    "Are there exactly two cubes?": True,
    "What color is the most common?": "red",
    "What is the least common material?": "metal",
    "What shape is the leftmost thing?": "sphere",
    "What color is the second leftmost thing?": "blue",
    "What color is the largest cube?": "blue",
    "What color is the largest thing?": "red",
    "What shape is the thing closest to the camera?": "sphere",
    "What color is the cube nearest to the red ball?": "red",
    "What color is the ball farthest from the blue cube?": "red",
    "What shape is between the red ball and the gray ball?": "cube",
    "How many cubes are between a red ball and a gray ball?": 1,
    "Is there a cube between a red ball and a gray ball?": True,
    "Is the small cube red or blue?": "red",
    "What color is the big cube, red, green or blue?": "blue",
    "Is the gray ball left or right of the blue cube?": "right",
    "Which is bigger, the red cube or the blue cube?": "blue",
    "Is the red or green cylinder larger?": "green",
    "Are there more metallic or rubber things?": "rubber",
    "How many different colours are there?": 4,
    "How many different colored cubes are there?": 2,
    "How many more rubber things are there than metal things?": 2,
    "How shiny is the green thing?": "rubber",
    "What color is the largest cube on the left?": "blue",
    "What is the green thing?": "cylinder",
    "What material are the cubes?": "rubber",
    "What color are the small cube and small cylinder?": "red",
    "Are the two cubes the same color?": False,
    "Do the balls have different colors?": True,
    "Are any two things the same shape?": True,
    "Is the leftmost object a different color than the object on the very right?": False,
    "Is the small cube behind the red ball?": True,
    "Is there a yellow cube or a gray ball?": True,
    "There is a blue cube; how many other cubes are there?": 1,
    "Of the cubes, which color is the largest?": "blue",
    "There is another thing that is the same shape as the green thing; is it the same color as the big ball?": True,
    "What color is the thing that is left of the gray ball and is the same size as the small cylinder?": "red",
    "How many things are either gray balls or things that are the same size as the blue cube?": 3,
    "How many things are cubes that are the same color as the big ball or cylinders?": 3,
    "Is there a cube that is the same color as the thing right of the green cylinder?": True,
    "How many things are not red or blue?": 2,
    "How many balls or cubes are red?": 2,
    "Is the blue cube the only cube?": False,
    "Is the blue cube the only blue thing?": True,
    "Are the rubber things all different colors?": False,
    "There is a red cube; how many things are either cubes behind it or things of the same color as it?": 3,
    "Is ball a synonym of sphere?": True,
    "Do red and cube describe the same property of objects?": False,
}
BY_THE_GRAMMAR = {
    "What kind of thing is left of the blue cube?": "sphere",
    "There are two cubes; how many of them are red?": 1,
    "There are two balls. Are any blue?": False,
    "There are two cubes. What color is the larger one?": "blue",
    "There are two cubes. How many balls are there?": 2,
    "How many things are not red or not metal?": 5,
    "How many things are neither cubes nor balls nor red?": 1,
    "How many cubes, balls and cylinders are there?": 6,
    "How many cubes balls and cylinders are there?": 6,
    "Is there a cube, a ball and a yellow thing?": False,
    "How many red, blue, and green cubes are there?": 2,
    "How many red blue or green cubes are there?": 2,
    "Is the red cube right of two balls?": False,
    "How many red colored things are present?": 3,
    "How many things are not the same color as all the others?": 3,
    "Is the blue cube as big as the green cylinder?": True,
    "How many things are as shiny as the red ball?": 1,
    "How many things are anything but blue?": 5,
    "How many things are small things, red cubes or red balls?": 4,
    "How many things are farther to the right than the gray ball?": 2,
    "What color is the farthest cube to the right?": "red",
    "Is a ball a sphere?": True,
    "Are the cubes not the same color?": True,
    "What color are the red cube and the yellow ball?": None,
    "Which is larger, the blue cube or the yellow cube?": None,
    "Are there > 2 cubes?": False,
    "Are there <3 cubes?": True,
    "Are there over 2 red things?": True,
    "Is one of the cubes rubber?": True,
    "Isn't there a red cube?": True,
    "How many non-cubes are there?": 4,
    "Is either cube red?": True,
}
BY_THE_NETWORK = {
    "Count everything but the cubes.": 4,
    "If you remove the red cube, how many things are left?": 5,
    "Do the rubber things outnumber the metal things?": True,
    "The small cube is the same color as how many other objects?": 2,
    "The red ball, what is it made of?": "metal",
    "If you remove the red things, how many objects remain?": 3,
    "What color is the second thing from the left?": "blue",
    "what is the the shape of of the gray thing": "sphere",
    "Which cylinder has a cube in front of it?": None,
    "What color has the most objects?": "red",
    "What color is the closest thing to the green cylinder?": "red",
    "How many rubber things have a metal thing of the same color?": 2,
}


@pytest.fixture(scope="module")
def reasoners(tmp_path_factory):
    kb = tmp_path_factory.mktemp("language") / "kb"
    opened = {parser: Reasoner.open(kb, "tabletop", parser=parser) for parser in ("auto", "grammar", "neural")}
    yield opened
    for reasoner in opened.values():
        reasoner.close()


@pytest.fixture
def tabletop(kb):
    with Reasoner.open(kb, "tabletop") as reasoner:
        yield reasoner


@pytest.mark.parametrize("parser", ["grammar", "neural"])
@pytest.mark.parametrize(("question", "value"), BY_BOTH.items())
def test_both_parsers(reasoners, parser, question, value):
    answer = reasoners[parser].ask(question, TABLE)
    assert (type(answer.value), answer.value, answer.parser) == (type(value), value, parser)


@pytest.mark.parametrize(("question", "value"), BY_THE_GRAMMAR.items())
def test_the_grammar(reasoners, question, value):
    answer = reasoners["grammar"].ask(question, TABLE)
    assert (type(answer.value), answer.value, answer.parser) == (type(value), value, "grammar")


@pytest.mark.parametrize(("question", "value"), BY_THE_NETWORK.items())
def test_the_network_reads_what_the_grammar_cannot(reasoners, question, value):
    with pytest.raises(BlicketError, match="Cannot understand"):
        reasoners["grammar"].ask(question, TABLE)
    answer = reasoners["auto"].ask(question, TABLE)
    assert (answer.value, answer.parser) == (value, "neural")
    assert answer.probability == pytest.approx(answer.confidence)


def test_a_batch_gives_what_single_questions_give(reasoners):
    questions = [*BY_THE_NETWORK, "Is there a striped cube?", *BY_BOTH]
    for question, answer in zip(questions, reasoners["neural"].ask_many((q, TABLE) for q in questions), strict=True):
        assert answer.value == (BY_BOTH | BY_THE_NETWORK).get(question), question


@pytest.mark.parametrize("parser", ["grammar", "neural"])
@pytest.mark.parametrize(
    "typed",
    [
        "WHAT IS THE COLOR OF THE CUBE THAT IS NOT LEFT OF THE GRAY SPHERE",
        "What’s the colour of the block that isn’t left of the grey ball?",
        "whats the color of the cube thats not left of the “gray” sphere ??",
        "Waht is teh color of the cube that is not left of the gray sphere?",
    ],
)
def test_spelling_changes_nothing(reasoners, parser, typed):
    clean = reasoners["grammar"].parse("What is the color of the cube that is not left of the gray sphere?")
    assert reasoners[parser].parse(typed).program == clean.program


@pytest.mark.parametrize("parser", ["auto", "neural"])
@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ("why is the sky blue", "cannot tell causes"),
        ("is there a striped cube", 'Unknown word "striped"'),
        ("Is there a sitting cube?", 'Unknown word "sitting"'),
        ("Is there a red present?", 'Unknown word "present"'),
        ("Is there a colored cube?", 'Unknown word "colored"'),
        ("Are almost all things rubber?", 'Unknown word "almost"'),
        ("Are there -1 cubes?", 'Unknown word "-1"'),
        ("Are there twenty one cubes?", "in digits"),
        ("Is the small cube the same color as all the balls?", "to all of a set"),
        ("Tell me if there is a cilinder", 'nearest known words are "cylinder"'),
        ("How many things are on the blue cube?", "Cannot understand"),
        ("Does the blue cube have a ball?", "Cannot understand"),
        ("Do the red things not outnumber the cubes?", "Cannot understand"),
        ("If you remove one cube, how many cubes remain?", "Cannot understand"),
        ("What is the cube for?", "Cannot understand"),
        ("Do you like the cube?", "Cannot understand"),
        ("If the balls were rubber, would there be any metal things?", "Cannot understand"),
        ("Are there three things of the same color?", "two at a time"),
        ("Which thing is different?", "Cannot understand"),
        ("cube the of left many is what there", "Cannot understand"),
        ("Is there a " + "red " * 200 + "cube?", "at most 150 words"),
    ],
)
def test_refusals_name_the_cause(reasoners, parser, question, cause):
    with pytest.raises(BlicketError, match=cause):
        reasoners[parser].ask(question, TABLE)


SMALL = "is there a the what how many of left behind and or not that are same as color things tell me most"
CONCEPTS = {"red", "cube", "small", "metal"}


@given(st.sampled_from([*BY_THE_NETWORK, *BY_BOTH]), st.sampled_from([*SMALL.split(), *sorted(CONCEPTS)]), st.data())
def test_no_concept_is_left_out(reasoners, question, word, data):
    words = question.lower().translate(str.maketrans("", "", string.punctuation)).split()
    words.insert(data.draw(st.integers(0, len(words))), word)
    named = re.sub(r"\bhow \w+|\bas \w+ as\b", "", " ".join(words))  # "how small" asks for the size
    with suppress(BlicketError):
        program = str(reasoners["neural"].parse(" ".join(words) + "?").program)
        assert all(concept in program for concept in CONCEPTS & {*named.split()}), program


def test_the_network_copies_words_that_it_never_saw(reasoners):
    scene = Scene.from_facts([["zib zab", "tove"], ["zib zab", "mome rath bird"], ["tove"]], [(1, "beneath", 2)])
    answer = reasoners["neural"].ask("Tell me how many zib zab mome rath birds are beneath a tove", scene)
    assert answer.value == 1


def test_a_reading_names_its_parser(reasoners):
    texts = ("How many cubes are there?", "How many cubes are are there?", "Count(Filter(Scene(), block))")
    readings = [reasoners["auto"].parse(text) for text in texts]
    assert {reading.program for reading in readings} == {Program.parse("Count(Filter(Scene(), cube))")}
    assert [reading.parser for reading in readings] == ["grammar", "neural", "notation"]


@pytest.mark.parametrize(
    ("loose", "plain"),
    [
        ("We call this a white eyed wug.", "This is a white eyed wug."),
        ("this is a wug it is a kind of cube", "This is a wug. It is a kind of cube."),
        ("Call the ball left of the cube a dax.", "The ball left of the cube is a dax."),
        ("We call red cubes wugs.", "Wugs are red cubes."),
        ("Let's call this a wug.", "This is a wug."),
        ("Small red cubes are called blickets.", "Blickets are small red cubes."),
    ],
)
def test_the_network_reads_lessons(reasoners, loose, plain):
    reading = reasoners["neural"].parse(loose)
    assert (reading.parser, reading.statements) == ("neural", reasoners["grammar"].parse(plain).statements)


def test_a_lesson_that_the_network_read_shows_its_reading(tabletop):
    lesson = tabletop.teach("Let us call any small red cube a blicket.")
    assert lesson.reading.confidence >= TO_STORE
    assert 'The neural parser read that "blicket" means Filter(' in str(lesson)
    assert tabletop.ask("Count the blickets", TABLE).value == 1


def test_an_unsure_lesson_is_shown_and_not_stored(tabletop, monkeypatch):
    monkeypatch.setattr("blicket.reasoning.parsing.TO_STORE", 1.01)
    with pytest.raises(BlicketError, match=r'(?s)nothing was stored.*"blicket" means Filter.*confidence is \d+%'):
        tabletop.teach("A wug is a blue cube. Let us call any small red cube a blicket.")
    assert not {"wug", "blicket"} & {concept.name for concept in tabletop.concepts()}


@pytest.mark.parametrize(
    "lesson",
    [
        "This could be a wug.",
        "Only wugs are cubes.",
        "Is this a wug?",
        "This is a wug or a dax.",
        "A wug wags its tail.",
        "Find a wug.",
        "Some wugs are cubes.",
        "Define wug as a cube on a ball.",
    ],
)
def test_the_network_makes_no_lesson_of_other_talk(tabletop, lesson):
    with pytest.raises(BlicketError, match="Cannot understand this lesson"):
        tabletop.teach(lesson)


def test_definitions_nest_and_may_not_go_round(tabletop):
    tabletop.teach("A blicket is a small red thing. A dax is a blicket that is left of the gray ball.")
    assert tabletop.ask("What shape is the dax?", TABLE).value == "cube"
    with pytest.raises(BlicketError, match=r"blicket.*dax"):
        tabletop.teach("A blicket is a small dax.")
    assert tabletop.ask("How many blickets are there?", TABLE).value == 2


@pytest.mark.parametrize(
    ("lesson", "number"),
    [
        ("A fep is small and red.", 2),
        ("Feps are small and red.", 2),
        ("A fep is a cube and red.", 1),
        ("Feps are cubes and balls.", 4),
        ("A fep is a small, red cube.", 1),
        ("A fep is a small red cube. It is a kind of toy.", 1),
    ],
)
def test_ways_to_define(tabletop, lesson, number):
    assert tabletop.teach(lesson).reading.parser == "grammar"
    assert tabletop.ask("How many feps are there?", TABLE).value == number


def test_a_word_is_no_kind_of_what_it_defines(tabletop):
    tabletop.teach("A blicket is a small red cube. A blicket is a kind of cube.")
    with pytest.raises(BlicketError, match="by definition"):
        tabletop.teach("A ball is a kind of toy. A dax is a red toy. A toy is a kind of dax.")


@pytest.mark.parametrize("lesson", ["All wugs are cubes.", "Every wug is a cube."])
def test_a_quantifier_is_no_part_of_a_name(tabletop, lesson):
    tabletop.teach(lesson)
    assert tabletop.ask("Is a wug a cube?").value is True


def test_a_denial_defines_nothing(tabletop):
    with pytest.raises(BlicketError):
        tabletop.teach("Cats are not cubes.")
    assert "cat" not in {concept.name for concept in tabletop.concepts()}


def test_two_words_are_not_defined_as_one(tabletop):
    with pytest.raises(BlicketError, match="one word at a time"):
        tabletop.teach("Dax and toma are large balls.")


def test_an_unknown_parser_is_refused_before_a_file_is_made(kb):
    with pytest.raises(BlicketError, match="auto, grammar, neural"):
        Reasoner.open(kb, parser="lark")
    assert not kb.exists()
