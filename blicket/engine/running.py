"""A whole run: the tape, and then exact inference for the programs that need it."""

from blicket.engine import backends
from blicket.engine.binding import bound
from blicket.engine.exact.inference import solve
from blicket.engine.exact.scopes import Block
from blicket.engine.exact.stated import Stated, concepts_among
from blicket.engine.result import Result
from blicket.engine.sharing import ENTANGLED, OFF_TAPE
from blicket.engine.tape import Tape, once
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.programs import steps
from blicket.grammar.vocabulary import Role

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
    if stated.chances and tape.words.shared and not stated.is_certain:
        once(tape, _check_unambiguous, frozenset(stated.chances))
    if world and not tape.is_all_off:
        runs = bound(tape, world, stated, keep_sets) if stated.chances else (tape, world)
        registers = backends.run(*runs, backend, soft)
        if not (ENTANGLED in marks or OFF_TAPE in marks or stated.alike or stated.partial or backend == "reference"):
            return Result(tape, registers)
    solved = solve(tape, world, stated, backend, soft, keep_sets)
    return Result(tape, (world.concepts if world else stated.like) if registers is None else registers, solved)


def _check_unambiguous(tape: Tape, stated: frozenset[Block]) -> None:
    words = tape.words
    names = words.shared & concepts_among([block for block in stated if block.kind == "values"], words)
    for step in (step for program in {*tape.programs} for step in steps(program)):
        is_head = step.word in words.derived or step.traits.word is Role.PROPOSITION
        concepts = words.rules.reads(step.word or "").concepts if words.rules and is_head else {step.concept}
        for name in names & concepts:
            first, second, *_ = (kind for kind, own in words.kinds.items() if name in own)
            raise BlicketError(
                f'"{name}" is a value of both "{first}" and "{second}". '
                f"Say which by a rule, such as: chosen(X) :- {first}(X, {name})."
            )
