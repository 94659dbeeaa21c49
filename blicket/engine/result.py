"""Reading a tape's registers: answers, their probabilities, and the loss.

A GPU answers a program in less time than one line of Python takes, so nothing here loops over the programs.
"""

from collections.abc import Sequence, Sized
from functools import cached_property
from itertools import accumulate, compress
from operator import getitem, length_hint
from typing import Any

import numpy as np
import torch
from torch import Tensor

from blicket.engine import backends
from blicket.engine import instructions as ops
from blicket.engine.scene import MAX_OBJECTS
from blicket.engine.tape import Tape, once
from blicket.engine.world import IMPOSSIBLE
from blicket.errors import BlicketError

Value = bool | int | str | None

ALMOST_NEVER = (
    -27.6
)  # stands for an answer that no embeddings could make right, which would otherwise dominate the mean
NO_NUMBER = MAX_OBJECTS + 1  # the place of None, past any scene's outcomes


class _NumberPlaces(dict[Any, int]):
    def __missing__(self, answer: Any) -> int:
        number = int(answer)
        if number != float(answer) or number < 0:
            raise KeyError(answer)
        return min(number, MAX_OBJECTS)


NUMBERS = range(MAX_OBJECTS + 1)
NUMBER_PLACES = _NumberPlaces({None: NO_NUMBER} | {form(number): number for number in NUMBERS for form in (int, str)})
TRUTH_PLACES = {False: 0, True: 1, "no": 0, "yes": 1}
PLAIN_VALUES = np.array([None, False, True, *NUMBERS], object)
NONE, FIRST_TRUTH, FIRST_NUMBER = 0, 1, 3


class Result:
    """A distribution over each program's possible answers. Calling an `Executor` returns one.

    >>> from blicket import Program, Scene
    >>> from blicket.engine import Executor
    >>> executor = Executor(concepts=["red"])
    >>> tape = executor.compile([Program.parse("Count(Filter(Scene(), red))")], sizes=[2])
    >>> result = executor(tape, [Scene.from_facts([["red"], ["blue"]])])
    >>> result.values(), result.distribution(0).round().tolist()
    ([1], [0.0, 1.0, 0.0])
    """

    def __init__(self, tape: Tape, registers: Tensor) -> None:
        self._tape, self._registers = tape, registers

    def __len__(self) -> int:
        return len(self._tape)

    def values(self) -> list[Value]:
        """Each program's answer: a bool, a count, a value's name, or the number of the object referred to.

        It is None where an object is asked for and the scene is empty, or where no value or option is the answer.
        """
        table, firsts = once(self._tape, _outcomes)
        answers: list[Value] = table.take(firsts + self._choices).tolist()
        return answers

    def probabilities(self) -> Tensor:
        """[programs]: the probability of each of `values()`, and 0 where an empty scene is asked for an object."""
        answered = ~_unanswered(self._tape)
        places = torch.from_numpy((self._tape.answer_starts[:-1] + self._choices)[answered])
        probabilities = self._registers.new_zeros(len(self))
        probabilities[torch.from_numpy(answered)] = self._registers[places].exp().clamp(max=1)
        return probabilities

    def distribution(self, index: int) -> Tensor:
        """The probability of each answer to one program: no and yes, counts from 0, values, or objects."""
        if index not in range(-len(self), len(self)):
            raise BlicketError(f"There is no program {index!r} among {len(self)}.")
        index = int(index) % len(self)
        return self._registers[self._tape.answer_starts[index] : self._tape.answer_starts[index + 1]].exp()

    def loss(self, answers: Sequence[Value]) -> Tensor:
        """The mean negative log probability of the right answers.

        Args:
            answers: One for each program, as `values()` gives them. A count above a scene's size is taken as that size.
        """
        answers = answers.tolist() if hasattr(answers, "tolist") else answers
        if not isinstance(answers, Sized):
            raise BlicketError(f"`answers` must be a list, not {type(answers).__name__}.")
        if len(answers) != len(self):
            raise BlicketError(f"There are {len(self)} programs, but {len(answers)} answers.")
        places = once(self._tape, _Places).of(answers if isinstance(answers, list) else [*answers])
        right = torch.from_numpy((self._tape.answer_starts[:-1] + places)[places >= 0])  # None is right, and free
        log_p = self._registers.index_select(0, right.to(self._registers.device))
        return -torch.where(log_p > IMPOSSIBLE, log_p, ALMOST_NEVER).sum() / max(len(self), 1)

    @cached_property
    def _choices(self) -> np.ndarray:
        return backends.choose(self._tape, self._registers)


def _unanswered(tape: Tape) -> np.ndarray:
    op, _, sizes = tape.endings
    return np.asarray((sizes == 0) & ((op == ops.QUERY) | (op == ops.PICK)))


def _named_outcomes(tape: Tape) -> tuple[list[list[Any]], np.ndarray, np.ndarray]:
    """Each attribute's values, then each choice's options. The programs that answer from a list, and from which."""
    op, attributes, _ = tape.endings
    (programs,) = ops.GIVES_NAME[op].nonzero()
    lists: list[list[Any]] = [*tape.words.spoken_values]
    numbers = attributes[programs]
    for place in () if tape.falcon_only else np.flatnonzero(op[programs] == ops.CHOOSE).tolist():
        numbers[place] = len(lists)
        lists.append([option.word for option in tape.programs[programs[place]].inputs])
    return lists, programs, numbers


def _outcomes(tape: Tape) -> tuple[np.ndarray, np.ndarray]:
    """A table of answers, and the row at which each program's outcomes start."""
    lists, programs, numbers = _named_outcomes(tape)
    names = [name for listed in lists for name in (*listed, None)]
    starts = [*accumulate((len(listed) + 1 for listed in lists), initial=len(PLAIN_VALUES))]
    firsts = np.where(ops.GIVES_TRUTH[tape.endings[0]], FIRST_TRUTH, FIRST_NUMBER)
    firsts[programs] = np.array(starts)[numbers]
    firsts[_unanswered(tape)] = NONE
    return np.concatenate([PLAIN_VALUES, np.array(names, object)]), firsts


class _Places:
    """From each program's answer to its place among the outcomes."""

    def __init__(self, tape: Tape) -> None:
        op, (lists, programs, numbers) = tape.endings[0], _named_outcomes(tape)
        named = [{name: place for place, name in reversed([*enumerate([*listed, None])])} for listed in lists]
        kinds = ops.GIVES_TRUTH[op].astype(np.int64)
        kinds[programs] = 2 + numbers
        self._tables = np.array([NUMBER_PLACES, TRUTH_PLACES, *named], object)[kinds].tolist()
        self._programs, self._numbered = tape.programs, (kinds == 0).tolist()
        self._last, self._counts, self._unanswered = (
            np.diff(tape.answer_starts) - 1,
            ops.GIVES_COUNT[op],
            _unanswered(tape),
        )

    def of(self, answers: Sequence[Value]) -> np.ndarray:
        """-1 for None where an empty scene is asked for an object."""
        unread = iter(self._tables)
        try:
            places = np.fromiter(map(getitem, unread, answers), np.int64, len(answers))
        except (KeyError, TypeError, ValueError, OverflowError):
            raise self._refusal(answers, len(answers) - length_hint(unread) - 1) from None
        np.minimum(places, self._last, out=places, where=self._counts & (places < NO_NUMBER))
        for index in np.flatnonzero(places > self._last).tolist():
            if not (self._unanswered[index] and answers[index] is None):
                raise self._refusal(answers, index)
            places[index] = -1
        if bool in set(map(type, compress(answers, self._numbered))):  # a dict takes True for 1
            bools = (index for index, answer in enumerate(answers) if type(answer) is bool and self._numbered[index])
            raise self._refusal(answers, next(bools))
        return places

    def _refusal(self, answers: Sequence[Value], index: int) -> BlicketError:
        return BlicketError(f"{answers[index]!r} cannot be the answer to program {index}, {self._programs[index]}.")
