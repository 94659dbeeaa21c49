"""What the table of operations claims, against the executor and the reasoner."""

from random import Random

import pytest

import blicket
from blicket import Program, Scene
from blicket.collection.query import Query
from blicket.grammar.operations import OPERATIONS, Type
from blicket.grammar.programs import steps
from blicket.reasoning.execution import answer_all
from tests.lessons import defines, teach
from tests.strategies import ON_SCENES, random_program, random_record

CUBES, SPHERES = "Filter(Scene(), cube)", "Filter(Scene(), sphere)"
SETS = [name for name in ON_SCENES if OPERATIONS[name].result is Type.OBJECTS and OPERATIONS[name].inputs]


def steps_on_facts(programs, draw):
    answers = answer_all([(program, Scene.from_clevr(random_record(draw))) for program in programs], None)
    return [dict(zip(steps(answer.program), answer.trace, strict=True)) for answer in answers]


@pytest.mark.parametrize("name", SETS)
def test_just_the_operations_marked_as_subsets_always_give_one(name):
    draw = Random(name)
    sets = [random_program(draw, name, draw.randint(0, 1)) for _ in range(100)]
    traces = steps_on_facts([Program("Count", (objects,)) for objects in sets], draw)
    inside = [
        member <= candidate + 1e-6
        for objects, trace in zip(sets, traces, strict=True)
        for member, candidate in zip(trace[objects].objects, trace[objects.inputs[0]].objects, strict=True)
    ]
    assert all(inside) == OPERATIONS[name].subset


@pytest.mark.parametrize("name", [name for name in ON_SCENES if OPERATIONS[name].implies_some])
def test_a_yes_implies_a_member_where_the_table_says_so(name):
    draw = Random(name)
    programs = [program for _ in range(150) if (program := random_program(draw, name, 0)).word != "0"]
    traces = steps_on_facts(programs, draw)
    firsts = [trace[program.inputs[0]] for program, trace in zip(programs, traces, strict=True) if trace[program].value]
    assert firsts
    assert all(first.value or max(first.objects) > 0.5 for first in firsts)


@pytest.fixture(scope="module")
def reasoner(tmp_path_factory):
    with blicket.Reasoner.open(tmp_path_factory.mktemp("operations") / "words.kb", "tabletop") as reasoner:
        yield reasoner


@pytest.mark.parametrize("name", SETS)
def test_a_word_defined_by_a_subset_of_the_cubes_is_a_kind_of_cube(reasoner, name):
    operation, word = OPERATIONS[name], f"dax{name.lower()}"
    second = "Times(2)" if Type.TIMES in operation.inputs else SPHERES
    inputs = tuple(map(Program.parse, [CUBES, second][: len(operation.inputs)]))
    objects = Program(name, inputs, random_program(Random(0), name, 0).word)
    teach(reasoner, defines(word, str(objects)))
    answer = reasoner.ask(f"Is a {word} a kind of cube?")
    assert (answer.value is True and answer.source == "stated") == operation.subset
    assert (word in reasoner.ask("Kinds(Word(cube))").value) == operation.subset


def test_the_nearest_cube_is_a_cube_and_no_sphere(reasoner):
    reasoner.teach("A dax is a cube nearest to the sphere.")
    assert reasoner.ask("Is a dax a kind of cube?").facts == ('"dax" is by definition a kind of "cube"',)
    assert reasoner.ask("Is a dax a kind of cube?").value is True
    assert reasoner.ask("Is a dax a kind of sphere?").value is not True
    assert reasoner.ask("Is a cube a kind of dax?").value is not True


def test_a_search_presumes_two_objects_to_be_between():
    query = Query.of(Program.parse(f"Not(Exist(Between({CUBES})))"))
    assert query.truths[1:] == [Program.parse(f"AtLeast(Count({CUBES}), 2)")]
