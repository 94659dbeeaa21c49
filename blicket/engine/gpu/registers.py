"""What an instruction reads and writes, with a lane for each object or outcome.

An instruction is a function of a `Step`. It writes `step.out` or, if `back`, adds to its inputs' adjoints.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from blicket.engine.gpu.logs import ABSENT


class Register(NamedTuple):
    """Or a row of scores."""

    logs: tl.tensor
    adjoints: tl.tensor
    places: tl.tensor
    """Each lane's, from those two pointers."""
    live: tl.tensor
    """The lanes within it."""


class Step(NamedTuple):
    op: tl.tensor
    operand: tl.tensor
    size: tl.tensor
    """Of the scene."""
    lane: tl.tensor
    out: Register
    a: Register
    b: Register
    a_width: tl.tensor
    scores: Register
    """The first row."""
    work: Register
    """The start of a table, size + 1 by 2 * size + 1, for the few instructions that have one."""


@triton.jit
def part_of(step: Step, register: Register, start: tl.tensor, live: tl.tensor) -> Register:
    return Register(register.logs + start, register.adjoints + start, step.lane, live)


@triton.jit
def row(step: Step, number: tl.tensor) -> Register:
    """The scores under one value, or in relation to one anchor."""
    scores, at = step.scores, number * step.size
    return Register(scores.logs + at, scores.adjoints + at, step.lane, scores.live)


@triton.jit
def column(step: Step, number: tl.tensor, rows: tl.tensor) -> Register:
    """One object's scores under each value, or in relation to each anchor."""
    scores = step.scores
    return Register(scores.logs + number, scores.adjoints + number, step.lane * step.size, step.lane < rows)


@triton.jit
def read(register: Register) -> tl.tensor:
    return tl.load(register.logs + register.places, register.live, ABSENT).to(tl.float64)


@triton.jit
def item(register: Register, place: tl.tensor) -> tl.tensor:
    return tl.load(register.logs + place).to(tl.float64)


@triton.jit
def write(register: Register, values: tl.tensor) -> None:
    tl.store(register.logs + register.places, values, register.live)


@triton.jit
def adjoint(register: Register) -> tl.tensor:
    return tl.load(register.adjoints + register.places, register.live, 0.0)


@triton.jit
def adjoint_at(register: Register, place: tl.tensor) -> tl.tensor:
    return tl.load(register.adjoints + place)


@triton.jit
def add(register: Register, gradient: tl.tensor) -> None:
    """To its adjoints. Programs about one scene share its scores, so this is atomic."""
    tl.atomic_add(register.adjoints + register.places, gradient, register.live, sem="relaxed")


@triton.jit
def add_at(register: Register, place: tl.tensor, gradient: tl.tensor) -> None:
    tl.atomic_add(register.adjoints + place, gradient, sem="relaxed")


@triton.jit
def zeros(step: Step) -> tl.tensor:
    return tl.full(step.lane.shape, 0, tl.float64)


@triton.jit
def lane_of(step: Step, lanes: tl.tensor, number: tl.tensor) -> tl.tensor:
    return tl.sum(tl.where(step.lane == number, lanes, 0), 0)


@triton.jit
def shifted(step: Step, lanes: tl.tensor, first: tl.constexpr) -> tl.tensor:
    """Each lane gets the one before it."""
    return tl.where(step.lane == 0, first, tl.gather(lanes, tl.maximum(step.lane - 1, 0), 0))
