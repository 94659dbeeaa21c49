"""What exact inference gives for some programs, and reading it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from blicket.engine.exact.evaluating import Evaluation
from blicket.engine.exact.outcomes import Outcomes


class Answers(NamedTuple):
    """Of programs that have the same outcomes."""

    programs: np.ndarray
    evaluation: Evaluation
    """Its `chances` are [programs, outcomes], or [programs, objects] for a set."""
    outcomes: Outcomes | None = None
    approximation: str | None = None
    """Why they are not exact, if so."""
    check_long: Callable[[Sequence[int | None]], Evaluation] | None = None
    """For a long number: each program's probability of that answer. Then `chances` is [programs, places + 1, 10],
    from the ones up. The last row has 1 for a negative number, whose digits are in ten's complement."""

    @property
    def chances(self) -> Tensor:
        return self.evaluation.chances

    def values(self) -> list[Any]:
        chances = self.chances.numpy(force=True)
        if not chances.size:
            return [None] * len(chances)
        places = chances.argmax(-1)
        if self.check_long:
            rows = places.tolist()
            return [sum(d * 10**k for k, d in enumerate(digits)) - sign * 10 ** len(digits) for *digits, sign in rows]
        if self.outcomes is None:
            return [*places.tolist()]
        if self.outcomes.is_count and chances.shape[1] > 1:  # it is 0 just where "is there one" is answered no
            places = np.where(chances[:, 0] >= 0.5, 0, 1 + chances[:, 1:].argmax(1))
        return [*self.outcomes.answers[places].tolist()]

    def placed(self, answers: Sequence[Any]) -> tuple[Evaluation, list[int]]:
        """Where each answer's probability is. Raises KeyError, TypeError or ValueError for what cannot be an answer."""
        if not (self.outcomes and "yes" in self.outcomes) and bool in {*map(type, answers)}:  # a dict takes True for 1
            raise TypeError
        if self.outcomes is not None:
            return self.evaluation, [*map(self.outcomes.__getitem__, answers)]
        if self.check_long:
            return self.check_long([*map(_whole, answers)]), [0] * len(answers)
        if size := self.chances.shape[1]:
            return self.evaluation, [range(size).index(int(answer)) for answer in answers]
        # None is free where an empty scene is asked for an object.
        return Evaluation(self.chances.sum(1, keepdim=True) + 1), [(None,).index(answer) for answer in answers]


class Approximated(NamedTuple):
    """Programs that are too large for a circuit, so that the tape's answers stand."""

    programs: np.ndarray
    approximation: str


def _whole(answer: Any) -> int | None:
    if answer is None or isinstance(answer, int | str):
        return answer if answer is None else int(answer)
    return int(answer) if float(answer).is_integer() else None
