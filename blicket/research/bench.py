"""`blicket bench`: the speed and the memory of the public `Executor`.

Each program has embeddings of its own, and no score is kept from one timed run to the next.
"""

import multiprocessing
import random
import sys
import time
import timeit
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from blicket.common.devices import find_device
from blicket.engine import Executor, Tape
from blicket.engine.clevr import CLEVR_KINDS, CLEVR_RELATIONS
from blicket.errors import BlicketError
from blicket.grammar.operations import NEARNESS
from blicket.grammar.programs import Program
from blicket.research.datasets.clevr import read_questions
from blicket.research.datasets.synthetic import random_question

DIM = 100
PROGRAMS = 2500
SINGLES = 200  # questions that are timed one at a time
REPEATS, MIN_SECONDS = 3, 0.2
Run = Callable[[], object]


@dataclass(frozen=True)
class Setup:
    """What is measured. `sizes` counts the objects of each program's scene."""

    programs: Sequence[Program] = field(repr=False)
    sizes: Sequence[int] = field(repr=False)
    measure: str = "box"
    backend: str = "auto"
    threads: int = 1
    device: str = "cpu"
    factored: bool = True
    """Whether a pair is the sum of two objects' embeddings. If not, each pair has one of its own."""

    def resized(self, count: int) -> "Setup":
        """A copy with `count` programs. They are truncated or repeated as needed."""
        rows = [row % len(self.programs) for row in range(count)]
        return replace(self, programs=[self.programs[row] for row in rows], sizes=[self.sizes[row] for row in rows])


def load_workload(questions: Path | None = None, scenes: Path | None = None) -> tuple[list[Program], list[int]]:
    """CLEVR's programs and the object counts of their scenes. Without files, random ones of similar size."""
    if questions and scenes:
        read = read_questions(questions, scenes)
        if not read:
            raise BlicketError(f"{questions} holds no questions.")
        return [question.program for question in read], [len(question.scene) for question in read]
    if questions or scenes:
        raise BlicketError("Give both --questions and --scenes, or neither.")
    draw = random.Random(0)
    programs = [random_question(draw, hops=draw.randint(0, 2)) for _ in range(PROGRAMS)]
    return programs, [draw.randint(3, 10) for _ in programs]


class Batch:
    """An executor with its inputs, and the runs that are timed."""

    def __init__(self, setup: Setup) -> None:
        torch.manual_seed(0)
        self.setup, self.device = setup, find_device(setup.device)
        self.executor = Executor(
            setup.measure, DIM, kinds=CLEVR_KINDS, relations=[*CLEVR_RELATIONS, NEARNESS], backend=setup.backend
        ).to(self.device)
        self.tape = self.executor.compile(setup.programs, setup.sizes)
        self.objects, self.pairs = (tensor.requires_grad_() for tensor in self.embeddings(self.tape))
        sizes = [*setup.sizes[:SINGLES]]
        pair_counts = sizes if setup.factored else [size**2 for size in sizes]
        objects = self.objects.detach()[: sum(sizes)].split(sizes)
        pairs = self.pairs.detach()[: sum(pair_counts)].split(pair_counts)
        self.questions = list(zip(setup.programs, sizes, objects, pairs, strict=False))
        self.answers = self.forward()

    def embeddings(self, tape: Tape) -> tuple[Tensor, Tensor]:
        pair_shape = (tape.object_count, 2) if self.setup.factored else (tape.pair_count,)
        objects = torch.empty(tape.object_count, DIM, device=self.device)
        pairs = torch.empty(*pair_shape, DIM, device=self.device)
        return objects.uniform_(-0.2, 0.2), pairs.uniform_(-0.1, 0.1)

    @contextmanager
    def mode(self, training: bool) -> Iterator[None]:
        torch.set_num_threads(self.setup.threads)
        self.executor.train(training)
        with torch.set_grad_enabled(training):
            yield
        if self.device.type != "cpu":
            torch.accelerator.synchronize(self.device)

    def forward(self) -> list[Any]:
        with self.mode(training=False):
            return self.executor(self.tape, self.objects, self.pairs).values()

    def cold(self) -> list[Any]:
        """Compile the programs and answer them."""
        with self.mode(training=False):
            tape = self.executor.compile(self.setup.programs, self.setup.sizes)
            return self.executor(tape, self.objects, self.pairs).values()

    def singly(self) -> list[Any]:
        """Compile and answer each of `questions` separately."""
        with self.mode(training=False):
            executor = self.executor
            return [
                executor(executor.compile([program], [size]), objects, pairs).values()[0]
                for program, size, objects, pairs in self.questions
            ]

    def training(self) -> None:
        with self.mode(training=True):
            self.executor.zero_grad()
            self.objects.grad = self.pairs.grad = None
            self.executor(self.tape, self.objects, self.pairs).loss(self.answers).backward()


def bench(setup: Setup) -> dict[str, Any]:
    batch, count = Batch(setup), len(setup.programs)
    forward, training, cold, singly = best_seconds(batch.forward, batch.training, batch.cold, batch.singly)
    return {
        "programs": count,
        **{name: getattr(setup, name) for name in ("measure", "backend", "threads", "device")},
        "forward_programs_per_second": round(count / forward),
        "training_programs_per_second": round(count / training),
        "cold_programs_per_second": round(count / cold),
        "single_question_microseconds": round(1e6 * singly / len(batch.questions)),
        "peak_memory_megabytes": training_megabytes(setup),
    }


def best_seconds(*runs: Run, repeats: int = REPEATS) -> list[float]:
    return [*map(min, timings(*runs, repeats=repeats))]


def timings(*runs: Run, repeats: int) -> list[tuple[float, ...]]:
    """The timings of each run in seconds, after a warm-up. Runs are interleaved, so machine noise affects all alike."""
    timers = [timeit.Timer(run, setup="import gc; gc.enable()") for run in runs]  # timeit disables the collector
    for run in runs:
        run()
    numbers = [int(MIN_SECONDS / timer.timeit(1)) + 1 for timer in timers]
    rounds = [
        [timer.timeit(number) / number for timer, number in zip(timers, numbers, strict=True)] for _ in range(repeats)
    ]
    return [*zip(*rounds, strict=True)]


def training_megabytes(setup: Setup) -> int | None:
    """What a batch's tape, its embeddings and a training step add to the peak memory of a new process."""
    return _in_new_process(_training_megabytes, setup)


def stream(setup: Setup, count: int) -> dict[str, Any] | None:
    """Compile and answer `count` programs, a batch at a time, each on new embeddings. Memory is the whole process's."""
    return _in_new_process(_stream, setup, count)


def _training_megabytes(setup: Setup) -> int:
    Batch(setup.resized(10)).training()
    before = _peak_bytes(setup.device)
    Batch(setup).training()
    return round((_peak_bytes(setup.device) - before) / 1e6)


def _stream(setup: Setup, count: int) -> dict[str, Any]:
    batch, answered, start = Batch(setup), 0, time.perf_counter()
    with batch.mode(training=False):
        while answered < count:
            tape = batch.executor.compile(setup.programs[: count - answered], setup.sizes[: count - answered])
            answered += len(batch.executor(tape, *batch.embeddings(tape)).values())
    seconds = round(time.perf_counter() - start, 1)
    return {"programs": answered, "seconds": seconds, "peak_memory_megabytes": round(_peak_bytes(setup.device) / 1e6)}


def _in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function in a fresh process, or return None on Windows.

    It uses a fork server, because a spawned process would inherit this one's peak memory.
    """
    if sys.platform == "win32":
        return None
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(function, *arguments).result()


def _peak_bytes(device: str) -> int:
    import resource

    if torch.device(device).type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
