"""Choosing a back end. The fused ones are imported on first use, since numba and Triton take a while to load."""

from functools import cache
from importlib import import_module
from logging import getLogger
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.engine import batched, reference
from blicket.engine.gpu.plan import LANES, LARGEST_DIM
from blicket.engine.measures import Measure, is_built_in
from blicket.engine.tape import Tape
from blicket.engine.world import NEVER, World
from blicket.errors import BlicketError

BACKENDS = ("reference", "torch", "fused")
ROUNDING = 1e-4  # how far a log probability may stray above 0


def check_backend(backend: str) -> None:
    if backend != "auto" and backend not in BACKENDS:
        raise BlicketError(f"There is no back end {backend!r}. There are: auto, {', '.join(BACKENDS)}.")


def run(tape: Tape, world: World, backend: str = "auto", soft: bool = False) -> Tensor:
    """The answers' registers. With no gradient, and not from the reference interpreter, all the others follow."""
    device, fuse = world.concepts.device, backend in ("auto", "fused") and is_built_in(world.measure)
    on_cpu, on_gpu = fuse and world.concepts.is_cpu, fuse and has_triton(device)
    if backend == "fused" and not (on_cpu or on_gpu):
        raise BlicketError(
            'The fused back end runs the built-in measures, on a CPU or with Triton. Use backend="auto".'
        )
    # The kernels check the numbers as they read them.
    on_gpu = on_gpu and _suits_gpu_kernels(tape, world)
    if on_gpu or on_cpu:
        registers: Tensor = _module("gpu.launching" if on_gpu else "fused").run(tape, world, soft)
        return registers

    world.check_numbers()
    with torch.autocast(device.type, enabled=False):
        registers = reference.run(tape, world, soft) if backend == "reference" else batched.run(tape, world, soft)
    if not is_built_in(world.measure) and not (registers < ROUNDING).all():
        raise BlicketError("A measure's `score` must give log probabilities: never NaN, and never above 0.")
    return registers


@torch.no_grad()
def score_all(measure: Measure, objects: Tensor, concepts: Tensor) -> Tensor:
    """[objects, dim] against [concepts, width]: log probabilities [objects, concepts]."""
    if is_built_in(measure) and objects.is_cpu and objects.dtype == concepts.dtype == torch.float32:
        from blicket.engine import fused

        return fused.score_all(measure, objects, concepts)
    rows = max(1, 2**22 // max(1, concepts.numel()))
    return torch.cat([measure.score(part[:, None], concepts) for part in objects.split(rows)]).clamp(min=NEVER)


def choose(tape: Tape, registers: Tensor) -> np.ndarray:
    """The place of each program's answer among its outcomes."""
    if has_triton(registers.device):
        choices: np.ndarray = _module("gpu.launching").choose(tape, registers)
        return choices
    answers = registers if registers.is_cpu else registers[: tape.answer_starts[-1]]
    choices, code = np.empty(len(tape), np.int64), tape.code
    _module("cpu.choosing").choose(code.op, code.start, tape.answer_starts, answers.numpy(force=True), choices)
    return choices


@cache
def _module(name: str) -> Any:
    """An import statement would take as long as a small tape's kernel."""
    return import_module(f"blicket.engine.{name}")


def _suits_gpu_kernels(tape: Tape, world: World) -> bool:
    """They sum gradients in no fixed order, and hold a whole register or embedding at once.

    They compute scores in the precision of the inputs, and the logic in double precision.
    """
    if torch.are_deterministic_algorithms_enabled():
        return False
    return 0 < tape.widest_register <= LANES[-1] and world.objects.shape[1] <= LARGEST_DIM


@cache
def has_triton(device: torch.device) -> bool:
    """Whether the GPU kernels run there. Where they should and do not, it says so once."""
    if device.type != "cuda":
        return False
    try:
        from blicket.engine.gpu import launching

        launching.try_out(device)
    except Exception as error:  # Triton fails in many ways: no compiler, no Python.h, a driver or a GPU too old
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        getLogger("blicket").warning("Triton cannot run on %s, so programs take the torch back end: %s", device, reason)
        return False
    return True
