"""Figures for the reports on photographs."""

from collections.abc import Iterable, Sequence

import numpy as np


def average_precision(scores: np.ndarray, truths: Sequence[bool | None]) -> float:
    """The mean precision at each true item's score. Items whose truth is None are left out.

    Equal scores share their precision, so one score for all gives chance: the share that is true.

    >>> average_precision(np.array([0.9, 0.8, 0.7, 0.6]), [True, None, False, True]) == (1 + 2 / 3) / 2
    True
    >>> average_precision(np.zeros(4), [True, False, False, False])
    0.25
    """
    known = scores[[truth is not None for truth in truths]]
    true = scores[[bool(truth) for truth in truths]]
    return float(np.mean([(true >= score).sum() / (known >= score).sum() for score in true]))


def percent(values: Iterable[float]) -> float | None:
    """Their mean, or None if there are none."""
    numbers = [*values]
    return round(100 * float(np.mean(numbers)), 1) if numbers else None
