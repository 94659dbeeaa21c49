"""A tape as the tables that the kernels read. They are worked out once, and stay on the device."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine import instructions as ops
from blicket.engine.segments import spread, starts_of
from blicket.engine.tape import Tape

# A program runs with a lane for each entry of its widest register. Each of these lane counts is a kernel to compile.
LANES = (32, 128, 1024)
LARGEST_DIM = 8192
# What an instruction asks to be scored: a concept, all of an attribute's values, a relation between all pairs, or a
# relation to the object of a hard pick.
CONCEPT, VALUES, PAIRS, PICKED = range(KINDS := 4)


class Tables(NamedTuple):
    """Tensors of int64, which the kernels see as pointers. A request is one word to be scored on one scene."""

    # For each instruction, the first five as in `Code`:
    op: Any
    a: Any
    b: Any
    offset: Any
    width: Any
    operand: Any
    """The number that it compares with, or how many values its attribute has, or else its request."""
    source: Any
    """Where its scores start: a row for each value or anchor, with an entry for each object."""
    work: Any
    """Where the table of its partial results starts, past the tape's registers."""
    # For each program:
    start: Any
    scene: Any
    # For each scene:
    object_starts: Any
    pair_starts: Any
    request_starts: Any
    """For each scene and kind of request."""
    # For each request:
    word: Any
    given: Any
    """Where the scores start among those that are given, or -1 for an embedded word."""
    pick: Any
    """The instruction that picks its anchor, or -1."""
    target: Any
    """Where its scores go. The verdicts about words come before all of them."""
    # For each tile of objects:
    tile_scene: Any
    tile_first: Any


class Plan(NamedTuple):
    tables: Tables
    programs: dict[int, Tensor]
    """Those that run with each number of lanes."""
    score_count: int
    register_count: int
    """With the instructions' tables."""


def make_plan(tape: Tape, device: torch.device, soft: bool, tile: int, embedded: tuple[int, int]) -> Plan:
    """`tile` objects are scored at a time. `embedded` counts the concepts and the relations that have embeddings."""
    code, sizes = tape.code, tape.scene_sizes
    kinds = np.full(len(ops.GIVES_SET), -1)
    kinds[ops.FILTER], kinds[ops.RELATE] = CONCEPT, PAIRS if soft else PICKED
    kinds[ops.QUERY] = kinds[ops.READS_ALL_VALUES] = VALUES
    kinds[ops.READS_ALL_PAIRS] = PAIRS

    # Instructions that need the same scores share them.
    scoring = np.flatnonzero(kinds[code.op] >= 0)
    kind, word = kinds[code.op[scoring]], code.word[scoring]
    group = tape.scenes.repeat(np.diff(code.start))[scoring] * KINDS + kind
    subject = np.where(kind == PICKED, scoring, word)
    _, distinct, shared = np.unique(group * (subject.max(initial=0) + 1) + subject, True, True)

    counts = np.ones(len(scoring), np.int64)
    counts[kind == VALUES] = np.diff(code.value_starts)[word[kind == VALUES]]
    rows, places = spread(counts[distinct])
    requests, firsts = distinct[rows], starts_of(counts[distinct])[shared]
    (scenes, asked), words = np.divmod(group[requests], KINDS), word[requests].astype(np.int64)
    values = asked == VALUES
    words[values] = code.values[code.value_starts[words[values]] + places[values]]
    targets = 2 * len(tape.word_questions) + starts_of(sizes[scenes] ** np.where(asked == PAIRS, 2, 1))

    related = asked >= PAIRS
    row = words - np.where(related, embedded[1], embedded[0])
    given = np.where(
        related, row * tape.pair_count + code.pair_starts[scenes], row * tape.object_count + code.object_starts[scenes]
    )
    operand, source = code.word.astype(np.int64), 2 * code.word.astype(np.int64)
    operand[scoring], source[scoring] = np.where(kind == VALUES, counts, firsts), targets[firsts]
    tile_scene, tile_number = spread(-(-sizes // tile))
    size = sizes[tape.scenes].repeat(np.diff(code.start))
    tabled = np.isin(code.op, (ops.FEWER, ops.AS_MANY, ops.RELATE_AT_LEAST))
    work = tape.register_count + starts_of(tabled * (size + 1) * (2 * size + 1))
    tables = Tables(
        *(code.op, code.a, code.b, code.offset, code.width, operand, source, work),
        *(code.start, tape.scenes, code.object_starts, code.pair_starts),
        request_starts=starts_of(np.bincount(group[requests], minlength=KINDS * len(sizes))),
        word=words,
        given=np.where(row < 0, -1, given),
        pick=np.where(asked == PICKED, code.a[scoring[requests]], -1),
        target=targets,
        tile_scene=tile_scene,
        tile_first=tile * tile_number,
    )
    widths = np.searchsorted(LANES, np.maximum.reduceat(code.width, code.start[:-1]))
    programs = {LANES[k]: np.flatnonzero(widths == k) for k in np.unique(widths)}
    sent = send([*tables, *programs.values()], device)
    by_lanes = dict(zip(programs, sent[len(tables) :], strict=True))
    return Plan(Tables(*sent[: len(tables)]), by_lanes, int(targets[-1]), int(work[-1]))


def send(arrays: Sequence[np.ndarray], device: torch.device) -> list[Tensor]:
    """In one transfer. Each starts on a multiple of 16 bytes, or Triton would compile a kernel for each alignment."""
    padding = [np.zeros(len(array) % 2, np.int64) for array in arrays]
    parts = [part for pair in zip(arrays, padding, strict=True) for part in pair]
    whole = torch.from_numpy(np.concatenate(parts, dtype=np.int64)).to(device)
    return [*whole.split([*map(len, parts)])[::2]]
