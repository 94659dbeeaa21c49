"""What is particular to the GPU's kernels. The other files check their numbers, as the back end "triton"."""

import math
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import pytest
import torch

from blicket import BlicketError, Program
from blicket.engine import Executor, backends, batched
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.engine.measures import MEASURES
from tests.engine.batches import CUBE, EVERY_OPERATION, RED, clevr_executor, embedded, outcomes_and_gradients
from tests.strategies import FURTHER_OPERATIONS, random_program

TRITON = pytest.mark.parametrize("backend", ["triton"], indirect=True)


@pytest.fixture
def gpu(device):
    if device.type != "cuda":
        pytest.skip("needs --device=cuda")


def python(*arguments, **environment):
    root = Path(__file__).parents[2]
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | environment, cwd=root, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.cpu
@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("measure", MEASURES)
def test_the_torch_back_end_reads_nothing_back_and_sends_its_indices_once(measure, soft, monkeypatch):
    """Meta tensors hold no data, so any round trip to the host raises."""
    executor = clevr_executor(measure).to("meta")
    tape = executor.compile(EVERY_OPERATION, [3, 0, 2, 5] * 2)
    objects, pairs = torch.zeros(20, 12, device="meta"), torch.zeros(20, 2, 12, device="meta")
    world = executor._embeddings(tape, objects, pairs, objects)
    batched.run(tape, world, soft)
    monkeypatch.delattr(torch, "from_numpy")
    batched.run(tape, world, soft).sum().backward()
    assert executor.concept_embeddings.grad.is_meta


@pytest.mark.cpu
@pytest.mark.parametrize("architecture", ["80", "90"])
def test_every_kernel_compiles(architecture, tmp_path):
    pytest.importorskip("triton")
    environment = {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    compiled = python("-m", "tests.engine.compile_for_gpus", architecture, **environment).stdout.split()
    assert set(compiled) == {"score", "walk", "score_backward", "choose", "evaluate"}


@TRITON
@pytest.mark.parametrize("soft", [False, True])
def test_any_tape_is_two_kernels_each_way(backend, soft, monkeypatch):
    from blicket.engine.gpu import walking

    launched, kernels = [], type(walking.walk)
    run = kernels.run
    monkeypatch.setattr(kernels, "run", lambda k, *a, **options: launched.append(k.__name__) or run(k, *a, **options))
    executor = clevr_executor(backend=backend).train(soft)
    programs = [*EVERY_OPERATION[:2], Program.parse(f"Query(Extreme({RED}, left), shape)")]
    executor(*embedded(executor, programs, [2, 3, 4])).loss([1, True, "cube"]).backward()
    assert launched == ["score", "walk", "walk", "score_backward"]


@TRITON
@pytest.mark.parametrize("name", ["objects", "pairs", "concept_embeddings", "relation_embeddings"])
@pytest.mark.parametrize("dense", [False, True])
def test_a_bad_number_is_found_where_no_program_looks(backend, name, dense):
    executor, draw = clevr_executor(backend=backend).eval(), Random(name)
    tape, objects, pairs = embedded(executor, [Program.parse(f"Count({RED})")], [2, 0, 9], [0], dense=dense)
    numbers = dict(executor.named_parameters(), objects=objects, pairs=pairs)[name].detach().view(-1)
    for place, bad in (0, math.nan), (-1, -math.inf), (draw.randrange(len(numbers)), 1e30):
        numbers[place] = bad
        with pytest.raises(BlicketError, match=f"`{name}` holds NaN"):
            executor(tape, objects, pairs)
        numbers[place] = 0


@TRITON
@pytest.mark.parametrize("soft", [False, True])
def test_gradients_reach_functions_beside_embeddings(backend, soft):
    concepts, near = {"red": lambda rows: rows[:, 0].sigmoid()}, {"near": lambda a, b: (a - b)[:, 1].sigmoid()}
    executor = clevr_executor(concept_functions=concepts, relation_functions=near).double().train(soft)
    programs = [Program.parse(f"Query(Relate(Relate({RED}, near), left), color)")] * 2
    inputs = embedded(executor, programs, [3, 4])
    torch.testing.assert_close(*(outcomes_and_gradients(executor, name, *inputs) for name in (backend, "reference")))


@TRITON
def test_inputs_may_be_views(backend):
    executor = clevr_executor().double()
    tape, *inputs = embedded(executor, EVERY_OPERATION[:2], [3, 2])
    views = torch.cat([torch.zeros(1), inputs[0].flatten()])[1:].view(5, 12), inputs[1].mT.contiguous().mT
    found, expected = (outcomes_and_gradients(executor, name, tape, *views) for name in (backend, "reference"))
    torch.testing.assert_close(found, expected)


@TRITON
def test_what_is_too_wide_and_a_call_for_determinism_go_to_torch(backend, monkeypatch):
    from blicket.engine.gpu import launching

    monkeypatch.delattr(launching, "run")
    programs = [Program.parse("Shared(Scene(), name)")]
    for count, dim, deterministic in (1024, 30, False), (3, 8193, False), (3, 30, True):
        monkeypatch.setattr(torch, "are_deterministic_algorithms_enabled", lambda answer=deterministic: answer)
        executor = Executor("hypercone", dim, kinds={"name": [f"name{n}" for n in range(count)]}, backend=backend)
        result = executor(executor.compile(programs, [1]), executor.concept_embeddings[-1:])
        assert result.values() == [f"name{count - 1}"]


@pytest.mark.parametrize(
    ("capability", "compiler", "reason"), [((7, 5), sys.executable, "Ampere"), ((9, 0), "no-such-cc", "a C compiler")]
)
def test_what_triton_lacks_is_said_once_in_one_line(capability, compiler, reason, monkeypatch, caplog):
    pytest.importorskip("triton")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    monkeypatch.setenv("CC", compiler)
    backends.has_triton.cache_clear()
    assert [backends.has_triton(torch.device("cuda", 0)) for _ in range(2)] == [False, False]
    backends.has_triton.cache_clear()
    (line,) = caplog.text.splitlines()
    assert reason in line and "the torch back end" in line


@pytest.mark.parametrize("compiler", ["no-such-cc", "false"])
def test_a_gpu_answers_without_a_working_compiler(gpu, compiler, tmp_path):
    script = """
import torch
from blicket import Program
from blicket.engine import Executor
executor = Executor(dim=1, concept_functions={"high": lambda rows: rows[:, 0] > 0}).cuda()
tape = executor.compile([Program.parse("Count(Filter(Scene(), high))")], [3])
print([executor(tape, torch.tensor([[1.0], [0], [2]]).cuda()).values() for _ in range(2)])
"""
    done = python("-c", script, CC=compiler, TRITON_CACHE_DIR=str(tmp_path))
    assert done.stdout == "[[2], [2]]\n"
    (line,) = done.stderr.splitlines()
    assert "the torch back end" in line


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("sizes", [[0, 1, 30, 31], [32, 33, 127, 5], [128, 129, 300, 7]])
def test_every_operation_at_every_number_of_lanes(gpu, sizes, soft):
    executor = Executor("hypercone", 6, kinds=CLEVR_KINDS, relations=[*CLEVR_RELATIONS, "nearness"]).double()
    programs = [*EVERY_OPERATION, *(random_program(Random(name), name, 0) for name in FURTHER_OPERATIONS)]
    scenes = [scene for scene in range(len(sizes)) for _ in programs]
    inputs = embedded(executor.train(soft), programs * len(sizes), sizes, scenes)
    found, expected = (outcomes_and_gradients(executor, name, *inputs) for name in ("fused", "reference"))
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("dim", [2, 513, 5000])
@pytest.mark.parametrize("soft", [False, True])
def test_narrow_and_wide_embeddings(gpu, dim, soft):
    executor = clevr_executor("hypercone", dim).train(soft)
    inputs = embedded(executor, EVERY_OPERATION * 2, [11, 3], [0] * 8 + [1] * 8)
    found, expected = (outcomes_and_gradients(executor, name, *inputs) for name in ("fused", "reference"))
    torch.testing.assert_close(found, expected, atol=1e-3, rtol=2e-3)


@pytest.mark.parametrize("soft", [False, True])
def test_a_batch_that_fills_the_gpu_has_no_race(gpu, soft):
    executor, draw = clevr_executor("box", 100).double().train(soft), Random(0)
    sizes = [draw.randint(0, 12) for _ in range(20_000)]
    tape, *inputs = embedded(executor, EVERY_OPERATION * 5000, sizes, [*range(len(sizes))] * 2, scale=0.5)
    answers, results = executor(tape, *inputs).values(), []
    for executor.backend in ("fused", "torch"):
        result = executor(tape, *inputs)
        gradients = torch.autograd.grad(result.loss(answers) * len(tape), [*inputs, *executor.parameters()])
        results.append((result.probabilities(), gradients))
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-5)


def test_threads_on_streams_of_their_own(gpu, device):
    executor = clevr_executor().eval()
    tape, *inputs = embedded(executor, [Program.parse(f"Count(Relate({CUBE}, left))")] * 3000, [6] * 3000)
    torch.cuda.synchronize()

    def answers(_):
        with torch.cuda.stream(torch.cuda.Stream(device)):
            return executor(tape, *inputs).values()

    with ThreadPoolExecutor(4) as pool:
        assert [*pool.map(answers, range(12))] == [executor(tape, *inputs).values()] * 12
