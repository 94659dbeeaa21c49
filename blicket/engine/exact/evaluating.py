"""Evaluating a circuit in many scenes, and finding which outcomes are possible in any of them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate, pairwise
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.common.devices import in_double
from blicket.engine import backends
from blicket.engine.circuits import CONSTANTS, Circuit
from blicket.engine.exact.weights import Weight
from blicket.engine.scorer import check_first_order
from blicket.engine.segments import spread
from blicket.engine.world import ALMOST_NEVER, IMPOSSIBLE, LEAST_CHANCE

MOST_SLOTS = 2**25  # in all the scenes that run at once, in torch or on a GPU
MOST_PRODUCTS = 2**22
DTYPES = {torch.float32: np.float32, torch.float64: np.float64}

Pullback = Callable[[np.ndarray], list[Tensor]]


@cache
def _kernels() -> ModuleType:
    """Imported on first use, since numba takes a while to load."""
    from blicket.engine.cpu import circuits

    return circuits


def patterns_of(weight: Weight, scenes: int) -> np.ndarray:
    """[scenes, variables, listed + 1]: whether each outcome has a chance."""
    return _possible(weight, scenes).numpy(force=True)


def survey(weight: Weight, scenes: int) -> tuple[np.ndarray, bool]:
    """[variables, listed + 1]: whether some scene gives that outcome a chance. Then whether any is neither 0 nor 1."""
    tensor, listed, slack = weight
    if tensor.is_cpu:
        pattern = np.empty((tensor.numel() // (scenes * listed or 1), listed + 1), bool)
        return pattern, _kernels().survey(_array(tensor, scenes), float(slack), pattern)
    is_uncertain = ((tensor > 0) & (tensor < 1)).any()
    flags = torch.cat([_possible(weight, scenes).any(0).flatten(), is_uncertain[None]]).numpy(force=True)
    return flags[:-1].reshape(-1, listed + 1), bool(flags[-1])


def _possible(weight: Weight, scenes: int) -> Tensor:
    tensor, listed, slack = weight
    chances = tensor.detach().reshape(scenes, tensor.numel() // (scenes * listed or 1), listed)
    return torch.cat([chances > 0, 1 - chances.sum(2, keepdim=True) > slack], 2)


def first_unfit(chances: Tensor, listed: int, slack: float) -> int:
    """The first row with a number outside 0 to 1, or -1. With `slack`, each must add up to 1 within that, or to 0."""
    if chances.is_cpu:
        place: int = _kernels().first_unfit(_array(chances, chances.numel() // listed), float(slack))
        return place
    rows = chances.detach().reshape(-1, listed)
    unfit = ~((rows - 0.5).abs() < 0.5 + 1e-6).all(1)
    if slack:
        unfit |= (rows.sum(1) != 0) & ((rows.sum(1) - 1).abs() > slack)
    return next(iter(unfit.nonzero().flatten()[:1].tolist()), -1)


class Evaluation:
    """Probabilities [scenes, outputs], in double precision, with the circuit that gave them if there is one."""

    def __init__(self, chances: Tensor, circuit: Circuit | None = None, weights: Sequence[Tensor] = ()) -> None:
        self._chances, self.circuit, self.weights = chances, circuit, weights

    @property
    def chances(self) -> Tensor:
        return self._chances

    def at(self, places: list[int]) -> Tensor:
        """[scenes, 1]: one output of each scene, or 0 for the place -1."""
        index = torch.from_numpy(np.array(places)[:, None]).to(self.chances.device)
        return self.chances.gather(1, index.clamp(min=0)) * (index >= 0)

    def loss(self, places: list[int], count: int, like: Tensor) -> Tensor:
        """Minus the sum of the logarithms of `at(places)`, over `count`."""
        chances = self.at(places)[:, 0]
        log_p = torch.threshold(chances, LEAST_CHANCE, math.exp(ALMOST_NEVER)).log()
        if self.circuit and len(
            rows := np.flatnonzero((chances <= LEAST_CHANCE).numpy(force=True) & (np.array(places) >= 0))
        ):
            rare = self._logarithms(self.circuit, rows, np.array(places)[rows]).to(log_p)
            log_p = log_p.index_copy(
                0, torch.from_numpy(rows).to(log_p.device), rare.where(rare > IMPOSSIBLE, ALMOST_NEVER)
            )
        return (log_p.sum() / -count).to(like)

    def _logarithms(self, circuit: Circuit, rows: np.ndarray, places: np.ndarray) -> Tensor:
        from blicket.engine.cpu.log_circuits import logarithms  # which few runs need

        scenes, index = len(self.chances), torch.from_numpy(rows)
        weights = torch.cat([own.reshape(scenes, own.numel() // scenes)[index].cpu() for own in self.weights], 1)
        logs, slopes = logarithms(circuit, weights.double().numpy(force=True), places)
        slopes = slopes.clip(-(largest := torch.finfo(weights.dtype).max), largest)
        return _Linked.apply(logs, lambda adjoints: [torch.from_numpy(adjoints[:, None] * slopes)], weights)


def evaluate(circuit: Circuit, weights: Sequence[Tensor], scenes: int, like: Tensor, backend: str) -> Evaluation:
    """Each scene's weights are its part of each tensor, end to end."""
    weights, fuse = weights or [like.flatten()[:0]], backend in ("auto", "fused")
    if fuse and like.is_cpu and not backends.has_triton(like.device):
        return _OnCpu(circuit, weights, scenes)
    passes: Any = _Layers
    if fuse and backends.has_triton(like.device):
        from blicket.engine.gpu.circuits import Passes

        passes = Passes
    joined = torch.cat([in_double(own).reshape(scenes, own.numel() // scenes) for own in weights], 1)
    if (key := (passes, joined.device)) not in circuit.on_devices:
        circuit.on_devices[key] = passes(circuit, joined.device)
    parts = joined.split(MOST_SLOTS // circuit.slots + 1)
    return Evaluation(torch.cat([_InSlots.apply(circuit.on_devices[key], part) for part in parts]), circuit, weights)


def _array(tensor: Tensor, rows: int) -> np.ndarray:
    array = (tensor.detach() if tensor.requires_grad else tensor).numpy()
    return array.ravel().reshape(rows, array.size // (rows or 1))


class _OnCpu(Evaluation):
    """A step of autograd costs as much as a small circuit, so the loss is one step, and `chances` is made if read."""

    circuit: Circuit

    def __init__(self, circuit: Circuit, weights: Sequence[Tensor], scenes: int) -> None:
        arrays, self.circuit, self.weights = [_array(own, scenes) for own in weights], circuit, weights
        self._joined, self._ends = np.concatenate(arrays, 1), [0, *accumulate(own.shape[1] for own in arrays)]
        self._outputs, self._slots = _kernels().forward(circuit, self._joined)
        self._wanted = [k for k, own in enumerate(weights) if own.requires_grad] if torch.is_grad_enabled() else []

    @cached_property
    def chances(self) -> Tensor:
        with torch.inference_mode(False), torch.enable_grad():
            return self._linked(self._outputs, 1)

    def loss(self, places: list[int], count: int, like: Tensor) -> Tensor:
        slopes = np.zeros(self._outputs.shape)
        if math.isnan(loss := _kernels().loss(self._outputs, np.array(places), count, slopes)):
            return super().loss(places, count, like)
        return self._linked(np.array(loss, DTYPES[like.dtype]), slopes)

    def _linked(self, array: np.ndarray, slopes: Any) -> Tensor:
        """The outputs' adjoints are the array's, times `slopes`."""
        circuit, joined, slots, ends = self.circuit, self._joined, self._slots, self._ends  # no circle through `self`
        parts = [(ends[k], ends[k + 1], self.weights[k].shape) for k in self._wanted]

        def pullback(adjoint: np.ndarray) -> list[Tensor]:
            whole = _kernels().backward(circuit, joined, np.ascontiguousarray(adjoint * slopes), slots)
            return [torch.from_numpy(whole[:, start:end].reshape(shape)) for start, end, shape in parts]

        return _Linked.apply(array, pullback, *(self.weights[k] for k in self._wanted))


class _Linked(torch.autograd.Function):
    """Gives an array that was computed from some tensors its place in their graph."""

    @staticmethod
    def forward(context: Any, array: np.ndarray, pullback: Pullback, *_: Tensor) -> Tensor:
        context.pullback = pullback
        return torch.from_numpy(array)

    @staticmethod
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        check_first_order()
        return None, None, *context.pullback(adjoint.numpy())


class _InSlots(torch.autograd.Function):
    """With passes that fill in a tensor of slots, [scenes, slots]."""

    @staticmethod
    def forward(context: Any, passes: Any, weights: Tensor) -> Tensor:
        context.passes = passes
        context.save_for_backward(weights)
        return _filled(passes, weights)[:, passes.outputs].clamp(0, 1)

    @staticmethod
    def backward(context: Any, adjoint: Tensor) -> tuple[Tensor | None, ...]:
        check_first_order()
        passes, (weights,) = context.passes, context.saved_tensors
        slots = _filled(passes, weights)
        adjoints = torch.zeros_like(slots).index_add_(1, passes.outputs, adjoint)
        passes.backward(slots, adjoints)
        to_inputs = adjoints[:, CONSTANTS : CONSTANTS + len(passes.inputs)]
        return None, torch.zeros_like(weights).index_copy_(1, passes.inputs, to_inputs)


def _filled(passes: Any, weights: Tensor) -> Tensor:
    slots = weights.new_zeros(len(weights), passes.slots)
    slots[:, 1], slots[:, 2] = 1, -1
    slots[:, CONSTANTS : CONSTANTS + len(passes.inputs)] = weights[:, passes.inputs]
    passes.forward(slots)
    return slots


class _Layers:
    """Both passes in torch, a layer at a time."""

    def __init__(self, circuit: Circuit, device: torch.device) -> None:
        wiring, self.slots, self._first_node, self._device = circuit.wiring, circuit.slots, circuit.first_node, device
        self.inputs, self.outputs = self._sent(wiring.inputs, wiring.outputs)
        self._wiring, self._nodes = wiring, spread(np.diff(wiring.starts))[0]
        self._before, self._kept = (
            np.append(0, wiring.count.cumsum(dtype=np.int64)),
            dict[tuple[int, int], list[Tensor]](),
        )

    def forward(self, slots: Tensor) -> None:
        for runs in self._parts(len(slots)):
            nodes, left, right = self._products(*runs)
            slots.index_add_(1, nodes, slots[:, left] * slots[:, right])

    def backward(self, slots: Tensor, adjoints: Tensor) -> None:
        for runs in reversed([*self._parts(len(slots))]):
            nodes, left, right = self._products(*runs)
            own = adjoints[:, nodes]
            adjoints.index_add_(1, left, own * slots[:, right]).index_add_(1, right, own * slots[:, left])

    def _parts(self, scenes: int) -> Iterator[tuple[int, int]]:
        """Ranges of runs within one layer, with few enough products to hold at once."""
        room = MOST_PRODUCTS // scenes + 1
        cuts = self._before.searchsorted(np.arange(room, self._before[-1], room))
        return pairwise(np.union1d(self._wiring.starts[self._wiring.layers], cuts).tolist())

    def _products(self, first: int, last: int) -> list[Tensor]:
        if (found := self._kept.get((first, last))) is None:
            rows, steps = spread(self._wiring.count[first:last])
            runs, wiring = first + rows, self._wiring
            found = self._sent(
                self._first_node + self._nodes[runs], wiring.left[runs] + steps, wiring.right[runs] - steps
            )
            if self._before[-1] < MOST_PRODUCTS // 64:
                self._kept[first, last] = found
        return found

    def _sent(self, *arrays: np.ndarray) -> list[Tensor]:
        return [torch.from_numpy(array.astype(np.int64)).to(self._device) for array in arrays]
