"""The back ends agree with the reference interpreter, and the interpreter with enumeration."""

import itertools
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from blicket import Program
from blicket.datasets.clevr import read_questions
from blicket.engine import Executor, backends
from blicket.engine.result import Result
from blicket.engine.scene import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.engine.tape import compile_tape
from blicket.engine.words import Words
from blicket.engine.world import Scores
from tests.strategies import fact_scenes, programs

BACKENDS = list(backends.MODULES)
batches = st.lists(st.tuples(programs(), st.integers(0, 6)), min_size=1, max_size=6)


def clevr_executor(dim=12, seed=0, **options):
    torch.manual_seed(seed)
    return Executor("box", dim, kinds=CLEVR_KINDS, relations=CLEVR_RELATIONS, **options)


def embedded(executor, batch):
    """A tape, and objects near enough to the boxes for probabilities to be neither 0 nor 1."""
    tape = executor.compile(*zip(*batch, strict=True))
    count = sum(size for _, size in batch)
    return tape, 0.1 * torch.randn(count, executor.dim), 0.07 * torch.randn(count, 2, executor.dim)


def distributions(result):
    return [result.distribution(index) for index in range(len(result))]


@pytest.mark.parametrize("backend", ["torch", "fused"])
@given(batch=batches, dim=st.sampled_from([9, 16, 37]), soft=st.booleans(), seed=st.integers(0, 99))
def test_agreement_on_embeddings(backend, batch, dim, soft, seed):
    executor = clevr_executor(dim, seed, backend="reference").train(soft)
    inputs = embedded(executor, batch)
    expected = executor(*inputs)
    executor.backend = backend
    result = executor(*inputs)
    torch.testing.assert_close(distributions(result), distributions(expected), atol=1e-4, rtol=1e-3)
    torch.testing.assert_close(result.probabilities(), expected.probabilities(), atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("backend", ["torch", "fused"])
@given(st.lists(st.tuples(programs(), fact_scenes), min_size=1, max_size=6))
def test_agreement_on_facts(backend, batch):
    questions, scenes = zip(*batch, strict=True)
    executor = clevr_executor(backend="reference").eval()
    tape = executor.compile(questions, [*map(len, scenes)])
    expected = executor(tape, scenes)
    executor.backend = backend
    torch.testing.assert_close(distributions(executor(tape, scenes)), distributions(expected))


@pytest.mark.parametrize("backend", ["torch", "fused"])
@given(batch=batches, soft=st.booleans(), seed=st.integers(0, 99))
def test_gradients_agree(backend, batch, soft, seed):
    executor = clevr_executor(seed=seed).train(soft)
    tape, objects, pairs = embedded(executor, batch)
    leaves = [objects.requires_grad_(), pairs.requires_grad_(), *executor.parameters()]
    gradients = []
    for executor.backend in ("reference", backend):
        outcomes = torch.cat(distributions(executor(tape, objects, pairs)))
        total = outcomes @ torch.arange(len(outcomes)).cos() + 0 * objects.sum()
        gradients.append(torch.autograd.grad(total, leaves, materialize_grads=True))
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=5e-3)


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
    scores = Scores(torch.tensor(chances).view(-1, 2).log(), torch.empty(len(chances) ** 2, 0))
    result = Result(tape, backends.run(tape, scores, backend))
    flat = [chance for pair in chances for chance in pair]
    for found, meaning in zip(distributions(result), meanings.values(), strict=True):
        expected = torch.zeros_like(found)
        for world in itertools.product((0, 1), repeat=len(flat)):
            weight = math.prod(p if holds else 1 - p for p, holds in zip(flat, world, strict=True))
            expected[int(meaning(world[::2], world[1::2]))] += weight
        torch.testing.assert_close(found, expected)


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
