"""Lessons and questions without a picture, as far as stated facts settle them."""

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from blicket import BlicketError, Reasoner, Scene

BIRDS = (
    "A vireo is a kind of songbird. A songbird is a kind of bird. A crow is a kind of bird. "
    "A cardinal is a kind of songbird. Fowl is a synonym of bird. Orb means sphere. Sphere is a synonym of globe. "
    "Teal and red describe the same property. Birds have two wings. A wing has feathers. "
    "A cardinal has a red crest. A vireo has no crest."
)


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    with Reasoner.open(tmp_path_factory.mktemp("words") / "words.kb", "tabletop") as reasoner:
        reasoner.teach(BIRDS)
        yield reasoner


@pytest.fixture
def blank(kb):
    with Reasoner.open(kb, "tabletop") as reasoner:
        yield reasoner


@pytest.mark.parametrize(
    ("question", "value", "facts"),
    [
        ("Is orb a synonym of globe?", True, ["orb is a synonym of sphere", "globe is a synonym of sphere"]),
        ("Does sphere mean orb?", True, ["orb is a synonym of sphere"]),
        ("Is ball a synonym of sphere?", True, ["one concept is named sphere and ball"]),
        (
            "Is orb a synonym of red?",
            False,
            ["orb is a synonym of sphere", "sphere is a value of shape", "red is a value of color"],
        ),
        (
            "Is a vireo a kind of fowl?",
            True,
            ["vireo is a kind of songbird", "songbird is a kind of bird", "fowl is a synonym of bird"],
        ),
        ("Is a songbird a kind of vireo?", False, ["vireo is a kind of songbird"]),
        ("Is a globe a shape?", True, ["globe is a synonym of sphere", "sphere is a value of shape"]),
        (
            "Do teal and green describe the same property of objects?",
            True,
            ["red describes the same property as teal", "red is a value of color", "green is a value of color"],
        ),
        ("Does a cardinal have a red crest?", True, ["red crest is a part of cardinal"]),
        (
            "Do cardinals have crests?",
            True,
            ["red crest is a part of cardinal", "red crest is by definition a kind of crest"],
        ),
        (
            "Does a crow have feathers?",
            True,
            ["crow is a kind of bird", "wing is a part of bird", "feather is a part of wing"],
        ),
        (
            "Does a vireo have a red crest?",
            False,
            ["crest is not a part of vireo", "red crest is by definition a kind of crest"],
        ),
        ("Is a bird a part of a wing?", False, ["wing is a part of bird"]),
        (
            "What kinds of songbird are there?",
            ("cardinal", "vireo"),
            ["vireo is a kind of songbird", "cardinal is a kind of songbird"],
        ),
        ("What kinds of crow are there?", (), []),
    ],
)
def test_an_answer_shows_its_chain_of_facts(words, question, value, facts):
    answer = words.ask(question)
    assert (answer.value, answer.probability, answer.source) == (value, 1, "stated")
    assert [fact.replace('"', "") for fact in answer.facts] == facts


def test_what_no_fact_settles_and_no_picture_shows_has_no_answer(words):
    answer = words.ask("Does a crow have a crest?")
    assert (answer.value, answer.source) == (None, None)
    assert answer.reason == 'no fact says whether "crest" is a part of "crow"'
    with pytest.raises(BlicketError, match='Unknown word "blue crest"'):
        words.ask("Does a cardinal have a blue crest?")


def test_kinds_take_in_values_and_leave_out_synonyms(words):
    assert words.ask("What kinds of shape are there?").value == ("cube", "cylinder", "sphere")
    assert "teal" in words.ask("What kinds of color are there?").value
    assert words.ask("What kinds of fowl are there?").value == ("cardinal", "crow", "songbird", "vireo")


@pytest.mark.parametrize(
    ("lesson", "named"),
    [
        ("Vireo is a synonym of bird.", ['"vireo" is a kind of "songbird"', '"songbird" is a kind of "bird"']),
        ("Songbird means vireo.", ['"vireo" is a kind of "songbird"']),
        ("A fowl is a kind of bird.", ['"fowl" is a synonym of "bird"']),
        ("A fowl is a kind of crow.", ['"crow" is a kind of "bird"', '"fowl" is a synonym of "bird"']),
        ("A wug is a kind of dax. Wug is a synonym of dax.", ['"wug" is a kind of "dax"']),
        (
            "Wug is a synonym of dax. A dax is a kind of wug.",
            ['"dax" is a kind of "wug"', '"wug" is a synonym of "dax"'],
        ),
        ("Teal is a synonym of orb.", ['"red" is a value of "color"', '"sphere" is a value of "shape"']),
        ("Red and cube describe the same property.", ['"red" is a value of "color"', '"cube" is a value of "shape"']),
        ("Teal and cube describe the same property.", ['"red" is a value of "color"', '"cube" is a value of "shape"']),
        ("Size is a synonym of color.", ['"size" and "color" are two attributes']),
        ("Wing is a synonym of bird.", ['"wing" is a part of "bird"']),
        ("A feather has a bird.", ['"feather" is a part of "wing"', '"wing" is a part of "bird"']),
        ("A crow has no feathers.", ['"crow" is a kind of "bird"', '"feather" is a part of "wing"']),
        ("Songbirds have crests.", ['"crest" is not a part of "vireo"']),
        ("A cardinal is a kind of vireo.", ['"red crest" is a part of "cardinal"', '"crest" is not a part of "vireo"']),
        ("Vireo is a synonym of cardinal.", ['"crest" is not a part of "cardinal"']),
    ],
)
def test_a_contradiction_is_refused_with_the_facts_in_conflict(words, lesson, named):
    before = words.concepts()
    with pytest.raises(BlicketError, match="Nothing was changed") as refusal:
        words.teach(lesson)
    assert [fact for fact in named if fact not in str(refusal.value)] == []
    assert words.concepts() == before


@pytest.mark.parametrize("lesson", ["Ball means sphere.", "Ball is a synonym of sphere.", "Orb means globe."])
def test_to_say_what_is_known_changes_nothing(words, lesson):
    before = words.concepts()
    assert words.teach(lesson).new_words == ()
    assert words.concepts() == before


def test_two_known_words_pool_their_facts(blank):
    blank.teach("A wug is a kind of toy. A wug has a lid. A fep is a kind of dax. A dax is a kind of gift.")
    blank.teach("Wug is a synonym of dax.")
    questions = ["Is a fep a kind of toy?", "Is a wug a kind of gift?", "Does a fep have a lid?", "Is a fep a wug?"]
    assert [blank.ask(question).value for question in questions] == [True] * 4


def test_an_import_that_speaks_of_a_synonym_speaks_of_its_word(blank, tmp_path):
    blank.teach("Orb is a synonym of sphere.")
    (tmp_path / "toys.ttl").write_text("<urn:x:orb> <http://www.w3.org/2000/01/rdf-schema#subClassOf> <urn:x:toy> .")
    blank.import_ontology(tmp_path / "toys.ttl")
    assert blank.ask("Is a sphere a kind of toy?").value is True


def test_a_synonym_works_in_a_scene_of_facts_and_is_forgotten_alone(blank):
    scene = Scene.from_facts([{"shape": "sphere", "color": "red"}, {"shape": "cube", "color": "blue"}])
    blank.teach("Orb is a synonym of sphere. Hue is another word for color.")
    assert blank.ask("What hue is the orb?", scene).value == "red"
    assert (blank.forget("Hue"), blank.forget("orb")) == ("hue", "orb")
    assert blank.ask("What color is the sphere?", scene).value == "red"
    assert len(blank.concepts()) == 19


def test_a_forgotten_word_takes_its_parts_along(blank):
    blank.teach("A wug has a lid. A lid has a knob.")
    blank.forget("lid")
    assert blank.ask("Does a wug have a knob?").value is None


def test_a_question_that_may_yet_get_a_picture_is_parsed_as_about_objects(reasoner):
    question = "Does the man have a hat?"
    reasoner.teach("A man has a hat.")
    assert reasoner.ask(question).program.operation == "MetaVerify"
    assert reasoner.parse(question).program.operation == "Exist"
    assert reasoner.parse("What kinds of person are there?").program.operation == "Kinds"


def test_a_metaconcept_of_ones_own(blank):
    def example(first, second):
        return f"MetaVerify(Word({first}), Word({second}), rival)"

    with pytest.raises(BlicketError, match='no metaconcept "rival"'):
        blank.ask(example("red", "green"))
    lines = [example(*pair.split()) for pair in ("red green", "small large", "metal rubber")]
    blank.teach("\n".join([*lines, *(f"Not({example(*pair.split())})" for pair in ("red cube", "small metal"))]))
    answers = [blank.ask(example(*pair.split())) for pair in ("red green", "red cube", "cube sphere", "blue large")]
    assert [(answer.value, answer.source) for answer in answers] == [
        (True, "stated"),
        (False, "stated"),
        (True, "predicted"),
        (False, "predicted"),
    ]
    assert answers[2].probability < 0.95  # five examples prove little
    with pytest.raises(BlicketError, match="contradict"):
        blank.teach(f"Not({lines[0]})")


@settings(max_examples=12)
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.booleans(), st.sampled_from("abcde")), min_size=1, max_size=8))
def test_lessons_are_refused_just_where_they_close_a_circle(tmp_path_factory, lessons):
    """In the model, a synonym is an edge both ways, and no link of kinds may lie on a cycle."""
    graph, kinds = nx.DiGraph(), set()
    with Reasoner.open(tmp_path_factory.mktemp("circles") / "circles.kb", "tabletop") as reasoner:
        for one, is_kind, other in ((f"w{a}x", is_kind, f"w{b}x") for a, is_kind, b in lessons if a != b):
            wider = nx.DiGraph([*graph.edges, (one, other), *[(other, one)] * (not is_kind)])
            links = kinds | {(one, other)} if is_kind else kinds
            sentence = f"{one} is a {'kind' if is_kind else 'synonym'} of {other}."
            if any(nx.has_path(wider, parent, child) for child, parent in links):
                with pytest.raises(BlicketError):
                    reasoner.teach(sentence)
            else:
                reasoner.teach(sentence)
                graph, kinds = wider, links
        for one, other in ((one, other) for one in graph for other in graph if one != other):
            down, up = nx.has_path(graph, one, other), nx.has_path(graph, other, one)
            assert bool(reasoner.ask(f"Is {one} a kind of {other}?").value) == down
            assert reasoner.ask(f"Is {one} a synonym of {other}?").value == (down and up if down or up else None)


@pytest.mark.parametrize("names", ["Wug, dax and fep", "Wug and dax and fep", "Wug, dax, fep"])
def test_a_list_of_names_takes_commas_or_and(blank, names):
    blank.teach(f"{names} have a tail.")
    assert [blank.ask(f"Does a {name} have a tail?").value for name in ("wug", "dax", "fep")] == [True] * 3


@pytest.mark.parametrize(
    ("lesson", "question", "value"),
    [
        ("A wug doesn't have a horn.", "Does a wug have a horn?", False),
        ("Wugs don’t have horns.", "Does a wug have a horn?", False),
        ("A wug has zero legs.", "Does a wug have a leg?", False),
        ("A wug has 0 eyes.", "Does a wug have eyes?", False),
        ("A wug has no tail and wings.", "Does a wug have a wing?", False),
        ("A WUG HAS ZERO LEGS.", "Does a wug have a leg?", False),
        ("A wug has many legs.", "Does a wug have a leg?", True),
        ("All wugs have legs.", "Does a wug have a leg?", True),
        ("A lid is part of a wug.", "Is a lid part of a wug?", True),
        ("A wug is a kind of dax.", "Are wugs daxes?", True),
        ("Wug means dax.", "Is dax a synonym of wug?", True),
        ("Hue means color.", "Is red a hue?", True),
        ("Form means shape.", "Is a cube a form?", True),
        ('"Legs" is a kind of limb. "Leg" is a kind of limb. A wug has two legs.', "Does a wug have a leg?", True),
        ('"Legs" is a kind of limb. "Leg" is a kind of limb. A wug has a leg.', "Does a wug have legs?", True),
    ],
)
def test_everyday_wordings(blank, lesson, question, value):
    blank.teach(lesson)
    answer = blank.ask(question)
    assert (answer.value, answer.source) == (value, "stated")


@pytest.mark.parametrize(
    "lesson",
    [
        "A snake has neither legs nor wings.",
        "Some birds have crests.",
        "Most birds have wings.",
        "A bird can have a crest.",
        "A finch usually has a crest.",
        "Cube means color.",
    ],
)
def test_what_cannot_be_a_fact_makes_no_word(blank, lesson):
    before = blank.concepts()
    with pytest.raises(BlicketError):
        blank.teach(lesson)
    assert blank.concepts() == before


def test_a_conflict_names_no_bystander(blank):
    blank.teach("A manx is a kind of cat. A cat has a tail. A tail has fur. Kitty means cat.")
    with pytest.raises(BlicketError, match="contradict") as refusal:
        blank.teach("A kitty has no fur.")
    assert "manx" not in str(refusal.value)
