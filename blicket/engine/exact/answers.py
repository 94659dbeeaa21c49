"""What exact inference gives for some programs, and reading it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine.exact.outcomes import NO_PLACE, Outcomes


class Answers(NamedTuple):
    """Of programs that have the same outcomes."""

    programs: np.ndarray
    chances: Tensor
    """[programs, outcomes], or [programs, objects] for a set."""
    outcomes: Outcomes | None = None
    approximation: str | None = None
    """Why they are not exact, if so."""
    chance_of_long: Callable[[Sequence[int | None]], Tensor] | None = None
    """For a long number: each program's probability of that answer. Then `chances` is [programs, places + 1, 10],
    from the ones up. The last row has 1 for a negative number, whose digits are in ten's complement."""

    def values(self) -> list[Any]:
        chances = self.chances.numpy(force=True)
        if not chances.size:
            return [None] * len(chances)
        places = chances.argmax(-1)
        if self.chance_of_long:
            rows = places.tolist()
            return [sum(d * 10**k for k, d in enumerate(digits)) - sign * 10 ** len(digits) for *digits, sign in rows]
        if self.outcomes is None:
            return [*places.tolist()]
        if self.outcomes.is_count and chances.shape[1] > 1:  # it is 0 just where "is there one" is answered no
            places = np.where(chances[:, 0] >= 0.5, 0, 1 + chances[:, 1:].argmax(1))
        return [*self.outcomes.answers[places].tolist()]

    def chance_of(self, answers: Sequence[Any]) -> Tensor:
        """[programs, 1]. Raises KeyError, TypeError or ValueError for what cannot be an answer."""
        if bool in {*map(type, answers)} and not (self.outcomes and "yes" in self.outcomes):  # a dict takes True for 1
            raise TypeError
        if self.chance_of_long:
            return self.chance_of_long([*map(_whole, answers)])
        size = self.chances.shape[1]
        if self.outcomes is None and not size:
            return self.chances.sum(1, keepdim=True) + 1  # None is free where an empty scene is asked for an object
        place_of = (
            (lambda answer: range(size).index(int(answer))) if self.outcomes is None else self.outcomes.__getitem__
        )
        places = [*map(place_of, answers)]
        index = torch.from_numpy(np.array(places)[:, None]).to(self.chances.device)
        if NO_PLACE in places:
            return self.chances.gather(1, index.clamp(min=0)) * (index != NO_PLACE)
        return self.chances.gather(1, index)


class Approximated(NamedTuple):
    """Programs that are too large for a circuit, so that the tape's answers stand."""

    programs: np.ndarray
    approximation: str


def _whole(answer: Any) -> int | None:
    if answer is None or isinstance(answer, int | str):
        return answer if answer is None else int(answer)
    return int(answer) if float(answer).is_integer() else None
