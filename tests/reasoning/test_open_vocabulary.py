"""Words that a model with "names" knows by name alone. Nothing here looks at a picture."""

from dataclasses import replace

import pytest

from blicket import Reasoner, UnknownWord, UnreadableText
from blicket.grammar.open_words import is_place
from blicket.grammar.programs import PROMINENT, steps
from blicket.grammar.searches import parse_search
from blicket.models.folder import ModelFolder
from blicket.ontology.chains import Chains
from blicket.ontology.definitions import expand, meanings
from blicket.ontology.facts import Relation

NOUNS = "animal dog cat horse man person cup table box pizza food shirt chair car sky glasses shorts fruit"
VALUES = {"color": "orange red blue white", "material": "glass", "length": "short", "place": "sky", "pose": "walking"}
KINDS = {"dog": "animal", "cat": "animal", "man": "person", "orange fruit": "fruit"}
SENSES = {"orange": "orange fruit", "glass": "drinking glass"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    facts = [(value, Relation.VALUE_OF, name) for name, values in VALUES.items() for value in values.split()]
    facts += [(kind, Relation.KIND_OF, parent) for kind, parent in KINDS.items()]
    words = [*NOUNS.split(), *SENSES.values(), *(word for fact in facts for word in fact[::2])]
    photos, folder = ModelFolder.read("photos"), tmp_path_factory.mktemp("open")
    settings = photos.settings | {"names": "x", "nouns": SENSES}
    replace(photos, settings=settings, words={word: [] for word in words}, facts=facts).write(folder)
    return folder


@pytest.fixture
def reasoner(model):
    with Reasoner.open(":memory:", model=model) as reasoner:
        yield reasoner


def concepts(program):
    return ", ".join(step.concept for step in steps(program) if step.concept)


def search(reasoner, text):
    with reasoner._state.knowledge.transaction():
        return parse_search(text, reasoner._state.vocabulary())


@pytest.mark.parametrize("word", ["raining", "sunny", "a kitchen", "outdoors"])
def test_the_whole_picture_is_asked_about(reasoner, word):
    assert str(reasoner.parse(f"Is this {word}?").program) == f"Exist(Filter({PROMINENT}, {word.split()[-1]}))"


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Are there more Geese than cacti?", "goose, cactus"),
        ("Exist(Filter(Scene(), Zebras))", "zebra"),
        ("tell me whether there is a striped teapot", "striped, teapot"),
        ("Is there a golden retriever?", "golden retriever"),
        ("Is there a yo-yo?", "yo yo"),
        ("Is there a white horse?", "white, horse"),
        ("Is the tennis court fence red?", "tennis court fence, red"),
        ("Is there a pizza box?", "pizza box"),
        ("Is the food pizza?", "food, pizza"),
        ("Is the sky blue?", "sky, blue"),
        ("Is the shirt light blue?", "shirt, light blue"),
        ("Is the shirt long sleeved?", "shirt, long sleeved"),
        ("Is there a slice of pizza?", "slice of pizza"),
        ("Is there Alpro Soy Milk?", "alpro soy milk"),
        ("Is the man surfing?", "man, surfing"),
        ("Is the cat sleeping on the table?", "table, cat"),
        ("Is the man wearing a hoodie?", "hoodie, man"),
        ("How many oranges are there?", "orange fruit"),
        ("Is there an orange on the table?", "table, orange fruit"),
        ("Is the orange orange?", "orange fruit, orange"),
        ("Is there an orange or red cup?", "orange, red, cup"),
        ("Is it orange?", "orange"),
        ("Is there a glass on the glass table?", "glass, table, drinking glass"),
        ("Is the short man wearing glasses?", "glasses, short, man"),
        ("Are there shorts?", "shorts"),
    ],
)
def test_a_questions_words(reasoner, question, expected):
    assert concepts(reasoner.parse(question).program) == expected


@pytest.mark.parametrize(
    "question",
    [
        "Why is it raining?",
        "Is there a red wug?",
        "Is there a blicket box?",
        "Is there an AX-200?",
    ],
)
def test_what_no_name_can_say_is_refused(reasoner, question):
    with pytest.raises(UnreadableText):
        reasoner.parse(question)


def test_a_slip_gets_a_word_that_is_not_stored(reasoner):
    with pytest.raises(UnknownWord) as error:
        reasoner.parse("Is there a zebar?")
    assert error.value.nearest[0] == "zebra"


def test_a_model_without_names_refuses_them():
    with Reasoner.open(":memory:", model="tabletop") as reasoner:
        with pytest.raises(UnknownWord):
            reasoner.parse("Is there a zebra?")
        with reasoner._state.knowledge.transaction():
            assert reasoner._state.knowledge.open_concept("zebra") is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kitchen", "kitchen"),
        ("oranges", "orange fruit"),
        ("a man surfing", "man, surfing"),
        ("at least three stools", "stool"),
        ("a sedan and no person", "sedan, person"),
        ("beagle -cat", "beagle, cat"),
    ],
)
def test_a_search_composes(reasoner, text, expected):
    assert concepts(search(reasoner, text)) == expected


@pytest.mark.parametrize("text", ["people playing tennis", "a man riding a horse", "people fly kites", "eating pizza"])
def test_a_caption_is_one_name(reasoner, text):
    assert str(search(reasoner, f"Photos of {text}.")) == f'Filter(Scene(), "{text}")'
    assert is_place(text)


@pytest.mark.parametrize(
    "text", ["a man never riding a horse", "men riding rather than walking", "a wug riding a horse"]
)
def test_no_caption_loses_a_negation_a_comparison_or_a_word(reasoner, text):
    with pytest.raises(UnreadableText):
        search(reasoner, text)


def test_an_open_word_has_a_number_and_is_not_stored(reasoner):
    knowledge = reasoner._state.knowledge
    with knowledge.transaction():
        revision = knowledge.database.revision()
        program = reasoner.parse("Is there Alpro Soy Milk?").program
        number = knowledge.concept("alpro soy milk")
        assert number < 0 and number != knowledge.open_concept("Zebras") == knowledge.concept("zebra")
        assert (knowledge.name(number), knowledge.meant(number)) == ("alpro soy milk", number)
        assert knowledge.embeddings.under(number) == knowledge.attributes("zebra") == []
        assert [*Chains(knowledge).hypernyms(number)] == [number]
        assert expand(program, meanings(knowledge)) == program
        assert not knowledge.is_known("zebra") and not knowledge.matches("zebra")
        assert (knowledge.open_concept("wug"), knowledge.open_concept("dogs")) == (None, knowledge.concept("dog"))
        assert knowledge.database.revision() == revision


@pytest.mark.parametrize(
    ("text", "beside", "expected"),
    [
        ("Oranges", ["red"], "orange fruit"),
        ("orange", ["apple", "orange"], "orange fruit"),
        ("orange", ["red", "orange"], "orange"),
        ("glass", ["metal", "plastic"], "glass"),
        ("glasses", [], "glasses"),
    ],
)
def test_a_bare_names_sense_follows_its_company(reasoner, text, beside, expected):
    with reasoner._state.knowledge.transaction():
        assert reasoner._state.knowledge.noun_named(text, beside) == expected


@pytest.mark.parametrize(
    ("lesson", "expected"),
    [
        ("This is a golden retriever.", '"golden retriever" names the most prominent object'),
        ('This is a "shiny teapot".', '"shiny teapot" names the most prominent object'),
        ("we call this a teapot", '"teapot" names the most prominent object'),
        ("This is an orange.", '"orange fruit" names the most prominent object'),
        ("This is orange.", '"orange" names the most prominent object'),
        ("This is not a beagle.", '"beagle" does not name the most prominent object'),
        ("The striped thing is a wug.", '"wug" names Filter(Scene(), striped)'),
        ("The leftmost teapot is a wug.", '"wug" names Extreme(Filter(Scene(), teapot), left)'),
        ("The surfer is riding the horse.", 'Filter(Scene(), surfer) is "riding" Filter(Scene(), horse)'),
    ],
)
def test_lessons(reasoner, lesson, expected):
    assert reasoner.parse(lesson, "picture.jpg").statements == (expected,)


def test_a_lesson_stores_the_open_words_that_it_needs(reasoner):
    lesson = reasoner.teach("A wug is a striped teapot. A dax is a beagle.")
    assert {*lesson.new_words} == {"wug", "striped", "teapot", "dax", "beagle"}
    assert reasoner.ask("Is a wug a teapot?").value is True
    assert reasoner.teach("A man has glasses.").facts == ('"glasses" is a part of "man"',)


def test_the_lexicon_answers_about_an_open_words_kinds(reasoner):
    asked = ["a kind of dog", "an animal", "a cat", "a hound"]
    assert [reasoner.ask(f"Is a beagle {kind}?").value for kind in asked] == [True, True, False, None]
    assert reasoner.ask("Does a beagle have a tail?").value is None


def test_a_passive_is_no_part_of_a_name_and_follows_a_rule(reasoner):
    def relation(text):
        program = reasoner.parse(text).program
        assert concepts(program) == "dog, cat"
        return next(step.word for step in steps(program) if step.operation == "RelateAny")

    assert relation("Is a cat chased by a dog?") == "chasing reversed"
    reasoner.add_rules("chases(X, Y) :- left(X, Y). follow(X, Y) :- left(X, Y). owner_of(X, Y) :- left(X, Y).")
    assert relation("Is a cat chased by a dog?") == "chases reversed"
    assert relation("Is a cat followed by a dog?") == "follow reversed"
    assert relation("Is a cat a dog's owner?") == "owner of"


def test_parse_tells_why_a_statement_is_no_lesson(reasoner):
    reasoner.teach("Wugs are birds.")
    with pytest.raises(UnreadableText, match="Show a counter-example"):
        reasoner.parse("A wug is not a bird.")
    assert reasoner.parse("A wug is not a bird?").program.operation == "Exist"


def test_a_kind_may_be_named_after_its_parent(reasoner):
    assert reasoner.teach("A great tit is a kind of tit.").facts[0] == '"great tit" is a kind of "tit"'
    with pytest.raises(UnreadableText, match="is a description"):
        reasoner.teach("A small car is a kind of car.")
