"""The programs of a tape that need exact inference, in groups of one program on scenes of one size."""

from functools import lru_cache

import numpy as np

from blicket.engine import instructions as ops
from blicket.engine.exact.answers import Answers, Approximated
from blicket.engine.exact.evaluating import Evaluation
from blicket.engine.exact.limits import TooLarge
from blicket.engine.exact.loading import Group, Loader
from blicket.engine.exact.scopes import Block, Scope
from blicket.engine.exact.solving import PickTooLarge, Solver
from blicket.engine.exact.stated import Alike, Stated
from blicket.engine.exact.weights import picked
from blicket.engine.segments import logarithm
from blicket.engine.sharing import ENTANGLED, FACTORED, OFF_TAPE
from blicket.engine.tape import Tape, once
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.operations import BUILT_IN, OBJECTS, OPERATIONS
from blicket.grammar.programs import Program


def solve(
    tape: Tape, world: World | None, stated: Stated, backend: str, soft: bool, keep_sets: bool
) -> list[Answers | Approximated]:
    """The reference back end checks the compiler's factoring too. On certain facts, any tape is exact."""
    least = OFF_TAPE if stated.is_certain else FACTORED if backend == "reference" else ENTANGLED
    embedded = (len(world.concepts), len(world.relations)) if world else (0, 0)
    loader, solved = once(tape, _loader, least, stated.alike, stated.partial, frozenset(stated.chances), embedded), []
    for group, table in zip(loader.groups, loader.tables(tape, world, stated, backend, soft), strict=True):
        try:
            parts = Solver(group.scope, table, backend, not group.is_off_tape).answers()
        except PickTooLarge as error:
            parts = [Approximated(np.arange(table.scenes), str(error))]
        except TooLarge as error:
            hint = " Does a recursion of its rules not end?" if group.scope.has_rules and "steps" in str(error) else ""
            raise BlicketError(
                f"{group.scope.root} is too large on {group.size:,} objects: it {error}.{hint}"
            ) from None
        for part in parts:
            if group.scope.root.type is OBJECTS and not keep_sets and isinstance(part, Answers):
                part = part._replace(evaluation=Evaluation(picked(logarithm(part.chances), soft)))
            solved.append(part._replace(programs=group.programs[part.programs]))
    return solved


def off_tape(tape: Tape) -> list[Group]:
    """Raises where one of these programs has a word of the wrong type."""
    return once(tape, _groups, OFF_TAPE, (), ())


def _loader(
    tape: Tape, least: int, alike: Alike, partial: tuple[str, ...], stated: frozenset[Block], embedded: tuple[int, int]
) -> Loader:
    return Loader(tape, once(tape, _groups, least, alike, partial), stated, embedded)


def _groups(tape: Tape, least: int, alike: Alike, partial: tuple[str, ...]) -> list[Group]:
    """`least` is a mark of sharing. The other two are as in `Stated`, and are not known to the compiler."""
    words, op, sizes = tape.words, tape.code.op, tape.scene_sizes[tape.scenes]
    needed = tape.sharing >= least
    if partial:
        needed |= _using(
            tape, (op == ops.QUERY) | ops.READS_ALL_VALUES[op], [words.attributes[name] for name in partial]
        )
    wanted = needed.copy()
    if alike and least < OFF_TAPE and not wanted.all():
        wanted |= _using(
            tape, (op == ops.RELATE) | ops.READS_ALL_PAIRS[op], [words.relations[name] for name, _ in alike]
        )
    wanted &= (sizes > 0) | (tape.sharing == OFF_TAPE)
    places: dict[tuple[int, Program], list[int]] = {}
    for place, size in zip(np.flatnonzero(wanted).tolist(), sizes[wanted].tolist(), strict=True):
        places.setdefault((size, tape.programs[place]), []).append(place)
    functions = tuple(OPERATIONS[name].function for name in OPERATIONS.keys() - BUILT_IN)
    groups = []
    for (size, program), own in sorted(places.items(), key=lambda item: item[0][0]):  # small ones fail sooner
        scope, mark = _scope(program, tape.words, alike, functions), tape.sharing[own[0]]
        if needed[own[0]] or scope.is_tied_by_likeness:
            groups.append(Group(scope, size, np.array(own), tape.scenes[own], mark == OFF_TAPE))
    return groups


def _using(tape: Tape, instructions: np.ndarray, words: list[int]) -> np.ndarray:
    """[programs]: whether one of these instructions has one of these words."""
    return np.logical_or.reduceat(instructions & np.isin(tape.code.word, words), tape.code.start[:-1])


@lru_cache(4096)
def _scope(program: Program, words: Words, alike: Alike, _functions: object) -> Scope:
    """Defining one of the user's functions again outdates it."""
    return Scope(program, words, dict(alike))
