"""Choosing a back end."""

from collections.abc import Callable
from importlib import import_module

import torch
from torch import Tensor

from blicket.engine.measures import Box, Measure
from blicket.engine.tape import Tape
from blicket.engine.world import Scores, World
from blicket.errors import BlicketError

# Imported on first use, since numba takes a while to load.
MODULES = {"reference": "reference", "torch": "batched", "fused": "fused"}


def check_backend(backend: str) -> None:
    if backend != "auto" and backend not in MODULES:
        raise BlicketError(f"There is no back end {backend!r}. There are: auto, {', '.join(MODULES)}.")


def run(tape: Tape, world: World, backend: str = "auto", soft: bool = False) -> Tensor:
    """The tape's registers; from the reference interpreter, only the answers with which they begin."""
    fusable = _fusable(None if isinstance(world, Scores) else world.measure, world.concepts)
    if backend == "auto":
        backend = "fused" if fusable and not (soft and torch.is_grad_enabled()) else "torch"
    elif backend == "fused" and not fusable:
        raise BlicketError('The fused back end runs the box measure in float32 on a CPU. Use backend="auto".')
    runner: Callable[[Tape, World, bool], Tensor] = import_module(f"blicket.engine.{MODULES[backend]}").run
    with torch.autocast(world.concepts.device.type, enabled=False):
        return runner(tape, world, soft)


@torch.no_grad()
def score_all(measure: Measure, objects: Tensor, concepts: Tensor) -> Tensor:
    """[objects, dim] against [concepts, width]: log probabilities [objects, concepts]."""
    if _fusable(measure, concepts):
        from blicket.engine.fused import score_boxes

        return score_boxes(objects, concepts)
    rows = max(1, 2**22 // max(1, concepts.numel()))
    return torch.cat([measure.score(part[:, None], concepts) for part in objects.split(rows)])


def _fusable(measure: Measure | None, concepts: Tensor) -> bool:
    # A subclass of Box may score differently.
    return (measure is None or type(measure) is Box) and concepts.is_cpu and concepts.dtype == torch.float32
