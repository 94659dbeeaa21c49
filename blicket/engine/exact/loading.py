"""Reading the probabilities that groups of programs need, from wherever each word has them."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from blicket.engine import backends, reference
from blicket.engine.compiler import compile_tape
from blicket.engine.exact.scopes import Block, Scope
from blicket.engine.exact.stated import Stated, concepts_among
from blicket.engine.exact.weights import Table
from blicket.engine.tape import Tape
from blicket.engine.world import World
from blicket.errors import BlicketError
from blicket.grammar.programs import SCENE, Program

Source = Literal["stated", "given", "embedded", "measured", "verified"]


class Group(NamedTuple):
    """One program, on scenes of one size."""

    scope: Scope
    size: int
    programs: np.ndarray
    scenes: np.ndarray
    is_off_tape: bool


class Loader:
    """A caller gives the chances of the `stated` blocks. `embedded` counts the embedded concepts and relations."""

    def __init__(
        self, tape: Tape, groups: Sequence[Group], stated: frozenset[Block], embedded: tuple[int, int]
    ) -> None:
        self.groups, self._words, self._code = groups, tape.words, tape.code
        self._embedded = dict(zip(("concept", "relation"), embedded, strict=True))
        self._sources = [dict(self._sources_of(group.scope, stated)) for group in groups]
        self._is_everything = [np.array_equal(group.scenes, np.arange(len(tape.scene_sizes))) for group in groups]
        self._indexes: dict[tuple[int, str, torch.device], Tensor] = {}
        self._scored = [
            (block, group)
            for group, sources in zip(groups, self._sources, strict=True)
            for block, source in sources.items()
            if source == "embedded"
        ]
        self._scoring: Tape | None = None

    def tables(self, tape: Tape, world: World | None, stated: Stated, backend: str, soft: bool) -> Iterator[Table]:
        scored = self._scores(tape, world, backend) if world and self._scored else iter(())
        like = world.concepts if world else stated.like
        for number, (group, sources) in enumerate(zip(self.groups, self._sources, strict=True)):
            chances, scores, quantities = {}, {}, {}
            for block, source in sources.items():
                if source == "stated":
                    is_whole = self._is_everything[number]
                    chances[block] = (
                        stated.chances[block] if is_whole else self._part(stated.rows(block), number, block.kind)
                    )
                elif source == "embedded":
                    scores[block] = next(scored)
                elif source == "given" and world:
                    rows = world.given_concepts if block.kind == "concept" else world.given_relations
                    scores[block] = self._part(rows[self._given_row(block)], number, block.kind)
                elif source == "verified":
                    scores[block] = _verdict(tape, world, block, group).expand(len(group.scenes))
                else:
                    quantities[block.word] = stated.quantities[block.word][self._index(group, block.kind)]
            yield Table(len(group.scenes), group.size, soft, like, chances, scores, quantities, stated.tolerance)

    def _sources_of(self, scope: Scope, stated: frozenset[Block]) -> Iterator[tuple[Block, Source]]:
        covered = concepts_among(stated, self._words) if self._words.exclusive else ()
        for block in scope.reads:
            if block in stated:
                yield block, "stated"
            elif block.kind in ("quantity", "verdict"):
                yield block, "measured" if block.kind == "quantity" else "verified"
            elif block.kind == "relation" or (block.kind == "concept" and block.word not in covered):
                yield block, "embedded" if self._given_row(block) < 0 else "given"

    def _given_row(self, block: Block) -> int:
        numbers = self._words.concept_numbers if block.kind == "concept" else self._words.relations
        return numbers[block.word] - self._embedded[block.kind]

    def _scores(self, tape: Tape, world: World, backend: str) -> Iterator[Tensor]:
        """One tape scores the embedded words of all groups, with a program for each row of scores."""
        if backend == "reference":
            return reference.word_scores(tape, world, ((*block[:2], group.scenes) for block, group in self._scored))
        rows = [(_rows(block, group.size), group) for block, group in self._scored]
        if self._scoring is None:
            programs = [program for own, group in rows for program in own * len(group.scenes)]
            scenes = np.concatenate([group.scenes.repeat(len(own)) for own, group in rows]).tolist()
            sizes = tape.scene_sizes.tolist()
            self._scoring = compile_tape(programs, self._words.without_rules, sizes, scenes, keep_sets=True)
        lengths = [len(own) * len(group.scenes) * group.size for own, group in rows]
        return iter(backends.run(self._scoring, world, backend)[: sum(lengths)].split(lengths))

    def _index(self, group: Group, kind: str) -> np.ndarray:
        """[scenes, objects or pairs]"""
        starts, width = (
            (self._code.pair_starts, group.size**2) if kind == "relation" else (self._code.object_starts, group.size)
        )
        return np.asarray(starts[group.scenes][:, None] + np.arange(width))

    def _part(self, rows: Tensor, number: int, kind: str) -> Tensor:
        if self._is_everything[number]:
            return rows
        if (key := (number, kind, rows.device)) not in self._indexes:
            with torch.inference_mode(False):  # or training could not reuse it
                self._indexes[key] = torch.from_numpy(self._index(self.groups[number], kind).ravel()).to(rows.device)
        return rows.index_select(0, self._indexes[key])


def _verdict(tape: Tape, world: World | None, block: Block, group: Group) -> Tensor:
    if group.is_off_tape or not (block.step and world) or world.verdicts is None:
        raise BlicketError(f"A question about words cannot go with numbers or rules, as in {group.scope.root}.")
    first, second = (tape.words.concepts[word.word or ""] for word in block.step.inputs)
    return world.verdicts[tape.word_questions[first, second, tape.words.metaconcepts[block.step.word or ""]], 1]


@lru_cache(4096)
def _rows(block: Block, size: int) -> list[Program]:
    """The programs whose sets are the word's scores."""
    if block.kind == "concept":
        return [Program("Filter", (SCENE,), block.word)]
    return [Program("Relate", (Program("Object", (SCENE,), str(anchor)),), block.word) for anchor in range(size)]
