"""The GPU path. test_backends.py checks the Triton kernels' numbers in its interpreter, where there is no GPU."""

import os
import subprocess
import sys

import pytest
import torch

from blicket.engine import batched
from blicket.engine.measures import MEASURES
from tests.engine.batches import EVERY_OPERATION, clevr_executor, embedded, outcomes_and_gradients

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("measure", MEASURES)
def test_a_run_reads_nothing_back_and_a_second_sends_no_indices(measure, soft, monkeypatch):
    """Meta tensors hold no data, so any round trip to the host raises."""
    executor = clevr_executor(measure).to("meta")
    tape = executor.compile(EVERY_OPERATION, [3, 0, 2, 5] * 2)
    objects, pairs = torch.zeros(20, 12, device="meta"), torch.zeros(20, 2, 12, device="meta")
    world = executor._embeddings(tape, objects, pairs, objects)
    batched.run(tape, world, soft)
    monkeypatch.delattr(torch, "from_numpy")
    batched.run(tape, world, soft).sum().backward()
    assert executor.concept_embeddings.grad.is_meta


def test_the_kernels_compile_for_an_h100(tmp_path):
    pytest.importorskip("triton")
    script = """
import itertools, triton
from triton.backends.compiler import GPUTarget
from blicket.engine import gpu
for kernel, box, kind in itertools.product((gpu._forward, gpu._backward), (True, False), ("*fp32", "*fp64")):
    constants = {"dim": 300, "box": box, "factored": box, "block": gpu.BLOCK, "span": gpu.SPAN}
    types = {"rows": "*i64", "words": "*i64", "count": "i32"} | dict.fromkeys(constants, "constexpr")
    source = triton.compiler.ASTSource(kernel, {name: types.get(name, kind) for name in kernel.arg_names}, constants)
    assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]
"""
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@needs_gpu
@pytest.mark.parametrize("backend", ["torch", "fused"])
@pytest.mark.parametrize("measure", MEASURES)
@pytest.mark.parametrize(("soft", "dense"), [(True, False), (True, True), (False, False)])
def test_a_gpu_agrees_with_the_reference(backend, measure, soft, dense):
    executor = clevr_executor(measure, 150).cuda().train(soft)
    inputs = embedded(executor, EVERY_OPERATION * 3, [5, 0, 40], [0, 1, 2] * 8, dense=dense)
    results = [outcomes_and_gradients(executor, name, *inputs) for name in (backend, "reference")]
    torch.testing.assert_close(*results, atol=1e-3, rtol=2e-3)
