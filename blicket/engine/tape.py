"""The compiler: a batch of programs becomes a few flat arrays of instructions.

Each instruction fills one register, a vector of log probabilities: of each object being in a set, or
of each outcome of a choice (an object, a value, a count, or no and yes).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from blicket.engine.scene import check_size
from blicket.engine.words import Words, sameness
from blicket.errors import BlicketError
from blicket.grammar.programs import Program, Type, reworded

# Plain integers, which compiled kernels take as constants. Those up to OR give sets.
ALL = 0  # every object
FILTER = 1  # set a, under the concept `word`
RELATE = 2  # the objects in the relation `word` to the object a
AND = 3
OR = 4
PICK = 5  # the one object of set a
QUERY = 6  # the value of the attribute `word` for the object a
COUNT = 7  # the size of set a
EXIST = 8  # whether set a has a member
SAME = 9  # whether the choices a and b fall alike
LESS = 10  # whether the count a is below the count b


class Code(NamedTuple):
    """The arrays that back ends read."""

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
    """Its first instruction, and at the end the number of instructions."""
    size: np.ndarray
    first_object: np.ndarray
    first_pair: np.ndarray
    """Where its scene's size * size pairs start, row by row, in a table of all scenes' pairs."""
    # For each attribute, as in Words:
    value_starts: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Tape:
    """Compiled programs, to be run on any scenes of the sizes that they were compiled for."""

    programs: tuple[Program, ...]
    words: Words
    code: Code
    scene_sizes: np.ndarray
    object_count: int
    register_count: int
    answer_starts: np.ndarray
    relations_used: np.ndarray

    def __len__(self) -> int:
        return len(self.programs)


def compile_tape(
    programs: Sequence[Program], words: Words, sizes: Sequence[int], scenes: Sequence[int] | None = None
) -> Tape:
    """`sizes` counts each scene's objects. Program i is about scene `scenes[i]`, by default scene i."""
    programs = tuple(programs)
    scene_sizes = _whole_numbers(sizes, "sizes")
    check_size(scene_sizes.max(initial=0))
    scene = np.arange(len(scene_sizes)) if scenes is None else _whole_numbers(scenes, "scenes")
    if len(scene) != len(programs):
        raise BlicketError(
            f"There are {len(programs)} programs, but {len(scene)} {'sizes' if scenes is None else 'scenes'}."
        )
    if scene.max(initial=-1) >= len(scene_sizes):
        raise BlicketError(f"A program is about scene {scene.max()}, but there are {len(scene_sizes)} sizes.")

    (op, a, b, word), start = _lower(programs, words)
    size = scene_sizes[scene]
    width = np.repeat(size, np.diff(start)) + (op == COUNT)
    width[op >= EXIST] = 2
    width[op == QUERY] = np.diff(words.value_starts)[word[op == QUERY]]

    last = start[1:] - 1
    answer_starts = _starts(width[last])
    inner = width.copy()
    inner[last] = 0
    offset = answer_starts[-1] + _starts(inner)
    offset[last] = answer_starts[:-1]

    objects, pairs = _starts(scene_sizes), _starts(scene_sizes**2)
    code = Code(
        op,
        a,
        b,
        word,
        offset[:-1],
        width,
        start,
        size,
        objects[scene],
        pairs[scene],
        words.value_starts,
        words.values,
    )
    used = np.flatnonzero(np.bincount(word[op == RELATE]))
    return Tape(programs, words, code, scene_sizes, int(objects[-1]), int(offset[-1]), answer_starts, used)


def _lower(programs: Sequence[Program], words: Words) -> tuple[np.ndarray, np.ndarray]:
    """The instructions [4, instructions], and where each program's start."""
    flat: list[int] = []

    def emit(op: int, a: int = -1, b: int = -1, word: int = -1) -> int:
        flat.extend((op, a, b, word))
        return len(flat) // 4 - 1

    def lower(program: Program) -> int:
        word: str = program.word  # type: ignore[assignment]
        match program.operation, [lower(part) for part in program.inputs]:
            case "Filter", [a]:
                return emit(FILTER, a, word=words.concepts[word])
            case "Scene", []:
                return emit(ALL)
            case "Relate", [a]:
                return emit(RELATE, emit(PICK, a), word=words.relations[word])
            case "AERelate", [a]:
                return emit(RELATE, emit(PICK, a), word=words.relations[sameness(word)])
            case "Query", [a]:
                return emit(QUERY, emit(PICK, a), word=words.attributes[word])
            case "Count", [a]:
                return emit(COUNT, a)
            case "Exist", [a]:
                return emit(EXIST, a)
            case "Intersection", [a, b]:
                return emit(AND, a, b)
            case "Union", [a, b]:
                return emit(OR, a, b)
            case "AEQuery", sets:
                return emit(SAME, *[emit(QUERY, emit(PICK, a), word=words.attributes[word]) for a in sets])
            case "CountEqual", [a, b]:
                return emit(SAME, emit(COUNT, a), emit(COUNT, b))
            case ("CountLessThan", [a, b]) | ("CountGreaterThan", [b, a]):
                return emit(LESS, emit(COUNT, a), emit(COUNT, b))
        raise NotImplementedError(program.operation)

    start = [0]
    for program in programs:
        if not isinstance(program, Program):
            raise BlicketError(f"Program {len(start) - 1} is a {type(program).__name__}. Use Program.parse on text.")
        try:
            last = lower(program)
        except KeyError as error:
            reworded(program, words.lexicon().require)  # names the nearest words, if it is unknown however spelt
            raise BlicketError(f"In {program}, write {error} as the executor's words were written.") from None
        if program.type is Type.OBJECTS:  # a referring expression's answer is its object
            last = emit(PICK, last)
        start.append(last + 1)
    return np.array(flat, np.int64).reshape(-1, 4).T.copy(), np.array(start, np.int64)


def _starts(lengths: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def _whole_numbers(numbers: Sequence[int], name: str) -> np.ndarray:
    array = np.array(numbers.tolist() if hasattr(numbers, "tolist") else list(numbers))
    if array.ndim != 1 or (array.size and (array.dtype.kind not in "iu" or array.min() < 0)):
        raise BlicketError(f"`{name}` must be a list of whole numbers, none of them negative.")
    return array.astype(np.int64)
