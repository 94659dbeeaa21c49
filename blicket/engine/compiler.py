"""The compiler: a batch of programs becomes a tape.

Each step is lowered once for a vocabulary, to a template. One kernel (`cpu/lowering.py`) joins a batch's templates and
merges their equal parts.
"""

import operator
from collections.abc import Iterable, Sequence
from functools import cache
from types import ModuleType
from typing import NamedTuple

import numpy as np

from blicket.engine import instructions as ops
from blicket.engine.lowering import check, joined_templates
from blicket.engine.scene_input import check_size
from blicket.engine.segments import starts_of
from blicket.engine.tape import Code, Tape
from blicket.engine.words import Words
from blicket.errors import BlicketError
from blicket.grammar.programs import Program


def compile_tape(
    programs: Sequence[Program],
    words: Words,
    sizes: Sequence[int],
    scenes: Sequence[int] | None = None,
    keep_sets: bool = False,
) -> Tape:
    """`sizes` counts each scene's objects. Program i is about scene `scenes[i]`, by default scene i.

    A program that gives a set answers with the object that it picks from it, or with `keep_sets`, with the set itself.
    """
    if not isinstance(programs, Iterable):
        raise BlicketError(f"`programs` must be a list of programs, not {type(programs).__name__}.")
    programs = tuple(programs)
    scene_sizes, largest_scene = _whole_numbers(sizes, "sizes")
    check_size(largest_scene)
    if scenes is None:
        order_starts = np.arange(len(scene_sizes) + 1)
        scene = order = order_starts[:-1]
    else:
        scene, last_scene = _whole_numbers(scenes, "scenes")
        if len(scene) and last_scene >= len(scene_sizes):
            raise BlicketError(f"A program is about scene {last_scene}, but there are {len(scene_sizes)} sizes.")
        order, order_starts = scene.argsort(kind="stable"), starts_of(np.bincount(scene, minlength=len(scene_sizes)))
    if len(scene) != len(programs):
        raise BlicketError(
            f"There are {len(programs)} programs, but {len(scene)} {'sizes' if scenes is None else 'scenes'}."
        )

    program_sizes = scene_sizes if scenes is None else scene_sizes[scene]
    places = _Places(scene_sizes, largest_scene, scene, order, order_starts)
    return _compiled(programs, words, program_sizes, places, keep_sets)


def repeat_tape(program: Program, words: Words, sizes: np.ndarray, keep_sets: bool = False) -> Tape:
    """The tape of one program on each of many scenes, for the price of compiling it once."""
    sizes, scenes = sizes.astype(np.int64), np.arange(len(sizes) + 1)
    places = _Places(sizes, int(sizes.max(initial=0)), scenes[:-1], scenes[:-1], scenes)
    return _compiled((program,), words, sizes, places, keep_sets)


class _Places(NamedTuple):
    """Which program is about which scene, as in `Tape` and `Code`."""

    scene_sizes: np.ndarray
    largest_scene: int
    scenes: np.ndarray
    order: np.ndarray
    order_starts: np.ndarray


def _compiled(programs: tuple[Program, ...], words: Words, sizes: np.ndarray, places: _Places, keep_sets: bool) -> Tape:
    """`sizes` are those of the programs' scenes. A lone program is repeated for each."""
    kernels, (templates, lengths) = _kernels(), joined_templates(programs, words)
    copies = len(sizes) if len(programs) == 1 else 1
    start, sharing = np.empty(len(sizes) + 1, np.int64), np.empty(len(sizes), np.int8)
    results = np.empty(copies * sum(lengths), np.int32)
    inputs = np.frombuffer(templates, np.int32), np.array(lengths, np.int64), sizes, bool(keep_sets)
    room, length = -1, 3 * len(results)  # a guess, which seldom falls short
    while length > room:
        room, columns = length, np.empty((5, length), np.int32)
        length = kernels.compile_programs(*inputs, *kernels.scratch(), columns, start, sharing, results)
    if length < 0:
        check(programs, words)

    scene_sizes, largest_scene, scenes, order, order_starts = places
    offset, answer_starts = np.empty(length, np.int64), np.empty(len(start), np.int64)
    objects, pairs = np.empty(len(order_starts), np.int64), np.empty(len(order_starts), np.int64)
    relations = np.zeros(len(words.relations), np.int64)
    counts = kernels.lay_out(columns, start, scene_sizes, offset, answer_starts, objects, pairs, relations)
    object_count, pair_count, register_count, relation_count, used = counts
    columns = columns[:, :length]
    op, a, b, word, width = columns[0], columns[1], columns[2], columns[3], columns[4]  # faster than unpacking
    code = Code(
        op, a, b, word, offset, width, start, order, order_starts, objects, pairs, words.value_starts, words.values
    )
    return Tape(
        *(programs * copies, words, code, scenes, scene_sizes, largest_scene, object_count, pair_count, register_count),
        *(answer_starts, relations[:relation_count].tolist(), not used >> ops.FIRST_RARE),
        *(_number_word_questions(code) if used >> ops.VERIFY & 1 else {}, sharing, results),
    )


@cache
def _kernels() -> ModuleType:
    """Imported on first use, since numba takes a while to load."""
    from blicket.engine.cpu import lowering

    return lowering


def _number_word_questions(code: Code) -> dict[tuple[int, int, int], int]:
    """A VERIFY instruction comes with two concepts and a metaconcept, and leaves with the number of that question."""
    (verifying,), numbers = (code.op == ops.VERIFY).nonzero(), dict[tuple[int, int, int], int]()
    questions = zip(*code.word[np.stack([code.a[verifying], code.b[verifying], verifying])].tolist(), strict=True)
    code.word[verifying] = [numbers.setdefault(question, len(numbers)) for question in questions]
    code.a[verifying] = code.b[verifying] = -1
    return numbers


def _whole_numbers(numbers: Sequence[int], name: str) -> tuple[np.ndarray, int]:
    """As an array, with their maximum."""
    try:
        listed = [*map(operator.index, numbers.tolist() if hasattr(numbers, "tolist") else numbers)]
        if min(listed, default=0) >= 0:
            return np.array(listed, np.int64), max(listed, default=0)
    except (TypeError, OverflowError):
        pass
    raise BlicketError(f"`{name}` must be a list of whole numbers, none of them negative.")
