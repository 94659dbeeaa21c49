"""The parts of definitions that choose among objects. No rule can say them, so they are worked out before it runs."""

from collections.abc import Callable

import numpy as np

from blicket.engine.compiler import compile_tape
from blicket.engine.exact.stated import Stated
from blicket.engine.running import answer
from blicket.engine.tape import Tape
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.grammar.programs import Program, steps

DECIMALS = 6  # so that what is certain stays so


def members(
    selection: Program, words: Words, sizes: np.ndarray, facts: Callable[[Tape], tuple[World, Stated]]
) -> np.ndarray:
    """[objects of all scenes]: their probabilities. Nothing is left of "the sphere" where there is no sphere."""
    presumed = (Program("Exist", (step.inputs[place],)) for step in steps(selection) for place in step.traits.presumes)
    programs = [selection, *dict.fromkeys(presumed)]
    scenes = np.arange(len(sizes)).repeat(len(programs))
    tape = compile_tape(programs * len(sizes), words, sizes.tolist(), scenes.tolist(), keep_sets=True)
    result, rows = answer(tape, *facts(tape), keep_sets=True), []
    for size, start in zip(sizes, range(0, len(tape), len(programs)), strict=True):
        chances, *truths = (result.distribution(start + place).numpy(force=True) for place in range(len(programs)))
        rows.append(chances[:size] * min((truth[1] for truth in truths), default=1))
    return np.concatenate(rows).astype(float).round(DECIMALS).clip(0, 1)
