"""The fused back end on a CPU: the kernels of cpu/, behind autograd."""

from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.engine.cpu import backward, forward, rare
from blicket.engine.cpu.scoring import NUMBERS, UNSCORED
from blicket.engine.cpu.threads import as_they_come, in_fixed_shares
from blicket.engine.measures import Measure
from blicket.engine.scorer import check_first_order
from blicket.engine.tape import Tape, once
from blicket.engine.world import World

Array = np.ndarray


def run(tape: Tape, world: World, soft: bool) -> Tensor:
    if world.needs_gradients:
        answers: Tensor = _Differentiable.apply(tape, world.measure, soft, *world[1:])
        return answers
    return torch.from_numpy(_registers(tape, world, soft))


def score_all(measure: Measure, objects: Tensor, concepts: Tensor) -> Tensor:
    points, words = (tensor.contiguous().numpy(force=True) for tensor in (objects, concepts))
    scores = np.full((len(concepts), len(objects)), UNSCORED, points.dtype)
    forward.score_all(NUMBERS[type(measure)], points, words, scores)
    return torch.from_numpy(scores.T)


def _arrays(world: World) -> tuple[Array, ...]:
    """The kernels' `Arrays`."""
    arrays = [tensor.contiguous().numpy(force=True) for tensor in world.tensors]
    arrays[1] = arrays[1].reshape(-1, arrays[0].shape[1])
    return tuple(arrays)


def _settings(tape: Tape, world: World, dtype: np.dtype, soft: bool, back: bool) -> tuple[Any, ...]:
    """The kernels' `Settings`."""
    rarities = (0, 0) if tape.falcon_only else (rare.kernel(dtype, back).address, once(tape, rare.room, back))
    return NUMBERS[type(world.measure)], world.factored, soft, tape.largest_scene, len(tape.relations_used), *rarities


def _registers(tape: Tape, world: World, soft: bool) -> Array:
    arrays = _arrays(world)
    registers = np.empty(tape.register_count, arrays[0].dtype)
    if world.verdicts is not None:
        entries, sources = tape.verdict_places
        registers[entries] = world.verdicts.numpy(force=True).take(sources)
    settings = _settings(tape, world, registers.dtype, soft, False)
    if not all(as_they_come(tape, forward.forward, tuple(tape.code), arrays, settings, registers)):
        world.check_numbers()
    return registers


def _gradients(tape: Tape, world: World, soft: bool, registers: Array, adjoint: Tensor) -> list[Array]:
    """Those of the world's tensors, and then of its verdicts if it has any."""
    adjoints = np.zeros(len(registers), registers.dtype)
    adjoints[: len(adjoint)] = adjoint.numpy(force=True)
    objects, pairs, concepts, relations, *given = arrays = _arrays(world)
    inputs = tuple(tape.code), arrays, _settings(tape, world, registers.dtype, soft, True), registers, adjoints
    to_scenes, to_given = (np.empty_like(objects), np.empty_like(pairs)), [*map(_zeros, given)]

    def task(first: int, last: int) -> tuple[Array, Array]:
        to_words = _zeros(concepts), _zeros(relations)
        backward.backward(*inputs, (*to_scenes, *to_words, *to_given), first, last)
        return to_words

    (to_concepts, to_relations), *others = in_fixed_shares(tape, task)
    for part in others:
        to_concepts += part[0]
        to_relations += part[1]
    gradients = [to_scenes[0], to_scenes[1].reshape(world.pairs.shape), to_concepts, to_relations, *to_given]
    if world.verdicts is not None:
        entries, sources = tape.verdict_places
        gradients.append(np.zeros(world.verdicts.shape, registers.dtype))
        np.add.at(gradients[-1].ravel(), sources, adjoints[entries])
    return gradients


def _zeros(like: Array) -> Array:
    return np.zeros(like.shape, like.dtype)  # unlike zeros_like, it touches no page


class _Differentiable(torch.autograd.Function):
    """The context keeps arrays as saved tensors alone, since only those are freed after the backward pass."""

    @staticmethod
    def forward(context: Any, tape: Tape, measure: Measure, soft: bool, *tensors: Tensor) -> Tensor:
        world = World(measure, *tensors)
        registers = _registers(tape, world, soft)
        context.tape, context.measure, context.soft = tape, measure, soft
        context.save_for_backward(torch.from_numpy(registers), *tensors)
        return torch.from_numpy(registers[: tape.answer_starts[-1]].copy())

    @staticmethod
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        check_first_order()
        registers, *tensors = context.saved_tensors
        gradients = _gradients(context.tape, World(context.measure, *tensors), context.soft, registers.numpy(), adjoint)
        wanted = zip_longest(context.needs_input_grad[3:], gradients)
        return None, None, None, *(torch.from_numpy(gradient) if needed else None for needed, gradient in wanted)
