"""The operations beyond FALCON's: against brute force on facts, and against the reference on embeddings."""

from random import Random

import pytest
import torch

from blicket import BlicketError, Program, Scene
from blicket.engine import Executor
from blicket.engine.backends import BACKENDS
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.grammar.operations import Type
from blicket.grammar.programs import steps
from blicket.reasoning.execution import answer_all
from tests.engine import brute_force
from tests.engine.batches import CUBE, RED, distributions, embedded, outcomes_and_gradients
from tests.strategies import FURTHER_OPERATIONS, placed_record, random_program, random_record

EACH_BACKEND = pytest.mark.parametrize("backend", [*BACKENDS, "triton"], indirect=True)
RED_OR_BLUE = f"Choose(Option(Exist({RED}), red), Option(Exist(Filter(Scene(), blue)), blue))"


def executor_with_distances(measure="box", **options):
    return Executor(measure, 6, kinds=CLEVR_KINDS, relations=[*CLEVR_RELATIONS, "nearness"], **options)


def random_programs(draw, each, depth=2):
    return [random_program(draw, name, draw.randint(0, depth)) for name in FURTHER_OPERATIONS * each]


def on_facts(seed, each):
    draw = Random(seed)
    programs, records = random_programs(draw, each), [random_record(draw) for _ in range(100)]
    return [(Program("Count", (p,)) if p.type is Type.OBJECTS else p, draw.choice(records)) for p in programs]


def test_answers_presumptions_and_traces_on_facts_match_brute_force():
    questions = on_facts(seed=0, each=50)
    answers = answer_all([(program, Scene.from_clevr(record)) for program, record in questions], None)
    answered = set()
    for (program, record), answer in zip(questions, answers, strict=True):
        assert repr(answer.value) == repr(brute_force.answer(program, record)), program
        assert (answer.value is None) == bool(answer.reason)
        assert answer.probability == pytest.approx(1), program
        if answer.value is None:
            continue
        for part, step in zip(steps(program), answer.trace, strict=True):
            expected = brute_force.Record(record).evaluate(part)
            assert (step.operation, step.word) == (part.operation, part.word)
            if part.type is Type.OBJECTS:
                assert step.objects == pytest.approx([float(i in expected) for i in range(len(record["objects"]))])
            else:
                assert step.value == expected
            answered |= {part.operation} if expected else set()
    assert answered >= {*FURTHER_OPERATIONS}


@pytest.mark.parametrize(("backend", "each"), [*((name, 20) for name in BACKENDS), ("triton", 3)], indirect=["backend"])
def test_the_executor_on_facts_matches_brute_force(backend, each):
    cases = [
        (*case, expected) for case in on_facts(seed=1, each=each) if (expected := brute_force.answer(*case)) is not None
    ]
    programs, records, answers = zip(*cases, strict=True)
    executor, scenes = executor_with_distances(backend=backend).eval(), [*map(Scene.from_clevr, records)]
    result = executor(executor.compile(programs, [*map(len, scenes)]), scenes)
    assert [*map(repr, result.values())] == [*map(repr, answers)]
    assert result.probabilities().min().item() == pytest.approx(1)
    assert result.loss(answers).item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("measure", ["box", "hypercone"])
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize(("backend", "each"), [("torch", 6), ("auto", 6), ("triton", 1)], indirect=["backend"])
def test_answers_and_gradients_agree_with_the_reference(backend, each, measure, soft):
    draw, executor = Random(f"{measure} {soft}"), executor_with_distances(measure).double().train(soft)
    programs, sizes = random_programs(draw, each, depth=1), [0, 1, 2, 5, 5]
    inputs = embedded(executor, programs, sizes, [draw.randrange(len(sizes)) for _ in programs], dense=soft)
    found, expected = (outcomes_and_gradients(executor, name, *inputs) for name in (backend, "reference"))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("soft", [False, True])
def test_gradcheck(soft):
    executor = executor_with_distances("hypercone").double().train(soft)
    programs = random_programs(Random(0), each=1, depth=0)
    tape, *inputs = embedded(executor, programs, [4], [0] * len(programs))
    options = {"fast_mode": True, "nondet_tol": 1e-12 * inputs[0].is_cuda}  # a GPU's sums come in any order
    assert torch.autograd.gradcheck(lambda *x: torch.cat(distributions(executor(tape, *x))), inputs, **options)


@pytest.mark.parametrize("scale", [0, 1, 1e3, 1e13])
def test_distributions_add_up_and_gradients_are_finite(scale):
    executor, programs = executor_with_distances(), random_programs(Random(1), each=2)
    tape, *inputs = embedded(executor, programs, [4], [0] * len(programs), scale=scale)
    result = executor(tape, *inputs)
    (result.loss(result.values()) + torch.cat(distributions(result)).cos().sum()).backward()
    assert all(tensor.grad.isfinite().all() for tensor in (*inputs, *executor.parameters()))
    assert [chances.sum().item() for chances in distributions(result)] == pytest.approx([1] * len(programs), abs=0.02)


@EACH_BACKEND
def test_no_answer_is_the_last_outcome(backend):
    texts = ["Shared(Scene(), color)", "MostCommon(Scene(), color)", "LeastCommon(Scene(), color)", RED_OR_BLUE]
    executor = executor_with_distances(backend=backend)
    tape = executor.compile([*map(Program.parse, texts)] * 2, [2, 0], [0] * 4 + [1] * 4)
    result = executor(tape, [Scene.from_facts([["red"], ["blue"]]), Scene.from_facts([])])
    assert result.values() == [None] * 8
    assert [chances[-1].item() for chances in distributions(result)] == result.probabilities().tolist() == [1] * 8
    assert result.loss([None] * 8).item() == pytest.approx(0, abs=1e-6)
    with pytest.raises(BlicketError, match="cannot be the answer to program 3"):
        result.loss(["green"] * 8)


def test_one_object_has_one_value_however_unsure_that_is():
    functions = {"red": lambda rows: rows[:, 0], "blue": lambda rows: 1 - rows[:, 0]}
    executor = Executor(dim=1, kinds={"color": [*functions]}, concept_functions=functions)
    programs = [Program.parse(f"{name}(Scene(), color)") for name in ("Query", "Shared", "CountValues")]
    query, shared, count = distributions(executor(executor.compile(programs, [1], [0] * 3), torch.tensor([[0.6]])))
    assert shared.tolist() == pytest.approx([*query.tolist(), 0], abs=1e-6)
    assert count.tolist() == pytest.approx([0, 1], abs=1e-6)


def test_an_object_without_a_value_adds_none():
    scene = Scene.from_facts([{"color": "red"}, ["cube"], {"color": "red"}], kinds={"color": ["blue"]})
    programs = [Program.parse(f"{name}(Scene(), color)") for name in ("CountValues", "Shared", "MostCommon")]
    assert [answer.value for answer in answer_all([(program, scene) for program in programs], None)] == [1, None, "red"]


def test_distances_from_a_function_go_before_a_scenes_own():
    nearness = {"nearness": lambda others, anchors: (-(others - anchors).abs()).exp()}
    executor = Executor(kinds=CLEVR_KINDS, relation_functions=nearness).eval()
    programs = [f"Nearest(Scene(), {RED})", f"Farthest(Scene(), {RED})", "Middle(Scene())", f"Between({CUBE})"]
    scene = Scene.from_facts([["red", "cube"], [], [], ["cube"], []])
    tape = executor.compile([*map(Program.parse, programs)], [5], [0] * 4)
    assert executor(tape, [scene], data=torch.tensor([0.0, -9, 1, 3, 8])).values() == [2, 1, 2, 2]


def test_a_kind_of_the_executor_can_be_classified():
    executor = Executor(kinds={"bird": ["wren", "crow"]})
    tape = executor.compile([Program.parse("Classify(Scene(), bird)")], [1])
    assert executor(tape, [Scene.from_facts([["crow"]])]).values() == ["crow"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Middle(Scene())", 'relation called "nearness"'),
        ("Identify(Scene())", 'attribute "shape"'),
        ("Classify(Scene(), red)", 'No kinds of "red"'),
        ("Word(red)", "from a knowledge base"),
        ("MetaVerify(Word(red), Word(blue), same_kind)", "from a knowledge base"),
        ("Option(Exist(Scene()), red)", "Put it in Choose"),
        ("CountValues(Scene(), colr)", 'Unknown word "colr"'),
    ],
)
def test_what_cannot_run_is_refused(text, message):
    with pytest.raises(BlicketError, match=message):
        Executor(kinds={"color": ["red", "blue"]}).compile([Program.parse(text)], [1])


def test_a_scene_of_a_thousand():
    places = [*range(-509, -10), 0, *range(11, 510)]
    scene = Scene.from_clevr(placed_record([("small red metal cube", (x, 0)) for x in places]))
    texts = ["Middle(Scene())", "Count(Side(Scene(), left))", "CountValues(Scene(), color)"]
    answers = answer_all([(Program.parse(text), scene) for text in texts], None)
    assert [answer.value for answer in answers] == [499, 499, 1]
