"""The compiler: a batch of programs becomes a few flat arrays of instructions.

Each instruction fills one register, a vector of log probabilities: of each object being in a set, or
of each outcome of a choice (an object, a value, a count, or no and yes).
"""

import operator
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from blicket.engine.scene import check_size
from blicket.engine.words import Words, sameness
from blicket.errors import BlicketError
from blicket.grammar.programs import Program, Type, reworded

# Plain integers, which compiled kernels take as constants. Those up to OR give sets, and the width of those
# up to COUNT grows with the scene.
ALL = 0  # every object
FILTER = 1  # set a, under the concept `word`
RELATE = 2  # the objects in the relation `word` to the object a
AND = 3
OR = 4
PICK = 5  # the one object of set a
COUNT = 6  # the size of set a
QUERY = 7  # the value of the attribute `word` for the object a
EXIST = 8  # whether set a has a member
SAME = 9  # whether the choices a and b fall alike
LESS = 10  # whether the count a is below the count b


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

    def __len__(self) -> int:
        return len(self.programs)

    @cached_property
    def concepts_used(self) -> set[int]:
        code = self.code
        attributes = np.unique(code.word[code.op == QUERY])
        values = (code.values[code.value_starts[k] : code.value_starts[k + 1]] for k in attributes)
        return set(np.unique(np.concatenate([code.word[code.op == FILTER], *values])).tolist())

    @cached_property
    def endings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each program: the op and the word of its last instruction, and its scene's size."""
        last = self.code.start[1:] - 1
        return self.code.op[last], self.code.word[last], self.scene_sizes[self.scenes]

    @cached_property
    def work_before(self) -> np.ndarray:
        """For each scene, a rough cost of those before it."""
        steps = np.diff(self.code.start)[self.code.order]
        return _starts(steps * (self.scene_sizes[self.scenes[self.code.order]] + 1))[self.code.order_starts]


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
        order, order_starts = scene.argsort(kind="stable"), _starts(np.bincount(scene, minlength=len(scene_sizes)))
    if len(scene) != len(programs):
        raise BlicketError(
            f"There are {len(programs)} programs, but {len(scene)} {'sizes' if scenes is None else 'scenes'}."
        )

    lowering = _Lowering(words)
    start = np.array([0, *map(lowering.add, programs)], np.int64)
    op, a, b, word, width = np.frombuffer(lowering.flat, np.int32).reshape(-1, 5).T.copy()
    width += (op <= COUNT) * scene_sizes[scene].repeat(start[1:] - start[:-1])

    last = start[1:] - 1
    answer_starts = _starts(width[last])
    inner = width.copy()
    inner[last] = 0
    offset = _starts(inner) + answer_starts[-1]
    offset[last] = answer_starts[:-1]

    objects, pairs = _starts(scene_sizes), _starts(scene_sizes * scene_sizes)
    code = Code(
        op, a, b, word, offset[:-1], width, start, order, order_starts, objects, pairs, words.value_starts, words.values
    )
    counts = largest_scene, int(objects[-1]), int(pairs[-1]), int(offset[-1])
    return Tape(programs, words, code, scene, scene_sizes, *counts, answer_starts, sorted(lowering.relations))


class _Lowering:
    """Collects five numbers for each instruction: op, a, b, word, and its width apart from the scene's size."""

    def __init__(self, words: Words) -> None:
        self.words, self.flat, self.length = words, array("i"), 0
        self.relations: set[int] = set()

    def add(self, program: Program) -> int:
        """The number of instructions so far."""
        if not isinstance(program, Program):
            raise BlicketError(f"A {type(program).__name__} is no program. Use Program.parse on text.")
        try:
            last = self._lower(program)
        except KeyError as error:
            reworded(program, self.words.lexicon().require)  # names the nearest words, if it is unknown however spelt
            raise BlicketError(f"In {program}, write {error} as the executor's words were written.") from None
        if program.type is Type.OBJECTS:  # a referring expression's answer is its object
            self._emit(PICK, last)
        return self.length

    def _emit(self, op: int, a: int = -1, b: int = -1, word: int = -1, width: int = 0) -> int:
        self.flat.fromlist([op, a, b, word, width])
        self.length += 1
        return self.length - 1

    def _lower(self, program: Program) -> int:
        operation, word, emit = program.operation, program.word or "", self._emit
        if operation == "Filter":  # with Scene, four in five of all operations
            return emit(FILTER, self._lower(program.inputs[0]), -1, self.words.concepts[word])
        if operation == "Scene":
            return emit(ALL)
        a = self._lower(program.inputs[0])
        b = self._lower(program.inputs[1]) if len(program.inputs) > 1 else -1
        match operation:
            case "Relate" | "AERelate":
                relation = self.words.relations[word if operation == "Relate" else sameness(word)]
                self.relations.add(relation)
                return emit(RELATE, emit(PICK, a), -1, relation)
            case "Query":
                return self._query(a, word)
            case "Count":
                return self._count(a)
            case "Exist":
                return emit(EXIST, a, width=2)
            case "Intersection":
                return emit(AND, a, b)
            case "Union":
                return emit(OR, a, b)
            case "AEQuery":
                return emit(SAME, self._query(a, word), self._query(b, word), width=2)
            case "CountEqual":
                return emit(SAME, self._count(a), self._count(b), width=2)
            case "CountLessThan":
                return emit(LESS, self._count(a), self._count(b), width=2)
            case "CountGreaterThan":
                return emit(LESS, self._count(b), self._count(a), width=2)
        raise NotImplementedError(operation)

    def _query(self, members: int, attribute: str) -> int:
        number, width = self.words.attributes[attribute], len(self.words.kinds[attribute])
        return self._emit(QUERY, self._emit(PICK, members), -1, number, width)

    def _count(self, members: int) -> int:
        return self._emit(COUNT, members, width=1)


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=starts[1:])
    return starts


def _whole_numbers(numbers: Sequence[int], name: str) -> tuple[np.ndarray, int]:
    """As an array, with their maximum."""
    try:
        listed = [*map(operator.index, numbers.tolist() if hasattr(numbers, "tolist") else numbers)]
        if min(listed, default=0) >= 0:
            return np.array(listed, np.int64), max(listed, default=0)
    except (TypeError, OverflowError):
        pass
    raise BlicketError(f"`{name}` must be a list of whole numbers, none of them negative.")
