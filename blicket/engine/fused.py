"""The fused back end on a CPU: the kernels of cpu/, behind autograd."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.engine.cpu import backward, balance, forward
from blicket.engine.cpu.lanes import WIDTH
from blicket.engine.cpu.memo import Arrays, Memo
from blicket.engine.cpu.scoring import NUMBERS, UNSCORED
from blicket.engine.cpu.threads import as_they_come, in_fixed_shares
from blicket.engine.measures import Measure
from blicket.engine.scorer import check_first_order
from blicket.engine.tape import Tape
from blicket.engine.world import World


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    if world.needs_gradients:
        answers: Tensor = _Differentiable.apply(tape, world.measure, soft, *world.tensors)
        return answers
    return _Kernels(tape, world, soft).registers()


def score_all(measure: Measure, objects: Tensor, concepts: Tensor) -> Tensor:
    points = _array(objects)
    scores = np.full((len(concepts), len(objects)), UNSCORED, points.dtype)
    forward.score_all(NUMBERS[type(measure)], points, _array(concepts), scores)
    return torch.from_numpy(scores.T)


def _array(tensor: Tensor) -> np.ndarray:
    return np.ascontiguousarray(tensor.numpy(force=True))


class _Kernels:
    """Both passes over one tape and one world."""

    def __init__(self, tape: Tape, world: World, soft: bool) -> None:
        self.tape, self.world, self.soft = tape, world, soft
        objects, pairs, *others = map(_array, world.tensors)
        self.arrays = Arrays(objects, pairs.reshape(-1, objects.shape[1]), *others)

    def registers(self) -> Tensor:
        code, registers = self.tape.code, np.empty(self.tape.register_count, self.arrays.objects.dtype)

        def task(cursor: np.ndarray, portion: int) -> bool:
            return bool(forward.forward(code, self.arrays, self._memo(False), self.soft, registers, cursor, portion))

        if not all(as_they_come(self.tape, task)):
            self.world.check_numbers()
        return torch.from_numpy(registers)

    def gradients(self, registers: np.ndarray, adjoint: Tensor) -> Arrays:
        adjoints = np.zeros_like(registers)
        adjoints[: len(adjoint)] = adjoint.numpy(force=True)
        objects, pairs, concepts, relations, *given = self.arrays
        shared = Arrays(np.empty_like(objects), np.empty_like(pairs), concepts, relations, *map(np.zeros_like, given))

        def task(first: int, last: int) -> Arrays:
            to = shared._replace(concepts=np.zeros_like(concepts), relations=np.zeros_like(relations))
            backward.backward(
                self.tape.code, self.arrays, self._memo(True), self.soft, registers, adjoints, to, first, last
            )
            return to

        whole, *others = in_fixed_shares(self.tape, task)
        for part in others:
            whole.concepts[...] += part.concepts
            whole.relations[...] += part.relations
        return whole

    def _memo(self, back: bool) -> Memo:
        """Room for the worst case. Pages that are never touched cost nothing."""
        tape, words, dtype = self.tape, self.tape.words, self.arrays.objects.dtype
        size, concepts = tape.largest_scene, len(words.concepts)
        rows = concepts + len(tape.relations_used) * size
        return Memo(
            NUMBERS[type(self.world.measure)],
            self.world.factored,
            slots=np.empty(concepts + len(words.relations) * size, np.int64),
            rows=np.empty((rows, 2), np.int64),
            row_count=np.empty(2 * WIDTH, np.int64)[WIDTH:],  # padded, or two threads' counts would share a cache line
            scores=np.empty(rows * (size + WIDTH), dtype),
            adjoints=np.empty(rows * (size + WIDTH), dtype),
            scratch=np.empty((2, size + WIDTH * (len(words.values) + 1))),
            balances=np.empty(balance.room(size, back)),
        )


class _Differentiable(torch.autograd.Function):
    """The context keeps arrays as saved tensors alone, since only those are freed after the backward pass."""

    @staticmethod
    def forward(context: Any, tape: Tape, measure: Measure, soft: bool, *tensors: Tensor) -> Tensor:
        registers = _Kernels(tape, World(measure, *tensors), soft).registers()
        context.tape, context.measure, context.soft = tape, measure, soft
        context.save_for_backward(registers, *tensors)
        return registers[: tape.answer_starts[-1]].clone()

    @staticmethod
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        check_first_order()
        registers, *tensors = context.saved_tensors
        kernels = _Kernels(context.tape, World(context.measure, *tensors), context.soft)
        gradients = zip(kernels.gradients(registers.numpy(), adjoint), tensors, strict=True)
        return None, None, None, *(torch.from_numpy(gradient.reshape(tensor.shape)) for gradient, tensor in gradients)
