"""What exact inference may cost.

An attempt that fails mostly takes a few seconds and at most about 1 GB, and is remembered for the process.
"""

from time import monotonic

MAX_VARIABLES = 20_000  # yes-or-no ones, of which a digit takes 4. A diagram's depth must fit the stack.
MAX_NODES = 2**20  # of the diagrams, while they are built
MAX_DECISIONS = 150_000  # nodes of the diagrams that become a circuit
MAX_STEPS = 4_000_000  # joins of rules, combinations of values, and nodes visited
MAX_SECONDS = 15  # far more than those take, but a step on large diagrams or in a user's function may be slow
MAX_OUTCOMES = 100_000  # of a number that is written in digits, before it is answered digit by digit


class TooLarge(Exception):
    """Its message completes "The program ..."."""


class Budget:
    """The work that is left for one attempt."""

    def __init__(self, steps: int = MAX_STEPS) -> None:
        self._limit, self._steps, self._end = steps, 0, monotonic() + MAX_SECONDS

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > self._limit:
            raise TooLarge("takes more than the limit of steps to work out")
        if monotonic() > self._end:
            raise TooLarge(f"takes more than {MAX_SECONDS} seconds to work out")
