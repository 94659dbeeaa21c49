"""The back ends agree with the reference interpreter, and the interpreter with enumeration."""

import itertools
import math

import pytest
import scipy.stats
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from blicket import Program
from blicket.engine import Executor, backends
from blicket.engine.backends import BACKENDS
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.engine.compiler import compile_tape
from blicket.engine.measures import MEASURES
from blicket.engine.result import Result
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.research.datasets.clevr import read_questions
from tests.engine.batches import EVERY_OPERATION, RED, clevr_executor, distributions, embedded, outcomes_and_gradients
from tests.strategies import fact_scenes, programs

FAST = pytest.mark.parametrize("backend", ["torch", "fused", "triton"], indirect=True)
COMPILED = pytest.mark.parametrize("backend", ["torch", "fused"])  # for what would take Triton's interpreter minutes
EACH_MEASURE = pytest.mark.parametrize("measure", MEASURES)


@st.composite
def batches(draw):
    """Programs, the scenes' sizes, and each program's scene. Some scenes are shared and some unused."""
    sizes = draw(st.lists(st.integers(0, 6), min_size=1, max_size=4))
    rows = draw(st.lists(st.tuples(programs(), st.integers(0, len(sizes) - 1)), min_size=1, max_size=6))
    return [program for program, _ in rows], sizes, [scene for _, scene in rows]


@pytest.mark.parametrize(("backend", "examples"), [("torch", 30), ("fused", 30), ("triton", 8)], indirect=["backend"])
@EACH_MEASURE
def test_answers_and_gradients_agree(backend, examples, measure):
    @settings(max_examples=examples)
    @given(batches(), st.sampled_from([5, 16, 37, 130]), st.booleans(), st.booleans(), st.integers(0, 99))
    def check(batch, dim, soft, dense, seed):
        executor = clevr_executor(measure, dim, seed).train(soft)
        inputs = embedded(executor, *batch, dense=dense)
        found, expected = (outcomes_and_gradients(executor, name, *inputs) for name in (backend, "reference"))
        torch.testing.assert_close(found[0], expected[0], atol=1e-4, rtol=1e-3)
        torch.testing.assert_close(found[1], expected[1], atol=1e-3, rtol=2e-3)

    check()


@FAST
@EACH_MEASURE
@pytest.mark.parametrize("scale", [0.2, 1, 12])
def test_losses_agree_in_double_precision_however_unlikely_the_answers(backend, measure, scale):
    executor = clevr_executor(measure, 40).double()
    tape, *inputs = embedded(executor, EVERY_OPERATION * 2, [9, 4], [0] * 8 + [1] * 8, scale=scale)
    answers = [7, True, "cube", False, True, True, True, 2, 0, False, "sphere", True, False, False, False, 0]
    results = []
    for executor.backend in (backend, "reference"):
        loss = executor(tape, *inputs).loss(answers)
        results.append((loss, torch.autograd.grad(loss, [*inputs, *executor.parameters()])))
    torch.testing.assert_close(*results, atol=1e-7, rtol=1e-6)


@COMPILED
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("size", [15, 16, 17, 33])
def test_agreement_where_scenes_and_kinds_outgrow_a_vector(backend, soft, size):
    torch.manual_seed(size)
    kinds = CLEVR_KINDS | {"shape": ["cube", *(f"shape{number}" for number in range(size - 1))]}
    executor = Executor("box", 9, kinds=kinds, relations=CLEVR_RELATIONS).double().train(soft)
    inputs = embedded(executor, EVERY_OPERATION * 2, [size, 2], [0] * 8 + [1] * 8)
    torch.testing.assert_close(*(outcomes_and_gradients(executor, name, *inputs) for name in (backend, "reference")))


@COMPILED
@EACH_MEASURE
@pytest.mark.parametrize(("soft", "dense"), [(True, False), (True, True), (False, False)])
def test_gradcheck(backend, measure, soft, dense):
    executor = clevr_executor(measure, 7, backend=backend).double().train(soft)
    tape, objects, pairs = embedded(executor, EVERY_OPERATION, [3, 4], [0, 1] * 4, dense=dense)

    def outcomes(objects, pairs, concepts, relations):
        parameters = {"concept_embeddings": concepts, "relation_embeddings": relations}
        return torch.cat(distributions(torch.func.functional_call(executor, parameters, (tape, objects, pairs))))

    inputs, on_gpu = (objects, pairs, *executor.parameters()), objects.is_cuda  # whose sums come in any order
    options = {"fast_mode": backend != "fused" or on_gpu, "nondet_tol": on_gpu * 1e-12}
    assert torch.autograd.gradcheck(outcomes, inputs, eps=1e-7, atol=1e-6, rtol=1e-4, **options)


@FAST
@EACH_MEASURE
@pytest.mark.parametrize("scale", [0, 1e-20, 1e3, 1e13])
def test_extreme_embeddings_give_finite_answers_and_gradients(backend, measure, scale):
    executor = clevr_executor(measure, backend=backend)
    tape, *inputs = embedded(executor, EVERY_OPERATION, [3, 1], [0, 1] * 4, scale=scale)
    result = executor(tape, *inputs)
    result.loss([1, True, "cube", False, True, False, True, 0]).backward()
    assert all(tensor.grad.isfinite().all() for tensor in (*inputs, *executor.parameters()))
    assert [distribution.sum().item() for distribution in distributions(result)] == pytest.approx([1] * 8, abs=0.02)


@COMPILED
@given(st.lists(st.tuples(programs(), fact_scenes), min_size=1, max_size=6), st.booleans())
def test_agreement_on_facts(backend, batch, soft):
    questions, scenes = zip(*batch, strict=True)
    executor = clevr_executor(backend="reference").train(soft)
    tape = executor.compile(questions, [*map(len, scenes)])
    expected = executor(tape, scenes)
    executor.backend = backend
    torch.testing.assert_close(distributions(executor(tape, scenes)), distributions(expected))


@COMPILED
def test_a_count_of_a_thousand_beside_small_scenes(backend):
    chances = torch.rand(1003, 1, dtype=torch.float64).requires_grad_()
    executor = Executor(dim=1, concept_functions={"red": lambda objects: objects[:, 0]}, backend=backend)
    tape = executor.compile([Program.parse(f"Count({RED})")] * 3, [3, 1000, 0])
    counts = executor(tape, chances).distribution(1)
    assert counts.tolist() == pytest.approx(scipy.stats.poisson_binom(chances[3:, 0].tolist()).pmf(range(1001)))
    (counts @ torch.arange(1001.0).double()).backward()  # the mean is the sum of the chances
    assert chances.grad.flatten().tolist() == pytest.approx([0] * 3 + [1] * 1000)


@pytest.mark.parametrize("backend", BACKENDS)
@given(st.lists(st.tuples(st.floats(0.01, 0.99), st.floats(0.01, 0.99)), max_size=4))
def test_counts_match_enumeration(backend, chances):
    red, blue = "Filter(Scene(), red)", "Filter(Scene(), blue)"
    meanings = {
        f"Count(Union({red}, {blue}))": lambda r, b: sum(map(max, r, b)),
        f"Count(Intersection({red}, {blue}))": lambda r, b: sum(map(min, r, b)),
        f"Exist({red})": lambda r, b: any(r),
        f"CountLessThan({red}, {blue})": lambda r, b: sum(r) < sum(b),
        f"CountGreaterThan({red}, {blue})": lambda r, b: sum(r) > sum(b),
        f"CountEqual({red}, {blue})": lambda r, b: sum(r) == sum(b),
    }
    tape = compile_tape(
        map(Program.parse, meanings), Words(["red", "blue"], {}, []), [len(chances)], [0] * len(meanings)
    )
    scores = World.given(torch.tensor(chances).view(-1, 2).T.log(), torch.empty(0, len(chances) ** 2))
    result = Result(tape, backends.run(tape, scores, backend))
    flat = [chance for pair in chances for chance in pair]
    for found, meaning in zip(distributions(result), meanings.values(), strict=True):
        expected = torch.zeros_like(found)
        for world in itertools.product((0, 1), repeat=len(flat)):
            weight = math.prod(p if holds else 1 - p for p, holds in zip(flat, world, strict=True))
            expected[int(meaning(world[::2], world[1::2]))] += weight
        torch.testing.assert_close(found, expected)


@given(st.lists(st.lists(st.sampled_from([0.05, 0.3, 0.45, 0.8]), max_size=5), min_size=1, max_size=4))
def test_a_count_is_zero_just_where_nothing_exists_and_otherwise_the_likeliest(scenes):
    sizes = [*map(len, scenes)]
    chances = torch.tensor([chance for scene in scenes for chance in scene], dtype=torch.float64)
    world = World.given(chances.log()[None], chances.new_empty(0, sum(size**2 for size in sizes)))
    counted, existing = (
        compile_tape([Program.parse(text)] * len(sizes), Words(["red"], {}, []), sizes, range(len(sizes)))
        for text in (f"Count({RED})", f"Exist({RED})")
    )
    counts, exists = (Result(tape, backends.run(tape, world, "reference")) for tape in (counted, existing))
    for count, any_red, distribution in zip(counts.values(), exists.values(), distributions(counts), strict=True):
        assert count == (1 + distribution[1:].argmax() if any_red else 0)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_clevr_program_gets_its_answer(data, backend):
    questions = read_questions(
        data / "clevr/questions/CLEVR_val_questions.json", data / "clevr/scenes/CLEVR_val_scenes.json"
    )
    _, questioned, scenes, answers = zip(*questions, strict=True)
    executor = clevr_executor(backend=backend).eval()
    result = executor(executor.compile(questioned, [*map(len, scenes)]), scenes)
    assert [*map(repr, result.values())] == [*map(repr, answers)]
    assert result.probabilities().min() == 1
