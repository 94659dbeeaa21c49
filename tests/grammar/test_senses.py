"""Questions about photographs, whose words have several senses."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket import BlicketError, Reasoner
from blicket.errors import UnreadableText, attempt
from blicket.grammar.programs import steps


@pytest.fixture(scope="module")
def read():
    with Reasoner.open(":memory:") as reasoner:

        def reading(question):
            with reasoner._state.knowledge.transaction():
                (reading,) = reasoner._state.parser.questions([(question, reasoner._state.vocabulary(), True)])
            if isinstance(reading, BlicketError):
                raise reading
            return reading

        yield reading


def short(program):
    text = str(program).replace("Extreme(Scene(), prominent)", "this")
    return re.sub(r'Filter\(Scene\(\), ("[^"]+"|\w+)\)', r"\1", text)


@pytest.mark.parametrize(
    ("question", "program"),
    {
        "What colour is the man's shirt?": "Query(Filter(Relate(man, of), shirt), color)",
        "What color's the man's shirt?": "Query(Filter(Relate(man, of), shirt), color)",
        "what colour are the birds wings": "Query(Filter(RelateAny(bird, of), wing), color)",
        "the door's blue isn't it": "Exist(Filter(Unique(door), blue))",
        "Who rides a horse?": "Classify(Any(Filter(RelateAny(horse, riding), person)), person)",
        "What is the girl wearing?": "Classify(Any(Filter(Relate(girl, worn), clothing)), clothing)",
        "What is the man eating at the table?": (
            'Identify(Any(Intersection(Relate(man, "eating reversed"), Relate(table, at))))'
        ),
        "The cat is lying on what?": 'Identify(Any(Relate(cat, "lying on reversed")))',
        "What is pulled by the horse?": 'Identify(Any(Relate(horse, "pulling reversed")))',
        "On what furniture is the lamp?": "Classify(Any(Filter(Relate(lamp, supporting), furniture)), furniture)",
        "What is the boy doing?": "Query(boy, activity)",
        "Does the bird fly?": "Exist(Filter(Unique(bird), flying))",
        "Is the chair empty?": "Exist(Filter(Unique(chair), empty))",
        "Is the dog still sleeping?": "Exist(Filter(Unique(dog), sleeping))",
        "Is anyone sitting?": "Exist(Filter(person, sitting))",
        "Is there neither a cup nor a knife?": "Not(Exist(Union(cup, knife)))",
        "Is she taking a picture?": "Exist(Filter(Unique(Filter(Union(woman, girl), person)), photographing))",
        "Is there a horse in the man's hand?": "Exist(Filter(Relate(Filter(Relate(man, of), hand), in), horse))",
        "Is there a table and no dog?": "And(Exist(table), Not(Exist(dog)))",
        "Is there a man in a hat holding a cup?": (
            "Exist(Filter(Intersection(RelateAny(hat, in), RelateAny(cup, holding)), man))"
        ),
        "Is there a cat or a dog on the bed?": (
            "Exist(Union(Filter(Relate(bed, on), cat), Filter(Relate(bed, on), dog)))"
        ),
        "Is there a person holding at least two bags?": "Exist(Filter(RelateAtLeast(bag, Times(2), holding), person))",
        "Is there a black and white cat?": "Exist(Filter(Intersection(black, white), cat))",
        "Is the cup on the left?": "Exist(Intersection(Half(Scene(), left), Unique(cup)))",
        "there's a cat, right?": "Exist(cat)",
        "How is the weather?": "Query(this, weather)",
        "Which place is it?": "Query(this, location)",
        "Is this a photo of a beach?": "Exist(beach)",
        "Is the dog in this picture?": "Exist(dog)",
        "What piece of furniture is wooden?": "Classify(Any(Filter(wood, furniture)), furniture)",
    }.items(),
)
def test_a_question(read, question, program):
    assert short(read(question).program) == program


@pytest.mark.parametrize(
    ("question", "options"),
    {
        "Which side of the image is the lock on?": ["left", "right"],
        "Is the clock at the top or the bottom?": ["top", "bottom"],
        "How old is the man?": ["old", "young"],
        "Is the fence metallic or wooden?": ["metallic", "wooden"],
        "What is he holding, a cup or a phone?": ["cup", "phone"],
        "Is he holding a cup or a phone?": ["cup", "phone"],
    }.items(),
)
def test_a_choice(read, question, options):
    program = read(question).program
    assert [option.word for option in program.inputs] == options
    assert len({frozenset(step.operation for step in steps(option)) for option in program.inputs}) == 1


@pytest.mark.parametrize("choice", ["to the right of the cup or to the left", "right of the cup or left"])
def test_the_opposite_side_has_the_same_anchor(read, choice):
    expected = read("Is the knife right of the cup or left of the cup?").program
    assert read(f"Is the knife {choice}?").program == expected


@pytest.mark.parametrize(
    ("question", "cause"),
    {
        "What does the sign say?": "cannot tell text",
        "Why is the dog wet?": "cannot tell causes",
        "Is the dog looking to the left?": "cannot tell which way",
        "What is the man's name?": "cannot tell people's names",
        "Is he black?": "cannot tell anyone's race",
        "Is the bed made?": "",
        "Is the picture free of people?": "",
        "Does the dog love the cat?": "",
        "how many cats, sorry, dogs": "what this word belongs to",
        "Does the hat match the scarf in color?": "",
        "how many people have hats on": "",
        "On what does the man sit?": "",
    }.items(),
)
def test_what_cannot_be_told_is_refused(read, question, cause):
    with pytest.raises(UnreadableText, match=cause or None):
        read(question)


def test_an_english_word_is_taken_for_no_slip(read):
    with pytest.raises(UnreadableText) as error:
        read("Is there an idea?")
    assert error.value.nearest == ()


QUESTIONS = (
    "Is there a red cup on the table",
    "What is the man holding",
    "How many dogs are behind the car",
    "Who is wearing a hat",
    "Is the cat black or white",
)
# Each word, and what stands for it in a program.
INSERTED = {word: word for word in ("teapot", "striped", "green", "zebra", "blicket", "riding", "against", "quickly")}
INSERTED |= {word: word for word in ("please", "sorry", "again", "really", "today", "probably", "still", "hi", "lots")}
INSERTED |= {"not": "Exclude|Not", "two": "2", "wooden": "wood", "sleeping": "sleeping", "leftmost": "left"}


@given(st.sampled_from(QUESTIONS), st.sampled_from([*INSERTED]), st.integers(0, 8))
def test_no_word_is_dropped_without_a_note(read, question, word, place):
    words = question.split()
    reading = attempt(read, " ".join([*words[:place], word, *words[place:]]) + "?")
    if not isinstance(reading, BlicketError):
        assert re.search(INSERTED[word], str(reading.program)) or word in "".join(reading.notes)
