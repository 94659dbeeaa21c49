"""Where an answer or a gradient could go wrong without a word."""

import copy
import math
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch

from blicket import BlicketError, Program, Scene
from blicket.engine import Executor, Measure
from blicket.engine.backends import BACKENDS
from blicket.engine.measures import Hypercone
from tests.engine.batches import EVERY_OPERATION, RED, Ball, clevr_executor, embedded

EACH_BACKEND = pytest.mark.parametrize("backend", [*BACKENDS, "triton"], indirect=True)
COUNT = Program.parse(f"Count({RED})")


def count_red(measure="box", backend="auto"):
    """An executor, its objects, and the result of counting among them."""
    executor = clevr_executor(measure, backend=backend)
    tape, objects, _ = embedded(executor, [COUNT], [3])
    return executor, objects, executor(tape, objects)


@pytest.mark.cpu
def test_a_kept_loss_does_not_keep_its_inputs():
    executor, numbers = clevr_executor(), np.zeros((3, 12), np.float32)
    loss = executor(executor.compile([COUNT], [3]), torch.from_numpy(numbers)).loss([1])
    kept = weakref.ref(numbers)
    del numbers
    assert kept() is not None
    loss.backward()
    assert kept() is None


@EACH_BACKEND
def test_a_score_that_is_held_at_its_floor_has_no_gradient(backend):
    executor = Executor("halfspace", 1, kinds={"size": ["small", "large"]}, backend=backend)
    executor.concept_embeddings.data = torch.tensor([[0.5], [0.8]])
    objects = torch.tensor([[-0.3]], requires_grad=True)
    loss = executor(executor.compile([Program.parse("Query(Scene(), size)")], [1]), objects).loss(["small"])
    loss.backward()
    assert (loss.item(), objects.grad.item()) == (pytest.approx(math.log(2)), 0)


@pytest.mark.parametrize("backend", ["torch", "fused", "triton"], indirect=True)
def test_second_derivatives_are_refused(backend):
    _, objects, result = count_red(backend=backend)
    with pytest.raises(BlicketError, match="first derivatives"):
        torch.autograd.grad(result.loss([1]), objects, create_graph=True)


@EACH_BACKEND
@pytest.mark.parametrize("measure", ["box", "hypercone"])
def test_nan_from_above_reaches_the_gradients(backend, measure):
    executor, _, result = count_red(measure, backend)
    (result.loss([1]) * math.nan).backward()
    assert executor.concept_embeddings.grad.isnan().any()


def test_facts_do_not_guess_at_the_sameness_of_functions():
    sizes = {"big": lambda data: data > 0, "small": lambda data: data <= 0}
    options = {"kinds": {"size": [*sizes]}, "concepts": ["a"], "concept_functions": sizes}
    program, scene = Program.parse("Count(AERelate(Filter(Scene(), a), size))"), Scene.from_facts([["a"], [], []])
    executor = Executor(**options)
    with pytest.raises(BlicketError, match="same_size"):
        executor(executor.compile([program], [3]), [scene], data=torch.ones(3))
    executor = Executor(**options, relation_functions={"same_size": torch.eq})
    assert executor(executor.compile([program], [3]), [scene], data=torch.ones(3)).values() == [2]


@pytest.mark.cpu
def test_a_thread_that_outlives_the_main_one():
    script = """
import threading, torch
from blicket import Program
from blicket.engine import Executor
executor = Executor("box", 4, concepts=["red"])
tape = executor.compile([Program.parse("Count(Scene())")] * 5000, [4] * 5000)
def serve():
    torch.set_num_threads(2)
    threading.main_thread().join()
    print(set(executor(tape, torch.zeros(20000, 4)).values()))
executor(tape, torch.zeros(20000, 4))
threading.Thread(target=serve).start()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "{4}\n"


@EACH_BACKEND
def test_none_is_a_free_answer_about_an_empty_scene(backend):
    executor = clevr_executor(backend=backend)
    result = executor(*embedded(executor, EVERY_OPERATION, [0] * 8))
    assert result.values().count(None) == 2
    assert result.loss(result.values()).item() == pytest.approx(math.log(2) / 8)  # AEQuery is a toss-up


@pytest.mark.parametrize("spoil", [torch.exp, lambda x: x * math.nan, lambda x: x[..., None], torch.sum])
def test_a_faulty_measure_is_named(spoil):
    class Faulty(Ball):
        def score(self, objects, concepts):
            return spoil(super().score(objects, concepts))

    with pytest.raises(BlicketError, match="measure's `score`"):
        count_red(Faulty)


def test_a_measure_with_constants_of_its_own_is_not_fused():
    measure = Hypercone()
    measure.MARGIN = 0.5
    found, expected = (count_red(measure, backend)[2].distribution(0) for backend in ("auto", "reference"))
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda result: result.loss(None),
        lambda result: result.loss([None]),
        lambda result: result.loss([math.inf]),
        lambda result: result.distribution(1),
        lambda _: Executor(Measure),
        lambda _: Executor(dim=True),
        lambda _: Executor(concepts={"red", "blue"}),
    ],
)
def test_mistakes_get_our_error(mistake):
    with pytest.raises(BlicketError):
        mistake(count_red()[2])


def test_entailment_refuses_nan():
    executor = clevr_executor(dim=np.int64(4))
    executor.concept_embeddings.data[1] = math.nan
    with pytest.raises(BlicketError, match="NaN"):
        executor.entailment("red", "cube")


def test_the_deepest_program_can_be_copied():
    program = Program.parse("Filter(" * 199 + "Scene()" + ", red)" * 199)
    assert copy.deepcopy(program) is program
