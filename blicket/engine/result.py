"""Reading a tape's registers: answers, their probabilities, and the loss."""

from collections.abc import Sequence, Sized
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from blicket.engine import instructions as ops
from blicket.engine.tape import Tape
from blicket.engine.world import IMPOSSIBLE
from blicket.errors import BlicketError

Value = bool | int | str | None

TRUTHS = {False: 0, True: 1, "no": 0, "yes": 1}
ALMOST_NEVER = -27.6  # stands for an answer that no embeddings could make right, which would otherwise drown the mean


class Result:
    """A distribution over each program's possible answers."""

    def __init__(self, tape: Tape, registers: Tensor) -> None:
        self._tape, self._registers = tape, registers
        self._ops, self._words, self._sizes = tape.endings

    def __len__(self) -> int:
        return len(self._tape)

    def values(self) -> list[Value]:
        """Each program's answer: a bool, a count, a value's name, or the number of the object referred to.

        It is None where an object is asked for and the scene is empty, or where no value or option is the answer.
        """
        words, op, choices = self._tape.words, self._ops, self._choices
        values = choices.astype(object)
        (truths,), (queries,) = ops.GIVES_TRUTH[op].nonzero(), (op == ops.QUERY).nonzero()
        values[truths] = choices[truths] == 1
        values[queries] = words.value_names[words.value_starts[self._words[queries]] + choices[queries]]
        for index in () if self._tape.falcon_only else np.flatnonzero(ops.MAY_GIVE_NONE[op]).tolist():
            values[index] = self._names(index)[choices[index]]
        values[self._unanswered()] = None
        answers: list[Value] = values.tolist()
        return answers

    def probabilities(self) -> Tensor:
        """[programs]: the probability of each of `values()`, and 0 where an empty scene is asked for an object."""
        answered = ~self._unanswered()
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
        """The mean negative log probability of the right answers. A count past a scene's size stands for all of it."""
        answers = answers.tolist() if hasattr(answers, "tolist") else answers
        if not isinstance(answers, Sized):
            raise BlicketError(f"`answers` must be a list, not {type(answers).__name__}.")
        if len(answers) != len(self):
            raise BlicketError(f"There are {len(self)} programs, but {len(answers)} answers.")
        kinds = [{value: place for place, value in enumerate(values)} for values in self._tape.words.kinds.values()]
        columns = (self._ops.tolist(), self._words.tolist(), self._sizes.tolist(), answers)
        choices, truths = [], ops.GIVES_TRUTH.tolist()
        for op, word, size, answer in zip(*columns, strict=True):
            try:
                if answer is None and size == 0 and op in (ops.QUERY, ops.PICK):
                    choices.append(-1)
                elif truths[op]:
                    choices.append(TRUTHS[answer])
                elif op == ops.QUERY:
                    choices.append(kinds[word][answer])
                elif op in (ops.COUNT, ops.DIFFERENCE, ops.PICK):
                    choices.append(_number(answer, size, counts=op != ops.PICK))
                else:
                    choices.append(self._names(len(choices)).index(answer))
            except (KeyError, TypeError, ValueError, OverflowError):
                program = self._tape.programs[len(choices)]
                raise BlicketError(f"{answer!r} cannot be the answer to program {len(choices)}, {program}.") from None
        places = np.array(choices, np.int64)
        right = torch.from_numpy((self._tape.answer_starts[:-1] + places)[places >= 0])  # None is right, and free
        log_p = self._registers.index_select(0, right.to(self._registers.device))
        return -torch.where(log_p > IMPOSSIBLE, log_p, ALMOST_NEVER).sum() / max(len(self), 1)

    def _names(self, index: int) -> list[Value]:
        """The answers to a program whose last outcome is None."""
        if self._ops[index] == ops.CHOOSE:
            return [*(option.word for option in self._tape.programs[index].inputs), None]
        attribute, words = self._words[index], self._tape.words
        return [*words.value_names[words.value_starts[attribute] : words.value_starts[attribute + 1]], None]

    def _unanswered(self) -> np.ndarray:
        return (self._sizes == 0) & ((self._ops == ops.QUERY) | (self._ops == ops.PICK))

    @cached_property
    def _choices(self) -> np.ndarray:
        from blicket.engine.cpu.choosing import choose  # numba takes a while to load

        starts, choices = self._tape.answer_starts, np.empty(len(self), np.int64)
        choose(self._ops, starts, self._registers[: starts[-1]].numpy(force=True), choices)
        return choices


def _number(answer: Value, size: int, counts: bool) -> int:
    number = int(answer)  # type: ignore[arg-type]
    if isinstance(answer, bool) or number != float(answer) or number < 0 or (number >= size and not counts):  # type: ignore[arg-type]
        raise ValueError(answer)
    return min(number, size)
