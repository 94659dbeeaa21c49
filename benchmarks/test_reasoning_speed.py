"""The tasks of reasoning.py, whose baselines must give the executor's losses and gradients."""

import runpy
from pathlib import Path

import pytest

REASONING = runpy.run_path(str(Path(__file__).with_name("reasoning.py")))


@pytest.mark.parametrize("name", ["sum2", "sum15", "grid", "add15", "sudoku"])
def test_a_training_step(benchmark, name):
    task = REASONING["TASKS"][name]()
    step, benchmark.group = task.step(), "exact reasoning"
    REASONING["check_agreement"](task, step)
    benchmark(step)
