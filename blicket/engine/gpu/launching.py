"""The kernels behind autograd. A run reads one number back from the device: whether the embeddings were in order."""

import os
import shutil
from functools import cache
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from blicket.engine import orthant
from blicket.engine.compiler import compile_tape
from blicket.engine.gpu import scoring, walking
from blicket.engine.gpu.plan import make_plan, send
from blicket.engine.gpu.scoring import Arrays, Form, Memory
from blicket.engine.instructions import VERSION
from blicket.engine.measures import MEASURES, Measure
from blicket.engine.scorer import check_first_order
from blicket.engine.tape import Tape, once
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.grammar.programs import SCENE

WARP = 32
NUMBERS_A_WARP = 256  # of a tile
MOST_WARPS, LARGEST_TILE = 8, 8
MOST_COPIES, MOST_COPIED_NUMBERS = 128, 2**22  # of the words' gradients

_names = {measure: name for name, measure in MEASURES.items()}


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    with torch.cuda.device_of(world.concepts):  # Triton launches on the current device
        if world.needs_gradients:
            answers: Tensor = _Differentiable.apply(tape, world.measure, soft, *world.tensors, world.verdicts)
            return answers
        return _Kernels(tape, world, soft).forward().registers[: tape.register_count].to(world.concepts.dtype)


def choose(tape: Tape, registers: Tensor) -> np.ndarray:
    """The place of each program's answer."""
    ends, starts = once(tape, _send_endings, registers.device)
    choices = registers.new_empty(len(tape), dtype=torch.int32)
    with torch.cuda.device_of(registers):
        grid = (triton.cdiv(len(tape), walking.PROGRAMS_AT_ONCE.value),)
        walking.choose[grid](ends, starts, registers.detach(), choices, len(tape), VERSION)
    return choices.numpy(force=True)


def try_out(device: torch.device) -> None:
    """Raises if the kernels cannot run there."""
    if torch.cuda.get_device_capability(device) < (8, 0):
        raise RuntimeError("it needs an Ampere GPU or a later one.")
    # Triton builds a launcher for each kind of kernel, so one that it has cached proves nothing.
    if not any(map(shutil.which, [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"])):
        raise RuntimeError("it needs a C compiler. Install gcc, or name one in CC.")
    choose(compile_tape([SCENE], Words([], {}, []), [1]), torch.zeros(1, dtype=torch.float32, device=device))


def _send_endings(tape: Tape, device: torch.device) -> list[Tensor]:
    return send([tape.endings[0], tape.answer_starts], device)


@cache
def _quadrature(device: torch.device) -> Tensor:
    return torch.from_numpy(np.concatenate([orthant.NODES, orthant.WEIGHTS])).to(device)


@cache
def _form(measure: str = "", pairs: str = "", dim: int = 1, width: int = 1) -> Form:
    span = triton.next_power_of_2(dim)
    tile = min(max(NUMBERS_A_WARP // span, 1), LARGEST_TILE) if measure else WARP
    return Form(*map(tl.constexpr, (measure, pairs, dim, width, span, tile)))


def form_of(world: World) -> Form:
    if not len(world.objects):
        return _form()
    pairs = "factored" if world.factored else "dense" if len(world.pairs) else ""
    return _form(_names[type(world.measure)], pairs, world.objects.shape[1], world.concepts.shape[1])


class _Kernels:
    """Both passes over one tape and one world."""

    def __init__(self, tape: Tape, world: World, soft: bool) -> None:
        self.tape, self.world, self.soft, self.form = tape, world, soft, form_of(world)
        self.arrays = Arrays(*(tensor.detach().contiguous() for tensor in world.tensors))
        self.words, self.like = (len(world.concepts), len(world.relations)), self.arrays.concepts
        self.plan = once(tape, make_plan, self.like.device, soft, self.form.tile.value, self.words)
        self.tiles = len(self.plan.tables.tile_scene)
        self.warps = min(max(self.form.span.value // NUMBERS_A_WARP, 1), MOST_WARPS)

    def forward(self) -> Memory:
        tables, like, verdicts = self.plan.tables, self.like, self.world.verdicts
        registers = like.new_empty(self.plan.register_count, dtype=torch.float64)
        scores, picks = like.new_empty(self.plan.score_count), like.new_empty(len(tables.op), dtype=torch.int32)
        memory = Memory(registers, scores, picks, registers, registers, _quadrature(like.device))  # no adjoints yet
        if verdicts is not None:
            scores[: verdicts.numel()] = verdicts.detach().flatten()
        wild = like.new_zeros((), dtype=torch.int32)
        scoring.score[(self.tiles,)](
            tables, self.arrays, memory, wild, *self.words, self.form, VERSION, num_warps=self.warps
        )
        if not len(self.arrays.objects) or wild.item():  # with no objects, the kernel looked at nothing
            self.world.check_numbers()
        self._walk(memory, back=False)  # which goes on while the caller prepares a loss
        return memory

    def backward(self, registers: Tensor, scores: Tensor, picks: Tensor, adjoint: Tensor) -> list[Tensor | None]:
        """The gradients of the world's tensors, and of its verdicts."""
        adjoints, score_adjoints = torch.zeros_like(registers), torch.zeros_like(scores, dtype=torch.float64)
        adjoints[: len(adjoint)] = adjoint
        memory = Memory(registers, scores, picks, adjoints, score_adjoints, _quadrature(registers.device))
        self._walk(memory, back=True)

        objects, pairs, concepts, relations, *given = self.arrays
        copies = max(min(self.tiles, MOST_COPIES, MOST_COPIED_NUMBERS // (concepts.numel() + relations.numel() + 1)), 1)
        words = (each.new_zeros(copies, *each.shape) for each in (concepts, relations))
        to = Arrays(torch.empty_like(objects), torch.zeros_like(pairs), *words, *map(torch.zeros_like, given))
        scoring.score_backward[(self.tiles,)](
            self.plan.tables, self.arrays, to, memory, copies, *self.words, self.form, VERSION, num_warps=self.warps
        )
        verdicts = self.world.verdicts
        to_verdicts = None if verdicts is None else score_adjoints[: verdicts.numel()].view_as(verdicts).to(verdicts)
        return [*to._replace(concepts=to.concepts.sum(0), relations=to.relations.sum(0)), to_verdicts]

    def _walk(self, memory: Memory, back: bool) -> None:
        scores_on_the_way = not (self.soft or back)
        form, least_warps = (self.form, self.warps) if scores_on_the_way else (_form(), 1)
        for lanes, programs in self.plan.programs.items():
            walking.walk[(len(programs),)](
                *(self.plan.tables, self.arrays, memory, programs, form, lanes),
                *(self.soft, not self.tape.falcon_only, back, VERSION),
                num_warps=min(max(lanes // WARP, least_warps), MOST_WARPS),
            )


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tape: Tape, measure: Measure, soft: bool, *tensors: Tensor) -> Tensor:
        world = World(measure, *tensors)
        memory = _Kernels(tape, world, soft).forward()
        context.tape, context.measure, context.soft = tape, measure, soft
        context.save_for_backward(memory.registers, memory.scores, memory.picks, *tensors)
        answers: Tensor = memory.registers[: tape.answer_starts[-1]].to(world.concepts.dtype, copy=True)
        return answers

    @staticmethod
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        check_first_order()
        registers, scores, picks, *tensors = context.saved_tensors
        kernels = _Kernels(context.tape, World(context.measure, *tensors), context.soft)
        with torch.cuda.device_of(registers):
            return None, None, None, *kernels.backward(registers, scores, picks, adjoint)
