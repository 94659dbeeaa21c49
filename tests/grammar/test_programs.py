import dataclasses
import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from blicket import BlicketError, Program
from blicket.grammar.operations import FALCON_OPERATIONS
from blicket.grammar.vocabulary import Role
from tests.strategies import programs

ANY_WORDS = dict.fromkeys(Role, st.text(min_size=1).filter(str.strip) | st.sampled_from(["Scene", "a,b)", '"', "\\"]))


def test_there_are_falcons_thirteen_operations():
    assert len(FALCON_OPERATIONS) == 13


@given(programs(ANY_WORDS))
def test_printing_and_parsing_round_trip(program):
    assert Program.parse(str(program)) == program
    assert hash(pickle.loads(pickle.dumps(program))) == hash(program)


def test_the_papers_spellings_are_read():
    program = Program.parse("Exists( Filter(Scene(),\n white-eyed vireo) )")
    assert str(program) == 'Exist(Filter(Scene(), "white-eyed vireo"))'


def test_programs_are_frozen():
    with pytest.raises(dataclasses.FrozenInstanceError):
        Program.parse("Scene()").word = "red"


@pytest.mark.parametrize(
    ("text", "message", "caret"),
    [
        ("Exist(Count(Scene()))", "takes a set of objects, but Count gives a number", 0),
        ("Count(Filter(Scene()))", r"written Filter\(objects, concept\)", 6),
        ("Count(Filter(red, Scene()))", r"written Filter\(objects, concept\)", 6),
        ("Count(Scene(), red)", r"written Count\(objects\)", 0),
        ("Count(Everything())", "no operation Everything", 6),
        ("Count(Scene()", "Cannot read", 13),
        ("Count(Scene()) )", "Cannot read", 15),
        ('Filter(Scene(), "\\q")', "escape", 16),
        ("", "Cannot read", 0),
    ],
)
def test_a_bad_program_is_refused_with_a_caret(text, message, caret):
    with pytest.raises(BlicketError, match=message) as error:
        Program.parse(text)
    assert str(error.value).split("\n")[2].index("^") == 2 + caret


def test_a_huge_program_is_refused():
    with pytest.raises(BlicketError, match="at most 200 operations"):
        Program.parse("Filter(" * 3000 + "Scene()" + ", red)" * 3000)
    doubling = [{"type": "scene", "inputs": []}] + [{"type": "union", "inputs": [i, i]} for i in range(100)]
    with pytest.raises(BlicketError, match="at most 200 operations"):
        Program.from_clevr(doubling)


@pytest.mark.parametrize(
    ("name", "values"), [("function", "value_inputs"), ("type", "value_inputs"), ("type", "side_inputs")]
)
def test_clevrs_formats(name, values):
    steps = [
        ("scene", [], []),
        ("filter_shape", [0], ["cube"]),
        ("unique", [1], []),
        ("query_color", [2], []),
        ("same_size", [2], []),
        ("unique", [4], []),
        ("query_color", [5], []),
        ("equal_color", [3, 6], []),
    ]
    program = Program.from_clevr([dict(zip((name, "inputs", values), step, strict=True)) for step in steps])
    assert str(program) == "AEQuery(Filter(Scene(), cube), AERelate(Filter(Scene(), cube), size), color)"


@pytest.mark.parametrize(
    "steps",
    [
        [],
        {"program": []},
        ["scene"],
        [{"inputs": []}],
        [{"type": "count", "inputs": [0]}],
        [{"type": "scene", "inputs": []}, {"type": "count", "inputs": [-1]}],
        [{"type": "scene", "inputs": []}, {"type": "fly", "inputs": [0]}],
        [{"type": "scene", "inputs": []}, {"type": "less_than", "inputs": [0, 0]}],
    ],
)
def test_bad_clevr_steps_are_refused(steps):
    with pytest.raises(BlicketError, match="CLEVR"):
        Program.from_clevr(steps)
