"""The fused back end on a CPU: the kernels of cpu/, behind autograd."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from blicket.engine.cpu import backward, forward
from blicket.engine.cpu.lanes import WIDTH
from blicket.engine.cpu.memo import Arrays, Memo
from blicket.engine.cpu.scoring import NUMBERS, UNSCORED
from blicket.engine.cpu.threads import as_they_come, in_fixed_shares
from blicket.engine.measures import Measure
from blicket.engine.tape import Tape
from blicket.engine.world import World


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in world.tensors):
        answers: Tensor = _Differentiable.apply(tape, world, soft, *world.tensors)
        return answers
    return torch.from_numpy(_Run(tape, world, soft).registers)


def score_all(measure: Measure, objects: Tensor, concepts: Tensor) -> Tensor:
    points = _array(objects)
    scores = np.full((len(concepts), len(objects)), UNSCORED, points.dtype)
    forward.score_all(NUMBERS[type(measure)], points, _array(concepts), scores)
    return torch.from_numpy(scores.T)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


class _Run:
    """One forward pass, and what its backward pass needs."""

    def __init__(self, tape: Tape, world: World, soft: bool) -> None:
        self.tape, self.soft, self.measure, self.factored = tape, soft, NUMBERS[type(world.measure)], world.factored
        objects, pairs, *others = map(_array, world.tensors)
        self.arrays = Arrays(objects, pairs.reshape(-1, objects.shape[1]), *others)
        self.registers = np.empty(tape.register_count, objects.dtype)
        if not all(as_they_come(tape, self._forward)):
            world.check_numbers()

    def _forward(self, cursor: np.ndarray, portion: int) -> bool:
        code, memo = self.tape.code, self._memo()
        return bool(forward.forward(code, self.arrays, memo, self.soft, self.registers, cursor, portion))

    def gradients(self, adjoint: Tensor) -> Arrays:
        adjoints = np.zeros_like(self.registers)
        adjoints[: len(adjoint)] = adjoint.numpy(force=True)
        objects, pairs, concepts, relations, *given = self.arrays
        shared = Arrays(np.empty_like(objects), np.empty_like(pairs), concepts, relations, *map(np.zeros_like, given))

        def task(first: int, last: int) -> Arrays:
            to = shared._replace(concepts=np.zeros_like(concepts), relations=np.zeros_like(relations))
            backward.backward(
                self.tape.code, self.arrays, self._memo(), self.soft, self.registers, adjoints, to, first, last
            )
            return to

        whole, *others = in_fixed_shares(self.tape, task)
        for part in others:
            whole.concepts[...] += part.concepts
            whole.relations[...] += part.relations
        return whole

    def _memo(self) -> Memo:
        """Room for the worst case. Pages that are never touched cost nothing."""
        tape, words, dtype = self.tape, self.tape.words, self.registers.dtype
        size, concepts = tape.largest_scene, len(words.concepts)
        rows = concepts + len(tape.relations_used) * size
        return Memo(
            self.measure,
            self.factored,
            slots=np.empty(concepts + len(words.relations) * size, np.int64),
            rows=np.empty((rows, 2), np.int64),
            row_count=np.empty(1, np.int64),
            scores=np.empty(rows * (size + WIDTH), dtype),
            adjoints=np.empty(rows * (size + WIDTH), dtype),
            scratch=np.empty((2, size + WIDTH * (len(words.values) + 1))),
        )


class _Differentiable(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tape: Tape, world: World, soft: bool, *tensors: Tensor) -> Tensor:
        context.run = _Run(tape, world, soft)
        context.save_for_backward(*tensors)
        return torch.from_numpy(context.run.registers[: tape.answer_starts[-1]])

    @staticmethod
    @once_differentiable
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        tensors = context.saved_tensors  # raises if one has changed in place since
        gradients = zip(context.run.gradients(adjoint), tensors, strict=True)
        return None, None, None, *(torch.from_numpy(gradient.reshape(tensor.shape)) for gradient, tensor in gradients)
