"""Probabilities that are given outright, and facts that are used twice."""

from itertools import product
from math import prod
from random import Random

import numpy as np
import pytest
import torch

from blicket import BlicketError, Program, Scene
from blicket.engine import Executor
from blicket.engine.backends import BACKENDS
from blicket.engine.exact import compiling
from blicket.reasoning.execution import answer_all
from tests.engine import brute_force
from tests.engine.batches import CUBE, RED, distributions
from tests.strategies import placed_record

EACH_BACKEND = pytest.mark.parametrize("backend", BACKENDS)
BLUE, COLORS = "Filter(Scene(), blue)", {"color": ["red", "blue", "green"]}


def run(executor, texts, size, *inputs, **options):
    return executor(executor.compile([*map(Program.parse, texts)], [size], [0] * len(texts)), *inputs, **options)


def yeses(result):
    return [own[1].item() for own in distributions(result)]


@EACH_BACKEND
def test_a_fact_that_is_used_twice_is_one_fact(backend):
    texts = [f"CountEqual({CUBE}, {CUBE})", f"And(Exist({CUBE}), Not(Exist({CUBE})))", f"Exist(Union({CUBE}, {CUBE}))"]
    result = run(Executor(concepts=["cube"], backend=backend), texts, 2, probabilities={"cube": [0.4, 0.5]})
    assert yeses(result) == pytest.approx([1, 0, 0.7], abs=1e-6)
    assert (result.values(), result.approximations()) == ([True, False, True], {})
    assert result.loss([True, False, "no"]).item() == pytest.approx(-np.log(0.3) / 3, abs=1e-6)


@EACH_BACKEND
def test_scored_values_exclude_each_other_and_are_scaled_only_past_1(backend):
    functions = {"red": lambda rows: rows[:, 0], "blue": lambda rows: rows[:, 1]}
    executor = Executor(dim=2, kinds={"color": [*functions]}, concept_functions=functions, backend=backend)
    texts = [f"Exist({RED})", f"Exist(Filter({RED}, blue))", f"Or(Exist({RED}), Exist({BLUE}))"]
    assert yeses(run(executor, texts, 1, torch.tensor([[0.5, 0.2]]))) == pytest.approx([0.5, 0, 0.7], abs=1e-6)
    assert yeses(run(executor, texts, 1, torch.tensor([[0.9, 0.6]]))) == pytest.approx([0.9, 0, 1], abs=1e-6)


@EACH_BACKEND
def test_a_query_gives_back_the_distribution_that_was_given(backend):
    result = run(
        Executor(kinds=COLORS, backend=backend),
        ["Query(Scene(), color)"],
        1,
        probabilities={"color": [[0.6, 0.3, 0.1]]},
    )
    assert dict(zip(result.outcomes(0), result.distribution(0).tolist(), strict=True)) == pytest.approx(
        {"red": 0.6, "blue": 0.3, "green": 0.1}
    )


@EACH_BACKEND
def test_probabilities_and_embeddings_work_side_by_side(backend):
    executor = Executor("hypercone", 4, concepts=["red", "cube"], backend=backend)
    objects, red = torch.randn(1, 4).requires_grad_(), torch.tensor([0.4], requires_grad=True)
    texts = [f"Exist({CUBE})", f"Exist(Filter({CUBE}, red))", f"And(Exist({CUBE}), Exist(Filter({CUBE}, red)))"]
    result = run(executor, texts, 1, objects, probabilities={"red": red})
    cube = executor.measure.score(objects, executor.concept_embeddings[1]).exp()
    assert yeses(result) == pytest.approx([cube.item(), 0.4 * cube.item(), 0.4 * cube.item()], abs=1e-6)
    found, expected = (torch.autograd.grad(own, [objects, red]) for own in (result.distribution(2)[1], cube * red))
    torch.testing.assert_close(found, expected)


@EACH_BACKEND
def test_a_question_about_words_is_one_fact_too(backend):
    executor = Executor("halfspace", 4, concepts=["red", "cube"], metaconcepts=["synonym"], backend=backend)
    verify, objects = "MetaVerify(Word(red), Word(cube), synonym)", torch.randn(2, 4)
    texts = [verify, f"Exist({RED})", f"Or(And({verify}, Exist({RED})), And({verify}, Not(Exist({RED}))))"]
    alone, _, twice = yeses(run(executor, texts, 2, objects))
    assert twice == pytest.approx(alone, abs=1e-6)
    with pytest.raises(BlicketError, match="cannot go with numbers"):
        run(executor, [f"And({verify}, EqualTo(Count({RED}), Number(1)))"], 2, objects)


def test_a_relation_is_dense_or_a_list_of_pairs():
    executor = Executor(relations=["left"]).eval()
    tape = executor.compile([Program.parse("Count(Relate(Object(Scene(), 0), left))")] * 2, [2, 3])
    dense = torch.zeros(13).index_put((torch.tensor([1, 6]),), torch.tensor([0.25, 1]))
    tensors = torch.tensor([[1, 0], [4, 2]]), torch.tensor([0.25, 1])
    for left in dense, [(1, 0, 0.25), (4, 2)], tensors:
        assert yeses(executor(tape, probabilities={"left": left})) == pytest.approx([0.25, 1])


def test_nested_lists_are_a_matrix_unless_they_could_be_pairs():
    texts, executor = ["Exist(Relate(Object(Scene(), 0), left))"], Executor(relations=["left"])
    for left in [[0, 0.25], [0, 0]], [[[0, 0.25], [0, 0]]], [[1, 0, 0.25]], ([[1, 0]], [0.25]):
        assert yeses(run(executor, texts, 2, probabilities={"left": left})) == pytest.approx([0.25])
    with pytest.raises(BlicketError, match="could be a matrix or a list of pairs"):
        run(executor, texts, 3, probabilities={"left": [[0, 1, 0], [0, 0, 1], [0, 0, 0]]})


@pytest.mark.parametrize(
    ("probabilities", "message"),
    [
        ({"cube": [0.5, 1.5, 0]}, "from 0 to 1, and number 1 is 1.5"),
        ({"cube": [0.5, torch.nan, 0]}, "from 0 to 1"),
        ({"cube": [0.5]}, "each of 3 objects"),
        ({"cube": "yes"}, "tensor of numbers"),
        ({"color": [[0.9, 0.9, 0]] * 3}, "add up to 1.8"),
        ({"color": [[0.5, 0.5]] * 3}, r"shape \[3, 3\]"),
        ({"cueb": [0, 0, 0]}, 'Unknown word "cueb"'),
        ({"Cube": [0, 0, 0]}, 'written: "cube"'),
        ({"left": [(0, 2)]}, "joins two scenes"),
        ({"left": [(0, 1, 0.5), (0, 1, 0.2)]}, r"\(0, 1\).*twice"),
        ({"left": [(1, 1)]}, "related to itself"),
        ({"color": [[1, 0, 0]] * 3, "red": [1, 1, 1]}, "Give it one"),
        ({"left": [(0, 7)]}, "not among the 3"),
        ({"left": [(0.5, 1)]}, "list of"),
        ({"color": [[1, 0, 0]] * 3}, 'concept "cube": give `objects`'),
        ([0.5], "must be a dict"),
    ],
)
def test_bad_probabilities_are_refused(probabilities, message):
    executor = Executor(kinds=COLORS, concepts=["cube"], relations=["left"])
    with pytest.raises(BlicketError, match=message):
        executor(executor.compile([Program.parse(f"Count({CUBE})")] * 2, [2, 1]), probabilities=probabilities)


def test_half_precision_is_taken():
    chances = torch.randn(40, 3).softmax(1).bfloat16().float()
    result = run(Executor(kinds=COLORS), ["CountValues(Scene(), color)"], 40, probabilities={"color": chances})
    assert result.distribution(0).sum().item() == pytest.approx(1, abs=1e-4)


@EACH_BACKEND
def test_facts_may_have_probabilities_and_numbers(backend):
    scene = Scene.from_facts(
        [
            {"color": {"red": 0.6, "blue": 0.4}, "cube": 0.5, "digit": {3: 0.5, 4: 0.5}, "width": 0.1},
            {"color": "red", "cube": True, "digit": 2, "width": 0.2},
        ],
        [(0, "left", 1, 0.8)],
    )
    kinds = COLORS | {"digit": range(5)}
    executor = Executor(kinds=kinds, concepts=["cube"], relations=["left"], quantities=["width"], backend=backend)
    texts = [
        f"Equals(Count(Union({RED}, {BLUE})), 2)",
        f"Exist(AERelateAny({CUBE}, color))",
        "Exist(Relate(Object(Scene(), 1), left))",
        f"Equals(Sum({CUBE}, digit), 5)",
        f"EqualTo(Sum({RED}, width), Number(0.3))",
    ]
    assert yeses(run(executor, texts, 2, [scene])) == pytest.approx([1, 0.6, 0.8, 0.25, 0.6], abs=1e-6)


def test_two_attributes_may_share_a_values_name():
    executor = Executor(
        kinds={"hair": ["red", "brown"], "eyes": ["blue", "brown"]}, rules="p :- hair(X, brown)."
    ).eval()
    texts = ["Query(Scene(), hair)", "Query(Scene(), eyes)", "Holds(p)", "Exist(AERelate(Scene(), hair))"]
    sure = Scene.from_facts([{"hair": "red", "eyes": "brown"}, {"hair": "red", "eyes": "blue"}])
    assert yeses(run(executor, [*texts, "Exist(Filter(Scene(), brown))"], 2, [sure])) == pytest.approx([0, 1, 0, 1, 1])
    unsure = Scene.from_facts([{"hair": {"red": 0.9, "brown": 0.1}, "eyes": {"blue": 0.3, "brown": 0.7}}])
    assert yeses(run(executor, texts, 1, [unsure])) == pytest.approx([0.1, 0.7, 0.1, 0], abs=1e-6)
    assert yeses(run(executor, texts[1:2], 1, probabilities={"eyes": [[0.3, 0.7]]})) == pytest.approx([0.7])
    with pytest.raises(BlicketError, match='both "hair" and "eyes"'):
        run(executor, ["Exist(Filter(Scene(), brown))"], 1, [unsure])


def test_no_value_is_invented():
    executor, texts = Executor(kinds=COLORS).eval(), ["Query(Scene(), color)"]
    assert run(executor, texts, 1, [Scene.from_facts([["cube"]])]).values() == [None]
    assert run(executor, texts, 1, probabilities={"color": [[0, 0, 0]]}).values() == [None]
    result = run(executor, texts, 1, [Scene.from_facts([[("red", 0.5), ("blue", 0.2)]])])
    assert (result.outcomes(0)[-1], result.distribution(0).tolist()) == (None, pytest.approx([0.5, 0.2, 0, 0.3]))
    (answer,) = answer_all(
        [(Program.parse(f"Query({CUBE}, color)"), Scene.from_facts([["cube"], {"color": "blue"}]))], None
    )
    assert (answer.value, answer.reason) == (None, "the cube has no color")


@pytest.mark.parametrize("digit", [12, "2"])
def test_a_number_that_is_not_listed_is_refused(digit):
    with pytest.raises(BlicketError, match='Object 0 has a "digit"'):
        run(Executor(kinds={"digit": range(10)}), ["Sum(Scene(), digit)"], 1, [Scene.from_facts([{"digit": digit}])])


def test_lists_of_tensors_keep_their_gradients():
    x = torch.tensor([0.5, 0.2, 0.4, 0.9], requires_grad=True)
    given = {"cube": [x[0], 0], "color": [[0, 1, 0], [x[1], 1 - x[1], 0]], "left": [(1, 0, x[2]), (0, 1, x[3])]}
    executor = Executor(kinds=COLORS, concepts=["cube"], relations=["left"])
    run(executor, [f"Exist(Filter(RelateAny({CUBE}, left), red))"], 2, probabilities=given).loss([True]).backward()
    assert x.grad.tolist() == pytest.approx([-2, -5, -2.5, 0])
    with pytest.raises(BlicketError, match="keeps no gradients"):
        Scene.from_facts([{"cube": x[0]}])


def test_certain_facts_may_give_an_object_two_values():
    texts = [f"Exist(Filter({RED}, blue))", f"CountEqual({RED}, {BLUE})", "Holds(motley)"]
    executor = Executor(kinds=COLORS, rules="motley :- red(X), blue(X).")
    assert run(executor, texts, 1, [Scene.from_facts([["red", "blue"]])]).values() == [True] * 3


@pytest.mark.parametrize(
    ("thing", "message"),
    [([("red", 2)], "no probability"), ({"color": {"red": 0.6}}, "add up to 0.6"), ({"width": np.inf}, "finite")],
)
def test_bad_facts_are_refused(thing, message):
    with pytest.raises(BlicketError, match=message):
        Scene.from_facts([thing])


@pytest.mark.parametrize(
    "text", [f"Middle({RED})", f"Between({RED})", f"Nearest({RED}, {CUBE})", f"Farthest({RED}, {CUBE})"]
)
def test_operations_on_distances_agree_with_enumeration(text):
    places, chances = [(0, 0), (1, 0.1), (2.2, 0), (4, 1), (0.5, 2)], [0.3, 0.6, 0.5, 0.8, 0.4]
    program, expected = Program.parse(f"Count({text})"), np.zeros(6)
    for world in product((False, True), repeat=5):
        things = [
            f"small {'red' if is_red else 'blue'} metal {'sphere' if k else 'cube'}" for k, is_red in enumerate(world)
        ]
        count = brute_force.answer(program, placed_record([*zip(things, places, strict=True)])) or 0
        expected[count] += prod(p if is_red else 1 - p for p, is_red in zip(chances, world, strict=True))
    points = torch.tensor(places)
    given = {"red": chances, "cube": [1, 0, 0, 0, 0], "nearness": (-torch.cdist(points, points)).exp()}
    result = run(
        Executor(concepts=["red", "cube"], relations=["nearness"]).eval(), [str(program)], 5, probabilities=given
    )
    assert result.distribution(0).tolist() == pytest.approx(expected.tolist(), abs=1e-6)


def test_programs_of_one_shape_share_a_circuit_and_keep_their_own_answers():
    draw, executor = Random(0), Executor(kinds=COLORS, concepts=["a", "b"]).eval()
    given = {"color": torch.rand(3, 3).softmax(1), "a": torch.rand(3), "b": torch.rand(3)}
    words = [draw.choices(["red", "blue", "green", "a", "b"], k=3) for _ in range(40)]
    texts = [
        "And(Exist(Filter(Filter(Scene(), {}), {})), Equals(Count(Filter(Scene(), {})), 1))".format(*own)
        for own in words
    ]
    compiling._circuits.clear()
    together = yeses(run(executor, texts, 3, probabilities=given))
    assert len(compiling._circuits) < len({*texts}) / 2
    for text, chance in zip(texts, together, strict=True):
        compiling._circuits.clear()
        assert yeses(run(executor, [text], 3, probabilities=given)) == pytest.approx([chance])


def test_a_large_scene_needs_only_each_objects_joint():
    executor, red, cube = Executor(concepts=["red", "cube"]), torch.rand(1000), torch.rand(1000)
    text = f"Count(Union(Filter({RED}, cube), Exclude(Scene(), Union({RED}, {CUBE}))))"
    result = run(executor, [text], 1000, probabilities={"red": red, "cube": cube})
    assert result.approximations() == {}
    mean = result.distribution(0) @ torch.arange(1001.0)
    assert mean.item() == pytest.approx((red * cube + (1 - red) * (1 - cube)).sum().item(), rel=1e-5)


def test_certain_values_of_two_attributes_hold_together_though_one_has_both_names():
    scene = Scene.from_facts([{"hair": "red", "eyes": "brown"}, {"hair": "brown", "eyes": "blue"}])
    text = f"Count(Filter({RED}, brown))"
    executor = Executor(kinds={"hair": ["red", "brown"], "eyes": ["blue", "brown"]})
    (answer,) = answer_all([(Program.parse(text), scene)], None)
    assert [*run(executor, [text], 2, [scene]).values(), answer.value] == [1, 1]
