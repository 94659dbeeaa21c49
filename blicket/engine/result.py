"""Reading a tape's registers: answers, their probabilities, and the loss.

A GPU answers a program in less time than one line of Python takes, so nothing here loops over many programs.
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
from blicket.engine.exact.answers import Answers, Approximated
from blicket.engine.exact.evaluating import Evaluation
from blicket.engine.scene_input import MAX_OBJECTS
from blicket.engine.segments import logarithm, spread, starts_of
from blicket.engine.sharing import OFF_TAPE
from blicket.engine.tape import Tape, once
from blicket.engine.world import ALMOST_NEVER, IMPOSSIBLE
from blicket.errors import BlicketError
from blicket.grammar.programs import Program

Value = bool | int | float | str | None

FEW = 16  # programs, for which a table of all the answers does not pay
SOLVED = object()  # in the place of an answer that the tape does not give
NO_NUMBER = MAX_OBJECTS + 1  # the place of None, past any scene's outcomes


class _NumberPlaces(dict[Any, int]):
    def __missing__(self, answer: Any) -> int:
        number = int(answer)
        if number != float(answer) or number < 0:
            raise KeyError(answer)
        return min(number, MAX_OBJECTS)


NUMBERS = range(MAX_OBJECTS + 1)
NUMBER_PLACES = _NumberPlaces(
    {None: NO_NUMBER, SOLVED: -1} | {form(number): number for number in NUMBERS for form in (int, str)}
)
TRUTH_PLACES = {False: 0, True: 1, "no": 0, "yes": 1, SOLVED: -1}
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

    def __init__(self, tape: Tape, registers: Tensor, solved: Sequence[Answers | Approximated] = ()) -> None:
        """`solved` goes before the registers. If it covers every program, they give only the device and precision."""
        self._tape, self._registers, self._solved = tape, registers, solved
        self._exact = [part for part in solved if isinstance(part, Answers)] if solved else []
        self._uses_tape = not solved or sum(len(part.programs) for part in self._exact) < len(tape)

    def __len__(self) -> int:
        return len(self._tape)

    @property
    def registers(self) -> Tensor:
        """The log probabilities that the tape itself gave, laid out as its code says."""
        return self._registers

    def values(self) -> list[Value]:
        """Each program's answer: a bool, a number, a value's name, or the number of the object referred to.

        It is None where an object is asked for and the scene is empty, or where no value or option is the answer.
        """
        tape, answers = self._tape, list[Value]()
        if not self._uses_tape:
            answers = [None] * len(tape)
        elif len(tape.programs) > FEW:
            table, firsts = once(tape, _outcomes)
            answers = table.take(firsts + backends.choose(tape, self._registers)).tolist()
        else:
            for index, choice in enumerate(backends.choose(tape, self._registers).tolist()):
                outcomes, is_answered = _outcomes_of(tape, index)
                answers.append(outcomes[choice] if is_answered else None)
        for part in self._exact:
            for program, value in zip(part.programs.tolist(), part.values(), strict=True):
                answers[program] = value
        return answers

    def probabilities(self) -> Tensor:
        """[programs]: the probability of each of `values()`, and 0 where an empty scene is asked for an object."""
        probabilities = self._registers.new_zeros(len(self))
        if self._uses_tape:
            answered = ~_unanswered(self._tape) & (self._tape.sharing != OFF_TAPE)
            places = torch.from_numpy(
                (self._tape.answer_starts[:-1] + backends.choose(self._tape, self._registers))[answered]
            )
            probabilities[torch.from_numpy(answered)] = self._registers[places].exp().clamp(max=1)
        for part in (part for part in self._exact if part.chances.numel()):
            evaluation, own = part.placed(part.values())
            probabilities[torch.from_numpy(part.programs)] = evaluation.at(own)[:, 0].to(probabilities)
        return probabilities

    def distribution(self, index: int) -> Tensor:
        """The probability of each of one program's `outcomes`. For a long number: [places, 10], from the ones up."""
        index = self._index(index)
        if index in self._rows:
            part, row = self._rows[index]
            return (part.chances[row, :-1] if part.check_long else part.chances[row]).to(self._registers)
        return self._registers[self._tape.answer_starts[index] : self._tape.answer_starts[index + 1]].exp()

    def log_distributions(self) -> np.ndarray:
        """The logarithms of every program's `distribution`, end to end, with no gradient. No number may be long."""
        widths = np.diff(self._tape.answer_starts)
        for part in self._exact:
            widths[part.programs] = part.chances.shape[1]
        starts, (rows, places) = starts_of(widths), spread(widths)
        logs = np.empty(starts[-1])
        if self._uses_tape:  # what is read for the other programs is written over
            registers = self._registers[: self._tape.answer_starts[-1]].numpy(force=True)
            logs[:] = registers.take(self._tape.answer_starts[rows] + places, mode="clip")
        for part in self._exact:
            own = logarithm(part.chances).numpy(force=True)
            logs[starts[part.programs, None] + np.arange(own.shape[1])] = own
        return logs

    def outcomes(self, index: int) -> list[Value]:
        """The answers that one program's `distribution` is over: no and yes, numbers, values, or objects.

        Whole numbers from 0 to 100,000 are listed from 0 up, and other numbers only if they are possible. None comes
        last where there may be no answer, as for `Shared`, `Choose`, the `Min` of nothing or a division by zero.
        """
        index = self._index(index)
        if index in self._rows:
            part, _ = self._rows[index]
            return [*(range(part.chances.shape[-1]) if part.outcomes is None else part.outcomes.answers)]
        width = self._tape.answer_starts[index + 1] - self._tape.answer_starts[index]
        return [*_outcomes_of(self._tape, index)[0][:width]]

    def approximations(self) -> dict[int, str]:
        """For each program whose probabilities are not exact, why. It is empty unless one was past the limits."""
        parts = (part for part in self._solved if part.approximation)
        return dict(sorted((index, part.approximation or "") for part in parts for index in part.programs.tolist()))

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
        answers = answers if isinstance(answers, list) else [*answers]
        losses = [self._tape_loss(answers)] if self._uses_tape else []
        for part in self._exact:
            evaluation, places = self._placed(part, answers)
            losses.append(evaluation.loss(places, len(answers), self._registers))
        return losses[0] if len(losses) == 1 else torch.stack(losses).sum()

    def _tape_loss(self, answers: list[Any]) -> Tensor:
        if self._exact:
            answers = [SOLVED if index in self._rows else answer for index, answer in enumerate(answers)]
        places = once(self._tape, _Places).of(answers)
        right = torch.from_numpy((self._tape.answer_starts[:-1] + places)[places >= 0])  # None is right, and free
        log_p = self._registers.index_select(0, right.to(self._registers.device))
        return torch.where(log_p > IMPOSSIBLE, log_p, ALMOST_NEVER).sum() / -max(len(self), 1)

    def _placed(self, part: Answers, answers: list[Any]) -> tuple[Evaluation, list[int]]:
        programs = part.programs.tolist()
        try:
            return part.placed(answers if len(programs) == len(answers) else [answers[index] for index in programs])
        except (KeyError, TypeError, ValueError, OverflowError):
            pass
        for index in programs:  # to name the first that is wrong
            try:
                part.placed([answers[index]] * len(programs))
            except (KeyError, TypeError, ValueError, OverflowError):
                break
        raise _refusal(self._tape.programs, answers, index)

    def _index(self, index: int) -> int:
        if index not in range(-len(self), len(self)):
            raise BlicketError(f"There is no program {index!r} among {len(self)}.")
        return int(index) % len(self)

    @cached_property
    def _rows(self) -> dict[int, tuple[Answers, int]]:
        return {index: (part, row) for part in self._exact for row, index in enumerate(part.programs.tolist())}


def _refusal(programs: Sequence[Program], answers: Sequence[Value], index: int) -> BlicketError:
    return BlicketError(f"{answers[index]!r} cannot be the answer to program {index}, {programs[index]}.")


def _unanswered(tape: Tape) -> np.ndarray:
    op, _, sizes = tape.endings
    return np.asarray((sizes == 0) & ((op == ops.QUERY) | (op == ops.PICK) | ops.GIVES_SET[op]))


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


def _outcomes_of(tape: Tape, index: int) -> tuple[Sequence[Value], bool]:
    """One program's possible answers, and perhaps more. Then False if it asks an empty scene for an object."""
    code = tape.code
    last = code.start.item(index + 1) - 1
    op = code.op.item(last)
    is_answered = op not in (ops.QUERY, ops.PICK) or tape.scene_sizes.item(tape.scenes.item(index)) > 0
    if op == ops.CHOOSE:
        return [*(option.word for option in tape.programs[index].inputs), None], True
    if ops.GIVES_NAME.item(op):
        return [*tape.words.spoken_values[code.word.item(last)], None], is_answered
    return (False, True) if ops.GIVES_TRUTH.item(op) else NUMBERS, is_answered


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
        named = [
            {name: place for place, name in reversed([*enumerate([*listed, None])])} | {SOLVED: -1} for listed in lists
        ]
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
            raise _refusal(self._programs, answers, len(answers) - length_hint(unread) - 1) from None
        np.minimum(places, self._last, out=places, where=self._counts & (places < NO_NUMBER))
        for index in np.flatnonzero(places > self._last).tolist():
            if not (self._unanswered[index] and answers[index] is None):
                raise _refusal(self._programs, answers, index)
            places[index] = -1
        if bool in set(map(type, compress(answers, self._numbered))):  # a dict takes True for 1
            bools = (index for index, answer in enumerate(answers) if type(answer) is bool and self._numbered[index])
            raise _refusal(self._programs, answers, next(bools))
        return places
