"""A compiled batch of programs: a few flat arrays of instructions.

Each instruction fills one register, a vector of log probabilities: of each object being in a set, or
of each outcome of a choice (an object, a value, a count, or no and yes).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from blicket.engine import instructions as ops
from blicket.engine.segments import starts_of
from blicket.engine.sharing import OFF_TAPE
from blicket.engine.words import Words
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
    sharing: np.ndarray
    """For each program, one of the marks in engine/sharing.py."""
    _step_results: np.ndarray

    def __len__(self) -> int:
        return len(self.programs)

    @property
    def is_all_off(self) -> bool:
        """Whether it has programs, and no instructions compute any of them."""
        return 0 < len(self.programs) == self.sharing.tobytes().count(OFF_TAPE)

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
        results: list[int] = self._step_results.tolist()
        return results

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
