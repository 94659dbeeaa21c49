"""`blicket bench`: how many programs a second the public `Executor` runs."""

import random
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import torch

from blicket.datasets.clevr import read_questions
from blicket.datasets.synthetic import random_question
from blicket.engine import Executor
from blicket.engine.scene import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.errors import BlicketError
from blicket.grammar.programs import Program

DIM = 100
REPEATS = 3


class Workload(NamedTuple):
    programs: Sequence[Program]
    sizes: Sequence[int]


def load_workload(questions: Path | None = None, scenes: Path | None = None) -> Workload:
    """CLEVR's programs on its scenes' object counts or, without files, random ones like them."""
    if questions and scenes:
        read = read_questions(questions, scenes)
        if not read:
            raise BlicketError(f"{questions} holds no questions.")
        return Workload([question.program for question in read], [len(question.scene) for question in read])
    if questions or scenes:
        raise BlicketError("Give both --questions and --scenes, or neither.")
    draw = random.Random(0)
    programs = [random_question(draw, hops=draw.randint(0, 2)) for _ in range(2500)]
    return Workload(programs, [draw.randint(3, 10) for _ in programs])


def bench(workload: Workload, measure: str = "box", backend: str = "auto", threads: int = 1) -> dict[str, object]:
    """Each program has embeddings of its own, and no score is kept from one timed run to the next."""
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    executor = Executor(measure, DIM, kinds=CLEVR_KINDS, relations=CLEVR_RELATIONS, backend=backend).eval()
    tape = executor.compile(*workload)
    objects = torch.empty(sum(workload.sizes), DIM).uniform_(-0.2, 0.2).requires_grad_()
    pairs = torch.empty(len(objects), 2, DIM).uniform_(-0.1, 0.1).requires_grad_()
    answers = executor(tape, objects, pairs).values()

    def training_step() -> None:
        executor.zero_grad()
        objects.grad = pairs.grad = None
        executor(tape, objects, pairs).loss(answers).backward()

    with torch.no_grad():
        forward = best_seconds(lambda: executor(tape, objects, pairs).values())
        cold = best_seconds(lambda: executor(executor.compile(*workload), objects, pairs).values())
    executor.train()
    training = best_seconds(training_step)
    return {
        "programs": len(tape),
        "measure": measure,
        "backend": backend,
        "threads": threads,
        "forward_programs_per_second": round(len(tape) / forward),
        "training_programs_per_second": round(len(tape) / training),
        "cold_programs_per_second": round(len(tape) / cold),
    }


def best_seconds(run: Callable[[], object]) -> float:
    """The best of a few timings, after one that warms up and finds how many runs fill a fifth of a second."""
    timer = timeit.Timer(run, setup="import gc; gc.enable()")  # as in real use
    number, _ = timer.autorange()
    return min(timer.repeat(REPEATS, number)) / number
