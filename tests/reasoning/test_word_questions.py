import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import blicket
from blicket import BlicketError, Scene
from blicket.grammar.statements import KindOf, SameKind
from tests.lessons import defines, teach


def verify(question):
    """The notation for "color hypernym red"."""
    first, metaconcept, second = question.split()
    return f"MetaVerify(Word({first}), Word({second}), {metaconcept})"


YES, NO, OPEN = map(verify, ("color hypernym red", "shape hypernym red", "cube meronym red"))


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    with blicket.Reasoner.open(tmp_path_factory.mktemp("words") / "words.kb", "tabletop") as reasoner:
        teach(
            reasoner,
            KindOf("vireo", "bird"),
            KindOf("bird", "animal"),
            KindOf("crimson", "red"),
            KindOf("stray", "lost"),
            SameKind(("sitting", "standing", "lying")),
            SameKind(("teal", "blue")),
            defines("blicket", "small crimson cube"),
            defines("dax", "red cube"),
            defines("fep", "cube red"),
            defines("solid", "Union(Filter(Scene(), cube), Filter(Scene(), sphere))"),
        )
        reasoner.forget("lost")
        yield reasoner


@pytest.mark.parametrize(
    ("question", "value"),
    [
        ("animal hypernym vireo", True),
        ("vireo hypernym animal", False),
        ("bird hypernym bird", False),
        ("colour hypernym crimson", True),
        ("color hypernym teal", True),
        ("color hypernym cube", False),
        ("sitting hypernym standing", None),
        ("animal hypernym stray", None),
        ("left hypernym cube", None),
        ("red hypernym blicket", True),
        ("sphere hypernym blicket", False),
        ("blicket hypernym cube", False),
        ("red hypernym teal", None),
        ("size hypernym color", False),
        ("color hypernym blicket", None),
        ("dax hypernym blicket", None),
        ("blicket hypernym dax", None),
        ("solid hypernym blicket", None),
        ("cube hypernym solid", None),
        ("grey same_kind crimson", True),
        ("teal same_kind red", True),
        ("lying same_kind standing", True),
        ("red same_kind ball", False),
        ("red same_kind sitting", None),
        ("red same_kind vireo", None),
        ("ball synonym sphere", True),
        ("ball synonym block", False),
        ("dax synonym fep", None),
        ("dax synonym blicket", None),
        ("front synonym behind", None),
        ("cube meronym blicket", None),
    ],
)
def test_what_the_facts_say(words, question, value):
    answer = words.ask(verify(question))
    assert answer.value is value
    assert (answer.reason is None) == (value is not None)


@settings(max_examples=15)
@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)).filter(lambda link: link[0] < link[1]), min_size=1))
def test_hypernyms_are_the_paths_of_the_hierarchy(tmp_path_factory, links):
    hierarchy = nx.DiGraph((f"w{kind}", f"w{hypernym}") for kind, hypernym in sorted(links))
    with blicket.Reasoner.open(tmp_path_factory.mktemp("paths") / "paths.kb", "tabletop") as reasoner:
        teach(reasoner, *(KindOf(*link) for link in hierarchy.edges))
        for word in hierarchy:
            found = {other for other in hierarchy if reasoner.ask(verify(f"{other} hypernym {word}")).value}
            assert found == nx.descendants(hierarchy, word)


@pytest.mark.parametrize(
    ("program", "value"),
    [
        (f"Not({NO})", True),
        (f"Not({OPEN})", None),
        (f"And({YES}, {YES})", True),
        (f"And({OPEN}, {NO})", False),
        (f"And({YES}, {OPEN})", None),
        (f"Or({OPEN}, {YES})", True),
        (f"Or({NO}, {NO})", False),
        (f"Or({NO}, {OPEN})", None),
        (f"Choose(Option({NO}, shape), Option({YES}, color))", "color"),
        (f"Choose(Option({YES}, shape), Option({YES}, color))", None),
        (f"Choose(Option({NO}, shape), Option({NO}, size))", None),
    ],
)
def test_an_open_part_matters_only_where_it_could_change_the_answer(words, program, value):
    answer = words.ask(program)
    assert (answer.value, str(answer.program), answer.trace[-1].operation) == (value, program, program.split("(")[0])


@pytest.mark.parametrize("program", ["Word(red)", f"Option({YES}, red)", f"And({YES}, Exist(Scene()))"])
def test_what_is_no_question_about_words_alone_is_refused(words, program):
    with pytest.raises(BlicketError):
        words.ask(program)


def test_a_scene_of_facts_brings_its_kinds(words):
    scene = Scene.from_facts([{"team": "red", "mood": "blue"}, {"team": "visitor"}, ["cube"]])
    questions = ["team hypernym red", "red same_kind visitor", "red same_kind blue", "cube hypernym blicket"]
    pairs = [*((verify(question), scene) for question in questions), ("Count(Scene())", scene), (YES, "absent.jpg")]
    assert [answer.value for answer in words.ask_many(pairs)] == [True, True, False, True, 3, True]


def test_words_need_no_torch(kb):
    script = f"""
import sys, blicket
from blicket.cli.asking import ask
from blicket.cli.querying import concepts
from tests.lessons import defines, teach
with blicket.Reasoner.open(sys.argv[1], "tabletop") as reasoner:
    reasoner.teach("A wug is a kind of cube.")
    teach(reasoner, defines("blicket", "red wug"))
    assert reasoner.ask_many([("{YES}", None)])[0].value
ask("{verify("cube hypernym blicket")}", kb=sys.argv[1])
concepts(kb=sys.argv[1])
assert "torch" not in sys.modules
"""
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", script, kb], cwd=root, capture_output=True, text=True)
    assert done.stdout.startswith("yes") and done.returncode == 0, done.stderr
