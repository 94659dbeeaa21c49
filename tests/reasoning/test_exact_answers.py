"""A reasoner's answers, their steps and what they presume, against going through every world."""

import json
from itertools import permutations
from random import Random

import pytest
import torch

from blicket import Program, Scene, operation
from blicket.grammar.operations import Type
from blicket.grammar.programs import steps
from blicket.grammar.vocabulary import Role
from blicket.reasoning.execution import answer_all
from tests.engine import enumeration

CUBES, SPHERES, GREEN = (f"Filter(Scene(), {word})" for word in ("cube", "sphere", "green"))
LEFT_CUBES = f"Filter(RelateAny({SPHERES}, left), cube)"
BASE_WORDS = enumeration.WORDS | {Role.CONCEPT: ["big", "big", "red", "blue"], Role.RELATION: ["on"]}
PRICED = Scene.from_facts(
    [{"shape": "cube", "price": 1.5}, {"shape": "cube", "price": 2}, {"shape": "sphere"}],
    kinds={"color": ["green"]},
)


@operation
def inverse(number: float) -> float | None:
    return 1 / number if number else None


@operation
def broken(number: int) -> int:
    return "no number"


def cubes_left_of_a_sphere(chance):
    return Scene.from_facts([[("sphere", chance)], *[["cube"]] * 3], [(cube, "left", 0) for cube in (1, 2, 3)])


def random_facts(size):
    """A scene, and the same probabilities as `enumeration` takes them."""
    big, on = torch.rand(size).double(), torch.rand(size * size).double()
    values = {kind: torch.randn(size, 3).double().softmax(1) for kind in enumeration.KINDS}
    objects = [
        {kind: dict(zip(names, values[kind][k].tolist(), strict=True)) for kind, names in enumeration.KINDS.items()}
        | {"big": big[k].item(), "width": enumeration.WIDTHS[k]}
        for k in range(size)
    ]
    pairs = [(other, "on", anchor, on[anchor * size + other].item()) for anchor, other in permutations(range(size), 2)]
    return Scene.from_facts(objects, pairs, enumeration.KINDS), {"big": big, "on": on, **values}


@pytest.mark.parametrize("name", [name for name in enumeration.ASKED if name != "Holds"])
def test_an_answer_and_each_of_its_steps_weigh_the_worlds(name):
    draw, (scene, chances) = Random(name), random_facts(2)
    programs = [enumeration.random_program(draw, name, 1, BASE_WORDS) for _ in range(3)]
    programs = [program for program in programs if "Holds" not in program.shape]
    for program, answer in zip(programs, answer_all([(program, scene) for program in programs], None), strict=True):
        assert answer.approximation is None and answer.tree()
        for part, step in zip(steps(program), answer.trace, strict=True):
            if part.type in (Type.OPTION, Type.TIMES) or (part is program and answer.reason):
                continue
            truth = {outcome: float(own) for outcome, own in enumeration.distribution(part, 2, chances).items()}
            if part.type is Type.OBJECTS:
                assert step.objects == pytest.approx([truth.get(0, 0), truth.get(1, 0)], abs=1e-5), part
            else:
                assert step.probability == pytest.approx(truth[step.value], abs=1e-5), part


def test_cubes_that_depend_on_one_sphere_are_there_together():
    def ask(text, chance):
        (answer,) = answer_all([(Program.parse(text), cubes_left_of_a_sphere(chance))], None)
        return answer.reason or answer.value, round(answer.probability, 5)

    assert ask(f"Exist({LEFT_CUBES})", 0.6) == (True, 0.6)
    assert ask(f"Count({LEFT_CUBES})", 0.6) == (3, 0.6)
    assert ask(f"Count(Some({LEFT_CUBES}))", 0.4) == ("there is no cube left of any sphere", 0.6)
    assert ask(f"Count(Exactly({LEFT_CUBES}, 2))", 0.6) == ("there are 3 cubes left of any sphere, not 2", 1)
    assert ask(LEFT_CUBES, 0.6) == ("there is more than one cube left of any sphere", 0.6)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"Sum({CUBES}, price)", "3.5 (100.0%)"),
        (f"Divide(Count({SPHERES}), Count(Scene()))", "0.3333333333 (100.0%)"),
        (f"LessThan(Min({CUBES}, price), Number(2))", "yes (100.0%)"),
        (f"inverse(Max({CUBES}, price))", "0.5 (100.0%)"),
        ("Number(7)", "7 (100.0%)"),
        (f"Min({GREEN}, price)", "no answer: there is no green object"),
        (f"Max({SPHERES}, price)", "no answer: the spheres have no price"),
        (f"Add(Number(1), Value({SPHERES}, price))", "no answer: the sphere has no price"),
        (f"Add(Divide(Number(1), Count({GREEN})), Number(1))", "no answer: it divides by zero"),
        ("inverse(Number(0))", "no answer: inverse gives no value"),
    ],
)
def test_numbers_are_answered_and_explained(reasoner, text, said):
    answer = reasoner.ask(Program.parse(text), PRICED)
    assert answer.tree().splitlines()[0] == said
    assert json.loads(json.dumps(answer.to_json()))["value"] == answer.value
    assert said.removeprefix("no answer: ").removesuffix(" (100.0%)") in answer.to_html()


def test_a_scene_may_be_empty(reasoner):
    scene = Scene.from_facts([], kinds={"shape": ["cube"], "price": [1, 2]})
    texts = f"Sum({CUBES}, price)", f"Min({CUBES}, price)", f"LessThan(Count({CUBES}), Number(1))"
    assert [reasoner.ask(Program.parse(text), scene).value for text in texts] == [0, None, True]


def test_the_step_that_has_no_value_is_blamed(reasoner):
    answer = reasoner.ask(Program.parse("Add(Divide(Number(1), Number(0)), Number(1))"), PRICED)
    assert "It fails at: Divide." in answer.tree()


def test_a_fault_in_one_run_spares_the_other_questions(reasoner):
    texts = f"Count({CUBES})", "broken(Count(Scene()))", "Sum(Scene(), shape)", "Sum(Scene(), price)"
    answers = reasoner.ask_many([(Program.parse(text), PRICED) for text in texts])
    assert [answer.value for answer in answers] == [2, None, None, 3.5]
    assert "broken" in answers[1].reason and "numbers" in answers[2].reason


def test_an_approximate_answer_says_so(reasoner):
    objects = [[("cube", 0.3), ("sphere", 0.3)]] * 24
    scene = Scene.from_facts(objects, [(one, "left", other, 0.5) for one, other in permutations(range(24), 2)])
    answer = reasoner.ask(Program.parse(f"Exist({LEFT_CUBES})"), scene)
    assert answer.approximation.endswith("count as independent.")
    assert str(answer).endswith(", approximate)")
    assert all(answer.approximation in shown for shown in (answer.tree(), answer.to_json().values(), answer.to_html()))


def test_an_answer_about_a_picture_does_not_depend_on_the_other_questions(reasoner, drawn):
    for name in ("wug", "dax"):
        reasoner.teach(f"This is a {name}.", drawn(name))
    reasoner.teach("Wug and dax are shapes.")
    scene, both = drawn("wug", seed=5), Program.parse("Exist(Filter(Filter(Scene(), wug), dax))")
    alone = reasoner.ask(both, scene)
    among, shape = reasoner.ask_many([(both, scene), (Program.parse("Query(Scene(), shape)"), scene)])
    assert shape.value == "wug"
    assert among.trace[-2].objects == pytest.approx(alone.trace[-2].objects, rel=1e-4, abs=0)
    assert among.trace[-2].objects[0] > 0


def test_an_answer_about_facts_does_not_depend_on_the_other_scenes(reasoner):
    whole, partial = (
        Scene.from_facts([own], kinds={"color": ["red", "blue"]})
        for own in ([("red", 0.7), ("blue", 0.3)], [("red", 0.4), ("blue", 0.3)])
    )
    question = Program.parse("Query(Scene(), color)")
    answers = reasoner.ask_many([(question, whole), (question, partial)])
    assert answers[0].probability == pytest.approx(0.7)
    assert answers[1] == reasoner.ask(question, partial)
