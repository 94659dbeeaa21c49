"""The engine inside another application."""

import copy
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.utils.data import DataLoader

from blicket import BlicketError, Program, Scene
from blicket.engine import Executor
from blicket.engine.backends import BACKENDS
from blicket.engine.measures import Box
from tests.engine.batches import EVERY_OPERATION, RED, clevr_executor, embedded, outcomes_and_gradients

EACH_BACKEND = pytest.mark.parametrize("backend", [*BACKENDS, "triton"], indirect=True)
FACTS = Scene.from_facts(
    [{"color": "red", "shape": "cube"}, ["Blue", "sphere", "heavy"], {"color": "red", "shape": "sphere"}],
    [(0, "left", 1), (0, "left", 2), (1, "left", 2)],
    kinds={"color": ["red", "blue", "green"]},
)


def ask(executor, texts, size, *inputs, **options):
    return executor(executor.compile([*map(Program.parse, texts)], [size], [0] * len(texts)), *inputs, **options)


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.fixture
def large():
    executor = clevr_executor()
    return executor, *embedded(executor, EVERY_OPERATION * 200, [6, 0, 9, 3] * 100, [*range(400)] * 4)


@EACH_BACKEND
def test_a_scene_of_plain_facts(backend):
    executor = clevr_executor(concepts=["heavy"], backend=backend).eval()
    texts = [
        "Query(Relate(Filter(Scene(), heavy), left), shape)",
        "Count(AERelate(Filter(Scene(), cube), color))",
        "Query(Filter(Scene(), heavy), color)",
        "Exist(Relate(Filter(Scene(), cube), behind))",
        "Exist(Filter(Scene(), purple))",
    ]
    assert ask(executor, texts, 3, [FACTS]).values() == ["cube", 1, "blue", False, False]


def test_a_reasoner_answers_about_plain_facts(reasoner):
    questions = [
        "What shape is the thing left of the heavy thing?",
        "Is there a green thing?",
        "Count(Filter(Scene(), blue))",
    ]
    assert [reasoner.ask(question, FACTS).value for question in questions] == ["cube", False, 1]


@pytest.mark.parametrize(
    "arguments",
    [(["red"],), ([[3]],), (None,), ([[]], [(0, "left", 1)]), ([[]], [(0, 0)]), ([[]], [], {"color": "red"})],
)
def test_bad_facts_are_refused(arguments):
    with pytest.raises(BlicketError, match="triples such as"):
        Scene.from_facts(*arguments)


@EACH_BACKEND
def test_functions_beside_embeddings(backend):
    executor = Executor(
        dim=1,
        kinds={"weight": ["heavy", "light"], "color": ["red"]},
        concept_functions={"heavy": lambda rows: rows[:, 0] > 5, "light": lambda rows: rows[:, 0] <= 5, "unused": int},
        relation_functions={"heavier": lambda others, anchors: others[:, 0] > anchors[:, 0]},
        backend=backend,
    ).eval()
    assert executor.concepts == ["red"]
    executor.concept_embeddings.data = torch.tensor([[0.0, 1]])
    texts = [f"Count(Relate({RED}, heavier))", f"Query({RED}, weight)", "Count(Filter(Scene(), heavy))"]
    weights = torch.tensor([[1], [2], [7], [8], [3]])
    assert ask(executor, texts, 5, torch.tensor([[9.0], [0], [9], [9], [9]]), data=weights).values() == [3, "light", 2]
    facts = Scene.from_facts([[], [], ["red"], [], []])
    assert ask(executor, texts, 5, [facts], data=weights).values() == [1, "heavy", 2]


@pytest.mark.parametrize("backend", BACKENDS)
def test_gradients_reach_a_function(backend):
    network = torch.nn.Sequential(torch.nn.Linear(3, 1), torch.nn.Sigmoid())
    near = {"near": lambda others, anchors: (-(others - anchors).square().sum(-1)).exp()}
    executor = Executor(dim=3, concept_functions={"red": network}, relation_functions=near, backend=backend).double()
    assert network[0].weight.dtype == torch.float64
    objects = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: ask(executor, [f"Count(Relate({RED}, near))"], 4, x).loss([2]), objects)


@pytest.mark.parametrize(
    "function", [lambda rows: rows, lambda rows: rows[:, 0] - 1, lambda rows: rows[:, 0] / 0, print]
)
def test_a_function_must_give_probabilities(function):
    with pytest.raises(BlicketError, match='function for "red"'):
        ask(Executor(dim=2, concept_functions={"red": function}), [f"Count({RED})"], 3, torch.zeros(3, 2))


@EACH_BACKEND
def test_pairs_of_ones_own_are_anchor_by_other(backend):
    executor = clevr_executor(backend=backend)
    tape, objects, pairs = embedded(executor, EVERY_OPERATION, [3, 5], [0, 1] * 4)
    dense = torch.cat([(part[:, None, 0] + part[:, 1]).flatten(0, 1) for part in pairs.split([3, 5])])
    torch.testing.assert_close(
        executor(tape, objects, dense).probabilities(), executor(tape, objects, pairs).probabilities()
    )


@EACH_BACKEND
def test_beside_autocast(backend, device):
    executor, network = clevr_executor("hypercone", backend=backend), torch.nn.Linear(12, 36)
    tape, features, _ = embedded(executor, EVERY_OPERATION, [4] * 8)
    with torch.autocast(device.type, torch.bfloat16):
        embeddings = network(features).view(-1, 3, 12)
        result = executor(tape, embeddings[:, 0], embeddings[:, 1:])
        result.loss(result.values()).backward()
    plain = executor(tape, embeddings[:, 0].float(), embeddings[:, 1:].float())
    assert torch.equal(result.probabilities(), plain.probabilities())
    assert network.weight.grad.abs().sum() > 0


@EACH_BACKEND
def test_a_tape_trains_after_inference_mode_and_a_pickle(backend):
    executor = clevr_executor(backend=backend)
    tape, *inputs = embedded(executor, EVERY_OPERATION, [4] * 8)
    with torch.inference_mode():
        answers = executor(tape, *inputs).values()
    executor(tape, *inputs).loss(answers).backward()
    assert copy.deepcopy(executor)(pickle.loads(pickle.dumps(tape)), *inputs).values() == answers


@pytest.mark.cpu
def test_two_threads_give_what_one_does(large, two_threads):
    executor, *inputs = large
    shared = outcomes_and_gradients(executor, "fused", *inputs)
    torch.set_num_threads(1)
    torch.testing.assert_close(shared, outcomes_and_gradients(executor, "fused", *inputs), atol=1e-3, rtol=1e-4)


def test_callers_in_several_threads(large, two_threads):
    executor, *inputs = large
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: executor(*inputs).values(), range(8))) == [executor(*inputs).values()] * 8


@pytest.mark.cpu
def test_forked_workers_after_the_parent_has_run(large, two_threads):
    executor, *inputs = large
    expected = executor(*inputs).values()

    def collate(_):
        torch.set_num_threads(2)
        return executor(*inputs).values(), executor.compile(EVERY_OPERATION, [1] * 8)

    loader = DataLoader(range(2), collate_fn=collate, num_workers=2, multiprocessing_context="fork", timeout=120)
    assert [(values, len(tape)) for values, tape in loader] == [(expected, 8)] * 2


def test_the_torch_back_end_scores_each_thing_once():
    class Counting(Box):
        scored = 0

        def score(self, objects, concepts):
            self.scored += len(objects)
            return super().score(objects, concepts)

    executor = clevr_executor(Counting)
    executor(*embedded(executor, [EVERY_OPERATION[0]] * 50, [4, 100], [0] * 50))
    assert executor.measure.scored == 4 + 4 + 4 * 4


@pytest.mark.parametrize("backend", ["torch", "fused"])
def test_training_keeps_nothing_as_large_as_scores_by_dimensions(backend):
    executor, kept = clevr_executor(dim=200, backend=backend), []
    tape, objects, pairs = embedded(executor, EVERY_OPERATION, [40], [0] * 8)
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: kept.append(tensor.numel()) or tensor, lambda x: x):
        executor(tape, objects, pairs)
    assert max(kept) == pairs.numel()


@pytest.mark.cpu
def test_a_second_process_compiles_nothing_and_imports_little():
    executor = clevr_executor()
    executor(*embedded(executor, EVERY_OPERATION, [2] * 8)).probabilities().sum().backward()
    script = """
import sys, torch
from blicket import Program
from blicket.engine import Executor
from blicket.engine.cpu.backward import backward
from blicket.engine.cpu.forward import forward
executor = Executor("halfspace", 5, concepts=["red"])
executor(executor.compile([Program.parse("Count(Filter(Scene(), red))")], [2]), torch.ones(2, 5)).loss([1]).backward()
print([(len(kernel.stats.cache_hits), len(kernel.stats.cache_misses)) for kernel in (forward, backward)])
print({"transformers", "rdflib", "PIL"} & set(sys.modules))
"""
    assert python("-c", script) == "[(1, 0), (1, 0)]\nset()\n"


@pytest.mark.cpu
def test_the_example_learns_from_answers():
    last = python(Path(__file__).parents[2] / "examples/train_from_answers.py").splitlines()[-1]
    assert float(last.split()[-1].rstrip("%")) > 95
