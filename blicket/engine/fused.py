"""The fused back end: compiled kernels for the box measure and for given scores, in float32 on the CPU."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from blicket.engine import batched, kernels
from blicket.engine.tape import Tape
from blicket.engine.world import Embeddings, Scores, World


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    """All the registers."""
    tensors = world if isinstance(world, Scores) else world[1:]
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        registers: Tensor = _Differentiable.apply(tape, world, soft, *tensors)
        return registers
    return _forward(tape, world, soft)


def score_boxes(objects: Tensor, boxes: Tensor) -> Tensor:
    """[objects, dim] against [boxes, 2 * dim]: log probabilities [objects, boxes], with no gradient."""
    scores = np.empty((len(objects), len(boxes)), np.float32)
    kernels.score_boxes(_array(objects), _array(boxes), scores)
    return torch.from_numpy(scores)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


def _forward(tape: Tape, world: World, soft: bool) -> Tensor:
    if isinstance(world, Scores):
        objects, pairs = np.empty((0, 0), np.float32), np.empty((0, 2, 0), np.float32)
    else:
        objects, pairs = _array(world.objects), _array(world.pairs)
    concepts, relations = _array(world.concepts), _array(world.relations)
    registers = np.empty(tape.register_count, np.float32)
    row = np.empty(tape.code.width.max(initial=0))
    kernels.forward(tape.code, isinstance(world, Scores), objects, pairs, concepts, relations, soft, registers, row)
    return torch.from_numpy(registers)


class _Differentiable(torch.autograd.Function):
    """The kernels run forward only. A gradient, if one is asked for, comes from the torch back end."""

    @staticmethod
    def forward(context: Any, tape: Tape, world: World, soft: bool, *tensors: Tensor) -> Tensor:
        context.call = tape, world, soft
        context.save_for_backward(*tensors)
        return _forward(tape, world, soft)

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        tape, world, soft = context.call
        tensors = [tensor.detach().requires_grad_() for tensor in context.saved_tensors]
        world = Scores(*tensors) if isinstance(world, Scores) else Embeddings(world.measure, *tensors)
        with torch.enable_grad():
            registers = batched.run(tape, world, soft)
        return None, None, None, *torch.autograd.grad(registers, tensors, gradient, allow_unused=True)
