"""A whole run: the tape, and then exact inference for the programs that need it."""

from blicket.engine import backends
from blicket.engine.binding import bound
from blicket.engine.exact.inference import solve
from blicket.engine.exact.stated import Stated
from blicket.engine.result import Result
from blicket.engine.sharing import ENTANGLED, OFF_TAPE
from blicket.engine.tape import Tape
from blicket.engine.world import World

NOTHING = Stated()


def answer(
    tape: Tape,
    world: World | None,
    stated: Stated = NOTHING,
    backend: str = "auto",
    soft: bool = False,
    keep_sets: bool = False,
) -> Result:
    """`world` may be None if all programs are off the tape and their words are stated. `keep_sets` is the tape's."""
    marks, registers = tape.sharing.tobytes(), None
    if world and not is_all_off(tape):
        runs = bound(tape, world, stated, keep_sets) if stated.chances else (tape, world)
        registers = backends.run(*runs, backend, soft)
        if not (ENTANGLED in marks or OFF_TAPE in marks or stated.alike or backend == "reference"):
            return Result(tape, registers)
    solved = solve(tape, world, stated, backend, soft, keep_sets)
    return Result(tape, (world.concepts if world else stated.like) if registers is None else registers, solved)


def is_all_off(tape: Tape) -> bool:
    return 0 < len(tape) == tape.sharing.tobytes().count(OFF_TAPE)
