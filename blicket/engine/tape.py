"""The compiler: a batch of programs becomes a few flat arrays of instructions.

Each instruction fills one register, a vector of log probabilities: of each object being in a set, or
of each outcome of a choice (an object, a value, a count, or no and yes).
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from blicket.engine import instructions as ops
from blicket.engine.lowering import Lowering, TracedLowering
from blicket.engine.scene import check_size
from blicket.engine.segments import starts_of
from blicket.engine.words import Words
from blicket.errors import BlicketError
from blicket.grammar.programs import Program


class Code(NamedTuple):
    """The arrays that back ends read. One called `start` or `_starts` ends with the total."""

    # For each instruction:
    op: np.ndarray
    a: np.ndarray
    """The instruction whose register is the first input, or -1. Likewise `b`."""
    b: np.ndarray
    word: np.ndarray
    offset: np.ndarray
    """Where its register starts. The programs' answers come first, end to end."""
    width: np.ndarray
    # For each program:
    start: np.ndarray
    """Its first instruction."""
    order: np.ndarray
    """The programs, sorted by scene."""
    # For each scene:
    order_starts: np.ndarray
    object_starts: np.ndarray
    pair_starts: np.ndarray
    """Where its size * size pairs start, row by row, among all scenes' pairs."""
    # For each attribute, as in Words:
    value_starts: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Tape:
    """Compiled programs, to be run on any scenes of the sizes that they were compiled for."""

    programs: tuple[Program, ...]
    words: Words
    code: Code
    scenes: np.ndarray
    """Each program's scene."""
    scene_sizes: np.ndarray
    largest_scene: int
    object_count: int
    pair_count: int
    register_count: int
    answer_starts: np.ndarray
    relations_used: list[int]
    falcon_only: bool
    """Whether all of its instructions come before FIRST_RARE."""
    word_questions: dict[tuple[int, int, int], int]
    """Numbers each two concepts and metaconcept that a program asks about."""

    def __len__(self) -> int:
        return len(self.programs)

    @cached_property
    def concepts_used(self) -> set[int]:
        code = self.code
        attributes = np.unique(code.word[(code.op == ops.QUERY) | ops.READS_ALL_VALUES[code.op]])
        values = (code.values[code.value_starts[k] : code.value_starts[k + 1]] for k in attributes)
        return set(np.unique(np.concatenate([code.word[code.op == ops.FILTER], *values])).tolist())

    @cached_property
    def relations_by_scene(self) -> set[tuple[int, int]]:
        """Each (relation, scene) that some program needs."""
        relating = (self.code.op == ops.RELATE) | ops.READS_ALL_PAIRS[self.code.op]
        scenes = self.scenes.repeat(np.diff(self.code.start))
        return set(zip(self.code.word[relating].tolist(), scenes[relating].tolist(), strict=True))

    @cached_property
    def verdict_places(self) -> tuple[np.ndarray, np.ndarray]:
        """The entries of the VERIFY instructions' registers, and where each comes from among the flat verdicts."""
        verifying, outcomes = self.code.op == ops.VERIFY, np.arange(2)
        registers, verdicts = self.code.offset[verifying], 2 * self.code.word[verifying]
        return (registers[:, None] + outcomes).ravel(), (verdicts[:, None] + outcomes).ravel()

    def step_results(self) -> list[int]:
        """The instruction that gives the result of each of the programs' `steps`, end to end."""
        lowering = TracedLowering(self.words)
        for program in self.programs:
            lowering.add(program)
        return lowering.results

    @cached_property
    def endings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each program: the op and the word of its last instruction, and its scene's size."""
        last = self.code.start[1:] - 1
        return self.code.op[last], self.code.word[last], self.scene_sizes[self.scenes]

    @cached_property
    def widest_register(self) -> int:
        return int(self.code.width.max(initial=0))

    @cached_property
    def work_before(self) -> np.ndarray:
        """For each scene, a rough cost of those before it."""
        steps = np.diff(self.code.start)[self.code.order]
        return starts_of(steps * (self.scene_sizes[self.scenes[self.code.order]] + 1))[self.code.order_starts]


Derived = TypeVar("Derived")
_derived: WeakKeyDictionary[Tape, dict[tuple[Any, ...], Any]] = WeakKeyDictionary()


def once(tape: Tape, derive: Callable[..., Derived], *arguments: Any) -> Derived:
    """`derive(tape, *arguments)`, kept while the tape lives. It is not pickled with it, and must not refer to it."""
    kept, key = _derived.setdefault(tape, {}), (derive, *arguments)
    if key not in kept:
        kept[key] = derive(tape, *arguments)
    derived: Derived = kept[key]
    return derived


def compile_tape(
    programs: Sequence[Program], words: Words, sizes: Sequence[int], scenes: Sequence[int] | None = None
) -> Tape:
    """`sizes` counts each scene's objects. Program i is about scene `scenes[i]`, by default scene i."""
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

    lowering = Lowering(words)
    start = np.array([0, *map(lowering.add, programs)], np.int64)
    columns = np.frombuffer(lowering.flat, np.int32).reshape(-1, 5).T.copy()
    return _laid_out(programs, lowering, columns, start, scene_sizes, scene, order, order_starts)


def repeat_tape(program: Program, words: Words, sizes: np.ndarray) -> Tape:
    """The tape of one program on each of many scenes, for the price of lowering it once."""
    lowering, scenes = Lowering(words), np.arange(len(sizes) + 1)
    length = lowering.add(program)
    columns = np.tile(np.frombuffer(lowering.flat, np.int32).reshape(-1, 5).T, len(sizes))
    inputs = columns[1:3]
    inputs += (inputs >= 0) * (length * scenes[:-1].astype(np.int32)).repeat(length)
    places = sizes.astype(np.int64), scenes[:-1], scenes[:-1], scenes
    return _laid_out((program,) * len(sizes), lowering, np.ascontiguousarray(columns), length * scenes, *places)


def _laid_out(
    programs: tuple[Program, ...],
    lowering: Lowering,
    columns: np.ndarray,
    start: np.ndarray,
    scene_sizes: np.ndarray,
    scene: np.ndarray,
    order: np.ndarray,
    order_starts: np.ndarray,
) -> Tape:
    """Gives each instruction its register. `columns` is [5, instructions], as `Lowering` lists them."""
    words, (op, a, b, word, width) = lowering.words, columns
    width += ops.GROWS_WITH_SCENE.take(op) * scene_sizes[scene].repeat(start[1:] - start[:-1])

    last = start[1:] - 1
    answer_starts = starts_of(width[last])
    inner = width.copy()
    inner[last] = 0
    offset = starts_of(inner) + answer_starts[-1]
    offset[last] = answer_starts[:-1]

    objects, pairs = starts_of(scene_sizes), starts_of(scene_sizes * scene_sizes)
    code = Code(
        op, a, b, word, offset[:-1], width, start, order, order_starts, objects, pairs, words.value_starts, words.values
    )
    counts = int(scene_sizes.max(initial=0)), int(objects[-1]), int(pairs[-1]), int(offset[-1])
    needs = sorted(lowering.relations), lowering.falcon_only, lowering.word_questions
    return Tape(programs, words, code, scene, scene_sizes, *counts, answer_starts, *needs)


def _whole_numbers(numbers: Sequence[int], name: str) -> tuple[np.ndarray, int]:
    """As an array, with their maximum."""
    try:
        listed = [*map(operator.index, numbers.tolist() if hasattr(numbers, "tolist") else numbers)]
        if min(listed, default=0) >= 0:
            return np.array(listed, np.int64), max(listed, default=0)
    except (TypeError, OverflowError):
        pass
    raise BlicketError(f"`{name}` must be a list of whole numbers, none of them negative.")
