"""A row: evenly spaced points, to be scored under one concept."""

from typing import Any, NamedTuple

from blicket.engine.cpu.compiling import inlined
from blicket.engine.cpu.lanes import load, store

Pointer = Any


class Row(NamedTuple):
    """Where the numbers lie, or where their gradients go."""

    points: Pointer
    stride: int
    dim: int
    concept: Pointer
    anchor: Pointer
    anchored: bool
    """Whether each point is a factored pair, so that the anchor's part is added to it."""


@inlined
def point(row: Row, i: int, at: int, count: int) -> Any:
    own = load(row.points, i * row.stride + at, count, 0.0)
    return own + load(row.anchor, at, count, 0.0) if row.anchored else own


@inlined
def add(target: Pointer, at: int, count: int, values: Any) -> None:
    store(target, at, count, load(target, at, count, 0.0) + values)
