"""`python -m tests.engine.compile_for_gpus 90` compiles for sm_90 what a range of runs would launch, with no GPU.

It prints each kernel's name. Triton's interpreter must be off, so this is a process of its own.
"""

import sys
from types import SimpleNamespace

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction

from blicket import Program, Scene
from blicket.engine import Executor, backends
from tests.engine.batches import EVERY_OPERATION, RED, clevr_executor, embedded

FURTHER = [Program.parse(f"Not(Exist({RED}))")]
RUNS = [  # the measure, programs, objects, soft picks, dense pairs, double precision
    ("box", FURTHER, 5, True, False, False),
    ("hypercone", FURTHER, 5, False, True, False),
    ("halfspace", EVERY_OPERATION, 100, True, False, False),
    ("hyperplane", EVERY_OPERATION, 100, True, True, False),
    ("box", EVERY_OPERATION, 200, False, False, True),
]


def compile_in_place_of_launching(kernel, *arguments, run=JITFunction.run, **options):
    assert run(kernel, *arguments, **options | {"warmup": True}).asm["cubin"]
    print(kernel.__name__)


def main():
    target = GPUTarget("cuda", int(sys.argv[1]), 32)
    driver = SimpleNamespace(get_current_device=int, get_current_stream=int, get_current_target=lambda: target)
    triton.runtime.driver.set_active(driver)
    JITFunction.run, backends.has_triton = compile_in_place_of_launching, lambda device: True
    for measure, programs, size, soft, dense, double in RUNS:
        executor = clevr_executor(measure, 100).train(soft)
        executor = executor.double() if double else executor
        tape, *inputs = embedded(executor, programs, [size], [0] * len(programs), dense=dense)
        outcomes = executor(tape, *inputs).distribution(0)
        outcomes.sum().backward()
    backends.choose(tape, outcomes)
    executor(executor.compile(EVERY_OPERATION[:1], [1]), [Scene.from_facts([["red"]])])
    executor, chances = Executor(kinds={"digit": range(10)}), torch.rand(2, 10).softmax(1).requires_grad_()
    tape = executor.compile([Program.parse("Sum(Scene(), digit)")], [2])
    executor(tape, probabilities={"digit": chances}).loss([3]).backward()


if __name__ == "__main__":
    main()
