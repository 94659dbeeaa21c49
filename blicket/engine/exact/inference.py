"""The programs of a tape that need exact inference, in groups of one program on scenes of one size."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine import backends
from blicket.engine import instructions as ops
from blicket.engine.compiler import compile_tape
from blicket.engine.exact.answers import Answers, Approximated
from blicket.engine.exact.evaluating import Evaluation
from blicket.engine.exact.limits import TooLarge
from blicket.engine.exact.scopes import Block, Scope
from blicket.engine.exact.solving import Solver, Unpicked
from blicket.engine.exact.stated import Stated
from blicket.engine.exact.weights import Table, picked
from blicket.engine.segments import logarithm
from blicket.engine.sharing import ENTANGLED, FACTORED, OFF_TAPE
from blicket.engine.tape import Tape, once
from blicket.engine.words import Words
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.operations import BUILT_IN, OBJECTS, OPERATIONS
from blicket.grammar.programs import SCENE, Program

Alike = tuple[tuple[str, str], ...]


class Group(NamedTuple):
    scope: Scope
    size: int
    programs: np.ndarray
    scenes: np.ndarray
    is_off_tape: bool
    reads: list[Block]
    is_everything: bool
    """Whether its scenes are all the tape's, in order."""


def solve(
    tape: Tape, world: World | None, stated: Stated, backend: str, soft: bool, keep_sets: bool
) -> list[Answers | Approximated]:
    """The reference back end checks the compiler's factoring too. On certain facts, any tape is exact."""
    least = OFF_TAPE if stated.is_certain else FACTORED if backend == "reference" else ENTANGLED
    groups = once(tape, find_groups, least, stated.alike)
    if not groups:
        return []
    loader = once(
        tape,
        _Loader,
        least,
        stated.alike,
        frozenset(stated.chances),
        world and (len(world.concepts), len(world.relations)),
    )
    solved = []
    for group, table in zip(groups, loader.tables(groups, world, stated, backend, soft), strict=True):
        try:
            parts = Solver(group.scope, table, backend, not group.is_off_tape).answers()
        except Unpicked as error:
            parts = [Approximated(np.arange(table.scenes), str(error))]
        except TooLarge as error:
            raise BlicketError(f"{group.scope.root} is too large on {group.size:,} objects: it {error}.") from None
        for part in parts:
            if group.scope.root.type is OBJECTS and not keep_sets and isinstance(part, Answers):
                part = part._replace(evaluation=Evaluation(picked(logarithm(part.chances), soft)))
            solved.append(part._replace(programs=group.programs[part.programs]))
    return solved


def find_groups(tape: Tape, least: int, alike: Alike = ()) -> list[Group]:
    """`least` is a mark of sharing. A relation in `alike` shares the facts of its attribute."""
    wanted, sizes = tape.sharing >= least, tape.scene_sizes[tape.scenes]
    if alike and least < OFF_TAPE and not wanted.all():
        code, relations = tape.code, [tape.words.relations[relation] for relation, _ in alike]
        relating = ((code.op == ops.RELATE) | ops.READS_ALL_PAIRS[code.op]) & np.isin(code.word, relations)
        wanted[code.start.searchsorted(np.flatnonzero(relating), "right") - 1] = True
    wanted &= (sizes > 0) | (tape.sharing == OFF_TAPE)
    places: dict[tuple[int, Program], list[int]] = {}
    for place, size in zip(np.flatnonzero(wanted).tolist(), sizes[wanted].tolist(), strict=True):
        places.setdefault((size, tape.programs[place]), []).append(place)
    groups = []
    for (size, program), own in sorted(places.items(), key=lambda item: item[0][0]):  # small ones fail sooner
        (scope, reads), scenes = _scope(program, tape.words, alike, *_own_functions()), tape.scenes[own]
        is_everything = np.array_equal(scenes, np.arange(len(tape.scene_sizes)))
        groups.append(Group(scope, size, np.array(own), scenes, tape.sharing[own[0]] == OFF_TAPE, reads, is_everything))
    return groups


def _own_functions() -> Iterator[object]:
    """Defining one of them again outdates the scopes."""
    return (OPERATIONS[name].function for name in OPERATIONS.keys() - BUILT_IN)


@lru_cache(4096)
def _scope(program: Program, words: Words, alike: Alike, *_: object) -> tuple[Scope, list[Block]]:
    scope = Scope(program, words, dict(alike))
    return scope, [*dict.fromkeys(scope.reads())]


class _Loader:
    """Reads each group's `Table`. The embedded words of all groups are scored by one tape."""

    def __init__(
        self, tape: Tape, least: int, alike: Alike, stated: frozenset[Block], embedded: tuple[int, int] | None
    ) -> None:
        self._words, self._starts = tape.words, {"concept": tape.code.object_starts, "relation": tape.code.pair_starts}
        self._embedded = dict(zip(("concept", "relation"), embedded or (0, 0), strict=True))
        self._sources, self._lengths, self._indexes = (
            list[dict[Block, str]](),
            list[int](),
            dict[tuple[int, str, torch.device], Tensor](),
        )
        programs, scenes = list[Program](), list[int]()
        for group in once(tape, find_groups, least, alike):
            sources = dict(self._source(block, stated) for block in group.reads)
            self._sources.append(sources)
            for block in (block for block, source in sources.items() if source == "embedded"):
                rows = _rows(block, group.size)
                programs += rows * len(group.scenes)
                scenes += group.scenes.repeat(len(rows)).tolist()
                self._lengths.append(len(rows) * len(group.scenes) * group.size)
        self._tape = (
            compile_tape(programs, tape.words.without_rules, tape.scene_sizes.tolist(), scenes, keep_sets=True)
            if self._lengths
            else None
        )

    def _source(self, block: Block, stated: frozenset[Block]) -> tuple[Block, str]:
        if block.kind == "quantity":
            return block, "quantity"
        if block.kind == "concept":
            attribute, _ = self._words.owner(block.word)
            if Block("values", attribute or "") in stated:
                return Block("values", attribute or ""), "stated"
        if block in stated:
            return block, "stated"
        return block, "embedded" if self._number(block) < self._embedded[block.kind] else "given"

    def _number(self, block: Block) -> int:
        return (self._words.concept_numbers if block.kind == "concept" else self._words.relations)[block.word]

    def tables(
        self, groups: list[Group], world: World | None, stated: Stated, backend: str, soft: bool
    ) -> Iterator[Table]:
        scored: Iterator[Tensor] = iter(())
        if world and self._tape is not None:
            registers = backends.run(self._tape, world, "torch" if backend == "reference" else backend)
            scored = iter(registers[: sum(self._lengths)].split(self._lengths))
        like = world.concepts if world else stated.like
        for number, (group, sources) in enumerate(zip(groups, self._sources, strict=True)):
            chances, scores, quantities = {}, {}, {}
            for block, source in sources.items():
                if source == "stated":
                    chances[block] = self._part(stated.chances[block], number, group, block.kind)
                elif source == "embedded":
                    scores[block] = next(scored)
                elif source == "given" and world:
                    rows = world.given_concepts if block.kind == "concept" else world.given_relations
                    scores[block] = self._part(
                        rows[self._number(block) - self._embedded[block.kind]], number, group, block.kind
                    )
                else:
                    quantities[block.word] = stated.quantities[block.word][self._index(group, "concept")].reshape(
                        len(group.scenes), group.size
                    )
            yield Table(len(group.scenes), group.size, soft, like, chances, scores, quantities)

    def _index(self, group: Group, kind: str) -> np.ndarray:
        width = group.size**2 if kind == "relation" else group.size
        starts = self._starts["relation" if kind == "relation" else "concept"]
        return np.ravel(starts[group.scenes][:, None] + np.arange(width))

    def _part(self, rows: Tensor, number: int, group: Group, kind: str) -> Tensor:
        if group.is_everything:
            return rows
        if (key := (number, kind, rows.device)) not in self._indexes:
            with torch.inference_mode(False):  # or training could not reuse it
                self._indexes[key] = torch.from_numpy(self._index(group, kind)).to(rows.device)
        return rows.index_select(0, self._indexes[key])


@lru_cache(4096)
def _rows(block: Block, size: int) -> list[Program]:
    """The programs whose sets are the word's scores."""
    if block.kind == "concept":
        return [Program("Filter", (SCENE,), block.word)]
    return [Program("Relate", (Program("Object", (SCENE,), str(anchor)),), block.word) for anchor in range(size)]
