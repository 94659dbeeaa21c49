"""From each program's distribution to its answer."""

import numpy as np

from blicket.engine.cpu.compiling import entry
from blicket.engine.instructions import COUNT, DIFFERENCE

Array = np.ndarray
EVEN_ODDS = np.log(0.5)


@entry
def choose(ops: Array, first_steps: Array, starts: Array, answers: Array, choices: Array) -> None:
    """The first of the likeliest answers, except that a count is 0 just where "is there one" would be answered no."""
    for program in range(len(choices)):
        best, end = starts[program], starts[program + 1]
        if ops[first_steps[program + 1] - 1] in (COUNT, DIFFERENCE) and end - best > 1:
            if answers[best] >= EVEN_ODDS:
                end = best
            else:
                best += 1
        for at in range(best + 1, end):
            best = at if answers[at] > answers[best] else best
        choices[program] = best - starts[program]
