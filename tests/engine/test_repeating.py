"""One program on many scenes, and relating to any member of a set in the CPU kernels."""

import numpy as np
import pytest
import torch

from blicket import Program
from blicket.engine import Executor, batched
from blicket.engine.compiler import compile_tape, repeat_tape

SIZES = [3, 0, 1, 20, 2]
PROGRAMS = [
    "Exist(Filter(RelateAny(Filter(Scene(), red), left), blue))",
    "Count(AERelateAny(RelateAny(Relate(Filter(Scene(), red), left), left), color))",
]


def executor(backend):
    torch.manual_seed(0)
    return Executor("box", dim=4, kinds={"color": ["red", "blue"]}, relations=["left"], backend=backend).eval()


def scenes():
    torch.manual_seed(1)
    return torch.randn(sum(SIZES), 4) / 5, torch.randn(sum(SIZES), 2, 4) / 5


@pytest.mark.parametrize("text", PROGRAMS)
def test_a_repeated_tape_is_the_compiled_one(text):
    program = Program.parse(text)
    words = executor("torch").compile([program], [1]).words
    repeated, compiled = repeat_tape(program, words, np.array(SIZES)), compile_tape([program] * 5, words, SIZES)
    for ours, theirs in zip(repeated.code, compiled.code, strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("text", PROGRAMS)
def test_the_kernels_relate_to_any_as_the_reference_does(text, monkeypatch):
    monkeypatch.delattr(batched, "run")
    objects, pairs = scenes()
    with torch.no_grad():
        fused, reference = (
            run(run.compile([Program.parse(text)] * 5, SIZES), objects, pairs)
            for run in map(executor, ("fused", "reference"))
        )
    for scene in range(5):
        torch.testing.assert_close(fused.distribution(scene), reference.distribution(scene), rtol=1e-3, atol=1e-7)


def test_training_through_relating_to_any_has_the_references_gradients():
    gradients = []
    for run in executor("auto").train(), executor("reference").train():
        objects, pairs = (part.requires_grad_() for part in scenes())
        run(run.compile([Program.parse(PROGRAMS[0])] * 5, SIZES), objects, pairs).loss([False] * 5).backward()
        gradients.append([objects.grad, pairs.grad, *(parameter.grad for parameter in run.parameters())])
    assert gradients[0][1].any()
    torch.testing.assert_close(*gradients, rtol=1e-2, atol=1e-5)
