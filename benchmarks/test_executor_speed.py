"""`pytest benchmarks`: each group sets its cases side by side. CI runs each once, with `--benchmark-disable`."""

from dataclasses import replace

import pytest

from blicket.research.bench import Batch, Setup, load_workload
from blicket.research.sweeps import variations

SETUP = Setup(*load_workload())
CASES = [pytest.param(axis, setup, id=f"{axis}={value}") for axis, value, setup in variations(SETUP)]


@pytest.mark.parametrize(("axis", "setup"), CASES)
def test_forward(benchmark, axis, setup):
    batch = Batch(setup)
    benchmark.group, benchmark.extra_info["programs"] = f"forward, by {axis}", len(batch.tape)
    assert benchmark(batch.forward) == batch.answers


@pytest.mark.parametrize(("axis", "setup"), CASES)
def test_training(benchmark, axis, setup):
    batch = Batch(setup)
    benchmark.group, benchmark.extra_info["programs"] = f"training, by {axis}", len(batch.tape)
    benchmark(batch.training)
    assert batch.objects.grad.isfinite().all()


@pytest.mark.parametrize("backend", ["fused", "torch", "reference"])
@pytest.mark.parametrize("run", ["cold", "singly"])
def test_from_programs_to_answers(benchmark, run, backend):
    batch = Batch(replace(SETUP, backend=backend).resized(200))
    benchmark.group = f"200 programs with compilation, {run}"
    assert benchmark(getattr(batch, run)) == batch.answers
